"""Checks that turn callers' arrays into the one type that the kernels are compiled for."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlcore.errors import InputError
from mlcore.threads import share_out

Weights = np.ndarray | None  # (n_rows,), or None where all rows weigh the same

_BLOCK_ROWS = 8192  # this many rows are copied at a time, so that they stay in the CPU's cache
# The shift and the multiplier of each round that mixes a hash's bits. Saved models hold such
# hashes, so these must never change.
_MIXING_ROUNDS = ((31, 0xBF58476D1CE4E5B9), (29, 0x94D049BB133111EB))


class WeightedRows(NamedTuple):
    X: np.ndarray  # (n_rows, n_features)
    y: np.ndarray  # (n_rows,)
    weights: Weights  # all above 0, and scaled to a mean of 1
    mean_weight: float  # before that scaling


def as_floats(values: ArrayLike, name: str, ndim: int, allow_missing: bool = False) -> np.ndarray:
    """A read-only, C-ordered float64 array; a view where possible."""
    # A view of our own, so that the caller's array stays writeable.
    array = np.ascontiguousarray(values, dtype=np.float64).view()
    if array.ndim != ndim or array.size == 0:
        raise InputError(
            f"{name} must be a non-empty array of {ndim} dimensions; got shape {array.shape}"
        )
    if allow_missing:
        _refuse_infinity(array, name)
    elif not np.isfinite(array).all():
        _refuse_infinity(array, name)
        # No value is infinite, so the value that is not finite must be NaN.
        raise InputError(f"{name} holds a missing value (NaN)")
    array.flags.writeable = False
    return array


def _refuse_infinity(array: np.ndarray, name: str) -> None:
    if np.isinf(array).any():
        raise InputError(f"{name} holds an infinite value")


def as_weights(weights: ArrayLike | None, n_rows: int) -> Weights:
    """A checked weight for each row, or None. A single number becomes every row's weight."""
    if weights is None:
        return None
    if np.asarray(weights).ndim == 0:
        weights = np.full(n_rows, weights)
    array = as_floats(weights, "sample_weight", ndim=1)
    if len(array) != n_rows:
        raise InputError(f"X has {n_rows} rows but sample_weight has {len(array)}")
    if array.min() < 0:
        raise InputError("sample_weight holds a negative weight")
    if not array.any():
        raise InputError("sample_weight must hold some weight above zero")
    return array


def weighted_rows(X: ArrayLike, y: np.ndarray, weights: ArrayLike | None = None) -> WeightedRows:
    """The checked rows, without those of weight 0."""
    X = as_floats(X, "X", ndim=2)
    check_same_length(X, y)
    weights = as_weights(weights, len(y))
    if weights is None:
        return WeightedRows(X, y, weights=None, mean_weight=1.0)
    has_weight = weights > 0
    if not has_weight.all():
        X = X[has_weight]
        y = y[has_weight]
        weights = weights[has_weight]
    mean_weight = float(weights.mean())
    return WeightedRows(X, y, weights / mean_weight, mean_weight)


def regression_rows(X: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None) -> WeightedRows:
    """The checked rows, without those of weight 0, and with `y` as finite floats."""
    return weighted_rows(X, as_floats(y, "y", ndim=1), weights)


def weights_of(weights: Weights, rows: np.ndarray) -> Weights:
    return None if weights is None else weights[rows]


def check_same_length(X: np.ndarray, y: np.ndarray) -> None:
    if len(X) != len(y):
        raise InputError(f"X has {len(X)} rows but y has {len(y)}")


def check_width(X: np.ndarray, n_features: int) -> None:
    if X.shape[1] != n_features:
        raise InputError(f"X has {X.shape[1]} columns but the model was fitted on {n_features}")


def as_matrix(columns: list[np.ndarray]) -> np.ndarray:
    """The columns side by side, (n_rows, n_columns), with no -0.0."""
    n_rows = len(columns[0])
    X = np.empty((n_rows, len(columns)))

    def fill(blocks: Iterator[int]) -> None:
        for block in blocks:
            rows = slice(block * _BLOCK_ROWS, (block + 1) * _BLOCK_ROWS)
            by_column = np.array([column[rows] for column in columns])
            np.add(by_column.T, 0.0, out=X[rows])  # adding 0.0 turns -0.0 into 0.0

    n_blocks = max(1, math.ceil(n_rows / _BLOCK_ROWS))
    share_out(fill, n_blocks, n_jobs=-1, is_brief=True)
    return X


def row_hashes(X: np.ndarray) -> np.ndarray:
    """A uint64 for each row, the same for equal rows on any machine."""
    hashes = np.zeros(len(X), np.uint64)
    for column in X.T:
        # Infinity stands in for NaN, whose many bit patterns would give different hashes.
        values = np.where(np.isnan(column), np.inf, column)
        hashes += values.view(np.uint64)
        for shift, multiplier in _MIXING_ROUNDS:
            hashes ^= hashes >> np.uint64(shift)
            hashes *= np.uint64(multiplier)
    return hashes
