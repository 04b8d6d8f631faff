"""Thresholds for scikit-learn's trees, which round a row to float32 before they compare it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

FIRST_ROWS = 64  # are looked at for values that float32 cannot tell apart; every fit pays for this


class Precision(NamedTuple):
    """How a training table's numbers stand to float32."""

    is_float32: bool  # whether the array is, or any of the DataFrame's columns
    too_fine: list[int]  # the features seen to hold distinct values that round to one float32

    @classmethod
    def of(cls, X: Any, rows: np.ndarray) -> "Precision":
        """`X` is the table as it was given, and `rows` the same as float64."""
        types = X.dtypes if isinstance(X, pd.DataFrame) else [getattr(X, "dtype", None)]
        ordered = np.sort(rows[:FIRST_ROWS], axis=0)
        rounded = _as_float32(ordered)
        are_merged = (ordered[:-1] < ordered[1:]) & (rounded[:-1] == rounded[1:])
        too_fine = np.flatnonzero(are_merged.any(axis=0))
        return cls(is_float32=np.dtype(np.float32) in set(types), too_fine=too_fine.tolist())

    def float32_thresholds(self, thresholds: np.ndarray) -> np.ndarray:
        """Thresholds that send a rounded value the way that ours send the value itself.

        All the values that round to one float32 have to go the same way. If they lie on both sides
        of a threshold, they follow the one that the table most likely holds: the float32 itself in
        a table of float32, or else the shortest decimal, such as 4.8.
        """
        rounded = _as_float32(thresholds)
        likeliest = rounded if self.is_float32 else rounded.astype(str).astype(float)
        just_below = np.nextafter(rounded, np.float32(-np.inf))
        return np.where(likeliest <= thresholds, rounded, just_below)


def _as_float32(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
