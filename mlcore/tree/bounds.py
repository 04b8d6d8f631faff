"""Finding, from a coarse histogram, the few rows among which the best cut can lie.

Rows added to a group never lower its impurity. So a cut inside a bin leaves at least the impurity
of the rows before the bin plus that of the rows after it, which bounds its score. A bin whose bound
is below the score of a known cut cannot hold the best one, and its rows need no sorting.
"""

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.tree.histogram import cells_a_bin
from mlcore.tree.nodes import NodeSums, is_regression
from mlcore.tree.workspace import Members, Scratch

BOUNDS = 2
MARGIN = 1e-9  # as a share of the highest score there can be; far above rounding errors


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
    """From a filled histogram, list the keys that need sorting. Returns how many: 0 if no cut can reach `to_beat`.

    Each run of ruled-out bins is merged into one new member a slot, placed after the node's own.
    """
    highest_score = node.impurity if is_regression(node) else node.weight
    needed = (
        max(to_beat, _bound_bins(n_bins, node, scratch.cells, scratch.bins))
        - MARGIN * highest_score
    )
    keys, is_kept, n_kept = scratch.keys[0], scratch.tallies, 0
    for i in range(n_bins):
        is_kept[i] = kept = scratch.bins[BOUNDS, i] >= needed
        n_kept += kept
    if not n_kept:
        return 0
    n_keys, first = 0, 0
    for stop in range(n_bins + 1):
        if stop == n_bins or is_kept[stop]:
            if first < stop:
                n_keys = _merge_bins(
                    first,
                    stop,
                    (first << shift) << place_bits,
                    n_keys,
                    node,
                    members,
                    scratch.cells,
                    keys,
                )
            first = stop + 1
    for i in range(len(ranks)):
        rank = np.int64(ranks[i]) - lowest
        keys[np.uint64(n_keys)] = rank << place_bits | i
        n_keys += is_kept[np.uint64(rank >> shift)]  # or else the next key overwrites this one
    return n_keys


@helper
def _bound_bins(n_bins: int, node: NodeSums, cells: np.ndarray, bins: np.ndarray) -> float:
    """Fill `bins[BOUNDS]`: no cut inside a bin scores more. Returns the best score of a cut between two bins."""
    left, right, bound, sums, width = bins[0], bins[1], bins[BOUNDS], bins[3], cells_a_bin(node)
    # The terms of the score, as `splitting` defines it, for the bins before each edge and those after.
    for from_right in range(2):
        terms, weight, amount = bins[from_right], 0.0, 0.0
        for slot in range(node.n_slots):
            sums[slot] = 0.0
        terms[n_bins * from_right] = 0.0
        for step in range(n_bins):
            at = np.uint64(n_bins - 1 - step if from_right else step)
            first = at * np.uint64(width)
            if is_regression(node):
                weight += cells[first]
                amount += cells[first + np.uint64(1)]
                squares, own = amount * amount, cells[first + np.uint64(2)]
            else:
                squares, own = 0.0, 0.0
                for slot in range(node.n_slots):
                    added = cells[first + np.uint64(slot)]
                    sums[slot] = total = sums[slot] + added
                    squares += total * total
                    own += added
                weight += own
            terms[at + np.uint64(1 - from_right)], bound[at] = squares / weight, own
    best = 0.0
    for i in range(n_bins):
        bound[i] += left[i] + right[i + 1]
        best = max(best, left[i] + right[i])  # the first is no cut, but none scores less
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
    width = cells_a_bin(node)
    for slot in range(node.n_slots):
        weight = amount = 0.0
        for at in range(first, stop):
            weight += cells[np.uint64(at * width + slot)]
            amount += cells[np.uint64(at * width + 1)]
        if weight > 0:
            place = node.n_members + n_keys
            members.slot[place], members.weight[place], members.amount[place] = (
                slot,
                weight,
                amount if is_regression(node) else weight * slot,
            )
            keys[n_keys] = key | place
            n_keys += 1
    return n_keys
