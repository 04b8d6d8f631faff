"""A slow twin of the tree kernel: every cut is scored from scratch, in exact arithmetic."""

import functools
import itertools
import math
from fractions import Fraction

import numpy as np


def whole(numbers):
    """Times one factor that makes them all integers. That changes no comparison, and is far quicker than fractions."""
    exact = [Fraction(number) for number in numbers]
    factor = math.lcm(*(number.denominator for number in exact))
    return np.array([int(number * factor) for number in exact], object)


def impurity(y, weights, regression):
    total = weights.sum()
    if regression:
        return Fraction((weights * y**2).sum(), total) - Fraction((weights * y).sum(), total) ** 2
    return 1 - Fraction(sum(weights[y == label].sum() ** 2 for label in set(y)), total**2)


def cost(goes_right, y, weights, regression, unweighted):
    sides = [(y[side], weights[side]) for side in (~goes_right, goes_right)]
    return sum(impurity(v, w, regression) * (1 if unweighted else w.sum()) for v, w in sides)


def all_cuts(column, min_leaf):
    missing = np.isnan(column)
    for value in [-np.inf, *np.unique(column[~missing])]:
        for missing_right in (False, True):
            goes_right = np.where(missing, missing_right, column > value)
            if min_leaf <= goes_right.sum() <= len(column) - min_leaf:
                yield goes_right


def lowest_cost(X, y, weights, regression, unweighted, min_leaf=1):
    """None where no cut is allowed."""
    costs = [
        cost(cut, y, weights, regression, unweighted)
        for column in X.T
        for cut in all_cuts(column, min_leaf)
    ]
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
            node = nodes[
                node["link"] // 2
                + int(node["link"] % 2 if np.isnan(value) else value > node["threshold"])
            ]
        for output in outputs[node["link"] :][: -node["feature"]]:
            sums[output["column"]] += output["value"]
    return sums / (sums.sum() if len(sums) > 1 else forest.n_trees)


def expected_outputs(forest, row, known):
    """The sum over the trees, where a split on a feature that is not `known` goes both ways by weight."""
    sums = np.zeros(forest.n_columns)
    for index in range(forest.n_trees):
        nodes, outputs = forest.tree(index)

        def visit(node, index=index, nodes=nodes, outputs=outputs):
            """(its weight, its expected outputs)"""
            feature = node["feature"]
            if feature < 0:
                leaf = outputs[node["link"] :][:-feature]
                return node["threshold"], np.bincount(
                    leaf["column"], leaf["value"], forest.n_columns
                )
            weights, sides = zip(
                *(visit(nodes[node["link"] // 2 + side]) for side in (0, 1)), strict=True
            )
            value, order = (
                row[feature],
                forest.category_order[index, slice(*forest.category_start[feature:][:2])],
            )
            if len(order) and not np.isnan(value):
                value = order[int(value) + 1] or np.nan
            side = int(node["link"] % 2 if np.isnan(value) else value > node["threshold"])
            return sum(weights), sides[side] if feature in known else np.average(sides, 0, weights)

        sums += visit(nodes[0])[1]
    return sums


def shapley_values(worth, n_players):
    """By the definition: what each player adds on joining, averaged over every order of joining."""
    worth, values = functools.cache(worth), np.zeros(n_players)
    for order in (orders := list(itertools.permutations(range(n_players)))):
        for place, player in enumerate(order):
            values[player] += worth(frozenset(order[: place + 1])) - worth(frozenset(order[:place]))
    return values / len(orders)
