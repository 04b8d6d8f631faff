"""The forest's behaviour: its class weights, samples, seeds and scores."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1

from mlcore import InputError, RandomForestClassifier, RandomForestRegressor
from mlcore.forest.fitting import Training
from mlcore.forest.joining import Joined
from mlcore.forest.model import check_forest
from mlcore.forest.params import ForestParams
from mlcore.forest.predicting import predict_forest
from mlcore.tree.layout import OUTPUT
from mlcore.tree.ranks import rank_table

# The halves of a table of 2,000 rows.
TRAIN = slice(0, 1000)
TEST = slice(1000, 2000)


@pytest.fixture(scope="module")
def noisy():
    """(X, y) with two classes, of which class 1 is rare."""
    return make_classification(
        n_samples=2000, n_features=8, n_informative=4, weights=[0.85], flip_y=0.1, random_state=0
    )


def classifier(n_trees=20, **keys):
    return RandomForestClassifier(n_trees=n_trees, random_state=0, **keys)


def two_class_training(X, y, rows=None, **keys):
    return Training(rank_table(X), y, labels=[0, 1], params=ForestParams(**keys), seed=0, rows=rows)


@pytest.mark.parametrize("min_size", [1, 100])
def test_a_heavier_class_is_predicted_more(noisy, min_size):
    X, y = noisy

    def share_predicted_as_class_1(weight):
        model = classifier(class_weight={1: weight}, min_size=min_size).fit(X[TRAIN], y[TRAIN])
        return model.predict(X[TEST]).mean()

    assert share_predicted_as_class_1(weight=100) > share_predicted_as_class_1(weight=1)


def test_weights_as_list_mapping_or_balanced_agree():
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = np.array(["a"] * 160 + ["b"] * 40)

    def probabilities(class_weight):
        model = classifier(class_weight=class_weight, min_size=9).fit(X, y)
        return model.predict_proba(X).tolist()

    by_list = probabilities([1, 4])
    assert probabilities({"b": 4}) == by_list
    assert probabilities("balanced") == by_list  # "a" has four times as many rows


@pytest.mark.parametrize("weights", [[1], {"c": 2}, [0, 0], [-1, 1], "heavy"])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="class_weight"):
        classifier(class_weight=weights).fit([[0], [1]], ["a", "b"])


def test_a_balanced_sample_is_not_balanced_again_by_class_weights(noisy):
    X, y = noisy
    plain = classifier(balanced=True).fit(X, y)
    weighted = classifier(balanced=True, class_weight="balanced").fit(X, y)
    assert weighted.predict_proba(X).tolist() == plain.predict_proba(X).tolist()


def test_a_class_absent_from_training_keeps_its_column():
    X = np.arange(30.0)[:, None]
    y = np.repeat([0, 1, 2], 10)
    params = ForestParams(n_trees=3, balanced=True, class_weight="balanced")
    rows = np.flatnonzero(y != 1)
    forest = Training(rank_table(X), y, labels=[0, 1, 2], params=params, seed=0, rows=rows).fit()
    first_and_last = X[[0, -1]]
    assert predict_forest(forest, first_and_last).tolist() == [[1, 0, 0], [0, 0, 1]]


def test_rows_that_are_ranked_but_not_trained_on_change_no_node(noisy):
    X, y = noisy
    rows = np.arange(0, len(y), 2)
    from_whole_table = two_class_training(X, y, rows, n_trees=5).fit()
    from_subset = two_class_training(X[rows], y[rows], n_trees=5).fit()
    assert from_whole_table.nodes.tobytes() == from_subset.nodes.tobytes()


def test_the_oob_score_omits_and_counts_the_rows_that_every_tree_drew(noisy):
    X, y = noisy
    # `training` and `model` have the same seed, so their single trees draw the same rows.
    training = two_class_training(X, y, n_trees=1)
    drawn = np.flatnonzero(training.draw_counts(tree=0))
    undrawn = np.setdiff1d(np.arange(len(y)), drawn)
    model = classifier(n_trees=1, oob_score=True).fit(X, y)
    assert model.oob_rows_left_out_ == len(drawn)
    assert model.oob_score_ == model.score(X[undrawn], y[undrawn])


@pytest.fixture(scope="module", params=[RandomForestClassifier, RandomForestRegressor])
def on_one_thread(request, noisy):
    kind = request.param
    return kind(n_trees=20, n_jobs=1, random_state=0).fit(*noisy)


def prediction_bytes(model, X):
    new_rows = X + 0.3
    return model.predict(new_rows).tobytes()


def test_threads_change_no_bit(on_one_thread, noisy):
    X, y = noisy
    on_three_threads = clone(on_one_thread).set_params(n_jobs=3).fit(X, y)
    assert prediction_bytes(on_three_threads, X) == prediction_bytes(on_one_thread, X)
    expected_importances = on_one_thread.feature_importances_
    assert on_three_threads.feature_importances_.tobytes() == expected_importances.tobytes()


def test_another_seed_changes_the_predictions(on_one_thread, noisy):
    X, y = noisy
    reseeded = clone(on_one_thread).set_params(random_state=1).fit(X, y)
    assert prediction_bytes(reseeded, X) != prediction_bytes(on_one_thread, X)


def test_a_tree_depends_on_its_index_not_on_the_forest_size(noisy):
    small = two_class_training(*noisy, n_trees=2).fit()
    large = two_class_training(*noisy, n_trees=9).fit()
    nodes_in_small, _ = small.tree(index=1)
    nodes_in_large, _ = large.tree(index=1)
    assert nodes_in_small.tobytes() == nodes_in_large.tobytes()


def rows_drawn_by_class(**keys):
    """How many rows of each class a tree draws, from classes of 7 and 3 rows."""
    X = np.arange(10)[:, None]
    y = np.array([0] * 7 + [1] * 3)
    training = two_class_training(X, y, **keys)
    return np.bincount(y, weights=training.draw_counts(tree=0)).tolist()


def test_a_sample_has_at_least_one_row():
    assert sum(rows_drawn_by_class(sample_size=0.01)) == 1


@pytest.mark.parametrize(("share", "expected"), [(0.01, [1, 1]), (1, [3, 3])])
def test_a_balanced_sample_is_a_share_of_the_smallest_class(share, expected):
    assert rows_drawn_by_class(sample_size=share, balanced=True) == expected


def test_hard_voting_counts_whole_votes(noisy):
    X, y = noisy
    model = classifier(n_trees=4, voting="hard", min_size=200).fit(X, y)
    votes = model.predict_proba(X) * model.n_trees
    assert set(votes.ravel()) == {0, 1, 2, 3, 4}


def assert_about_as_good(our_kind, their_kind, X, y):
    """Assert that two kinds of forest have about the same score and importances."""
    ours = our_kind(random_state=0).fit(X[TRAIN], y[TRAIN])
    theirs = their_kind(max_features="sqrt", random_state=0).fit(X[TRAIN], y[TRAIN])
    their_score = theirs.score(X[TEST], y[TEST])
    assert ours.score(X[TEST], y[TEST]) == pytest.approx(their_score, abs=0.015)
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_, abs=0.03)


def test_classification_is_about_as_good_as_scikit_learns(noisy):
    X, y = noisy
    assert_about_as_good(RandomForestClassifier, ensemble.RandomForestClassifier, X, y)


def test_regression_is_about_as_good_as_scikit_learns():
    X, y = make_friedman1(n_samples=2000, random_state=0)
    assert_about_as_good(RandomForestRegressor, ensemble.RandomForestRegressor, X, y)


def test_trees_that_finish_in_any_order_are_joined_in_order_of_index():
    sizes = [1, 9, 50, 2]
    joined = Joined(OUTPUT, n_parts=len(sizes))
    reused_buffer = np.zeros(max(sizes), OUTPUT)
    for index in (2, 0, 3, 1):
        reused_buffer["value"] = index
        joined.add(index, reused_buffer[: sizes[index]])
    expected = np.repeat([0, 1, 2, 3], sizes)
    assert joined.records()["value"].tolist() == expected.tolist()


def test_a_branch_that_leads_to_itself_is_refused(noisy):
    forest = two_class_training(*noisy, n_trees=1, max_depth=1).fit()
    forest.nodes["link"][0] = 0  # the root's left child is now the root
    with pytest.raises(InputError, match="branches"):
        check_forest(forest)


def test_a_fit_on_a_plain_array_forgets_the_columns_of_the_fit_before(noisy):
    X, y = noisy
    model = classifier().fit(pd.DataFrame(X).add_prefix("x"), y)
    model.fit(X[:, :3], y)
    assert model.n_features_in_ == 3
    assert not hasattr(model, "feature_names_in_")
    with pytest.raises(ValueError, match="8 features"):
        model.predict(X)


@pytest.mark.parametrize(
    ("split_type", "expected"),
    [
        (1, 1),
        (7, 7),
        (0.29, 29),  # though 0.29 * 100 is just under 29 in floating point
        (0.001, 1),  # never fewer than one
        (1.0, 100),  # a float is a share
        ("log2", 6),  # log2(100), rounded down
    ],
)
def test_split_type_takes_a_count_or_a_share(split_type, expected):
    params = ForestParams(split_type=split_type)
    assert params.features_per_split(n_features=100) == expected


def test_a_split_type_above_the_number_of_features_is_refused():
    with pytest.raises(InputError, match="more than the 3 features"):
        ForestParams(split_type=4).features_per_split(n_features=3)
