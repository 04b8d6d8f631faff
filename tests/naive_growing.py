"""A slow reference tree, with scikit-learn's criteria and growth limits coded from the definitions.

The tree is grown on all rows and features. `Y` has a column for each output.
"""

from dataclasses import dataclass, field

import numpy as np
from naive_tree import all_cuts


def impurity(y, weights, criterion):
    """The impurity of one output, by the criterion gini, entropy, squared_error or poisson."""
    if criterion in ("gini", "entropy"):
        class_weights = np.array([weights[y == label].sum() for label in set(y)])
        shares = class_weights / weights.sum()
        if criterion == "gini":
            return 1 - (shares**2).sum()
        return -(shares * np.log2(shares)).sum()

    mean = np.average(y, weights=weights)
    if criterion == "squared_error":
        return np.average((y - mean) ** 2, weights=weights)

    # The remaining criterion is the Poisson deviance, which allows no node whose mean is 0.
    if mean == 0:
        return np.inf
    deviances = [value * np.log(value / mean) if value != 0 else 0 for value in y]
    return np.average(deviances, weights=weights)


@dataclass
class Node:
    rows: np.ndarray
    cost: float  # its impurity, times its share of all the weight
    children: list = field(default_factory=list)

    def leaves(self):
        if not self.children:
            return [self]
        return [leaf for child in self.children for leaf in child.leaves()]

    def branches(self):
        if not self.children:
            return []
        left, right = self.children
        return [self, *left.branches(), *right.branches()]

    def gain(self, parts):
        """How much the cost falls if this node is divided into these nodes."""
        return self.cost - sum(part.cost for part in parts)


@dataclass
class Split:
    """A way to split a leaf, which is not yet part of the tree."""

    leaf: Node
    children: list
    gain: float


@dataclass
class NaiveTree:
    X: np.ndarray
    Y: np.ndarray
    weights: np.ndarray
    criterion: str
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    max_leaf_nodes: float = np.inf
    ccp_alpha: float = 0.0

    def leaves(self):
        """Each leaf's rows, as a set of sets."""
        root = self.grow()
        if self.ccp_alpha != 0:
            self.prune(root)
        return {frozenset(leaf.rows.tolist()) for leaf in root.leaves()}

    def grow(self):
        """Split the leaf that gains most, again and again."""
        root = self.node(np.arange(len(self.X)))
        candidates = list(self.best_splits([root]))
        while candidates and len(root.leaves()) < self.max_leaf_nodes:
            candidates.sort(key=lambda split: split.gain)
            best = candidates.pop()
            best.leaf.children = best.children
            candidates.extend(self.best_splits(best.children))
        return root

    def prune(self, root):
        """Make a leaf of the weakest branch, until every branch is stronger than `ccp_alpha`."""

        def strength(branch):
            """The branch's gain for each leaf that it adds to the tree."""
            leaves = branch.leaves()
            return branch.gain(leaves) / (len(leaves) - 1)

        while root.children:
            weakest = min(root.branches(), key=strength)
            if strength(weakest) > self.ccp_alpha:
                return
            weakest.children = []

    def node(self, rows):
        weights = self.weights[rows]
        impurities = [impurity(y, weights, self.criterion) for y in self.Y[rows].T]
        return Node(rows, cost=np.mean(impurities) * self.share_of_weight(rows))

    def share_of_weight(self, rows):
        return self.weights[rows].sum() / self.weights.sum()

    def best_splits(self, leaves):
        """Each leaf's best Split. A leaf that is pure, or has no allowed split, yields none."""
        for leaf in leaves:
            is_pure = len(np.unique(self.Y[leaf.rows], axis=0)) == 1
            if is_pure:
                continue
            children = max(self.allowed_children(leaf.rows), key=leaf.gain, default=None)
            if children is None:
                continue
            gain = leaf.gain(children)
            if gain >= self.min_impurity_decrease:
                yield Split(leaf, children, gain)

    def allowed_children(self, rows):
        """The left and the right Node of each allowed cut of these rows."""
        for column in self.X[rows].T:
            # Without missing values, `all_cuts` gives each cut twice.
            distinct_cuts = {tuple(cut) for cut in all_cuts(column, self.min_samples_leaf)}
            for goes_right in map(np.array, distinct_cuts):
                sides = [rows[~goes_right], rows[goes_right]]
                smaller_share = min(self.share_of_weight(side) for side in sides)
                if smaller_share >= self.min_weight_fraction_leaf:
                    yield [self.node(side) for side in sides]
