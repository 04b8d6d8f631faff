"""A grown tree's parents, depths and sums, found from the links that `layout` describes.

A child always comes after its parent in the array of nodes.
"""

import numpy as np

from mlcore.compiling import kernel
from mlcore.tree.layout import ROOT

NO_PARENT = -1


def branches_of(nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indexes of the branches, and of their left children."""
    branches = np.flatnonzero(nodes["feature"] >= 0)
    links = nodes["link"][branches].astype(np.int64)
    left_children = links // 2  # a link's lowest bit says which way missing values go
    return branches, left_children


def parents_of(nodes: np.ndarray) -> np.ndarray:
    """(n_nodes,): each node's parent."""
    branches, left = branches_of(nodes)
    parents = np.full(len(nodes), NO_PARENT)
    parents[left] = branches
    parents[left + 1] = branches
    return parents


def weights_of_nodes(nodes: np.ndarray) -> np.ndarray:
    """(n_nodes,): the weight of each node's sampled rows."""
    is_leaf = nodes["feature"] < 0
    # A leaf stores its weight in the field "threshold".
    leaf_weights = np.where(is_leaf, nodes["threshold"], 0.0)
    as_one_column = leaf_weights[:, None]
    return sums_below(nodes, as_one_column)[:, 0]


def depths_of(nodes: np.ndarray) -> np.ndarray:
    """(n_nodes,): each node's number of ancestors."""
    steps = np.ones(len(nodes), np.int64)
    steps[ROOT] = 0
    return sums_from_root(nodes, steps)


def sums_below(nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(n_nodes, n_columns): the sum of `values` over each node and its descendants, as floats."""
    sums = np.array(values, float, order="C")
    _add_to_parents(parents_of(nodes), sums)
    return sums


def sums_from_root(nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(n_nodes,): the sum of `values` over each node and its ancestors, as integers."""
    sums = np.array(values, np.int64)
    _add_to_children(parents_of(nodes), sums)
    return sums


@kernel
def _add_to_parents(parents: np.ndarray, sums: np.ndarray) -> None:
    for node in range(len(parents) - 1, ROOT, -1):
        for column in range(sums.shape[1]):
            sums[parents[node], column] += sums[node, column]


@kernel
def _add_to_children(parents: np.ndarray, sums: np.ndarray) -> None:
    for node in range(ROOT + 1, len(parents)):
        sums[node] += sums[parents[node]]
