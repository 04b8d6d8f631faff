"""The best cut among a node's entries, which hold the sums on the left of each possible cut.

Gini impurity and variance share one formula. Let W be a child's weight. Let S be the vector of its
classes' weights or, in regression, its weighted sum of the target. The best cut maximises

    |S_left|² / W_left + |S_right|² / W_right.

The random forest article's rule, `gini=unweighted`, minimises the plain sum of the children's
impurities. That is the same as maximising the formula with each W squared.

Every cut is tried. Of equally good cuts, the first is kept.
"""

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.intrinsics import vectorise
from mlcore.tree.nodes import NodeSums, has_many_slots, is_regression
from mlcore.tree.options import TreeOptions
from mlcore.tree.workspace import Entries

NOT_A_CUT = -1
NO_SCORE_BITS = -1  # lower than the bits of any valid score
ROUNDING = 1e-12  # the relative change in a score that summing in another order may cause


@hot_loop
def best_cut(
    n_entries: int, to_beat: float, options: TreeOptions, node: NodeSums, entries: Entries
) -> tuple[int, float]:
    """The entry after which the best cut lies, and its score.

    The entry is NOT_A_CUT unless the score is above `to_beat`.
    """
    vectorise()
    # No cut's score depends on another's, so the CPU computes several at once. The compiler will
    # vectorise a maximum only of integers, so scores are compared by their bits: for floats from 0
    # up, that gives the same order.
    best_bits = NO_SCORE_BITS
    for i in range(n_entries - 1):
        left_weight = entries.left_weight[i]
        left_amount = entries.left_amount[i]
        right_weight = node.weight - left_weight
        right_amount = node.amount - left_amount
        if is_regression(node):
            left_squares = left_amount * left_amount
            right_squares = right_amount * right_amount
        elif has_many_slots(node):
            left_squares = entries.left_squares[i]
            right_squares = entries.right_squares[i]
        else:  # the amount is one class's weight, and the other class has the rest
            left_squares = left_amount * left_amount + (left_weight - left_amount) ** 2
            right_squares = right_amount * right_amount + (right_weight - right_amount) ** 2
        if not is_regression(node) and options.unweighted:
            left_weight = left_weight**2
            right_weight = right_weight**2

        score = cut_score(left_squares, left_weight, right_squares, right_weight)
        rank_rises = entries.rank[i] < entries.rank[i + 1]
        # `score >= 0` keeps out NaN and negative scores, whose bits would not compare rightly.
        is_cut = rank_rises & (score >= 0)
        bits = np.float64(score).view(np.int64) if is_cut else NO_SCORE_BITS
        entries.score_bits[i] = bits
        best_bits = max(best_bits, bits)

    best_score = np.int64(best_bits).view(np.float64)
    lowest_tie = lowest_equal(best_score, options)
    if best_bits == NO_SCORE_BITS or lowest_tie <= to_beat:
        return NOT_A_CUT, to_beat

    # Find the first entry that ties with the best. A `break` would keep this loop from vectorising.
    lowest_tie_bits = np.float64(lowest_tie).view(np.int64)
    first = n_entries
    for i in range(n_entries - 1):
        candidate = i if entries.score_bits[i] >= lowest_tie_bits else n_entries
        first = min(first, candidate)
    return first, best_score


@helper
def cut_score(
    left_squares: float, left_weight: float, right_squares: float, right_weight: float
) -> float:
    # The two fractions are joined, so that there is only one division. If the weights are whole
    # numbers, all other steps are exact, so equally good cuts tie exactly.
    numerator = left_squares * right_weight + right_squares * left_weight
    return numerator / (left_weight * right_weight)


@helper
def lowest_equal(score: float, options: TreeOptions) -> float:
    """The lowest score that counts as equal to this one.

    With `weights_as_repeats`, a row of weight 2 must give the same tree as two copies of the row.
    Their sums may round differently, so scores that differ only by rounding count as equal.
    """
    return score * (1 - ROUNDING) if options.weights_as_repeats else score
