"""Centred and standardised features, for the closed forms and logistic regression.

All `weights` here have a mean of 1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mlcore.arrays import Weights
from mlcore.errors import InputError

# Rows are centred in blocks, which fit in the CPU's cache and avoid a copy of the whole table.
BLOCK_ROWS = 2048
# A column counts as constant if its standard deviation is at most this share of its mean. Such a
# small spread comes only from rounding.
CONSTANT_SPREAD = 1e-12


class Standardised(NamedTuple):
    Z: np.ndarray  # (n_rows, n_features + 1): the features in standard units, then a column of ones
    x_mean: np.ndarray  # (n_features,)
    x_factor: np.ndarray  # (n_features,): 1 / standard deviation; 0 for a constant column


class NormalEquations(NamedTuple):
    """`gram @ coefficients = moments`, for centred X and y."""

    gram: np.ndarray  # (n_features, n_features): X.T @ X
    moments: np.ndarray  # (n_features,): X.T @ y


def standardised(X: np.ndarray, weights: Weights = None) -> Standardised:
    """The features in standard units, with the means and factors that put them there."""
    n_rows, n_features = X.shape
    x_mean = column_means(X, weights)
    squares = np.zeros(n_features)
    for rows in row_blocks(n_rows):
        centred = root_weighted(X[rows] - x_mean, weights, rows)
        squares += np.einsum("ij,ij->j", centred, centred)
    x_factor = inverse_spread(squares / n_rows, x_mean)

    Z = np.empty((n_rows, n_features + 1))
    for rows in row_blocks(n_rows):
        Z[rows, :-1] = (X[rows] - x_mean) * x_factor
        Z[rows, -1] = 1.0
    return Standardised(Z, x_mean, x_factor)


def normal_equations(
    X: np.ndarray, x_mean: np.ndarray, y_centred: np.ndarray, weights: Weights
) -> NormalEquations:
    """The weighted sums of products that least squares is solved from."""
    n_rows, n_features = X.shape
    gram = np.zeros((n_features, n_features))
    moments = np.zeros(n_features)
    for rows in row_blocks(n_rows):
        centred = root_weighted(X[rows] - x_mean, weights, rows)
        gram += centred.T @ centred
        moments += root_weighted(y_centred[rows], weights, rows) @ centred
    return NormalEquations(gram, moments)


def root_weighted(values: np.ndarray, weights: Weights, rows: slice = slice(None)) -> np.ndarray:
    """Each row times the root of its weight, so that plain sums of products are weighted sums.

    `rows` says which of the table's rows `values` holds.
    """
    if weights is None:
        return values
    roots = np.sqrt(weights[rows])
    rows_last = values.T  # so that `roots` lines up with the rows of a vector or a matrix alike
    return (rows_last * roots).T


def column_means(X: np.ndarray, weights: Weights) -> np.ndarray:
    if weights is None:
        weights = np.ones(len(X))
    return weights @ X / len(X)


def inverse_spread(variance: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """1 / each column's standard deviation, or 0 for a constant column."""
    check_no_overflow(variance)
    spread = np.sqrt(variance)
    varies = spread > CONSTANT_SPREAD * np.abs(mean)
    return np.divide(1, spread, out=np.zeros_like(spread), where=varies)


def check_no_overflow(squares: np.ndarray) -> None:
    if not np.isfinite(squares).all():
        raise InputError(
            "the data's values are too large to square in floating point; rescale them"
        )


def row_blocks(n_rows: int, size: int = BLOCK_ROWS) -> Iterator[slice]:
    for start in range(0, n_rows, size):
        yield slice(start, start + size)
