"""The forest with scikit-learn's split criteria, limits on growth, and several outputs.

Its trees are compared with scikit-learn's, and with those of a naive implementation.
"""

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


def forest_type_for(criterion):
    has_classes = criterion in ("gini", "entropy")
    return RandomForestClassifier if has_classes else RandomForestRegressor


def problem(criterion, n_outputs, n_rows):
    """X, Y (n_rows, n_outputs), and weights that leave no two different cuts equally good."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 2)).astype(np.float32)
    noisy = X @ random.normal(size=(2, n_outputs)) + random.normal(size=(n_rows, n_outputs))
    if forest_type_for(criterion) is RandomForestClassifier:
        Y = np.digitize(noisy, [-0.5, 0.5])
    else:
        Y = 3 * noisy.clip(min=-1) + 3  # some are 0, which matters to Poisson deviance
    # These multiples of 2**-17 add up without rounding. If sums of weights were rounded,
    # scikit-learn would treat some pure nodes as impure.
    weights = random.integers(2**17, 2**20, size=n_rows) / 2**17
    return X, Y, weights


def leaves_of(model, X):
    """Each leaf's rows in the first tree, as a set of sets."""
    leaves = model.apply(X)[:, 0]
    rows_by_leaf = [np.flatnonzero(leaves == leaf) for leaf in set(leaves)]
    return {frozenset(rows.tolist()) for rows in rows_by_leaf}


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("criterion", CRITERIA)
class TestOneTreeWithoutRandomness:
    def test_it_equals_the_naive_tree(self, criterion, n_outputs, limits):
        X, Y, weights = problem(criterion, n_outputs, n_rows=24)
        X[::7, 0] = np.nan
        model = forest_type_for(criterion)(criterion=criterion, **WITHOUT_RANDOMNESS, **limits)
        model.fit(X, Y.squeeze(), weights)
        assert leaves_of(model, X) == NaiveTree(X, Y, weights, criterion, **limits).leaves()

    def test_it_equals_scikit_learns_tree(self, criterion, n_outputs, limits):
        X, Y, weights = problem(criterion, n_outputs, n_rows=150)
        our_type = forest_type_for(criterion)
        their_type = getattr(ensemble, our_type.__name__)
        keys = {"criterion": criterion, "max_depth": 4, **WITHOUT_RANDOMNESS, **limits}
        ours = our_type(**keys).fit(X, Y.squeeze(), weights)
        theirs = their_type(**keys).fit(X, Y.squeeze(), weights)
        assert leaves_of(ours, X) == leaves_of(theirs, X)
        assert ours.predict(X) == pytest.approx(theirs.predict(X))
        assert nodes_by_weight(ours) == pytest.approx(nodes_by_weight(theirs), abs=1e-9)


def nodes_by_weight(model):
    """A row of statistics for each node of the first tree, in ascending order of weight."""
    tree = model.estimators_[0].tree_
    values = tree.value.reshape(tree.node_count, -1)
    weights = tree.weighted_n_node_samples
    nodes = np.column_stack([weights, tree.n_node_samples, tree.impurity, values])
    return nodes[weights.argsort()]


@pytest.mark.parametrize("limits", [limits for limits in LIMITS if limits], ids=str)
@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_limit_gives_a_tree_fewer_leaves(criterion, limits):
    X, Y, weights = problem(criterion, n_outputs=2, n_rows=24)
    model = forest_type_for(criterion)(criterion=criterion, **WITHOUT_RANDOMNESS)
    model.fit(X, Y, weights)
    n_without_limits = len(leaves_of(model, X))
    model.set_params(**limits).fit(X, Y, weights)
    n_with_limits = len(leaves_of(model, X))
    assert 1 < n_with_limits < n_without_limits


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_bootstraps_draws_count_as_weights(criterion):
    X, Y, _ = problem(criterion, n_outputs=2, n_rows=150)
    keys = {"criterion": criterion, "max_leaf_nodes": 5, **WITHOUT_RANDOMNESS}
    with_bootstrap = keys | {"bootstrap": True}
    drawn = forest_type_for(criterion)(**with_bootstrap).fit(X, Y)
    counts = np.bincount(drawn.estimators_samples_[0], minlength=len(X))
    weighted = forest_type_for(criterion)(**keys).fit(X, Y, sample_weight=counts)
    assert nodes_by_weight(drawn) == pytest.approx(nodes_by_weight(weighted))


