"""Linear regression by gradient descent."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import finish

from mlcore import DivergenceError
from mlcore.linear import steps
from mlcore.linear.closed_forms import least_squares
from mlcore.linear.descent import DescentParams, descend
from mlcore.linear.model import LinearModel
from mlcore.linear.scaling import Scaling
from mlcore.metrics import mse

LARGE_X = [[1000], [2000], [3000], [4000]]
SMALL_Y = [2, 4, 6, 8]  # 0.002 times LARGE_X

# numba compiles `x**2` only once in a process, with the options of the first function that uses it.
# Given the argument "after", this script runs the descent after another function has used `x**2`.
PRINT_LOSSES = """
import sys

import numba
import numpy as np

from mlcore.compiling import OPTIONS
from mlcore.linear.descent import DescentParams, descend

if sys.argv[1] == "after":
    square = numba.njit(**OPTIONS)(lambda x: x**2)
    square(2.0)
X = np.random.default_rng(0).normal(size=(500, 14))
descent = descend(X[:, 1:], X.sum(axis=1), DescentParams(), seed=0)
print(descent.train_loss)
"""


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 3))
    y = X @ [1, -2, 3] + 4 + random.normal(size=50)
    return X, y


def theta_of(model):
    """The coefficients and then the intercept, in one array."""
    return np.append(model.coefficients, model.intercept)


def model_of(theta):
    return LinearModel(coefficients=theta[:-1], intercept=theta[-1])


def test_a_step_follows_the_finite_difference_gradient(data):
    X, y = data
    theta = np.array([0.3, -0.1, 0.7, 0.2])

    def half_loss(nudged_theta):
        predictions = model_of(nudged_theta).predict(X)
        return mse(y, predictions) / 2

    h = 1e-6
    gradient = []
    for nudge in h * np.eye(len(theta)):
        rise = half_loss(theta + nudge) - half_loss(theta - nudge)
        gradient.append(rise / (2 * h))

    params = DescentParams("batch", lr=0.01, epochs=1, scale=False)
    descent = descend(X, y, params, seed=0, start=model_of(theta))
    step = theta - theta_of(descent.model)
    assert step / params.lr == pytest.approx(gradient, rel=1e-6)


def descend_by_plain_loop(X, y, lr, epochs, batch_size):
    design = np.column_stack([X, np.ones(len(X))])
    theta = np.zeros(design.shape[1])
    for _ in range(epochs):
        for start in range(0, len(X), batch_size):
            batch = slice(start, start + batch_size)
            errors = design[batch] @ theta - y[batch]
            # A tiny last batch is averaged over a quarter of `batch_size`, so its step is smaller.
            divisor = max(len(errors), batch_size // 4)
            theta = theta - lr * design[batch].T @ errors / divisor
    return theta


@pytest.mark.parametrize(
    ("method", "rows_per_step"), [("online", 1), ("minibatch", 16), ("batch", 50)]
)
def test_descent_equals_a_plain_loop(data, method, rows_per_step):
    X, y = data
    params = DescentParams(method, lr=0.05, epochs=3, batch_size=16, shuffle=False, scale=False)
    descent = descend(X, y, params, seed=0, start=model_of(np.zeros(4)))
    expected = descend_by_plain_loop(X, y, lr=0.05, epochs=3, batch_size=rows_per_step)
    assert theta_of(descent.model) == pytest.approx(expected, rel=1e-12)


def descend_with_patience(X, y, patience):
    """A descent on the first 40 rows, validated on the rest."""
    params = DescentParams("online", epochs=500, patience=patience)
    return descend(X[:40], y[:40], params, seed=0, validation=(X[40:], y[40:]))


def test_patience_stops_that_many_epochs_after_the_best(data):
    X, y = data
    descent = descend_with_patience(X, y, patience=5)
    assert len(descent.valid_loss) == descent.best_epoch + 5


def test_the_model_of_the_best_epoch_is_kept(data):
    X, y = data
    descent = descend_with_patience(X, y, patience=5)
    valid_loss = mse(y[40:], descent.model.predict(X[40:]))
    assert valid_loss == pytest.approx(min(descent.valid_loss))


def test_scaling_lets_the_default_rate_fit_large_values():
    descent = descend(LARGE_X, SMALL_Y, DescentParams(), seed=0)
    assert descent.model.coefficients == pytest.approx([0.002], rel=1e-3)


def test_without_scaling_large_values_diverge_before_a_loss_is_logged():
    logged = []

    def log(epoch, train_loss, valid_loss):
        logged.append(train_loss)

    with pytest.raises(DivergenceError, match="epoch 1 with lr=0.1"):
        descend(LARGE_X, SMALL_Y, DescentParams(scale=False), seed=0, on_epoch=log)
    assert logged == []


def test_slow_divergence_is_not_returned_as_a_result(data):
    X, y = data
    one_feature = X[:, :1]
    params = DescentParams("batch", lr=2.02)  # on one scaled feature, any rate above 2 diverges
    with pytest.raises(DivergenceError, match="lr"):
        descend(one_feature, y, params, seed=0, validation=(one_feature, y))


def test_the_exact_losses_do_not_depend_on_what_was_compiled_before(spawn, tmp_path):
    def run_with_empty_cache(compile_order):
        env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / compile_order)}
        return finish(spawn("-c", PRINT_LOSSES, compile_order, env=env))

    first = run_with_empty_cache("first")
    after = run_with_empty_cache("after")
    assert first.status == 0
    assert first.out == after.out


def losses_with_theta_after_the_scratch_row(X, gap, monkeypatch):
    """The losses of a descent whose theta starts `gap` floats after the end of its scratch row.

    The scratch row is the buffer in which the descent scales one row of X at a time. A compiled
    loop over two arrays that lie close together may round differently.
    """
    n_features = X.shape[1]
    memory = np.zeros(1000)
    scratch_region = memory[:500]
    theta_start = len(scratch_region) + gap
    theta = memory[theta_start : theta_start + n_features + 1]

    def scratch_row_nearest_to_theta(size):
        return scratch_region[-size:]

    # The descent gets its scratch row from `np.empty`, and its theta from `Scaling.to_theta`.
    fake_numpy = SimpleNamespace(empty=scratch_row_nearest_to_theta)
    monkeypatch.setattr(steps, "np", fake_numpy)
    monkeypatch.setattr(Scaling, "to_theta", lambda scaling, model: theta)

    params = DescentParams(epochs=3, batch_size=8)
    start = LinearModel(np.zeros(n_features), intercept=0.0)
    descent = descend(X, X.sum(axis=1), params, seed=0, start=start)
    # Both arrays began as zeros, so a nonzero value shows that the descent has used them.
    assert scratch_region.any()
    assert theta.any()
    return descent.train_loss


@pytest.mark.parametrize("n_features", [8, 13])
def test_the_exact_losses_do_not_depend_on_where_arrays_lie_in_memory(n_features, monkeypatch):
    X = np.random.default_rng(0).normal(size=(100, n_features))
    far_apart = losses_with_theta_after_the_scratch_row(X, gap=400, monkeypatch=monkeypatch)
    adjacent = losses_with_theta_after_the_scratch_row(X, gap=0, monkeypatch=monkeypatch)
    assert far_apart == adjacent


# Batches have 128 rows, so these leave 0, 1, 3 and 32 rows over.
@pytest.mark.parametrize("n_rows", [512, 513, 515, 544])
def test_a_tiny_last_batch_does_not_unsettle_descent(n_rows):
    random = np.random.default_rng(0)
    X = random.standard_t(df=4, size=(n_rows, 11))
    y = X[:, 0] + 2 * random.normal(size=n_rows)
    least_loss = mse(y, least_squares(X, y).predict(X))
    for seed in range(20):
        descent = descend(X, y, DescentParams(), seed)
        assert descent.train_loss[-1] < 1.03 * least_loss
