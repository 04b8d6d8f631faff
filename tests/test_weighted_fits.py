"""How each model and each Learner fits rows that have weights."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from weighted_rows import COUNTS, N_ROWS, NUMBERS, THREE_CLASSES, WEIGHTS, X

from experiments.models.estimators import EstimatorLearner
from experiments.models.forests import ForestLearner, SklearnForestLearner
from experiments.models.learner import ConstantLearner
from experiments.models.linear import LinearLearner, LinearOptions, PenalisedLearner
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
)
from mlcore.forest.fitting import Training
from mlcore.forest.params import ForestParams, TreeRules
from mlcore.tree.ranks import rank_table

NEW_X = X + 0.1
ALL_ROWS = np.arange(N_ROWS)

for_each_forest = pytest.mark.parametrize(
    "forest",
    [
        RandomForestClassifier(n_trees=5, random_state=0),
        RandomForestRegressor(n_trees=5, random_state=0),
    ],
    ids=repr,
)
for_few_and_many_rows = pytest.mark.parametrize("rows", [ALL_ROWS[:3], ALL_ROWS], ids=len)


def fit_and_predict(model, weights=None, rows=ALL_ROWS):
    """Fit a copy of the model on `rows`, and return its probabilities or estimates for NEW_X."""
    model = clone(model)
    if is_classifier(model):
        model.fit(X[rows], THREE_CLASSES[rows], sample_weight=weights)
        return model.predict_proba(NEW_X)
    model.fit(X[rows], NUMBERS[rows], sample_weight=weights)
    return model.predict(NEW_X)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(n_trees=5, random_state=0, bootstrap=False),
        RandomForestRegressor(n_trees=5, random_state=0, bootstrap=False),
        LinearRegression(),
        Ridge(l2=30),
        LogisticRegression(),
        LogisticRegression(l2=0),
        GradientDescentRegressor(method="batch", epochs=5),
    ],
    ids=repr,
)
def test_a_weight_of_n_acts_as_n_copies_of_the_row(model):
    weighted = fit_and_predict(model, COUNTS)
    repeated = fit_and_predict(model, rows=ALL_ROWS.repeat(COUNTS))
    assert weighted == pytest.approx(repeated, abs=1e-7)
    assert weighted != pytest.approx(fit_and_predict(model), abs=1e-3)


@for_each_forest
def test_in_a_bootstrap_equal_weights_change_nothing(forest):
    huge_weights = np.full(N_ROWS, 4e200)
    assert fit_and_predict(forest, huge_weights) == pytest.approx(fit_and_predict(forest))


@for_each_forest
def test_in_a_bootstrap_a_weight_of_zero_leaves_the_row_out(forest):
    is_kept = COUNTS > 0
    with_zero_weights = fit_and_predict(forest, weights=is_kept)
    with_rows_left_out = fit_and_predict(forest, rows=is_kept)
    assert np.array_equal(with_zero_weights, with_rows_left_out)


@pytest.mark.parametrize("balanced", [False, True])
def test_a_row_is_drawn_as_often_as_its_weight_says(balanced):
    n_draws = 10**6
    weights = np.array([9, 0, 1, 0.1, 0.1, 0.1, 5, 30])
    y = np.array([0, 1] * 4)
    training = Training(
        rank_table(X[: len(y)]),
        y,
        labels=[0, 1],
        params=ForestParams(balanced=balanced),
        seed=0,
        weights=weights,
        rules=TreeRules(draws=n_draws),
    )
    counts = training.draw_counts(tree=0)

    # A balanced sample makes `n_draws` draws from each class.
    weight_by_class = np.bincount(y, weights)
    weight_of_own_class = weight_by_class[y]
    total = weight_of_own_class if balanced else weights.sum()
    assert counts / n_draws == pytest.approx(weights / total, rel=0.08)


def test_bootstraps_of_weighted_and_of_repeated_rows_agree_on_average():
    forest = RandomForestRegressor(n_trees=1000, max_samples=200, random_state=0)
    counts = COUNTS**3  # very uneven, so that ignoring the weights would show
    weighted = fit_and_predict(forest, counts)
    repeated = fit_and_predict(forest, rows=ALL_ROWS.repeat(counts))
    unweighted = fit_and_predict(forest)
    gap_to_repeated = np.abs(weighted - repeated).mean()
    gap_to_unweighted = np.abs(weighted - unweighted).mean()
    assert gap_to_repeated < 0.2 * gap_to_unweighted


def test_categories_are_ordered_by_their_weighted_mean():
    codes = np.repeat([0.0, 1, 2], 40).reshape(-1, 1)
    y_of_first = [0] * 40
    y_of_second = [0] * 38 + [10] * 2  # the mean is 0.5, but 8.4 with the weights
    y_of_third = [6] * 40
    y = np.array(y_of_first + y_of_second + y_of_third)
    training = Training(
        rank_table(codes, n_categories=[3]),
        y,
        labels=None,
        params=ForestParams(n_trees=1),
        seed=0,
        weights=np.where(y == 10, 100.0, 1.0),
        rules=TreeRules(bootstrap=False),
    )
    (order_in_only_tree,) = training.fit().category_order
    ranks = order_in_only_tree[1:]  # the first entry is for missing values
    assert ranks.tolist() == [1, 3, 2]  # as the weighted means are 0, 8.4 and 6


@for_few_and_many_rows
def test_least_squares_equals_scikit_learns(rows):
    weights = WEIGHTS[rows]
    theirs = linear_model.LinearRegression().fit(X[rows], NUMBERS[rows], weights)
    predicted = fit_and_predict(LinearRegression(), weights, rows)
    assert predicted == pytest.approx(theirs.predict(NEW_X))


@for_few_and_many_rows
def test_ridge_equals_scikit_learns(rows):
    weights = WEIGHTS[rows]
    scaler = StandardScaler().fit(X[rows], sample_weight=weights)
    theirs = linear_model.Ridge(alpha=5)
    theirs.fit(scaler.transform(X[rows]), NUMBERS[rows], weights)
    expected = theirs.predict(scaler.transform(NEW_X))
    assert fit_and_predict(Ridge(l2=5), weights, rows) == pytest.approx(expected)


@for_few_and_many_rows
def test_logistic_regression_equals_scikit_learns(rows):
    weights = WEIGHTS[rows]
    scaler = StandardScaler().fit(X[rows], sample_weight=weights)
    theirs = linear_model.LogisticRegression(C=1 / 5, tol=1e-10)  # C is 1 / l2
    theirs.fit(scaler.transform(X[rows]), THREE_CLASSES[rows], weights)
    expected = theirs.predict_proba(scaler.transform(NEW_X))
    predicted = fit_and_predict(LogisticRegression(l2=5), weights, rows)
    assert predicted == pytest.approx(expected, abs=1e-5)


def test_gradient_descent_weights_its_training_and_validation_losses():
    is_outlier = COUNTS == 0  # a random quarter of the rows, roughly
    y = np.where(is_outlier, 50, NUMBERS)
    weights = np.where(is_outlier, 1e-9, 1)
    model = GradientDescentRegressor(valid_size=0.3, batch_size=16, random_state=0)
    model.fit(X, y, weights)
    # The noise has a variance of 1. Counted in full, the outliers would add hundreds to the loss.
    assert model.train_loss_[-1] < 1.5
    assert model.valid_loss_[-1] < 1.5


@pytest.mark.parametrize(
    "weights",
    [
        pytest.param(-WEIGHTS, id="negative"),
        pytest.param(np.full(N_ROWS, np.nan), id="missing"),
        pytest.param(WEIGHTS[1:], id="too few"),
        pytest.param(np.zeros(N_ROWS), id="all zero"),
        pytest.param(X, id="a matrix"),
    ],
)
@pytest.mark.parametrize(
    "model", [RandomForestClassifier(n_trees=5, random_state=0), Ridge()], ids=repr
)
def test_bad_weights_are_refused(model, weights):
    with pytest.raises(InputError, match="sample_weight"):
        fit_and_predict(model, weights)


def dataset_of_one_column(x, y, weights):
    return Dataset(source="made up", columns=[Column("x")], X=x, target="y", y=y, weights=weights)


SEARCH_OVER_A_PIPELINE = GridSearchCV(
    make_pipeline(StandardScaler(), linear_model.Ridge()), {"ridge__alpha": [1]}
)


@pytest.mark.parametrize(
    "learner",
    [
        ConstantLearner(),
        PenalisedLearner(),
        ForestLearner(ForestParams()),
        SklearnForestLearner(ForestParams()),
        LinearLearner(LinearOptions("lstsq", valid_size=0)),
        LinearLearner(LinearOptions("batch", valid_size=0)),
        EstimatorLearner(SEARCH_OVER_A_PIPELINE),
    ],
    ids=lambda learner: type(learner).__name__,
)
@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_every_learner_fits_by_the_weights(learner):
    # At either x, the targets 0 and 10 are equally common. Their weighted mean is 9.
    x = np.tile([0.0, 0, 1, 1], 50).reshape(-1, 1)
    y = np.tile([0.0, 10], 100)
    weights = np.where(y == 10, 9.0, 1.0)
    data = dataset_of_one_column(x, y, weights)
    model = learner.fit(data, data.training_table_rows, seed=0)
    assert model.predict(x[:1]) == pytest.approx(9, abs=0.2)


def test_an_estimator_that_cannot_be_weighted_is_refused():
    data = dataset_of_one_column(X[:, :1], NUMBERS, WEIGHTS)
    learner = EstimatorLearner(KNeighborsRegressor())
    with pytest.raises(InputError, match="KNeighborsRegressor takes no sample_weight"):
        learner.fit(data, data.training_table_rows, seed=0)
