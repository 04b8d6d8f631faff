import os
import re
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import finish, outside_file
from scipy import stats
from sklearn import linear_model
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mlcore import DivergenceError, InputError, LogisticRegression, Ridge
from mlcore.linear import steps
from mlcore.linear.closed_forms import least_squares, ratio
from mlcore.linear.descent import DescentParams, descend
from mlcore.linear.logistic import logistic
from mlcore.linear.model import LinearModel
from mlcore.linear.scaling import Scaling
from mlcore.linear.uncertainty import standard_errors
from mlcore.metrics import mse


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 3))
    return X, X @ [1, -2, 3] + 4 + random.normal(size=50)


def flat(model):
    return np.append(model.coefficients, model.intercept)


def model_of(theta):
    return LinearModel(theta[:-1], theta[-1])


def test_a_step_follows_the_finite_difference_gradient(data):
    X, y = data
    theta = np.array([0.3, -0.1, 0.7, 0.2])
    params = DescentParams("batch", lr=0.01, epochs=1, scale=False)
    step = (theta - flat(descend(X, y, params, 0, start=model_of(theta)).model)) / 0.01

    def half_loss(at):
        return mse(y, model_of(at).predict(X)) / 2

    assert step == pytest.approx(
        [(half_loss(theta + h) - half_loss(theta - h)) / 2e-6 for h in np.eye(4) * 1e-6], rel=1e-6
    )


@pytest.mark.parametrize(("method", "size"), [("online", 1), ("minibatch", 16), ("batch", 50)])
def test_descent_equals_a_plain_loop(data, method, size):
    X, y = data
    design, theta = np.column_stack([X, np.ones(50)]), np.zeros(4)
    for _ in range(3):
        for i in range(0, 50, size):
            rows = design[i : i + size]
            theta = theta - 0.05 * rows.T @ (rows @ theta - y[i : i + size]) / max(
                len(rows), size // 4
            )
    params = DescentParams(method, lr=0.05, epochs=3, batch_size=16, shuffle=False, scale=False)
    assert flat(descend(X, y, params, 0, start=model_of(np.zeros(4))).model) == pytest.approx(
        theta, rel=1e-12
    )


def test_the_best_epoch_is_kept_and_patience_stops_early(data):
    X, y = data
    validation = X[40:], y[40:]
    descent = descend(
        X[:40], y[:40], DescentParams("online", epochs=500, patience=5), 0, validation
    )
    assert len(descent.valid_loss) == descent.best_epoch + 5
    assert mse(y[40:], descent.model.predict(X[40:])) == pytest.approx(min(descent.valid_loss))


def test_scaling_inside_and_divergence_without_it():
    X, y, logged = [[1000], [2000], [3000], [4000]], [2, 4, 6, 8], []
    assert descend(X, y, DescentParams(), 0).model.coefficients == pytest.approx([0.002], rel=1e-3)
    with pytest.raises(DivergenceError, match="epoch 1 with lr=0.1"):
        descend(X, y, DescentParams(scale=False), 0, on_epoch=lambda *losses: logged.append(losses))
    assert logged == []


def test_slow_divergence_is_not_returned_as_a_result(data):
    with pytest.raises(DivergenceError, match="lr"):
        descend(
            data[0][:, :1], data[1], DescentParams("batch", lr=2.02), 0, (data[0][:, :1], data[1])
        )


def test_least_squares_equals_scikit_learn(data):
    peer = linear_model.LinearRegression().fit(*data)
    assert flat(least_squares(*data)) == pytest.approx([*peer.coef_, peer.intercept_], rel=1e-12)


def test_rank_deficient_data_gets_the_minimum_norm():
    a, y = np.array([0.1, 0.2, 0.3, 0.4, 0.5]), [1, 3, 2, 5, 4]
    assert least_squares(np.column_stack([a, a + 2]), y).coefficients == pytest.approx([4, 4])
    assert least_squares(np.column_stack([a, 3 * a]), y).coefficients == pytest.approx([0.8, 2.4])
    assert least_squares(np.column_stack([a, [0.1] * 5]), y).coefficients == pytest.approx([8, 0])
    assert flat(least_squares([[7], [7]], [1, 3])).tolist() == [0, 2]
    X = np.random.default_rng(0).normal(size=(5, 9))
    assert least_squares(X, y).coefficients == pytest.approx(np.linalg.pinv(X - X.mean(axis=0)) @ y)


