"""A fitted forest: flat arrays, which are also what a saved model holds."""

from typing import NamedTuple

import numpy as np

from mlcore.errors import InputError
from mlcore.tree.layout import NODE, OUTPUT


class Forest(NamedTuple):
    """All the trees, in the form that `tree.layout` describes.

    Pickled estimators refer to this class, so its module, name and field order must not change.
    """

    # A prediction has a column for each class of each target. In regression, it has a column for
    # each target.
    n_columns: int
    nodes: np.ndarray  # of dtype NODE, tree after tree
    node_start: np.ndarray  # (n_trees + 1,)
    outputs: np.ndarray  # of dtype OUTPUT, tree after tree
    output_start: np.ndarray  # (n_trees + 1,)
    category_start: np.ndarray  # (n_features + 1,) as in RankedTable
    category_order: np.ndarray  # (n_trees, category_start[-1]) uint32
    importances: np.ndarray  # (n_features,) shares of the decrease in impurity

    @property
    def n_trees(self) -> int:
        return len(self.node_start) - 1

    @property
    def n_features(self) -> int:
        return len(self.category_start) - 1

    @property
    def category_features(self) -> np.ndarray:
        """The indexes of the features that hold categories."""
        return np.flatnonzero(np.diff(self.category_start))

    @property
    def has_weights(self) -> bool:
        """Whether the leaves hold their weights. Those of a forest saved in format 1 do not."""
        is_leaf = self.nodes["feature"] < 0
        weights = self.nodes["threshold"][is_leaf]  # a leaf keeps its weight in this field
        is_weight = np.isfinite(weights) & (weights > 0)
        return bool(is_weight.all())

    def tree(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """One tree's nodes and outputs."""
        nodes = self.nodes[self.node_start[index] : self.node_start[index + 1]]
        outputs = self.outputs[self.output_start[index] : self.output_start[index + 1]]
        return nodes, outputs


def check_forest(forest: Forest) -> None:
    """Refuse arrays that could make prediction crash or loop for ever.

    The compiled code that predicts does no bounds checks of its own.
    """
    nodes = forest.nodes
    outputs = forest.outputs
    order = forest.category_order
    _require(nodes.dtype == NODE and nodes.ndim == 1, "nodes")
    _require(outputs.dtype == OUTPUT and outputs.ndim == 1, "leaves")
    _require(order.dtype == np.uint32 and order.ndim == 2, "categories")

    _check_offsets(forest.node_start, end=len(nodes), min_step=1)
    _check_offsets(forest.output_start, end=len(outputs), min_step=1)
    _check_offsets(forest.category_start, end=order.shape[1], min_step=0)
    _require(len(forest.output_start) == forest.n_trees + 1, "offsets")
    _require(len(order) == forest.n_trees, "offsets")

    _require(forest.importances.shape == (forest.n_features,), "importances")
    _require((outputs["column"] < forest.n_columns).all(), "leaves")
    _require(np.isfinite(outputs["value"]).all(), "leaves")
    _require(nodes["feature"].max() < forest.n_features, "splits")
    _require(not np.isnan(nodes["threshold"]).any(), "splits")
    for index in range(forest.n_trees):
        _check_links(*forest.tree(index))


def _check_offsets(starts: np.ndarray, end: int, min_step: int) -> None:
    """Refuse offsets that do not rise from 0 to `end`, by at least `min_step` each."""
    _require(starts.dtype == np.int64 and starts.ndim == 1, "offsets")
    _require(len(starts) > 1, "offsets")
    _require(starts[0] == 0 and starts[-1] == end, "offsets")
    # With a negative offset, `np.diff` could overflow and show a step down as a step up.
    _require(starts.min() == 0, "offsets")
    _require(np.diff(starts).min() >= min_step, "offsets")


def _check_links(nodes: np.ndarray, outputs: np.ndarray) -> None:
    """Refuse one tree's links if they lead out of it, or do not make a tree."""
    links = nodes["link"].astype(np.int64)
    is_leaf = nodes["feature"] < 0

    # A leaf's link is the index of its first output. Its `feature` is minus its number of outputs.
    n_outputs = -nodes["feature"][is_leaf].astype(np.int64)
    output_stops = links[is_leaf] + n_outputs
    _require((output_stops <= len(outputs)).all(), "leaves")

    branches = np.flatnonzero(~is_leaf)
    left_children = links[branches] // 2  # a link's lowest bit says where missing values go
    right_children = left_children + 1
    _require((left_children > branches).all(), "branches")
    _require((right_children < len(nodes)).all(), "branches")
    n_parents = np.bincount(np.append(left_children, right_children))
    _require((n_parents <= 1).all(), "branches")


def _require(holds: object, what: str) -> None:
    if not holds:
        # The loader puts "cannot load <name>: " before this message.
        raise InputError(f"its {what} are not those of a forest")
