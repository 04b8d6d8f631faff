"""Scores. A score that is undefined for its input is `None`, never NaN or a silent zero.

Classes are codes from 0. With two classes, precision, recall, specificity and F1 are those of the
`positive` class; with more, they are the plain mean over the classes for which they are defined.
In that mean, a class that occurs but is never predicted has a precision of 0.

A row of weight 2 counts as two rows.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import Weights

CLASSIFICATION_SCORES: tuple[str, ...] = (
    "accuracy",
    "kappa",
    "precision",
    "recall",
    "specificity",
    "f1",
    "g_mean",
    "balanced_accuracy",
    "roc_auc",
    "average_precision",
    "log_loss",
    "brier",
)
# These scores need the probabilities, and not just the predicted classes.
SCORES_OF_PROBABILITIES = ("roc_auc", "average_precision", "log_loss", "brier")
REGRESSION_SCORES = ("r2", "mse", "rmse", "mae")

Scores = dict[str, float | None]


class Hits(NamedTuple):
    """How many positive rows, and how many negative rows, score at least each threshold.

    A row's score is the model's confidence that the row is positive. The thresholds are the
    distinct scores, from the highest down.
    """

    positives: np.ndarray  # (n_thresholds,)
    negatives: np.ndarray  # (n_thresholds,)


def confusion_matrix(
    actual: ArrayLike, predicted: ArrayLike, n_classes: int, weights: Weights = None
) -> np.ndarray:
    """Counts, (n_classes, n_classes): rows are the actual classes, columns the predicted."""
    # Each row's cell, as an index into the flattened matrix.
    cells = np.asarray(actual, np.int64) * n_classes + np.asarray(predicted, np.int64)
    counts = np.bincount(cells, weights, minlength=n_classes**2)
    return counts.reshape(n_classes, n_classes)


def kappa(confusion: np.ndarray) -> float | None:
    """Cohen's kappa: the share of the gap between chance and perfect agreement that was closed."""
    n_actual = confusion.sum(axis=1)
    n_predicted = confusion.sum(axis=0)
    n_rows = confusion.sum().item()
    # These three rates of agreement are multiplied by n_rows squared, so no division rounds them.
    observed = confusion.trace().item() * n_rows
    by_chance = (n_predicted @ n_actual).item()
    perfect = n_rows * n_rows
    if by_chance == perfect:
        return None
    return float((observed - by_chance) / (perfect - by_chance))


def g_mean(confusion: np.ndarray) -> float | None:
    """The geometric mean of the recalls of the classes that occur, if two or more do."""
    recalls = _recalls(confusion)
    if len(recalls) < 2:
        return None
    if (recalls == 0).any():
        return 0.0
    logs = [math.log(recall) for recall in recalls]
    return math.exp(math.fsum(logs) / len(logs))


def _recalls(confusion: np.ndarray) -> np.ndarray:
    """The recall of each class that occurs."""
    n_actual = confusion.sum(axis=1)
    occurs = n_actual > 0
    return confusion.diagonal()[occurs] / n_actual[occurs]


def roc_auc(is_positive: ArrayLike, score: ArrayLike, weights: Weights = None) -> float | None:
    """The chance that a positive row outscores a negative one; a tie counts half."""
    hits = hits_by_threshold(np.asarray(is_positive, bool), np.asarray(score), weights)
    return auc_of_hits(hits.positives, hits.negatives)


def average_precision(
    is_positive: np.ndarray, score: np.ndarray, weights: Weights = None
) -> float | None:
    """The mean of the precision at each threshold, weighted by the recall that it adds."""
    hits = hits_by_threshold(is_positive, score, weights)
    return average_precision_of_hits(hits.positives, hits.negatives)


