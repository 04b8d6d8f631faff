"""Finding, from a coarse histogram, the few rows among which the best cut can lie.

Rows added to a group never lower its impurity. So a cut inside a bin leaves at least the impurity
of the rows before the bin plus that of the rows after it. Less impurity means a higher score, so
this gives an upper bound on the cut's score. A bin whose bound is below the score of a known cut
cannot hold the best cut, and its rows need no sorting.

An *edge* is the boundary between two bins. A *slot* is one of the node's classes, and a *member* is
one of the node's rows, or several rows merged (see `nodes`). A *key*, for `sorting`, holds a
member's rank in its high bits and the member's place in the node in its low `place_bits` bits.
"""

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.tree.histogram import AMOUNT_CELL, SQUARE_CELL, cells_per_bin
from mlcore.tree.nodes import NodeSums, is_regression
from mlcore.tree.workspace import Members, Scratch

MARGIN = 1e-9  # as a share of a perfect cut's score; far above rounding errors

# Indexes into `Scratch.bins`. A term is one child's part of the score, as `splitting` defines it.
LEFT_TERMS = 0  # for each edge, the term of all the bins before it
RIGHT_TERMS = 1  # for each edge, the term of all the bins after it
BOUNDS = 2  # for each bin, the most that a cut inside it can score
SLOT_SUMS = 3  # for each slot, its weight in the bins passed so far


@hot_loop
def keys_within_bounds(
    ranks: np.ndarray,
    lowest: int,
    shift: int,
    n_bins: int,
    place_bits: int,
    to_beat: float,
    node: NodeSums,
    members: Members,
    scratch: Scratch,
) -> int:
    """List the keys that need sorting, from a filled histogram.

    Returns how many there are: 0 if no cut can reach `to_beat`. Each run of ruled-out bins is
    merged into new members, one for each slot, which are placed after the node's own members.

    A rank's bin is `(rank - lowest) >> shift`.
    """
    perfect_score = node.impurity if is_regression(node) else node.weight
    best_at_edge = _bound_bins(n_bins, node, scratch.cells, scratch.bins)
    needed = max(to_beat, best_at_edge) - MARGIN * perfect_score
    keys = scratch.keys[0]
    is_kept = scratch.tallies  # borrowed to hold a 0 or a 1 for each bin

    n_kept = 0
    for i in range(n_bins):
        may_hold_best = scratch.bins[BOUNDS, i] >= needed
        is_kept[i] = may_hold_best
        n_kept += np.int64(may_hold_best)
    if not n_kept:
        return 0

    # A run of ruled-out bins ends at a kept bin, or after the last bin.
    n_keys = 0
    first = 0
    for stop in range(n_bins + 1):
        if stop == n_bins or is_kept[stop]:
            if first < stop:
                first_rank = first << shift
                key = first_rank << place_bits
                n_keys = _merge_bins(first, stop, key, n_keys, node, members, scratch.cells, keys)
            first = stop + 1

    # Add the keys of the rows in the kept bins.
    for place in range(len(ranks)):
        rank = np.int64(ranks[place]) - lowest
        keys[np.uint64(n_keys)] = (rank << place_bits) | place
        bin_index = np.uint64(rank >> shift)
        n_keys += is_kept[bin_index]  # a key that is not kept is overwritten by the next
    return n_keys


@helper
def _bound_bins(n_bins: int, node: NodeSums, cells: np.ndarray, bins: np.ndarray) -> float:
    """Fill `bins[BOUNDS]`. Returns the best score of a cut between two bins."""
    left_terms = bins[LEFT_TERMS]
    right_terms = bins[RIGHT_TERMS]
    bounds = bins[BOUNDS]
    slot_sums = bins[SLOT_SUMS]
    width = np.uint64(cells_per_bin(node))

    # One pass from the left, then one from the right. Bin i lies between edges i and i + 1.
    for side in range(2):  # LEFT_TERMS, then RIGHT_TERMS
        from_left = side == LEFT_TERMS
        terms = bins[side]
        first_edge = 0 if from_left else n_bins
        # After adding bin i, the pass from the left is at edge i + 1, and the other is at edge i.
        edge_offset = np.uint64(1 if from_left else 0)
        weight = 0.0
        amount = 0.0  # in regression, the weighted sum of the target
        for slot in range(node.n_slots):
            slot_sums[slot] = 0.0
        terms[first_edge] = 0.0
        for step in range(n_bins):
            bin_index = np.uint64(step if from_left else n_bins - 1 - step)
            first_cell = bin_index * width
            # `own_bound` is the most that the bin's own rows can add to a score.
            if is_regression(node):
                weight += cells[first_cell]
                amount += cells[first_cell + AMOUNT_CELL]
                squares = amount * amount
                own_bound = cells[first_cell + SQUARE_CELL]
            else:
                squares = 0.0
                bin_weight = 0.0
                for slot in range(node.n_slots):
                    added = cells[first_cell + np.uint64(slot)]
                    slot_sum = slot_sums[slot] + added
                    slot_sums[slot] = slot_sum
                    squares += slot_sum * slot_sum
                    bin_weight += added
                weight += bin_weight
                own_bound = bin_weight
            terms[bin_index + edge_offset] = squares / weight
            bounds[bin_index] = own_bound

    best = 0.0
    for i in range(n_bins):
        bounds[i] += left_terms[i] + right_terms[i + 1]
        # Edge 0 leaves the left child empty, but is harmless here: no real cut scores less.
        best = max(best, left_terms[i] + right_terms[i])
    return best


@helper
def _merge_bins(
    first: int,
    stop: int,
    key: int,
    n_keys: int,
    node: NodeSums,
    members: Members,
    cells: np.ndarray,
    keys: np.ndarray,
) -> int:
    """Add a member and a key for each slot in these bins. Returns the new number of keys."""
    width = cells_per_bin(node)
    for slot in range(node.n_slots):
        weight = 0.0
        amount = 0.0
        for bin_index in range(first, stop):
            first_cell = np.uint64(bin_index * width)
            weight += cells[first_cell + np.uint64(slot)]
            amount += cells[first_cell + AMOUNT_CELL]
        if weight > 0:
            place = node.n_members + n_keys
            members.slot[place] = slot
            members.weight[place] = weight
            # In classification, amounts are read only if there are two slots. A member's amount is
            # then its weight if it is in slot 1, and 0 if it is in slot 0.
            members.amount[place] = amount if is_regression(node) else weight * slot
            keys[n_keys] = key | place
            n_keys += 1
    return n_keys
