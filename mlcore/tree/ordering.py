"""A node's rows in the order of one feature, as the entries that `splitting` scores.

An *entry* holds the summed weights and targets of the rows on the left of one cut. There are four
ways to find the entries, all exact:

- If many rows share few ranks, a histogram gives an entry for each rank, with no sort.
- A large node sorts only the rows near which the best cut may lie, as found by `bounds`.
- If most rows share one *crowded* rank, as zeros often do, only the other rows are sorted.
- Otherwise all rows are sorted.

Rows are sorted by their *keys*. A key holds a row's rank in its high bits, and the row's place in
the node in its low bits. Each row is a *member* of the node. Rows whose order among themselves does
not matter are combined into a few *merged members*, each of which is sorted like a single row.
"""

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.intrinsics import vectorise
from mlcore.tree.bounds import keys_within_bounds
from mlcore.tree.entries import entries_from_histogram, entries_from_keys
from mlcore.tree.histogram import cells_per_bin, fill_histogram
from mlcore.tree.nodes import NodeSums, has_many_slots, is_regression
from mlcore.tree.options import TreeOptions
from mlcore.tree.sorting import bit_length, sort_keys
from mlcore.tree.workspace import CELLS_PER_ROW, MAX_BINS, Entries, Members, Scratch

# The coarse histogram, from which `bounds` works out how well a cut in each bin could score.
ROWS_PER_BIN = 8  # the average bin holds at least this many rows
MIN_BINS = 16  # fewer bins would rule out too few rows to repay their cost
# If a coarse bin would hold at most this many ranks, every rank gets its own bin instead.
FEW_RANKS_PER_BIN = 4

# A crowded rank is looked for only where sorting is a large part of the work.
CROWD_MIN_ROWS = 32  # fewer rows are quickly sorted in registers
CROWD_MAX_ROWS_PER_RANK = 8  # with more rows for each rank, a histogram replaces the sort
NO_RANK = -1


@helper
def order_entries(
    ranks: np.ndarray,
    lowest: int,
    highest: int,
    to_beat: float,
    options: TreeOptions,
    node: NodeSums,
    members: Members,
    entries: Entries,
    scratch: Scratch,
) -> int:
    """Fill `entries` by the rows' `ranks`, and return the number of entries.

    The entries' ranks are counted from `lowest`. The entries may leave out any cut that is sure to
    score below the best cut or below `to_beat`.
    """
    n_rows = len(ranks)
    span = highest - lowest + 1
    bin_cells = cells_per_bin(node)
    n_places = 2 * n_rows  # one for each row, and as many again for merged members
    place_bits = bit_length(n_places)
    counts_only = options.counts_only

    # Choose among the ways that the top of this file describes.
    most_bins = 0
    if n_rows >= ROWS_PER_BIN * MIN_BINS:
        rows_per_bin = max(ROWS_PER_BIN, bin_cells)
        most_bins = min(n_rows // rows_per_bin, MAX_BINS)
    fits_histogram = span * bin_cells <= CELLS_PER_ROW * n_rows
    has_few_ranks = fits_histogram and span <= FEW_RANKS_PER_BIN * most_bins
    uses_bounds = not options.unweighted and most_bins >= MIN_BINS and not has_few_ranks
    # Merging a crowded rank's rows reorders the additions, which is exact only for whole counts.
    may_merge = not is_regression(node) and counts_only
    crowded = NO_RANK
    if may_merge and CROWD_MIN_ROWS <= n_rows < CROWD_MAX_ROWS_PER_RANK * span:
        crowded = _crowded_rank(ranks)

    # List the keys to sort, unless a histogram gives the entries at once.
    if crowded != NO_RANK:
        n_keys = _keys_around(crowded, ranks, lowest, place_bits, node, members, scratch.keys[0])
    elif uses_bounds or fits_histogram:
        # A bin holds 2**shift ranks. With bounds, `shift` is the least that gives at most
        # `most_bins` bins.
        shift = bit_length((span - 1) // most_bins) if uses_bounds else 0
        n_bins = ((span - 1) >> shift) + 1
        fill_histogram(
            ranks,
            lowest,
            shift,
            n_bins,
            node,
            members,
            scratch,
            with_squares=uses_bounds,
            counts_only=counts_only,
        )
        if not uses_bounds:
            cells = scratch.cells
            return entries_from_histogram(cells, n_bins, counts_only, node, members.total, entries)
        n_keys = keys_within_bounds(
            ranks, lowest, shift, n_bins, place_bits, to_beat, node, members, scratch
        )
    else:
        n_keys = all_keys(ranks, lowest, place_bits, scratch.keys[0])

    buffer_index = sort_keys(scratch.keys, n_keys, span, place_bits, scratch.tallies)
    keys = scratch.keys[buffer_index, :n_keys]
    entries_from_keys(keys, place_bits, node, members, entries, first=0, by_rank=False)
    return n_keys


@hot_loop
def all_keys(ranks: np.ndarray, lowest: int, place_bits: int, keys: np.ndarray) -> int:
    """List every row's key. Returns how many there are."""
    vectorise()
    for place in range(len(ranks)):
        rank = np.int64(ranks[place]) - lowest
        keys[place] = (rank << place_bits) | place
    return len(ranks)


@helper
def _crowded_rank(ranks: np.ndarray) -> int:
    """A rank that most rows probably have, or NO_RANK.

    Three rows are looked at: the first, the middle and the last. Two must share the rank.
    """
    first = np.int64(ranks[0])
    halfway = len(ranks) // 2
    middle = np.int64(ranks[halfway])
    last = np.int64(ranks[-1])
    if (first == middle) | (first == last):
        return first
    return middle if middle == last else NO_RANK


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
    """List the keys of the rows outside the `crowded` rank, then of that rank's merged members.

    A merged member stands for all the crowded rank's rows of one slot (one of the node's classes).
    Returns how many keys there are.
    """
    # List the places of the other rows. Every row's place is written, but a crowded row does not
    # advance `n_others`, so the next write replaces it.
    n_others = 0
    for i in range(len(ranks)):
        keys[np.uint64(n_others)] = i
        is_other = ranks[i] != np.uint32(crowded)
        n_others += np.int64(is_other)

    # The merged members, one for each slot, start as if they held all the node's rows.
    first_merged = len(ranks)
    crowded_key = (crowded - lowest) << place_bits
    for slot in range(node.n_slots):
        merged = first_merged + slot
        members.slot[merged] = slot
        members.weight[merged] = members.total[slot]
        keys[n_others + slot] = crowded_key | merged
    crowded_weight = node.weight
    crowded_amount = node.amount

    # Put each other row's rank into its key, and take its weight out of the merged members.
    for i in range(n_others):
        place = np.uint64(keys[i])
        rank = np.int64(ranks[place]) - lowest
        keys[i] |= rank << place_bits
        if has_many_slots(node):
            merged_of_slot = np.uint64(first_merged + members.slot[place])
            members.weight[merged_of_slot] -= members.weight[place]
        else:
            crowded_weight -= members.weight[place]
            crowded_amount -= members.amount[place]
    if has_many_slots(node):
        return n_others + node.n_slots

    # With at most two slots, one merged member is enough. Its `weight` covers both slots, and its
    # `amount` is the part of that weight that is in slot 1.
    members.weight[first_merged] = crowded_weight
    members.amount[first_merged] = crowded_amount
    return n_others + 1
