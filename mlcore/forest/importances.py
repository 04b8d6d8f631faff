"""Permutation importances. Impurity importances come with every fit, as `Forest.importances`."""

from collections.abc import Callable

import numpy as np


def permutation_importances(
    score: Callable[[np.ndarray], float], X: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """How far `score(X)`, where higher is better, falls when each column of held-out `X` is shuffled."""
    X = np.array(X)
    intact = score(X)
    falls = np.empty(X.shape[1])
    for feature in range(X.shape[1]):
        column = X[:, feature].copy()
        X[:, feature] = random.permutation(column)
        falls[feature] = intact - score(X)
        X[:, feature] = column
    return falls
