"""The best of many scores is optimistic. This corrects it, from the held-out predictions, without fitting again.

Bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou and Borboudakis, 2018): draw rows with replacement,
choose the best setting on those drawn, and score it on the others.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from experiments.store.predictions import Predictions
from mlcore import metrics, seeding

FEWEST_DRAWS, MOST_DRAWS, CELLS = (
    200,
    1000,
    2_000_000,
)  # a larger table gets fewer draws, and needs fewer
_ARRAYS = ("row", "actual", "predicted", "probabilities", "group", "weight")
_OF_MEANS = ("accuracy", "log_loss", "brier", *metrics.REGRESSION_SCORES)


class Corrected(NamedTuple):
    score: float
    low: float  # the 95% interval
    high: float
    unit: str  # rows or groups


def bias_corrected(settings: Iterable[Sequence[Predictions]], metric: str) -> Corrected | None:
    """Each setting has the predictions of its seeds. A row, or a group, is drawn with all that was said of it."""
    counts = None
    for runs in settings:
        runs = [
            run._replace(weight=np.ones(len(run.row))) if run.weight is None else run
            for run in runs
        ]
        arrays: Any = {
            name: np.concatenate([getattr(run, name) for run in runs]) for name in _ARRAYS
        }
        pooled = runs[0]._replace(**arrays)
        if counts is None:
            rows, first = np.unique(pooled.row, return_index=True)
            has_groups = len(pooled.group) == len(pooled.row)
            unit_of_row = (
                np.unique(pooled.group[first], return_inverse=True)[1]
                if has_groups
                else np.arange(len(rows))
            )
            counts = _draw(unit_of_row.max() + 1)
            best, left_out = np.full(len(counts), -np.inf), np.full(len(counts), np.nan)
        places = rows.searchsorted(pooled.row).clip(max=len(rows) - 1)
        kept = rows[places] == pooled.row
        pooled = pooled._replace(
            **{
                name: getattr(pooled, name)[kept]
                for name in ("actual", "predicted", "probabilities", "weight")
            }
        )
        units = unit_of_row[places[kept]]
        merit = _scores(pooled, metric, units, counts) * (
            -1 if metrics.lower_is_better(metric) else 1
        )
        if (wins := merit > best).any():
            best[wins], left_out[wins] = (
                merit[wins],
                _scores(pooled, metric, units, counts[wins] == 0),
            )
    if counts is None or np.isfinite(left_out).mean() < 0.5:
        return None
    left_out = left_out[np.isfinite(left_out)]
    low, high = np.quantile(left_out, [0.025, 0.975]).tolist()
    return Corrected(float(left_out.mean()), low, high, "groups" if has_groups else "rows")


def _draw(n_units: int) -> np.ndarray:
    """(draws, n_units): how often each draw took each unit."""
    random, n_draws = (
        seeding.generator(0, "bootstrap"),
        np.clip(CELLS // n_units, FEWEST_DRAWS, MOST_DRAWS),
    )
    counts = np.empty((n_draws, n_units), np.uint8)
    for draw in counts:
        draw[:] = np.bincount(random.integers(n_units, size=n_units), minlength=n_units)
    return counts


def _scores(pooled: Predictions, metric: str, units: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The metric under each row of `counts`; NaN where it is undefined."""
    if metric in _OF_MEANS:
        return _of_means(pooled, metric, units, counts)
    actual, n_classes = pooled.actual, len(pooled.labels or ())
    if metric not in ("roc_auc", "average_precision"):
        cells = actual * n_classes + pooled.predicted
        matrices = (
            np.bincount(cells, each[units] * pooled.weight, n_classes**2).reshape(n_classes, -1)
            for each in counts
        )
        return np.array(
            [
                metrics.confusion_scores(m, pooled.positive)[metric] if m.any() else None
                for m in matrices
            ],
            float,
        )
    by_class, of_hits = (
        [],
        metrics.auc_of_hits if metric == "roc_auc" else metrics.precision_of_hits,
    )
    for code in [pooled.positive] if n_classes == 2 else range(n_classes):
        levels, level = np.unique(-pooled.probabilities[:, code], return_inverse=True)
        cells = level + len(levels) * (actual == code)
        tallies = (
            np.bincount(cells, each[units] * pooled.weight, 2 * len(levels)).reshape(2, -1)
            for each in counts
        )
        by_class.append(
            [of_hits(positives.cumsum(), negatives.cumsum()) for negatives, positives in tallies]
        )
    return np.array([metrics.mean_of_defined(each) for each in zip(*by_class, strict=True)], float)


def _of_means(
    pooled: Predictions, metric: str, units: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """These scores follow from sums over rows, so all draws take one product of matrices."""
    actual, probabilities, weights = pooled.actual, pooled.probabilities, np.asarray(pooled.weight)
    if metric == "accuracy":
        terms = [actual == pooled.predicted]
    elif metric == "log_loss":
        terms = [-np.log(probabilities[np.arange(len(actual)), actual].clip(np.finfo(float).eps))]
    elif metric == "brier":
        squares = np.square(probabilities - (actual[:, None] == np.arange(probabilities.shape[1])))
        terms = [squares[:, pooled.positive] if squares.shape[1] == 2 else squares.sum(axis=1)]
    else:
        errors, centred = pooled.predicted - actual, actual - actual.mean()
        terms = [abs(errors) if metric == "mae" else errors**2, centred, centred**2]
    sums = np.column_stack(
        [np.bincount(units, np.multiply(term, weights), counts.shape[1]) for term in [1, *terms]]
    )
    step = max(1, 100_000 // counts.shape[1])  # as floats, these few draws fit in the cache
    totals = np.concatenate(
        [counts[start : start + step] @ sums for start in range(0, len(counts), step)]
    )
    with np.errstate(all="ignore"):
        means = totals[:, 1:].T / totals[:, 0]
        if metric == "r2":
            variance = means[2] - means[1] ** 2
            return np.where(variance > 1e-12 * means[2], 1 - means[0] / variance, np.nan)
    return np.sqrt(means[0]) if metric == "rmse" else means[0]