def hits_by_threshold(is_positive: np.ndarray, score: np.ndarray, weights: Weights = None) -> Hits:
    """The true and false positives, with each distinct score as the threshold in turn."""
    order = np.argsort(score)[::-1]
    falling_scores = score[order]
    before_each_drop = np.flatnonzero(np.diff(falling_scores))
    last_of_each_score = np.append(before_each_drop, len(score) - 1)

    def running_count(is_counted: np.ndarray) -> np.ndarray:
        if weights is None:
            return is_counted[order].cumsum()
        counted_weights = np.where(is_counted, weights, 0)
        return counted_weights[order].cumsum()

    return Hits(
        positives=running_count(is_positive)[last_of_each_score],
        negatives=running_count(~is_positive)[last_of_each_score],
    )


def auc_of_hits(positives: np.ndarray, negatives: np.ndarray) -> float | None:
    """The area under the ROC curve, by the trapezoid rule, from the two arrays of `Hits`."""
    n_positive = positives[-1]
    n_negative = negatives[-1]
    if n_positive == 0 or n_negative == 0:
        return None
    widths = np.diff(negatives, prepend=0)
    previous_positives = np.append(0, positives[:-1])
    doubled_areas = widths * (positives + previous_positives)
    doubled_perfect_area = 2 * n_positive * n_negative
    return float(doubled_areas.sum() / doubled_perfect_area)


def average_precision_of_hits(positives: np.ndarray, negatives: np.ndarray) -> float | None:
    """The average precision, from the two arrays of `Hits`."""
    n_positive = positives[-1]
    if n_positive == 0:
        return None
    # Avoid 0 / 0 at the first thresholds if the highest-scoring rows all have a weight of 0.
    n_predicted_positive = np.maximum(positives + negatives, np.finfo(float).tiny)
    new_positives = np.diff(positives, prepend=0)
    weighted_precisions = new_positives * positives / n_predicted_positive
    return float(weighted_precisions.sum() / n_positive)


def confusion_scores(confusion: np.ndarray, positive: int = 1) -> Scores:
    """The scores that need only the predicted classes."""
    n_classes = len(confusion)
    classes = _scored_classes(n_classes, positive)
    n_correct = confusion.diagonal()
    n_actual = confusion.sum(axis=1)
    n_predicted = confusion.sum(axis=0)
    n_others = n_actual.sum() - n_actual  # for each class, the rows of all other classes
    false_positives = n_predicted - n_correct
    true_negatives = n_others - false_positives

    precision_totals = n_predicted
    if n_classes != 2:
        # A class that occurs but is never predicted must have a precision of 0, not an undefined
        # one. Any divisor above 0 gives 0, so the class's number of actual rows stands in.
        precision_totals = np.where(n_predicted == 0, n_actual, n_predicted)

    def mean_rate(counts: np.ndarray, totals: np.ndarray) -> float | None:
        rates = [counts[code] / totals[code] for code in classes if totals[code] != 0]
        return mean_of_defined(rates)

    return {
        "accuracy": float(n_correct.sum() / n_actual.sum()),
        "kappa": kappa(confusion),
        "precision": mean_rate(n_correct, precision_totals),
        "recall": mean_rate(n_correct, n_actual),
        "specificity": mean_rate(true_negatives, n_others),
        "f1": mean_rate(2 * n_correct, n_predicted + n_actual),
        "g_mean": g_mean(confusion),
        "balanced_accuracy": mean_of_defined(_recalls(confusion)),
    }


