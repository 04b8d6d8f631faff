"""Sending rows down the trees, whose nodes `tree.layout` describes.

Near the root a node has many rows, which are partitioned between its children, as in growing.
Further down, a node has too few rows to be worth partitioning, so the rows take turns to go down
one step each. The CPU can overlap these steps, and has no `if` whose outcome it must guess.
"""

from typing import NamedTuple

import numpy as np

from mlcore.compiling import helper, hot_loop, kernel
from mlcore.forest.model import Forest
from mlcore.tree.layout import NODE, OUTPUT
from mlcore.tree.ranks import MISSING

FEW_ROWS = 24  # only a node with more rows than this partitions them
# This many rows take turns to step. They are in the same part of the tree, so the nodes that they
# visit stay in the fastest cache.
ROWS_IN_TURN = 512
# If a tree has at most this many nodes for each row, the rows will visit most of it. Such a tree
# is read into the CPU's cache beforehand.
NODES_PER_ROW = 32

CACHE_LINE_BYTES = 64
NODES_PER_LINE = CACHE_LINE_BYTES // NODE.itemsize
OUTPUTS_PER_LINE = CACHE_LINE_BYTES // OUTPUT.itemsize

# A node whose rows are still to go down. They are `RowLists.buffers[buffer, start:stop]`.
TASK = np.dtype([("node", "i8"), ("start", "i8"), ("stop", "i8"), ("buffer", "i8")])


class RowLists(NamedTuple):
    """The buffers that one thread reuses for every block of rows."""

    # (2, n): two lists of rows. A node's rows are a slice of one list, and are partitioned into the
    # same slice of the other list.
    buffers: np.ndarray
    pending: np.ndarray  # TASK, as a stack
    rows: np.ndarray  # the rows that have not reached a leaf when partitioning stops
    places: np.ndarray  # the node that each of `rows` has come to


def make_row_lists(n_rows: int) -> RowLists:
    return RowLists(
        buffers=np.empty((2, n_rows), np.uint32),
        pending=np.empty(n_rows + 1, TASK),
        rows=np.empty(n_rows, np.uint32),
        places=np.empty(n_rows, np.uint32),
    )


@kernel
def add_trees(
    forest: Forest,
    first_tree: int,
    stop_tree: int,
    X: np.ndarray,
    category_features: np.ndarray,
    columns: np.ndarray,
    lists: RowLists,
    sums: np.ndarray,
) -> int:
    """Add these trees' outputs for `X` to `sums`, which is shaped like the predictions.

    `columns` starts as `X` transposed. Each tree has its own order of a feature's categories, and
    overwrites that feature in `columns` with each row's rank in this order.
    Ignore the returned checksum. It only keeps the compiler from removing `_read_ahead`.
    """
    # Once the rows are partitioned, both of `lists.buffers` are free, so `_step_in_turn` reuses
    # them: one for the rows that are still walking down, and one for each row's leaf.
    walking = lists.buffers[0]
    leaves = lists.buffers[1]
    checksum = 0
    for tree in range(first_tree, stop_tree):
        rank_categories(forest, tree, X, category_features, columns)
        nodes = forest.nodes[forest.node_start[tree] : forest.node_start[tree + 1]]
        outputs = forest.outputs[forest.output_start[tree] : forest.output_start[tree + 1]]
        if len(nodes) <= NODES_PER_ROW * len(X):
            checksum += _read_ahead(nodes, outputs)

        n_listed = _partition_down(nodes, outputs, columns, lists, sums)
        for start in range(0, n_listed, ROWS_IN_TURN):
            stop = min(start + ROWS_IN_TURN, n_listed)
            rows = lists.rows[start:stop]
            _step_in_turn(nodes, columns, rows, lists.places[start:stop], walking, leaves)
            for row in rows:
                _add_leaf(nodes[leaves[row]], outputs, row, sums)
    return checksum


@helper
def rank_categories(
    forest: Forest, tree: int, X: np.ndarray, features: np.ndarray, columns: np.ndarray
) -> None:
    """Write into `columns` the rank that this tree gives to each row's category.

    `features` lists the categorical features. A category that the tree did not rank becomes NaN.
    """
    for feature in features:
        first = forest.category_start[feature]
        stop = forest.category_start[feature + 1]
        order = forest.category_order[tree, first:stop]
        n_codes = len(order) - 1  # order[0] is for missing values
        for row in range(len(X)):
            code = X[row, feature]
            is_known = 0 <= code < n_codes
            rank = order[int(code) + 1] if is_known else MISSING
            columns[feature, row] = np.nan if rank == MISSING else rank


@helper
def child_of(value: float, threshold: float, link: int) -> int:
    """The index of the child of a branch that `value` goes to."""
    # `link` is 2 * left_child, plus 1 if missing values go right. So the child is
    #     (link + 0) // 2  for a value up to the threshold: the left child
    #     (link + 2) // 2  for a value above the threshold: the right child
    #     (link + 1) // 2  for a missing value: the right child only if `link` is odd
    is_above = value > threshold
    is_above_or_missing = not value <= threshold
    return (link + np.int64(is_above) + np.int64(is_above_or_missing)) >> 1


