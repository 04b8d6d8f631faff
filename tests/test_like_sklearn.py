"""A scikit-learn program with one import changed."""

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import f1_score, r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from mlcore import InputError, RandomForestClassifier, RandomForestRegressor, Ridge
from mlcore.estimators.names import translate

X, Y = make_classification(300, 8, n_informative=4, weights=[0.7], flip_y=0.1, random_state=0)


def probabilities(**keys):
    return (
        RandomForestClassifier(**{"random_state": 0, **keys})
        .fit(X, Y)
        .predict_proba(X + 0.1)
        .tolist()
    )


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"n_estimators": np.int64(7)}, {"n_trees": 7}),
        ({"max_features": None}, {"split_type": "all"}),
        ({"max_features": 99}, {"split_type": 8}),
        ({"max_features": 0.5}, {"split_type": 4}),
        ({"max_features": "log2"}, {"split_type": "log2"}),
        ({"max_samples": 150}, {"sample_size": 0.5}),
        ({"max_samples": 0.5}, {"sample_size": 0.5}),
        ({"min_samples_split": 9, "bootstrap": np.False_}, {"min_size": 8, "bootstrap": False}),
    ],
)
def test_either_name_or_both_give_the_same_forest(theirs, ours):
    assert (
        probabilities(**theirs)
        == probabilities(**ours)
        == probabilities(**theirs | ours)
        != probabilities()
    )


@pytest.mark.parametrize(
    "keys",
    [
        {"n_estimators": 100, "n_trees": 7},
        {"max_features": "sqrt", "split_type": "all"},
        {"min_samples_split": 5, "min_size": 5},
        {"max_samples": 1, "sample_size": 0.5},
        {"max_samples": 0.5, "bootstrap": False},
        {"oob_score": True, "bootstrap": False},
        {"max_samples": 9, "balanced": True},
        {"criterion": "entropy"},
        {"min_samples_leaf": 0},
        {"min_samples_split": 1},
        {"max_features": 1.5},
        {"n_estimators": 2.5},
    ],
)
def test_what_cannot_be_done_is_refused_by_name(keys):
    with pytest.raises(InputError) as refusal:
        probabilities(**keys)
    assert all(name in str(refusal.value) for name in keys)


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_each_parameter_that_we_lack_is_refused_and_in_the_manual(kind):
    for name in getattr(ensemble, kind.__name__)().get_params().keys() - kind().get_params().keys():
        assert f"`{name}`" in (ROOT / "docs/library.md").read_text()
        with pytest.raises(TypeError, match=name):
            kind(**{name: 1})
        with pytest.raises(ValueError, match=name):
            kind().set_params(**{name: 1})


def test_a_search_by_one_name_replaces_a_value_given_by_the_other():
    for given, searched in (("n_trees", "n_estimators"), ("n_estimators", "n_trees")):
        search = GridSearchCV(RandomForestClassifier(**{given: 3}), {searched: [100]}, cv=2).fit(
            X, Y
        )
        assert clone(search.best_estimator_).fit(X, Y).apply(X).shape == (300, 100)


@pytest.mark.parametrize(
    "keys", [{"min_samples_leaf": 7}, {"min_samples_leaf": 0.051}, {"min_samples_split": 0.101}]
)
def test_without_randomness_the_tree_is_scikit_learns(keys):
    table, y = make_friedman1(300, random_state=0)
    table, weights = table.astype(np.float32), np.random.default_rng(0).exponential(size=300)
    keys |= {"n_estimators": 1, "bootstrap": False, "max_features": None, "random_state": 0}
    ours, theirs = (
        k(**keys).fit(table, y, weights)
        for k in (RandomForestRegressor, ensemble.RandomForestRegressor)
    )
    assert ours.predict(table) == pytest.approx(theirs.predict(table))
    assert (
        pd.factorize(ours.apply(table)[:, 0])[0] == pd.factorize(theirs.apply(table)[:, 0])[0]
    ).all()


def test_the_limits_count_a_row_once_however_often_it_was_drawn():
    model = RandomForestClassifier(20, min_samples_leaf=9, max_samples=3000, random_state=0).fit(
        X, Y
    )
    assert min(np.unique(leaves, return_counts=True)[1].min() for leaves in model.apply(X).T) == 9


def test_shares_round_as_scikit_learns_do():
    params, rules = translate(
        RandomForestRegressor(max_features=0.29, max_samples=0.999).get_params(), 100, 100
    )
    assert (params.split_type, rules.draws) == (28, 99)


def test_class_weight_may_name_a_class_that_a_fold_lacks():
    y = np.append([2, 2], Y[2:])
    model = RandomForestClassifier(9, class_weight={0: 1, 1: 2, 2: 9}, random_state=0)
    assert cross_val_score(model, X, y, cv=KFold(3), error_score="raise").min() > 0.7
    assert probabilities(class_weight={0: 1, 1: 3, 2: 9}) == probabilities(class_weight=[1, 3])


def test_balanced_subsample_balances_each_trees_own_sample():
    def root(weights):
        model = RandomForestClassifier(1, class_weight=weights, min_size=999, random_state=0)
        return model.fit(X, Y).predict_proba(X[:1])[0, 1]

    assert root("balanced_subsample") == pytest.approx(0.5) != root("balanced")


def test_out_of_bag_outputs():
    model = RandomForestClassifier(oob_score=f1_score, random_state=0).fit(X, Y)
    theirs = ensemble.RandomForestClassifier(oob_score=True, random_state=0).fit(X, Y)
    assert np.abs(model.oob_decision_function_ - theirs.oob_decision_function_).mean() < 0.07
    assert model.oob_score_ == f1_score(Y, model.oob_decision_function_.argmax(axis=1))
    assert not hasattr(model.set_params(oob_score=False).fit(X, Y), "oob_score_")
    model = RandomForestRegressor(2, oob_score=True, random_state=0).fit(X, X[:, 0])
    voted = ~np.isnan(model.oob_prediction_)
    assert (~voted).sum() == model.oob_rows_left_out_ > 0
    assert model.oob_score_ == pytest.approx(r2_score(X[voted, 0], model.oob_prediction_[voted]))


@pytest.mark.parametrize("model", [RandomForestRegressor(5, random_state=0), Ridge()], ids=repr)
def test_sparse_input_is_dense_input_up_to_a_limit(model):
    towns = np.random.default_rng(0).integers(30, size=(300, 2))
    made = [
        make_pipeline(OneHotEncoder(sparse_output=s), clone(model)).fit(towns, Y)
        for s in (True, False)
    ]
    assert made[0].predict(towns).tolist() == made[1].predict(towns).tolist()
    with pytest.raises(InputError, match="20,000 × 20,000 is more than 268,435,456 cells"):
        model.fit(sparse.eye(20_000), np.arange(20_000))
