"""A flag is a column of at most two values.

Flags have a fast path for splitting, which must give the same trees as the general way.
"""

from unittest import mock

import numpy as np
import pytest

from mlcore import RandomForestClassifier, RandomForestRegressor
from mlcore.forest import fitting
from mlcore.tree import two_values
from mlcore.tree.ranks import rank_of, rank_table

N_FLAGS = 70  # more than fit in one 64-bit word
NO_CATEGORIES = None
USUAL_MIN_FLAGS = two_values.MIN_FLAGS


@pytest.fixture(autouse=True)
def lower_min_flags_to_one(monkeypatch):
    monkeypatch.setattr(two_values, "MIN_FLAGS", 1)


def mostly_flags(n_rows):
    """A table of flags, some rarely set and some often. Columns 20, 30, 65, 66 are not flags."""
    random = np.random.default_rng(0)
    is_set = random.random((n_rows, N_FLAGS)) < np.linspace(0.01, 0.99, N_FLAGS)
    value_if_set = random.normal(size=N_FLAGS)
    value_if_unset = random.normal(size=N_FLAGS)
    X = np.where(is_set, value_if_set, value_if_unset)
    X[:, 3] = 7.0  # a constant column counts as a flag
    X[:, 20] = random.normal(size=n_rows)
    X[:, 65] = random.integers(4, size=n_rows)
    # Columns 30 and 66 look like flags until the last row.
    X[-1, 30] = np.nan
    X[-1, 66] = 99.0
    return X


def test_only_columns_of_at_most_two_values_are_flags():
    flags = two_values.pack_flags(mostly_flags(200), is_number=np.ones(N_FLAGS, bool))
    other_columns = set(range(N_FLAGS)) - set(flags.features)
    assert other_columns == {20, 30, 65, 66}


@pytest.mark.parametrize(("n_columns", "n_packed"), [(31, 0), (32, 32)])
def test_a_table_needs_32_flags_for_them_to_be_packed(n_columns, n_packed, monkeypatch):
    monkeypatch.setattr(two_values, "MIN_FLAGS", USUAL_MIN_FLAGS)
    flags = two_values.pack_flags(np.eye(n_columns), is_number=np.ones(n_columns, bool))
    assert len(flags.features) == n_packed


def test_a_constant_column_with_one_missing_value_is_no_flag():
    X = np.zeros((100, 3))
    X[-1, 1] = np.nan
    flags = two_values.pack_flags(X, is_number=np.ones(3, bool))
    assert flags.features.tolist() == [0, 2]


def test_a_column_of_two_categories_is_no_flag():
    flags = two_values.pack_flags(np.eye(3), is_number=np.array([True, False, True]))
    assert flags.features.tolist() == [0, 2]


def test_a_flags_ranks_are_in_the_order_of_its_values():
    X = np.array([[5.0, -1.0], [2.0, 3.0], [5.0, 3.0]])
    table = rank_table(X)
    ranks = []
    for row in range(3):
        ranks.append([rank_of(table, NO_CATEGORIES, row, column) for column in range(2)])
    assert ranks == [[2, 1], [1, 2], [2, 2]]  # 1 for a column's lower value, 2 for its higher


def grow_with_and_without_fast_path(model, X, y, monkeypatch):
    """The nodes and outputs of the model's trees, with the fast path and without it."""
    with mock.patch.object(fitting, "make_flags", wraps=fitting.make_flags) as make_flags:
        fast = model.fit(X, y)._forest
    table, _ = make_flags.call_args.args
    assert table.flag_mask.any()  # the first fit did take the fast path
    # Turn the fast path off, by requiring that 200% of the columns are flags.
    monkeypatch.setattr(two_values, "MIN_SHARE", 2)
    general = model.fit(X, y)._forest
    return [(forest.nodes.tolist(), forest.outputs.tolist()) for forest in (fast, general)]


# The fast path packs a node's class counts into one integer. With 12 classes, the counts fit only
# if the node is small.
@pytest.mark.parametrize("n_classes", [2, 3, 12])
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"min_samples_leaf": 4},
        {"bootstrap": False},
        {"max_samples": 2000},
        {"class_weight": "balanced"},
        {"gini": "unweighted"},
    ],
    ids=str,
)
def test_classification_gets_the_same_trees_without_the_fast_path(n_classes, keys, monkeypatch):
    X = mostly_flags(120)
    y = np.random.default_rng(1).integers(n_classes, size=len(X))
    model = RandomForestClassifier(n_trees=2, random_state=0, **keys)
    fast, general = grow_with_and_without_fast_path(model, X, y, monkeypatch)
    assert fast == general


def test_regression_gets_the_same_trees_without_the_fast_path(monkeypatch):
    X = mostly_flags(120)
    y = np.random.default_rng(1).normal(size=len(X))
    model = RandomForestRegressor(n_trees=2, random_state=0)
    fast, general = grow_with_and_without_fast_path(model, X, y, monkeypatch)
    assert fast == general


def test_a_table_of_few_rows_gets_the_same_trees_without_the_fast_path(monkeypatch):
    model = RandomForestClassifier(n_trees=5, random_state=0)
    fast, general = grow_with_and_without_fast_path(model, np.eye(3), [0, 1, 2], monkeypatch)
    assert fast == general
