"""Our forests give their trees as scikit-learn's, so tools made for scikit-learn can read them."""

import pickle
import warnings
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from conftest import skip_or_fail
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, export_text, plot_tree

from mlcore import InputError, RandomForestClassifier, RandomForestRegressor, Ridge

# The iris table's values have one decimal, so many of them lie exactly on a threshold.
X, SPECIES = load_iris(return_X_y=True)
# A target for regression.
SIZE = X.sum(axis=1) + np.random.default_rng(0).normal(size=len(X))


def classifier(**keys):
    return RandomForestClassifier(n_trees=10, random_state=0, **keys)


def regressor(**keys):
    return RandomForestRegressor(n_trees=10, random_state=0, **keys)


def with_gaps(table):
    is_missing = np.random.default_rng(0).random(table.shape) < 0.1
    return np.where(is_missing, np.nan, table)


def installed(name):
    try:
        return import_module(name)
    except ImportError:
        skip_or_fail(f"{name} is not installed")


TABLES = {
    "decimals": X,
    "float32": X.astype(np.float32),
    "mixed": np.column_stack([X[:, :2].astype(np.float32), X[:, 2:]]),
    "gaps": with_gaps(X),
    "scaled": (X - X.mean(axis=0)) / X.std(axis=0),
}


def assert_same_leaves(model, table):
    their_leaves = np.column_stack([tree.apply(table) for tree in model.estimators_])
    assert their_leaves.tolist() == model.apply(table).tolist()


@pytest.mark.parametrize("name", TABLES)
def test_each_tree_sends_a_training_row_to_the_same_leaf(name):
    assert_same_leaves(regressor().fit(TABLES[name], SIZE), TABLES[name])


def test_a_large_forest_keeps_more_of_a_columns_values(monkeypatch):
    """To choose its float32 thresholds, a forest keeps the distinct values of some columns.

    A kept column has no more values than FEW_VALUES or the forest's number of nodes per feature,
    whichever is larger. With FEW_VALUES at 1, only the second limit admits these columns.
    """
    monkeypatch.setattr("mlcore.estimators.float32.FEW_VALUES", 1)
    scaled = TABLES["scaled"]
    assert_same_leaves(regressor().fit(scaled, SIZE), scaled)


@pytest.mark.parametrize("n_repeats", [1, 2])
@pytest.mark.parametrize("dtype", [float, np.float32])
def test_each_tree_sends_a_new_decimal_to_the_same_leaf(dtype, n_repeats):
    """The forest is fitted to even tenths, so odd tenths lie right on its thresholds."""
    tenths = (np.arange(200) / 10).astype(dtype)[:, None]
    even_tenths = tenths[::2].repeat(n_repeats, axis=0)
    model = regressor().fit(even_tenths, even_tenths[:, 0])
    assert_same_leaves(model, tenths)


@pytest.mark.parametrize("keys", [{}, {"max_depth": 2}, {"max_depth": 2, "voting": "hard"}])
def test_the_mean_of_the_trees_is_the_forests_probability(keys):
    model = classifier(**keys).fit(X, SPECIES)
    mean = np.mean([tree.predict_proba(X) for tree in model], axis=0)
    assert mean == pytest.approx(model.predict_proba(X))


def test_a_tree_has_scikit_learns_class_and_is_built_once():
    model = classifier().fit(X, SPECIES)
    assert type(model.estimators_[-1]) is DecisionTreeClassifier
    assert model[9] is model.estimators_[-1]
    assert model[1:3] == [model[1], model[2]]


def test_a_tree_knows_its_depth():
    assert classifier(max_depth=3).fit(X, SPECIES)[0].get_depth() == 3


def test_a_tree_has_the_forests_parameters():
    model = classifier(criterion="log_loss", min_samples_leaf=0.1, ccp_alpha=0.01).fit(X, SPECIES)
    expected = {
        "criterion": "entropy",  # another name for log_loss
        "min_samples_leaf": 15,  # a tenth of the 150 rows
        "ccp_alpha": 0.01,
        "max_features": 2,  # the square root of the 4 features
    }
    for tree in (model[0], model.estimator_):
        params = tree.get_params()
        assert {name: params[name] for name in expected} == expected


@pytest.mark.parametrize("limit", [{"min_size": 9}, {"min_samples_split": 10}])
def test_a_tree_has_the_smallest_size_to_split_under_either_name(limit):
    model = classifier(**limit).fit(X, SPECIES)
    assert model[0].min_samples_split == 10


