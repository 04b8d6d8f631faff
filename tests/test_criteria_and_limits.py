"""scikit-learn's criteria, limits and several outputs, against the naive twin and its own trees."""

import numpy as np
import pandas as pd
import pytest
from naive_growing import NaiveTree
from sklearn import ensemble
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.class_weight import compute_sample_weight

from mlcore import InputError, RandomForestClassifier, RandomForestRegressor

CRITERIA = ["gini", "entropy", "squared_error", "poisson"]
LIMITS = [
    {},
    {"max_leaf_nodes": 6},
    {"min_impurity_decrease": 0.02},
    {"min_weight_fraction_leaf": 0.1},
    {"ccp_alpha": 0.025},
    {"min_samples_leaf": 3, "max_leaf_nodes": 7, "ccp_alpha": 0.02, "min_impurity_decrease": 0.01},
]
WITHOUT_RANDOMNESS = {
    "n_estimators": 1,
    "bootstrap": False,
    "max_features": None,
    "random_state": 0,
}


def kind_for(criterion):
    has_classes = criterion in ("gini", "entropy")
    return RandomForestClassifier if has_classes else RandomForestRegressor


def problem(criterion, n_outputs, n_rows):
    """X, Y (n_rows, n_outputs), and weights that leave no two different cuts equally good."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 2)).astype(np.float32)
    noisy = X @ random.normal(size=(2, n_outputs)) + random.normal(size=(n_rows, n_outputs))
    if kind_for(criterion) is RandomForestClassifier:
        Y = np.digitize(noisy, [-0.5, 0.5])
    else:
        Y = 3 * noisy.clip(min=-1) + 3  # some are 0, which matters to Poisson deviance
    # Sums of these are exact. Otherwise scikit-learn takes some pure nodes for impure.
    weights = random.integers(2**17, 2**20, size=n_rows) / 2**17
    return X, Y, weights


def leaves_of(model, X):
    """Each leaf's rows in the first tree, as a set of sets."""
    leaves = model.apply(X)[:, 0]
    return {frozenset(np.flatnonzero(leaves == leaf).tolist()) for leaf in set(leaves)}


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("criterion", CRITERIA)
class TestOneTreeWithoutRandomness:
    def test_it_is_the_naive_twins(self, criterion, n_outputs, limits):
        X, Y, weights = problem(criterion, n_outputs, n_rows=24)
        X[::7, 0] = np.nan
        model = kind_for(criterion)(criterion=criterion, **WITHOUT_RANDOMNESS, **limits)
        model.fit(X, Y.squeeze(), weights)
        assert leaves_of(model, X) == NaiveTree(X, Y, weights, criterion, **limits).leaves()

    def test_it_is_scikit_learns(self, criterion, n_outputs, limits):
        X, Y, weights = problem(criterion, n_outputs, n_rows=150)
        kind = kind_for(criterion)
        keys = {"criterion": criterion, "max_depth": 4, **WITHOUT_RANDOMNESS, **limits}
        ours = kind(**keys).fit(X, Y.squeeze(), weights)
        theirs = getattr(ensemble, kind.__name__)(**keys).fit(X, Y.squeeze(), weights)
        assert leaves_of(ours, X) == leaves_of(theirs, X)
        assert ours.predict(X) == pytest.approx(theirs.predict(X))
        assert nodes_by_weight(ours) == pytest.approx(nodes_by_weight(theirs), abs=1e-9)


def nodes_by_weight(model):
    """What the first tree says of each node, from the lightest node to the heaviest."""
    tree = model.estimators_[0].tree_
    values = tree.value.reshape(tree.node_count, -1)
    weights = tree.weighted_n_node_samples
    nodes = np.column_stack([weights, tree.n_node_samples, tree.impurity, values])
    return nodes[weights.argsort()]


