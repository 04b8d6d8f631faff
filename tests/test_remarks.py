"""The remarks that a run prints under its scores.

They name the column that the score relies on most (the main column), scores pooled over all folds,
a positive class that is the majority, and a baseline that beats the model.
"""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from table_runs import (
    advised_keys,
    forest,
    held_out,
    message_of,
    note_containing,
    run_estimator,
    run_on,
    yes_or_no_table,
)

from experiments.evaluation import reliance


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("experiment", ["forest", "linear_model"])
def test_the_score_without_the_main_column_is_what_dropping_it_gives(experiment):
    frame = yes_or_no_table()[["b", "a", "c", "y"]]  # so that the main column, `a`, is not first
    done = run_on(frame, experiment, metric="roc_auc")
    dropped = run_on(frame, experiment, metric="roc_auc", drop="a")
    assert done.info["reliance"] == {"column": "a", "score_without": pytest.approx(dropped.result)}
    assert note_containing(done, "rests most on") == (
        f"The score rests most on a: roc_auc is {dropped.result:.4f} without it, "
        f"and {done.result:.4f} with it."
    )


def test_reliance_of_a_costly_model_is_measured_in_the_last_fold_only(cli, monkeypatch):
    def last_folds_accuracy():
        shown = cli("show last --json").json
        accuracy_by_fold = shown["metrics"]["fold.accuracy"]["values"]
        return accuracy_by_fold[-1]

    monkeypatch.setattr(reliance, "SECONDS_TO_SPEND", 0)
    done = forest(yes_or_no_table())
    with_a = last_folds_accuracy()
    forest(yes_or_no_table(), drop="a")
    without_a = last_folds_accuracy()
    assert done.info["reliance"]["score_without"] == without_a
    assert note_containing(done, "rests most on").endswith(
        f"{with_a:.4f} with it (on the last fold)."
    )


def test_noise_with_the_highest_importance_is_not_taken_for_the_main_column(random):
    flag = random.integers(2, size=2000)
    y = flag + random.normal(size=2000)
    done = forest(pd.DataFrame({"noise": random.normal(size=2000), "flag": flag, "y": y}))
    assert done.info["importances"]["noise"] > done.info["importances"]["flag"]
    assert done.info["reliance"]["column"] == "flag"


def test_the_score_without_a_date_column_uses_no_part_of_the_date(random):
    days = pd.date_range("2020-01-01", periods=300)
    frame = pd.DataFrame({"day": days, "x": random.normal(size=300), "y": np.arange(300.0)})
    found = forest(frame, dates="day").info["reliance"]
    assert found["column"] == "day"
    assert found["score_without"] < 0  # an R² of noise alone: no year or month is left to help


def test_a_main_column_with_a_twin_is_said_not_to_be_needed():
    frame = yes_or_no_table().assign(twin=lambda rows: rows.a, b=0, c=0)
    done = run_on(frame, "linear_model", metric="roc_auc")
    assert "but does not need it" in note_containing(done, "without it")


@pytest.mark.parametrize(
    "keys",
    [
        {"features": ["a"]},  # no feature would be left
        {"split_type": 3},  # each split tries three features, and only two would be left
        {"diagnose": False},
    ],
)
def test_reliance_is_not_measured_where_that_is_impossible_or_unwanted(keys):
    assert "reliance" not in forest(yes_or_no_table(), **keys).info


def test_reliance_is_not_measured_for_a_users_estimator():
    yes_or_no_table().to_csv("t.csv", index=False)
    assert "reliance" not in run_estimator(LogisticRegression()).info


def test_pooled_r2_is_printed_where_it_is_far_from_the_mean_over_folds(cli, random):
    # x tells the five mills apart, but is too noisy to predict y within a mill.
    # Each fold tests a single mill, so only the pooled R² is good.
    mill = np.repeat(np.arange(5), 30)
    y = 10 * mill + random.normal(size=150)
    x = y + 3 * random.normal(size=150)
    frame = pd.DataFrame({"mill": mill, "x": x, "y": y})
    done = run_on(frame, "linear_model", group="mill")
    rows = held_out(cli)
    expected = metrics.r2_score(rows.actual, rows.prediction)
    assert done.info["pooled"]["r2"] == pytest.approx(expected)
    assert done.result < 0 < expected
    assert f"r2 {expected:.4f}" in note_containing(done, "Pooled")


