"""How alike the target is in rows that are neighbours in the order of one column.

If such neighbours have far more similar targets than random pairs of rows have, the column says a
lot about the target. The searches for leaks and for groups both use this.
"""

from typing import NamedTuple

import numpy as np

from experiments.tables.dataset import Dataset

FEWEST_PAIRS = 20  # with fewer pairs of neighbours, their targets could be alike by chance


class Neighbours(NamedTuple):
    """Each row paired with the next in a column's order. The arrays are (n_rows - 1,)."""

    first: np.ndarray  # each pair's first row
    second: np.ndarray
    is_tied: np.ndarray  # whether the two have the same value in the column
    distances: np.ndarray  # their targets' squared difference, or whether their classes differ
    chance_distance: float  # the mean distance between two rows drawn at random


def comparable_target(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """These rows' classes or, in regression, their targets' ranks, which outliers cannot sway."""
    if data.labels:
        return data.y[rows]
    _, ranks = np.unique(data.y[rows], return_inverse=True)
    return ranks


def variation(target: np.ndarray, has_classes: bool) -> float:
    """A constant prediction's error: the variance for numbers, the Gini impurity for classes."""
    if not has_classes:
        return float(target.var())
    class_shares = np.bincount(target) / len(target)
    return float(1 - np.square(class_shares).sum())


def neighbours_by(x: np.ndarray, target: np.ndarray, has_classes: bool) -> Neighbours:
    """The pairs of rows that are next to each other when sorted by `x`."""
    order = np.argsort(x, kind="stable")
    first = order[:-1]
    second = order[1:]
    is_tied = x[first] == x[second]
    sorted_target = target[order]
    if has_classes:
        distances = np.diff(sorted_target) != 0
        chance_distance = variation(target, has_classes)  # the chance that two rows' classes differ
    else:
        differences = np.diff(sorted_target.astype(float))
        distances = np.square(differences)
        chance_distance = 2 * float(sorted_target.var())  # the variance of two rows' difference
    return Neighbours(first, second, is_tied, distances, chance_distance)