@pytest.mark.parametrize("limits", LIMITS[1:], ids=str)
@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_limit_tried_above_leaves_fewer_leaves(criterion, limits):
    X, Y, weights = problem(criterion, n_outputs=2, n_rows=24)
    model = kind_for(criterion)(criterion=criterion, **WITHOUT_RANDOMNESS)
    n_without = len(leaves_of(model.fit(X, Y, weights), X))
    n_with = len(leaves_of(model.set_params(**limits).fit(X, Y, weights), X))
    assert 1 < n_with < n_without


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_bootstraps_draws_count_as_weights(criterion):
    X, Y, _ = problem(criterion, n_outputs=2, n_rows=150)
    keys = {"criterion": criterion, "max_leaf_nodes": 5, **WITHOUT_RANDOMNESS}
    drawn = kind_for(criterion)(**keys | {"bootstrap": True}).fit(X, Y)
    counts = np.bincount(drawn.estimators_samples_[0], minlength=len(X))
    weighted = kind_for(criterion)(**keys).fit(X, Y, counts)
    assert nodes_by_weight(drawn) == pytest.approx(nodes_by_weight(weighted))


@pytest.mark.parametrize("keys", [{"class_weight": [1, 5, 2]}, {"voting": "hard"}], ids=str)
def test_a_pruned_leaf_votes_as_one_that_stopped_growing(keys):
    X, Y, _ = problem("gini", n_outputs=1, n_rows=150)
    keys = {"n_trees": 5, "random_state": 0, **keys}
    pruned_to_roots = RandomForestClassifier(ccp_alpha=1, **keys).fit(X, Y.squeeze())
    never_split = RandomForestClassifier(min_size=999, **keys).fit(X, Y.squeeze())
    assert pruned_to_roots.predict_proba(X) == pytest.approx(never_split.predict_proba(X))


def test_importances_count_only_the_splits_that_are_kept():
    X, Y, _ = problem("squared_error", n_outputs=1, n_rows=150)
    model = RandomForestRegressor(n_trees=5, ccp_alpha=0.3, random_state=0).fit(X, Y.squeeze())
    assert model.feature_importances_ == pytest.approx(model.to_sklearn().feature_importances_)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_threads_change_no_tree(criterion):
    X, Y, _ = problem(criterion, n_outputs=2, n_rows=150)
    model = kind_for(criterion)(20, criterion=criterion, ccp_alpha=0.005, random_state=0)
    alone = model.set_params(n_jobs=1).fit(X, Y).apply(X)
    assert model.set_params(n_jobs=3).fit(X, Y).apply(X).tolist() == alone.tolist()


def test_a_large_offset_drowns_no_output():
    X, Y, _ = problem("squared_error", n_outputs=2, n_rows=150)
    model = RandomForestRegressor(max_depth=3, **WITHOUT_RANDOMNESS)
    assert leaves_of(model.fit(X, Y + 1e9), X) == leaves_of(model.fit(X, Y), X)


def test_poisson_finds_small_differences_between_large_counts():
    X = np.arange(100)[:, None]
    y = 1e6 + (X[:, 0] >= 70)
    stump = RandomForestRegressor(criterion="poisson", max_depth=1, **WITHOUT_RANDOMNESS).fit(X, y)
    assert stump.estimators_[0].tree_.threshold[0] == 69.5


@pytest.mark.parametrize("weight", np.linspace(0.1, 0.9, 9))
def test_the_first_of_two_equally_good_cuts_is_kept_however_they_round(weight):
    X = np.arange(9)[:, None]
    y = [0, 0, 0, 1, 1, 1, 0, 0, 0]
    stump = RandomForestClassifier(criterion="entropy", max_depth=1, **WITHOUT_RANDOMNESS)
    assert stump.fit(X, y, weight).estimators_[0].tree_.threshold[0] == 2.5


@pytest.mark.parametrize("y", [[1, -1, 2], [0, 0, 0]])
def test_poisson_needs_counts(y):
    with pytest.raises(InputError, match="'poisson' needs"):
        RandomForestRegressor(criterion="poisson").fit(np.eye(3), y)


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_categories_are_ordered_by_several_outputs(kind):
    towns = np.arange(600) % 30
    is_high = np.random.default_rng(0).random(30) < 0.5
    X = pd.DataFrame({"town": pd.Categorical(towns)})
    Y = np.column_stack([np.zeros(600, int), is_high[towns]])
    stumps = kind(n_trees=3, max_depth=1, random_state=0).fit(X, Y)
    assert stumps.predict(X).tolist() == Y.tolist()