@helper
def _read_ahead(nodes: np.ndarray, outputs: np.ndarray) -> int:
    """Bring a tree into the CPU's cache. Returns a sum of what was read.

    Reading memory from start to end is many times faster than jumping about in it, as rows do.
    """
    checksum = 0
    for i in range(0, len(nodes), NODES_PER_LINE):
        checksum += nodes[i]["link"]
    for i in range(0, len(outputs), OUTPUTS_PER_LINE):
        checksum += outputs[i]["column"]
    return checksum


@helper
def _partition_down(
    nodes: np.ndarray, outputs: np.ndarray, columns: np.ndarray, lists: RowLists, sums: np.ndarray
) -> int:
    """Partition the rows down the tree, for as long as a node has more than FEW_ROWS.

    A row that reaches a leaf has the leaf's outputs added to `sums`. The other rows are listed in
    `lists.rows` and `lists.places`. Returns the number of listed rows.
    """
    n_rows = columns.shape[1]
    buffers = lists.buffers
    for row in range(n_rows):
        buffers[0, row] = row

    # The node at hand, which at first is the root.
    index = 0
    start = 0
    stop = n_rows
    buffer = 0

    n_pending = 0
    n_listed = 0
    while True:
        node = nodes[np.uint64(index)]
        rows = buffers[buffer, start:stop]
        is_branch = node["feature"] >= 0
        if is_branch & (len(rows) > FEW_ROWS):
            buffer = 1 - buffer
            link = np.int64(node["link"])
            column = columns[node["feature"]]
            n_left = _partition(rows, column, node["threshold"], link, buffers[buffer, start:stop])
            left_child = link // 2

            # Push the right child for later, if both children have rows. To avoid an `if`, the
            # task is always written, but it is on the stack only if `n_pending` then grows.
            task = lists.pending[n_pending]
            task["node"] = left_child + 1
            task["start"] = start + n_left
            task["stop"] = stop
            task["buffer"] = buffer
            both_have_rows = (n_left > 0) & (n_left < len(rows))
            n_pending += np.int64(both_have_rows)

            if n_left:
                index = left_child
                stop = start + n_left
            else:
                index = left_child + 1
            continue

        for i in range(len(rows)):
            is_leaf = node["feature"] < 0
            if is_leaf:
                _add_leaf(node, outputs, rows[i], sums)
            else:
                lists.rows[np.uint64(n_listed)] = rows[i]
                lists.places[np.uint64(n_listed)] = index
                n_listed += 1

        if not n_pending:
            return n_listed
        n_pending -= 1
        task = lists.pending[n_pending]
        index = task["node"]
        start = task["start"]
        stop = task["stop"]
        buffer = task["buffer"]


@hot_loop
def _partition(
    rows: np.ndarray, column: np.ndarray, threshold: float, link: int, parted: np.ndarray
) -> int:
    """Copy the left child's rows to the front of `parted`, and the right child's to the back.

    Returns the number on the left.
    """
    # To avoid an `if`, each row is written to both ends of the unfilled middle of `parted`.
    # A later row overwrites the copy at the wrong end.
    # The two loops differ only for a missing value, for which `<=` and `>` are both false.
    missing_go_right = link % 2 == 1
    n_left = 0
    if missing_go_right:
        for i in range(len(rows)):
            row = rows[i]
            n_later_rows = len(rows) - 1 - i
            last_unfilled = n_later_rows + n_left
            parted[np.uint64(n_left)] = row
            parted[np.uint64(last_unfilled)] = row
            goes_left = column[row] <= threshold
            n_left += np.int64(goes_left)
    else:
        for i in range(len(rows)):
            row = rows[i]
            n_later_rows = len(rows) - 1 - i
            last_unfilled = n_later_rows + n_left
            parted[np.uint64(n_left)] = row
            parted[np.uint64(last_unfilled)] = row
            goes_right = column[row] > threshold
            n_left += np.int64(not goes_right)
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
    """Take the rows down from their `places`, and note each one's leaf in `leaves[row]`."""
    n_walking = len(rows)
    for i in range(n_walking):
        walking[i] = rows[i]
    while n_walking:
        n_kept = 0
        for i in range(n_walking):
            row = walking[i]
            place = places[i]
            node = nodes[place]
            feature = node["feature"]
            link = np.int64(node["link"])
            leaves[row] = place
            # A leaf's `feature` is negative. To avoid an `if`, a row at its leaf steps too, by
            # feature 0. That row is not counted as kept, so its step is never used.
            value = columns[np.uint32(max(feature, 0)), row]
            walking[np.uint64(n_kept)] = row
            places[np.uint64(n_kept)] = child_of(value, node["threshold"], link)
            is_branch = feature >= 0
            n_kept += np.int64(is_branch)
        n_walking = n_kept


@helper
def _add_leaf(leaf: np.ndarray, outputs: np.ndarray, row: int, sums: np.ndarray) -> None:
    # In a leaf, "feature" is minus the number of outputs, and "link" is the index of the first.
    n_outputs = -leaf["feature"]
    for i in range(n_outputs):
        output = outputs[np.uint64(leaf["link"] + i)]
        sums[row, output["column"]] += output["value"]
