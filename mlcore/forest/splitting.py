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
from mlcore.forest.nodes import NodeSums
from mlcore.forest.ordering import order_entries
from mlcore.forest.workspace import Workspace


class Cut(NamedTuple):
    score: float
    below: int  # the highest rank on the left
    above: int  # the lowest on the right


@helper
def best_cut(ranks: np.ndarray, lowest: int, highest: int, node: NodeSums, unweighted: bool, work: Workspace) -> Cut:
    """Among the rows' `ranks`, which run from `lowest` to `highest`."""
    entries = work.entries[: order_entries(ranks, lowest, highest, node, work)]
    if node.n_slots <= 2:
        score, last_left = _scan_one_sum(entries, node, unweighted)
    else:
        score, last_left = _scan_by_class(entries, node, work.total, work.left, unweighted)
    return Cut(score, lowest + entries[last_left]["rank"], lowest + entries[last_left + 1]["rank"])


@helper
def _scan_one_sum(entries: np.ndarray, node: NodeSums, unweighted: bool) -> tuple[float, int]:
    """Regression, or two classes: the second class's weight is what the first leaves."""
    best, best_at, left, left_weight = -np.inf, 0, 0.0, 0.0
    for i in range(len(entries) - 1):
        left += entries[i]["amount"]
        left_weight += entries[i]["weight"]
        right, right_weight = node.amount - left, node.weight - left_weight
        left_squares, right_squares = left * left, right * right
        if node.n_slots == 2:
            left_squares += (left_weight - left) ** 2
            right_squares += (right_weight - right) ** 2
        score = _score(left_squares, right_squares, left_weight, right_weight, unweighted)
        if (score > best) & (entries[i]["rank"] < entries[i + 1]["rank"]):
            best, best_at = score, i
    return best, best_at


@helper
def _scan_by_class(
    entries: np.ndarray, node: NodeSums, total: np.ndarray, left: np.ndarray, unweighted: bool
) -> tuple[float, int]:
    """Moving an entry left changes one class's term of |S|², so any number of classes costs the same."""
    for slot in range(node.n_slots):
        left[slot] = 0.0
    best, best_at, left_weight, left_squares, right_squares = -np.inf, 0, 0.0, 0.0, node.squares
    for i in range(len(entries) - 1):
        slot, weight = entries[i]["slot"], entries[i]["weight"]
        left_squares += weight * (2 * left[slot] + weight)
        right_squares -= weight * (2 * (total[slot] - left[slot]) - weight)
        left[slot] += weight
        left_weight += weight
        score = _score(left_squares, right_squares, left_weight, node.weight - left_weight, unweighted)
        if (score > best) & (entries[i]["rank"] < entries[i + 1]["rank"]):
            best, best_at = score, i
    return best, best_at


@helper
def _score(left_squares: float, right_squares: float, left: float, right: float, unweighted: bool) -> float:
    if unweighted:
        left, right = left * left, right * right
    # One division: with whole weights the rest is exact, so equally good cuts tie exactly.
    return (left_squares * right + right_squares * left) / (left * right)
