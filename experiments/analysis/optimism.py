"""The best of many scores is optimistic. This corrects it, without fitting anything again.

The method is bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou and Borboudakis,
2018): draw rows with replacement, choose the setting whose held-out predictions are best on the
drawn rows, and score it on the rows that were not drawn. Rows of one group, or of one period of
time, are not independent, so they are drawn together.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain
from typing import Self

import numpy as np

from experiments.analysis.drawn_scores import scores_by_draw
from experiments.analysis.units import effective_count
from experiments.store.predictions import Predictions
from experiments.store.score import Score
from mlcore import seeding
from mlcore.significance import critical_t, has_spread

# A unit is a row, a group or a period. A table with more units needs fewer bootstrap draws.
FEWEST_DRAWS = 200
MOST_DRAWS = 1000
DRAWS_TIMES_UNITS = 2_000_000  # between those limits, n_draws is this divided by n_units
INTERVAL_QUANTILES = [0.025, 0.975]  # the middle 95%
LEAST_SHARE_DEFINED = 0.5  # if most draws have no score, the rest are not a fair sample
FEWEST_PERIODS = 3  # with two, a single period would choose the setting, and the other score it
# With fewer groups, a model depends heavily on which of them it was trained on. The bootstrap
# never refits, so its interval would miss that variation.
FEWEST_GROUPS = 10
FEWEST_EFFECTIVE_UNITS = 2  # with fewer, one unit outweighs all the others

# The least and the greatest possible value of each score. Scores not listed range from 0 to 1.
_RANGES = {
    "r2": (-math.inf, 1),
    "kappa": (-1, 1),
    "brier": (0, 2),
    **dict.fromkeys(["mse", "rmse", "mae", "log_loss"], (0, math.inf)),
}


class Uncorrected(Enum):
    """Why the winner's score cannot be corrected."""

    NO_PREDICTIONS = auto()
    NOT_FROM_PREDICTIONS = auto()  # the score is not one that we can compute from predictions
    RANKED_BACKWARDS = auto()  # the user asked for the worst, as with accuracy:asc
    TOO_FEW_ROWS = auto()
    TOO_FEW_GROUPS = auto()
    TOO_FEW_PERIODS = auto()
    NO_SPREAD = auto()
    TOO_FEW_SEEDS = auto()
    SEEDS_CHANGE_NOTHING = auto()


class CannotCorrect(Exception):
    def __init__(self, reason: Uncorrected) -> None:
        self.reason = reason


@dataclass(frozen=True)
class Corrected:
    score: float
    low: float  # the 95% interval
    high: float
    unit: str  # what was drawn: rows, groups, periods or seeds


@dataclass(frozen=True)
class _Units:
    """What is drawn whole: each row, each group of rows, or each fold's period of time."""

    name: str
    rows: np.ndarray  # the rows' numbers, in ascending order
    unit_of_row: np.ndarray
    fewest: int = 2
    reason_if_too_few: Uncorrected = Uncorrected.TOO_FEW_ROWS

    @classmethod
    def of(cls, predictions: Predictions, is_by_time: bool) -> Self:
        rows, first_prediction_of_row = np.unique(predictions.row, return_index=True)
        if is_by_time:  # a group is tested in one period only, so groups stay whole too
            fold_of_row = predictions.fold[first_prediction_of_row]
            _, period_of_row = np.unique(fold_of_row, return_inverse=True)
            return cls(
                "periods",
                rows,
                period_of_row,
                fewest=FEWEST_PERIODS,
                reason_if_too_few=Uncorrected.TOO_FEW_PERIODS,
            )
        has_groups = len(predictions.group) == len(predictions.row)
        if not has_groups:
            return cls("rows", rows, np.arange(len(rows)))
        _, group_of_row = np.unique(predictions.group[first_prediction_of_row], return_inverse=True)
        return cls(
            "groups",
            rows,
            group_of_row,
            fewest=FEWEST_GROUPS,
            reason_if_too_few=Uncorrected.TOO_FEW_GROUPS,
        )

    @property
    def count(self) -> int:
        return self.unit_of_row.max() + 1

    def locate(self, predictions: Predictions) -> tuple[Predictions, np.ndarray]:
        """The predictions whose row is among `self.rows`, and the unit of each prediction."""
        last_place = len(self.rows) - 1
        places = self.rows.searchsorted(predictions.row).clip(max=last_place)
        is_known = self.rows[places] == predictions.row
        known = predictions._replace(
            actual=predictions.actual[is_known],
            predicted=predictions.predicted[is_known],
            probabilities=predictions.probabilities[is_known],
            weight=predictions.row_weights[is_known],
        )
        return known, self.unit_of_row[places[is_known]]


