"""Scores, checked against scikit-learn's and SciPy's."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from mlcore import metrics, score_names

LOWER_IS_BETTER = [
    "mse",
    "rmse",
    "mae",
    "test_mse",
    "log_loss",
    "brier",
    "mape",
    "MSE",
    "valLoss",
    "logloss",
    "top5_error",
    "loss/val",
]
HIGHER_IS_BETTER = [
    *(name for name in metrics.CLASSIFICATION_SCORES if name not in ("log_loss", "brier")),
    "r2",
    "result",
    "neg_mean_squared_error",
    "cherry",  # has "err" inside, but not as a word
    "",
]


def one_hot(classes, n_classes):
    """A row of probabilities per entry of `classes`, with 1 for that class and 0 for the rest."""
    return np.eye(n_classes)[classes]


def noisy_predictions(n_classes, seed):
    """Actual classes, and probabilities that favour the actual class and have many ties."""
    random = np.random.default_rng(seed)
    actual = random.integers(n_classes, size=300)
    random_votes = random.integers(1, 5, size=(300, n_classes))
    votes = random_votes + 2 * one_hot(actual, n_classes)
    return actual, votes / votes.sum(axis=1, keepdims=True)


def scikit_learns_scores(actual, probabilities):
    n_classes = probabilities.shape[1]
    predicted = probabilities.argmax(axis=1)
    recalls = reference.recall_score(actual, predicted, average=None)
    specificities = [
        reference.recall_score(actual != code, predicted != code) for code in range(n_classes)
    ]
    if n_classes == 2:
        average = "binary"
        specificity = specificities[1]
        y_score = probabilities[:, 1]
    else:
        average = "macro"
        specificity = np.mean(specificities)
        y_score = probabilities
    return {
        "accuracy": reference.accuracy_score(actual, predicted),
        "kappa": reference.cohen_kappa_score(actual, predicted),
        "precision": reference.precision_score(actual, predicted, average=average),
        "recall": reference.recall_score(actual, predicted, average=average),
        "specificity": specificity,
        "f1": reference.f1_score(actual, predicted, average=average),
        "g_mean": recalls.prod() ** (1 / n_classes),
        "balanced_accuracy": reference.balanced_accuracy_score(actual, predicted),
        "log_loss": reference.log_loss(actual, probabilities),
        "brier": reference.brier_score_loss(actual, probabilities),
        "average_precision": reference.average_precision_score(actual, y_score),
        "roc_auc": reference.roc_auc_score(actual, y_score, multi_class="ovr"),
    }


@pytest.mark.parametrize("n_classes", [2, 3, 6])
@pytest.mark.parametrize("seed", range(3))
def test_classification_scores_equal_scikit_learns(n_classes, seed):
    actual, probabilities = noisy_predictions(n_classes, seed)
    scores = metrics.classification_scores(actual, probabilities)
    assert scores == pytest.approx(scikit_learns_scores(actual, probabilities), rel=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3, 6])
@pytest.mark.parametrize("seed", range(3))
def test_the_confusion_matrix_equals_scikit_learns(n_classes, seed):
    actual, probabilities = noisy_predictions(n_classes, seed)
    predicted = probabilities.argmax(axis=1)
    confusion = metrics.confusion_matrix(actual, predicted, n_classes)
    assert confusion.tolist() == reference.confusion_matrix(actual, predicted).tolist()


def test_undefined_classification_scores_are_none():
    only_negatives = np.zeros(5, int)
    scores = metrics.classification_scores(only_negatives, one_hot(only_negatives, n_classes=2))
    undefined = {name for name, score in scores.items() if score is None}
    assert undefined == {
        "kappa",
        "precision",
        "recall",
        "f1",
        "g_mean",
        "roc_auc",
        "average_precision",
    }


def test_undefined_scores_are_left_out_of_means():
    assert metrics.mean_of_defined([1, None, 0]) == 0.5


def test_g_mean_counts_a_class_of_one_row():
    actual = np.array([0, 0, 0, 1, 2, 2])
    predicted = [0, 0, 1, 1, 2, 0]
    scores = metrics.classification_scores(actual, one_hot(predicted, n_classes=3))
    recalls = reference.recall_score(actual, predicted, average=None)
    assert scores["g_mean"] == pytest.approx(stats.gmean(recalls))


def test_g_mean_is_zero_if_a_class_has_zero_recall():
    actual = np.array([0, 0, 0, 1, 2, 2])
    predicted = [0, 0, 0, 0, 2, 2]
    scores = metrics.classification_scores(actual, one_hot(predicted, n_classes=3))
    assert scores["g_mean"] == 0


@pytest.fixture
def never_predicted():
    """Actual classes and probabilities. Class 2 is never predicted, and class 3 never occurs."""
    actual = np.array([0, 0, 0, 1, 1, 1, 2, 2])
    predicted = [0, 0, 1, 1, 1, 1, 0, 1]
    return actual, one_hot(predicted, n_classes=4)


def test_a_class_that_is_never_predicted_lowers_the_precision(never_predicted):
    actual, probabilities = never_predicted
    predicted = probabilities.argmax(axis=1)
    expected = reference.precision_score(actual, predicted, average="macro", zero_division=0)
    scores = metrics.classification_scores(actual, probabilities)
    assert scores["precision"] == pytest.approx(expected)


def test_log_loss_clips_a_probability_of_zero_as_scikit_learn_does(never_predicted):
    actual, probabilities = never_predicted
    expected = reference.log_loss(actual, probabilities, labels=range(4))
    scores = metrics.classification_scores(actual, probabilities)
    assert scores["log_loss"] == pytest.approx(expected)


def test_average_precision_skips_a_top_scoring_row_whose_weight_is_zero():
    is_positive = np.array([False, True, False])
    score = np.array([0.9, 0.5, 0.1])
    weights = np.array([0.0, 1, 1])
    assert metrics.average_precision(is_positive, score, weights) == 1


def test_regression_scores_equal_scikit_learns():
    actual, predicted = np.random.default_rng(0).normal(size=(2, 50))
    expected = {
        "r2": reference.r2_score(actual, predicted),
        "mse": reference.mean_squared_error(actual, predicted),
        "rmse": reference.root_mean_squared_error(actual, predicted),
        "mae": reference.mean_absolute_error(actual, predicted),
    }
    scores = metrics.regression_scores(actual, predicted)
    assert list(scores) == list(expected)
    assert scores == pytest.approx(expected)


def test_r2_of_a_constant_target_is_none():
    assert metrics.r2([0.1, 0.1, 0.1], [1, 2, 3]) is None


def test_r2_of_a_target_that_varies_little_equals_scikit_learns():
    actual = [0, 0.1]
    predicted = [0, 0.2]
    assert metrics.r2(actual, predicted) == pytest.approx(reference.r2_score(actual, predicted))


def test_correlation_equals_numpys():
    x, y = np.random.default_rng(0).normal(size=(2, 50))
    assert metrics.correlation(x, y) == pytest.approx(np.corrcoef(x, y)[0, 1])


def test_correlation_takes_huge_values_and_skips_missing_ones():
    x = np.array([0, 1, 3, np.nan])
    y = np.array([0.0, 2, 1, 9])
    expected = stats.pearsonr(x[:3], y[:3]).statistic
    assert metrics.correlation(x * 1e200, y * 1e200) == pytest.approx(expected)


def test_two_rows_are_enough_for_a_correlation():
    x = np.array([1, 3, np.nan])
    y = np.array([2.0, 1, 9])
    assert metrics.correlation(x, y) == pytest.approx(-1)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        pytest.param([3, np.nan], [1, 9], id="one row"),
        pytest.param([1, 1, 1, 1], [0, 2, 1, 9], id="constant x"),
        pytest.param([0, 2, 1, 9], [1, 1, 1, 1], id="constant y"),
    ],
)
def test_an_undefined_correlation_is_none(x, y):
    assert metrics.correlation(np.array(x, float), np.array(y, float)) is None


def test_a_scores_name_gives_its_direction():
    names = LOWER_IS_BETTER + HIGHER_IS_BETTER
    losses = [name for name in names if score_names.lower_is_better(name)]
    assert losses == LOWER_IS_BETTER
