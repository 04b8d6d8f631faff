"""Every node of a grown tree is checked against a naive quadratic search for the best split."""

from fractions import Fraction

import naive_tree
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seeded_trees import kinds_of_column

from mlcore.forest.fitting import DEFAULT_RULES, Training
from mlcore.forest.params import ForestParams, TreeRules
from mlcore.tree.ranks import rank_table


class GrownTree:
    """A tree that tries all features at each node. `n_classes=None` gives a regression tree."""

    def __init__(self, X, y, n_classes, row_weights=None, rules=DEFAULT_RULES, **keys):
        self.X = X
        self.y = y
        self.rules = rules
        self.params = ForestParams(n_trees=1, split_type="all", **keys)
        self.is_regression = n_classes is None
        self.unweighted_gini = self.params.gini == "unweighted"
        self.has_exact_costs = not self.is_regression and row_weights is None

        labels = None if self.is_regression else list(range(n_classes))
        training = Training(
            rank_table(X), y, labels, self.params, seed=0, weights=row_weights, rules=rules
        )
        self.nodes, self.outputs = training.fit().tree(0)
        self.counts = training.draw_counts(0)  # how often tree 0, the only one, drew each row
        self.sample = np.flatnonzero(self.counts)

        # In a bootstrap, a row's weight only decides how often it is drawn.
        counts_are_weights = rules.bootstrap or row_weights is None
        sample_weights = self.counts if counts_are_weights else training.weights
        # As fractions, so that the naive search has no rounding error.
        self.weights = np.array([Fraction(float(weight)) for weight in sample_weights])
        if self.params.class_weight:
            weight_of_class = np.array(self.params.class_weight, dtype=object)
            self.weights *= weight_of_class[y]

    def check_every_node(self):
        self.check_subtree(self.nodes[0], self.sample, depth=0)

    def check_subtree(self, node, rows, depth):
        lowest_cost = self.lowest_cost(rows) if self.may_split(rows, depth) else None
        if lowest_cost is None:
            self.check_leaf(node, rows)
            return
        assert not naive_tree.is_leaf(node)
        goes_right = naive_tree.goes_right(node, self.X[rows, node["feature"]])
        self.check_threshold(node, rows, goes_right)
        self.check_cut(rows, goes_right, lowest_cost)
        left, right = naive_tree.children(node, self.nodes)
        self.check_subtree(left, rows[~goes_right], depth + 1)
        self.check_subtree(right, rows[goes_right], depth + 1)

    def may_split(self, rows, depth):
        return (
            len(set(self.y[rows])) > 1
            and self.counts[rows].sum() > self.params.min_size
            and len(rows) >= self.rules.min_split
            and depth != self.params.max_depth
        )

    def exact_targets_and_weights(self, rows):
        y = naive_tree.as_integers(self.y[rows].tolist())
        weights = naive_tree.as_integers(self.weights[rows])
        return y, weights

    def lowest_cost(self, rows):
        y, weights = self.exact_targets_and_weights(rows)
        return naive_tree.lowest_cost(
            self.X[rows], y, weights, self.is_regression, self.unweighted_gini, self.rules.min_leaf
        )

    def check_leaf(self, node, rows):
        assert naive_tree.is_leaf(node)
        y = self.y[rows]
        weights = self.weights[rows]
        # A leaf has no threshold, so that field holds the total weight of its rows.
        assert node["threshold"] == pytest.approx(float(weights.sum()))

        outputs = naive_tree.leaf_outputs(node, self.outputs)
        for value, label in outputs.tolist():
            if self.is_regression:
                mean = (weights * y).sum() / weights.sum()
                assert value == pytest.approx(float(mean))
            else:
                share = weights[y == label].sum() / weights.sum()
                assert value / outputs["value"].sum() == pytest.approx(float(share))

    def check_threshold(self, node, rows, goes_right):
        if not np.isfinite(node["threshold"]):  # the node separates missing values from the rest
            return
        column = self.X[rows, node["feature"]]
        below = np.nanmax(column[~goes_right])
        above = np.nanmin(column[goes_right])
        assert node["threshold"] == pytest.approx((below + above) / 2)

    def check_cut(self, rows, goes_right, lowest_cost):
        n_right = goes_right.sum()
        assert self.rules.min_leaf <= n_right <= len(rows) - self.rules.min_leaf
        y, weights = self.exact_targets_and_weights(rows)
        cost = naive_tree.cost(goes_right, y, weights, self.is_regression, self.unweighted_gini)
        if self.has_exact_costs:
            assert cost == lowest_cost
        else:
            assert float(cost) == pytest.approx(float(lowest_cost), rel=1e-9)


