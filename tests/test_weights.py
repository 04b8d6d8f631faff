"""Row weights: in the models, in the scores, and as a column of a table."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn import metrics as reference
from sklearn.base import clone, is_classifier
from sklearn.preprocessing import StandardScaler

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
    model = clone(model).fit(X[rows], (CLASSES if is_classifier(model) else NUMBERS)[rows], sample_weight=weights)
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
    assert outputs(model, COUNTS) == pytest.approx(outputs(model, None, np.arange(200).repeat(COUNTS)), abs=1e-7)
    assert outputs(model, COUNTS) != pytest.approx(outputs(model, None), abs=1e-3)


@pytest.mark.parametrize("forest", FORESTS, ids=repr)
def test_in_a_bootstrap_equal_weights_change_nothing_and_no_weight_is_no_row(forest):
    assert outputs(forest, np.full(200, 4e200)) == pytest.approx(outputs(forest, None))
    assert (outputs(forest, COUNTS > 0) == outputs(forest, None, COUNTS > 0)).all()


@pytest.mark.parametrize("balanced", [False, True])
def test_a_row_is_drawn_as_often_as_its_weight_says(balanced):
    weights, y = np.array([9, 0, 1, 0.1, 0.1, 0.1, 5, 30]), np.array([0, 1] * 4)
    params = ForestParams(balanced=balanced)
    training = Training(rank_table(X[:8]), y, [0, 1], params, 0, None, weights, RowRules(draws=10**6))
    training.draw(0, work := training.workspace())
    totals = np.bincount(y, weights)[y] if balanced else weights.sum()
    assert work.counts / 10**6 == pytest.approx(weights / totals, rel=0.08)


def test_a_bootstrap_of_weighted_rows_is_on_average_one_of_repeated_rows():
    forest = RandomForestRegressor(1000, max_samples=200, random_state=0)
    weighted, repeated = outputs(forest, COUNTS**3), outputs(forest, None, np.arange(200).repeat(COUNTS**3))
    assert np.abs(weighted - repeated).mean() < 0.2 * np.abs(weighted - outputs(forest, None)).mean()


def test_categories_are_ordered_by_their_weighted_mean():
    codes, y = np.repeat([0.0, 1, 2], 40)[:, None], np.array([0] * 40 + [0] * 38 + [10] * 2 + [6] * 40)
    params = ForestParams(n_trees=1)
    forest = Training(
        rank_table(codes, [3]), y, None, params, 0, None, 1.0 + 99 * (y == 10), RowRules(bootstrap=False)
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
    logistic = linear_model.LogisticRegression(C=0.2, tol=1e-10).fit(scaled(X[rows]), CLASSES[rows], weights)
    assert outputs(LogisticRegression(5), weights, rows) == pytest.approx(
        logistic.predict_proba(scaled(X + 0.1)), abs=1e-5
    )


def test_descent_is_judged_by_the_weighted_loss():
    y, weights = np.where(COUNTS == 0, 50, NUMBERS), np.where(COUNTS == 0, 1e-9, 1)
    model = GradientDescentRegressor(valid_size=0.3, batch_size=16, random_state=0).fit(X, y, weights)
    assert max(model.train_loss_[-1], model.valid_loss_[-1]) < 1.5


@pytest.mark.parametrize("weights", [-WEIGHTS, WEIGHTS * np.nan, WEIGHTS[1:], 0 * WEIGHTS, X])
@pytest.mark.parametrize("model", [FORESTS[0], Ridge()], ids=repr)
def test_bad_weights_are_refused(model, weights):
    with pytest.raises(InputError, match="sample_weight"):
        outputs(model, weights)


def reference_scores(actual, p, weights):
    said, keys = p > 0.5, {"sample_weight": weights}
    by_class = {"accuracy": "accuracy", "kappa": "cohen_kappa", "balanced_accuracy": "balanced_accuracy"}
    by_class |= {name: name for name in ("precision", "recall", "f1")}
    scores = {name: getattr(reference, f"{theirs}_score")(actual, said, **keys) for name, theirs in by_class.items()}
    by_rank = {"roc_auc": reference.roc_auc_score, "average_precision": reference.average_precision_score}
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
    assert list(metrics.regression_scores(NUMBERS, X[:, 3], WEIGHTS).values()) == pytest.approx(expected)
