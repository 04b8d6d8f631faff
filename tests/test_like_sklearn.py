"""Our estimators can replace scikit-learn's in a program by a change of import alone."""

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from scipy import sparse
from sklearn import ensemble, linear_model
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_wine, make_classification, make_friedman1
from sklearn.metrics import f1_score, r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from mlcore import (
    InputError,
    LogisticRegression,
    RandomForestClassifier,
    RandomForestRegressor,
    Ridge,
)
from mlcore.estimators.names import translate

X, Y = make_classification(
    n_samples=300, n_features=8, n_informative=4, weights=[0.7], flip_y=0.1, random_state=0
)


def probabilities(**keys):
    """What a seeded forest with these parameters predicts for rows near the training rows."""
    model = RandomForestClassifier(random_state=0, **keys).fit(X, Y)
    return model.predict_proba(X + 0.1).tolist()


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"n_estimators": np.int64(7)}, {"n_trees": 7}),
        ({"max_features": None}, {"split_type": "all"}),
        ({"max_features": 99}, {"split_type": 8}),  # X has only 8 features
        ({"max_features": 0.5}, {"split_type": 4}),
        ({"max_features": "log2"}, {"split_type": "log2"}),
        ({"max_samples": 150}, {"sample_size": 0.5}),  # X has 300 rows
        ({"max_samples": 0.5}, {"sample_size": 0.5}),
        # Both say that a node needs at least 9 rows to be split.
        ({"min_samples_split": 9, "bootstrap": np.False_}, {"min_size": 8, "bootstrap": False}),
    ],
)
def test_scikit_learns_parameter_or_ours_or_both_give_the_same_forest(theirs, ours):
    by_their_name = probabilities(**theirs)
    both = theirs | ours
    assert probabilities(**ours) == by_their_name
    assert probabilities(**both) == by_their_name
    assert probabilities() != by_their_name


@pytest.mark.parametrize(
    "keys",
    [
        # Two names of one parameter, with values that disagree:
        {"n_estimators": 100, "n_trees": 7},
        {"max_features": "sqrt", "split_type": "all"},
        {"min_samples_split": 5, "min_size": 5},
        {"max_samples": 1, "sample_size": 0.5},
        # Parameters that cannot be combined:
        {"max_samples": 0.5, "bootstrap": False},
        {"oob_score": True, "bootstrap": False},
        {"max_samples": 9, "balanced": True},
        {"criterion": "entropy", "gini": "unweighted"},
        # Values that the classifier does not take:
        {"criterion": "poisson"},
        {"monotonic_cst": [1] * 8},
        {"max_leaf_nodes": 1},
        {"ccp_alpha": -0.1},
        {"min_impurity_decrease": -0.1},
        {"min_weight_fraction_leaf": 0.6},
        {"warm_start": "yes"},
        {"verbose": -1},
        {"min_samples_leaf": 0},
        {"min_samples_split": 1},
        {"max_features": 1.5},
        {"n_estimators": 2.5},
    ],
)
def test_what_cannot_be_done_is_refused_by_name(keys):
    with pytest.raises(InputError) as refusal:
        probabilities(**keys)
    for name in keys:
        assert name in str(refusal.value)


def scikit_learns_defaults(our_class):
    their_class = getattr(ensemble, our_class.__name__)
    return their_class().get_params()


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_scikit_learns_default_parameters_are_accepted(kind):
    forest = kind(**scikit_learns_defaults(kind)).fit(X, Y)
    assert len(forest) == 100  # scikit-learn's default number of trees


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_each_of_scikit_learns_parameters_is_in_the_manual(kind):
    manual = (ROOT / "docs/library.md").read_text()
    for name in scikit_learns_defaults(kind):
        assert f"`{name}`" in manual


@pytest.mark.parametrize(
    ("given", "grid"),
    [({"n_trees": 3}, {"n_estimators": [100]}), ({"n_estimators": 3}, {"n_trees": [100]})],
)
def test_a_search_by_one_name_replaces_a_value_given_by_the_other(given, grid):
    search = GridSearchCV(RandomForestClassifier(**given), grid, cv=2).fit(X, Y)
    refitted = clone(search.best_estimator_).fit(X, Y)
    assert refitted.apply(X).shape == (len(X), 100)  # a column for each tree


