"""Least squares, ridge regression, and the article's ratio formula."""

import functools
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from mlcore.arrays import Weights, as_floats, check_same_length, weighed
from mlcore.errors import InputError
from mlcore.linear.model import LinearModel

# The normal equations lose about as many digits as their condition number has.
MAX_GRAM_CONDITION = 1e4
BLOCK_ROWS = 2048

_thread_pools = functools.cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS rounds differently on different numbers of threads, and a result must not."""
    return _thread_pools().limit(limits=1, user_api="blas")


def ratio(X: ArrayLike, y: ArrayLike, start: LinearModel) -> LinearModel:
    """The article's "optimal" solution, which is not: each parameter solved for from the other's start."""
    X, y = as_floats(X, "X", ndim=2), as_floats(y, "y", ndim=1)
    check_same_length(X, y)
    if X.shape[1] != 1:
        raise InputError(f"method=ratio takes one feature, not {X.shape[1]}; use method=lstsq")
    x = X[:, 0]
    with np.errstate(all="ignore"):
        slope = np.mean((y - start.intercept) / x)
    if not np.isfinite(slope):
        raise InputError("method=ratio divides by x, which is 0 in some row; use method=lstsq")
    return LinearModel(np.array([slope]), float(np.mean(y - start.coefficients[0] * x)))


def least_squares(X: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None) -> LinearModel:
    """The coefficients of least squared error; of several equally good, those of least norm."""
    X, y, weights, _ = weighed(X, as_floats(y, "y", ndim=1), weights)
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        x_mean, y_mean = _column_means(X, weights), np.average(y, weights=weights)
        coefficients = _by_normal_equations(X, x_mean, y - y_mean, weights)
        if coefficients is None:
            x_mean = x_mean + np.average(
                X - x_mean, 0, weights
            )  # takes out the first mean's rounding
            coefficients = _by_svd(X, x_mean, y - y_mean, weights)
        intercept = float(y_mean - x_mean @ coefficients)
    if not math.isfinite(intercept):
        raise InputError("the data's values are too large to fit in floating point; rescale them")
    return LinearModel(coefficients, intercept)


def ridge(X: ArrayLike, y: ArrayLike, l2: float, weights: ArrayLike | None = None) -> LinearModel:
    """Least squared error plus `l2` times the squared coefficients of the standardised features."""
    if l2 == 0:
        return least_squares(X, y, weights)
    X, y, weights, mean_weight = weighed(X, as_floats(y, "y", ndim=1), weights)
    y_mean, l2 = np.average(y, weights=weights), l2 / mean_weight
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        if len(X) < X.shape[1]:  # the same solution from a smaller system
            Z, x_mean, factor = standardised(X, weights)
            Z = rooted(Z[:, :-1], weights)
            coefficients = (
                np.linalg.solve(Z @ Z.T + l2 * np.eye(len(X)), rooted(y - y_mean, weights))
                @ Z
                * factor
            )
        else:
            x_mean = _column_means(X, weights)
            gram, moments = _centred_products(X, x_mean, y - y_mean, weights)
            factor = _inverse_spread(gram.diagonal() / len(X), x_mean)
            gram = gram * np.outer(factor, factor) + l2 * np.eye(len(gram))
            coefficients = np.linalg.solve(gram, moments * factor) * factor
        return LinearModel(coefficients, float(y_mean - x_mean @ coefficients))


def standardised(
    X: np.ndarray, weights: Weights = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(the features in standard units and then a column of ones, their means, 1 / their standard deviations)"""
    Z, x_mean = np.empty((len(X), X.shape[1] + 1)), _column_means(X, weights)
    centred = (rooted(X[rows] - x_mean, weights, rows) for rows in _blocks(len(X)))
    factor = _inverse_spread(
        sum(np.einsum("ij,ij->j", block, block) for block in centred) / len(X), x_mean
    )
    for rows in _blocks(len(X)):
        Z[rows, :-1], Z[rows, -1] = (X[rows] - x_mean) * factor, 1.0
    return Z, x_mean, factor