@pytest.mark.parametrize("keys", [{"class_weight": [1, 5, 2]}, {"voting": "hard"}], ids=str)
def test_a_pruned_leaf_votes_like_a_leaf_that_was_never_split(keys):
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
    forest_type = forest_type_for(criterion)
    model = forest_type(n_trees=20, criterion=criterion, ccp_alpha=0.005, random_state=0)
    on_one_thread = model.set_params(n_jobs=1).fit(X, Y).apply(X)
    on_three_threads = model.set_params(n_jobs=3).fit(X, Y).apply(X)
    assert on_three_threads.tolist() == on_one_thread.tolist()


def test_a_large_offset_in_the_outputs_changes_no_leaf():
    X, Y, _ = problem("squared_error", n_outputs=2, n_rows=150)
    model = RandomForestRegressor(max_depth=3, **WITHOUT_RANDOMNESS)
    with_offset = leaves_of(model.fit(X, Y + 1e9), X)
    without_offset = leaves_of(model.fit(X, Y), X)
    assert with_offset == without_offset


def test_poisson_finds_small_differences_between_large_counts():
    X = np.arange(100)[:, None]
    y = np.where(X[:, 0] >= 70, 1e6 + 1, 1e6)
    stump = RandomForestRegressor(criterion="poisson", max_depth=1, **WITHOUT_RANDOMNESS).fit(X, y)
    assert stump.estimators_[0].tree_.threshold[0] == 69.5


@pytest.mark.parametrize("weight", np.linspace(0.1, 0.9, 9))
def test_the_first_of_two_equally_good_cuts_is_kept_despite_rounding_errors(weight):
    X = np.arange(9)[:, None]
    y = [0, 0, 0, 1, 1, 1, 0, 0, 0]  # the cuts at 2.5 and 5.5 are equally good
    stump = RandomForestClassifier(criterion="entropy", max_depth=1, **WITHOUT_RANDOMNESS)
    stump.fit(X, y, sample_weight=weight)
    assert stump.estimators_[0].tree_.threshold[0] == 2.5


@pytest.mark.parametrize("y", [[1, -1, 2], [0, 0, 0]])
def test_poisson_needs_counts(y):
    with pytest.raises(InputError, match="'poisson' needs"):
        RandomForestRegressor(criterion="poisson").fit(np.eye(3), y)


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
def test_categories_are_ordered_by_several_outputs(kind):
    towns = np.arange(600) % 30
    is_high = np.random.default_rng(0).random(30) < 0.5
    X = pd.DataFrame({"town": pd.Categorical(towns)})
    # The first output is constant, so only the second can put the towns in order.
    Y = np.column_stack([np.zeros(600, int), is_high[towns]])
    stumps = kind(n_trees=3, max_depth=1, random_state=0).fit(X, Y)
    assert stumps.predict(X).tolist() == Y.tolist()


def test_each_output_has_its_own_classes_and_probabilities():
    X = np.arange(60)[:, None]
    half = np.repeat(["low", "high"], 30)
    third = np.repeat(["c", "a", "b"], 20)
    Y = pd.DataFrame({"half": half, "third": third})
    model = RandomForestClassifier(random_state=0).fit(X, Y)
    halves, thirds = model.predict_proba([[0]])
    assert [classes.tolist() for classes in model.classes_] == [["high", "low"], ["a", "b", "c"]]
    assert halves.tolist() == [[0, 1]]
    assert thirds.tolist() == [[0, 0, 1]]
    assert model.predict([[0], [59]]).tolist() == [["low", "c"], ["high", "b"]]


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", [{0: 1, 1: 9}, {0: 1}]])
def test_class_weights_apply_to_several_outputs(class_weight):
    is_rare = np.arange(400) < 40  # a ratio of 1:9, which each `class_weight` evens out
    Y = np.column_stack([is_rare, np.zeros(400)]).astype(int)
    model = RandomForestClassifier(class_weight=class_weight, random_state=0)
    assert class_shares_of_first_output(model, Y) == pytest.approx([0.5, 0.5], abs=0.02)


