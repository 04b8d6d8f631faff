"""The time to fit our forest and scikit-learn's, with each of scikit-learn's rarer options."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.datasets import make_classification, make_regression

import mlcore
from benchmarks.measuring import format_ratio, median_seconds, milliseconds, print_table

N_ROWS = 20_000
N_FEATURES = 20
SHARED_OPTIONS = {"n_estimators": 20, "max_features": "sqrt", "n_jobs": 2, "random_state": 0}
CLASSIFIER_OPTIONS: list[dict[str, Any]] = [
    {},
    {"criterion": "entropy"},
    {"min_weight_fraction_leaf": 0.001},
    {"ccp_alpha": 0.0001},
    {"min_impurity_decrease": 0.001},
    {"max_leaf_nodes": 1000},
    {"max_leaf_nodes": 16},
]


def main() -> None:
    print_table(["Fit with", "mlcore, ms", "scikit-learn, ms", "Our speed-up"], _rows())


def _rows() -> Iterator[list[str]]:
    X, y = make_classification(N_ROWS, N_FEATURES, n_informative=10, flip_y=0.05, random_state=0)
    for options in CLASSIFIER_OPTIONS:
        settings = [f"`{name}={value!r}`" for name, value in options.items()]
        label = ", ".join(settings) if settings else "none"
        yield [label, *_time("RandomForestClassifier", options, X, y)]

    X, Y = make_regression(N_ROWS, N_FEATURES, n_targets=3, noise=10, random_state=0)
    yield ["three outputs", *_time("RandomForestRegressor", {}, X, Y)]
    rates = np.exp(X[:, 0])
    counts = np.random.default_rng(0).poisson(rates)
    poisson = {"criterion": "poisson"}
    yield ["`criterion='poisson'`", *_time("RandomForestRegressor", poisson, X, counts)]


def _time(class_name: str, options: dict[str, Any], X: np.ndarray, y: np.ndarray) -> list[str]:
    """Our time to fit, scikit-learn's, and their ratio."""
    our_class = getattr(mlcore, class_name)
    their_class = getattr(ensemble, class_name)
    ours = our_class(**SHARED_OPTIONS, **options)
    theirs = their_class(**SHARED_OPTIONS, **options)
    fits = {"ours": partial(ours.fit, X, y), "theirs": partial(theirs.fit, X, y)}
    seconds = median_seconds(fits, rounds=3)
    ratio = seconds["theirs"] / seconds["ours"]
    return [milliseconds(seconds["ours"]), milliseconds(seconds["theirs"]), format_ratio(ratio)]
