"""Categories without one-hot columns: each tree orders them, then splits them like numbers.

For regression and for two classes, the categories are ordered by their mean target. The best cut in
that order is then the best of all two-way groupings. With more classes or targets, each tree orders
by the mean of a random mix of the classes or targets.

The order comes from the tree's own sample, so neither test rows nor out-of-bag rows leak into it.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlcore.compiling import helper, kernel
from mlcore.intrinsics import keep_small
from mlcore.tree.ranks import MISSING, RankedTable, is_category
from mlcore.tree.sampling import Strata, count_draws
from mlcore.tree.targets import Targets, VectorTargets

# A column's categories are ordered by their mean target only if the column's F statistic is more
# than this many standard errors above 1. Ordering a column of many meaningless values would make it
# look like the best feature of all, and every tree would waste its first splits on it.
STANDARD_ERRORS = 3


class Samples(NamedTuple):
    """The distinct rows of several trees' samples, tree after tree."""

    bounds: np.ndarray  # tree t has the entries bounds[t]:bounds[t + 1] of the other arrays
    rows: np.ndarray
    weights: np.ndarray
    response: np.ndarray  # the target as a number, less its sample's weighted mean


def order_categories(
    table: RankedTable,
    targets: Targets,
    vectors: VectorTargets | None,
    strata: Strata,
    seeds: np.ndarray,
) -> np.ndarray:
    """(n_trees, n_categories): each category's rank in the tree of each seed.

    A tree's row holds the first column's categories, then the second column's, and so on. A
    category that the tree's sample lacks counts as missing.
    """
    starts = table.category_start
    n_trees = len(seeds)
    n_features = len(starts) - 1
    n_categories = starts[-1]
    randoms = [np.random.default_rng(seed) for seed in seeds.tolist()]

    sizes = np.zeros((n_trees, n_categories))
    sums = np.zeros((n_trees, n_categories))
    matters = np.zeros((n_trees, n_features), bool)  # whether each column passes the F test
    samples = _samples(targets, vectors, strata, seeds, randoms)
    _add_up(table, samples, sizes, sums, matters)

    # For each category: the column that it belongs to, and its place in that column.
    column = np.repeat(np.arange(n_features), np.diff(starts))
    place = np.arange(n_categories) - starts[column]
    is_seen = (sizes > 0) & (place != MISSING)

    # One sort orders all trees and columns. Within a column, the seen categories come first. If the
    # column matters, they are ordered by their means. If not, they are shuffled after the sort.
    means = sums / np.where(is_seen, sizes, 1)
    sort_key = np.where(matters[:, column], means, 0.0)
    sort_key = np.where(is_seen, sort_key, np.inf)
    column_key = np.broadcast_to(column, sort_key.shape)
    ordered = np.lexsort((sort_key, column_key))  # by column, then by `sort_key`

    # A column that does not matter gets a random order.
    n_seen = _count_by_column(is_seen, starts)
    needs_shuffle = ~matters & (n_seen > 1)
    for tree, feature in np.argwhere(needs_shuffle).tolist():
        first = starts[feature]
        stop = first + n_seen[tree, feature]
        randoms[tree].shuffle(ordered[tree, first:stop])

    position_of_category = ordered.argsort()
    sorted_place_in_column = position_of_category - starts[column]
    ranks = sorted_place_in_column + 1  # rank 0 is MISSING
    return np.where(is_seen, ranks, MISSING).astype(np.uint32)


