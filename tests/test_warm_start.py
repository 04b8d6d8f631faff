"""Adding trees to a fitted forest, and watching them grow."""

import re
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError

from mlcore import RandomForestClassifier, RandomForestRegressor
from mlcore.forest.fitting import Training

NUMBERS, Y = make_classification(n_samples=120, n_classes=3, n_informative=4, random_state=0)
TOWNS = np.resize(["p", "q", "r", "s"], 120)  # the four names, repeated
X = pd.DataFrame({"a": NUMBERS[:, 0], "b": NUMBERS[:, 1], "town": TOWNS})


def warm(kind=RandomForestClassifier, **keys):
    """A forest of 4 trees, which its next fit will bring to 9."""
    keys.setdefault("random_state", 0)
    model = kind(n_estimators=4, warm_start=True, **keys).fit(X, Y)
    return model.set_params(n_estimators=9)


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        (RandomForestClassifier, {}),
        (RandomForestClassifier, {"class_weight": "balanced_subsample"}),
        (RandomForestRegressor, {"max_leaf_nodes": 5}),
    ],
)
def test_growing_in_two_fits_gives_the_same_forest_as_a_single_fit(kind, keys):
    in_two = warm(kind, oob_score=True, **keys).fit(X, Y)
    in_one = kind(n_estimators=9, oob_score=True, random_state=0, **keys).fit(X, Y)
    assert in_two.explain(X).equals(in_one.explain(X))
    assert in_two.oob_score_ == in_one.oob_score_
    assert in_two.feature_importances_ == pytest.approx(in_one.feature_importances_)


def test_even_an_unseeded_forest_keeps_its_first_trees_and_their_samples():
    model = warm(random_state=None, oob_score=True)
    leaves = model.apply(X)
    samples = np.array(model.estimators_samples_)
    model.fit(X, Y)
    assert model.apply(X)[:, :4].tolist() == leaves.tolist()
    assert np.array_equal(model.estimators_samples_[:4], samples)
    rows_by_tree = [set(sample) for sample in model.estimators_samples_]
    never_out_of_bag = set.intersection(*rows_by_tree)
    assert model.oob_rows_left_out_ == len(never_out_of_bag)


def test_new_trees_may_learn_from_other_rows_that_lack_a_class_and_a_category():
    is_kept = (Y == 2) & (X.town != "p")
    model = warm()
    before = model.predict_proba(X)
    model.fit(X.loc[is_kept, ["town", "b", "a"]], Y[is_kept])
    old_votes = 4 * before
    new_votes = [0, 0, 5]  # the five new trees have seen only class 2
    assert 9 * model.predict_proba(X) == pytest.approx(old_votes + new_votes)
    last_old_sample, first_new_sample = model.estimators_samples_[3:5]
    assert len(last_old_sample) == 120
    assert len(first_new_sample) == is_kept.sum()


def test_each_tree_keeps_the_parameters_of_its_own_fit():
    model = RandomForestRegressor(n_trees=2, max_depth=1, warm_start=True).fit(NUMBERS, Y)
    model.set_params(n_trees=3, max_depth=2).fit(NUMBERS, Y)
    assert [tree.max_depth for tree in model] == [1, 1, 2]
    assert [tree.get_depth() for tree in model] == [1, 1, 2]


def test_each_tree_keeps_its_own_counts_of_rows():
    model = RandomForestRegressor(n_trees=1, bootstrap=False, warm_start=True).fit(NUMBERS, Y)
    model.set_params(n_trees=2).fit(NUMBERS[:50], Y[:50])
    rows_at_root = [tree.tree_.n_node_samples[0] for tree in model]
    assert rows_at_root == [120, 50]


def test_a_refused_refit_changes_nothing():
    model = RandomForestClassifier(n_trees=3).fit(X, Y)
    before = model.predict_proba(X).tolist()
    with pytest.raises(ValueError, match="max_leaf_nodes"):
        model.set_params(max_leaf_nodes=1).fit(NUMBERS, np.arange(120))
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.predict_proba(X).tolist() == before


def test_an_interrupted_refit_changes_nothing():
    model = RandomForestClassifier(n_trees=3).fit(X, Y)
    ctrl_c = mock.patch.object(Training, "grow", side_effect=KeyboardInterrupt)
    with ctrl_c, pytest.raises(KeyboardInterrupt):
        model.fit(NUMBERS, Y + 10)
    assert model.classes_.tolist() == [0, 1, 2]


def test_after_a_refused_first_fit_the_forest_is_unfitted():
    model = RandomForestClassifier(max_leaf_nodes=1)
    with pytest.raises(ValueError, match="max_leaf_nodes"):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize(
    ("keys", "rows", "y", "cause"),
    [
        ({"n_estimators": 3}, X, Y, "n_estimators=3 is below the 4 trees"),
        ({}, X, Y + 1, "the class 3"),
        ({}, X, np.column_stack([Y, Y]), "y has 2 columns"),
        ({}, X[["a", "b"]], Y, "town"),
        ({"oob_score": True}, X[:100], Y[:100], "oob_score needs the same rows"),
        ({"oob_score": True, "max_samples": 0.5}, X, Y, "oob_score needs the same rows"),
    ],
)
def test_an_incompatible_second_fit_is_refused_and_keeps_the_first_trees(keys, rows, y, cause):
    model = warm()
    before = model.predict_proba(X).tolist()
    with pytest.raises(ValueError, match=cause):
        model.set_params(**keys).fit(rows, y)
    assert model.predict_proba(X).tolist() == before


def test_a_fit_that_adds_no_tree_says_so_at_the_users_line():
    model = warm().set_params(n_estimators=4)
    with pytest.warns(UserWarning, match="no tree was grown") as caught:
        model.fit(X, Y)
    assert caught[0].filename == __file__


def test_verbose_prints_the_progress_and_the_end(capsys, monkeypatch):
    monkeypatch.setattr("mlcore.estimators.verbosity.SECONDS_BETWEEN_LINES", 0)
    RandomForestClassifier(n_trees=6, n_jobs=1, verbose=1).fit(X, Y)
    counts = re.findall(r"Grew (\d) of 6 trees in \d+\.\d s", capsys.readouterr().err)
    assert counts == ["3", "6"]  # one thread grows the trees in two batches


def test_without_verbose_nothing_is_printed(capsys):
    RandomForestClassifier(n_trees=6).fit(X, Y)
    assert capsys.readouterr() == ("", "")
