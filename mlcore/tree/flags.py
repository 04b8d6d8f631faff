"""Trying flags, the columns of two values that one-hot encoding makes.

A flag has only one cut, so it needs no ordering. A row's flags are packed into 64-bit *words*. A
node first copies its rows' words side by side, and so finds the flags that are constant in the
node. Each of the other flags then takes one pass over that copy, which the CPU vectorises.

The pass adds up *tallies*. A tally packs several counts into one integer, each in a field of its
own. The lowest field counts distinct rows. Above it is a field for each *slot* (a class that occurs
in the node), which counts that class's rows as often as the sample drew them.
"""

from typing import NamedTuple

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.intrinsics import vectorise
from mlcore.tree.nodes import NodeSums, is_regression
from mlcore.tree.options import TreeOptions
from mlcore.tree.ranks import HIGH_FLAG, LOW_FLAG, RankedTable
from mlcore.tree.splitting import cut_score
from mlcore.tree.two_values import FLAG_WORD_BITS
from mlcore.tree.workspace import Members, Workspace

TALLY_BITS = 63  # the bits of an int64, less the sign bit
ONE_ROW = 1  # a tally that counts one distinct row
ALL_BITS = np.uint64(2**FLAG_WORD_BITS - 1)
LOWEST_BIT = np.uint64(1)


class Flags(NamedTuple):
    """One thread's buffers for the flags of the node being split."""

    words: np.ndarray  # (n_flag_words, most_rows): the copy of the node's words
    may_vary: np.ndarray  # (n_flag_words,): a bit for each feature, 0 only for a constant flag
    tallies: np.ndarray  # one for each row
    kept: np.ndarray  # the drawn features, without the constant flags


def make_flags(table: RankedTable, work: Workspace) -> Flags | None:
    """Buffers as large as the workspace's, or None if the table has no flags."""
    n_flag_words = len(table.flag_mask)
    if n_flag_words == 0:
        return None
    _, most_rows = work.rows.shape
    n_features = len(table.fields)
    return Flags(
        words=np.empty((n_flag_words, most_rows), np.uint64),
        may_vary=np.empty(n_flag_words, np.uint64),
        tallies=np.empty(most_rows, np.int64),
        # One place to spare, since a feature is written before it is known to be kept.
        kept=np.empty(n_features + 1, np.uint32),
    )


@helper
def _word_and_bit(feature: int) -> tuple[int, int]:
    """The index of the word that holds a flag, and a word with only that flag's bit set."""
    word = np.uint64(feature) // np.uint64(FLAG_WORD_BITS)
    shift = np.uint64(feature) % np.uint64(FLAG_WORD_BITS)
    return word, LOWEST_BIT << shift


@hot_loop
def load_flags(rows: np.ndarray, table: RankedTable, flags: Flags) -> None:
    """Fill `flags.words` and `flags.may_vary` for the node of these rows."""
    for word in range(len(flags.words)):
        in_any_row = np.uint64(0)
        in_every_row = ALL_BITS
        for i in range(len(rows)):
            bits = table.flag_words[rows[i]["row"], word]
            flags.words[word, i] = bits
            in_any_row |= bits
            in_every_row &= bits
        in_some_rows_only = in_any_row ^ in_every_row
        non_flag_features = ~table.flag_mask[word]
        flags.may_vary[word] = in_some_rows_only | non_flag_features


@helper
def drop_constant_flags(features: np.ndarray, flags: Flags) -> int:
    """List in `flags.kept` the features that may vary in the node. Returns how many there are."""
    n_kept = 0
    for feature in features:
        flags.kept[np.uint64(n_kept)] = feature
        word, bit = _word_and_bit(feature)
        may_vary = (flags.may_vary[word] & bit) != 0
        n_kept += np.int64(may_vary)  # a feature that is not kept is overwritten by the next
    return n_kept


@helper
def can_tally(node: NodeSums, options: TreeOptions) -> bool:
    """Whether the node's cuts can be scored from plain class counts that fit in a tally."""
    # `score_flag` weights each child's impurity by its size, so it cannot serve `gini=unweighted`.
    if is_regression(node) or not options.counts_only or options.unweighted:
        return False
    largest_count = (1 << _field_bits(node)) - 1
    return node.n_drawn <= largest_count


@helper
def _field_bits(node: NodeSums) -> int:
    n_fields = 1 + node.n_slots
    return np.uint32(TALLY_BITS) // np.uint32(n_fields)


@hot_loop
def load_tallies(node: NodeSums, members: Members, tallies: np.ndarray) -> None:
    """Fill `tallies` with one tally for each row, which counts only that row."""
    vectorise()
    field_bits = _field_bits(node)
    for i in range(node.n_members):
        field_of_slot = 1 + members.slot[i]
        count = np.int64(members.weight[i])
        tallies[i] = ONE_ROW + (count << (field_of_slot * field_bits))


@helper
def score_flag(
    feature: int, min_leaf: int, node: NodeSums, total: np.ndarray, flags: Flags
) -> float:
    """The score of the flag's cut, or minus infinity if a child would have too few rows.

    `total` holds the node's weight in each slot.
    """
    word, bit = _word_and_bit(feature)
    tally = _tally_right(flags.words[word, : node.n_members], bit, flags.tallies)

    field_bits = _field_bits(node)
    field_mask = (1 << field_bits) - 1
    n_right = tally & field_mask
    if min(n_right, node.n_members - n_right) < min_leaf:
        return -np.inf

    right_weight = 0.0
    left_squares = 0.0
    right_squares = 0.0
    for slot in range(node.n_slots):
        tally >>= field_bits  # brings this slot's field to the lowest bits
        on_right = float(tally & field_mask)
        on_left = total[slot] - on_right
        right_weight += on_right
        left_squares += on_left * on_left
        right_squares += on_right * on_right
    return cut_score(left_squares, node.weight - right_weight, right_squares, right_weight)


@hot_loop
def _tally_right(words: np.ndarray, bit: int, tallies: np.ndarray) -> int:
    """The sum of the tallies of the rows whose word has this bit."""
    vectorise()
    tally = 0
    for i in range(len(words)):
        own_tally = tallies[i]  # read for every row, so that the loop has no branch
        tally += own_tally if words[i] & bit else 0
    return tally


@hot_loop
def unpack_flag(feature: int, flags: Flags, ranks: np.ndarray) -> None:
    """Fill `ranks` with each row's rank in this flag: LOW_FLAG or HIGH_FLAG."""
    vectorise()
    word, bit = _word_and_bit(feature)
    for i in range(len(ranks)):
        ranks[i] = HIGH_FLAG if flags.words[word, i] & bit else LOW_FLAG
