"""The classes that a user's classifier is fitted on, and the margins that it gives them.

A class's label is as the table has it, such as "yes". Its code is its position among the labels.
"""

import numpy as np
import pandas as pd
import pytest
from estimator_twins import TEST, TRAIN, direct_outputs, made_up_dataset, our_fit, our_outputs
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer, recall_score, roc_auc_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC
from table_runs import run_estimator

from mlcore import InputError, metrics

WORDS = ["no", "yes"]
# A table orders these labels as numbers. As text, "010" would come first.
UNSORTED_AS_TEXT = ["02", "010"]


def search_for(scoring, **parameters):
    """A grid search whose winner depends on which class `scoring` takes as positive."""
    grid = {"strategy": ["stratified", "most_frequent", "uniform"]}
    return GridSearchCV(DummyClassifier(random_state=0, **parameters), grid, scoring=scoring, cv=2)


def predicted_labels(estimator, data):
    model = our_fit(estimator, data)
    X = data.X[TEST]
    codes = model.classify(X, model.predict(X))
    return [data.labels[code] for code in codes]


@pytest.mark.parametrize("labels", [[1, 2], [-1, 0], WORDS, UNSORTED_AS_TEXT], ids=str)
@pytest.mark.parametrize(
    "make_estimator",
    [
        lambda label: DummyClassifier(strategy="constant", constant=label),
        lambda label: FixedThresholdClassifier(
            LogisticRegression(), threshold=0.9, pos_label=label
        ),
        lambda label: TunedThresholdClassifierCV(
            LogisticRegression(), scoring=make_scorer(f1_score, pos_label=label), cv=2
        ),
    ],
    ids=["constant", "fixed threshold", "tuned threshold"],
)
def test_a_parameter_names_the_same_class_as_in_sklearn(make_estimator, labels):
    data = made_up_dataset(labels)
    training_labels = np.array(labels)[data.y[TRAIN]]
    direct = make_estimator(labels[0]).fit(data.X[TRAIN], training_labels)
    ours = predicted_labels(make_estimator(labels[0]), data)
    assert ours == direct.predict(data.X[TEST]).tolist()


@pytest.mark.parametrize("labels", [[1, 2], WORDS, UNSORTED_AS_TEXT], ids=str)
def test_a_search_scores_the_label_that_its_scoring_function_names(labels):
    def recall(model, X, y):
        return recall_score(y, model.predict(X), pos_label=labels[0])

    data = made_up_dataset(labels)
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=recall, cv=2)
    ours = our_fit(search, data).estimator
    training_labels = np.array(labels)[data.y[TRAIN]]
    search.fit(data.X[TRAIN], training_labels)
    assert ours.best_score_ == pytest.approx(search.best_score_)


@pytest.mark.parametrize("labels", [[1, 2], WORDS], ids=str)
def test_class_weights_in_a_grid_name_a_label(labels):
    heavy_label = labels[0]
    search = GridSearchCV(LogisticRegression(), {"class_weight": [{heavy_label: 1e6}]}, cv=2)
    predicted = pd.Series(predicted_labels(search, made_up_dataset(labels)))
    shares = predicted.value_counts(normalize=True)
    assert shares[heavy_label] > 0.9


def test_a_users_own_classifier_sees_the_labels():
    fitted = our_fit(LogisticRegression(), made_up_dataset(WORDS)).estimator
    assert fitted.classes_.tolist() == WORDS


@pytest.mark.parametrize("labels", [WORDS, UNSORTED_AS_TEXT, [0.5, 1.5], [3, 7]], ids=str)
def test_a_seeded_guesser_gives_the_same_outputs_as_when_fitted_on_codes(labels):
    data = made_up_dataset(labels)
    guesser = DummyClassifier(strategy="stratified", random_state=0)
    assert our_outputs(guesser, data) == pytest.approx(direct_outputs(guesser, data))


def test_labels_and_codes_give_the_same_outputs_to_the_last_digit():
    estimator = make_pipeline(StandardScaler(), LogisticRegression())
    on_codes = our_outputs(estimator, made_up_dataset([0, 1], plan_is_categorical=True))
    on_labels = our_outputs(estimator, made_up_dataset(WORDS, plan_is_categorical=True))
    assert on_labels.tolist() == on_codes.tolist()


class PredictsCodes(NearestCentroid):
    def predict(self, X):
        return self.classes_.searchsorted(super().predict(X))


@pytest.mark.parametrize(
    ("estimator", "labels"),
    [(PredictsCodes(), WORDS), (PredictsCodes(), [1, 2]), (LabelSpreading(), [-1, 1])],
    ids=["predicts codes for words", "predicts codes for numbers", "takes -1 for unlabelled"],
)
def test_a_classifier_that_silently_mishandles_labels_is_fitted_on_codes(estimator, labels):
    data = made_up_dataset(labels)
    codes = estimator.fit(data.X[TRAIN], data.y[TRAIN]).predict(data.X[TEST])
    assert predicted_labels(estimator, data) == [labels[code] for code in codes]


def test_the_scorer_named_f1_takes_the_second_of_two_word_labels_as_positive():
    data = made_up_dataset(WORDS)
    search = search_for("f1")
    ours = our_fit(search, data).estimator
    search.fit(data.X[TRAIN], data.y[TRAIN])  # on codes, so "f1" scores the code 1
    assert ours.best_score_ == pytest.approx(search.best_score_)


