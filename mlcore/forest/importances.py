"""Permutation importances. Impurity importances come with every fit, as `Forest.importances`."""

from collections.abc import Callable

import numpy as np

from mlcore.seeding import Seed, generator


def permutation_importances(
    score: Callable[[np.ndarray], float], X: np.ndarray, seed: Seed
) -> np.ndarray:
    """How far `score(X)`, where higher is better, falls when each column of held-out `X` is shuffled."""
    shuffled, random, intact = X.copy(), generator(seed, "permutations"), score(X)
    falls = np.empty(X.shape[1])
    for feature in range(X.shape[1]):
        shuffled[:, feature] = random.permutation(X[:, feature])
        falls[feature] = intact - score(shuffled)
        shuffled[:, feature] = X[:, feature]
    return falls
