"""Logistic regression, with its standard errors."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.datasets import make_classification
from sklearn.preprocessing import StandardScaler

from mlcore import InputError, LogisticRegression
from mlcore.linear import lbfgs
from mlcore.linear.log_loss import LogLoss
from mlcore.linear.logistic import logistic
from mlcore.linear.uncertainty import standard_errors

SIX_VALUES = [
    pytest.param([0, 1, 2, 3, 4, 5], id="distinct"),
    pytest.param([0, 1, 2, 2, 4, 5], id="with a tie"),
]


def as_column(values):
    return np.array(values)[:, None]


def awkward_table(n_rows, n_features, n_classes):
    """Uncentred features on scales from 0.01 to 100, plus a 0/1 column for a rare category."""
    X, y = make_classification(
        n_rows, n_features, n_informative=6, n_classes=n_classes, random_state=0
    )
    exponents = 5 * np.arange(n_features) // n_features - 2  # rising from -2 to 2
    is_rare = np.arange(n_rows) % 97 == 1
    off_centre = X * 10.0**exponents + 3
    return np.column_stack([off_centre, is_rare]), y


@pytest.mark.parametrize(
    ("n_rows", "n_features", "n_classes"),
    [(300, 8, 2), (20_000, 8, 3), (600, 10, 12), (500, 90, 8)],
)
@pytest.mark.parametrize("l2", [0.5, 20])
def test_logistic_regression_equals_scikit_learns(n_rows, n_features, n_classes, l2):
    X, y = awkward_table(n_rows, n_features, n_classes)
    scaler = StandardScaler().fit(X)
    standardised = scaler.transform(X)
    peer = linear_model.LogisticRegression(C=1 / l2, solver="newton-cg", tol=1e-10)
    peer.fit(standardised, y)
    ours = LogisticRegression(l2).fit(X, y)
    assert ours.coef_ * scaler.scale_ == pytest.approx(peer.coef_, abs=2e-4)
    assert ours.predict_proba(X) == pytest.approx(peer.predict_proba(standardised), abs=1e-4)


def test_the_intercepts_of_three_classes_equal_scikit_learns():
    X, y = awkward_table(n_rows=300, n_features=8, n_classes=3)
    X = StandardScaler().fit_transform(X)
    peer = linear_model.LogisticRegression(solver="newton-cg", tol=1e-10).fit(X, y)
    ours = LogisticRegression().fit(X, y)
    assert ours.intercept_ == pytest.approx(peer.intercept_, abs=2e-4)


def test_too_many_coefficients_need_a_penalty():
    X = np.eye(2, 4000)  # 4,000 features, so the intercept is one coefficient too many
    with pytest.raises(InputError, match="at most 4,000 coefficients"):
        LogisticRegression(l2=0).fit(X, [0, 1])


@pytest.mark.parametrize("x", SIX_VALUES)
def test_separable_classes_are_fitted_with_a_warning(x):
    with pytest.warns(UserWarning, match="separable"):
        model = LogisticRegression(l2=0).fit(as_column(x), [0, 0, 0, 1, 1, 1])
    assert model.predict([[0], [5]]).tolist() == [0, 1]


@pytest.mark.parametrize("x", SIX_VALUES)
def test_collinear_features_do_not_make_classes_separable(x):
    X = np.column_stack([x, x])
    y = np.array([0, 1, 0, 1, 0, 1])
    assert not logistic(X, y, n_classes=2, l2=0).is_separable


def test_a_search_that_is_cut_short_warns(monkeypatch):
    monkeypatch.setattr(lbfgs, "MOST_STEPS", 1)
    with pytest.warns(UserWarning, match="did not converge"):
        LogisticRegression().fit(*awkward_table(n_rows=300, n_features=8, n_classes=3))


def test_a_step_that_raises_the_loss_is_not_taken(monkeypatch):
    def overshooting(self, point, may_sample):
        return lambda gradient: 1e20 * gradient

    monkeypatch.setattr(LogLoss, "inverse_hessian", overshooting)
    model = logistic(as_column([0, 1, 2, 3]), np.array([0, 1, 0, 1]), n_classes=2, l2=1)
    assert not model.has_converged
    assert not model.coefficients.any()  # they are still the zeros that the search starts from


def test_a_class_with_no_training_row_gets_no_probability():
    X = as_column([0, 1, 2, 3])
    model = logistic(X, np.array([1, 1, 2, 2]), n_classes=3, l2=1)
    probabilities_of_class_0 = model.predict(X)[:, 0]
    assert probabilities_of_class_0.max() == 0


def test_the_only_class_with_training_rows_gets_all_the_probability():
    X = as_column([0, 1, 2, 3])
    model = logistic(X, np.array([1, 1, 1, 1]), n_classes=2, l2=1)
    assert model.predict(X).tolist() == [[0, 1]] * 4


def test_standard_errors_equal_woolfs_on_a_table_of_counts():
    """The variance of a log odds ratio is the sum of the reciprocals of its four counts."""
    counts = np.array([[10, 20, 15], [30, 5, 8]])  # a row for each x, a column for each class
    x = np.repeat([0, 0, 0, 1, 1, 1], counts.ravel())
    y = np.repeat([0, 1, 2, 0, 1, 2], counts.ravel())
    woolf_errors = []
    for other_class in (1, 2):
        four_counts = counts[:, [0, other_class]]
        variance = np.sum(1 / four_counts)
        woolf_errors.append(np.sqrt(variance))

    X = as_column(x)
    model = logistic(X, y, n_classes=3, l2=0)
    errors_of_slopes = standard_errors(X, y, model)[:, 0]
    assert errors_of_slopes == pytest.approx(woolf_errors)
