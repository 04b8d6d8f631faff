"""The linear models beside scikit-learn's."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import make_classification, make_regression
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.preprocessing import OneHotEncoder, scale

from benchmarks.measuring import format_ratio, median_seconds, milliseconds, print_table
from experiments.models.linear import PenalisedLearner
from experiments.tables.columns import Column
from experiments.tables.dataset import Dataset
from mlcore import GradientDescentRegressor, LinearRegression, LogisticRegression, Ridge


class Pair(NamedTuple):
    """Two estimators that solve the same problem."""

    ours: Any
    theirs: Any


TIME_HEADING = ["mlcore, ms", "scikit-learn, ms", "Our speed-up"]


def main() -> None:
    _print_regression()
    _print_logistic()
    _print_many_categories()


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
        time_cells = _fit_and_time(pair, X, y)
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
    # Ours scales the features itself. Scaling them first gives scikit-learn the same problem.
    # Only our time includes any scaling.
    X = scale(X)
    pair = Pair(LogisticRegression(), linear_model.LogisticRegression())
    time_cells = _fit_and_time(pair, X, y)
    our_loss = log_loss(y, pair.ours.predict_proba(X))
    their_loss = log_loss(y, pair.theirs.predict_proba(X))
    name = f"{n_rows:,} × {n_features}, {n_classes} classes"
    return [name, *time_cells, f"{our_loss:.6f} / {their_loss:.6f}"]


def _print_many_categories() -> None:
    rows = [
        _many_categories_row("Ridge", linear_model.Ridge(tol=1e-10), has_classes=False),
        _many_categories_row(
            "Logistic regression",
            linear_model.LogisticRegression(solver="newton-cg", tol=1e-8),
            has_classes=True,
        ),
    ]
    print_table(
        ["20,000 rows, 5,000 categories", *TIME_HEADING, "Largest gap in predictions"], rows
    )


def _many_categories_row(name: str, peer: Any, has_classes: bool) -> list[str]:
    data = _table_of_many_categories(has_classes)
    # scikit-learn needs a one-hot, scaled matrix. Making that matrix is not timed.
    codes = data.X[:, :1]
    numbers = data.X[:, 1:]
    indicators = OneHotEncoder().fit_transform(codes)
    unscaled = sparse.hstack([indicators, numbers], format="csr")
    X = scale(unscaled, with_mean=False)
    fit_ours = partial(PenalisedLearner().fit, data, data.training_table_rows, seed=0)
    fit_theirs = partial(peer.fit, X, data.y)
    seconds = median_seconds({"ours": fit_ours, "theirs": fit_theirs}, rounds=11)
    our_outputs = fit_ours().predict(data.X)
    if has_classes:
        their_outputs = peer.predict_proba(X)
    else:
        their_outputs = peer.predict(X)[:, None]  # one column, as ours has
    gap = np.abs(our_outputs - their_outputs).max()
    return [name, *_time_cells(seconds), f"{gap:.0e}"]


def _table_of_many_categories(has_classes: bool) -> Dataset:
    """A table with one categorical column, followed by numeric columns."""
    n_rows = 20_000
    n_categories = 5_000
    n_numeric_columns = 5
    random = np.random.default_rng(0)
    codes = random.integers(n_categories, size=n_rows)
    numbers = random.normal(size=(n_rows, n_numeric_columns))
    category_effects = random.normal(size=n_categories)
    y = category_effects[codes] + numbers.sum(axis=1) + random.normal(size=n_rows)
    shop_names = [str(code) for code in range(n_categories)]
    columns = [Column("shop", shop_names)]
    columns += [Column(f"x{position}") for position in range(n_numeric_columns)]
    X = np.column_stack([codes, numbers])
    if has_classes:
        return Dataset("made up", columns, X, "y", (y > 0).astype(int), labels=[0, 1])
    return Dataset("made up", columns, X, "y", y)


def _fit_and_time(pair: Pair, X: np.ndarray, y: np.ndarray) -> list[str]:
    """The cells under `TIME_HEADING`. Both estimators are left fitted."""
    fits = {"ours": partial(pair.ours.fit, X, y), "theirs": partial(pair.theirs.fit, X, y)}
    return _time_cells(median_seconds(fits, rounds=11))


def _time_cells(seconds: dict[str, float]) -> list[str]:
    speed_up = seconds["theirs"] / seconds["ours"]
    return [milliseconds(seconds["ours"]), milliseconds(seconds["theirs"]), format_ratio(speed_up)]
