"""Thresholds for scikit-learn's trees, which round a row to float32 before they compare it.

All the values that round to one float32 have to go the same way. They may lie on both sides of one
of our thresholds, and with evenly spaced values that is common: 4.8 is midway from 4.7 to 4.9. So
they all go the way of the value that a row most likely holds.
"""

from typing import NamedTuple

import numpy as np

from mlcore.tree.ranks import RankedTable

# Only this many rows are checked for values that float32 merges, since every fit pays for it.
FIRST_ROWS = 64
FEW_VALUES = 1024  # a column of no more distinct values has them kept, however small the forest is


class Precision(NamedTuple):
    """What rounding to float32 would do to a training table."""

    too_fine: list[int]  # the features seen to hold distinct values that round to one float32
    # The sorted distinct values of the columns whose values repeat, column after column.
    values: np.ndarray
    starts: np.ndarray  # (n_features + 1,) where each column's values start

    @classmethod
    def of(cls, table: RankedTable, n_nodes: int) -> "Precision":
        """`n_nodes`, the forest's size, limits how many values are worth keeping beside it."""
        n_rows, n_features = table.values.shape
        n_distinct = table.fields["highest"].astype(np.int64)
        n_listed = table.row_of_rank.shape[1] - 1  # without the rank of missing values
        most_kept = min(max(FEW_VALUES, n_nodes // n_features), n_listed, n_rows - 1)
        is_number = np.diff(table.category_start) == 0
        n_kept = np.where(is_number & (n_distinct <= most_kept), n_distinct, 0)

        starts = np.append(0, n_kept.cumsum())
        features = np.repeat(np.arange(n_features), n_kept)
        ranks = 1 + np.arange(len(features)) - starts[features]
        values = table.values[table.row_of_rank[features, ranks], features]
        return cls(_too_fine(table.values[:FIRST_ROWS]), values, starts)

    def float32_thresholds(self, features: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """The thresholds that send a rounded value the way that ours send the value itself."""
        rounded = _as_float32(thresholds)
        likeliest = np.empty(len(thresholds))
        for feature in np.unique(features):
            is_its_own = features == feature
            known = self.values[self.starts[feature] : self.starts[feature + 1]]
            likeliest[is_its_own] = _likeliest_values(rounded[is_its_own], known)
        just_below = np.nextafter(rounded, np.float32(-np.inf))
        return np.where(likeliest <= thresholds, rounded, just_below)


def _likeliest_values(rounded: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For each float32, the value most likely to round to it, in a column of the `known` values.

    That is a known value, if one rounds to it. Otherwise it is the float32 itself in a column of
    float32, and the shortest decimal in any other column.
    """
    shortest_decimals = rounded.astype(str).astype(float)
    if len(known) == 0:
        return shortest_decimals
    known_rounded = _as_float32(known)
    holds_float32 = (known_rounded == known).all()
    if holds_float32:
        return rounded
    nearest = known_rounded.searchsorted(rounded).clip(max=len(known) - 1)
    return np.where(known_rounded[nearest] == rounded, known[nearest], shortest_decimals)


def _too_fine(rows: np.ndarray) -> list[int]:
    """The columns in which two distinct values round to one float32."""
    ordered = np.sort(rows, axis=0)
    rounded = _as_float32(ordered)
    are_merged = (ordered[:-1] < ordered[1:]) & (rounded[:-1] == rounded[1:])
    return np.flatnonzero(are_merged.any(axis=0)).tolist()


def _as_float32(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