def random_row_weights(n_rows, random):
    """Weights of which about a fifth are 0. The first is 1, so that some row has weight."""
    weights = random.exponential(size=n_rows - 1)
    weights[random.random(n_rows - 1) <= 0.2] = 0
    return np.append(1, weights)


@settings(max_examples=250, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.integers(2, 40),
    n_values=st.sampled_from([2, 5, 1000]),
    n_classes=st.sampled_from([None, 2, 3, 7]),
    missing=st.sampled_from([0, 0.25]),
    # `rule` is a value for `gini`, or else asks for class weights. It is no part of `rules`.
    rule=st.sampled_from(["weighted", "unweighted", "class_weight"]),
    min_size=st.sampled_from([1, 5]),
    rules=st.builds(
        DEFAULT_RULES._replace,
        min_split=st.sampled_from([2, 7]),
        min_leaf=st.sampled_from([1, 1, 2, 5]),  # the default, 1, is listed twice to favour it
        bootstrap=st.booleans(),
    ),
    has_weights=st.booleans(),
)
def test_each_split_is_the_best_there_is(
    seed, n_rows, n_values, n_classes, missing, rule, min_size, rules, has_weights
):
    random = np.random.default_rng(seed)
    X = random.integers(n_values, size=(n_rows, 3)) / 7  # sevenths are inexact as floats
    X[random.random(X.shape) < missing] = np.nan
    weights = random_row_weights(n_rows, random)
    rounding_could_decide_a_tie = rule == "unweighted" and not rules.bootstrap
    if not has_weights or rounding_could_decide_a_tie:
        weights = None

    keys = {"min_size": min_size}
    if n_classes is None:
        y = random.normal(size=n_rows)
    else:
        if rule == "class_weight":
            keys["class_weight"] = random.integers(1, 9, n_classes).tolist()
        else:
            keys["gini"] = rule
        y = random.integers(n_classes, size=n_rows)
    GrownTree(X, y, n_classes, weights, rules, **keys).check_every_node()


@pytest.mark.parametrize("n_classes", [None, 2, 4])
@pytest.mark.parametrize("rules", [TreeRules(), TreeRules(min_leaf=60, bootstrap=False)])
def test_nodes_large_enough_for_bounds(n_classes, rules):
    """In a large node, mlcore/tree/bounds.py rules out most cuts without sorting their rows."""
    n_rows = 260
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 2))
    if n_classes:
        y = random.integers(n_classes, size=n_rows)
    else:
        y = X[:, 0] + random.normal(size=n_rows)
    weights = None if rules.bootstrap else random.exponential(size=n_rows)
    GrownTree(X, y, n_classes, weights, rules, max_depth=2).check_every_node()


@pytest.mark.parametrize("n_classes", [None, 2, 4])
@pytest.mark.parametrize(
    "kinds", [["mostly zero", "mostly zero, either sign"], ["constant", "rare flag", "long tail"]]
)
def test_crowded_and_constant_columns(n_classes, kinds):
    """A column is crowded if most of its rows share one value. Only the other rows are sorted."""
    n_rows = 110
    random = np.random.RandomState(0)
    columns = kinds_of_column(n_rows, random)
    X = np.column_stack([columns[kind] for kind in kinds])
    y = random.randint(n_classes, size=n_rows) if n_classes else random.rand(n_rows)
    GrownTree(X, y, n_classes).check_every_node()
