"""Finding a table's *flags* (columns of at most two values), and packing each into one bit."""

import math
from typing import NamedTuple

import numpy as np

from mlcore.compiling import kernel

FLAG_WORD_BITS = 64
# Flags are packed only if they are at least this share of the columns. Each node copies all the
# packed bits of its rows, which is wasted work if few of the features that it tries are flags.
MIN_SHARE = 0.5
# With fewer flags, the time saved would not repay compiling a version of `grow_trees` for flags.
MIN_FLAGS = 32
FIRST_ROWS = 64  # this many rows are checked first, which rules out most tables with too few flags


class PackedFlags(NamedTuple):
    """A table's flags. Column f is bit f % 64 of word f // 64."""

    words: np.ndarray  # (n_rows, n_words) uint64: a bit is set where a flag has its higher value
    mask: np.ndarray  # (n_words,) uint64: the bits of the columns that are flags
    features: np.ndarray  # (n_flags,)
    # (n_flags, 2): for each flag, a row that holds its lower value and a row that holds its higher
    rows: np.ndarray


def pack_flags(values: np.ndarray, is_number: np.ndarray) -> PackedFlags:
    """Pack the numeric columns that are flags. With too few flags, the result is empty."""
    n_rows, n_features = values.shape
    fewest_flags = max(MIN_FLAGS, MIN_SHARE * n_features)
    if n_features < fewest_flags:
        return _no_flags(n_rows)
    may_be_flag = is_number & _has_two_values(values[:FIRST_ROWS])
    if may_be_flag.sum() < fewest_flags:
        return _no_flags(n_rows)

    # A column's first value is the one in row 0, and its second is the next that differs.
    first = values[0]
    second = first.copy()
    row_of_second = np.zeros(n_features, np.int64)
    has_third = np.zeros(n_features, bool)
    is_second = np.empty(values.shape, bool)
    _compare_rows(values, second, row_of_second, has_third, is_second)
    is_flag = may_be_flag & ~has_third & ~np.isnan(second)
    if is_flag.sum() < fewest_flags:
        return _no_flags(n_rows)

    is_second_lower = second < first
    # A set bit must mean the higher value, so XOR flips the columns whose second value is lower.
    words = _as_words(is_second) ^ _as_words(is_second_lower)
    row_of_lower = np.where(is_second_lower, row_of_second, 0)
    row_of_higher = np.where(is_second_lower, 0, row_of_second)
    rows = np.column_stack([row_of_lower, row_of_higher])
    return PackedFlags(words, _as_words(is_flag), np.flatnonzero(is_flag), rows[is_flag])


def _no_flags(n_rows: int) -> PackedFlags:
    return PackedFlags(
        words=np.empty((n_rows, 0), np.uint64),
        mask=np.empty(0, np.uint64),
        features=np.empty(0, np.int64),
        rows=np.empty((0, 2), np.int64),
    )


def _has_two_values(rows: np.ndarray) -> np.ndarray:
    """(n_features,): whether each column has at most two values, and none missing."""
    is_highest = rows == rows.max(axis=0)
    is_lowest = rows == rows.min(axis=0)
    return (is_highest | is_lowest).all(axis=0)


@kernel
def _compare_rows(
    values: np.ndarray,
    second: np.ndarray,
    row_of_second: np.ndarray,
    has_third: np.ndarray,
    is_second: np.ndarray,
) -> None:
    """Fill in each column's `second` value, a row that holds it, and whether there is a third.

    `is_second` (n_rows, n_features) gets whether each value differs from the first row's. `second`
    starts as a copy of the first row. One pass, row by row, reads the table fastest.
    """
    n_rows, n_features = values.shape
    for row in range(n_rows):
        n_new_values = 0
        for feature in range(n_features):
            value = values[row, feature]
            is_other = value != values[0, feature]
            is_second[row, feature] = is_other
            is_new = is_other & (value != second[feature])
            may_be_flag = ~has_third[feature]
            n_new_values += is_new & may_be_flag
        if n_new_values == 0:  # as in nearly every row
            continue

        for feature in range(n_features):
            value = values[row, feature]
            if is_second[row, feature] and value != second[feature]:
                had_second = row_of_second[feature] > 0
                has_third[feature] = had_second
                second[feature] = value
                row_of_second[feature] = row


def _as_words(bits: np.ndarray) -> np.ndarray:
    """Booleans packed into uint64 along the last axis, from the lowest bit up."""
    in_bytes = np.packbits(bits, axis=-1, bitorder="little")
    *other_axes, n_bytes = in_bytes.shape
    n_words = math.ceil(bits.shape[-1] / FLAG_WORD_BITS)
    words = np.zeros((*other_axes, n_words), "<u8")
    words.view(np.uint8)[..., :n_bytes] = in_bytes
    return words
