"""Sending rows down the trees."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import as_floats, check_width
from mlcore.compiling import helper, kernel
from mlcore.forest.model import Forest
from mlcore.threads import BRIEF_VALUES, share_out, thread_count
from mlcore.tree.layout import OUTPUT
from mlcore.tree.ranks import MISSING

BLOCK_VALUES = 2**18  # rows go down a tree together, in blocks that stay in the CPU's cache
WORTH_A_THREAD = 30_000  # rows times trees


def predict_forest(forest: Forest, X: ArrayLike, n_jobs: int = -1) -> np.ndarray:
    """(n_rows, n_columns): class probabilities, or the one estimate."""
    return average(sum_outputs(forest, X, range(forest.n_trees), n_jobs), forest.n_trees)


def find_leaves(forest: Forest, X: ArrayLike, n_jobs: int = -1) -> np.ndarray:
    """(n_rows, n_trees) indexes of leaves, as predicted by a forest whose leaves put theirs in their tree's column."""
    nodes, outputs = forest.nodes.copy(), np.empty(len(forest.nodes), OUTPUT)
    outputs["column"] = trees = np.repeat(np.arange(forest.n_trees), np.diff(forest.node_start))
    outputs["value"] = indexes = np.arange(len(nodes)) - forest.node_start[trees]
    is_leaf = nodes["feature"] < 0
    nodes["feature"][is_leaf], nodes["link"][is_leaf] = -1, indexes[is_leaf]
    numbered = forest._replace(n_columns=forest.n_trees, nodes=nodes, outputs=outputs, output_start=forest.node_start)
    return sum_outputs(numbered, X, range(forest.n_trees), n_jobs).astype(np.intp)


def average(sums: np.ndarray, n_trees: int | np.ndarray) -> np.ndarray:
    """Class votes become shares of their total, which class weights change; estimates become a mean."""
    return sums / (sums.sum(axis=1, keepdims=True) if sums.shape[1] > 1 else n_trees)


def sum_outputs(forest: Forest, X: ArrayLike, trees: range, n_jobs: int) -> np.ndarray:
    """The sum of some trees' outputs, (n_rows, n_columns).

    Threads share out rows, and each row adds up the trees in order, so `n_jobs` changes no bit.
    """
    X = as_floats(X, "X", ndim=2, allow_missing=True)
    check_width(X, forest.n_features)
    n_threads = 1 if len(X) * len(trees) < WORTH_A_THREAD else thread_count(n_jobs)
    size = min(max(32, BLOCK_VALUES // forest.n_features), -(-len(X) // n_threads))
    n_blocks = -(-len(X) // size)
    sums = np.zeros((len(X), forest.n_columns))
    category_features = np.flatnonzero(np.diff(forest.category_start))

    def predict_blocks(blocks: Iterator[int]) -> None:
        lists, pending = np.empty((2, size), np.uint32), np.empty((size + 1, 4), np.int64)
        for block in blocks:
            rows = slice(block * size, (block + 1) * size)
            columns = X[rows].T.copy()
            _add_trees(forest, trees.start, trees.stop, X[rows], category_features, columns, lists, pending, sums[rows])

    share_out(predict_blocks, n_blocks, n_threads, is_brief=size * len(trees) <= BRIEF_VALUES)
    return sums


@kernel
def _add_trees(
    forest: Forest,
    first_tree: int,
    stop_tree: int,
    X: np.ndarray,
    category_features: np.ndarray,
    columns: np.ndarray,
    lists: np.ndarray,
    pending: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`columns` starts as `X` transposed; each tree writes its own order of the categories into it."""
    for tree in range(first_tree, stop_tree):
        rank_categories(forest, tree, X, category_features, columns)
        nodes, outputs = forest.nodes[forest.node_start[tree] :], forest.outputs[forest.output_start[tree] :]
        _add_tree(nodes, outputs, columns, lists, pending, sums)


@helper
def rank_categories(forest: Forest, tree: int, X: np.ndarray, features: np.ndarray, columns: np.ndarray) -> None:
    for feature in features:
        order = forest.category_order[tree, forest.category_start[feature] : forest.category_start[feature + 1]]
        for row in range(len(X)):
            code = X[row, feature]
            rank = order[int(code) + 1] if 0 <= code < len(order) - 1 else MISSING
            columns[feature, row] = np.nan if rank == MISSING else rank


@helper
def goes_left(value: float, threshold: float, link: int) -> bool:
    return (value <= threshold) | (np.isnan(value) & (link % 2 == 0))


@helper
def _add_tree(
    nodes: np.ndarray,
    outputs: np.ndarray,
    columns: np.ndarray,
    lists: np.ndarray,
    pending: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each node parts its rows between its children, as in growing, so it is read once and not once a row."""
    for row in range(len(sums)):
        lists[0, row] = row
    index, start, stop, side, n_pending = 0, 0, len(sums), 0, 0
    while True:
        node, rows = nodes[np.uint64(index)], lists[side, start:stop]
        feature, link, threshold = node["feature"], np.int64(node["link"]), node["threshold"]
        if feature < 0:
            for output in outputs[link : link - feature]:
                for i in range(len(rows)):
                    sums[rows[i], output["column"]] += output["value"]
            if not n_pending:
                return
            n_pending -= 1
            task = pending[n_pending]
            index, start, stop, side = task[0], task[1], task[2], task[3]
            continue
        side = 1 - side
        column, parted, n_left = columns[np.uint32(feature)], lists[side, start:stop], 0
        for i in range(len(rows)):
            row, value = rows[i], column[rows[i]]
            parted[np.uint64(n_left)] = parted[np.uint64(len(rows) - 1 - i + n_left)] = row
            n_left += goes_left(value, threshold, link)
        # Go left, and keep the right child for later; a child with no rows is skipped.
        task = pending[n_pending]
        task[0], task[1], task[2], task[3] = link // 2 + 1, start + n_left, stop, side
        n_pending += (n_left > 0) & (n_left < len(rows))
        index, stop = link // 2 + (n_left == 0), start + n_left if n_left else stop
