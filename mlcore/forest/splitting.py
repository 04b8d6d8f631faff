"""The exact best cut of one node on one feature.

Gini impurity and variance are one criterion. Each row adds an *amount* to a *slot*: its weight to
its class's slot, or its weighted target to the only slot. With S the sums by slot and W the
weight of a child, the best cut maximises

    |S_left|² / W_left + |S_right|² / W_right.

The article's rule, `gini=unweighted`, minimises the plain sum of the children's impurities, which
is to maximise the same with each W squared.

The cuts are visited in order, either through a histogram of the ranks or by sorting the rows. Both
ways try every cut, and keep the first of equals.
"""

from typing import NamedTuple

import numpy as np

from mlcore.compiling import helper
from mlcore.forest.sorting import PLACE_BITS, PLACE_MASK, sort_by_rank
from mlcore.forest.workspace import CELLS_A_ROW, Workspace


class NodeSums(NamedTuple):
    n_members: int
    n_drawn: int  # with repeats
    n_slots: int
    weight: float
    squares: float  # |S|²
    mean: float  # regression only
    is_pure: bool


class Cut(NamedTuple):
    score: float
    below: int  # the highest rank on the left
    above: int  # the lowest on the right
    left_weight: float
    left_squares: float
    right_squares: float


@helper
def no_cut(score: float) -> Cut:
    """What a cut has to beat."""
    return Cut(score, -1, -1, 0.0, 0.0, 0.0)


@helper
def score_cut(left_squares: float, right_squares: float, left_weight: float, weight: float, unweighted: bool) -> float:
    left, right = left_weight, weight - left_weight
    if unweighted:
        left, right = left * left, right * right
    # One division: with whole weights the rest is exact, so equally good cuts tie exactly.
    return (left_squares * right + right_squares * left) / (left * right)


@helper
def improve_cut(best: Cut, work: Workspace, node: NodeSums, lowest: int, highest: int, unweighted: bool) -> Cut:
    """The best cut of the ranks in `work.ranks` if it beats `best`; else `best`."""
    for slot in range(node.n_slots):
        work.left[slot] = 0.0
    span = highest - lowest + 1
    if span * (node.n_slots + 1) <= CELLS_A_ROW * node.n_members:
        return _scan_histogram(best, work, node, lowest, span, unweighted)
    return _scan_sorted(best, work, node, lowest, span, unweighted)


@helper
def _scan_histogram(best: Cut, work: Workspace, node: NodeSums, lowest: int, span: int, unweighted: bool) -> Cut:
    """Each rank has a cell for its weight, then one for each slot. The cells are left at zero."""
    cells, width = work.cells, node.n_slots + 1
    for i in range(node.n_members):
        member = work.members[i]
        first = (np.int64(work.ranks[i]) - lowest) * width
        cells[np.uint64(first)] += member["weight"]
        cells[np.uint64(first + 1 + member["slot"])] += member["amount"]
    left_weight = left_squares = right_squares = 0.0
    below = 0
    for rank in range(span):
        first = rank * width
        if cells[np.uint64(first)] == 0.0:
            continue
        if rank > 0:
            score = score_cut(left_squares, right_squares, left_weight, node.weight, unweighted)
            if score > best.score:
                best = Cut(score, lowest + below, lowest + rank, left_weight, left_squares, right_squares)
        below = rank
        left_weight += cells[np.uint64(first)]
        cells[np.uint64(first)] = left_squares = right_squares = 0.0
        for slot in range(node.n_slots):
            work.left[slot] += cells[np.uint64(first + 1 + slot)]
            cells[np.uint64(first + 1 + slot)] = 0.0
            left_squares += work.left[slot] ** 2
            right_squares += (work.total[slot] - work.left[slot]) ** 2
    return best


@helper
def _scan_sorted(best: Cut, work: Workspace, node: NodeSums, lowest: int, span: int, unweighted: bool) -> Cut:
    """Rows move left one at a time; each changes one slot, so any number of classes costs the same."""
    ranks = work.ranks[: node.n_members]
    keys = work.keys[sort_by_rank(ranks, lowest, span, work.keys, work.short_keys, work.digit_counts)]
    left_weight, left_squares, right_squares = 0.0, 0.0, node.squares
    for i in range(node.n_members - 1):
        member = work.members[keys[i] & PLACE_MASK]
        slot, amount = member["slot"], member["amount"]
        left = work.left[slot]
        work.left[slot] = left + amount
        left_weight += member["weight"]
        left_squares += amount * (2 * left + amount)
        right_squares -= amount * (2 * (work.total[slot] - left) - amount)
        below, above = keys[i] >> PLACE_BITS, keys[i + 1] >> PLACE_BITS
        score = score_cut(left_squares, right_squares, left_weight, node.weight, unweighted)
        if (score > best.score) & (below < above):
            best = Cut(score, lowest + below, lowest + above, left_weight, left_squares, right_squares)
    return best
