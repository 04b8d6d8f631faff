"""Each column as ranks among its distinct values.

A split needs only the order of values, and small integers count and sort far faster than floats.
Ranks say nothing about the target, and thresholds come from a node's own rows, so all folds of a
cross-validation share one ranking without leaking.

A row's ranks are packed side by side into 32-bit *words*. A *flag* is a column of at most two
values, which takes a single bit.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import as_floats
from mlcore.compiling import helper, kernel
from mlcore.errors import InputError
from mlcore.threads import BRIEF_VALUES, share_out
from mlcore.tree.distinct import FEW_VALUES, N_BUCKETS, find_distinct
from mlcore.tree.sorting import bit_length
from mlcore.tree.two_values import pack_flags

MISSING = 0  # the rank of NaN; values rank from 1
# The ranks of a flag's two values.
LOW_FLAG = 1
HIGH_FLAG = 2

WORD_BITS = 32
# `shift & SHIFT_MASK` equals `shift`, but shows the compiler that it can work in 32 bits.
SHIFT_MASK = WORD_BITS - 1
# Where a column's ranks are packed: a row's rank is `((words[row, word] >> shift) & mask) + base`.
# `base` is LOW_FLAG for a flag, and otherwise 0. `highest` is the column's highest rank.
FIELD = np.dtype(
    [("word", "u4"), ("shift", "u4"), ("mask", "u4"), ("base", "u4"), ("highest", "u4")]
)

# `RankedTable.row_of_rank` lists at most this many ranks of a column. To list all ranks could take
# as much memory as the packed words do.
MOST_LISTED_RANKS = 2**16

# Ranking a short column takes less time than calling NumPy does, so short columns are ranked in
# groups of this many.
SHORT_COLUMNS_PER_GROUP = 64
# Threads are used if a group has more values than this. Otherwise they mostly wait for the GIL.
WORTH_A_THREAD = 15_000


class RankedTable(NamedTuple):
    # Values and words are stored row by row. Deep in a tree a node's rows lie far apart, and then
    # one read from memory serves every feature that the node and its descendants try.
    values: np.ndarray  # (n_rows, n_features) float64
    # A rank takes only the bits that its column needs, so more rows stay in the cache.
    words: np.ndarray  # (n_rows, n_words) uint32
    fields: np.ndarray  # (n_features,) FIELD
    row_of_rank: np.ndarray  # (n_features, n): for each rank below n, one row with that rank
    # The next two have one bit per column. Each row of `words` starts with a copy of `flag_words`.
    flag_words: np.ndarray  # uint64, row by row: set where a flag has its higher value
    flag_mask: np.ndarray  # uint64: set where the column is a flag
    # (n_features + 1,) where each column starts in `category_order`, the array of the ranks that a
    # tree gives to the categories. A column of numbers takes no room in that array. A category
    # column takes a place for each code and one for MISSING.
    category_start: np.ndarray


@helper
def is_category(table: RankedTable, feature: int) -> bool:
    return table.category_start[feature] < table.category_start[feature + 1]


@helper
def is_flag(table: RankedTable, feature: int) -> bool:
    return table.fields[feature]["base"] == LOW_FLAG


@helper
def packed_rank(table: RankedTable, row: int, feature: int) -> int:
    """One row's rank in one feature, as the table holds it."""
    field = table.fields[feature]
    word = table.words[row, field["word"]]
    shift = field["shift"] & SHIFT_MASK
    bits = (word >> shift) & field["mask"]
    return np.int64(bits + field["base"])


@helper
def rank_of(table: RankedTable, category_order: np.ndarray, row: int, feature: int) -> int:
    """One row's rank in one feature. A category's rank is the one that the tree gave it."""
    rank = packed_rank(table, row, feature)
    if is_category(table, feature):
        place = np.uint64(table.category_start[feature] + rank)
        rank = np.int64(category_order[place])
    return rank


def rank_table(
    X: ArrayLike, n_categories: Sequence[int] | None = None, n_jobs: int = -1
) -> RankedTable:
    """`X` (n_rows, n_features) with its ranks.

    A column whose `n_categories` is above 0 holds category codes from 0. NaN is missing.
    """
    values = as_floats(X, "X", ndim=2, allow_missing=True)
    n_features = values.shape[1]
    if n_categories is None:
        n_codes = np.zeros(n_features, np.int64)
    else:
        n_codes = np.array(n_categories, np.int64)
    flags = pack_flags(values, is_number=n_codes == 0)
    other_features = np.delete(np.arange(n_features), flags.features)
    ranks = _rank_columns(values, other_features, n_codes[other_features], n_jobs)

    highest_rank = ranks.max(initial=HIGH_FLAG)
    n_listed_ranks = min(highest_rank + 1, MOST_LISTED_RANKS)
    row_of_rank = np.empty((n_features, n_listed_ranks), np.uint32)
    row_of_rank[flags.features, LOW_FLAG : HIGH_FLAG + 1] = flags.rows

    fields = _flag_fields(n_features)  # `_pack` overwrites the fields of the other features
    flag_words = flags.words.view(np.uint32)
    n_flag_words = flag_words.shape[1]
    n_other_words = _pack(ranks, other_features, n_flag_words, fields, row_of_rank)
    words = np.empty((len(values), n_flag_words + n_other_words), np.uint32)
    words[:, :n_flag_words] = flag_words
    words[:, n_flag_words:] = ranks[:n_other_words].T  # `_pack` has left the words in `ranks`

    n_places = np.where(n_codes > 0, n_codes + 1, 0)
    category_start = np.concatenate([[0], np.cumsum(n_places)])
    return RankedTable(values, words, fields, row_of_rank, flags.words, flags.mask, category_start)