def test_pooled_scores_near_the_mean_over_folds_are_recorded_and_not_printed(cli, random):
    frame = yes_or_no_table().assign(w=random.integers(1, 4, size=300))
    done = forest(frame, weights="w")
    rows = held_out(cli)
    weights = frame.w[rows.row - 1]  # `row` counts from 1
    expected = metrics.f1_score(
        rows.actual, rows.prediction, pos_label="yes", sample_weight=weights
    )
    assert done.info["pooled"]["f1"] == pytest.approx(expected)
    assert note_containing(done, "Pooled") is None


def test_pooled_rmse_is_not_printed_where_it_is_relatively_near_the_mean_over_folds(random):
    noise = random.normal(size=300) / 2
    frame = yes_or_no_table().assign(y=lambda rows: 1000 * (rows.a + noise))
    done = run_on(frame, "linear_model", metric="rmse")
    gap = abs(done.info["pooled"]["rmse"] - done.result)
    # A gap of this size would get a pooled R² printed, but it is small for an RMSE in the hundreds.
    assert gap > 0.05
    assert note_containing(done, "Pooled") is None


def lopsided_table():
    """A table in which about nine rows in ten are "good", the positive class by default."""
    return yes_or_no_table().assign(y=lambda rows: np.where(rows.b > 1.3, "bad loan", "good"))


def test_a_positive_class_that_is_the_majority_is_pointed_out():
    sentence = note_containing(forest(lopsided_table()), "the majority")
    chosen = forest(lopsided_table(), **advised_keys(sentence))
    assert chosen.info["positive_class"] == "bad loan"
    assert note_containing(chosen, "the majority") is None


def test_a_class_that_the_weights_make_a_minority_is_not_called_the_majority():
    frame = lopsided_table().assign(w=lambda rows: np.where(rows.y == "good", 1, 20))
    assert note_containing(forest(frame, weights="w"), "the majority") is None


def test_a_majority_that_the_user_chose_is_not_pointed_out():
    assert note_containing(forest(lopsided_table(), positive="good"), "the majority") is None


@pytest.mark.parametrize(("share", "is_rare"), [(0.44, False), (0.1, True)])
def test_only_a_small_class_is_called_rare(random, share, is_rare):
    frame = yes_or_no_table().assign(y=random.random(300) < share)
    message = message_of(forest(frame), kind="baseline")
    assert ("rare class" in message) == is_rare


def test_a_linear_baseline_that_wins_is_pointed_out():
    done = forest(yes_or_no_table())
    baseline_auc = done.info["baselines"]["linear"]["roc_auc"]
    forest_auc = done.info["scores"]["roc_auc"]
    sentence = note_containing(done, "linear baseline beats")
    assert f"roc_auc {baseline_auc:.4f} against {forest_auc:.4f}" in sentence
    assert sentence.endswith("Try experiments.linear_model, or a smoother forest with min_size=20")


def test_larger_leaves_are_not_advised_where_the_classes_hardly_overlap():
    frame = yes_or_no_table().assign(y=lambda rows: rows.a + rows.b + rows.c > 0)
    assert note_containing(forest(frame), "linear baseline beats").endswith(
        "Try experiments.linear_model"
    )


def test_a_linear_model_that_loses_is_told_to_try_the_penalty_of_the_baseline():
    done = run_on(yes_or_no_table(), "linear_model", l2=1e6, baselines=["linear"])
    assert note_containing(done, "linear baseline beats").endswith("Try l2=1.0")


@pytest.mark.parametrize("metric", ["r2", "mse"])
def test_a_linear_baseline_that_loses_is_not_pointed_out(metric):
    frame = yes_or_no_table().assign(y=lambda rows: rows.a**2 + rows.b / 3)
    assert note_containing(forest(frame, metric=metric), "linear baseline beats") is None


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_model_that_predicts_nan_gets_its_table_of_scores(capsys):
    # Within a class, `a` has no variance, which GaussianNB then divides by.
    frame = yes_or_no_table().assign(a=lambda rows: rows.y == "yes")
    frame.to_csv("t.csv", index=False)
    run_estimator(GaussianNB(var_smoothing=0), save_model=False)
    assert re.search(r"brier +nan", capsys.readouterr().out)
