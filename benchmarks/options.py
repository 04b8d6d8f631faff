"""The forest with each of scikit-learn's rarer options, beside scikit-learn's with the same."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.datasets import make_classification, make_regression

import mlcore
from benchmarks.measuring import median_seconds, milliseconds, print_table, times

SHAPE = (20_000, 20)
SHARED_KEYS = {"n_estimators": 20, "max_features": "sqrt", "n_jobs": 2, "random_state": 0}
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
    print_table(["Fit with", "mlcore, ms", "scikit-learn, ms", "Ours is"], _rows())


def _rows() -> Iterator[list[str]]:
    X, y = make_classification(*SHAPE, n_informative=10, flip_y=0.05, random_state=0)
    for keys in CLASSIFIER_OPTIONS:
        settings = [f"`{name}={value!r}`" for name, value in keys.items()]
        label = ", ".join(settings) if settings else "none"
        yield [label, *_time("RandomForestClassifier", keys, X, y)]

    X, Y = make_regression(*SHAPE, n_targets=3, noise=10, random_state=0)
    yield ["three outputs", *_time("RandomForestRegressor", {}, X, Y)]
    counts = np.random.default_rng(0).poisson(np.exp(X[:, 0]))
    poisson = {"criterion": "poisson"}
    yield ["`criterion='poisson'`", *_time("RandomForestRegressor", poisson, X, counts)]


def _time(class_name: str, keys: dict[str, Any], X: np.ndarray, y: np.ndarray) -> list[str]:
    """Our time to fit, scikit-learn's, and their ratio."""
    our_class = getattr(mlcore, class_name)
    their_class = getattr(ensemble, class_name)
    ours = our_class(**SHARED_KEYS, **keys)
    theirs = their_class(**SHARED_KEYS, **keys)
    fits = {"ours": partial(ours.fit, X, y), "theirs": partial(theirs.fit, X, y)}
    seconds = median_seconds(fits, rounds=3)
    ratio = seconds["theirs"] / seconds["ours"]
    return [milliseconds(seconds["ours"]), milliseconds(seconds["theirs"]), times(ratio)]
