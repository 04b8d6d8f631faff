"""How much independent evidence a table's groups or periods hold, however often they are tested."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from experiments.store.predictions import Predictions


class GroupCounts(NamedTuple):
    """Effective numbers of groups: a few large groups among small ones count as few."""

    in_all_folds: float
    in_a_fold: float


def effective_count(weights: np.ndarray) -> float:
    """Kish's effective size: the number of equal units whose mean is as precise as these units'."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def count_groups(runs: Sequence[Predictions]) -> GroupCounts:
    """How many groups stand behind the mean over these runs' folds, and behind one fold's score."""
    n_groups = 1 + max(run.group.max() for run in runs)
    summed_shares = np.zeros(n_groups)
    counts_by_fold = []
    for run in runs:
        weights = run.row_weights
        by_fold = np.argsort(run.fold, kind="stable")
        fold_starts = 1 + np.flatnonzero(np.diff(run.fold[by_fold]))
        for entries in np.split(by_fold, fold_starts):
            group_weights = np.bincount(run.group[entries], weights[entries], minlength=n_groups)
            summed_shares += group_weights / group_weights.sum()
            counts_by_fold.append(effective_count(group_weights))
    # Variances add, and a fold's variance goes with the inverse of its count.
    harmonic_mean = 1 / np.reciprocal(counts_by_fold).mean()
    return GroupCounts(effective_count(summed_shares), float(harmonic_mean))
