"""A score of held-out predictions, under each of many bootstrap draws.

An entry is one held-out prediction. A unit is what is drawn whole: a row, or a group of rows.
`units` says which unit each entry belongs to. `counts` is (n_draws, n_units): how often each draw
took each unit.
"""

from collections.abc import Iterator

import numpy as np

from experiments.store.predictions import Predictions
from mlcore import metrics

_MEAN_METRICS = ("accuracy", "log_loss", "brier", *metrics.REGRESSION_SCORES)
_RANK_METRICS = {
    "roc_auc": metrics.auc_of_hits,
    "average_precision": metrics.average_precision_of_hits,
}
_COUNTS_PER_BLOCK = 100_000  # so that a block of `counts`, as floats, fits in the CPU's cache
_ROUNDING = 1e-12  # a variance below this share of the mean square is only rounding error


def scores_by_draw(
    predictions: Predictions, metric: str, units: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """The metric in each draw, as (n_draws,); NaN where it is undefined."""
    if metric in _MEAN_METRICS:
        return _from_means(predictions, metric, units, counts)
    if metric in _RANK_METRICS:
        return _from_ranks(predictions, metric, units, counts)
    return _from_confusion(predictions, metric, units, counts)


def _weights_by_draw(
    predictions: Predictions, units: np.ndarray, counts: np.ndarray
) -> Iterator[np.ndarray]:
    """For each draw, each entry's own weight times how often it was drawn."""
    own_weights = predictions.row_weights
    return (draw[units] * own_weights for draw in counts)


def _from_confusion(
    predictions: Predictions, metric: str, units: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    n_classes = predictions.n_classes
    cell_of_entry = predictions.actual * n_classes + predictions.predicted
    scores: list[float | None] = []
    for weights in _weights_by_draw(predictions, units, counts):
        cells = np.bincount(cell_of_entry, weights, minlength=n_classes**2)
        matrix = cells.reshape(n_classes, n_classes)
        if matrix.any():
            scores.append(metrics.confusion_scores(matrix, predictions.positive)[metric])
        else:
            scores.append(None)
    return np.array(scores, float)


def _from_ranks(
    predictions: Predictions, metric: str, units: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """The positive class's score; with more than two classes, the mean one-vs-rest score."""
    n_classes = predictions.n_classes
    codes = [predictions.positive] if n_classes == 2 else range(n_classes)
    by_class = [_against_the_rest(predictions, code, metric, units, counts) for code in codes]
    by_draw = zip(*by_class, strict=True)
    return np.array([metrics.mean_of_defined(scores) for scores in by_draw], float)


def _against_the_rest(
    predictions: Predictions, code: int, metric: str, units: np.ndarray, counts: np.ndarray
) -> list[float | None]:
    """One class's score in each draw. The rows are sorted once, for all draws."""
    negated = -predictions.probabilities[:, code]  # so that the highest is sorted first
    thresholds, threshold_of_entry = np.unique(negated, return_inverse=True)
    n_thresholds = len(thresholds)
    # The first n_thresholds cells count the negatives, and the rest count the positives.
    is_positive = predictions.actual == code
    cell_of_entry = threshold_of_entry + np.where(is_positive, n_thresholds, 0)
    metric_function = _RANK_METRICS[metric]
    scores = []
    for weights in _weights_by_draw(predictions, units, counts):
        cells = np.bincount(cell_of_entry, weights, minlength=2 * n_thresholds)
        negatives, positives = cells.reshape(2, n_thresholds)
        true_positives = positives.cumsum()
        false_positives = negatives.cumsum()
        scores.append(metric_function(true_positives, false_positives))
    return scores


def _from_means(
    predictions: Predictions, metric: str, units: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    terms = [_term_of_each_entry(predictions, metric)]
    if metric in metrics.REGRESSION_SCORES:
        # R² also needs the target's variance in each draw, and so its mean and its mean square.
        centred = predictions.actual - predictions.actual.mean()
        terms += [centred, centred**2]
    mean_term, *target_moments = _weighted_means(terms, predictions.row_weights, units, counts)
    if metric == "r2":
        target_mean, target_mean_square = target_moments
        return _r2(mean_term, target_mean, target_mean_square)
    if metric == "rmse":
        return np.sqrt(mean_term)
    return mean_term


def _term_of_each_entry(predictions: Predictions, metric: str) -> np.ndarray:
    """What the metric takes the mean of."""
    actual = predictions.actual
    probabilities = predictions.probabilities
    if metric == "accuracy":
        return actual == predictions.predicted
    if metric == "log_loss":
        of_actual_class = probabilities[np.arange(len(actual)), actual]
        above_zero = of_actual_class.clip(min=np.finfo(float).eps)
        return -np.log(above_zero)
    if metric == "brier":
        is_class = actual[:, None] == np.arange(predictions.n_classes)
        squares = np.square(probabilities - is_class)
        if predictions.n_classes == 2:
            return squares[:, predictions.positive]
        return squares.sum(axis=1)
    errors = predictions.predicted - actual
    return abs(errors) if metric == "mae" else errors**2


def _weighted_means(
    terms: list[np.ndarray], weights: np.ndarray, units: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Each term's weighted mean in each draw, as (n_terms, n_draws)."""
    n_draws, n_units = counts.shape
    summands = [weights, *(term * weights for term in terms)]
    columns = [np.bincount(units, weights=summand, minlength=n_units) for summand in summands]
    sums_by_unit = np.column_stack(columns)
    draws_per_block = max(1, _COUNTS_PER_BLOCK // n_units)
    blocks = []
    for start in range(0, n_draws, draws_per_block):
        block_counts = counts[start : start + draws_per_block]
        blocks.append(block_counts @ sums_by_unit)
    sums_by_draw = np.concatenate(blocks)
    total_weights = sums_by_draw[:, 0]
    term_sums = sums_by_draw[:, 1:]
    # A draw may have a total weight of 0, as in an empty out-of-bag sample. Its means are NaN.
    with np.errstate(all="ignore"):
        return term_sums.T / total_weights


def _r2(mse: np.ndarray, mean: np.ndarray, mean_square: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        variance = mean_square - mean**2
        target_varies = variance > _ROUNDING * mean_square
        return np.where(target_varies, 1 - mse / variance, np.nan)
