"""The best cut among a node's entries.

Gini impurity and variance are one criterion. With W a child's weight, and S its weight by class or
its weighted sum of the target, the best cut maximises

    |S_left|² / W_left + |S_right|² / W_right.

The article's rule, `gini=unweighted`, minimises the plain sum of the children's impurities, which
is to maximise the same with each W squared. Every cut is tried, and the first of equals is kept.
"""

import numpy as np

from mlcore.compiling import hot_loop
from mlcore.intrinsics import vectorise
from mlcore.tree.growth import ROUNDING, Growth
from mlcore.tree.nodes import NodeSums, has_many_slots, is_regression
from mlcore.tree.workspace import Entries

NOT_A_CUT = -1


@hot_loop
def best_cut(
    n_entries: int, to_beat: float, growth: Growth, node: NodeSums, entries: Entries
) -> tuple[int, float]:
    """The entry after which the best cut lies, and its score; NOT_A_CUT unless that is above `to_beat`."""
    vectorise()
    # No cut's score depends on another's, so the CPU computes several at once. Floats from 0 up have
    # the order of their bits, and only as integers will the compiler take their maximum that way too.
    top = NOT_A_CUT
    for i in range(n_entries - 1):
        left_weight, left = entries.left_weight[i], entries.left_amount[i]
        right_weight, right = node.weight - left_weight, node.amount - left
        if is_regression(node):
            left_squares, right_squares = left * left, right * right
        elif has_many_slots(node):
            left_squares, right_squares = entries.left_squares[i], entries.right_squares[i]
        else:  # the other class has the weight that this one leaves
            left_squares = left * left + (left_weight - left) ** 2
            right_squares = right * right + (right_weight - right) ** 2
        if not is_regression(node) and growth.unweighted:
            left_weight, right_weight = left_weight**2, right_weight**2
        # One division: with whole weights the rest is exact, so equally good cuts tie exactly.
        score = (left_squares * right_weight + right_squares * left_weight) / (
            left_weight * right_weight
        )
        is_cut = (entries.rank[i] < entries.rank[i + 1]) & (score >= 0)
        entries.score_bits[i] = bits = np.float64(score).view(np.int64) if is_cut else NOT_A_CUT
        top = max(top, bits)

    score = np.int64(top).view(np.float64)
    enough = np.float64(score * (1 - ROUNDING) if growth.weights_as_repeats else score)
    if top == NOT_A_CUT or enough <= to_beat:
        return NOT_A_CUT, to_beat
    first = n_entries
    for i in range(n_entries - 1):
        first = min(first, i if entries.score_bits[i] >= enough.view(np.int64) else n_entries)
    return first, score
