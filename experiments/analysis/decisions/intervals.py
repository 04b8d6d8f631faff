"""Prediction intervals from the held-out errors, by normalised conformal prediction.

An interval is the prediction, plus and minus a multiple of the usual error of equally hard rows.
A row's hardness is how much a forest's trees disagree about it. If the run did not keep that, the
predicted value stands in for hardness. Rows are binned by hardness, and a bin's usual error is its
mean absolute error.
"""

import math
from typing import NamedTuple

import numpy as np

from experiments.analysis.decisions.parts import n_distinct_rows, parts_of
from experiments.store.predictions import Predictions
from mlcore.errors import InputError

FEWEST_ROWS_PER_BIN = 60
MOST_BINS = 20
# A bin's usual error is at least this share of the mean error, even if its rows were all exact.
LEAST_USUAL_ERROR = 0.05
ROUNDING_SLACK = 1e-9  # so that `ceil` does not take 9.000000000000002 up to 10


class Widths(NamedTuple):
    hardness: np.ndarray  # each bin's mean hardness, ascending
    half_width: np.ndarray

    def half_widths(self, hardness: np.ndarray) -> np.ndarray:
        return np.interp(hardness, self.hardness, self.half_width)


class Intervals(NamedTuple):
    level: float
    widths: Widths  # learnt from all held-out rows
    uses_spread: bool  # whether hardness is the trees' disagreement
    # Coverage and mean width are cross-validated: each row's interval was learnt from other rows.
    coverage: float
    mean_width: float
    n_rows: int


def learn_intervals(held_out: Predictions, level: float) -> Intervals:
    """Intervals that cover about the share `level` of new rows' targets."""
    n_rows = n_distinct_rows(held_out)
    fewest_rows = _fewest_rows(level)
    if n_rows < fewest_rows:
        raise InputError(
            f"an interval of {level:g} needs {fewest_rows:,} held-out rows, and the run has "
            f"{n_rows:,}; ask for a lower level"
        )
    errors, hardness = _errors_and_hardness(held_out)
    half_widths = np.empty(len(errors))
    for is_in_part in parts_of(held_out):
        widths = _learn_widths(hardness[~is_in_part], errors[~is_in_part], level, n_rows)
        half_widths[is_in_part] = widths.half_widths(hardness[is_in_part])
    return Intervals(
        level,
        _learn_widths(hardness, errors, level, n_rows),
        uses_spread=held_out.spread is not None,
        coverage=float((errors <= half_widths).mean()),
        mean_width=2 * float(half_widths.mean()),
        n_rows=n_rows,
    )


def coverages_by_period(held_out: Predictions, level: float) -> list[float]:
    """Each fold's coverage by intervals that were learnt from the earlier folds.

    The folds must be successive periods of time. A fold is left out if too few rows come before it.
    """
    errors, hardness = _errors_and_hardness(held_out)
    coverages = []
    for fold in np.unique(held_out.fold):
        is_earlier = held_out.fold < fold
        is_in_fold = held_out.fold == fold
        n_rows = int(is_earlier.sum())
        if n_rows >= _fewest_rows(level):
            widths = _learn_widths(hardness[is_earlier], errors[is_earlier], level, n_rows)
            is_covered = errors[is_in_fold] <= widths.half_widths(hardness[is_in_fold])
            coverages.append(float(is_covered.mean()))
    return coverages


def _fewest_rows(level: float) -> int:
    """The fewest rows that this level needs: enough to expect two outside their intervals."""
    return math.ceil(2 / (1 - level) - ROUNDING_SLACK)


def _errors_and_hardness(held_out: Predictions) -> tuple[np.ndarray, np.ndarray]:
    errors = np.abs(held_out.actual - held_out.predicted)
    hardness = held_out.predicted if held_out.spread is None else held_out.spread
    return errors, hardness


def _learn_widths(hardness: np.ndarray, errors: np.ndarray, level: float, n_rows: int) -> Widths:
    """The half widths that cover the share `level` of the errors.

    `n_rows` sets the number of bins. It counts a row once, however often the row was held out.
    """
    n_bins = min(max(n_rows // FEWEST_ROWS_PER_BIN, 1), MOST_BINS)
    shares_below_edges = np.arange(1, n_bins) / n_bins
    edges = np.quantile(hardness, shares_below_edges)
    # Ties in hardness can leave bins empty, so the filled bins are renumbered from 0.
    _, bins = np.unique(edges.searchsorted(hardness), return_inverse=True)
    sizes = np.bincount(bins)
    mean_hardness = np.bincount(bins, weights=hardness) / sizes
    mean_errors = np.bincount(bins, weights=errors) / sizes
    least_error = max(LEAST_USUAL_ERROR * errors.mean(), np.finfo(float).tiny)
    usual_errors = np.maximum(mean_errors, least_error)

    usual_error_of_row = np.interp(hardness, mean_hardness, usual_errors)
    ratios = np.sort(errors / usual_error_of_row)
    # Among these n ratios, a new row's ratio is equally likely to take each of the n + 1 ranks.
    rank = math.ceil(level * (len(ratios) + 1) - ROUNDING_SLACK)
    rank = min(max(rank, 1), len(ratios))
    multiple = ratios[rank - 1]
    return Widths(mean_hardness, multiple * usual_errors)
