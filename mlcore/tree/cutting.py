"""Cutting back the tree that a workspace has just grown, to the splits that `pruning` keeps."""

from typing import NamedTuple

import numpy as np

from mlcore.compiling import kernel
from mlcore.intrinsics import keep_small
from mlcore.tree.leaves import make_leaf
from mlcore.tree.nodes import load_node
from mlcore.tree.pruning import Pruning, costs_and_gains, splits_to_keep
from mlcore.tree.shape import branches_of, depths_of, sums_from_root
from mlcore.tree.targets import Targets
from mlcore.tree.vectors import Vectors, load_vectors
from mlcore.tree.workspace import Workspace


class CutTree(NamedTuple):
    n_nodes: int
    n_outputs: int
    gains: np.ndarray  # (n_features,) how much the splits on each feature lower the impurity


def cut_back(
    n_nodes: int,
    pruning: Pruning,
    targets: Targets,
    vectors: Vectors | None,
    hard_voting: bool,
    work: Workspace,
) -> CutTree:
    """Replace the workspace's tree of `n_nodes` by what the pruning leaves of it."""
    nodes = work.nodes[:n_nodes]
    summaries = work.summaries[:n_nodes]
    starts = _row_starts(nodes, summaries["n_rows"])
    rows = _rows_by_leaf(nodes, starts, summaries["n_rows"], work.rows)
    _, gains = costs_and_gains(nodes, summaries["impurity"])

    is_split = splits_to_keep(nodes, summaries["impurity"], pruning)
    is_leaf = ~is_split
    # A node is kept unless an ancestor has become a leaf.
    one_if_leaf = is_leaf.astype(np.int64)
    n_leaves_above = sums_from_root(nodes, one_if_leaf) - one_if_leaf
    is_kept = n_leaves_above == 0
    branches = np.flatnonzero(is_kept & is_split)
    leaves = np.flatnonzero(is_kept & is_leaf)
    n_features = len(work.search.features)
    feature_gains = np.bincount(nodes["feature"][branches], gains[branches], minlength=n_features)

    # Number the kept nodes anew, and move them to the front.
    new_index = is_kept.cumsum() - 1
    # A branch's link is 2 * its left child, plus 1 if missing values go right.
    left_children, missing_go_right = np.divmod(nodes["link"][branches], 2)
    nodes["link"][branches] = 2 * new_index[left_children] + missing_go_right
    leaf_starts = starts[leaves]
    leaf_stops = leaf_starts + summaries["n_rows"][leaves]
    n_kept = len(branches) + len(leaves)
    nodes[:n_kept] = nodes[is_kept]
    summaries[:n_kept] = summaries[is_kept]

    n_outputs = _make_leaves(
        new_index[leaves], leaf_starts, leaf_stops, rows, targets, vectors, hard_voting, work
    )
    return CutTree(n_kept, n_outputs, feature_gains)


def _row_starts(nodes: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
    """(n_nodes,): where each node's rows start in the tree's list of rows.

    A left child's rows start where its parent's do, and the right child's rows follow them.
    """
    _, left = branches_of(nodes)
    offsets = np.zeros(len(nodes), np.int64)
    right = left + 1
    offsets[right] = n_rows[left]
    return sums_from_root(nodes, offsets)


def _rows_by_leaf(
    nodes: np.ndarray, starts: np.ndarray, n_rows: np.ndarray, lists: np.ndarray
) -> np.ndarray:
    """One list in which every node's rows are a slice.

    After growing, a leaf's rows are in `lists[0]` if its depth is even, or else in `lists[1]`.
    """
    is_leaf = nodes["feature"] < 0
    leaves = np.flatnonzero(is_leaf)
    from_left_to_right = leaves[starts[leaves].argsort()]
    leaf_depths = depths_of(nodes)[from_left_to_right]
    which_list = np.repeat(leaf_depths % 2, n_rows[from_left_to_right])
    positions = np.arange(len(which_list))
    return lists[which_list, positions]


@kernel
def _make_leaves(
    leaves: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    rows: np.ndarray,
    targets: Targets,
    vectors: Vectors | None,
    hard_voting: bool,
    work: Workspace,
) -> int:
    """Make each of these nodes a leaf of its slice of `rows`. Returns the number of outputs."""
    keep_small()
    members = work.search.members
    n_outputs = 0
    for i in range(len(leaves)):
        own_rows = rows[starts[i] : stops[i]]
        sums = load_node(own_rows, targets, members, work.classes)
        if vectors is not None:
            sums = load_vectors(own_rows, sums, members.weight, vectors)
        node = work.nodes[leaves[i]]
        n_outputs = make_leaf(
            node, sums, targets, vectors, hard_voting, work, work.outputs, n_outputs
        )
    return n_outputs
