"""Moving a node's rows from the right child to the left in order of rank, and noting the sums after each step."""

import numpy as np

from mlcore.compiling import helper, summing_loop
from mlcore.intrinsics import vectorise
from mlcore.tree.histogram import cells_a_bin
from mlcore.tree.nodes import NodeSums, has_many_slots, is_regression
from mlcore.tree.workspace import Entries, Members


@helper
def entries_from_keys(
    keys: np.ndarray,
    place_bits: int,
    first: int,
    by_rank: bool,
    node: NodeSums,
    members: Members,
    entries: Entries,
) -> None:
    """An entry for each sorted key, from place `first` on. `by_rank` adds up as a histogram would: each rank apart."""
    rank, weight, amount, before, added, squares = (
        -1,
        0.0,
        0.0,
        0.0,
        0.0,
        _start(node, entries.left),
    )
    for i in range(len(keys)):
        at, place = np.uint64(first + i), np.uint64(keys[i] & (1 << place_bits) - 1)
        if has_many_slots(node):
            moved = weight + members.weight[place] - weight
            squares = _move_left(squares, members.slot[place], moved, members.total, entries.left)
            entries.left_squares[at], entries.right_squares[at] = squares
        elif by_rank:
            is_tie = np.float64(
                keys[i] >> place_bits == rank
            )  # a branch would often be guessed wrong
            before, added = (
                is_tie * before + (1 - is_tie) * amount,
                is_tie * added + members.amount[place],
            )
            entries.left_amount[at] = amount = before + added
        else:
            entries.left_amount[at] = amount = amount + members.amount[place]
        entries.rank[at] = rank = keys[i] >> place_bits
        entries.left_weight[at] = weight = weight + members.weight[place]


@helper
def entries_from_histogram(
    cells: np.ndarray,
    n_bins: int,
    counts_only: bool,
    node: NodeSums,
    total: np.ndarray,
    entries: Entries,
) -> int:
    """An entry for each bin that holds any row. Returns how many."""
    width, n_entries, weight, amount, squares = (
        cells_a_bin(node),
        0,
        0.0,
        0.0,
        _start(node, entries.left),
    )
    for rank in range(n_bins):
        at, first = np.uint64(n_entries), np.uint64(rank * width)
        if not has_many_slots(node):
            own, second = cells[first], cells[first + np.uint64(1)]
            weight = weight + own if is_regression(node) else weight + own + second
            own += 0.0 if is_regression(node) else second
            entries.left_amount[at] = amount = amount + second
        elif counts_only:
            own, squares = _move_all_left(cells[first:], node.n_slots, total, entries.left)
            weight += own
        else:
            own = 0.0
            for slot in range(node.n_slots):
                added = cells[first + np.uint64(slot)]
                squares = _move_left(squares, slot, weight + added - weight, total, entries.left)
                weight, own = weight + added, own + added
        if has_many_slots(node):
            entries.left_squares[at], entries.right_squares[at] = squares
        entries.rank[at], entries.left_weight[at] = rank, weight
        n_entries += own > 0  # or else the next entry overwrites this one
    return n_entries


@helper
def _start(node: NodeSums, left: np.ndarray) -> tuple[float, float]:
    if has_many_slots(node):
        for slot in range(node.n_slots):
            left[slot] = 0.0
    return 0.0, node.squares


@helper
def _move_left(
    squares: tuple[float, float], slot: int, moved: float, total: np.ndarray, left: np.ndarray
) -> tuple[float, float]:
    """Only one class's square changes on each side, so any number of classes costs the same."""
    before = left[slot]
    left[slot] = before + moved
    return squares[0] + moved * (2 * before + moved), squares[1] - moved * (
        2 * (total[slot] - before) - moved
    )


@summing_loop
def _move_all_left(
    cells: np.ndarray, n_slots: int, total: np.ndarray, left: np.ndarray
) -> tuple[float, tuple[float, float]]:
    """A whole bin at once. Returns its weight, and the squares on each side."""
    vectorise()
    moved = left_squares = right_squares = 0.0
    for slot in range(n_slots):
        left[slot] = on_left = left[slot] + cells[slot]
        moved += cells[slot]
        left_squares += on_left * on_left
        right_squares += (total[slot] - on_left) * (total[slot] - on_left)
    return moved, (left_squares, right_squares)
