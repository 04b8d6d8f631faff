"""A node's rows in the order of one feature, as the entries that `splitting` scores.

Where the rows are many for their range of ranks, a histogram merges them into an entry for each
rank, with no sort. Otherwise they are sorted. A large node sorts only the rows that `bounds` cannot
rule out, and one where most rows share a rank, as zeros often do, only the others. Each way is exact.
"""

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.intrinsics import vectorise
from mlcore.tree.bounds import keys_within_bounds
from mlcore.tree.entries import entries_from_histogram, entries_from_keys
from mlcore.tree.growth import Growth
from mlcore.tree.histogram import cells_a_bin, fill_histogram
from mlcore.tree.nodes import NodeSums, has_many_slots, is_regression
from mlcore.tree.sorting import bit_length, sort_keys
from mlcore.tree.workspace import CELLS_A_ROW, MAX_BINS, Entries, Members, Scratch

ROWS_A_BIN = 8
MIN_BINS = 16  # fewer rule out too little to pay for themselves
NO_RANK = -1


@helper
def order_entries(
    ranks: np.ndarray,
    lowest: int,
    highest: int,
    to_beat: float,
    growth: Growth,
    node: NodeSums,
    members: Members,
    entries: Entries,
    scratch: Scratch,
) -> int:
    """Fill `entries` by the rows' `ranks`, counted from `lowest`. Returns how many there are.

    They may leave out cuts that are sure to score below the best one or `to_beat`.
    """
    span, width, place_bits = highest - lowest + 1, cells_a_bin(node), bit_length(2 * len(ranks))
    fits_histogram = span * width <= CELLS_A_ROW * len(ranks)
    most_bins = (
        min(len(ranks) // max(ROWS_A_BIN, width), MAX_BINS)
        if len(ranks) >= ROWS_A_BIN * MIN_BINS
        else 0
    )
    has_few_ranks = fits_histogram and span <= 4 * most_bins
    uses_bounds = not growth.unweighted and most_bins >= MIN_BINS and not has_few_ranks
    may_skip = not is_regression(node) and growth.counts_only and 32 <= len(ranks) < 8 * span
    crowded = _crowded_rank(ranks) if may_skip else NO_RANK
    if crowded != NO_RANK:
        n_keys = _keys_around(crowded, ranks, lowest, place_bits, node, members, scratch.keys[0])
    elif uses_bounds or fits_histogram:
        shift = bit_length((span - 1) // most_bins) if uses_bounds else 0
        n_bins = ((span - 1) >> shift) + 1
        fill_histogram(
            ranks, lowest, shift, n_bins, uses_bounds, growth.counts_only, node, members, scratch
        )
        if not uses_bounds:
            return entries_from_histogram(
                scratch.cells, n_bins, growth.counts_only, node, members.total, entries
            )
        n_keys = keys_within_bounds(
            ranks, lowest, shift, n_bins, place_bits, to_beat, node, members, scratch
        )
    else:
        n_keys = _all_keys(ranks, lowest, place_bits, scratch.keys[0])
    keys = scratch.keys[sort_keys(scratch.keys, n_keys, span, place_bits, scratch.tallies), :n_keys]
    entries_from_keys(keys, place_bits, 0, False, node, members, entries)
    return n_keys


@hot_loop
def _all_keys(ranks: np.ndarray, lowest: int, place_bits: int, keys: np.ndarray) -> int:
    vectorise()
    for i in range(len(ranks)):
        keys[i] = (np.int64(ranks[i]) - lowest) << place_bits | i
    return len(ranks)


@helper
def _crowded_rank(ranks: np.ndarray) -> int:
    """A rank that two of three rows share; most rows then probably do."""
    first, middle, last = np.int64(ranks[0]), np.int64(ranks[len(ranks) // 2]), np.int64(ranks[-1])
    return first if (first == middle) | (first == last) else middle if middle == last else NO_RANK


@hot_loop
def _keys_around(
    crowded: int,
    ranks: np.ndarray,
    lowest: int,
    place_bits: int,
    node: NodeSums,
    members: Members,
    keys: np.ndarray,
) -> int:
    """List the keys of the rows with other ranks, and merge the rest into a new member a slot. Returns how many."""
    n_keys, first = 0, len(ranks)
    for i in range(len(ranks)):
        keys[np.uint64(n_keys)] = i
        n_keys += ranks[i] != np.uint32(crowded)  # or else the next key overwrites this one
    for slot in range(node.n_slots):
        members.slot[first + slot], members.weight[first + slot] = slot, members.total[slot]
        keys[n_keys + slot] = (crowded - lowest) << place_bits | first + slot
    weight, amount = node.weight, node.amount
    for i in range(n_keys):
        place = np.uint64(keys[i])
        keys[i] |= (np.int64(ranks[place]) - lowest) << place_bits
        if has_many_slots(node):
            members.weight[np.uint64(first + members.slot[place])] -= members.weight[place]
        else:
            weight, amount = weight - members.weight[place], amount - members.amount[place]
    if has_many_slots(node):
        return n_keys + node.n_slots
    members.weight[first], members.amount[first] = weight, amount  # two slots fit in one member
    return n_keys + 1
