"""What can be said of a model's predictions for a table, added up a block at a time."""

import math

import numpy as np

from experiments.models.saved import SavedModel
from mlcore import metrics
from mlcore.arrays import row_hashes

STANDARD_ERRORS_BEYOND_CHANCE = 4  # so many that new rows are hardly ever taken for old ones


class Tally:
    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved
        self.n_rows = 0
        self.n_trained_on = 0  # rows that equal a training row
        self.n_scored = 0  # rows that have a target
        n_classes = len(saved.labels or ())
        self._confusion = np.zeros((n_classes, n_classes), int)
        self._sums = _RegressionSums()

    def add(self, X: np.ndarray, y: np.ndarray | None, outputs: np.ndarray) -> None:
        """Count a block of rows, with any targets (NaN where missing) and the model's outputs."""
        self.n_rows += len(X)
        self.n_trained_on += self._count_trained_on(X)
        if y is None or np.isnan(y).all():
            return
        has_target = ~np.isnan(y)
        actual = y[has_target]
        outputs = outputs[has_target]
        if self._saved.labels:
            predicted = outputs.argmax(axis=1)
            self._confusion += metrics.confusion_matrix(actual, predicted, len(self._saved.labels))
        else:
            self._sums.add(actual, predicted=outputs[:, 0])
        self.n_scored += len(actual)

    def _count_trained_on(self, X: np.ndarray) -> int:
        known = self._saved.trained_on
        if not len(known):
            return 0
        hashes = np.sort(row_hashes(X))
        # If a hash is among the sorted `known`, it stands where it would be inserted.
        positions = known.searchsorted(hashes)
        found = known.take(positions, mode="clip")  # a position may be past the end
        return int((found == hashes).sum())

    @property
    def was_trained_on(self) -> bool:
        """Whether more rows equal a training row than would by chance."""
        known = self._saved.trained_on
        if self.n_trained_on == 0:
            return False
        is_the_training_table = self.n_trained_on == self.n_rows == len(known)
        if is_the_training_table:
            return True
        # New rows match about as often as a training row has a twin: an equal training row.
        _, n_copies = np.unique(known, return_counts=True)
        chance = n_copies[n_copies > 1].sum() / len(known)
        # The share of matches and `chance` are both estimates. Twins come in pairs, so `chance`
        # rests on half as many draws as there are training rows.
        variance_of_one_draw = chance * (1 - chance)
        inverse_sample_sizes = 1 / self.n_rows + 2 / len(known)
        standard_error = math.sqrt(variance_of_one_draw * inverse_sample_sizes)
        most_by_chance = chance + STANDARD_ERRORS_BEYOND_CHANCE * standard_error
        share_of_matches = self.n_trained_on / self.n_rows
        return bool(share_of_matches > most_by_chance)

    @property
    def scores(self) -> metrics.Scores:
        """The scores of the rows that have a target."""
        if self._saved.labels:
            return metrics.confusion_scores(self._confusion, self._saved.positive)
        return self._sums.scores(self.n_scored)


class _RegressionSums:
    """The running sums that give R², RMSE and MAE."""

    def __init__(self) -> None:
        # Targets are measured from the first block's mean, so that a large offset costs no digits.
        self._origin: float | None = None
        self._targets = 0.0
        self._squared_targets = 0.0
        self._squared_errors = 0.0
        self._absolute_errors = 0.0

    def add(self, actual: np.ndarray, predicted: np.ndarray) -> None:
        if self._origin is None:
            self._origin = actual.mean()
        targets = actual - self._origin
        errors = np.abs(predicted - actual)
        self._targets += targets.sum()
        self._squared_targets += np.square(targets).sum()
        self._squared_errors += np.square(errors).sum()
        self._absolute_errors += errors.sum()

    def scores(self, n_rows: int) -> metrics.Scores:
        mean = self._targets / n_rows
        variance = self._squared_targets / n_rows - mean**2
        mse = self._squared_errors / n_rows
        r2 = 1 - mse / variance if variance > 0 else None
        return {
            "r2": r2,
            "rmse": math.sqrt(mse),
            "mae": self._absolute_errors / n_rows,
        }
