"""A table's columns as packed ranks."""

import numpy as np
import pytest

from mlcore import RandomForestRegressor
from mlcore.tree.ranks import MISSING, rank_of, rank_table


def naive_ranks(column):
    """Return each value's place among the distinct values, counted from 1."""
    _, places = np.unique(column, return_inverse=True)
    return (places + 1).tolist()


@pytest.mark.parametrize("n_values", [3, 1000, 5000])
def test_ranks_follow_the_values_however_many_are_distinct(n_values):
    drawn = np.random.default_rng(0).integers(n_values, size=6000) / 7
    numbers = np.append(drawn, [0.0, -0.0, -1])
    column = np.append(numbers, np.nan)
    table = rank_table(column[:, None])
    ranks = table.words[:, 0]  # with a single column, a row's packed word is just its rank
    assert ranks.tolist() == [*naive_ranks(numbers), MISSING]


@pytest.mark.parametrize("n_rows", [200, 3000])
def test_packed_columns_keep_their_own_ranks(n_rows):
    n_features = 70
    n_checked_rows = 200
    random = np.random.default_rng(0)
    n_values_by_column = random.choice([1, 2, 4, 128, 10**6], size=n_features)
    X = random.integers(n_values_by_column, size=(n_rows, n_features))

    table = rank_table(X)

    n_words = table.words.shape[1]
    assert n_words < 20  # far fewer than n_features, since columns share words
    no_categories = None
    for feature, column in enumerate(X.T):
        ranks = [rank_of(table, no_categories, row, feature) for row in range(n_checked_rows)]
        assert ranks == naive_ranks(column)[:n_checked_rows]


@pytest.mark.parametrize("min_samples_leaf", [1, 6])
def test_trees_are_the_same_if_some_ranks_have_no_example_row(min_samples_leaf, monkeypatch):
    """For each rank below MOST_LISTED_RANKS, a ranked table notes one row that has that rank."""
    X = np.random.default_rng(0).normal(size=(200, 3))
    model = RandomForestRegressor(n_trees=3, min_samples_leaf=min_samples_leaf, random_state=0)
    all_listed = model.fit(X, X.sum(axis=1))._forest.nodes
    monkeypatch.setattr("mlcore.tree.ranks.MOST_LISTED_RANKS", 50)
    few_listed = model.fit(X, X.sum(axis=1))._forest.nodes
    assert few_listed.tolist() == all_listed.tolist()