def test_a_parameter_can_name_a_class_by_its_code_if_the_labels_are_words():
    constant = DummyClassifier(strategy="constant", constant=1)
    assert set(predicted_labels(constant, made_up_dataset(WORDS))) == {"yes"}


def test_a_number_is_not_taken_for_a_code_if_a_text_label_has_that_numeric_value():
    # Taken for a code, 1 would mean "02", though the user must have meant "01".
    with pytest.raises(ValueError, match="constant"):
        our_fit(DummyClassifier(strategy="constant", constant=1), made_up_dataset(["01", "02"]))


def test_naming_a_label_is_refused_if_the_scorer_needs_codes():
    with pytest.raises(InputError, match="scoring='f1' does not take the labels"):
        our_fit(search_for("f1", constant="yes"), made_up_dataset(WORDS))


@pytest.mark.parametrize(
    "estimator",
    [LogisticRegression(class_weight={1.5: 2}), search_for(make_scorer(f1_score, pos_label=1.5))],
    ids=["class_weight", "scorer"],
)
def test_naming_a_fractional_label_is_refused(estimator):
    with pytest.raises(InputError, match="no fractions as classes"):
        our_fit(estimator, made_up_dataset([0.5, 1.5]))


@pytest.fixture
def booster():
    return pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, n_jobs=1, random_state=0)


@pytest.mark.parametrize("labels", [[1, 2], WORDS, [0.5, 1.5, 2.5]], ids=str)
def test_xgboost_is_fitted_on_codes(booster, labels):
    data = made_up_dataset(labels)
    assert our_outputs(booster, data) == pytest.approx(direct_outputs(booster, data))


def test_xgboost_can_win_a_search_if_the_labels_are_words(booster):
    pipeline = Pipeline([("model", DummyClassifier())])
    search = GridSearchCV(pipeline, {"model": [DummyClassifier(), booster]}, cv=2)
    # If the search were fitted on words, XGBoost would fail and the dummy would quietly win.
    fitted = our_fit(search, made_up_dataset(WORDS)).estimator
    assert fitted.best_index_ == 1


def test_xgboost_is_refused_inside_a_wrapper_that_names_a_label(booster):
    # XGBoost needs codes, but in a fit on codes, `pos_label=1` would mean the label 2.
    with pytest.raises(ValueError, match="pos_label names a class"):
        our_fit(FixedThresholdClassifier(booster, pos_label=1), made_up_dataset([1, 2]))


@pytest.mark.parametrize("kind", ["logistic", "xgboost"])
def test_a_class_that_training_lacks_gets_no_probability(request, kind):
    estimator = request.getfixturevalue("booster") if kind == "xgboost" else LogisticRegression()
    data = made_up_dataset(["a", "b", "c"])
    rows_without_b = np.flatnonzero(data.y != 1)
    model = our_fit(estimator, data, rows=rows_without_b)
    probabilities = model.predict(data.X)
    assert probabilities.any(axis=0).tolist() == [True, False, True]


@pytest.mark.parametrize("n_classes", [3, 4])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda svm: svm,
        lambda svm: make_pipeline(StandardScaler(), svm),
        lambda svm: GridSearchCV(Pipeline([("svm", SVC())]), {"svm": [svm]}, cv=2),
        lambda svm: BaggingClassifier(svm, n_estimators=3, random_state=0),
        lambda svm: StackingClassifier([("svm", SVC(decision_function_shape="ovo"))], svm, cv=2),
    ],
    ids=["alone", "pipeline", "search", "bagging", "stacking"],
)
def test_one_versus_one_margins_give_sklearns_auc(wrap, n_classes):
    data = made_up_dataset(list("abcd"[:n_classes]))
    actual = data.y[TEST]
    outputs = our_outputs(wrap(SVC(decision_function_shape="ovo")), data)
    predicted = outputs.argmax(axis=1)
    scores = metrics.classification_scores(actual, outputs, predicted=predicted)

    direct = wrap(SVC()).fit(data.X[TRAIN], data.y[TRAIN])
    probabilities_or_margins = getattr(direct, "predict_proba", direct.decision_function)
    one_hot = np.eye(n_classes)[actual]
    expected = roc_auc_score(one_hot, probabilities_or_margins(data.X[TEST]))
    assert scores["roc_auc"] == pytest.approx(expected)


def write_table_with_target(values):
    x = np.random.default_rng(0).normal(size=len(values))
    pd.DataFrame({"x": x, "y": values}).to_csv("t.csv", index=False)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.arange(15) / 4, id="a few fractions that never repeat"),
        pytest.param(np.arange(1_500) / 4, id="too many fractions to read as classes"),
        pytest.param(np.arange(100), id="many whole numbers that never repeat"),
        pytest.param(np.arange(300) % 30 / 4, id="many fractions that repeat"),
    ],
)
def test_a_classifier_with_a_continuous_target_is_refused(values):
    write_table_with_target(values)
    with pytest.raises(InputError, match="'y' is continuous.*Use a regressor"):
        run_estimator(DummyClassifier())


@pytest.mark.parametrize(
    ("values", "task"),
    [
        pytest.param(np.arange(60) % 3 + 0.5, "auto", id="a few fractions that repeat"),
        pytest.param(np.arange(260) % 26, "auto", id="many whole numbers that repeat"),
        pytest.param(np.arange(300) % 30 / 4, "classification", id="many fractions, on request"),
    ],
)
def test_numbers_can_still_be_classes(values, task):
    write_table_with_target(values)
    done = run_estimator(DummyClassifier(), task=task, baselines=None)
    assert done.info["result_name"] == "accuracy"
