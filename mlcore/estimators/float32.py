"""Thresholds for scikit-learn's trees, which round a row to float32 before they compare it.

In such a tree, all the values that round to the same float32 go to the same child. Yet our own
threshold may lie among those values. With evenly spaced data that is common: the threshold between
4.7 and 4.9 is 4.8, which a new row may well hold.

So, of the values that round to the same float32 as our threshold, we pick the one that a row most
likely holds. The float32 threshold then sends all of those values to the child where our tree sends
the picked one.
"""

from typing import NamedTuple

import numpy as np

from mlcore.tree.ranks import RankedTable

# Each fit checks the effect of rounding to float32, but for speed only on this many rows.
FIRST_ROWS = 64
# `Precision` keeps a column's distinct values only if their count is within a limit. The limit is
# FEW_VALUES or the forest's number of nodes per feature, whichever is larger.
FEW_VALUES = 1024


class Precision(NamedTuple):
    """What rounding to float32 would do to a training table."""

    too_fine: list[int]  # the features seen to hold distinct values that round to one float32
    seems_float32: np.ndarray  # (n_features,) whether rounding changes none of the first rows
    # The sorted distinct values of each numeric column whose values are few and repeat, column
    # after column.
    values: np.ndarray
    starts: np.ndarray  # (n_features + 1,) where each column's values start

    @classmethod
    def of(cls, table: RankedTable, n_nodes: int) -> "Precision":
        """The `Precision` of a table. The more nodes the forest has, the more values are kept."""
        n_rows, n_features = table.values.shape
        # A column's distinct values are ranked from 1, so its highest rank is their number.
        n_distinct = table.fields["highest"].astype(np.int64)
        # Values are fetched through `row_of_rank`, which may not list the higher ranks.
        highest_listed_rank = table.row_of_rank.shape[1] - 1
        size_limit = max(FEW_VALUES, n_nodes // n_features)
        has_few_values = n_distinct <= min(size_limit, highest_listed_rank)
        differs_in_every_row = n_distinct >= n_rows
        is_numeric = np.diff(table.category_start) == 0
        is_kept = is_numeric & has_few_values & ~differs_in_every_row
        n_kept = np.where(is_kept, n_distinct, 0)

        starts = np.append(0, n_kept.cumsum())
        # For each kept value: its feature, its rank there (from 1), and a row that holds it.
        features = np.repeat(np.arange(n_features), n_kept)
        ranks = 1 + np.arange(len(features)) - starts[features]
        rows = table.row_of_rank[features, ranks]
        values = table.values[rows, features]
        first_rows = table.values[:FIRST_ROWS]
        seems_float32 = np.all(_is_float32(first_rows), axis=0)
        return cls(_too_fine(first_rows), seems_float32, values, starts)

    def float32_thresholds(self, features: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """Our `thresholds` as float32, chosen so that a row goes to the same child once rounded."""
        rounded = _as_float32(thresholds)
        likeliest = np.empty(len(thresholds))
        for feature in np.unique(features):
            is_on_feature = features == feature
            likeliest[is_on_feature] = self._likeliest_values(feature, rounded[is_on_feature])
        just_below = np.nextafter(rounded, np.float32(-np.inf))
        return np.where(likeliest <= thresholds, rounded, just_below)

    def _likeliest_values(self, feature: int, rounded: np.ndarray) -> np.ndarray:
        """For each threshold in `rounded`, the feature's likeliest value that rounds to it.

        If the feature holds only float32 values, that is the threshold itself. Otherwise it is one
        of `self.values` or, if none rounds to it, the shortest decimal that does, such as 4.8.
        """
        kept = self.values[self.starts[feature] : self.starts[feature + 1]]
        if self.seems_float32[feature] and _is_float32(kept).all():
            return rounded
        shortest_decimals = rounded.astype(str).astype(float)
        if len(kept) == 0:
            return shortest_decimals
        kept_rounded = _as_float32(kept)
        positions = kept_rounded.searchsorted(rounded).clip(max=len(kept) - 1)
        has_kept_value = kept_rounded[positions] == rounded
        return np.where(has_kept_value, kept[positions], shortest_decimals)


def _is_float32(values: np.ndarray) -> np.ndarray:
    """For each value, whether rounding to float32 leaves it as it is."""
    return (_as_float32(values) == values) | np.isnan(values)


def _too_fine(rows: np.ndarray) -> list[int]:
    """The columns in which two distinct values round to one float32."""
    ordered = np.sort(rows, axis=0)
    rounded = _as_float32(ordered)
    are_merged = (ordered[:-1] < ordered[1:]) & (rounded[:-1] == rounded[1:])
    return np.flatnonzero(are_merged.any(axis=0)).tolist()


def _as_float32(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