def squared_errors(actual: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """(n_rows,): each row's squared error.

    `outputs` holds estimates (n_rows, 1) or probabilities (n_rows, n_classes). The errors of a
    row's probabilities are summed over the classes.
    """
    n_rows, n_outputs = outputs.shape
    if n_outputs == 1:
        return np.square(outputs[:, 0] - actual)
    errors = outputs.copy()
    errors[np.arange(n_rows), actual] -= 1  # the target is 1 for the actual class, 0 for the rest
    return np.square(errors).sum(axis=1)


def classification_scores(
    actual: np.ndarray,
    probabilities: np.ndarray,
    positive: int = 1,
    predicted: np.ndarray | None = None,
    weights: Weights = None,
) -> Scores:
    """Every score, from class codes (n_rows,) and probabilities (n_rows, n_classes).

    Unless `predicted` is given, each row's likeliest class is the predicted one.
    """
    n_classes = probabilities.shape[1]
    if predicted is None:
        predicted = probabilities.argmax(axis=1)

    aucs = []
    average_precisions = []
    brier_by_class = []
    for code in _scored_classes(n_classes, positive):
        is_class = actual == code
        probability = probabilities[:, code]
        hits = hits_by_threshold(is_class, probability, weights)
        aucs.append(auc_of_hits(hits.positives, hits.negatives))
        average_precisions.append(average_precision_of_hits(hits.positives, hits.negatives))
        brier_by_class.append(mse(is_class, probability, weights))

    confusion = confusion_matrix(actual, predicted, n_classes, weights)
    return {
        **confusion_scores(confusion, positive),
        "roc_auc": mean_of_defined(aucs),
        "average_precision": mean_of_defined(average_precisions),
        "log_loss": _log_loss(actual, probabilities, weights),
        "brier": math.fsum(brier_by_class),
    }


def _scored_classes(n_classes: int, positive: int) -> Sequence[int]:
    """The classes that are each scored against the rest."""
    return [positive] if n_classes == 2 else range(n_classes)


def _log_loss(actual: np.ndarray, probabilities: np.ndarray, weights: Weights) -> float:
    of_actual_class = probabilities[np.arange(len(actual)), actual]
    epsilon = np.finfo(float).eps
    clipped = of_actual_class.clip(epsilon, 1 - epsilon)  # as scikit-learn does
    return -mean(np.log(clipped), weights)


def mean(values: np.ndarray, weights: Weights = None) -> float:
    return float(np.average(values, weights=weights))


def mse(actual: ArrayLike, predicted: ArrayLike, weights: Weights = None) -> float:
    errors = np.subtract(predicted, actual, dtype=float)
    return mean(np.square(errors), weights)


def r2(actual: ArrayLike, predicted: ArrayLike, weights: Weights = None) -> float | None:
    """The share of the variance that the predictions explain; None for a constant target."""
    actual = np.asarray(actual, float)
    variance = mse(actual, mean(actual, weights), weights)
    # Rounding in the mean can give a constant target a tiny variance, so check its range too.
    varies = variance > 0 and np.ptp(actual) > 0
    if not varies:
        return None
    return 1 - mse(actual, predicted, weights) / variance


def regression_scores(actual: np.ndarray, predicted: np.ndarray, weights: Weights = None) -> Scores:
    squared_error = mse(actual, predicted, weights)
    return {
        "r2": r2(actual, predicted, weights),
        "mse": squared_error,
        "rmse": math.sqrt(squared_error),
        "mae": mean(np.abs(predicted - actual), weights),
    }


def correlation(x: np.ndarray, y: np.ndarray) -> float | None:
    """Pearson's r over the rows where `x` is not missing."""
    is_present = ~np.isnan(x)
    x = x[is_present]
    y = y[is_present]
    if len(x) < 2 or x.min() == x.max() or y.min() == y.max():
        return None
    x = _shrunk_and_centred(x)
    y = _shrunk_and_centred(y)
    x_squares = (x * x).sum()
    y_squares = (y * y).sum()
    product_of_norms = math.sqrt(x_squares * y_squares)
    return float((x * y).sum() / product_of_norms)


def _shrunk_and_centred(values: np.ndarray) -> np.ndarray:
    shrunk = values / np.abs(values).max()  # so that squares cannot overflow
    return shrunk - shrunk.mean()


def mean_of_defined(scores: Iterable[float | None]) -> float | None:
    defined = [score for score in scores if score is not None]
    if not defined:
        return None
    return math.fsum(defined) / len(defined)
