"""In a large tree node, bounds on the score let the search for a cut skip sorting most rows.

Each cut that is chosen in this way is checked against a search that sorts every row.

A row's "amounts" are its one-hot class (in regression, its centred target) times its weight.
Let S be the sum of the amounts of a child node's rows, and W the sum of their weights.
The best cut has the highest score |S_left|² / W_left + |S_right|² / W_right.
"""

import naive_tree
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlcore.forest.fitting import Training
from mlcore.forest.params import ForestParams
from mlcore.tree.ranks import rank_table


def term(amounts, weight):
    """One child's part of a cut's score, from its sums. `amounts` has classes on its last axis."""
    return (amounts**2).sum(axis=-1) / weight


def score_of_cut(goes_right, amounts, weights):
    goes_left = ~goes_right
    left = term(amounts[goes_left].sum(axis=0), weights[goes_left].sum())
    right = term(amounts[goes_right].sum(axis=0), weights[goes_right].sum())
    return left + right


def scores_of_all_cuts(values, amounts, weights):
    order = values.argsort()
    ordered = values[order]
    # A cut can fall only between two different values.
    last_on_left = np.flatnonzero(ordered[:-1] < ordered[1:])
    left_amounts = amounts[order].cumsum(axis=0)[last_on_left]
    left_weight = weights[order].cumsum()[last_on_left]
    right_amounts = amounts.sum(axis=0) - left_amounts
    right_weight = weights.sum() - left_weight
    return term(left_amounts, left_weight) + term(right_amounts, right_weight)


def best_score(X, amounts, weights):
    best = -np.inf
    for column in X.T:
        for missing_as in (-np.inf, np.inf):  # missing values go left, or right
            values = np.where(np.isnan(column), missing_as, column)
            scores = scores_of_all_cuts(values, amounts, weights)
            best = scores.max(initial=best)
    return best


def amounts_of(y, weights, n_classes):
    """Each row's weight in the column of its class, as (n_rows, n_classes).

    In regression there is one column, which holds each row's weighted deviation from the mean.
    """
    if n_classes:
        one_hot = np.eye(n_classes)[y]
        return one_hot * weights[:, None]
    deviations = y - np.average(y, weights=weights)
    return (deviations * weights)[:, None]


def branches_with_rows(nodes, X, sample):
    """For each inner node, yield its rows and a mask of those that go right."""
    pending = [(nodes[0], sample)]
    while pending:
        node, rows = pending.pop()
        if naive_tree.is_leaf(node):
            continue
        goes_right = naive_tree.goes_right(node, X[rows, node["feature"]])
        yield rows, goes_right
        left, right = naive_tree.children(node, nodes)
        pending.append((left, rows[~goes_right]))
        pending.append((right, rows[goes_right]))


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.sampled_from([300, 2000, 6000]),
    decimals=st.sampled_from([1, 2, 9]),  # the fewer, the more ties
    n_classes=st.sampled_from([None, 2, 3, 25]),  # None is regression
    noise=st.sampled_from([0, 1, 100]),
    missing=st.sampled_from([0, 0.2]),  # the share of cells that are NaN
    heaviest=st.sampled_from([1, 1000]),  # the upper limit of the class weights
)
def test_the_bounds_never_lose_the_best_cut(
    seed, n_rows, decimals, n_classes, noise, missing, heaviest
):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3)).round(decimals)
    y = np.sin(3 * X[:, 0]) + X[:, 1] + noise * random.standard_t(df=2, size=n_rows)
    X[random.random(X.shape) < missing] = np.nan
    labels = None
    class_weight = None
    if n_classes:
        ranks = y.argsort().argsort()
        y = ranks * n_classes // n_rows  # classes of equal sizes
        labels = list(range(n_classes))
        class_weight = random.uniform(1, heaviest, n_classes).tolist()

    params = ForestParams(
        n_trees=1, split_type="all", min_size=100, max_depth=8, class_weight=class_weight
    )
    training = Training(rank_table(X), y, labels, params, seed=0)
    nodes, _ = training.fit().tree(0)
    assert len(nodes) > 1

    counts = training.draw_counts(0)  # how often each row is in the sample of tree 0
    sample = np.flatnonzero(counts)
    row_weights = counts.astype(float)
    if n_classes:
        row_weights *= np.array(class_weight)[y]
    for rows, cut in branches_with_rows(nodes, X, sample):  # `cut`: whether each row goes right
        weights = row_weights[rows]
        amounts = amounts_of(y[rows], weights, n_classes)
        best = best_score(X[rows], amounts, weights)
        assert score_of_cut(cut, amounts, weights) == pytest.approx(best, rel=1e-10)
