"""The keys of a cross-validation do what they say, and nothing is learned from a test row."""

import numpy as np
import pandas as pd
import pytest
from conftest import read_json, run
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict, cross_val_score

from experiments.evaluation.folds import evaluate
from experiments.evaluation.scoring import Scoring
from experiments.models.linear import LinearLearner, LinearOptions
from experiments.tables.columns import Column
from experiments.tables.dataset import Dataset
from mlcore import InputError
from mlcore.splits import hold_out, k_fold


@pytest.fixture
def frame():
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(200, 2)), columns=["signal", "noise"]
    )
    return frame.assign(y=3 * frame.signal + np.random.default_rng(1).normal(size=200))


def forest(frame, **keys):
    frame.to_csv("t.csv", index=False)
    return run("forest", **{"data": "t.csv", "target": "y", "n_trees": 10, "seed": 0, **keys})


@pytest.mark.parametrize("stratify", [True, False])
def test_stratified_folds_each_get_a_row_of_a_rare_class(frame, stratify):
    forest(frame.assign(y=frame.index < 10), n_folds=10, stratify=stratify)
    assert (len(read_json("runs/1/metrics.json")["fold.recall"]["values"]) == 10) == stratify


def test_positive_chooses_the_class_that_scores_are_about(frame):
    frame["y"] = np.where(frame.y > 3, "yes", "no")
    yes, no = (forest(frame, positive=positive).info for positive in ("yes", "No"))
    assert (
        forest(frame).info == yes
        and yes["result_name"] == "accuracy"
        and "permutation_importances" not in yes
    )
    for keys, cause in (
        ({"positive": "maybe"}, "positive class"),
        ({"positive": 1, "target": "noise"}, "two classes"),
    ):
        with pytest.raises(InputError, match=cause):
            forest(frame, **keys)
    assert (yes["positive_class"], no["positive_class"]) == ("yes", "no")
    for about_yes, about_no in (
        (yes["scores"], no["scores"]),
        (yes["oob"]["scores"], no["oob"]["scores"]),
    ):
        assert (
            about_no["recall"]
            == about_yes["specificity"]
            > about_no["specificity"]
            == about_yes["recall"]
        )


@pytest.mark.parametrize("metric", ["r2", "mse"])
def test_a_useful_column_has_a_positive_permutation_importance(frame, metric):
    falls = forest(frame, metric=metric, permutation_importance=True).info[
        "permutation_importances"
    ]
    assert falls["signal"] > 1 and falls["signal"] > 10 * abs(falls["noise"])


def test_missing_values_are_filled_from_the_training_rows_alone(frame):
    frame.loc[::7, "signal"] = np.nan
    rest, test = hold_out(np.arange(200), 1 / 3, "0/test")
    held_out = [*test, *hold_out(rest, 1 / 4, "0/valid")[1]]
    fitted = []
    for shift in (0, 1000):
        frame.loc[held_out, "signal"] += shift
        frame.to_csv("t.csv", index=False)
        fitted.append(
            run("linear_regression", data="t.csv", target="y", method="lstsq", seed=0).info
        )
    assert (
        fitted[0]["coefficients"] == fitted[1]["coefficients"]
        and fitted[0]["scores"] != fitted[1]["scores"]
    )


@pytest.mark.parametrize("method", ["lstsq", "batch"])
def test_a_linear_model_cross_validates_as_in_scikit_learn(frame, method):
    learner = LinearLearner(LinearOptions(method, epochs=500, valid_size=0))
    X, y, splits = frame[["signal", "noise"]].to_numpy(), frame.y.to_numpy(), k_fold(200, 4, seed=0)
    data = Dataset("made", [Column("signal"), Column("noise")], X, "y", y)
    evaluation = evaluate(data, learner, splits, range(4), Scoring.of(data))
    assert evaluation.by_fold("r2") == pytest.approx(
        cross_val_score(LinearRegression(), X, y, cv=splits)
    )
    assert evaluation.predictions.predicted == pytest.approx(
        cross_val_predict(LinearRegression(), X, y, cv=splits)[evaluation.rows]
    )
