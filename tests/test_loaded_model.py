"""A loaded model in scikit-learn's tools."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from conftest import run
from sklearn import metrics
from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import PartialDependenceDisplay, partial_dependence, permutation_importance
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.svm import SVC
from table_runs import customer_table, in_new_folder, run_estimator

from experiments import load_model
from mlcore import InputError

FRAME = customer_table().dropna()
X = FRAME[["plan", "x"]]  # `plan` is text; the models were fitted with `x` first


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Four loaded models, named for what they predict. "margins" is an SVC: no probabilities."""
    with in_new_folder(tmp_path_factory):
        sizes = pd.cut(FRAME.spend, bins=3, labels=["S", "M", "L"])
        FRAME.assign(size=sizes).to_csv("t.csv", index=False)
        keys = {"data": "t.csv", "features": ["x", "plan"], "n_folds": 2, "seed": 1}
        run("forest", target="y", n_trees=10, **keys)
        run("linear_model", target="spend", **keys)
        run("linear_model", target="size", **keys)
        run_estimator(SVC(), save_model=True, **keys)
        names = ["classes", "numbers", "three classes", "margins"]
        return {name: load_model(run_id) for run_id, name in enumerate(names, start=1)}


def probability_of_yes(model, rows):
    return model.predict_proba(rows)[:, 1]  # the classes are "no" and "yes"


def test_a_model_is_a_classifier_or_a_regressor_that_knows_its_columns(models):
    assert is_classifier(models["classes"])
    assert is_regressor(models["numbers"])
    assert models["numbers"].feature_names_in_.tolist() == ["x", "plan"]
    assert repr(models["numbers"]) == "LoadedModel()"


def test_a_regressor_has_no_classes_and_refuses_probabilities(models):
    assert models["numbers"].classes_ is None
    with pytest.raises(InputError, match="predicts a number"):
        models["numbers"].predict_proba(X)


def test_partial_dependence_on_text_is_the_mean_prediction_with_that_text(models):
    model = models["classes"]
    found = partial_dependence(model, X, ["plan"], categorical_features=["plan"])
    plans = found["grid_values"][0]
    expected = [probability_of_yes(model, X.assign(plan=plan)).mean() for plan in plans]
    assert found["average"][0] == pytest.approx(expected)


def test_partial_dependence_on_a_number_finds_the_tables_slope(models):
    found = partial_dependence(models["numbers"], X, ["x"], grid_resolution=5)
    mean_spends = found["average"][0]
    x_values = found["grid_values"][0]
    slopes = np.diff(mean_spends) / np.diff(x_values)
    assert slopes == pytest.approx(2, abs=0.1)  # the table's `spend` grows as 2 * x


@pytest.mark.parametrize("name", ["classes", "numbers", "three classes", "margins"])
def test_partial_dependence_is_drawn(models, name):
    drawn_class = "L" if name == "three classes" else None
    display = PartialDependenceDisplay.from_estimator(
        models[name],
        X,
        ["x", "plan"],
        categorical_features=["plan"],
        grid_resolution=5,
        target=drawn_class,
    )
    curve_over_x = display.lines_[0, 0]
    _, heights = curve_over_x.get_data()
    plt.close(display.figure_)
    assert heights[-1] > heights[0]


@pytest.mark.parametrize(("name", "target"), [("classes", "y"), ("numbers", "spend")])
def test_permutation_importance_is_zero_for_a_column_that_the_model_ignores(models, name, target):
    rows = X.assign(other=np.arange(len(X)))
    found = permutation_importance(models[name], rows, FRAME[target], n_repeats=2, random_state=0)
    of_plan, of_x, of_other = found.importances_mean
    assert min(of_plan, of_x) > 0.1
    assert of_other == 0


def test_scorers_give_what_their_metrics_give(models):
    forest = models["classes"]
    risks = probability_of_yes(forest, X)
    auc_scorer = metrics.get_scorer("roc_auc")
    assert auc_scorer(forest, X, FRAME.y) == metrics.roc_auc_score(FRAME.y, risks)
    assert auc_scorer(models["margins"], X, FRAME.y) > 0.9
    log_loss = -metrics.get_scorer("neg_log_loss")(forest, X, FRAME.y)
    assert log_loss == pytest.approx(metrics.log_loss(FRAME.y, risks))
    regressor = models["numbers"]
    r2 = metrics.get_scorer("r2")(regressor, X, FRAME.spend)
    assert r2 == regressor.score(X, FRAME.spend)
    assert r2 > 0.9


def test_score_applies_the_sample_weights(models):
    model = models["margins"]
    is_right = model.predict(X) == FRAME.y
    assert model.score(X, FRAME.y) < 1
    assert model.score(X, FRAME.y, sample_weight=is_right) == 1


@pytest.mark.parametrize("wrap", [lambda model: model, FrozenEstimator])
def test_a_fixed_threshold_applies_to_the_saved_model(models, wrap):
    forest = models["classes"]
    cautious = FixedThresholdClassifier(wrap(forest), threshold=0.1).fit(X[:20], FRAME.y[:20])
    is_flagged = cautious.predict(X) == "yes"
    reaches_threshold = probability_of_yes(forest, X) >= 0.1
    assert (is_flagged == reaches_threshold).all()


def test_a_threshold_is_tuned(models):
    tuned = TunedThresholdClassifierCV(models["classes"], cv="prefit", refit=False)
    assert tuned.fit(X, FRAME.y).score(X, FRAME.y) > 0.9


@pytest.mark.parametrize("wrap", [lambda model: model, FrozenEstimator])
@pytest.mark.parametrize("name", ["classes", "margins"])
def test_a_model_can_be_calibrated(models, name, wrap):
    calibrated = CalibratedClassifierCV(wrap(models[name])).fit(X, FRAME.y)
    risks = probability_of_yes(calibrated, X)
    assert metrics.brier_score_loss(FRAME.y == "yes", risks) < 0.08


def test_an_estimator_without_probabilities_has_margins_instead(models):
    model = models["margins"]
    assert not hasattr(model, "predict_proba")
    has_positive_margin = model.decision_function(X) > 0
    is_predicted_yes = model.predict(X) == "yes"
    assert (has_positive_margin == is_predicted_yes).all()
    assert not hasattr(models["classes"], "decision_function")


def test_a_model_can_be_pickled_for_another_process(models):
    copy = pickle.loads(pickle.dumps(models["classes"]))
    assert (copy.predict_proba(X) == models["classes"].predict_proba(X)).all()
