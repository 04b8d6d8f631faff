"""The best of many scores is optimistic. This corrects it, without fitting anything again.

The method is bootstrap bias-corrected cross-validation (Tsamardinos, Greasidou and Borboudakis,
2018): draw rows with replacement, choose the best setting by its held-out predictions for those
drawn, and score it on the others.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from experiments.analysis.drawn_scores import scores_by_draw
from experiments.store.predictions import Predictions
from experiments.store.score import Score
from mlcore import seeding

# A larger table gets fewer draws, and needs fewer.
FEWEST_DRAWS = 200
MOST_DRAWS = 1000
DRAWS_TIMES_UNITS = 2_000_000  # between those limits, n_draws * n_units is held to this
INTERVAL_QUANTILES = [0.025, 0.975]  # the middle 95%
LEAST_SHARE_DEFINED = 0.5  # if most draws have no score, the rest are not a fair sample


@dataclass(frozen=True)
class Corrected:
    score: float
    low: float  # the 95% interval
    high: float
    unit: str  # what was drawn: rows or groups


@dataclass(frozen=True)
class _Units:
    """What is drawn whole: each row, or each group of rows."""

    name: str
    rows: np.ndarray  # the rows' numbers, rising
    unit_of_row: np.ndarray

    @classmethod
    def of(cls, predictions: Predictions) -> Self:
        rows, first_entries = np.unique(predictions.row, return_index=True)
        has_groups = len(predictions.group) == len(predictions.row)
        if not has_groups:
            return cls("rows", rows, np.arange(len(rows)))
        _, group_of_row = np.unique(predictions.group[first_entries], return_inverse=True)
        return cls("groups", rows, group_of_row)

    @property
    def count(self) -> int:
        return self.unit_of_row.max() + 1

    def locate(self, predictions: Predictions) -> tuple[Predictions, np.ndarray]:
        """The entries that are about one of these rows, and the unit of each."""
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


def bias_corrected(settings: Iterable[Sequence[Predictions]], metric: str) -> Corrected | None:
    """The score to expect of the setting that looks best; None if there are too few units.

    Each setting has the predictions of its seeds. A unit's predictions are drawn all together.
    """
    pooled_settings = map(_pooled, settings)
    first = next(pooled_settings)
    units = _Units.of(first)
    counts = _draw(units.count)
    best_losses = np.full(len(counts), np.inf)
    left_out_scores = np.full(len(counts), np.nan)  # of the best setting so far, in each draw
    for pooled in chain([first], pooled_settings):
        predictions, unit_of_entry = units.locate(pooled)
        drawn_scores = scores_by_draw(predictions, metric, unit_of_entry, counts)
        losses = Score(metric).loss(drawn_scores)
        wins = losses < best_losses
        if wins.any():
            best_losses[wins] = losses[wins]
            is_left_out = counts[wins] == 0
            left_out_scores[wins] = scores_by_draw(predictions, metric, unit_of_entry, is_left_out)

    is_defined = np.isfinite(left_out_scores)
    if is_defined.mean() < LEAST_SHARE_DEFINED:
        return None
    scores = left_out_scores[is_defined]
    low, high = np.quantile(scores, INTERVAL_QUANTILES).tolist()
    return Corrected(float(scores.mean()), low, high, units.name)


def _pooled(runs: Sequence[Predictions]) -> Predictions:
    return runs[0]._replace(
        row=np.concatenate([run.row for run in runs]),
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