def leaf_numbers(model, table):
    """Each row's leaf in the first tree, with the leaves numbered as they first appear."""
    leaves = model.apply(table)[:, 0]
    numbers, _ = pd.factorize(leaves)
    return numbers.tolist()


@pytest.mark.parametrize(
    "limit", [{"min_samples_leaf": 7}, {"min_samples_leaf": 0.051}, {"min_samples_split": 0.101}]
)
def test_without_randomness_the_tree_is_scikit_learns(limit):
    table, y = make_friedman1(n_samples=300, random_state=0)
    table = table.astype(np.float32)  # as scikit-learn's trees do
    weights = np.random.default_rng(0).exponential(size=300)
    keys = {"n_estimators": 1, "bootstrap": False, "max_features": None, "random_state": 0, **limit}
    ours = RandomForestRegressor(**keys).fit(table, y, weights)
    theirs = ensemble.RandomForestRegressor(**keys).fit(table, y, weights)
    assert ours.predict(table) == pytest.approx(theirs.predict(table))
    assert leaf_numbers(ours, table) == leaf_numbers(theirs, table)


def test_min_samples_leaf_counts_a_row_once_however_often_it_was_drawn():
    # 3,000 draws take each of the 300 rows about ten times.
    model = RandomForestClassifier(n_trees=20, min_samples_leaf=9, max_samples=3000, random_state=0)
    model.fit(X, Y)
    leaf_sizes = []
    for leaves_in_one_tree in model.apply(X).T:
        _, sizes = np.unique(leaves_in_one_tree, return_counts=True)
        leaf_sizes.extend(sizes)
    assert min(leaf_sizes) == 9


def test_shares_round_as_scikit_learns_do():
    given = RandomForestRegressor(max_features=0.29, max_samples=0.999).get_params()
    params, rules = translate(given, n_rows=100, n_features=100)
    # Both are rounded down, and 0.29 * 100 is 28.999... in floating point.
    assert params.split_type == 28
    assert rules.draws == 99


def test_equal_shares_in_max_features_and_split_type_are_accepted_despite_their_rounding():
    given = RandomForestRegressor(max_features=0.29, split_type=0.29).get_params()
    params, _ = translate(given, n_rows=100, n_features=100)
    assert params.split_type == 28  # as `max_features` rounds; `split_type` alone gives 29


@pytest.mark.parametrize("max_samples", [66, 67])
def test_a_count_of_rows_agrees_with_a_share_rounded_either_way(max_samples):
    given = RandomForestRegressor(max_samples=max_samples, sample_size=2 / 3).get_params()
    _, rules = translate(given, n_rows=100, n_features=1)
    assert rules.draws == max_samples


def test_class_weight_may_name_a_class_that_a_fold_lacks():
    y = Y.copy()
    y[:2] = 2  # the first fold tests both of these rows, so it trains on neither
    model = RandomForestClassifier(n_trees=9, class_weight={0: 1, 1: 2, 2: 9}, random_state=0)
    scores = cross_val_score(model, X, y, cv=KFold(n_splits=3), error_score="raise")
    assert scores.min() > 0.7


def test_the_weight_of_an_absent_class_changes_nothing():
    with_absent_class = probabilities(class_weight={0: 1, 1: 3, 2: 9})  # Y has no class 2
    assert with_absent_class == probabilities(class_weight=[1, 3])


def test_balanced_subsample_balances_each_trees_own_sample():
    def share_of_class_1_at_root(class_weight):
        one_leaf = RandomForestClassifier(
            n_trees=1, class_weight=class_weight, min_size=999, random_state=0
        )
        return one_leaf.fit(X, Y).predict_proba(X[:1])[0, 1]

    assert share_of_class_1_at_root("balanced_subsample") == pytest.approx(0.5)
    assert share_of_class_1_at_root("balanced") != pytest.approx(0.5)


@pytest.fixture
def f1_forest():
    """A fitted forest whose out-of-bag score is F1."""
    return RandomForestClassifier(oob_score=f1_score, random_state=0).fit(X, Y)


