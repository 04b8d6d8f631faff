"""Each column as ranks among its distinct values.

A split needs only the order of values, and small integers count and sort far faster than floats.
Ranks say nothing about the target, and thresholds come from a node's own rows, so all folds of a
cross-validation share one ranking without leaking.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import as_floats
from mlcore.compiling import helper, kernel
from mlcore.errors import InputError
from mlcore.threads import BRIEF_VALUES, share_out
from mlcore.tree.sorting import bit_length

MISSING = 0  # the rank of NaN; values rank from 1
FEW_VALUES, SLOT_BITS = 1024, 12
SHORT_COLUMNS = 64
WORTH_A_THREAD = (
    15_000  # cells ranked at a time; with fewer, threads mostly hand each other the interpreter
)


class RankedTable(NamedTuple):
    # Row by row: deep in a tree a node's rows lie far apart, and then one read from memory
    # serves every feature that the node and its descendants try.
    values: np.ndarray  # (n_rows, n_features) float64
    # (n_rows, n_words) uint32. Each rank takes only the bits that its column needs, so more rows stay in the cache.
    words: np.ndarray
    fields: np.ndarray  # (n_features, 3) uint32: the word that holds each column's ranks, their shift, and their mask
    row_of_rank: np.ndarray  # (n_features, highest rank + 1): a row that has it
    # (n_features + 1,) where each column's ranks start in a tree's category order. A number
    # column takes no room there; a category column takes a place for each code and for MISSING.
    category_start: np.ndarray


@helper
def is_category(table: RankedTable, feature: int) -> bool:
    return table.category_start[feature] < table.category_start[feature + 1]


@helper
def rank_of(table: RankedTable, order: np.ndarray, row: int, feature: int) -> int:
    """A category's is its place in the tree's `order`."""
    rank = (
        table.words[row, table.fields[feature, 0]] >> (table.fields[feature, 1] & 31)
        & table.fields[feature, 2]
    )
    return np.int64(
        order[np.uint64(table.category_start[feature] + rank)]
        if is_category(table, feature)
        else rank
    )


def rank_table(
    X: ArrayLike, n_categories: Sequence[int] | None = None, n_jobs: int = -1
) -> RankedTable:
    """Rank `X`. A column with `n_categories` above 0 holds category codes from 0; NaN is missing."""
    values = as_floats(X, "X", ndim=2, allow_missing=True)
    n_rows, n_features = values.shape
    sizes = (
        np.zeros(n_features, np.int64) if n_categories is None else np.array(n_categories, np.int64)
    )
    ranks = np.empty((n_features, n_rows), np.uint32)

    # A short column takes less time than calling NumPy does, so short ones go many at a time.
    width = SHORT_COLUMNS if n_rows <= FEW_VALUES else 1
    kinds = np.flatnonzero(sizes), np.flatnonzero(sizes == 0)
    groups = [kind[first : first + width] for kind in kinds for first in range(0, len(kind), width)]

    def rank_groups(pieces: Iterator[int]) -> None:
        slots, distinct = np.empty(2**SLOT_BITS, np.int32), np.empty(FEW_VALUES)
        for features in map(groups.__getitem__, pieces):
            columns, first = np.array([values[:, feature] for feature in features]), features[0]
            if sizes[first]:
                ranks[features] = _rank_codes(columns, sizes[features])
            elif width == 1 and (
                n_distinct := _number_distinct(columns[0], slots, distinct, ranks[first])
            ):
                ranks[first] = _rank_by_sorting(distinct[None, :n_distinct]).take(ranks[first])
            else:
                ranks[features] = _rank_by_sorting(columns)

    share_out(
        rank_groups,
        len(groups),
        n_jobs if width * n_rows > WORTH_A_THREAD else 1,
        n_rows <= BRIEF_VALUES,
    )
    fields, row_of_rank = (
        np.empty((n_features, 3), np.uint32),
        np.empty((n_features, ranks.max() + 1), np.uint32),
    )
    words = ranks[: _pack(ranks, fields, row_of_rank)].T.copy()
    return RankedTable(
        values, words, fields, row_of_rank, np.concatenate([[0], np.cumsum(sizes + (sizes > 0))])
    )


@kernel
def _pack(ranks: np.ndarray, fields: np.ndarray, row_of_rank: np.ndarray) -> int:
    """Turn the first rows of `ranks`, which has one for each column, into words. Returns how many."""
    word, shift = 0, 0
    for feature in range(len(ranks)):
        used_bits = np.uint32(1)
        for row in range(ranks.shape[1]):
            row_of_rank[feature, ranks[feature, row]] = row
            used_bits |= ranks[feature, row]
        n_bits = bit_length(np.int64(used_bits))
        if shift + n_bits > 32:
            word, shift = word + 1, 0
        for row in range(ranks.shape[1]):
            ranks[word, row] = (ranks[word, row] if shift else 0) | ranks[feature, row] << shift
        fields[feature, 0], fields[feature, 1], fields[feature, 2] = word, shift, (1 << n_bits) - 1
        shift += n_bits
    return word + 1


@kernel
def _number_distinct(
    column: np.ndarray, slots: np.ndarray, distinct: np.ndarray, numbers: np.ndarray
) -> int:
    """Number the values as they first appear, through a hash table, so that only the distinct ones need sorting.

    Returns how many there are, or 0 as soon as they are more than `distinct` holds.
    """
    for slot in range(len(slots)):
        slots[slot] = -1
    n_distinct = 0
    for row in range(len(column)):
        bits = np.float64(column[row]).view(np.uint64)
        slot = np.int64(bits * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - SLOT_BITS))
        while slots[slot] >= 0 and np.float64(distinct[slots[slot]]).view(np.uint64) != bits:
            slot = (slot + 1) % 2**SLOT_BITS
        if slots[slot] < 0:
            if n_distinct == len(distinct):
                return 0
            slots[slot], distinct[n_distinct] = n_distinct, column[row]
            n_distinct += 1
        numbers[row] = slots[slot]
    return n_distinct


def _rank_by_sorting(columns: np.ndarray) -> np.ndarray:
    order = columns.argsort()
    order += np.arange(0, columns.size, columns.shape[1])[:, None]
    ordered = columns.take(order)
    is_new = np.ones(columns.shape, bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=is_new[:, 1:])
    ranks = np.empty(columns.shape, np.uint32)
    ranks.ravel()[order] = is_new.cumsum(axis=1, dtype=np.uint32)
    ranks[np.isnan(columns)] = MISSING
    return ranks


def _rank_codes(columns: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    for size in sizes[((columns < 0) | (columns >= sizes[:, None])).any(axis=1)]:
        raise InputError(f"a column of {size} categories must hold codes from 0 to {size - 1}")
    return np.where(np.isnan(columns), MISSING, columns + 1)
