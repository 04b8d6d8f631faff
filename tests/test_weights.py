"""Row weights: in the models, in the scores, and as a column of a table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn import metrics as reference
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from experiments.analysis.optimism import bias_corrected
from experiments.models.estimators import EstimatorLearner
from experiments.models.forests import ForestLearner, SklearnForestLearner
from experiments.models.learner import ConstantLearner
from experiments.models.linear import LinearLearner, LinearOptions, PenalisedLearner
from experiments.store.predictions import Predictions
from experiments.tables.columns import Column
from experiments.tables.dataset import Dataset
from mlcore import (
    GradientDescentRegressor,
    InputError,
    LinearRegression,
    LogisticRegression,
    RandomForestClassifier,
    RandomForestRegressor,
    Ridge,
    metrics,
)
from mlcore.forest.fitting import Training
from mlcore.forest.params import ForestParams, RowRules
from mlcore.tree.ranks import rank_table

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 4))
NUMBERS = X @ [1, -2, 0, 3] + RANDOM.normal(size=200)
CLASSES = np.digitize(NUMBERS, [-2, 2])
COUNTS, WEIGHTS = RANDOM.integers(4, size=200), RANDOM.exponential(3, size=200)
FORESTS = [RandomForestClassifier(5, random_state=0), RandomForestRegressor(5, random_state=0)]


def outputs(model, weights, rows=slice(None)):
    model = clone(model).fit(
        X[rows], (CLASSES if is_classifier(model) else NUMBERS)[rows], sample_weight=weights
    )
    return getattr(model, "predict_proba", model.predict)(X + 0.1)


@pytest.mark.parametrize(
    "model",
    [
        *(clone(forest).set_params(bootstrap=False) for forest in FORESTS),
        LinearRegression(),
        Ridge(30),
        LogisticRegression(),
        LogisticRegression(0),
        GradientDescentRegressor("batch", epochs=5),
    ],
    ids=repr,
)
def test_a_weight_is_so_many_copies_of_the_row(model):
    assert outputs(model, COUNTS) == pytest.approx(
        outputs(model, None, np.arange(200).repeat(COUNTS)), abs=1e-7
    )
    assert outputs(model, COUNTS) != pytest.approx(outputs(model, None), abs=1e-3)


@pytest.mark.parametrize("forest", FORESTS, ids=repr)
def test_in_a_bootstrap_equal_weights_change_nothing_and_no_weight_is_no_row(forest):
    assert outputs(forest, np.full(200, 4e200)) == pytest.approx(outputs(forest, None))
    assert (outputs(forest, COUNTS > 0) == outputs(forest, None, COUNTS > 0)).all()


@pytest.mark.parametrize("balanced", [False, True])
def test_a_row_is_drawn_as_often_as_its_weight_says(balanced):
    weights, y = np.array([9, 0, 1, 0.1, 0.1, 0.1, 5, 30]), np.array([0, 1] * 4)
    params = ForestParams(balanced=balanced)
    training = Training(
        rank_table(X[:8]), y, [0, 1], params, 0, None, weights, RowRules(draws=10**6)
    )
    training.draw(0, work := training.workspace())
    totals = np.bincount(y, weights)[y] if balanced else weights.sum()
    assert work.counts / 10**6 == pytest.approx(weights / totals, rel=0.08)


def test_a_bootstrap_of_weighted_rows_is_on_average_one_of_repeated_rows():
    forest = RandomForestRegressor(1000, max_samples=200, random_state=0)
    weighted, repeated = (
        outputs(forest, COUNTS**3),
        outputs(forest, None, np.arange(200).repeat(COUNTS**3)),
    )
    assert (
        np.abs(weighted - repeated).mean() < 0.2 * np.abs(weighted - outputs(forest, None)).mean()
    )


def test_categories_are_ordered_by_their_weighted_mean():
    codes, y = (
        np.repeat([0.0, 1, 2], 40)[:, None],
        np.array([0] * 40 + [0] * 38 + [10] * 2 + [6] * 40),
    )
    params = ForestParams(n_trees=1)
    forest = Training(
        rank_table(codes, [3]),
        y,
        None,
        params,
        0,
        None,
        1.0 + 99 * (y == 10),
        RowRules(bootstrap=False),
    ).fit()
    assert forest.category_order[0, 1:].tolist() == [1, 3, 2]


@pytest.mark.parametrize("n_rows", [3, 200])
def test_linear_models_equal_scikit_learns(n_rows):
    rows, weights = slice(n_rows), WEIGHTS[:n_rows]
    scaled = StandardScaler().fit(X[rows], sample_weight=weights).transform
    ridge = linear_model.Ridge(5).fit(scaled(X[rows]), NUMBERS[rows], weights)
    assert outputs(Ridge(5), weights, rows) == pytest.approx(ridge.predict(scaled(X + 0.1)))
    line = linear_model.LinearRegression().fit(X[rows], NUMBERS[rows], weights)
    assert outputs(LinearRegression(), weights, rows) == pytest.approx(line.predict(X + 0.1))
    logistic = linear_model.LogisticRegression(C=0.2, tol=1e-10).fit(
        scaled(X[rows]), CLASSES[rows], weights
    )
    assert outputs(LogisticRegression(5), weights, rows) == pytest.approx(
        logistic.predict_proba(scaled(X + 0.1)), abs=1e-5
    )


def test_descent_is_judged_by_the_weighted_loss():
    y, weights = np.where(COUNTS == 0, 50, NUMBERS), np.where(COUNTS == 0, 1e-9, 1)
    model = GradientDescentRegressor(valid_size=0.3, batch_size=16, random_state=0).fit(
        X, y, weights
    )
    assert max(model.train_loss_[-1], model.valid_loss_[-1]) < 1.5


@pytest.mark.parametrize("weights", [-WEIGHTS, WEIGHTS * np.nan, WEIGHTS[1:], 0 * WEIGHTS, X])
@pytest.mark.parametrize("model", [FORESTS[0], Ridge()], ids=repr)
def test_bad_weights_are_refused(model, weights):
    with pytest.raises(InputError, match="sample_weight"):
        outputs(model, weights)


def reference_scores(actual, p, weights):
    said, keys = p > 0.5, {"sample_weight": weights}
    by_class = {
        "accuracy": "accuracy",
        "kappa": "cohen_kappa",
        "balanced_accuracy": "balanced_accuracy",
    }
    by_class |= {name: name for name in ("precision", "recall", "f1")}
    scores = {
        name: getattr(reference, f"{theirs}_score")(actual, said, **keys)
        for name, theirs in by_class.items()
    }
    by_rank = {
        "roc_auc": reference.roc_auc_score,
        "average_precision": reference.average_precision_score,
    }
    by_rank |= {"log_loss": reference.log_loss, "brier": reference.brier_score_loss}
    scores["specificity"] = reference.recall_score(actual, said, pos_label=0, **keys)
    return scores | {name: theirs(actual, p, **keys) for name, theirs in by_rank.items()}


def test_weighted_scores_equal_scikit_learns():
    actual, p = (NUMBERS > 1).astype(int), (0.5 + X[:, 3] / 8).round(1)
    expected = reference_scores(actual, p, WEIGHTS)
    ours = metrics.classification_scores(actual, np.column_stack([1 - p, p]), weights=WEIGHTS)
    assert {name: ours[name] for name in expected} == pytest.approx(expected)
    peers = (
        reference.r2_score,
        reference.mean_squared_error,
        reference.root_mean_squared_error,
        reference.mean_absolute_error,
    )
    expected = [peer(NUMBERS, X[:, 3], sample_weight=WEIGHTS) for peer in peers]
    assert list(metrics.regression_scores(NUMBERS, X[:, 3], WEIGHTS).values()) == pytest.approx(
        expected
    )


@pytest.fixture
def table():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(
        y=(NUMBERS > 1).astype(int), w=WEIGHTS * (COUNTS > 0)
    )
    frame.to_csv("table.csv", index=False)
    return frame


@pytest.mark.parametrize(
    "line",
    ["forest with n_trees=9", "forest with n_trees=9 backend=sklearn", "linear_model with l2=0"],
)
def test_a_column_of_weights_weighs_the_scores_and_is_no_feature(cli, table, line):
    assert cli(f"{line} data=table.csv target=y weights=w holdout=0.5 seed=1").status == 0
    info, held_out = (
        cli("show 1 --json").json["info"],
        pd.DataFrame(cli("show 1 --predictions --json").json),
    )
    assert info["data"]["columns"] == list("abcd") and info["data"]["rows"] == (COUNTS > 0).sum()
    assert "standard_errors" not in info
    assert held_out.weight.tolist() == table.w[held_out.row - 1].tolist()
    expected = reference_scores(held_out.actual, held_out.probability_1, held_out.weight)
    assert {name: info["scores"][name] for name in expected} == pytest.approx(
        expected, rel=1e-3
    )  # from float32
    assert cli("rerun 1 --json").json["differences"] == []


@pytest.mark.parametrize(
    "learner",
    [
        ConstantLearner(),
        PenalisedLearner(),
        ForestLearner(ForestParams()),
        SklearnForestLearner(ForestParams()),
        LinearLearner(LinearOptions("lstsq", valid_size=0)),
        LinearLearner(LinearOptions("batch", valid_size=0)),
        EstimatorLearner(
            GridSearchCV(
                make_pipeline(StandardScaler(), linear_model.Ridge()), {"ridge__alpha": [1]}
            )
        ),
    ],
    ids=lambda learner: type(learner).__name__,
)
@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_every_learner_fits_by_the_weights(learner):
    x, y = np.tile([0.0, 0, 1, 1], 50)[:, None], np.tile([0.0, 10], 100)
    data = Dataset("made up", [Column("x")], x, "y", y, weights=1 + 0.8 * y)
    assert learner.fit(data, data.own_rows, 0).predict(x[:1]) == pytest.approx(9, abs=0.2)


def test_an_estimator_that_cannot_be_weighted_is_refused():
    data = Dataset("made up", [Column("x")], X[:, :1], "y", NUMBERS, weights=WEIGHTS)
    with pytest.raises(InputError, match="KNeighborsRegressor takes no sample_weight"):
        EstimatorLearner(KNeighborsRegressor()).fit(data, data.own_rows, 0)


def test_a_test_file_brings_its_own_weights(cli, table):
    table[::-1].assign(w=table.w[::-1] ** 2).to_csv("test.csv", index=False)
    line = "linear_model with data=table.csv target=y weights=w test_data=test.csv pictures=False"
    assert cli(line).status == 0
    weights = [row["weight"] for row in cli("show 1 --predictions --json").json]
    assert weights == pytest.approx((table.w[table.w > 0][::-1] ** 2).tolist())
    table.assign(w=-1).to_csv("test.csv", index=False)
    assert cli(line).is_refusal("test.csv row 1", "0 or more")
    table.drop(columns="w").to_csv("test.csv", index=False)
    assert cli(line).is_refusal("test.csv lacks", "w")


@pytest.mark.parametrize("cell", ["-1", "", "heavy"])
def test_a_bad_weight_is_refused_by_its_line(cli, table, cell):
    table.assign(w=[1, 1, cell, *[2] * 197]).to_csv("table.csv", index=False)
    assert cli("forest with data=table.csv target=y weights=w").is_refusal("line 4", "w")


def test_runs_that_are_weighted_differently_are_not_paired(cli, table):
    table.assign(w=WEIGHTS).to_csv("table.csv", index=False)
    for keys in ("weights=w", "drop=w"):
        cli(f"linear_model with data=table.csv target=y seed=1 pictures=False {keys}")
    assert "not paired, because their rows are weighted differently" in cli("compare 1 2").out
    cli("report -o report.html")
    assert "target y, weighted by w" in Path("report.html").read_text()


@pytest.mark.parametrize("metric", ["accuracy", "f1", "roc_auc", "log_loss"])
def test_a_winners_corrected_score_is_weighted(metric):
    rows, actual, p = np.arange(200), (NUMBERS > 1).astype(int), 0.5 + X[:, 3] / 8
    weights = np.where((p > 0.5) == actual, 1, 4.0)
    said = Predictions(
        [0, 1],
        rows,
        rows,
        actual,
        1 * (p > 0.5),
        np.column_stack([1 - p, p]),
        rows[:0],
        weight=weights,
    )
    assert bias_corrected([[said]], metric).score == pytest.approx(
        reference_scores(actual, p, weights)[metric], abs=0.02
    )
