"""A slow twin of scikit-learn's criteria and limits, straight from their definitions.

It grows a tree on all rows and features. `Y` has a column for each output.
"""

from dataclasses import dataclass, field

import numpy as np
from naive_tree import all_cuts


def impurity(y, weights, criterion):
    """The impurity of one output."""
    if criterion in ("gini", "entropy"):
        shares = np.array([weights[y == label].sum() for label in set(y)]) / weights.sum()
        return 1 - (shares**2).sum() if criterion == "gini" else -(shares * np.log2(shares)).sum()
    mean = np.average(y, weights=weights)
    if criterion == "squared_error":
        return np.average((y - mean) ** 2, weights=weights)
    if mean == 0:  # Poisson deviance allows no such node
        return np.inf
    deviances = [value * np.log(value / mean) if value else 0 for value in y]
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
        return [self, *self.children[0].branches(), *self.children[1].branches()]

    def gain(self, parts):
        return self.cost - sum(part.cost for part in parts)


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
        if self.ccp_alpha:
            self.prune(root)
        return {frozenset(leaf.rows.tolist()) for leaf in root.leaves()}

    def grow(self):
        """Split the leaf that gains most, again and again."""
        root = self.node(np.arange(len(self.X)))
        offers = self.offers(root)
        while offers and len(root.leaves()) < self.max_leaf_nodes:
            offers.sort(key=lambda offer: offer[0])
            _, leaf, children = offers.pop()
            leaf.children = children
            offers += self.offers(children[0]) + self.offers(children[1])
        return root

    def prune(self, root):
        """Cut the weakest link, for as long as it gains at most alpha for each leaf it adds."""

        def strength(branch):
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
        return Node(rows, np.mean(impurities) * self.share(rows))

    def share(self, rows):
        return self.weights[rows].sum() / self.weights.sum()

    def offers(self, leaf):
        """A list of the leaf's best split as (gain, leaf, children), or an empty one."""
        is_pure = len(np.unique(self.Y[leaf.rows], axis=0)) == 1
        splits = [] if is_pure else list(self.allowed_splits(leaf.rows))
        if not splits:
            return []
        children = max(splits, key=leaf.gain)
        gain = leaf.gain(children)
        return [(gain, leaf, children)] if gain >= self.min_impurity_decrease else []

    def allowed_splits(self, rows):
        for column in self.X[rows].T:
            # Without missing values, `all_cuts` gives each cut twice.
            cuts = {tuple(cut) for cut in all_cuts(column, self.min_samples_leaf)}
            for cut in map(np.array, cuts):
                sides = [rows[~cut], rows[cut]]
                if min(map(self.share, sides)) >= self.min_weight_fraction_leaf:
                    yield [self.node(side) for side in sides]