def test_out_of_bag_probabilities_are_near_scikit_learns(f1_forest):
    theirs = ensemble.RandomForestClassifier(oob_score=True, random_state=0).fit(X, Y)
    differences = f1_forest.oob_decision_function_ - theirs.oob_decision_function_
    assert np.abs(differences).mean() < 0.07


def test_oob_score_may_be_a_function(f1_forest):
    predicted = f1_forest.oob_decision_function_.argmax(axis=1)
    assert f1_forest.oob_score_ == f1_score(Y, predicted)


def test_a_refit_without_oob_score_forgets_the_old_one(f1_forest):
    refitted = f1_forest.set_params(oob_score=False).fit(X, Y)
    assert not hasattr(refitted, "oob_score_")


def test_rows_that_every_tree_drew_are_left_out_of_the_out_of_bag_score():
    y = X[:, 0]
    model = RandomForestRegressor(n_trees=2, oob_score=True, random_state=0).fit(X, y)
    is_drawn_by_all = np.isnan(model.oob_prediction_)
    assert model.oob_rows_left_out_ > 0
    assert model.oob_rows_left_out_ == is_drawn_by_all.sum()
    expected = r2_score(y[~is_drawn_by_all], model.oob_prediction_[~is_drawn_by_all])
    assert model.oob_score_ == pytest.approx(expected)


@pytest.fixture(params=[RandomForestRegressor(n_trees=5, random_state=0), Ridge()], ids=repr)
def regressor(request):
    return clone(request.param)


def test_sparse_input_gives_what_dense_input_does(regressor):
    towns = np.random.default_rng(0).integers(30, size=(300, 2))

    def predictions(sparse_output):
        pipeline = make_pipeline(OneHotEncoder(sparse_output=sparse_output), clone(regressor))
        return pipeline.fit(towns, Y).predict(towns).tolist()

    assert predictions(sparse_output=True) == predictions(sparse_output=False)


def test_sparse_input_too_large_to_make_dense_is_refused(regressor):
    with pytest.raises(InputError, match="20,000 × 20,000 is more than 268,435,456 cells"):
        regressor.fit(sparse.eye(20_000), np.arange(20_000))


def test_numbers_given_as_text_are_warned_of_at_the_users_line():
    frame = pd.DataFrame({"price": X[:, 0].astype(str)})
    with pytest.warns(UserWarning, match="'price' holds numbers as text") as caught:
        RandomForestRegressor(n_trees=1).fit(frame, Y)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical(X[:, 0].astype(str)),
        np.char.add("A", X[:, 0].astype(str)),
        (np.arange(300) % 10).astype(str),
    ],
    ids=["declared as categories", "not numbers", "few distinct numbers"],
)
def test_text_that_is_likely_meant_as_categories_is_not_warned_of(column):
    model = RandomForestRegressor(n_trees=1).fit(pd.DataFrame({"code": column}), Y)
    assert model.n_features_in_ == 1


THREE_CLASSES = np.where(X[:, 0] > 1, Y + 1, Y)


@pytest.mark.parametrize("y", [Y, THREE_CLASSES], ids=["two classes", "three"])
def test_logistic_regressions_log_probabilities_are_scikit_learns(y):
    theirs = make_pipeline(StandardScaler(), linear_model.LogisticRegression(tol=1e-10)).fit(X, y)
    ours = LogisticRegression().fit(X, y)
    assert ours.predict_log_proba(X) == pytest.approx(theirs.predict_log_proba(X), abs=1e-4)


def test_logistic_regression_is_still_calibrated_from_its_probabilities():
    """If the model gained a `decision_function`, scikit-learn would calibrate that instead."""
    wines, classes = load_wine(return_X_y=True)
    features = wines[:, :3]
    model = CalibratedClassifierCV(LogisticRegression(), cv=3).fit(features, classes == 1)
    two_wines = features[[0, 70]]  # of classes 0 and 1
    from_earlier_release = [0.0618, 0.9099]
    assert model.predict_proba(two_wines)[:, 1] == pytest.approx(from_earlier_release, abs=1e-4)
