"""How far the small forest's score falls when it is tested on new groups, or on later times.

The small forest is the quick model of `scout`. Splits are "stricter" if they keep groups whole, or
test only on later times. "Before" is with the run's own splits, and "after" with stricter splits.
"""

import functools
from typing import NamedTuple

import numpy as np

from experiments.evaluation.traps.neighbours import variation
from experiments.evaluation.traps.scout import Scouted, sample_rows, scout, unweighted_part
from experiments.tables.dataset import Dataset
from mlcore.errors import InputError
from mlcore.metrics import squared_errors

# A fall is real if the rise in the squared error passes all three limits.
LEAST_RISE = 0.1  # as a share of the error before
LEAST_RISE_VS_CONSTANT = 0.01  # as a share of the error of always predicting the mean
# This limit is a one-sided test at 5%. That is strict enough, since the test is made only on data
# that already seems to be grouped or ordered in time.
LEAST_STANDARD_ERRORS = 1.645

# A model has learnt nothing if its error is at least this share of the error of always predicting
# the mean. No split can have flattered such a model.
MOST_ERROR_SHARE = 0.95
FEWEST_ROWS = 10


class Fall(NamedTuple):
    """One score of the same held-out rows, before and after the splits are made stricter."""

    score_name: str
    before: float
    after: float

    @property
    def size(self) -> float:
        return self.before - self.after

    def __str__(self) -> str:
        return (
            f"a small forest's {self.score_name} falls from {self.before:.2f} to {self.after:.2f}"
        )


def fall_between(data: Dataset, stricter: Dataset) -> Fall | None:
    """The fall in score from `data` to `stricter`; None if the score does not clearly fall.

    `stricter` has the same rows as `data`, with the groups or times that make its splits stricter.
    """
    rows = sample_rows(stricter)
    try:
        after = scout(unweighted_part(stricter, rows))
        before = _scout_with_own_splits(data, tuple(rows.tolist()))
    except InputError:  # the sample has too few groups or times to be split
        return None
    # Splits by time test only the latest rows. Compare the rows that both kinds of split test.
    before = before.on(after.rows)
    after = after.on(before.rows)
    if len(after.rows) < FEWEST_ROWS or not _is_real(before, after):
        return None
    return _largest_fall(before, after)


@functools.lru_cache(maxsize=1)  # several suspected columns are compared on the same rows
def _scout_with_own_splits(data: Dataset, rows: tuple[int, ...]) -> Scouted:
    return scout(unweighted_part(data, np.array(rows)))


def _is_real(before: Scouted, after: Scouted) -> bool:
    """Whether the error rises by enough to matter, and by more than chance would give."""
    errors_before = squared_errors(before.actual, before.outputs)
    errors_after = squared_errors(after.actual, after.outputs)
    mean_before = errors_before.mean()
    constant_error = variation(before.actual, before.has_classes)
    if mean_before >= MOST_ERROR_SHARE * constant_error:
        return False
    rise = errors_after.mean() - mean_before
    if rise < max(LEAST_RISE * mean_before, LEAST_RISE_VS_CONSTANT * constant_error):
        return False
    # Take square roots, so that a few huge errors do not swell the standard error.
    rises_by_row = np.sqrt(errors_after) - np.sqrt(errors_before)
    standard_error = rises_by_row.std() / np.sqrt(len(rises_by_row))
    return bool(rises_by_row.mean() > LEAST_STANDARD_ERRORS * standard_error)


def _largest_fall(before: Scouted, after: Scouted) -> Fall | None:
    """The fall in the score that falls most; None if no fall would show in print."""
    names = ("accuracy", "roc_auc") if before.has_classes else ("r2",)
    scores_before = before.scores()
    scores_after = after.scores()
    falls = []
    for name in names:
        score_before = scores_before[name]
        score_after = scores_after[name]
        if score_before is None or score_after is None:
            continue
        if round(score_after, 2) < round(score_before, 2):
            falls.append(Fall(name, score_before, score_after))
    return max(falls, key=lambda fall: fall.size, default=None)
