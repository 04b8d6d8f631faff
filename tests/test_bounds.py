"""Every node of large trees, where most rows are never sorted, against a search that sorts them all."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlcore.forest.fitting import Training
from mlcore.forest.params import ForestParams
from mlcore.tree.ranks import rank_table


def score(left, right, left_weight, right_weight):
    return (left**2).sum(axis=-1) / left_weight + (right**2).sum(axis=-1) / right_weight


def best_score(X, amounts, weights):
    best = -np.inf
    for column in X.T:
        for missing in (-np.inf, np.inf):
            values = np.where(np.isnan(column), missing, column)
            order = values.argsort()
            cuts = np.flatnonzero(values[order][:-1] < values[order][1:])
            left, weight = amounts[order].cumsum(axis=0)[cuts], weights[order].cumsum()[cuts]
            best = score(left, amounts.sum(axis=0) - left, weight, weights.sum() - weight).max(
                initial=best
            )
    return best


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.sampled_from([300, 2000, 6000]),
    decimals=st.sampled_from([1, 2, 9]),
    n_classes=st.sampled_from([None, 2, 3, 25]),
    noise=st.sampled_from([0, 1, 100]),
    missing=st.sampled_from([0, 0.2]),
    heaviest=st.sampled_from([1, 1000]),
)
def test_the_bounds_never_lose_the_best_cut(
    seed, n_rows, decimals, n_classes, noise, missing, heaviest
):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3)).round(decimals)
    y = np.sin(3 * X[:, 0]) + X[:, 1] + noise * random.standard_t(2, n_rows)
    X[random.random(X.shape) < missing] = np.nan
    keys, labels = {}, None
    if n_classes:
        y, labels = y.argsort().argsort() * n_classes // n_rows, list(range(n_classes))
        keys["class_weight"] = random.uniform(1, heaviest, n_classes).tolist()
    params = ForestParams(n_trees=1, split_type="all", min_size=100, max_depth=8, **keys)
    training = Training(rank_table(X), y, labels, params, seed=0)
    nodes, _ = training.fit().tree(0)
    work = training.workspace()
    pending = [(0, training.draw(0, work).copy())]
    assert len(nodes) > 1
    for index, rows in pending:
        node = nodes[index]
        if node["feature"] < 0:
            continue
        weights = work.counts[rows] * (
            np.array(keys["class_weight"])[y[rows]] if n_classes else 1.0
        )
        targets = (
            np.eye(n_classes)[y[rows]]
            if n_classes
            else y[rows, None] - np.average(y[rows], weights=weights)
        )
        amounts, column = targets * weights[:, None], X[rows, node["feature"]]
        right = np.where(np.isnan(column), node["link"] % 2 == 1, column > node["threshold"])
        chosen = score(
            amounts[~right].sum(0),
            amounts[right].sum(0),
            weights[~right].sum(),
            weights[right].sum(),
        )
        assert chosen == pytest.approx(best_score(X[rows], amounts, weights), rel=1e-10)
        pending += [(node["link"] // 2, rows[~right]), (node["link"] // 2 + 1, rows[right])]
