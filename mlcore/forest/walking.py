"""Sending rows down the trees.

Near the root a node has many rows, and parts them as in growing. Further down it has too few for
that, so rows take a step each in turn: none then waits for its last step, or for a guess at a branch.
"""

import numpy as np

from mlcore.compiling import helper, hot_loop, kernel
from mlcore.forest.model import Forest
from mlcore.tree.ranks import MISSING

FEW_ROWS = 24
ROWS_IN_TURN = 512  # neighbours in the tree, so that their nodes stay in the fastest cache
NODES_A_ROW = 32  # with no more than this, the rows will read most of a tree


@kernel
def add_trees(
    forest: Forest,
    first_tree: int,
    stop_tree: int,
    X: np.ndarray,
    category_features: np.ndarray,
    columns: np.ndarray,
    lists: np.ndarray,
    pending: np.ndarray,
    sums: np.ndarray,
) -> int:
    """`columns` starts as `X` transposed; each tree writes its own order of the categories into it.

    The result means nothing; without one, the compiler would drop the reading ahead.
    """
    rows, places, walking, leaves, read = lists[2], lists[3], lists[0], lists[1], 0
    for tree in range(first_tree, stop_tree):
        rank_categories(forest, tree, X, category_features, columns)
        nodes = forest.nodes[forest.node_start[tree] : forest.node_start[tree + 1]]
        outputs = forest.outputs[forest.output_start[tree] : forest.output_start[tree + 1]]
        if len(nodes) <= NODES_A_ROW * len(X):
            read += _read_ahead(nodes, outputs)
        n_listed = _part_rows(nodes, outputs, columns, lists, pending, rows, places, sums)
        for start in range(0, n_listed, ROWS_IN_TURN):
            some = slice(start, min(start + ROWS_IN_TURN, n_listed))
            _step_in_turn(nodes, columns, rows[some], places[some], walking, leaves)
            for row in rows[some]:
                _add_leaf(nodes[leaves[row]], outputs, row, sums)
    return read


@helper
def rank_categories(
    forest: Forest, tree: int, X: np.ndarray, features: np.ndarray, columns: np.ndarray
) -> None:
    for feature in features:
        order = forest.category_order[
            tree, forest.category_start[feature] : forest.category_start[feature + 1]
        ]
        for row in range(len(X)):
            code = X[row, feature]
            rank = order[int(code) + 1] if 0 <= code < len(order) - 1 else MISSING
            columns[feature, row] = np.nan if rank == MISSING else rank


@helper
def child_of(value: float, threshold: float, link: int) -> int:
    """A value on the right adds 2 to the link. A missing one adds 1, which counts only if the link is odd."""
    return (link + (value > threshold) + (not value <= threshold)) >> 1


@helper
def _read_ahead(nodes: np.ndarray, outputs: np.ndarray) -> int:
    """Memory comes into the cache many times faster in order than in the order that rows need it."""
    read = 0
    for i in range(0, len(nodes), 4):
        read += nodes[i]["link"]
    for i in range(0, len(outputs), 5):
        read += outputs[i]["column"]
    return read


@helper
def _part_rows(
    nodes: np.ndarray,
    outputs: np.ndarray,
    columns: np.ndarray,
    lists: np.ndarray,
    pending: np.ndarray,
    listed: np.ndarray,
    places: np.ndarray,
    sums: np.ndarray,
) -> int:
    """Take the rows down while they are many. Those that reach no leaf are `listed`, with their nodes in `places`."""
    for row in range(columns.shape[1]):
        lists[0, row] = row
    index, start, stop, side, n_pending, n_listed = 0, 0, columns.shape[1], 0, 0, 0
    while True:
        node, rows = nodes[np.uint64(index)], lists[side, start:stop]
        if (node["feature"] >= 0) & (len(rows) > FEW_ROWS):
            side, link = 1 - side, np.int64(node["link"])
            n_left = _part(
                rows, columns[node["feature"]], node["threshold"], link, lists[side, start:stop]
            )
            # Go left, and keep the right child for later; a child with no rows is skipped.
            task = pending[n_pending]
            task[0], task[1], task[2], task[3] = link // 2 + 1, start + n_left, stop, side
            n_pending += (n_left > 0) & (n_left < len(rows))
            index, stop = link // 2 + (n_left == 0), start + n_left if n_left else stop
            continue
        for i in range(len(rows)):
            if node["feature"] < 0:
                _add_leaf(node, outputs, rows[i], sums)
            else:
                listed[np.uint64(n_listed)], places[np.uint64(n_listed)] = rows[i], index
                n_listed += 1
        if not n_pending:
            return n_listed
        n_pending -= 1
        task = pending[n_pending]
        index, start, stop, side = task[0], task[1], task[2], task[3]


@hot_loop
def _part(
    rows: np.ndarray, column: np.ndarray, threshold: float, link: int, parted: np.ndarray
) -> int:
    """Each row is written to both ends of `parted`, and stays at one. The loops differ where a value is missing."""
    n_left = 0
    if link % 2:
        for i in range(len(rows)):
            parted[np.uint64(n_left)] = parted[np.uint64(len(rows) - 1 - i + n_left)] = row = rows[
                i
            ]
            n_left += column[row] <= threshold
    else:
        for i in range(len(rows)):
            parted[np.uint64(n_left)] = parted[np.uint64(len(rows) - 1 - i + n_left)] = row = rows[
                i
            ]
            n_left += not column[row] > threshold
    return n_left


@hot_loop
def _step_in_turn(
    nodes: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    walking: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Take the rows from their `places` to their `leaves`."""
    n_walking = len(rows)
    for i in range(n_walking):
        walking[i] = rows[i]
    while n_walking:
        n_kept = 0
        for i in range(n_walking):
            row, node = walking[i], nodes[places[i]]
            leaves[row], feature, link = places[i], node["feature"], np.int64(node["link"])
            value = columns[np.uint32(max(feature, 0)), row]
            walking[np.uint64(n_kept)] = row
            places[np.uint64(n_kept)] = child_of(value, node["threshold"], link)
            n_kept += feature >= 0  # a row at its leaf is overwritten by the next
        n_walking = n_kept


@helper
def _add_leaf(leaf: np.ndarray, outputs: np.ndarray, row: int, sums: np.ndarray) -> None:
    for nth in range(-leaf["feature"]):
        output = outputs[np.uint64(leaf["link"] + nth)]
        sums[row, output["column"]] += output["value"]
