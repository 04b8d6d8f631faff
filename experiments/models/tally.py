"""Counts and scores of a saved model's predictions, added up one block of rows at a time."""

import math

import numpy as np

from experiments.models.answers import Answers
from experiments.models.saved import SavedModel
from mlcore import metrics
from mlcore.arrays import row_hashes

# New rows can equal training rows by chance. The rows count as training data only if the share of
# such matches exceeds chance by this many standard errors.
STANDARD_ERRORS_BEYOND_CHANCE = 4


class Tally:
    def __init__(self, saved: SavedModel, metric: str = "") -> None:
        """`metric` names the score that the run was judged by. It comes first in `scores`."""
        self._saved = saved
        self._metric = metric
        self.n_rows = 0
        self.n_trained_on = 0  # rows that equal a training row
        self.n_scored = 0  # rows that have a target
        self.n_positive = 0  # rows predicted to be of the positive class
        self.n_covered = 0  # rows whose target is within their prediction interval
        n_classes = len(saved.labels or ())
        self._confusion = np.zeros((n_classes, n_classes), int)
        self._sums = _RegressionSums()
        # Kept only for a metric that cannot be added up block by block.
        self._actual: list[np.ndarray] = []
        self._outputs: list[np.ndarray] = []

    def add(self, y: np.ndarray | None, answers: Answers) -> None:
        """Count a block of rows. `y` holds their targets, if any, with NaN for a missing one."""
        self.n_rows += len(answers.X)
        self.n_trained_on += self._count_trained_on(answers.X)
        self.n_positive += int((answers.predicted == self._saved.positive).sum())
        if y is None or np.isnan(y).all():
            return
        has_target = ~np.isnan(y)
        actual = y[has_target]
        scored = answers.take(has_target)
        predicted = scored.predicted
        if self._saved.labels:
            self._confusion += metrics.confusion_matrix(actual, predicted, len(self._saved.labels))
        else:
            self._sums.add(actual, predicted)
        if self._metric in metrics.SCORES_OF_PROBABILITIES:
            self._actual.append(actual.astype(int))
            self._outputs.append(scored.outputs)
        has_intervals = scored.bounds.size > 0
        if has_intervals:
            low, high = scored.bounds.T
            is_covered = (low <= actual) & (actual <= high)
            self.n_covered += int(is_covered.sum())
        self.n_scored += len(actual)

    def _count_trained_on(self, X: np.ndarray) -> int:
        known_hashes = self._saved.trained_on
        if len(known_hashes) == 0:
            return 0
        hashes = np.sort(row_hashes(X))
        # The known hashes are sorted, so a hash that is among them is found at its insertion point.
        positions = known_hashes.searchsorted(hashes)
        found = known_hashes.take(positions, mode="clip")  # a position may be past the end
        return int((found == hashes).sum())

    @property
    def was_trained_on(self) -> bool:
        """Whether more rows equal a training row than would by chance."""
        known_hashes = self._saved.trained_on
        if self.n_trained_on == 0:
            return False
        is_the_training_table = self.n_trained_on == self.n_rows == len(known_hashes)
        if is_the_training_table:
            return True
        # A "twin" of a row is another training row that equals it. By chance alone, a new row has
        # a twin about as often as a training row has one.
        _, n_copies = np.unique(known_hashes, return_counts=True)
        n_with_a_twin = n_copies[n_copies > 1].sum()
        chance = n_with_a_twin / len(known_hashes)
        # The share of matches and `chance` are both estimates, so the standard error is that of
        # their difference. Twins come in pairs, so the sample size for `chance` is half the number
        # of training rows.
        variance_of_one_draw = chance * (1 - chance)
        inverse_sample_sizes = 1 / self.n_rows + 2 / len(known_hashes)
        standard_error = math.sqrt(variance_of_one_draw * inverse_sample_sizes)
        most_by_chance = chance + STANDARD_ERRORS_BEYOND_CHANCE * standard_error
        share_of_matches = self.n_trained_on / self.n_rows
        return bool(share_of_matches > most_by_chance)

    @property
    def has_one_class(self) -> bool:
        """Whether the rows that have a target are all of one class."""
        n_rows_by_class = self._confusion.sum(axis=1)
        return np.count_nonzero(n_rows_by_class) == 1

    @property
    def scores(self) -> metrics.Scores:
        """The scores of the rows that have a target, with the metric first."""
        positive = self._saved.positive
        if self._saved.labels:
            scores = metrics.confusion_scores(self._confusion, positive)
        else:
            scores = self._sums.scores(self.n_scored)
        if self._outputs:
            actual = np.concatenate(self._actual)
            outputs = np.concatenate(self._outputs)
            all_scores = metrics.classification_scores(actual, outputs, positive)
            scores[self._metric] = all_scores[self._metric]
        if self._metric not in scores:
            return scores
        metric_first = {self._metric: scores[self._metric]}
        return metric_first | scores

    def cost(self, miss_cost: float) -> float:
        """The mean cost per row, if a false alarm costs 1 and a miss costs `miss_cost`."""
        positive = self._saved.positive
        negative = 1 - positive
        missed = self._confusion[positive, negative]
        false_alarms = self._confusion[negative, positive]
        return float(miss_cost * missed + false_alarms) / self.n_scored


class _RegressionSums:
    """The running sums that give the scores of a regression."""

    def __init__(self) -> None:
        # Targets are measured from the first block's mean, so that a large mean costs no precision.
        self._origin: float | None = None
        self._target_sum = 0.0
        self._squared_target_sum = 0.0
        self._squared_error_sum = 0.0
        self._absolute_error_sum = 0.0

    def add(self, actual: np.ndarray, predicted: np.ndarray) -> None:
        if self._origin is None:
            self._origin = actual.mean()
        targets = actual - self._origin
        errors = np.abs(predicted - actual)
        self._target_sum += targets.sum()
        self._squared_target_sum += np.square(targets).sum()
        self._squared_error_sum += np.square(errors).sum()
        self._absolute_error_sum += errors.sum()

    def scores(self, n_rows: int) -> metrics.Scores:
        mean = self._target_sum / n_rows
        variance = self._squared_target_sum / n_rows - mean**2
        mse = self._squared_error_sum / n_rows
        r2 = 1 - mse / variance if variance > 0 else None
        return {
            "r2": r2,
            "rmse": math.sqrt(mse),
            "mae": self._absolute_error_sum / n_rows,
            "mse": mse,
        }
