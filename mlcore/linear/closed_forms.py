"""Least squares, ridge regression, and the ratio formula.

The ratio formula comes from the article on linear regression that this project implements.
"""

import functools
import math
from contextlib import AbstractContextManager

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from mlcore.arrays import Weights, as_floats, check_same_length, regression_rows
from mlcore.errors import InputError
from mlcore.linear.centring import (
    column_means,
    inverse_spread,
    normal_equations,
    root_weighted,
    standardised,
)
from mlcore.linear.model import LinearModel

# The normal equations lose about as many digits as their condition number has.
MAX_GRAM_CONDITION = 1e4
# If a column's spread is at most this share of its mean, centring cancels most of its digits.
NEARLY_CONSTANT_SPREAD = 1e-6
# A centred column with at most this norm is left to the SVD, since its squares may underflow.
LEAST_NORM = 1e-140
# Two solutions fit equally well if their predictions differ by at most this share of y's norm.
SAME_FIT = 1e-9

_thread_pools = functools.cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """A context in which BLAS has one thread, since its rounding depends on how many it has."""
    return _thread_pools().limit(limits=1, user_api="blas")


def ratio(X: ArrayLike, y: ArrayLike, start: LinearModel) -> LinearModel:
    """The article's "optimal" line, which is not the one of least squares.

    Each row's equation, y = slope * x + intercept, is solved for the slope using `start`'s
    intercept, and for the intercept using `start`'s slope. The rows' solutions are then averaged.
    """
    X = as_floats(X, "X", ndim=2)
    y = as_floats(y, "y", ndim=1)
    check_same_length(X, y)
    if X.shape[1] != 1:
        raise InputError(f"method=ratio takes one feature, not {X.shape[1]}; use method=lstsq")
    x = X[:, 0]
    with np.errstate(all="ignore"):
        slope = np.mean((y - start.intercept) / x)
    if not np.isfinite(slope):
        raise InputError("method=ratio divides by x, which is 0 in some row; use method=lstsq")
    intercept = np.mean(y - start.coefficients[0] * x)
    return LinearModel(np.array([slope]), float(intercept))


def least_squares(X: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None) -> LinearModel:
    """The model of least squared error. In a tie, the coefficients of least norm are chosen."""
    X, y, weights, _ = regression_rows(X, y, weights)
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        x_mean = column_means(X, weights)
        y_mean = np.average(y, weights=weights)
        y_centred = y - y_mean
        coefficients = _by_normal_equations(X, x_mean, y_centred, weights)
        if coefficients is None:
            # The centred columns would average 0, were it not for rounding in `x_mean`.
            mean_correction = np.average(X - x_mean, axis=0, weights=weights)
            x_mean = x_mean + mean_correction
            coefficients = _by_svd(X, x_mean, y_centred, weights)
        model = _through_means(coefficients, x_mean, y_mean)
    if not math.isfinite(model.intercept):
        raise InputError("the data's values are too large to fit in floating point; rescale them")
    return model


def ridge(X: ArrayLike, y: ArrayLike, l2: float, weights: ArrayLike | None = None) -> LinearModel:
    """The model that minimises: squared error + `l2` * the squared standardised coefficients."""
    if l2 == 0:
        return least_squares(X, y, weights)
    X, y, weights, mean_weight = regression_rows(X, y, weights)
    scaled_l2 = l2 / mean_weight  # to match `weights`, which are now divided by their mean
    y_mean = np.average(y, weights=weights)
    n_rows, n_features = X.shape
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        if n_rows < n_features:
            return _dual_ridge(X, y, y_mean, scaled_l2, weights)
        return _primal_ridge(X, y, y_mean, scaled_l2, weights)


def _primal_ridge(
    X: np.ndarray, y: np.ndarray, y_mean: float, l2: float, weights: Weights
) -> LinearModel:
    """The ridge model, from an equation for each feature."""
    n_rows, n_features = X.shape
    x_mean = column_means(X, weights)
    gram, moments = normal_equations(X, x_mean, y - y_mean, weights)
    x_factor = inverse_spread(gram.diagonal() / n_rows, x_mean)
    penalised_gram = gram * np.outer(x_factor, x_factor) + l2 * np.eye(n_features)
    standard_coefficients = np.linalg.solve(penalised_gram, moments * x_factor)
    return _through_means(standard_coefficients * x_factor, x_mean, y_mean)


def _dual_ridge(
    X: np.ndarray, y: np.ndarray, y_mean: float, l2: float, weights: Weights
) -> LinearModel:
    """The ridge model, from an equation for each row: a smaller system if X is wide."""
    Z, x_mean, x_factor = standardised(X, weights)
    Z = root_weighted(Z[:, :-1], weights)  # without the column of ones
    target = root_weighted(y - y_mean, weights)
    n_rows = len(X)
    penalised_gram = Z @ Z.T + l2 * np.eye(n_rows)
    standard_coefficients = np.linalg.solve(penalised_gram, target) @ Z
    return _through_means(standard_coefficients * x_factor, x_mean, y_mean)


