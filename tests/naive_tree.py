"""A slow twin of the tree kernel: every cut is scored from scratch, in exact arithmetic."""

from fractions import Fraction

import numpy as np


def impurity(y, weights, regression):
    total = sum(weights)
    if regression:
        mean = sum(w * Fraction(float(v)) for v, w in zip(y, weights, strict=True)) / total
        return sum(w * (Fraction(float(v)) - mean) ** 2 for v, w in zip(y, weights, strict=True)) / total
    return 1 - sum((sum(weights[y == label]) / total) ** 2 for label in set(y))


def cost(goes_right, y, weights, regression, unweighted):
    sides = [(y[side], weights[side]) for side in (~goes_right, goes_right)]
    return sum(impurity(v, w, regression) * (1 if unweighted else sum(w)) for v, w in sides)


def all_cuts(column, min_leaf):
    missing = np.isnan(column)
    for value in [-np.inf, *np.unique(column[~missing])]:
        for missing_right in (False, True):
            goes_right = np.where(missing, missing_right, column > value)
            if min_leaf <= goes_right.sum() <= len(column) - min_leaf:
                yield goes_right


def lowest_cost(X, y, weights, regression, unweighted, min_leaf=1):
    """None where no cut is allowed."""
    costs = [cost(cut, y, weights, regression, unweighted) for column in X.T for cut in all_cuts(column, min_leaf)]
    if unweighted:
        costs = [c for c in costs if c < impurity(y, weights, regression)]
    return min(costs, default=None)


def predict_row(forest, row):
    sums = np.zeros(forest.n_columns)
    for index in range(forest.n_trees):
        nodes, outputs = forest.tree(index)
        node = nodes[0]
        while node["feature"] >= 0:
            value = row[node["feature"]]
            node = nodes[node["link"] // 2 + int(node["link"] % 2 if np.isnan(value) else value > node["threshold"])]
        for output in outputs[node["link"] :][: -node["feature"]]:
            sums[output["column"]] += output["value"]
    return sums / (sums.sum() if len(sums) > 1 else forest.n_trees)
