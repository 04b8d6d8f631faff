"""Breiman's three synthetic problems. Each has 20 inputs and two equally likely classes.

Each function returns `X`, of shape (n_rows, 20), and `y`, whose classes are 1 and 2.
"""

import math

import numpy as np

N_INPUTS = 20
CLASSES = [1, 2]
SHIFT = 2 / math.sqrt(N_INPUTS)  # called `a` in the docstrings below
RING_SHIFT = 1 / math.sqrt(N_INPUTS)  # the mean of ringnorm's class 2
RING_SD = 2  # the standard deviation of ringnorm's class 1

Rows = tuple[np.ndarray, np.ndarray]


def twonorm(n_rows: int, rng: np.random.Generator) -> Rows:
    """Rows from unit normals: class 1 around (a, ..., a), and class 2 around (-a, ..., -a)."""
    X, y = _noise_and_classes(n_rows, rng)
    X[y == 1] += SHIFT
    X[y == 2] -= SHIFT
    return X, y


def threenorm(n_rows: int, rng: np.random.Generator) -> Rows:
    """Rows whose class 1 is an even mix of twonorm's classes. Class 2 is around (a, -a, a, ...)."""
    X, y = _noise_and_classes(n_rows, rng)
    sides = rng.choice([1, -1], size=(n_rows, 1))
    alternating_signs = np.resize([1, -1], N_INPUTS)
    X[y == 1] += SHIFT * sides[y == 1]
    X[y == 2] += SHIFT * alternating_signs
    return X, y


def ringnorm(n_rows: int, rng: np.random.Generator) -> Rows:
    """Rows whose class 1 is a wide normal around 0. Class 2 is a unit normal inside it."""
    X, y = _noise_and_classes(n_rows, rng)
    X[y == 1] *= RING_SD
    X[y == 2] += RING_SHIFT
    return X, y


def _noise_and_classes(n_rows: int, rng: np.random.Generator) -> Rows:
    X = rng.standard_normal((n_rows, N_INPUTS))
    y = rng.choice(CLASSES, size=n_rows)
    return X, y


DISTRIBUTIONS = {"twonorm": twonorm, "threenorm": threenorm, "ringnorm": ringnorm}
