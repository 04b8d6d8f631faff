"""Checks that turn callers' arrays into the one type that the kernels are compiled for."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from mlcore.errors import InputError
from mlcore.threads import share_out

Weights = np.ndarray | None  # of the rows


def as_floats(values: ArrayLike, name: str, ndim: int, allow_missing: bool = False) -> np.ndarray:
    """A read-only, C-ordered float64 array; a view where possible."""
    array = np.ascontiguousarray(values, dtype=np.float64).view()
    if array.ndim != ndim or array.size == 0:
        raise InputError(
            f"{name} must be a non-empty array of {ndim} dimensions; got shape {array.shape}"
        )
    if np.isinf(array).any() if allow_missing else not np.isfinite(array).all():
        kind = "an infinite value" if np.isinf(array).any() else "a missing value (NaN)"
        raise InputError(f"{name} holds {kind}")
    array.flags.writeable = False
    return array


def as_weights(weights: ArrayLike | None, n_rows: int) -> Weights:
    """A weight for each row, or None for none. A single number weighs all rows."""
    if weights is None:
        return None
    array = as_floats(
        weights if np.asarray(weights).ndim else np.full(n_rows, weights), "sample_weight", ndim=1
    )
    if len(array) != n_rows:
        raise InputError(f"X has {n_rows} rows but sample_weight has {len(array)}")
    if array.min() < 0:
        raise InputError("sample_weight holds a negative weight")
    if not array.any():
        raise InputError("sample_weight must hold some weight above zero")
    return array


def weighed(
    X: ArrayLike, y: np.ndarray, weights: ArrayLike | None = None
) -> tuple[np.ndarray, np.ndarray, Weights, float]:
    """The rows that have any weight; their weights, scaled to a mean of 1; and what that mean was."""
    X = as_floats(X, "X", ndim=2)
    check_same_length(X, y)
    if (weights := as_weights(weights, len(y))) is None:
        return X, y, None, 1.0
    if not (kept := weights > 0).all():
        X, y, weights = X[kept], y[kept], weights[kept]
    return X, y, weights / weights.mean(), float(weights.mean())


def weights_of(weights: Weights, rows: np.ndarray) -> Weights:
    return None if weights is None else weights[rows]


def check_same_length(X: np.ndarray, y: np.ndarray) -> None:
    if len(X) != len(y):
        raise InputError(f"X has {len(X)} rows but y has {len(y)}")


def check_width(X: np.ndarray, n_features: int) -> None:
    if X.shape[1] != n_features:
        raise InputError(f"X has {X.shape[1]} columns but the model was fitted on {n_features}")


def as_matrix(columns: list[np.ndarray]) -> np.ndarray:
    """The columns side by side, with no -0.0. Blocks of rows stay in the CPU's cache, and threads share them out."""
    X, size = np.empty((len(columns[0]), len(columns))), 8192

    def fill(blocks: Iterator[int]) -> None:
        for rows in (slice(block * size, (block + 1) * size) for block in blocks):
            np.add(np.array([column[rows] for column in columns]).T, 0.0, out=X[rows])

    share_out(fill, max(1, -(-len(X) // size)), -1, is_brief=True)
    return X


def row_hashes(X: np.ndarray) -> np.ndarray:
    """A uint64 for each row, the same for equal rows on any machine."""
    hashes = np.zeros(len(X), np.uint64)
    for column in X.T:
        hashes += np.where(np.isnan(column), np.inf, column).view(np.uint64)
        for shift, factor in ((31, 0xBF58476D1CE4E5B9), (29, 0x94D049BB133111EB)):
            hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)
    return hashes
