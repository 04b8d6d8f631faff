"""A slow twin of the tree kernels: every cut is scored from scratch, in exact arithmetic.

mlcore/tree/layout.py says what a node's `feature`, `threshold` and `link` hold.
"""

import functools
import itertools
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np


def as_integers(numbers):
    """The numbers, times one factor that makes them all integers.

    A common factor changes no comparison, and integers are far quicker than fractions.
    """
    exact = [Fraction(number) for number in numbers]
    factor = math.lcm(*(number.denominator for number in exact))
    return np.array([int(number * factor) for number in exact], object)


def impurity(y, weights, regression):
    """The weighted variance, or the Gini impurity."""
    total = weights.sum()
    if regression:
        mean = Fraction((weights * y).sum(), total)
        mean_square = Fraction((weights * y**2).sum(), total)
        return mean_square - mean**2
    sum_of_squared_weights = sum(weights[y == label].sum() ** 2 for label in set(y))
    return 1 - Fraction(sum_of_squared_weights, total**2)


def cost(cut, y, weights, regression, unweighted):
    """The sum of the children's impurities, each times the child's weight unless `unweighted`.

    `cut` says whether each row goes right.
    """
    total = 0
    for child in (~cut, cut):
        factor = 1 if unweighted else weights[child].sum()
        total += factor * impurity(y[child], weights[child], regression)
    return total


def all_cuts(column, min_leaf):
    """For each allowed cut, whether each row goes right."""
    missing = np.isnan(column)
    for threshold in [-np.inf, *np.unique(column[~missing])]:
        for missing_go_right in (False, True):
            cut = np.where(missing, missing_go_right, column > threshold)
            n_right = cut.sum()
            n_left = len(column) - n_right
            if min(n_left, n_right) >= min_leaf:
                yield cut


def lowest_cost(X, y, weights, regression, unweighted, min_leaf=1):
    """The cost of the best cut of any column, or None where no cut is allowed."""
    costs = []
    for column in X.T:
        for cut in all_cuts(column, min_leaf):
            costs.append(cost(cut, y, weights, regression, unweighted))
    if unweighted:  # an unweighted cut is allowed only if it costs less than the node's impurity
        to_beat = impurity(y, weights, regression)
        costs = [each for each in costs if each < to_beat]
    return min(costs, default=None)


def is_leaf(node):
    return node["feature"] < 0


def children(node, nodes):
    """A branch's left and right child."""
    left = node["link"] // 2
    return nodes[left], nodes[left + 1]


def goes_right(node, values):
    """Whether a branch sends a value right, or each of an array of values."""
    missing_go_right = node["link"] % 2 == 1
    return np.where(np.isnan(values), missing_go_right, values > node["threshold"])


def leaf_outputs(leaf, outputs):
    first = int(leaf["link"])
    n_outputs = -int(leaf["feature"])
    return outputs[first : first + n_outputs]


def predict_row(forest, row):
    sums = np.zeros(forest.n_columns)
    for tree in range(forest.n_trees):
        nodes, outputs = forest.tree(tree)
        node = nodes[0]
        while not is_leaf(node):
            left, right = children(node, nodes)
            node = right if goes_right(node, row[node["feature"]]) else left
        for output in leaf_outputs(node, outputs):
            sums[output["column"]] += output["value"]
    # Probabilities add up to 1, and a regression's estimate is the mean over the trees.
    total = sums.sum() if forest.n_columns > 1 else forest.n_trees
    return sums / total


class Expectation(NamedTuple):
    weight: float  # of a node
    outputs: np.ndarray  # (n_columns,)


def expected_outputs(forest, row, known):
    """The sum of the trees' outputs for a row of which only some features are `known`.

    At a split on any other feature, the children's outputs are averaged, using their weights.
    """
    sums = np.zeros(forest.n_columns)
    for tree in range(forest.n_trees):
        sums += expected_outputs_of_tree(forest, tree, row, known)
    return sums


def expected_outputs_of_tree(forest, tree, row, known):
    nodes, outputs = forest.tree(tree)

    def expect(node):
        if is_leaf(node):
            own = leaf_outputs(node, outputs)
            by_column = np.bincount(own["column"], weights=own["value"], minlength=forest.n_columns)
            leaf_weight = node["threshold"]  # a leaf keeps its weight in this field
            return Expectation(leaf_weight, by_column)

        left, right = (expect(child) for child in children(node, nodes))
        weight = left.weight + right.weight
        feature = node["feature"]
        if feature not in known:
            weighted_sum = left.weight * left.outputs + right.weight * right.outputs
            return Expectation(weight, weighted_sum / weight)
        value = value_in_tree(forest, tree, feature, row[feature])
        taken = right if goes_right(node, value) else left
        return Expectation(weight, taken.outputs)

    return expect(nodes[0]).outputs


def value_in_tree(forest, tree, feature, value):
    """The value as the tree compares it with a threshold.

    A number stays as it is. A category becomes its rank, or NaN if the tree never saw it.
    """
    first = forest.category_start[feature]
    stop = forest.category_start[feature + 1]
    is_category = first < stop
    if not is_category or np.isnan(value):
        return value
    ranks = forest.category_order[tree, first:stop]
    rank = ranks[int(value) + 1]  # ranks[0] belongs to missing values
    return rank if rank > 0 else np.nan


def shapley_values(worth, n_players):
    """What each player adds to a group's worth on joining, averaged over every order of joining.

    `worth` is a function of a set of players.
    """
    worth = functools.cache(worth)
    orders = list(itertools.permutations(range(n_players)))
    values = np.zeros(n_players)
    for order in orders:
        for place, player in enumerate(order):
            before = frozenset(order[:place])
            values[player] += worth(before | {player}) - worth(before)
    return values / len(orders)
