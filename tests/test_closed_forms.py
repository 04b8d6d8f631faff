"""Least squares with its standard errors, ridge regression, and the ratio formula."""

import re

import numpy as np
import pytest
from conftest import outside_file
from scipy import stats
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mlcore import InputError, Ridge
from mlcore.linear.closed_forms import least_squares, ratio
from mlcore.linear.model import LinearModel
from mlcore.linear.uncertainty import standard_errors

# Captures the first number on a line such as "  B0  -0.262323073774029  0.232818234301152".
CERTIFIED_VALUE = re.compile(r"^\s+B\d\s+(\S+)", re.MULTILINE)
NIST_HEADER_LINES = 60

FIVE_X = np.array([0.1, 0.2, 0.3, 0.4, 0.5])
FIVE_Y = [1, 3, 2, 5, 4]  # its slope on FIVE_X is 8


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 3))
    y = X @ [1, -2, 3] + 4 + random.normal(size=50)
    return X, y


def test_least_squares_equals_scikit_learn(data):
    X, y = data
    ours = least_squares(X, y)
    peer = linear_model.LinearRegression().fit(X, y)
    assert ours.coefficients == pytest.approx(peer.coef_, rel=1e-12)
    assert ours.intercept == pytest.approx(peer.intercept_, rel=1e-12)


# The second column is k times the first, plus a constant. So all coefficients (a, b) with
# a + k b = 8 fit equally well, and those with the least a² + b² are expected.
@pytest.mark.parametrize(
    ("second_column", "expected"),
    [
        pytest.param(FIVE_X + 2, [4, 4], id="shifted"),
        pytest.param(3 * FIVE_X, [0.8, 2.4], id="tripled"),
        pytest.param([0.1] * 5, [8, 0], id="constant"),
    ],
)
def test_a_redundant_column_gets_the_minimum_norm(second_column, expected):
    X = np.column_stack([FIVE_X, second_column])
    assert least_squares(X, FIVE_Y).coefficients == pytest.approx(expected)


def test_a_constant_feature_alone_predicts_the_mean():
    model = least_squares([[7], [7]], [1, 3])
    assert model.coefficients.tolist() == [0]
    assert model.intercept == 2


def test_more_features_than_rows_get_the_minimum_norm():
    X = np.random.default_rng(0).normal(size=(5, 9))
    centred = X - X.mean(axis=0)
    expected = np.linalg.pinv(centred) @ FIVE_Y
    assert least_squares(X, FIVE_Y).coefficients == pytest.approx(expected)


def test_coefficients_are_recovered_despite_collinear_columns_and_very_different_scales():
    random = np.random.default_rng(0)
    plain = random.normal(size=500)
    tiny = random.normal(size=500) * 1e-9
    seconds = 1.7e9 + np.arange(500.0)
    X = np.column_stack([plain, plain, tiny, seconds])
    y = 2 * plain + 3e9 * tiny + 0.5 * (seconds - 1.7e9)
    # The two copies of `plain` share its coefficient of 2.
    assert least_squares(X, y).coefficients == pytest.approx([1, 1, 3e9, 0.5], rel=1e-6)


@pytest.mark.parametrize("name", ["Norris", "Pontius", "Longley"])
def test_nist_certified_values(name):
    path = outside_file(f"nist/{name}.dat")
    certified_texts = CERTIFIED_VALUE.findall(path.read_text())
    certified = [float(text) for text in certified_texts]
    table = np.loadtxt(path, skiprows=NIST_HEADER_LINES)
    y = table[:, 0]
    X = table[:, 1:]
    if name == "Pontius":  # its model is a parabola
        X = X ** [1, 2]  # the columns x and x²
    model = least_squares(X, y)
    assert [model.intercept, *model.coefficients] == pytest.approx(certified, rel=1e-11, abs=0)


def test_standard_errors_of_a_line_equal_scipys(data):
    features, y = data
    x = features[:, 0] * 50 + 1000
    X = x[:, None]
    [errors] = standard_errors(X, y, least_squares(X, y))
    line = stats.linregress(x, y)
    assert errors == pytest.approx([line.stderr, line.intercept_stderr])


def test_collinear_and_constant_columns_have_no_standard_error(data):
    features, y = data
    independent = features[:, 0] * 50 + 1000
    repeated = features[:, 1]
    X = np.column_stack([independent, repeated, 2 * repeated, np.ones(50)])
    [errors] = standard_errors(X, y, least_squares(X, y))
    assert np.isnan(errors).tolist() == [False, True, True, True, False]  # the intercept is last


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ([[0], [1]], "is 0"),
        ([[1, 2], [3, 4]], "one feature"),
    ],
)
def test_ratio_refuses_a_zero_in_x_or_more_than_one_feature(X, cause):
    start = LinearModel(np.ones(1), intercept=0.0)
    with pytest.raises(InputError, match=cause):
        ratio(X, [1, 2], start)


@pytest.mark.parametrize(("n_rows", "n_features"), [(80, 6), (6, 80)])
@pytest.mark.parametrize("l2", [0.1, 30])
def test_ridge_equals_scikit_learns_on_standardised_features(n_rows, n_features, l2):
    random = np.random.default_rng(0)
    X = random.normal(loc=5, size=(n_rows, n_features))
    column_scales = 10.0 ** random.integers(-4, 5, size=n_features)
    X *= column_scales
    X[:, 0] = 0.1  # a constant column
    y = random.normal(size=n_rows)
    ours = Ridge(l2).fit(X, y)
    peer = make_pipeline(StandardScaler(), linear_model.Ridge(l2)).fit(X, y)

    new_rows = X * 1.1
    expected = peer.predict(new_rows)
    new_rows[:, 0] = 7  # this column was constant in training, so its value must not matter
    assert ours.predict(new_rows) == pytest.approx(expected)