def test_a_tree_can_be_printed_and_drawn():
    petal_length = X[:, 2:3]
    model = classifier(max_depth=1, split_type="all", bootstrap=False).fit(petal_length, SPECIES)
    stump = model[0]
    assert "length <= 2.45" in export_text(stump, feature_names=["length"])
    canvas = FigureCanvasAgg(Figure())
    root, *_ = plot_tree(stump, ax=canvas.figure.subplots())
    assert "gini = 0.667\nsamples = 150\nvalue = [50, 50, 50]" in root.get_text()


def test_a_trees_sample_is_what_its_root_holds():
    n_draws = 70
    root = 0
    weights = np.arange(len(X)) % 3
    model = classifier(max_samples=n_draws).fit(X, SPECIES, weights)
    for tree, sample in zip(model, model.estimators_samples_, strict=True):
        assert weights[sample].all()  # no row of weight 0 is drawn
        assert tree.tree_.n_node_samples[root] == len(set(sample))
        class_shares = tree.tree_.value[root, 0]  # the axes are (nodes, outputs, classes)
        assert class_shares * n_draws == pytest.approx(np.bincount(SPECIES[sample]))


def test_decision_path_is_scikit_learns():
    table = with_gaps(X)
    model = classifier().fit(table, SPECIES)
    visited_nodes, tree_starts = model.decision_path(table)
    their_visited_nodes, their_tree_starts = model.to_sklearn().decision_path(table)
    assert visited_nodes.toarray().tolist() == their_visited_nodes.toarray().tolist()
    assert tree_starts.tolist() == their_tree_starts.tolist()


def test_to_sklearn_gives_a_scikit_learn_forest_with_our_labels_and_columns():
    columns = ["a", "b", "c", "d"]
    frame = pd.DataFrame(X, columns=columns)
    labels = np.array(["z", "y", "x"])[SPECIES]
    model = classifier().fit(frame, labels)
    theirs = model.to_sklearn()
    assert type(theirs) is ensemble.RandomForestClassifier
    assert theirs.feature_names_in_.tolist() == columns
    assert theirs.predict(frame).tolist() == model.predict(frame).tolist()


@pytest.mark.parametrize("name", ["decimals", "gaps", "scaled"])
def test_the_shap_package_agrees_with_explain_for_a_regressor(name):
    table = TABLES[name]
    model = regressor().fit(table, SIZE)
    explainer = installed("shap").TreeExplainer(model)
    ours = model.explain(table)
    assert explainer.expected_value == pytest.approx(ours["base"][0])
    effects = ours.drop(columns="base")
    assert explainer.shap_values(table) == pytest.approx(effects.to_numpy(), abs=1e-9)


def test_the_shap_package_agrees_with_explain_for_a_classifier():
    model = classifier(max_depth=4).fit(X, SPECIES)
    by_class = installed("shap").TreeExplainer(model).shap_values(X)  # (rows, features, classes)
    of_predicted_class = by_class[np.arange(len(X)), :, model.predict(X)]
    ours = model.explain(X).drop(columns="base")
    assert of_predicted_class == pytest.approx(ours.to_numpy(), abs=1e-9)


def test_an_onnx_export_predicts_as_the_forest_does():
    model = classifier(max_depth=4).fit(X, SPECIES)
    rows = X.astype(np.float32)
    exported = installed("skl2onnx").to_onnx(model.to_sklearn(), rows, options={"zipmap": False})
    session = installed("onnxruntime").InferenceSession(exported.SerializeToString())
    _labels, probabilities = session.run(None, {"X": rows})  # None asks for all outputs
    assert probabilities == pytest.approx(model.predict_proba(X), abs=1e-6)


def test_partial_dependence_uses_the_exact_method_by_default():
    model = regressor().fit(X, SIZE)
    exact = partial_dependence(model, X, features=[0], grid_resolution=3, method="brute")
    default = partial_dependence(model, X, features=[0], grid_resolution=3)
    assert default["average"].tolist() == exact["average"].tolist()


def test_a_forest_with_categories_refuses_to_give_trees_but_gives_a_decision_path():
    frame = pd.DataFrame({"size": SIZE, "species": pd.Categorical(SPECIES)})
    model = regressor(max_depth=1).fit(frame, X[:, 0])
    with pytest.raises(InputError, match=r"cannot split categories.*\['species'\]"):
        model.estimators_[0]
    visited_nodes, _ = model.decision_path(frame)
    nodes_on_a_path = 2  # the root and a leaf
    assert visited_nodes.sum() == nodes_on_a_path * len(model) * len(frame)


