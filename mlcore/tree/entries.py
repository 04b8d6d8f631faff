"""Moving a node's rows from the right child to the left, in order of rank.

- An *entry* records the sums of the rows on the left, after a row or a bin of rows has moved.
- A *slot* is the number that a class has within the node, from 0.
- A child's *squares* are its weight in each slot, squared and then added up.
- An *amount* is the weighted target in regression, and the weight in slot 1 with two classes.
"""

import numpy as np

from mlcore.compiling import helper, summing_loop
from mlcore.intrinsics import vectorise
from mlcore.tree.histogram import AMOUNT_CELL, cells_per_bin
from mlcore.tree.nodes import NodeSums, has_many_slots, is_regression
from mlcore.tree.workspace import Entries, Members


@helper
def entries_from_keys(
    keys: np.ndarray,
    place_bits: int,
    node: NodeSums,
    members: Members,
    entries: Entries,
    first: int,
    by_rank: bool,
) -> None:
    """Write an entry for each sorted key, from entry `first` on.

    A key's lowest `place_bits` bits hold a row's place in `members`. Its other bits hold the rank.
    With `by_rank`, each rank's amounts are added up separately, so they round as in a histogram.
    """
    _empty_left(node, entries.left)
    place_mask = (1 << place_bits) - 1
    weight = 0.0
    amount = 0.0
    left_squares = 0.0
    right_squares = node.squares
    previous_rank = -1
    # With `by_rank`, `amount` is the sum of these two parts.
    of_lower_ranks = 0.0
    of_this_rank = 0.0

    for i in range(len(keys)):
        at = np.uint64(first + i)
        rank = keys[i] >> place_bits
        place = np.uint64(keys[i] & place_mask)
        new_weight = weight + members.weight[place]
        if has_many_slots(node):
            moved = new_weight - weight  # the row's weight, as the running sum rounds it
            left_squares, right_squares = _move_left(
                left_squares, right_squares, members.slot[place], moved, members.total, entries.left
            )
            entries.left_squares[at] = left_squares
            entries.right_squares[at] = right_squares
        elif by_rank:
            # At a new rank, `of_lower_ranks` becomes `amount` and `of_this_rank` restarts from 0.
            # This uses a factor of 0 or 1, because the CPU would often mispredict an `if`.
            is_tie = np.float64(rank == previous_rank)
            of_lower_ranks = is_tie * of_lower_ranks + (1 - is_tie) * amount
            of_this_rank = is_tie * of_this_rank + members.amount[place]
            amount = of_lower_ranks + of_this_rank
            entries.left_amount[at] = amount
        else:
            amount += members.amount[place]
            entries.left_amount[at] = amount
        entries.rank[at] = rank
        entries.left_weight[at] = new_weight
        weight = new_weight
        previous_rank = rank


@helper
def entries_from_histogram(
    cells: np.ndarray,
    n_bins: int,
    counts_only: bool,
    node: NodeSums,
    total: np.ndarray,
    entries: Entries,
) -> int:
    """Write an entry for each bin that holds any row. Returns the number of entries.

    `cells` holds the sums of one bin after another, and `total` holds the node's weight in each
    slot. `counts_only` says that the weights are plain counts, whose sums are exact in any order.
    """
    _empty_left(node, entries.left)
    width = cells_per_bin(node)
    n_entries = 0
    weight = 0.0
    amount = 0.0
    left_squares = 0.0
    right_squares = node.squares

    for rank in range(n_bins):
        at = np.uint64(n_entries)
        first_cell = np.uint64(rank * width)
        if not has_many_slots(node):
            bin_weight = cells[first_cell]
            bin_amount = cells[first_cell + AMOUNT_CELL]
            weight += bin_weight
            # With two classes, the first cell holds only slot 0's weight. Slot 1's is the amount.
            if not is_regression(node):
                weight += bin_amount
                bin_weight += bin_amount
            amount += bin_amount
            entries.left_amount[at] = amount
        elif counts_only:
            bin_weight, left_squares, right_squares = _move_bin_left(
                cells[first_cell:], node.n_slots, total, entries.left
            )
            weight += bin_weight
        else:
            bin_weight = 0.0
            for slot in range(node.n_slots):
                added = cells[first_cell + np.uint64(slot)]
                new_weight = weight + added
                moved = new_weight - weight  # `added`, as the running sum rounds it
                left_squares, right_squares = _move_left(
                    left_squares, right_squares, slot, moved, total, entries.left
                )
                weight = new_weight
                bin_weight += added
        if has_many_slots(node):
            entries.left_squares[at] = left_squares
            entries.right_squares[at] = right_squares
        entries.rank[at] = rank
        entries.left_weight[at] = weight
        # An empty bin's entry is not counted, so the next entry overwrites it.
        n_entries += np.int64(bin_weight > 0)
    return n_entries


@helper
def _empty_left(node: NodeSums, left: np.ndarray) -> None:
    if has_many_slots(node):
        for slot in range(node.n_slots):
            left[slot] = 0.0


@helper
def _move_left(
    left_squares: float,
    right_squares: float,
    slot: int,
    moved: float,
    total: np.ndarray,
    left: np.ndarray,
) -> tuple[float, float]:
    """Move some of one slot's weight to the left. Returns the new squares, left and right.

    Only that slot's square changes on each side, so any number of classes costs the same.
    """
    on_left = left[slot]
    left[slot] = on_left + moved
    on_right = total[slot] - on_left
    left_gain = moved * (2 * on_left + moved)
    right_loss = moved * (2 * on_right - moved)
    return left_squares + left_gain, right_squares - right_loss


@summing_loop
def _move_bin_left(
    cells: np.ndarray, n_slots: int, total: np.ndarray, left: np.ndarray
) -> tuple[float, float, float]:
    """Move a whole bin to the left. Returns its weight, and the new squares, left and right."""
    vectorise()
    moved = 0.0
    left_squares = 0.0
    right_squares = 0.0
    for slot in range(n_slots):
        on_left = left[slot] + cells[slot]
        on_right = total[slot] - on_left
        left[slot] = on_left
        moved += cells[slot]
        left_squares += on_left * on_left
        right_squares += on_right * on_right
    return moved, left_squares, right_squares
