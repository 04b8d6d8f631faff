"""Row weights in the scores, and as a column of a table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference
from weighted_rows import COUNTS, N_ROWS, NUMBERS, TWO_CLASSES, WEIGHTS, X

from experiments.analysis.optimism import bias_corrected
from experiments.store.predictions import Predictions
from mlcore import metrics

FEATURES = ["a", "b", "c", "d"]
PROBABILITIES = 0.5 + X[:, 3] / 8  # a mediocre model's probabilities of class 1
WITH_TEST_FILE = (
    "linear_model with data=table.csv target=y weights=w test_data=test.csv pictures=False"
)


def reference_scores(actual, p, weights):
    """scikit-learn's scores, under our names, for the probabilities `p` of class 1."""
    predicted = p > 0.5
    weighted = {"sample_weight": weights}
    return {
        "accuracy": reference.accuracy_score(actual, predicted, **weighted),
        "kappa": reference.cohen_kappa_score(actual, predicted, **weighted),
        "balanced_accuracy": reference.balanced_accuracy_score(actual, predicted, **weighted),
        "precision": reference.precision_score(actual, predicted, **weighted),
        "recall": reference.recall_score(actual, predicted, **weighted),
        "specificity": reference.recall_score(actual, predicted, pos_label=0, **weighted),
        "f1": reference.f1_score(actual, predicted, **weighted),
        "roc_auc": reference.roc_auc_score(actual, p, **weighted),
        "average_precision": reference.average_precision_score(actual, p, **weighted),
        "log_loss": reference.log_loss(actual, p, **weighted),
        "brier": reference.brier_score_loss(actual, p, **weighted),
    }


def test_weighted_classification_scores_equal_scikit_learns():
    p = PROBABILITIES.round(1)  # so that many rows tie
    ours = metrics.classification_scores(TWO_CLASSES, np.column_stack([1 - p, p]), weights=WEIGHTS)
    expected = reference_scores(TWO_CLASSES, p, WEIGHTS)
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


def test_weighted_regression_scores_equal_scikit_learns():
    predicted = X[:, 3]
    expected = {
        "r2": reference.r2_score(NUMBERS, predicted, sample_weight=WEIGHTS),
        "mse": reference.mean_squared_error(NUMBERS, predicted, sample_weight=WEIGHTS),
        "rmse": reference.root_mean_squared_error(NUMBERS, predicted, sample_weight=WEIGHTS),
        "mae": reference.mean_absolute_error(NUMBERS, predicted, sample_weight=WEIGHTS),
    }
    ours = metrics.regression_scores(NUMBERS, predicted, WEIGHTS)
    assert list(ours) == list(expected)
    assert ours == pytest.approx(expected)


@pytest.fixture
def table():
    """table.csv, whose column `w` holds weights, some of them 0."""
    frame = pd.DataFrame(X, columns=FEATURES)
    frame["y"] = TWO_CLASSES
    frame["w"] = np.where(COUNTS > 0, WEIGHTS, 0)
    frame.to_csv("table.csv", index=False)
    return frame


@pytest.mark.parametrize(
    "command",
    ["forest with n_trees=9", "forest with n_trees=9 backend=sklearn", "linear_model with l2=0"],
)
def test_a_column_of_weights_weighs_the_scores_and_is_no_feature(cli, table, command):
    assert cli(f"{command} data=table.csv target=y weights=w holdout=0.5 seed=1").status == 0
    info = cli("show 1 --json").json["info"]
    assert info["data"]["columns"] == FEATURES
    assert info["data"]["rows"] == np.count_nonzero(table.w)
    assert "standard_errors" not in info

    held_out = pd.DataFrame(cli("show 1 --predictions --json").json)
    weights_in_table = table.w[held_out.row - 1]  # rows count from 1
    assert held_out.weight.tolist() == weights_in_table.tolist()
    expected = reference_scores(held_out.actual, held_out.probability_1, held_out.weight)
    ours = {name: info["scores"][name] for name in expected}
    assert ours == pytest.approx(expected, rel=1e-3)  # the probabilities are stored as float32
    assert cli("rerun 1 --json").json["differences"] == []


def test_a_test_file_brings_its_own_weights(cli, table):
    test_rows = table.assign(w=table.w**2)[::-1]  # other weights, in another order
    test_rows.to_csv("test.csv", index=False)
    assert cli(WITH_TEST_FILE).status == 0
    weights = [row["weight"] for row in cli("show 1 --predictions --json").json]
    assert weights == pytest.approx([weight for weight in test_rows.w if weight > 0])


def test_a_test_file_with_a_negative_weight_is_refused(cli, table):
    table.assign(w=-1).to_csv("test.csv", index=False)
    assert cli(WITH_TEST_FILE).is_refusal("test.csv row 1", "0 or more")


def test_a_test_file_without_weights_is_refused(cli, table):
    table.drop(columns="w").to_csv("test.csv", index=False)
    assert cli(WITH_TEST_FILE).is_refusal("test.csv lacks", "columns w.")


@pytest.mark.parametrize(
    ("cell", "cause"), [("-1", "a w of 0 or more"), ("", "a w of 0 or more"), ("heavy", "heavy")]
)
def test_a_bad_weight_is_refused_with_its_line_number(cli, table, cell, cause):
    weights = [1, 1, cell] + [2] * (N_ROWS - 3)  # below the header, the third row is line 4
    table.assign(w=weights).to_csv("table.csv", index=False)
    assert cli("forest with data=table.csv target=y weights=w").is_refusal("line 4", cause)


def test_compare_and_the_report_tell_weighted_runs_from_others(cli, table):
    table.assign(w=WEIGHTS).to_csv("table.csv", index=False)
    command = "linear_model with data=table.csv target=y seed=1 pictures=False"
    cli(f"{command} weights=w")
    cli(f"{command} drop=w")
    assert "not paired, because their rows are weighted differently" in cli("compare 1 2").out
    cli("report -o report.html")
    assert "target y, weighted by w" in Path("report.html").read_text()


@pytest.mark.parametrize("metric", ["accuracy", "f1", "roc_auc", "log_loss"])
def test_the_bias_corrected_score_of_the_best_setting_is_weighted(metric):
    p = PROBABILITIES
    predicted = np.where(p > 0.5, 1, 0)
    weights = np.where(predicted == TWO_CLASSES, 1, 4.0)  # mistakes weigh more
    held_out = Predictions(
        labels=[0, 1],
        row=np.arange(N_ROWS),
        fold=np.arange(N_ROWS),
        actual=TWO_CLASSES,
        predicted=predicted,
        probabilities=np.column_stack([1 - p, p]),
        group=np.empty(0, int),
        weight=weights,
    )
    expected = reference_scores(TWO_CLASSES, p, weights)[metric]
    # With a single setting there is no choice to correct for, so only resampling moves the score.
    only_setting = [held_out]  # a setting is a list with one Predictions per seed
    assert bias_corrected([only_setting], metric).score == pytest.approx(expected, abs=0.02)
