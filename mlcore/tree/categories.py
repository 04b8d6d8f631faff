"""Categories without one-hot columns: each tree orders them, then splits them like numbers.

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

# A column is ordered by its target only if its F statistic is this many standard errors above 1.
# Ordering a column of many meaningless values would make it look like the best feature of all, and
# every tree would waste its first splits on it.
STANDARD_ERRORS = 3


def order_categories(
    table: RankedTable, targets: Targets, samples: Iterable[np.ndarray], seeds: np.ndarray
) -> np.ndarray:
    """(n_trees, n_categories): each category's rank in the tree that is grown on each sample.

    The columns' categories follow one another. A category that a sample lacks counts as missing.
    """
    starts = table.category_start
    n_trees = len(seeds)
    n_features = len(starts) - 1
    n_categories = starts[-1]
    randoms = [np.random.default_rng(seed) for seed in seeds.tolist()]

    sizes = np.zeros((n_trees, n_categories))
    sums = np.zeros((n_trees, n_categories))
    matters = np.zeros((n_trees, n_features), bool)
    for tree, rows in enumerate(samples):
        weights = targets.row_weight[rows] if len(targets.row_weight) else np.ones(len(rows))
        response = _centred_response(targets, rows, weights, randoms[tree])
        _add_up(table, rows, response, weights, sizes[tree], sums[tree], matters[tree])

    # For each category: the column that it belongs to, and its place in that column.
    column = np.repeat(np.arange(n_features), np.diff(starts))
    place = np.arange(n_categories) - starts[column]
    is_seen = (sizes > 0) & (place != MISSING)

    # All trees and columns in one sort. A column's seen categories come first: by their means if
    # the column matters, or else by their codes.
    means = sums / np.where(is_seen, sizes, 1)
    sort_key = np.where(matters[:, column], means, 0.0)
    sort_key = np.where(is_seen, sort_key, np.inf)
    column_key = np.broadcast_to(column, sort_key.shape)
    ordered = np.lexsort((sort_key, column_key))  # by the last key first

    # A column that does not matter gets a random order.
    n_seen = _count_by_column(is_seen, starts)
    needs_shuffle = ~matters & (n_seen > 1)
    for tree, feature in np.argwhere(needs_shuffle).tolist():
        first = starts[feature]
        stop = first + n_seen[tree, feature]
        randoms[tree].shuffle(ordered[tree, first:stop])

    sorted_position = ordered.argsort()  # of each category
    # The sort keeps each column in its own stretch, so `place` also gives a position's place there.
    ranks = place[sorted_position] + 1
    return np.where(is_seen, ranks, MISSING).astype(np.uint32)


def _centred_response(
    targets: Targets, rows: np.ndarray, weights: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Each row's target, or a random score for its class, less the weighted mean."""
    response = targets.y[rows]
    if not targets.is_regression:
        class_scores = random.normal(size=len(targets.class_weight))
        response = class_scores.take(response)
    response -= np.add.reduce(response * weights) / np.add.reduce(weights)
    return response


def _count_by_column(is_seen: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(n_trees, n_features): how many of each column's categories each tree has seen."""
    n_seen_before = np.pad(is_seen.cumsum(axis=1), ((0, 0), (1, 0)))  # a 0 before each row
    return np.diff(n_seen_before[:, starts])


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
    """Fill in each category's weight and weighted sum, and whether each column matters.

    A column matters if its categories' means differ by more than chance, by an F test.
    """
    keep_small()
    starts = table.category_start
    n_features = len(matters)

    total_squares = 0.0
    for i in range(len(rows)):
        words = table.words[rows[i]]
        weight = weights[i]
        amount = response[i] * weight
        total_squares += response[i] * amount
        for feature in range(n_features):
            if is_category(table, feature):
                field = table.fields[feature]
                rank = (words[field["word"]] >> field["shift"]) & field["mask"]
                at = np.uint64(starts[feature] + rank)
                sizes[at] += weight
                sums[at] += amount

    for feature in range(n_features):
        n_groups = 0
        squares_between = 0.0
        for at in range(starts[feature], starts[feature + 1]):
            if sizes[at] > 0:
                n_groups += 1
                squares_between += sums[at] ** 2 / sizes[at]
        df_between = n_groups - 1
        df_within = len(rows) - n_groups
        if df_between > 0 and df_within > 0:
            variance_between = squares_between / df_between
            variance_within = (total_squares - squares_between) / df_within
            standard_error = np.sqrt(2 / df_between + 2 / df_within)
            critical_f = 1 + STANDARD_ERRORS * standard_error
            matters[feature] = variance_between > variance_within * critical_f
