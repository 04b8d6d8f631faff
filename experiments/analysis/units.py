"""The effective number of groups or time periods that the held-out rows belong to.

Repeating a cross-validation on the same rows does not increase this number.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from experiments.store.predictions import Predictions


class GroupCounts(NamedTuple):
    """Effective numbers of groups: a few large groups among small ones count as few."""

    total: float
    per_fold: float


def effective_count(weights: np.ndarray) -> float:
    """Kish's effective sample size: how many equal weights would give an equally precise mean."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def count_groups(runs: Sequence[Predictions]) -> GroupCounts:
    """The effective number of groups in all of these runs' folds together, and in one fold."""
    n_groups = 1 + max(run.group.max() for run in runs)
    summed_shares = np.zeros(n_groups)
    counts_by_fold = []
    for run in runs:
        weights = run.row_weights
        for entries in _entries_by_fold(run.fold):
            group_weights = np.bincount(run.group[entries], weights[entries], minlength=n_groups)
            summed_shares += group_weights / group_weights.sum()
            counts_by_fold.append(effective_count(group_weights))
    # A harmonic mean, since variances add, and a fold's variance is proportional to 1 / its count.
    harmonic_mean = 1 / np.reciprocal(counts_by_fold).mean()
    return GroupCounts(effective_count(summed_shares), float(harmonic_mean))


def _entries_by_fold(folds: np.ndarray) -> list[np.ndarray]:
    """The positions of each fold's entries: [0, 1, 0] gives [[0, 2], [1]]."""
    order = np.argsort(folds, kind="stable")
    is_last_of_fold = np.diff(folds[order]) != 0
    fold_starts = 1 + np.flatnonzero(is_last_of_fold)
    return np.split(order, fold_starts)