def _flag_fields(n_features: int) -> np.ndarray:
    """(n_features,) FIELD: where each column's ranks are, if it is a flag."""
    fields = np.empty(n_features, FIELD)
    fields["word"], fields["shift"] = np.divmod(np.arange(n_features), WORD_BITS)
    fields["mask"] = 1
    fields["base"] = LOW_FLAG
    fields["highest"] = HIGH_FLAG
    return fields


def _rank_columns(
    values: np.ndarray, features: np.ndarray, n_codes: np.ndarray, n_jobs: int
) -> np.ndarray:
    """(len(features), n_rows) uint32: the ranks of these columns.

    `n_codes` holds each column's number of categories, or 0 for a column of numbers.
    """
    n_rows = len(values)
    ranks = np.empty((len(features), n_rows), np.uint32)
    is_short = n_rows <= FEW_VALUES
    group_size = SHORT_COLUMNS_PER_GROUP if is_short else 1
    groups = _group_features(n_codes, group_size)

    def rank_groups(pieces: Iterator[int]) -> None:
        for piece in pieces:
            group = groups[piece]
            first = group[0]
            columns = np.array([values[:, feature] for feature in features[group]])
            are_categories = n_codes[first] > 0
            if are_categories:
                ranks[group] = _rank_codes(columns, n_codes[group])
            elif is_short:
                ranks[group] = _rank_by_sorting(columns)
            else:
                _rank_long_column(columns[0], out=ranks[first])

    is_worth_threads = group_size * n_rows > WORTH_A_THREAD
    n_threads = n_jobs if is_worth_threads else 1
    share_out(rank_groups, len(groups), n_threads, is_brief=n_rows <= BRIEF_VALUES)
    return ranks


def _group_features(n_codes: np.ndarray, group_size: int) -> list[np.ndarray]:
    """The positions in `n_codes`, in groups that hold only categories or only numbers."""
    categories = np.flatnonzero(n_codes)
    numbers = np.flatnonzero(n_codes == 0)
    groups = []
    for positions in (categories, numbers):
        for first in range(0, len(positions), group_size):
            groups.append(positions[first : first + group_size])
    return groups


def _rank_long_column(column: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the column's ranks. If its distinct values are few, only they are sorted."""
    buckets = np.empty(N_BUCKETS, np.int32)
    distinct = np.empty(FEW_VALUES)
    n_distinct = find_distinct(column, buckets, distinct, out)
    has_few_values = n_distinct > 0  # 0 means that they did not fit in `distinct`
    if has_few_values:
        ranks_of_distinct = _rank_by_sorting(distinct[None, :n_distinct])
        # So far, `out` holds each row's place in `distinct`.
        out[:] = ranks_of_distinct.take(out)
    else:
        columns = column[None, :]
        _rank_in_order(columns, columns.argsort(), out[None, :])


def _rank_by_sorting(columns: np.ndarray) -> np.ndarray:
    """(n_columns, n_rows): the ranks within each of these columns of numbers."""
    ranks = np.empty(columns.shape, np.uint32)
    _rank_in_order(columns, columns.argsort(), ranks)
    return ranks


@kernel
def _rank_in_order(columns: np.ndarray, order: np.ndarray, ranks: np.ndarray) -> None:
    """Fill `ranks`, given the `order` that sorts each column, with NaN last."""
    n_columns, n_rows = columns.shape
    for column in range(n_columns):
        rank = MISSING
        previous = -np.inf
        for i in range(n_rows):
            row = np.uint64(order[column, i])
            value = columns[column, row]
            rank += np.int64(value > previous)
            ranks[column, row] = MISSING if np.isnan(value) else rank
            previous = value


def _rank_codes(columns: np.ndarray, n_codes: np.ndarray) -> np.ndarray:
    """(n_columns, n_rows): the ranks within each of these columns of category codes."""
    is_invalid = (columns < 0) | (columns >= n_codes[:, None])
    if is_invalid.any():
        first_invalid = is_invalid.any(axis=1).argmax()
        size = n_codes[first_invalid]
        raise InputError(f"a column of {size} categories must hold codes from 0 to {size - 1}")
    return np.where(np.isnan(columns), MISSING, columns + 1)


@kernel
def _pack(
    ranks: np.ndarray,
    features: np.ndarray,
    first_word: int,
    fields: np.ndarray,
    row_of_rank: np.ndarray,
) -> int:
    """Pack `ranks` (len(features), n_rows) into words, which overwrite the start of `ranks`.

    Afterwards `ranks[i, row]` is word i of that row.

    Returns the number of words that a row takes. Fills in `fields` and `row_of_rank` for these
    features, whose words will stand in the table from `first_word` on.
    """
    n_columns, n_rows = ranks.shape
    word = -1
    shift = WORD_BITS  # so that the first column starts a word
    for column in range(n_columns):
        highest = np.uint32(MISSING)
        for row in range(n_rows):
            rank = ranks[column, row]
            highest = max(highest, rank)
            if rank < row_of_rank.shape[1]:
                row_of_rank[features[column], rank] = row
        n_bits = max(1, bit_length(np.int64(highest)))  # even an all-missing column takes a bit
        if shift + n_bits > WORD_BITS:
            word += 1
            shift = 0

        for row in range(n_rows):
            packed_so_far = ranks[word, row] if shift > 0 else 0
            ranks[word, row] = packed_so_far | (ranks[column, row] << shift)
        field = fields[features[column]]
        field["word"] = first_word + word
        field["shift"] = shift
        field["mask"] = (1 << n_bits) - 1
        field["base"] = 0
        field["highest"] = highest
        shift += n_bits
    return word + 1
