"""A forest's predictions, a block of rows at a time."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import as_floats, check_width
from mlcore.forest.model import Forest
from mlcore.forest.walking import add_trees, make_row_lists
from mlcore.threads import BRIEF_VALUES, share_out, thread_count
from mlcore.tree.layout import OUTPUT

# Rows go down a tree together, in blocks of up to this many values, which stay in the CPU's cache.
BLOCK_VALUES = 2**18
MIN_BLOCK_ROWS = 32  # however wide the table is
WORTH_A_THREAD = 30_000  # rows times trees; less work stays on the calling thread


def predict_forest(
    forest: Forest, X: ArrayLike, n_jobs: int = -1, n_targets: int = 1
) -> np.ndarray:
    """(n_rows, n_columns): each target's class probabilities or, in regression, its estimate."""
    sums = sum_outputs(forest, X, range(forest.n_trees), n_jobs)
    return average(sums, forest.n_trees, n_targets)


def spread_of_trees(forest: Forest, X: ArrayLike, n_jobs: int = -1) -> np.ndarray:
    """(n_rows,): the standard deviation of the trees' estimates, in a regression forest."""
    # The values are centred and scaled first. Otherwise a target that is huge or far from 0 would
    # lose digits when it is squared.
    values = forest.outputs["value"]
    origin = np.median(values)
    unit = np.abs(values - origin).max()
    if unit == 0:
        unit = 1.0
    standard_values = (values - origin) / unit
    mean = _mean_of_leaves(forest, standard_values, X, n_jobs)
    mean_square = _mean_of_leaves(forest, np.square(standard_values), X, n_jobs)
    variance = (mean_square - np.square(mean)).clip(min=0)
    return unit * np.sqrt(variance)


def _mean_of_leaves(forest: Forest, values: np.ndarray, X: ArrayLike, n_jobs: int) -> np.ndarray:
    """(n_rows,): what a regression forest would predict if its leaves held these values."""
    outputs = forest.outputs.copy()
    outputs["value"] = values
    return predict_forest(forest._replace(outputs=outputs), X, n_jobs)[:, 0]


def find_leaves(forest: Forest, X: ArrayLike, n_jobs: int = -1) -> np.ndarray:
    """(n_rows, n_trees): the index, in each tree, of the leaf that each row reaches."""
    numbered = _with_numbered_leaves(forest)
    return sum_outputs(numbered, X, range(forest.n_trees), n_jobs).astype(np.intp)


def _with_numbered_leaves(forest: Forest) -> Forest:
    """A forest of the same trees, which predicts the index of the leaf that a row reaches.

    Its prediction has a column for each tree.
    """
    n_nodes = len(forest.nodes)
    tree_of_node = np.repeat(np.arange(forest.n_trees), np.diff(forest.node_start))
    index_in_tree = np.arange(n_nodes) - forest.node_start[tree_of_node]

    # Each node gets one output, which holds the node's index. Only the leaves' outputs are read.
    outputs = np.empty(n_nodes, OUTPUT)
    outputs["column"] = tree_of_node
    outputs["value"] = index_in_tree

    nodes = forest.nodes.copy()
    is_leaf = nodes["feature"] < 0
    # In a leaf, `feature` is the negated number of outputs, and `link` is the first output's index.
    outputs_per_leaf = 1
    nodes["feature"][is_leaf] = -outputs_per_leaf
    nodes["link"][is_leaf] = index_in_tree[is_leaf]
    return forest._replace(
        n_columns=forest.n_trees, nodes=nodes, outputs=outputs, output_start=forest.node_start
    )


def average(sums: np.ndarray, n_trees: int | np.ndarray, n_targets: int) -> np.ndarray:
    """(n_rows, n_columns): summed votes as shares, or summed estimates as their mean."""
    are_classes_of_one_target = n_targets == 1 and sums.shape[1] > 1
    if are_classes_of_one_target:
        # With class weights, a row's votes need not add up to `n_trees`.
        return sums / sums.sum(axis=1, keepdims=True)
    return sums / n_trees


def sum_outputs(forest: Forest, X: ArrayLike, trees: range, n_jobs: int) -> np.ndarray:
    """(n_rows, n_columns): the sum of some trees' outputs.

    Threads divide the rows among them, and each row adds up the trees in order. So the result is
    exactly the same for any `n_jobs`.
    """
    X = as_floats(X, "X", ndim=2, allow_missing=True)
    check_width(X, forest.n_features)
    n_rows = len(X)
    is_worth_threads = n_rows * len(trees) >= WORTH_A_THREAD
    n_threads = thread_count(n_jobs) if is_worth_threads else 1

    rows_in_cache = max(MIN_BLOCK_ROWS, BLOCK_VALUES // forest.n_features)
    rows_per_thread = math.ceil(n_rows / n_threads)
    block_size = min(rows_in_cache, rows_per_thread)
    n_blocks = math.ceil(n_rows / block_size)
    sums = np.zeros((n_rows, forest.n_columns))
    category_features = forest.category_features

    def predict_blocks(block_indexes: Iterator[int]) -> None:
        row_lists = make_row_lists(block_size)
        for index in block_indexes:
            rows = slice(index * block_size, (index + 1) * block_size)
            block = X[rows]
            columns = block.T.copy()
            add_trees(
                forest,
                trees.start,
                trees.stop,
                block,
                category_features,
                columns,
                row_lists,
                sums[rows],
            )

    is_brief = block_size * len(trees) <= BRIEF_VALUES
    share_out(predict_blocks, n_blocks, n_threads, is_brief)
    return sums
