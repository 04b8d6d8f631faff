"""Every node of a grown tree against the naive quadratic search."""

from fractions import Fraction

import naive_tree
import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seeded_trees import kinds_of_column

from mlcore.forest.fitting import Training
from mlcore.forest.params import ForestParams, RowRules
from mlcore.forest.predicting import predict_forest
from mlcore.tree.ranks import rank_table
from mlcore.tree.sorting import MAX_DIGIT_BITS, SHORT, sort_keys

compiled_sort = numba.njit(sort_keys)


def check_tree(X, y, labels, row_weights=None, rules=RowRules(), **keys):  # noqa: B008
    params = ForestParams(n_trees=1, split_type="all", **keys)
    training = Training(rank_table(X), y, labels, params, 0, None, row_weights, rules)
    nodes, outputs = training.fit().tree(0)
    work = training.workspace()
    sample = training.draw(0, work).copy()
    class_weight = keys.get("class_weight") or [1] * 100
    regression, unweighted = labels is None, params.gini == "unweighted"
    own = work.counts if rules.bootstrap or row_weights is None else training.weights

    def visit(node, rows, depth):
        weights = np.array(
            [
                Fraction(float(own[r])) * Fraction(1 if regression else class_weight[y[r]])
                for r in rows
            ]
        )
        may_split = (
            len(set(y[rows])) > 1
            and work.counts[rows].sum() > params.min_size
            and depth != params.max_depth
        )
        best, exact = None, (naive_tree.whole(y[rows].tolist()), naive_tree.whole(weights))
        if may_split and len(rows) >= rules.min_split:
            best = naive_tree.lowest_cost(X[rows], *exact, regression, unweighted, rules.min_leaf)
        assert (node["feature"] < 0) == (best is None)
        if best is None:
            assert node["threshold"] == pytest.approx(float(weights.sum()))
            leaf = outputs[node["link"] :][: -node["feature"]]
            for value, column in leaf.tolist():
                value /= 1 if regression else leaf["value"].sum()
                expected = (
                    weights * (y[rows] if regression else y[rows] == column)
                ).sum() / weights.sum()
                assert value == pytest.approx(float(expected))
            return
        column = X[rows, node["feature"]]
        right = np.where(np.isnan(column), node["link"] % 2 == 1, column > node["threshold"])
        if np.isfinite(node["threshold"]):
            assert node["threshold"] == pytest.approx(
                (np.nanmax(column[~right]) + np.nanmin(column[right])) / 2
            )
        assert rules.min_leaf <= right.sum() <= len(rows) - rules.min_leaf
        chosen = naive_tree.cost(right, *exact, regression, unweighted)
        is_exact = not regression and row_weights is None
        assert chosen == best if is_exact else float(chosen) == pytest.approx(float(best), rel=1e-9)
        visit(nodes[node["link"] // 2], rows[~right], depth + 1)
        visit(nodes[node["link"] // 2 + 1], rows[right], depth + 1)

    visit(nodes[0], sample, 0)


@settings(max_examples=250, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.integers(2, 40),
    n_values=st.sampled_from([2, 5, 1000]),
    n_classes=st.sampled_from([None, 2, 3, 7]),
    missing=st.sampled_from([0, 0.25]),
    rule=st.sampled_from(["weighted", "unweighted", "class_weight"]),
    min_size=st.sampled_from([1, 5]),
    rules=st.builds(
        RowRules, st.sampled_from([2, 7]), st.sampled_from([1, 1, 2, 5]), st.none(), st.booleans()
    ),
    has_weights=st.booleans(),
)
def test_each_split_is_the_best_there_is(
    seed, n_rows, n_values, n_classes, missing, rule, min_size, rules, has_weights
):
    random = np.random.default_rng(seed)
    X = random.integers(n_values, size=(n_rows, 3)) / 7
    X[random.random(X.shape) < missing] = np.nan
    weights = np.append(1, random.exponential(size=n_rows - 1) * (random.random(n_rows - 1) > 0.2))
    weights = (
        weights if has_weights and (rule != "unweighted" or rules.bootstrap) else None
    )  # or rounding decides a tie
    if n_classes is None:
        check_tree(X, random.normal(size=n_rows), None, weights, rules, min_size=min_size)
        return
    keys = (
        {"class_weight": random.integers(1, 9, n_classes).tolist()}
        if rule == "class_weight"
        else {"gini": rule}
    )
    check_tree(
        X,
        random.integers(n_classes, size=n_rows),
        list(range(n_classes)),
        weights,
        rules,
        min_size=min_size,
        **keys,
    )


@pytest.mark.parametrize("n_classes", [None, 2, 4])
@pytest.mark.parametrize("rules", [RowRules(), RowRules(min_leaf=60, bootstrap=False)])
def test_nodes_large_enough_for_bounds(n_classes, rules):
    random = np.random.default_rng(0)
    X = random.normal(size=(260, 2))
    y = random.integers(n_classes, size=260) if n_classes else X[:, 0] + random.normal(size=260)
    weights = None if rules.bootstrap else random.exponential(size=260)
    check_tree(X, y, n_classes and list(range(n_classes)), weights, rules, max_depth=2)


@pytest.mark.parametrize("n_classes", [None, 2, 4])
@pytest.mark.parametrize(
    "kinds", [["mostly zero", "mostly zero, either sign"], ["constant", "rare flag", "long tail"]]
)
def test_crowded_and_constant_columns(n_classes, kinds):
    random = np.random.RandomState(0)
    columns = kinds_of_column(110, random)
    y = random.randint(n_classes, size=110) if n_classes else random.rand(110)
    check_tree(
        np.column_stack([columns[kind] for kind in kinds]), y, n_classes and list(range(n_classes))
    )


@pytest.mark.parametrize("n", [0, 1, 3, 32, 33, 64, 65, SHORT, SHORT + 1, 3000])
@pytest.mark.parametrize("span", [2, 1000, 2**19 - 1, 2**19, 2**30])
def test_sorting_is_stable_and_right(n, span):
    ranks, keys = np.random.default_rng(n).integers(span, size=n), np.full((2, n + SHORT), -1)
    keys[0, :n] = ranks << 12 | np.arange(n)
    keys = keys[compiled_sort(keys, n, span, 12, np.zeros(2**MAX_DIGIT_BITS, np.uint32)), :n]
    assert (keys % 2**12).tolist() == ranks.argsort(kind="stable").tolist()
    assert (keys >> 12).tolist() == sorted(ranks)


@pytest.mark.parametrize("n_classes", [None, 3])
@pytest.mark.parametrize(
    "min_size", [3, 100]
)  # rows come to the leaves one by one, or many together
def test_prediction_equals_walking_each_row_down(n_classes, min_size):
    random = np.random.default_rng(1)
    X = random.normal(size=(900, 4))
    X[random.random(X.shape) < 0.1] = np.nan
    y = random.integers(n_classes or 50, size=600)
    labels = n_classes and list(range(n_classes))
    forest = Training(
        rank_table(X[:600]), y, labels, ForestParams(n_trees=5, min_size=min_size), seed=1
    ).fit()
    branches = forest.nodes[
        (forest.nodes["feature"] >= 0) & np.isfinite(forest.nodes["threshold"])
    ][:300]
    X[600 + np.arange(len(branches)), branches["feature"]] = branches["threshold"]  # these go left
    expected = [naive_tree.predict_row(forest, row).tolist() for row in X]
    assert predict_forest(forest, X).tolist() == expected