def test_each_output_has_its_own_classes_and_probabilities():
    X = np.arange(60)[:, None]
    Y = pd.DataFrame({"half": np.repeat(["low", "high"], 30), "third": np.repeat([*"cab"], 20)})
    model = RandomForestClassifier(random_state=0).fit(X, Y)
    halves, thirds = model.predict_proba([[0]])
    assert [classes.tolist() for classes in model.classes_] == [["high", "low"], ["a", "b", "c"]]
    assert halves.tolist() == [[0, 1]]
    assert thirds.tolist() == [[0, 0, 1]]
    assert model.predict([[0], [59]]).tolist() == [["low", "c"], ["high", "b"]]


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", [{0: 1, 1: 9}, {0: 1}]])
def test_class_weights_apply_to_several_outputs(class_weight):
    Y = np.column_stack([np.arange(400) < 40, np.zeros(400)]).astype(int)
    one_leaf = RandomForestClassifier(class_weight=class_weight, random_state=0)
    rare, _ = one_leaf.fit(np.zeros((400, 1)), Y).predict_proba([[0]])
    assert rare[0] == pytest.approx([0.5, 0.5], abs=0.02)


def test_class_weights_of_several_outputs_multiply_the_rows_own():
    Y = [[0, 0], [1, 0], [1, 1]]
    one_leaf = RandomForestClassifier(class_weight=[{0: 1, 1: 2}, {0: 1, 1: 3}], bootstrap=False)
    first, _ = one_leaf.fit(np.zeros((3, 1)), Y, [8, 1, 1]).predict_proba([[0]])
    assert first[0] == pytest.approx([8 / 16, (2 + 6) / 16])


def test_balanced_subsample_weighs_a_row_as_scikit_learn_does():
    _, Y, _ = problem("gini", n_outputs=2, n_rows=150)
    one_leaf = RandomForestClassifier(1, class_weight="balanced_subsample", random_state=0)
    first, _ = one_leaf.fit(np.zeros((150, 1)), Y).predict_proba([[0]])
    drawn = Y[one_leaf.estimators_samples_[0]]
    by_class = np.bincount(drawn[:, 0], compute_sample_weight("balanced", drawn))
    assert first[0] == pytest.approx(by_class / by_class.sum())


def test_the_out_of_bag_score_of_several_estimates_is_their_mean_r2():
    X, Y, weights = problem("squared_error", n_outputs=2, n_rows=150)
    model = RandomForestRegressor(oob_score=True, random_state=0).fit(X, Y, weights)
    scores = [r2_score(Y[:, k], model.oob_prediction_[:, k], sample_weight=weights) for k in (0, 1)]
    assert model.oob_score_ == pytest.approx(np.mean(scores))
    assert model.oob_prediction_.mean(axis=0) == pytest.approx(Y.mean(axis=0), rel=0.1)


def test_the_out_of_bag_score_of_several_labels_needs_them_all_right():
    X, Y, weights = problem("gini", n_outputs=2, n_rows=150)
    Y = Y > 0
    model = RandomForestClassifier(oob_score=True, random_state=0).fit(X, Y, weights)
    predicted = model.oob_decision_function_.argmax(axis=1)
    assert model.oob_score_ == pytest.approx(accuracy_score(Y, predicted, sample_weight=weights))


@pytest.mark.parametrize(
    "keys",
    [{"balanced": True}, {"voting": "hard"}, {"gini": "unweighted"}, {"class_weight": [1, 2]}],
)
def test_what_takes_one_output_is_refused_by_name(keys):
    (name,) = keys
    with pytest.raises(InputError, match=name):
        RandomForestClassifier(**keys).fit(np.eye(2), np.eye(2))


def test_explain_refuses_several_outputs():
    model = RandomForestRegressor(n_trees=1).fit(np.eye(2), np.eye(2))
    with pytest.raises(InputError, match="one output"):
        model.explain(np.eye(2))