def class_shares_of_first_output(model, Y, sample_weight=None):
    """The first output's class probabilities, from a forest whose trees are single leaves."""
    constant_feature = np.zeros((len(Y), 1))
    model.fit(constant_feature, Y, sample_weight)
    of_first_output, _ = model.predict_proba([[0]])
    return of_first_output[0]


def test_class_weights_of_several_outputs_multiply_the_sample_weights():
    Y = [[0, 0], [1, 0], [1, 1]]
    model = RandomForestClassifier(class_weight=[{0: 1, 1: 2}, {0: 1, 1: 3}], bootstrap=False)
    shares = class_shares_of_first_output(model, Y, sample_weight=[8, 1, 1])
    # A row weighs its sample weight times the weights of its two classes:
    # 8 × 1 × 1 = 8, 1 × 2 × 1 = 2 and 1 × 2 × 3 = 6, which is 16 in all.
    assert shares == pytest.approx([8 / 16, (2 + 6) / 16])


def test_balanced_subsample_weighs_a_row_as_scikit_learn_does():
    _, Y, _ = problem("gini", n_outputs=2, n_rows=150)
    model = RandomForestClassifier(n_trees=1, class_weight="balanced_subsample", random_state=0)
    shares = class_shares_of_first_output(model, Y)
    drawn = Y[model.estimators_samples_[0]]
    row_weights = compute_sample_weight("balanced", drawn)
    weight_by_class = np.bincount(drawn[:, 0], weights=row_weights)
    assert shares == pytest.approx(weight_by_class / weight_by_class.sum())


def test_the_out_of_bag_score_of_several_numeric_outputs_is_their_mean_r2():
    X, Y, weights = problem("squared_error", n_outputs=2, n_rows=150)
    model = RandomForestRegressor(oob_score=True, random_state=0).fit(X, Y, weights)
    scores = [
        r2_score(Y[:, output], model.oob_prediction_[:, output], sample_weight=weights)
        for output in (0, 1)
    ]
    assert model.oob_score_ == pytest.approx(np.mean(scores))
    assert model.oob_prediction_.mean(axis=0) == pytest.approx(Y.mean(axis=0), rel=0.1)


def test_the_out_of_bag_accuracy_counts_a_row_only_if_all_its_labels_are_correct():
    X, Y, weights = problem("gini", n_outputs=2, n_rows=150)
    Y = Y > 0
    model = RandomForestClassifier(oob_score=True, random_state=0).fit(X, Y, weights)
    probabilities = model.oob_decision_function_  # (n_rows, n_classes, n_outputs)
    predicted = probabilities.argmax(axis=1)
    assert model.oob_score_ == pytest.approx(accuracy_score(Y, predicted, sample_weight=weights))


@pytest.mark.parametrize(
    "keys",
    [{"balanced": True}, {"voting": "hard"}, {"gini": "unweighted"}, {"class_weight": [1, 2]}],
)
def test_a_setting_that_cannot_handle_several_outputs_is_refused_by_name(keys):
    (name,) = keys
    with pytest.raises(InputError, match=name):
        RandomForestClassifier(**keys).fit(np.eye(2), np.eye(2))


def test_explain_refuses_several_outputs():
    model = RandomForestRegressor(n_trees=1).fit(np.eye(2), np.eye(2))
    with pytest.raises(InputError, match="one output"):
        model.explain(np.eye(2))