def _samples(
    targets: Targets,
    vectors: VectorTargets | None,
    strata: Strata,
    seeds: np.ndarray,
    randoms: list[np.random.Generator],
) -> Samples:
    is_drawn = count_draws(strata, seeds, n_rows=len(targets.y)) > 0
    trees, rows = np.divmod(np.flatnonzero(is_drawn), len(targets.y))  # quicker than np.nonzero
    n_trees = len(seeds)
    bounds = trees.searchsorted(np.arange(n_trees + 1))

    has_weights = len(targets.row_weight) > 0
    weights = targets.row_weight[rows] if has_weights else np.ones(len(rows))
    if vectors is not None:
        mixes = _random_mixes(randoms, vectors.n_columns)
        mix_weights = mixes[trees[:, None], vectors.columns[rows]]
        response = (mix_weights * vectors.values[rows]).sum(axis=1)
    elif targets.is_regression:
        response = targets.y[rows]
    else:
        n_classes = len(targets.class_weight)
        mixes = _random_mixes(randoms, n_classes)
        response = mixes[trees, targets.y[rows]]

    # Subtract each sample's weighted mean. Do not change how the sums are taken: their rounding
    # breaks ties between categories of equal means, and so decides the trees that a seed gives.
    weighted_response = response * weights
    for first, stop in pairwise(bounds.tolist()):
        own = slice(first, stop)
        response[own] -= np.add.reduce(weighted_response[own]) / np.add.reduce(weights[own])
    return Samples(bounds, rows, weights, response)


def _random_mixes(randoms: list[np.random.Generator], n_columns: int) -> np.ndarray:
    """(n_trees, n_columns): the weight of each class or target in each tree's random mix."""
    return np.array([random.normal(size=n_columns) for random in randoms])


def _count_by_column(is_seen: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(n_trees, n_features): how many of each column's categories each tree has seen."""
    n_trees, n_categories = is_seen.shape
    n_seen_before = np.zeros((n_trees, n_categories + 1), int)
    n_seen_before[:, 1:] = is_seen.cumsum(axis=1)
    n_seen_before_column = n_seen_before[:, starts]
    return np.diff(n_seen_before_column)


@kernel
def _add_up(
    table: RankedTable, samples: Samples, sizes: np.ndarray, sums: np.ndarray, matters: np.ndarray
) -> None:
    """Fill in each tree's row of three arrays.

    `sizes` gets each category's weight, and `sums` its weighted sum of the response. `matters` gets
    whether each column's categories differ in their means.
    """
    keep_small()
    starts = table.category_start
    n_trees, n_features = matters.shape
    for tree in range(n_trees):
        first = samples.bounds[tree]
        stop = samples.bounds[tree + 1]
        n_rows = stop - first
        total_squares = 0.0
        for i in range(first, stop):
            words = table.words[samples.rows[i]]
            weight = samples.weights[i]
            amount = samples.response[i] * weight
            total_squares += samples.response[i] * amount
            for feature in range(n_features):
                if is_category(table, feature):
                    field = table.fields[feature]
                    word = words[field["word"]]
                    rank = (word >> field["shift"]) & field["mask"]
                    at = np.uint64(starts[feature] + rank)
                    sizes[tree, at] += weight
                    sums[tree, at] += amount

        for feature in range(n_features):
            own_sizes = sizes[tree, starts[feature] : starts[feature + 1]]
            own_sums = sums[tree, starts[feature] : starts[feature + 1]]
            matters[tree, feature] = _means_differ(own_sizes, own_sums, total_squares, n_rows)


@helper
def _means_differ(sizes: np.ndarray, sums: np.ndarray, total_squares: float, n_rows: int) -> bool:
    """Whether the means of a column's categories differ by more than chance, by an F test."""
    n_groups = 0
    squares_between = 0.0
    for category in range(len(sizes)):
        if sizes[category] > 0:
            n_groups += 1
            squares_between += sums[category] ** 2 / sizes[category]
    df_between = n_groups - 1
    df_within = n_rows - n_groups
    if df_between <= 0 or df_within <= 0:
        return False

    variance_between = squares_between / df_between
    variance_within = (total_squares - squares_between) / df_within
    standard_error = np.sqrt(2 / df_between + 2 / df_within)  # of the F statistic, roughly
    critical_f = 1 + STANDARD_ERRORS * standard_error
    return variance_between > variance_within * critical_f
