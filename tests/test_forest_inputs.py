"""The forest on inputs that other libraries got wrong: extreme or missing values, categories."""

import numpy as np
import pandas as pd
import pytest

from mlcore import RandomForestClassifier, RandomForestRegressor
from mlcore.forest.fitting import Training
from mlcore.forest.params import ForestParams
from mlcore.forest.predicting import predict_forest
from mlcore.tree.ranks import rank_table


def classifier(**keys):
    return RandomForestClassifier(n_trees=20, random_state=0, **keys)


@pytest.mark.parametrize(
    "pair",
    [
        pytest.param((0, 5e-8), id="closer than 1e-7"),
        pytest.param((1700000001, 1700000002), id="equal as float32"),
        pytest.param((1.0, np.nextafter(1.0, 2)), id="no float between them"),
        pytest.param((1e308, 1.7e308), id="their sum overflows"),
        pytest.param((-1.7e308, 1.7e308), id="their difference overflows"),
        pytest.param((0, 5e-324), id="the least positive float"),
    ],
)
def test_close_and_huge_values_are_separated(pair):
    X = np.array(pair * 20, float)[:, None]
    y = np.array([0, 1] * 20)
    forest = Training(rank_table(X), y, labels=[0, 1], params=ForestParams(n_trees=3), seed=0).fit()
    assert np.isfinite(forest.nodes["threshold"]).all()
    assert predict_forest(forest, X[:2]).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("n_more_constants", [0, 7])
def test_features_are_drawn_until_one_can_split(n_more_constants):
    y = np.arange(40) % 2
    zeros = np.zeros(40)
    more_constants = np.ones((40, n_more_constants))
    X = np.column_stack([zeros, y, zeros, more_constants])  # only the copy of y can split
    model = classifier(split_type="log2").fit(X, y)
    assert model.predict_proba(X[:2]).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(("low", "high"), [(0, 1e-9), (1e9, 1e9 + 1), (0, 1e-200), (1e200, 3e200)])
def test_regression_splits_at_any_scale_or_offset(low, high):
    X = np.tile(np.arange(4.0), 10)[:, None]
    y = np.tile([low, low, high, high], 10)
    model = RandomForestRegressor(n_trees=1, max_depth=1, random_state=0).fit(X, y)
    assert model.predict(X[:4]).tolist() == [low, low, high, high]


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float16, np.float32, bool])
def test_any_numeric_type_is_taken(dtype):
    X = np.random.default_rng(0).integers(2, size=(80, 2))
    y = np.where(X[:, 0] != X[:, 1], "odd", "even")
    model = classifier().fit(np.asfortranarray(X, dtype), y)
    assert (model.predict(X.astype(dtype)) == y).all()


# `labels` holds the classes of the feature values 0, 1 and NaN. In the three cases, NaN has the
# same class as 0, the same class as 1, and a class of its own.
@pytest.mark.parametrize("labels", [[0, 1, 0], [0, 1, 1], [0, 0, 1]])
def test_missing_values_go_the_way_that_was_learned(labels):
    X = np.tile([0, 1, np.nan], 30)[:, None]
    model = classifier(max_depth=1).fit(X, np.tile(labels, 30))
    assert model.predict(X[:3]).tolist() == labels


# Forty towns, whose classes alternate.
TOWN_CODES = np.arange(1200) % 40
TOWNS = pd.DataFrame({"town": [f"town {code:02}" for code in TOWN_CODES]})
TOWN_CLASSES = TOWN_CODES % 2


@pytest.fixture(scope="module")
def town_stumps():
    return classifier(max_depth=1).fit(TOWNS, TOWN_CLASSES)


def test_one_split_groups_many_categories(town_stumps):
    assert town_stumps.score(TOWNS, TOWN_CLASSES) == 1


def test_a_row_gets_the_same_prediction_alone_as_in_the_whole_table(town_stumps):
    any_row = 7
    alone = town_stumps.predict_proba(TOWNS[any_row : any_row + 1])
    among_all = town_stumps.predict_proba(TOWNS)[any_row]
    assert (alone == among_all).all()


def test_an_unseen_category_gives_a_warning(town_stumps):
    with pytest.warns(UserWarning, match="Atlantis"):
        town_stumps.predict(pd.DataFrame({"town": ["Atlantis"]}))


def test_the_warning_names_the_callers_file(town_stumps):
    with pytest.warns(UserWarning) as caught:
        town_stumps.predict(pd.DataFrame({"town": ["Atlantis"]}))
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("ignore:.*numbers as text")
def test_categories_leak_nothing_into_the_out_of_bag_score():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"code": random.integers(500, size=2000).astype(str)})
    coin_tosses = random.integers(2, size=2000)
    model = classifier(oob_score=True).fit(frame, coin_tosses)
    assert model.oob_score_ < 0.55  # chance is 0.5