def test_there_is_a_warning_if_class_weight_makes_leaf_votes_unequal():
    model = classifier(class_weight=[1, 5, 1], max_depth=4).fit(X, SPECIES)
    with pytest.warns(UserWarning, match="class_weight gives"):
        tree = model[0]
    total_of_each_node = tree.tree_.value.sum(axis=2)  # over the classes
    assert total_of_each_node == pytest.approx(1)


def test_a_column_too_fine_for_float32_is_warned_of():
    unix_times = 1.7e9 + np.arange(len(X))  # at this size, float32 has steps of 128
    frame = pd.DataFrame({"size": SIZE, "second": unix_times})
    model = regressor().fit(frame, X[:, 0])
    with pytest.warns(UserWarning, match="'second' needs more digits"):
        model[0]


@pytest.mark.parametrize("table", [with_gaps(X), X.astype(np.float32)])
def test_an_ordinary_forest_gives_its_trees_without_a_warning(table):
    model = classifier().fit(table, SPECIES)
    with warnings.catch_warnings(action="error"):
        assert len(list(model)) == 10


def test_the_trees_cannot_be_replaced():
    model = regressor().fit(X, SIZE)
    with pytest.raises(AttributeError, match="estimators_"):
        model.estimators_ = model.estimators_[:5]


def test_a_refit_gives_new_trees():
    model = regressor(max_depth=1).fit(X, SIZE)
    old_trees = model.estimators_
    model.set_params(max_depth=2).fit(X, SIZE)
    assert model[0].get_depth() == 2
    assert old_trees[0].get_depth() == 1


def test_a_pickle_keeps_our_trees_but_not_their_scikit_learn_copies():
    model = regressor().fit(X, SIZE)
    before = pickle.dumps(model)
    impurities = model[0].tree_.impurity.tolist()  # `model[0]` builds scikit-learn's copy
    assert len(pickle.dumps(model)) == len(before)
    assert pickle.loads(before)[0].tree_.impurity.tolist() == impurities


def test_a_pickle_does_not_grow_with_the_rows():
    def pickled_size(n_rows):
        table = np.arange(n_rows)[:, None] // 2  # one column, with each value twice
        model = regressor(max_depth=1).fit(table, table[:, 0])
        return len(pickle.dumps(model))

    assert pickled_size(n_rows=20_000) < 1.1 * pickled_size(n_rows=20)


@pytest.mark.parametrize("name", ["estimators_", "estimators_samples_", "feature_importances_"])
def test_before_a_fit_there_is_nothing_to_ask_for(name):
    with pytest.raises(NotFittedError):
        getattr(classifier(), name)


def test_an_unfitted_forest_is_truthy_and_is_not_taken_for_a_list():
    """A forest has a length and items, so `or` and NumPy could treat it as a sequence."""
    forest = regressor()
    assert (forest or Ridge()) is forest
    search = GridSearchCV(Pipeline([("model", Ridge())]), {"model": [forest, clone(forest)]}, cv=2)
    assert search.fit(X, SIZE).cv_results_["param_model"][0] is forest


def test_arrays_and_frames_hold_a_forest_as_one_object():
    model = regressor().fit(X, SIZE)
    assert np.array([model, model], dtype=object).tolist() == [model, model]
    frame = pd.DataFrame({"seed": [1, 2]}).assign(model=model)
    assert frame["model"].tolist() == [model, model]


@pytest.fixture
def old_forest():
    """An unpickled forest with only the attributes that forests had at commit 6493d00."""
    model = regressor().fit(X, SIZE)
    old_attributes = [
        "_categories",
        "_forest",
        "bootstrap",
        "criterion",
        "feature_importances_",
        "max_depth",
        "max_features",
        "max_samples",
        "min_samples_leaf",
        "min_samples_split",
        "min_size",
        "n_estimators",
        "n_features_in_",
        "n_jobs",
        "n_trees",
        "oob_score",
        "random_state",
        "sample_size",
        "split_type",
    ]
    model.__dict__ = {name: vars(model)[name] for name in old_attributes}
    return pickle.loads(pickle.dumps(model))


def test_an_old_pickle_predicts_and_refits(old_forest):
    expected = regressor().fit(X, SIZE).predict(X).tolist()
    assert old_forest.predict(X).tolist() == expected
    assert old_forest.fit(X, SIZE).predict(X).tolist() == expected


def test_an_old_pickle_says_why_it_has_no_trees(old_forest):
    with pytest.raises(AttributeError, match="fit it again"):
        old_forest[0]
