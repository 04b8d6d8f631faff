"""A forest's predictions, a block of rows at a time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import as_floats, check_width
from mlcore.forest.model import Forest
from mlcore.forest.walking import add_trees
from mlcore.threads import BRIEF_VALUES, share_out, thread_count
from mlcore.tree.layout import OUTPUT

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
    numbered = forest._replace(
        n_columns=forest.n_trees, nodes=nodes, outputs=outputs, output_start=forest.node_start
    )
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
        lists, pending = np.empty((4, size), np.uint32), np.empty((size + 1, 4), np.int64)
        for block in blocks:
            rows = slice(block * size, (block + 1) * size)
            columns = X[rows].T.copy()
            add_trees(
                forest,
                trees.start,
                trees.stop,
                X[rows],
                category_features,
                columns,
                lists,
                pending,
                sums[rows],
            )

    share_out(predict_blocks, n_blocks, n_threads, is_brief=size * len(trees) <= BRIEF_VALUES)
    return sums