def test_columns_of_very_different_scale_beside_collinear_ones():
    random = np.random.default_rng(0)
    a, tiny, seconds = (
        random.normal(size=500),
        random.normal(size=500) * 1e-9,
        1.7e9 + np.arange(500.0),
    )
    X = np.column_stack([a, a, tiny, seconds])
    y = 2 * a + 3e9 * tiny + 0.5 * (seconds - 1.7e9)
    assert least_squares(X, y).coefficients == pytest.approx([1, 1, 3e9, 0.5], rel=1e-6)


@pytest.mark.parametrize("name", ["Norris", "Pontius", "Longley"])
def test_nist_certified_values(name):
    path = outside_file(f"nist/{name}.dat")
    certified = [float(value) for value in re.findall(r"(?m)^\s+B\d\s+(\S+)", path.read_text())]
    table = np.loadtxt(path, skiprows=60)
    X = table[:, 1:] ** [1, 2] if name == "Pontius" else table[:, 1:]
    model = least_squares(X, table[:, 0])
    assert [model.intercept, *model.coefficients] == pytest.approx(certified, rel=1e-11, abs=0)


@pytest.mark.parametrize(("X", "cause"), [([[0], [1]], "is 0"), ([[1, 2], [3, 4]], "one feature")])
def test_ratio_refuses_what_it_cannot_do(X, cause):
    with pytest.raises(InputError, match=cause):
        ratio(X, [1, 2], LinearModel(np.ones(1), 0.0))


def test_the_losses_bits_do_not_depend_on_what_was_compiled_before(spawn, tmp_path):
    script = """if True:
        import sys, numba, numpy as np
        from mlcore.compiling import OPTIONS
        from mlcore.linear.descent import DescentParams, descend
        if sys.argv[1] == "after":
            numba.njit(**OPTIONS)(lambda x: x**2)(2.0)
        X = np.random.default_rng(0).normal(size=(500, 14))
        print(descend(X[:, 1:], X.sum(axis=1), DescentParams(), 0).train_loss)"""
    env = {
        when: {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / when)} for when in ("first", "after")
    }
    first, after = (finish(spawn("-c", script, when, env=env[when])) for when in env)
    assert first.status == 0 and first.out == after.out


@pytest.mark.parametrize("n_features", [8, 13])
def test_the_losses_bits_do_not_depend_on_where_arrays_lie_in_memory(n_features, monkeypatch):
    X, losses = np.random.default_rng(0).normal(size=(100, n_features)), []
    start, params = LinearModel(np.zeros(n_features), 0.0), DescentParams(epochs=3, batch_size=8)
    for gap in (400, 0):  # between the scratch row and theta
        before, after = np.split(np.zeros(1000), [500])
        monkeypatch.setattr(
            steps, "np", SimpleNamespace(empty=lambda size, free=before: free[-size:])
        )
        monkeypatch.setattr(
            Scaling, "to_theta", lambda *_, free=after[gap:]: free[: n_features + 1]
        )
        losses.append(descend(X, X.sum(axis=1), params, 0, start=start).train_loss)
        assert before.any() and after.any()
    assert losses[0] == losses[1]


@pytest.mark.parametrize("n_rows", [512, 513, 515, 544])
def test_a_tiny_last_batch_does_not_unsettle_descent(n_rows):
    random = np.random.default_rng(0)
    X = random.standard_t(4, size=(n_rows, 11))
    y = X[:, 0] + 2 * random.normal(size=n_rows)
    best = mse(y, least_squares(X, y).predict(X))
    assert (
        max(descend(X, y, DescentParams(), seed).train_loss[-1] for seed in range(20)) < 1.03 * best
    )


