"""Categories without one-hot columns: each tree puts them in an order, then splits them like numbers.

Ordered by mean target, the best cut is the best of all two-way groupings, for regression and for
two classes. With more classes, each tree gives the classes random scores and orders by their mean.
The order comes from the tree's own sample, so neither test rows nor out-of-bag rows leak into it.
"""

import math

import numpy as np

from mlcore.tree.ranks import MISSING, RankedTable
from mlcore.tree.targets import Targets


def order_categories(table: RankedTable, targets: Targets, rows: np.ndarray, seed: int) -> np.ndarray:
    """For each category of each column, the rank it takes in a tree grown on `rows`.

    A category that the sample lacks counts as missing.
    """
    order = np.full(table.category_start[-1], MISSING, np.uint32)
    if not len(order):
        return order
    random = np.random.default_rng(seed)
    if targets.is_regression:
        response = targets.response[rows]
    else:
        response = random.normal(size=len(targets.class_weight))[targets.classes[rows]]
    weights = targets.row_weight[rows] if len(targets.row_weight) else None
    response = response - np.average(response, weights=weights)
    weighted = response if weights is None else response * weights
    for feature in np.flatnonzero(np.diff(table.category_start)):
        ranks = table.ranks[rows, feature]
        sizes, sums = np.bincount(ranks, weights), np.bincount(ranks, weighted)
        seen = np.flatnonzero(sizes[1:]) + 1
        if _matter(sizes[sizes > 0], sums[sizes > 0], (response * weighted).sum(), len(rows)):
            seen = seen[(sums[seen] / sizes[seen]).argsort(kind="stable")]
        else:
            random.shuffle(seen)
        order[table.category_start[feature] + seen] = np.arange(1, len(seen) + 1)
    return order


def _matter(sizes: np.ndarray, sums: np.ndarray, squares: float, n_rows: int) -> bool:
    """Do the categories' means differ by more than chance (an F test at three standard errors)?

    Ordering a column of many meaningless values by its target would make it look like the best
    feature of all, and every tree would waste its first splits on it.
    """
    df_between, df_within = len(sizes) - 1, n_rows - len(sizes)
    if not df_between or not df_within:
        return False
    between = (sums**2 / sizes).sum()
    within = squares - between
    return bool(between / df_between > within / df_within * (1 + 3 * math.sqrt(2 / df_between + 2 / df_within)))
