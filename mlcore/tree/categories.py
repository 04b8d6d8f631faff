"""Categories without one-hot columns: each tree puts them in an order, then splits them like numbers.

Ordered by mean target, the best cut is the best of all two-way groupings, for regression and for
two classes. With more classes, each tree gives the classes random scores and orders by their mean.
The order comes from the tree's own sample, so neither test rows nor out-of-bag rows leak into it.
"""

from collections.abc import Iterable

import numpy as np

from mlcore.compiling import kernel
from mlcore.intrinsics import keep_small
from mlcore.tree.ranks import MISSING, RankedTable, is_category
from mlcore.tree.targets import Targets


def order_categories(
    table: RankedTable, targets: Targets, samples: Iterable[np.ndarray], seeds: np.ndarray
) -> np.ndarray:
    """(n_trees, n_categories): the rank that each category of each column takes in the tree grown on each sample.

    A category that the sample lacks counts as missing.
    """
    starts, randoms = table.category_start, [np.random.default_rng(seed) for seed in seeds.tolist()]
    sizes, sums = np.zeros((2, len(seeds), starts[-1]))
    matters = np.zeros((len(seeds), len(starts) - 1), bool)
    for tree, rows in enumerate(samples):
        y, weights = (
            targets.y[rows],
            targets.row_weight[rows] if len(targets.row_weight) else np.ones(len(rows)),
        )
        response = (
            y
            if targets.is_regression
            else randoms[tree].normal(size=len(targets.class_weight)).take(y)
        )
        response -= np.add.reduce(response * weights) / np.add.reduce(weights)
        _add_up(table, rows, response, weights, sizes[tree], sums[tree], matters[tree])

    # All trees and columns in one sort. Each column's seen categories come first: by mean, or else by code.
    column = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    place = np.arange(starts[-1]) - starts[column]
    is_seen = (sizes > 0) & (place != MISSING)
    means = np.where(is_seen, sums / np.where(is_seen, sizes, 1) * matters[:, column], np.inf)
    ordered = np.lexsort((means, np.broadcast_to(column, means.shape)))
    n_seen = np.diff(np.pad(is_seen.cumsum(axis=1), ((0, 0), (1, 0)))[:, starts])
    for tree, feature in np.argwhere(~matters & (n_seen > 1)).tolist():
        randoms[tree].shuffle(
            ordered[tree, starts[feature] : starts[feature] + n_seen[tree, feature]]
        )
    return np.where(is_seen, place[ordered.argsort()] + 1, MISSING).astype(np.uint32)


@kernel
def _add_up(
    table: RankedTable,
    rows: np.ndarray,
    response: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    sums: np.ndarray,
    matters: np.ndarray,
) -> None:
    """Each category's weight and sum, and whether a column's means differ by more than chance.

    That is an F test at three standard errors. Ordering a column of many meaningless values by its target
    would make it look like the best feature of all, and every tree would waste its first splits on it.
    """
    keep_small()
    squares, starts, fields = 0.0, table.category_start, table.fields
    for i in range(len(rows)):
        words, weight, amount = table.words[rows[i]], weights[i], response[i] * weights[i]
        squares += response[i] * amount
        for feature in range(len(matters)):
            if is_category(table, feature):
                at = np.uint64(
                    starts[feature]
                    + (words[fields[feature, 0]] >> fields[feature, 1] & fields[feature, 2])
                )
                sizes[at] += weight
                sums[at] += amount
    for feature in range(len(matters)):
        n_groups, between = 0, 0.0
        for at in range(starts[feature], starts[feature + 1]):
            if sizes[at] > 0:
                n_groups, between = n_groups + 1, between + sums[at] ** 2 / sizes[at]
        df_between, df_within = n_groups - 1, len(rows) - n_groups
        if df_between > 0 and df_within > 0:
            chance = (
                (squares - between) / df_within * (1 + 3 * np.sqrt(2 / df_between + 2 / df_within))
            )
            matters[feature] = between / df_between > chance
