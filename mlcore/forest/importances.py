"""Permutation importances. Impurity importances come with every fit, as `Forest.importances`."""

from collections.abc import Callable

import numpy as np

from mlcore.seeding import Seed, generator


def permutation_importances(
    score: Callable[[np.ndarray], float], X: np.ndarray, seed: Seed
) -> np.ndarray:
    """(n_features,): how far `score(X)` falls when each column of held-out `X` is shuffled.

    A higher score must be a better one.
    """
    n_features = X.shape[1]
    shuffled = X.copy()
    random = generator(seed, "permutations")
    intact_score = score(X)
    falls = np.empty(n_features)
    for feature in range(n_features):
        shuffled[:, feature] = random.permutation(X[:, feature])
        falls[feature] = intact_score - score(shuffled)
        shuffled[:, feature] = X[:, feature]
    return falls
