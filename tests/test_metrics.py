import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference
from sklearn.model_selection import train_test_split

from mlcore import InputError, metrics
from mlcore.splits import hold_out, hold_out_like_sklearn, k_fold


@pytest.mark.parametrize("n_classes", [2, 3, 6])
@pytest.mark.parametrize("seed", range(3))
def test_classification_scores_equal_scikit_learns(n_classes, seed):
    random = np.random.default_rng(seed)
    actual = random.integers(n_classes, size=300)
    votes = random.integers(1, 5, size=(300, n_classes)) + 2 * np.eye(n_classes)[actual]
    probabilities = votes / votes.sum(axis=1, keepdims=True)
    predicted = probabilities.argmax(axis=1)
    binary = n_classes == 2
    average = "binary" if binary else "macro"
    specificities = [reference.recall_score(actual != c, predicted != c) for c in range(n_classes)]
    assert metrics.classification_scores(actual, probabilities) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(actual, predicted),
            "kappa": reference.cohen_kappa_score(actual, predicted),
            "precision": reference.precision_score(actual, predicted, average=average),
            "recall": reference.recall_score(actual, predicted, average=average),
            "specificity": specificities[1] if binary else np.mean(specificities),
            "f1": reference.f1_score(actual, predicted, average=average),
            "g_mean": reference.recall_score(actual, predicted, average=None).prod()
            ** (1 / n_classes),
            "balanced_accuracy": reference.balanced_accuracy_score(actual, predicted),
            "log_loss": reference.log_loss(actual, probabilities),
            "brier": reference.brier_score_loss(actual, probabilities),
            "average_precision": reference.average_precision_score(
                actual, probabilities[:, 1] if binary else probabilities
            ),
            "roc_auc": reference.roc_auc_score(
                actual, probabilities[:, 1] if binary else probabilities, multi_class="ovr"
            ),
        },
        rel=1e-12,
    )
    assert (
        metrics.confusion_matrix(actual, predicted, n_classes)
        == reference.confusion_matrix(actual, predicted)
    ).all()


def test_regression_scores_equal_scikit_learns():
    actual, predicted = np.random.default_rng(0).normal(size=(2, 50))
    peers = [
        reference.r2_score,
        reference.mean_squared_error,
        reference.root_mean_squared_error,
        reference.mean_absolute_error,
    ]
    assert list(metrics.regression_scores(actual, predicted).values()) == pytest.approx(
        [f(actual, predicted) for f in peers]
    )
    assert metrics.correlation(actual, predicted) == pytest.approx(
        np.corrcoef(actual, predicted)[0, 1]
    )


def test_undefined_scores_are_none_and_left_out_of_means():
    scores = metrics.classification_scores(np.zeros(5, int), np.array([[1.0, 0.0]] * 5))
    assert {name for name, score in scores.items() if score is None} == {
        "kappa",
        "precision",
        "recall",
        "f1",
        "g_mean",
        "roc_auc",
        "average_precision",
    }
    assert metrics.r2([0.1] * 3, [1, 2, 3]) is None
    assert metrics.mean_of_defined([1, None, 0]) == 0.5


@pytest.mark.parametrize("stratified", [False, True])
def test_k_fold_tests_each_row_once(stratified):
    y = np.array([0] * 80 + [1] * 23)
    folds = k_fold(len(y), 10, "Seed", y if stratified else None)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(y)))
    assert all(sorted([*train, *test]) == list(range(len(y))) for train, test in folds)
    assert {len(test) for _, test in folds} == {10, 11}
    assert ({y[test].sum() for _, test in folds} == {2, 3}) == stratified


def test_hold_outs():
    kept, held = hold_out(np.arange(1000), 1 / 3, seed=0)
    assert len(held) == 334 and sorted([*kept, *held]) == list(range(1000))
    expected = train_test_split(np.arange(506), test_size=1 / 3, random_state=42)
    assert [list(part) for part in hold_out_like_sklearn(506, 1 / 3, 42)] == [
        list(part) for part in expected
    ]
    with pytest.raises(InputError, match="none to train"):
        hold_out(np.arange(2), 0.9, seed=0)


def test_a_scores_name_gives_its_direction():
    lower = [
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
    higher = [
        *metrics.CLASSIFICATION_SCORES[:-2],
        "r2",
        "result",
        "neg_mean_squared_error",
        "cherry",
        "",
    ]
    assert [name for name in lower + higher if metrics.lower_is_better(name)] == lower


def test_scores_where_a_class_is_tiny_or_never_found():
    actual, outputs = np.array([0, 0, 0, 1, 2, 2]), np.eye(3)[[0, 0, 1, 1, 2, 0]]
    recalls = reference.recall_score(actual, outputs.argmax(axis=1), average=None)
    assert metrics.classification_scores(actual, outputs)["g_mean"] == pytest.approx(
        stats.gmean(recalls)
    )
    assert metrics.classification_scores(actual, np.eye(3)[[0, 0, 0, 0, 2, 2]])["g_mean"] == 0
    assert metrics.r2([0, 0.1], [0, 0.2]) == pytest.approx(reference.r2_score([0, 0.1], [0, 0.2]))


def test_correlations_at_the_edges():
    x, y = np.array([0, 1, 3, np.nan]), np.array([0.0, 2, 1, 9])
    assert metrics.correlation(x * 1e200, y * 1e200) == pytest.approx(
        stats.pearsonr(x[:3], y[:3]).statistic
    )
    assert metrics.correlation(x[1:], y[1:]) == pytest.approx(-1)
    assert [
        metrics.correlation(a, b) for a, b in ((x[2:], y[2:]), (y * 0 + 1, y), (y, y * 0 + 1))
    ] == [None] * 3


def test_folds_from_two_to_one_a_row():
    assert [len(k_fold(5, n_folds, 0)) for n_folds in (2, 5)] == [2, 5]
    with pytest.raises(InputError, match="n_folds"):
        k_fold(5, 6, 0)


def test_a_class_that_is_never_predicted_lowers_the_precision():
    actual, predicted = np.array([0, 0, 0, 1, 1, 1, 2, 2]), np.array([0, 0, 1, 1, 1, 1, 0, 1])
    scores = metrics.classification_scores(actual, np.eye(4)[predicted])
    assert scores["precision"] == pytest.approx(
        reference.precision_score(actual, predicted, average="macro", zero_division=0)
    )
    assert scores["log_loss"] == pytest.approx(
        reference.log_loss(actual, np.eye(4)[predicted], labels=range(4))
    )