@pytest.mark.parametrize("shape", [(80, 6), (6, 80)])
@pytest.mark.parametrize("l2", [0.1, 30])
def test_ridge_equals_scikit_learns_on_standardised_features(shape, l2):
    random = np.random.default_rng(0)
    X, y = (
        random.normal(5, 1, shape) * 10.0 ** random.integers(-4, 5, shape[1]),
        random.normal(size=shape[0]),
    )
    X[:, 0] = 0.1
    peer = make_pipeline(StandardScaler(), linear_model.Ridge(l2)).fit(X, y)
    assert Ridge(l2).fit(X, y).predict(X * 1.1 - [0.01, *[0] * (shape[1] - 1)]) == pytest.approx(
        peer.predict(X * 1.1)
    )


@pytest.mark.parametrize(
    ("n_rows", "n_features", "n_classes"),
    [(300, 8, 2), (20_000, 8, 3), (600, 10, 12), (500, 90, 8)],
)
@pytest.mark.parametrize("l2", [0.5, 20])
def test_logistic_regression_equals_scikit_learns(n_rows, n_features, n_classes, l2):
    X, y = make_classification(
        n_rows, n_features, n_informative=6, n_classes=n_classes, random_state=0
    )
    X = np.column_stack(
        [X * 10.0 ** np.arange(-2, 3).repeat(n_features)[::5] + 3, np.arange(n_rows) % 97 == 1]
    )
    scaler = StandardScaler().fit(X)
    peer = linear_model.LogisticRegression(C=1 / l2, solver="newton-cg", tol=1e-10).fit(
        scaler.transform(X), y
    )
    ours = LogisticRegression(l2).fit(X, y)
    assert ours.coef_ * scaler.scale_ == pytest.approx(peer.coef_, abs=2e-4)
    assert ours.predict_proba(X) == pytest.approx(peer.predict_proba(scaler.transform(X)), abs=1e-4)


@pytest.mark.parametrize(
    "x", [[0, 1, 2, 3, 4, 5], [0, 1, 2, 2, 4, 5]], ids=["wholly", "but for a tie"]
)
def test_separable_classes_are_noticed(x):
    with pytest.warns(UserWarning, match="separable"):
        assert LogisticRegression(0).fit(np.c_[x], [0, 0, 0, 1, 1, 1]).predict(
            [[0], [5]]
        ).tolist() == [0, 1]
    assert not logistic(np.c_[x, x], np.array([0, 1, 0, 1, 0, 1]), 2, 0).is_separable


def test_a_class_with_no_training_row_gets_no_probability():
    X = np.c_[[0, 1, 2, 3]]
    assert logistic(X, np.array([1, 1, 2, 2]), 3, 1).predict(X)[:, 0].max() == 0
    assert logistic(X, np.array([1, 1, 1, 1]), 2, 1).predict(X).tolist() == [[0, 1]] * 4


def test_standard_errors_against_scipy_and_a_table_of_counts(data):
    x, y = data[0][:, 0] * 50 + 1000, data[1]
    line, X = stats.linregress(x, y), np.c_[x]
    assert standard_errors(X, y, least_squares(X, y))[0] == pytest.approx(
        [line.stderr, line.intercept_stderr]
    )
    X = np.c_[x, data[0][:, 1], 2 * data[0][:, 1], np.ones(50)]
    assert np.isnan(standard_errors(X, y, least_squares(X, y))).tolist() == [
        [False, True, True, True, False]
    ]
    # Woolf: the variance of a log odds ratio is the sum of the reciprocals of its four counts.
    counts = np.array([[10, 20, 15], [30, 5, 8]])
    X, y = (
        np.c_[np.repeat([0, 0, 0, 1, 1, 1], counts.ravel())],
        np.repeat([0, 1, 2] * 2, counts.ravel()),
    )
    woolf = [np.sqrt((1 / counts[:, [0, c]]).sum()) for c in (1, 2)]
    assert standard_errors(X, y, logistic(X, y, 3, 0))[:, 0] == pytest.approx(woolf)