def _through_means(coefficients: np.ndarray, x_mean: np.ndarray, y_mean: float) -> LinearModel:
    """The model with these coefficients that predicts `y_mean` at `x_mean`."""
    return LinearModel(coefficients, intercept=float(y_mean - x_mean @ coefficients))


def _by_normal_equations(
    X: np.ndarray, x_mean: np.ndarray, y_centred: np.ndarray, weights: Weights
) -> np.ndarray | None:
    """The coefficients, found the fast way; None where that would not keep about twelve digits."""
    n_rows, n_features = X.shape
    if n_rows <= n_features:
        return None
    gram, moments = normal_equations(X, x_mean, y_centred, weights)
    norms = np.sqrt(gram.diagonal())
    norm_thresholds = NEARLY_CONSTANT_SPREAD * math.sqrt(n_rows) * np.abs(x_mean)
    is_nearly_constant = norms <= np.maximum(norm_thresholds, LEAST_NORM)
    if not np.isfinite(gram).all() or is_nearly_constant.any():
        return None
    gram /= np.outer(norms, norms)
    eigenvalues = np.linalg.eigvalsh(gram)  # from the least up
    least_eigenvalue = eigenvalues[0]
    largest_eigenvalue = eigenvalues[-1]
    is_ill_conditioned = least_eigenvalue * MAX_GRAM_CONDITION < largest_eigenvalue
    if is_ill_conditioned:
        return None
    return np.linalg.solve(gram, moments / norms) / norms


def _by_svd(
    X: np.ndarray, x_mean: np.ndarray, y_centred: np.ndarray, weights: Weights
) -> np.ndarray:
    """The coefficients, however ill-conditioned X is; NaN if its values overflow."""
    n_features = X.shape[1]
    # A column's rounding noise is relative to its size before centring. Scaled by that size, all
    # columns have the same noise, so a single tolerance can separate noise from signal.
    scale = np.abs(X).max(axis=0)
    scale[scale == 0] = 1
    scaled = root_weighted((X - x_mean) / scale, weights)
    target = root_weighted(y_centred, weights)
    if not np.isfinite(scaled).all():
        return np.full(n_features, np.nan)

    u, singular_values, vt = np.linalg.svd(scaled, full_matrices=False)
    noise = _rounding_noise(X, largest_singular_value=singular_values[0])
    rank = np.count_nonzero(singular_values > noise)
    u = u[:, :rank]
    singular_values = singular_values[:rank]
    vt = vt[:rank]

    solution = np.zeros(n_features)
    for _ in range(2):  # the second pass corrects the rounding errors of the first
        residual = target - scaled @ solution
        solution += (residual @ u / singular_values) @ vt
    coefficients = solution / scale
    are_coefficients_zero = rank == 0
    is_only_solution = rank == n_features
    if are_coefficients_zero or is_only_solution:
        return coefficients

    # These coefficients have the least norm in scaled units. For the least norm in the data's
    # units, take out their part along the directions that change no prediction.
    least_singular_value = singular_values[-1]
    null_space = _null_space(vt, scale, tolerance=noise / least_singular_value)
    shortest = coefficients - null_space @ (coefficients @ null_space)
    change_in_predictions = scaled @ ((shortest - coefficients) * scale)
    fits_as_well = np.linalg.norm(change_in_predictions) <= SAME_FIT * np.linalg.norm(target)
    return shortest if fits_as_well else coefficients


def _rounding_noise(X: np.ndarray, largest_singular_value: float) -> float:
    """The size up to which a singular value of the scaled X may be rounding alone."""
    from_the_values = math.sqrt(X.size)
    from_the_svd = largest_singular_value * math.sqrt(max(X.shape))
    safety_factor = 8
    return safety_factor * np.finfo(float).eps * max(from_the_values, from_the_svd)


def _null_space(vt: np.ndarray, scale: np.ndarray, tolerance: float) -> np.ndarray:
    """(n_features, n_features - rank): the null space of `vt`, in the data's units.

    The result's columns are orthonormal. Before a direction is divided by `scale`, its entries
    smaller than `tolerance` are set to 0: they are rounding errors, which division could magnify.
    """
    rank = len(vt)
    complete_basis = np.linalg.qr(vt.T, mode="complete").Q  # its first `rank` columns span `vt`
    directions = complete_basis[:, rank:]
    directions[np.abs(directions) < tolerance] = 0
    return np.linalg.qr(directions / scale[:, None]).Q