def rooted(values: np.ndarray, weights: Weights, rows: slice = slice(None)) -> np.ndarray:
    """Each row times the root of its weight, so that plain sums of their products are weighted sums."""
    return values if weights is None else (values.T * np.sqrt(weights[rows])).T


def _column_means(X: np.ndarray, weights: Weights) -> np.ndarray:
    """Here and below, the weights have a mean of 1."""
    return (np.ones(len(X)) if weights is None else weights) @ X / len(X)


def _inverse_spread(variance: Any, mean: np.ndarray) -> np.ndarray:
    """0 for a constant column, whose variance is only its mean's rounding."""
    if not np.isfinite(variance).all():
        raise InputError(
            "the data's values are too large to square in floating point; rescale them"
        )
    spread = np.sqrt(variance)
    return np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-12 * np.abs(mean))


def _centred_products(
    X: np.ndarray, x_mean: np.ndarray, y: np.ndarray, weights: Weights
) -> tuple[np.ndarray, np.ndarray]:
    gram, moments = np.zeros((X.shape[1],) * 2), np.zeros(X.shape[1])
    for rows in _blocks(len(X)):
        centred = rooted(X[rows] - x_mean, weights, rows)
        gram += centred.T @ centred
        moments += rooted(y[rows], weights, rows) @ centred
    return gram, moments


def _by_normal_equations(
    X: np.ndarray, x_mean: np.ndarray, y: np.ndarray, weights: Weights
) -> np.ndarray | None:
    """The fast way, or None where it would not keep about twelve digits."""
    if len(X) <= X.shape[1]:
        return None
    gram, moments = _centred_products(X, x_mean, y, weights)
    norms = np.sqrt(gram.diagonal())
    is_nearly_constant = norms <= np.maximum(1e-6 * math.sqrt(len(X)) * np.abs(x_mean), 1e-140)
    if not np.isfinite(gram).all() or is_nearly_constant.any():
        return None
    gram /= np.outer(norms, norms)
    eigenvalues = np.linalg.eigvalsh(gram)
    if eigenvalues[0] * MAX_GRAM_CONDITION < eigenvalues[-1]:
        return None
    return np.linalg.solve(gram, moments / norms) / norms


def _by_svd(X: np.ndarray, x_mean: np.ndarray, y: np.ndarray, weights: Weights) -> np.ndarray:
    # A column's rounding noise is relative to its size before centring. Scaled by that size, all
    # columns have the same noise, and one tolerance tells it from signal.
    scale = np.abs(X).max(axis=0)
    scale[scale == 0] = 1
    scaled, y = rooted((X - x_mean) / scale, weights), rooted(y, weights)
    if not np.isfinite(scaled).all():
        return np.full(X.shape[1], np.nan)
    u, singular, vt = np.linalg.svd(scaled, full_matrices=False)
    noise = 8 * np.finfo(float).eps * max(math.sqrt(X.size), singular[0] * math.sqrt(max(X.shape)))
    rank = int((singular > noise).sum())
    u, singular, vt = u[:, :rank], singular[:rank], vt[:rank]
    solution = np.zeros(X.shape[1])
    for _ in range(2):  # the second pass fits what rounding left of the residual
        solution += (y - scaled @ solution) @ u / singular @ vt
    coefficients = solution / scale
    if 0 < rank < X.shape[1]:
        # That is the least norm in scaled units. For the least in the data's, take out the part
        # along the directions that change no prediction.
        null = np.linalg.qr(vt.T, mode="complete").Q[:, rank:]
        null[np.abs(null) < noise / singular[-1]] = 0  # rounding, which unscaling could magnify
        null = np.linalg.qr(null / scale[:, None]).Q
        least = coefficients - null @ (coefficients @ null)
        if np.linalg.norm(scaled @ ((least - coefficients) * scale)) <= 1e-9 * np.linalg.norm(y):
            return least
    return coefficients


def _blocks(n_rows: int) -> Iterator[slice]:
    """Centring a block at a time keeps it in the CPU's cache, and needs no copy of the table."""
    return (slice(start, start + BLOCK_ROWS) for start in range(0, n_rows, BLOCK_ROWS))