def bias_corrected(
    settings: Iterable[Sequence[Predictions]], metric: str, is_by_time: bool = False
) -> Corrected:
    """The score to expect of the setting that looks best. Raises CannotCorrect.

    Each item of `settings` holds one Predictions for each seed. When a unit is drawn, its
    predictions from all seeds are drawn together.
    """
    pooled_settings = map(_pooled, settings)
    first = next(pooled_settings)
    units = _Units.of(first, is_by_time)
    if units.count < units.fewest:
        raise CannotCorrect(units.reason_if_too_few)
    counts = _draw(units.count)
    n_draws = len(counts)
    best_losses = np.full(n_draws, np.inf)
    left_out_scores = np.full(n_draws, np.nan)  # of the best setting so far, in each draw
    for pooled in chain([first], pooled_settings):
        predictions, unit_of_prediction = units.locate(pooled)
        drawn_scores = scores_by_draw(predictions, metric, unit_of_prediction, counts)
        losses = Score(metric).loss(drawn_scores)
        wins = losses < best_losses
        if wins.any():
            best_losses[wins] = losses[wins]
            is_left_out = counts[wins] == 0
            left_out_scores[wins] = scores_by_draw(
                predictions, metric, unit_of_prediction, is_left_out
            )

    is_defined = np.isfinite(left_out_scores)
    if is_defined.mean() < LEAST_SHARE_DEFINED:
        raise CannotCorrect(units.reason_if_too_few)
    scores = left_out_scores[is_defined]
    if units.name == "rows":
        low, high = np.quantile(scores, INTERVAL_QUANTILES).tolist()
        return Corrected(float(scores.mean()), low, high, units.name)

    predictions, unit_of_prediction = units.locate(first)
    unit_weights = np.bincount(unit_of_prediction, predictions.row_weights)
    n_effective = effective_count(unit_weights)
    if n_effective < FEWEST_EFFECTIVE_UNITS:
        raise CannotCorrect(units.reason_if_too_few)
    if not has_spread(scores.tolist()):
        raise CannotCorrect(Uncorrected.NO_SPREAD)
    low, high = _t_interval(scores, n_effective - 1, metric)
    return Corrected(float(scores.mean()), low, high, units.name)


def _t_interval(scores: np.ndarray, degrees_of_freedom: float, metric: str) -> tuple[float, float]:
    """Student's 95% interval for the draws' scores. With few units, quantiles would be too narrow.

    A score varies less as it nears a bound, and the interval must not pass that bound. So for a
    score with one bound, the interval is made on the log scale of the distance to the bound. For a
    score with two bounds, it is made on the logit scale.
    """
    from scipy import special  # slow to import, so imported only when needed

    mean = scores.mean()
    margins = np.array([-1, 1]) * critical_t(degrees_of_freedom) * scores.std()
    least, greatest = _RANGES.get(metric, (0, 1))
    if greatest == math.inf:
        distance = mean - least
        ends = least + distance * np.exp(margins / distance)
    elif least == -math.inf:
        distance = greatest - mean
        ends = greatest - distance * np.exp(-margins / distance)
    else:
        width = greatest - least
        share = (mean - least) / width
        logit_margins = margins / (width * share * (1 - share))
        ends = least + width * special.expit(special.logit(share) + logit_margins)
    low, high = ends.tolist()
    return low, high


def _pooled(runs: Sequence[Predictions]) -> Predictions:
    """The runs' predictions, joined end to end."""
    return runs[0]._replace(
        row=np.concatenate([run.row for run in runs]),
        fold=np.concatenate([run.fold for run in runs]),
        actual=np.concatenate([run.actual for run in runs]),
        predicted=np.concatenate([run.predicted for run in runs]),
        probabilities=np.concatenate([run.probabilities for run in runs]),
        group=np.concatenate([run.group for run in runs]),
        weight=np.concatenate([run.row_weights for run in runs]),
    )


def _draw(n_units: int) -> np.ndarray:
    """How often each draw took each unit, as (n_draws, n_units)."""
    random = seeding.generator(0, "bootstrap")
    n_draws = np.clip(DRAWS_TIMES_UNITS // n_units, FEWEST_DRAWS, MOST_DRAWS)
    counts = np.empty((n_draws, n_units), np.uint8)
    for draw in range(n_draws):
        drawn = random.integers(n_units, size=n_units)
        counts[draw] = np.bincount(drawn, minlength=n_units)
    return counts
