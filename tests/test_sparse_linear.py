"""The linear model on tables with hundreds of categories, whose one-hot columns it keeps sparse."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import edit_json, read_json
from sklearn import linear_model
from sklearn.preprocessing import StandardScaler
from table_runs import forest, run_on

from experiments.models.linear import PenalisedLearner
from experiments.models.one_hot import learn_expansion
from experiments.tables.columns import Column
from experiments.tables.dataset import Dataset
from mlcore.errors import InputError

N_SHOPS = 300
SHOP_COLUMN = 1


def shops(n_rows=1200, n_classes=0, is_weighted=False):
    """A table with gaps in all its columns: day (4 categories), shop (300) and x (far from 0).

    With `n_classes` of 0, the target is a number.
    """
    random = np.random.default_rng(0)
    shop = random.integers(N_SHOPS, size=n_rows)
    day = random.integers(4, size=n_rows)
    x = random.normal(size=n_rows)
    shop_effects = random.normal(size=N_SHOPS)
    noise = random.normal(size=n_rows)
    y = shop_effects[shop] / 4 + day / 4 + x / 2 + noise
    X = np.column_stack([day, shop, 1e6 + 100 * x])
    X[random.random(X.shape) < 0.03] = np.nan
    columns = [
        Column("day", list("abcd")),
        Column("shop", [f"s{number:03}" for number in range(N_SHOPS)]),
        Column("x"),
    ]
    labels = None
    if n_classes:
        labels = list(range(n_classes))
        class_edges = np.quantile(y, np.arange(1, n_classes) / n_classes)
        y = np.digitize(y, class_edges)
    weights = random.uniform(1, 9, n_rows) if is_weighted else None
    return Dataset(
        source="t", columns=columns, X=X, target="y", y=y, labels=labels, weights=weights
    )


def as_frame(data):
    frame = pd.DataFrame(data.X, columns=data.names).assign(y=data.y)
    for column in data.columns:
        if column.categories:
            category_by_code = dict(enumerate(column.categories))
            frame[column.name] = frame[column.name].map(category_by_code)
    return frame


def fitted_sparsely(data, rows, l2):
    learner = PenalisedLearner(l2)
    assert learner.fits_sparsely(data)
    return learner.fit(data, rows, seed=0)


def fit_peer(peer, data, rows):
    """Fit the scikit-learn model `peer` on `rows`. Return X for all rows, one-hot and scaled."""
    X = learn_expansion(data, rows).apply(data.X)
    weights = data.weights_of(rows)
    scaler = StandardScaler().fit(X[rows], sample_weight=weights)
    standardised = scaler.transform(X)
    peer.fit(standardised[rows], data.y[rows], sample_weight=weights)
    return standardised


@pytest.mark.parametrize("is_weighted", [False, True])
def test_sparse_ridge_equals_scikit_learns(is_weighted):
    data = shops(is_weighted=is_weighted)
    rows = np.arange(800)  # these lack some of the shops
    peer = linear_model.Ridge(alpha=3)
    X = fit_peer(peer, data, rows)
    ours = fitted_sparsely(data, rows, l2=3).predict(data.X)
    assert ours[:, 0] == pytest.approx(peer.predict(X), abs=1e-8)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_sparse_logistic_regression_equals_scikit_learns(n_classes, is_weighted):
    data = shops(n_classes=n_classes, is_weighted=is_weighted)
    rows = np.arange(800)
    l2 = 3
    peer = linear_model.LogisticRegression(C=1 / l2, solver="newton-cg", tol=1e-10)
    X = fit_peer(peer, data, rows)
    ours = fitted_sparsely(data, rows, l2).predict(data.X)
    assert ours == pytest.approx(peer.predict_proba(X), abs=1e-5)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_sparse_ridge_fits_a_target_of_any_magnitude(unit):
    data = shops()
    plain = fitted_sparsely(data, data.training_table_rows, l2=1).predict(data.X)
    scaled_data = replace(data, y=data.y * unit)
    scaled = fitted_sparsely(scaled_data, data.training_table_rows, l2=1).predict(data.X)
    assert scaled / unit == pytest.approx(plain, abs=1e-8)


def with_size_of_shop(data):
    """The table with its gaps filled, plus a column that is collinear with the one-hot shops."""
    without_gaps = np.nan_to_num(data.X, nan=1)
    sizes = 1000 * np.sqrt(without_gaps[:, SHOP_COLUMN])
    X = np.column_stack([without_gaps, sizes])
    columns = [*data.columns, Column("size")]
    return Dataset(source="t", columns=columns, X=X, target="y", y=data.y, labels=data.labels)


@pytest.mark.parametrize("data", [shops(), shops(is_weighted=True), with_size_of_shop(shops())])
@pytest.mark.parametrize("shops_left_out", [[], [0]], ids=["all shops", "without shop 0"])
def test_sparse_least_squares_equals_the_dense_fit_even_with_collinear_columns(
    data, shops_left_out
):
    is_left_out = np.isin(data.X[:, SHOP_COLUMN], shops_left_out)
    rows = np.flatnonzero(~is_left_out)
    ours = fitted_sparsely(data, rows, l2=0)
    dense = PenalisedLearner(l2=0, sparse=False).fit(data, rows, seed=0)
    assert ours.line.coefficients == pytest.approx(dense.line.coefficients, abs=1e-8)
    assert ours.predict(data.X) == pytest.approx(dense.predict(data.X), abs=1e-8)


def test_a_category_whose_rows_are_all_of_one_class_makes_the_classes_separable():
    data = shops(n_classes=2)  # with about four rows each, many shops have only one class
    assert fitted_sparsely(data, data.training_table_rows, l2=0).line.is_separable


def test_an_unpenalised_fit_with_too_many_coefficients_is_refused():
    data = shops(n_classes=20)  # about 300 coefficients for each class
    with pytest.raises(InputError, match="at most 4,000 coefficients"):
        fitted_sparsely(data, data.training_table_rows, l2=0)


def recorded_standard_errors(frame, **keys):
    done = run_on(frame, "linear_model", l2=0, holdout=0.1, baselines=None, pictures=False, **keys)
    errors = done.info["standard_errors"]
    return np.array(list(errors.values()), dtype=float)


@pytest.mark.parametrize("group", [None, "region"])
@pytest.mark.parametrize(
    "data", [shops(), with_size_of_shop(shops()), shops(n_rows=9000, n_classes=2)]
)
def test_sparse_standard_errors_equal_the_dense_ones(data, group):
    n_regions = 280  # groups are processed in blocks of 256, so this makes two blocks
    regions = np.arange(len(data.y)) % n_regions
    frame = as_frame(data).assign(region=regions)
    sparse = recorded_standard_errors(frame, group=group, features=data.names)
    dense = recorded_standard_errors(frame, group=group, features=data.names, sparse=False)
    assert np.isfinite(dense).any()
    assert sparse == pytest.approx(dense, rel=1e-5, nan_ok=True)


def test_a_run_from_before_sparse_fits_reruns_to_the_bit(cli):
    run_on(as_frame(shops(n_classes=2)), "linear_model", l2=2, sparse=False, pictures=False)
    edit_json("runs/1/config.json", lambda config: config.pop("sparse"))
    assert "Identical" in cli("rerun 1").out
    assert read_json("runs/2/config.json")["sparse"] is False


def test_a_sparse_run_reruns_to_the_bit(cli):
    run_on(as_frame(shops(n_classes=2)), "linear_model", pictures=False)
    assert "Identical" in cli("rerun 1").out


def test_a_forest_gets_a_linear_baseline_even_where_a_dense_fit_would_be_too_costly():
    data = shops(n_rows=4000, n_classes=2)
    dense_seconds = PenalisedLearner(sparse=False).seconds(data)
    assert dense_seconds > 0.1  # below 0.1 s, a baseline is never skipped for its cost
    done = forest(as_frame(data), n_trees=2, pictures=False)
    assert "linear" in done.info["baselines"]
