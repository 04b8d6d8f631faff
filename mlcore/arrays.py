"""Checks that turn callers' arrays into the one type that the kernels are compiled for."""

import numpy as np
from numpy.typing import ArrayLike

from mlcore.errors import InputError


def as_floats(values: ArrayLike, name: str, ndim: int, allow_missing: bool = False) -> np.ndarray:
    """A read-only, C-ordered float64 array; a view where possible."""
    array = np.ascontiguousarray(values, dtype=np.float64).view()
    if array.ndim != ndim or array.size == 0:
        raise InputError(f"{name} must be a non-empty array of {ndim} dimensions; got shape {array.shape}")
    if np.isinf(array).any() if allow_missing else not np.isfinite(array).all():
        kind = "an infinite value" if np.isinf(array).any() else "a missing value (NaN)"
        raise InputError(f"{name} holds {kind}")
    array.flags.writeable = False
    return array


def check_same_length(X: np.ndarray, y: np.ndarray) -> None:
    if len(X) != len(y):
        raise InputError(f"X has {len(X)} rows but y has {len(y)}")


def check_width(X: np.ndarray, n_features: int) -> None:
    if X.shape[1] != n_features:
        raise InputError(f"X has {X.shape[1]} columns but the model was fitted on {n_features}")
