"""The exact best cut of one node on one feature.

Gini impurity and variance are one criterion. With W a child's weight, and S its weight by class or
its weighted sum of the target, the best cut maximises

    |S_left|² / W_left + |S_right|² / W_right.

The article's rule, `gini=unweighted`, minimises the plain sum of the children's impurities, which
is to maximise the same with each W squared. Every cut is tried, and the first of equals is kept.
"""

from typing import NamedTuple

import numpy as np

from mlcore.compiling import helper
from mlcore.tree.nodes import NodeSums
from mlcore.tree.ordering import order_entries
from mlcore.tree.workspace import Workspace

NOT_A_CUT = -1
ROUNDING = 1e-12  # as a share of a score: what adding up the rows in another order may change


class Cut(NamedTuple):
    score: float
    below: int  # the highest rank on the left
    above: int  # the lowest on the right


@helper
def improve_cut(
    best: Cut,
    ranks: np.ndarray,
    lowest: int,
    highest: int,
    node: NodeSums,
    unweighted: bool,
    slack: float,
    work: Workspace,
) -> Cut:
    """The best cut of the rows' `ranks`, which run from `lowest` to `highest`, if it beats `best`; else `best`.

    Scores that differ by less than the share `slack` are equal.
    """
    n_cuts, entries = order_entries(ranks, lowest, highest, best.score, not unweighted, node, work) - 1, work.entries
    if node.n_slots > 2:
        _sum_squares_by_class(n_cuts, node, work)
    # No cut's score depends on another's, so the CPU computes several at once. Floats from 0 up have
    # the order of their bits, and only as integers will the compiler take their maximum that way too.
    top = NOT_A_CUT
    for i in range(n_cuts):
        left_weight = entries.left_weight[i]
        right_weight = node.weight - left_weight
        if node.n_slots > 2:
            left_squares, right_squares = work.left_squares[i], work.right_squares[i]
        else:
            left, right = entries.left_amount[i], node.amount - entries.left_amount[i]
            left_squares, right_squares = left * left, right * right
            if node.n_slots == 2:  # the other class has the weight that this one leaves
                left_squares += (left_weight - left) ** 2
                right_squares += (right_weight - right) ** 2
        if unweighted:
            left_weight, right_weight = left_weight**2, right_weight**2
        # One division: with whole weights the rest is exact, so equally good cuts tie exactly.
        score = (left_squares * right_weight + right_squares * left_weight) / (left_weight * right_weight)
        is_cut = (entries.rank[i] < entries.rank[i + 1]) & (score >= 0)
        work.score_bits[i] = bits = np.float64(score).view(np.int64) if is_cut else NOT_A_CUT
        top = max(top, bits)

    score = np.int64(top).view(np.float64)
    if top == NOT_A_CUT or score * (1 - slack) <= best.score:
        return best
    at, enough = 0, np.float64(score * (1 - slack)).view(np.int64)
    while work.score_bits[at] < enough:
        at += 1
    return Cut(score, lowest + entries.rank[at], lowest + entries.rank[at + 1])


@helper
def _sum_squares_by_class(n_cuts: int, node: NodeSums, work: Workspace) -> None:
    """Moving an entry left changes one class's term of |S|², so any number of classes costs the same."""
    for slot in range(node.n_slots):
        work.left[slot] = 0.0
    left_weight, left_squares, right_squares = 0.0, 0.0, node.squares
    for i in range(n_cuts):
        slot, moved = work.entries.slot[i], work.entries.left_weight[i] - left_weight
        left, left_weight = work.left[slot], work.entries.left_weight[i]
        work.left[slot] = left + moved
        left_squares += moved * (2 * left + moved)
        right_squares -= moved * (2 * (work.total[slot] - left) - moved)
        work.left_squares[i], work.right_squares[i] = left_squares, right_squares
