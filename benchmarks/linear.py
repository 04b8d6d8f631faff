"""The linear models beside scikit-learn's."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import linear_model
from sklearn.datasets import make_classification, make_regression
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.preprocessing import scale

from benchmarks.measuring import median_seconds, milliseconds, print_table, times
from mlcore import GradientDescentRegressor, LinearRegression, LogisticRegression, Ridge


class Pair(NamedTuple):
    """Two estimators that solve the same problem."""

    ours: Any
    theirs: Any


TIME_HEADING = ["mlcore, ms", "scikit-learn, ms", "Ours is"]


def main() -> None:
    _print_regression()
    _print_logistic()


def _print_regression() -> None:
    X, y = make_regression(200_000, n_features=32, n_informative=32, noise=1, random_state=0)
    pairs = {
        "Least squares": Pair(LinearRegression(), linear_model.LinearRegression()),
        "Ridge": Pair(Ridge(), linear_model.Ridge()),
        "Online descent, 10 epochs, shuffled": _online_descent(shuffle=True),
        "Online descent, 10 epochs, in order": _online_descent(shuffle=False),
    }
    rows = []
    for name, pair in pairs.items():
        time_cells = _time_fits(pair, X, y)
        our_error = mean_squared_error(y, pair.ours.predict(X))
        their_error = mean_squared_error(y, pair.theirs.predict(X))
        rows.append([name, *time_cells, f"{our_error:.3f} / {their_error:.3f}"])
    print_table(["Fit, 200,000 × 32", *TIME_HEADING, "MSE, ours / theirs"], rows)


def _online_descent(shuffle: bool) -> Pair:
    ours = GradientDescentRegressor("online", lr=0.001, epochs=10, shuffle=shuffle, random_state=0)
    theirs = linear_model.SGDRegressor(
        penalty=None,
        learning_rate="constant",
        eta0=0.001,
        max_iter=10,
        tol=None,
        shuffle=shuffle,
        random_state=0,
    )
    return Pair(ours, theirs)


def _print_logistic() -> None:
    rows = [
        _logistic_row(n_rows=200_000, n_features=32, n_classes=2),
        _logistic_row(n_rows=50_000, n_features=32, n_classes=10),
        _logistic_row(n_rows=1_000, n_features=20, n_classes=2),
        _logistic_row(n_rows=20_000, n_features=200, n_classes=2),
    ]
    print_table(["Logistic regression", *TIME_HEADING, "Log loss, ours / theirs"], rows)


def _logistic_row(n_rows: int, n_features: int, n_classes: int) -> list[str]:
    X, y = make_classification(
        n_rows, n_features, n_informative=16, n_classes=n_classes, random_state=0
    )
    X = scale(X)  # the peer gets this for free, so that both solve the same problem
    pair = Pair(LogisticRegression(), linear_model.LogisticRegression())
    time_cells = _time_fits(pair, X, y)
    our_loss = log_loss(y, pair.ours.predict_proba(X))
    their_loss = log_loss(y, pair.theirs.predict_proba(X))
    name = f"{n_rows:,} × {n_features}, {n_classes} classes"
    return [name, *time_cells, f"{our_loss:.6f} / {their_loss:.6f}"]


def _time_fits(pair: Pair, X: np.ndarray, y: np.ndarray) -> list[str]:
    """The cells under `TIME_HEADING`. Both estimators are left fitted."""
    fits = {"ours": partial(pair.ours.fit, X, y), "theirs": partial(pair.theirs.fit, X, y)}
    seconds = median_seconds(fits, rounds=11)
    speed_up = seconds["theirs"] / seconds["ours"]
    return [milliseconds(seconds["ours"]), milliseconds(seconds["theirs"]), times(speed_up)]
