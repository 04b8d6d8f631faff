"""Sending rows down the trees."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import as_floats, check_width
from mlcore.compiling import helper, kernel
from mlcore.forest.model import LEAF, Forest
from mlcore.forest.ranks import MISSING
from mlcore.threads import share_out, thread_count

BLOCK_VALUES = 2**16  # a block of rows stays in the CPU's cache while every tree visits it
WORTH_A_THREAD = 30_000  # rows times trees


def predict_forest(forest: Forest, X: ArrayLike, n_jobs: int = -1) -> np.ndarray:
    """(n_rows, n_columns): class probabilities, or the one estimate."""
    return average(sum_outputs(forest, X, range(forest.n_trees), n_jobs), forest.n_trees)


def average(sums: np.ndarray, n_trees: int | np.ndarray) -> np.ndarray:
    """Class votes become shares of their total, which class weights change; estimates become a mean."""
    return sums / (sums.sum(axis=1, keepdims=True) if sums.shape[1] > 1 else n_trees)


def sum_outputs(forest: Forest, X: ArrayLike, trees: range, n_jobs: int) -> np.ndarray:
    """The sum of some trees' outputs, (n_rows, n_columns).

    Threads share out rows, and each row adds up the trees in order, so `n_jobs` changes no bit.
    """
    X = as_floats(X, "X", ndim=2, allow_missing=True)
    check_width(X, forest.n_features)
    is_small = len(X) * len(trees) < WORTH_A_THREAD
    n_threads = 1 if is_small else thread_count(n_jobs)
    size = min(max(32, BLOCK_VALUES // forest.n_features), -(-len(X) // n_threads))
    n_blocks = -(-len(X) // size)
    sums = np.zeros((len(X), forest.n_columns))
    category_features = np.flatnonzero(np.diff(forest.category_start))

    def predict_blocks(blocks: Iterator[int]) -> None:
        scratch = np.empty((2, size), np.uint32)
        for block in blocks:
            rows = slice(block * size, (block + 1) * size)
            values = X[rows].copy()
            _add_trees(forest, trees.start, trees.stop, X[rows], category_features, values, scratch, sums[rows])

    if is_small:
        predict_blocks(iter(range(n_blocks)))
    else:
        share_out(predict_blocks, n_blocks, n_threads)
    return sums


@kernel
def _add_trees(
    forest: Forest,
    first_tree: int,
    stop_tree: int,
    X: np.ndarray,
    category_features: np.ndarray,
    values: np.ndarray,
    scratch: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`values` starts as a copy of `X`; each tree writes its own order of the categories into it."""
    for tree in range(first_tree, stop_tree):
        for feature in category_features:
            order = forest.category_order[tree, forest.category_start[feature] : forest.category_start[feature + 1]]
            for row in range(len(X)):
                code = X[row, feature]
                rank = order[int(code) + 1] if 0 <= code < len(order) - 1 else MISSING
                values[row, feature] = np.nan if rank == MISSING else rank
        nodes, outputs = forest.nodes[forest.node_start[tree] :], forest.outputs[forest.output_start[tree] :]
        node_of = scratch[0]
        _find_leaves(nodes, values, node_of, scratch[1])
        for row in range(len(X)):
            leaf = nodes[node_of[row]]
            for i in range(leaf["n_outputs"]):
                output = outputs[leaf["first"] + i]
                sums[row, output["column"]] += output["value"]


@helper
def _find_leaves(nodes: np.ndarray, values: np.ndarray, node_of: np.ndarray, moving: np.ndarray) -> None:
    """All rows step down one level at a time, without branches, so their memory reads overlap."""
    for i in range(len(values)):
        node_of[i], moving[i] = 0, i
    n_moving = len(values) if nodes[0]["feature"] != LEAF else 0
    while n_moving:
        n_kept = 0
        for i in range(n_moving):
            row = moving[i]
            node = nodes[node_of[row]]
            value = values[row, np.uint32(node["feature"])]
            goes_right = (value > node["threshold"]) | (np.isnan(value) & (node["missing_right"] == 1))
            node_of[row] = child = np.uint32(node["first"] + goes_right)
            moving[np.uint32(n_kept)] = row
            n_kept += nodes[child]["feature"] != LEAF
        n_moving = n_kept
