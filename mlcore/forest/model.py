"""A fitted forest: flat arrays, which are also what a saved model holds."""

from typing import NamedTuple

import numpy as np

from mlcore.errors import InputError
from mlcore.tree.layout import NODE, OUTPUT


class Forest(NamedTuple):
    n_columns: int  # of a prediction: the number of classes, or 1 for regression
    nodes: np.ndarray  # NODE, tree after tree
    node_start: np.ndarray  # (n_trees + 1,)
    outputs: np.ndarray  # OUTPUT, tree after tree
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
    def has_weights(self) -> bool:
        """Those saved in format 1 have none."""
        weights = self.nodes["threshold"][self.nodes["feature"] < 0]
        return bool((np.isfinite(weights) & (weights > 0)).all())

    def tree(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """One tree's nodes and outputs."""
        nodes = self.nodes[self.node_start[index] : self.node_start[index + 1]]
        return nodes, self.outputs[self.output_start[index] : self.output_start[index + 1]]


def check_forest(forest: Forest) -> None:
    """Refuse arrays on which prediction, which checks no index, could leave its memory or loop."""

    def require(holds: object, what: str) -> None:
        if not holds:
            raise InputError(f"its {what} are not those of a forest")

    nodes, outputs, order = forest.nodes, forest.outputs, forest.category_order
    require(nodes.dtype == NODE and nodes.ndim == 1, "nodes")
    require(outputs.dtype == OUTPUT and outputs.ndim == 1, "leaves")
    require(order.dtype == np.uint32 and order.ndim == 2, "categories")
    for starts, end, least in (
        (forest.node_start, len(nodes), 1),
        (forest.output_start, len(outputs), 1),
        (forest.category_start, order.shape[1], 0),
    ):
        require(starts.dtype == np.int64 and starts.ndim == 1 and len(starts) > 1, "offsets")
        require(
            starts[0] == starts.min() == 0 and starts[-1] == end and np.diff(starts).min() >= least,
            "offsets",
        )
    require(len(forest.output_start) - 1 == len(order) == forest.n_trees, "offsets")
    require(forest.importances.shape == (forest.n_features,), "importances")
    require(
        (outputs["column"] < forest.n_columns).all() and np.isfinite(outputs["value"]).all(),
        "leaves",
    )
    require(
        nodes["feature"].max() < forest.n_features and not np.isnan(nodes["threshold"]).any(),
        "splits",
    )
    for index in range(forest.n_trees):
        nodes, outputs = forest.tree(index)
        link, is_leaf = nodes["link"].astype(np.int64), nodes["feature"] < 0
        require((link - nodes["feature"] <= len(outputs))[is_leaf].all(), "leaves")
        left = link // 2
        require(
            ((left > np.arange(len(nodes))) & (left + 1 < len(nodes)))[~is_leaf].all(), "branches"
        )
        require(
            np.bincount(np.append(left[~is_leaf], left[~is_leaf] + 1)).max(initial=1) == 1,
            "branches",
        )  # one parent each
