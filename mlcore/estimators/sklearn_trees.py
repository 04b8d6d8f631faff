"""Our trees, converted for the tools that expect scikit-learn's. Each node keeps its index.

scikit-learn has no public way to build a tree, so this sets a tree's state as unpickling does.
"""

import operator
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED, Tree

from mlcore.errors import InputError
from mlcore.estimators.float32 import Precision
from mlcore.estimators.history import Fit, History
from mlcore.forest.model import Forest
from mlcore.tree.shape import branches_of, depths_of, sums_below, weights_of_nodes

_SEED_LIMIT = 2**32  # of scikit-learn's `random_state`


class SklearnTrees(Sequence[Any]):
    """Copies of a forest's trees as scikit-learn trees, each built when it is first asked for."""

    def __init__(self, history: History, n_classes: list[int], names: Sequence[str]) -> None:
        """`n_classes` has each output's number of classes. In regression it is empty."""
        self.history = history
        self._n_classes = n_classes
        self._names = names
        self._built: dict[int, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_built": {}}

    @property
    def _forest(self) -> Forest:
        return self.history.grown.forest

    def __len__(self) -> int:
        return self._forest.n_trees

    def __repr__(self) -> str:
        return f"<{len(self)} trees>"

    def __getitem__(self, index: Any) -> Any:
        all_trees = range(len(self))  # indexing a range resolves slices and negative indexes
        if isinstance(index, slice):
            return [self[tree] for tree in all_trees[index]]
        tree = all_trees[operator.index(index)]
        if tree not in self._built:
            self._refuse_categories()
            self._built[tree] = self._build(tree)
        return self._built[tree]

    def _refuse_categories(self) -> None:
        names = [self._names[feature] for feature in self._forest.category_features]
        if names:
            raise InputError(
                f"scikit-learn's trees cannot split categories, which these columns hold: {names}. "
                "Encode them as numbers before fitting; or, for Shapley values, use explain()"
            )

    def _build(self, tree: int) -> Any:
        fit = self.history.fit_of(tree)
        seed = int(self.history.seeds[tree]) % _SEED_LIMIT
        kind = DecisionTreeClassifier if self._n_classes else DecisionTreeRegressor
        estimator = kind(**fit.parameters, random_state=seed)
        estimator.tree_ = self._structure(tree, fit)
        estimator.n_features_in_ = self._forest.n_features
        estimator.n_outputs_ = estimator.tree_.n_outputs
        estimator.max_features_ = fit.parameters["max_features"]

        # As in scikit-learn's forests, a tree's classes are positions in the forest's `classes_`.
        classes = [np.arange(n_classes, dtype=float) for n_classes in self._n_classes]
        if len(classes) == 1:
            (estimator.classes_,) = classes
            estimator.n_classes_ = np.intp(len(estimator.classes_))
        elif len(classes) > 1:
            estimator.classes_ = classes
            estimator.n_classes_ = np.array(self._n_classes, np.intp)
        return estimator

    def _structure(self, tree: int, fit: Fit) -> Tree:
        nodes, leaf_entries = self._forest.tree(tree)
        first, stop = self._forest.node_start[tree : tree + 2]
        summaries = self.history.grown.summaries[first:stop]
        weights = weights_of_nodes(nodes)
        their_nodes = self._links_and_thresholds(nodes, fit.precision)
        their_nodes["impurity"] = summaries["impurity"].clip(min=0)
        their_nodes["n_node_samples"] = summaries["n_rows"]
        their_nodes["weighted_n_node_samples"] = weights * fit.weight_unit

        # A branch holds the weighted mean of its leaves' values.
        leaf_values = self._leaf_values(nodes, leaf_entries)
        weighted_sums = sums_below(nodes, leaf_values * weights[:, None])
        means = weighted_sums / weights[:, None]
        is_leaf = nodes["feature"] < 0
        values = np.where(is_leaf[:, None], leaf_values, means)

        widths = self._n_classes  # the number of columns that each output has
        if not self._n_classes:  # regression
            widths = [1] * self._forest.n_columns
        structure = Tree(self._forest.n_features, np.array(widths, np.intp), len(widths))
        structure.__setstate__(
            {
                "max_depth": depths_of(nodes).max(),
                "node_count": len(nodes),
                "nodes": their_nodes,
                "values": by_output(values, widths),
            }
        )
        return structure

    def _links_and_thresholds(self, nodes: np.ndarray, precision: Precision) -> np.ndarray:
        """(n_nodes,) of scikit-learn's nodes, with the fields that prediction reads."""
        their_nodes = np.zeros(len(nodes), NODE_DTYPE)
        their_nodes[["left_child", "right_child"]] = TREE_LEAF
        their_nodes[["feature", "threshold"]] = TREE_UNDEFINED

        branches, left = branches_of(nodes)
        features = nodes["feature"][branches]
        thresholds = nodes["threshold"][branches]
        their_nodes["left_child"][branches] = left
        their_nodes["right_child"][branches] = left + 1
        links = nodes["link"][branches]  # a link is odd if missing values go right
        their_nodes["missing_go_to_left"][branches] = links % 2 == 0
        their_nodes["feature"][branches] = features
        their_nodes["threshold"][branches] = precision.float32_thresholds(features, thresholds)

        for feature in set(precision.too_fine).intersection(features):
            warnings.warn(
                f"column {self._names[feature]!r} needs more digits than the float32 of "
                "scikit-learn's trees, so they may not predict what this forest does; "
                "before fitting, round it or subtract its least value",
                stacklevel=1,
            )
        return their_nodes

    def _leaf_values(self, nodes: np.ndarray, entries: np.ndarray) -> np.ndarray:
        """(n_nodes, n_columns): each leaf's estimates or class shares, and 0 for a branch."""
        leaves = np.flatnonzero(nodes["feature"] < 0)
        # `entries` holds the (value, column) pairs of all the leaves, one leaf after another.
        # A leaf's `link` is the index of its first entry, and `-feature` is how many it has.
        first_entries = nodes["link"][leaves]
        leaves_in_entry_order = leaves[first_entries.argsort()]
        entries_per_leaf = -nodes["feature"][leaves_in_entry_order]
        leaf_of_entry = np.repeat(leaves_in_entry_order, entries_per_leaf)
        values = np.zeros((len(nodes), self._forest.n_columns))
        values[leaf_of_entry, entries["column"]] = entries["value"]
        is_single_output_classifier = len(self._n_classes) == 1
        if not is_single_output_classifier:
            return values

        votes = values[leaves].sum(axis=1, keepdims=True)
        if not np.allclose(votes, 1):
            warnings.warn(
                "class_weight gives this forest's leaves votes of different sizes, which "
                "scikit-learn's trees lack, so the trees' mean is not this forest's probability; "
                "explain() is exact, and so are the trees if you give sample_weight instead",
                stacklevel=1,
            )
        values[leaves] /= votes
        return values


def by_output(values: np.ndarray, widths: list[int]) -> np.ndarray:
    """(n_rows, n_outputs, greatest width): each output's own columns of `values`, then zeros.

    With the widths 2 and 3, the row [a, b, c, d, e] becomes [[a, b, 0], [c, d, e]].
    """
    padded = np.zeros((len(values), len(widths), max(widths)))
    is_column = np.arange(max(widths)) < np.array(widths)[:, None]
    padded[:, is_column] = values
    return padded
