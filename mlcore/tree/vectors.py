"""A plain, slower search for a node's best cut, for the options that the quick searches lack.

Those options are entropy, Poisson deviance, several targets, and a minimum weight for a leaf.

Here a row's targets make one vector. It has a column for each class of each target, or in
regression a column for each target. In classification the vector holds a 1 for each of the row's
classes, and in regression it holds the targets' values. With W a child's weight, and S the child's
weighted sum in a column, the best cut maximises the sum, over both children and all columns, of

    S² / W            for Gini impurity and for variance, as in `splitting`
    S · log(S / W)    for entropy and for Poisson deviance
"""

from typing import NamedTuple

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.tree.node_split import Cut
from mlcore.tree.nodes import NodeSums
from mlcore.tree.ordering import all_keys
from mlcore.tree.sorting import bit_length, sort_keys
from mlcore.tree.splitting import ROUNDING
from mlcore.tree.targets import VectorTargets
from mlcore.tree.workspace import Scratch


class Vectors(NamedTuple):
    """The targets, how to split them, and one thread's buffers for the node being split."""

    targets: VectorTargets
    is_entropy: bool
    is_poisson: bool
    min_leaf_share: float  # of the root's weight
    root_weight: np.ndarray  # (1,): an array, so that it can be set anew for each tree
    present: np.ndarray  # the columns that occur in the node; a position in this list is a *slot*
    # The next three have an entry for each column.
    centre: np.ndarray  # what the values are measured from: for variance the node's mean, else 0
    total: np.ndarray  # the weighted sum over the node's rows
    left: np.ndarray  # the weighted sum over the rows on the left of the cut


def make_vectors(
    targets: VectorTargets, is_entropy: bool, is_poisson: bool, min_leaf_share: float
) -> Vectors:
    centre, total, left = np.zeros((3, targets.n_columns))
    root_weight = np.empty(1)
    present = np.empty(targets.n_columns, np.uint32)
    return Vectors(
        targets, is_entropy, is_poisson, min_leaf_share, root_weight, present, centre, total, left
    )


@helper
def load_vectors(
    rows: np.ndarray, node: NodeSums, weights: np.ndarray, vectors: Vectors
) -> NodeSums:
    """Fill `vectors` for this node. Returns `node` with its slots and impurity recomputed."""
    columns = vectors.targets.columns
    values = vectors.targets.values
    n_targets = columns.shape[1]
    if vectors.targets.is_regression and not vectors.is_poisson:
        _set_means(rows, weights, node.weight, values, vectors.centre)

    for column in range(len(vectors.total)):
        vectors.total[column] = 0.0
    highest_score = 0.0  # the score if each row were its own leaf
    is_pure = True
    first_row = rows[0]["row"]
    for i in range(len(rows)):
        row = rows[i]["row"]
        for target in range(n_targets):
            column = columns[row, target]
            deviation = values[row, target] - vectors.centre[column]
            vectors.total[column] += weights[i] * deviation
            highest_score += weights[i] * _term(deviation, 1.0, vectors)
            is_pure &= column == columns[first_row, target]
            is_pure &= values[row, target] == values[first_row, target]

    # The impurity is how far the node's own score falls short of the highest.
    shortfall = highest_score
    n_slots = 0
    for column in range(len(vectors.total)):
        if vectors.targets.is_regression or vectors.total[column] > 0:
            vectors.present[n_slots] = column
            n_slots += 1
            shortfall -= _term(vectors.total[column], node.weight, vectors)
    return NodeSums(
        n_members=node.n_members,
        n_drawn=node.n_drawn,
        n_slots=n_slots,
        weight=node.weight,
        amount=node.amount,
        squares=node.squares,
        mean=None,
        impurity=0.0 if is_pure else shortfall / n_targets,
        is_pure=is_pure,
    )


@helper
def _set_means(
    rows: np.ndarray,
    weights: np.ndarray,
    total_weight: float,
    values: np.ndarray,
    means: np.ndarray,
) -> None:
    """Fill `means` with each target's weighted mean.

    A mean is found as an offset from the first row's value, so it is exact if all values are equal.
    """
    for target in range(len(means)):
        origin = values[rows[0]["row"], target]
        offset = 0.0
        for i in range(len(rows)):
            row = rows[i]["row"]
            offset += weights[i] * (values[row, target] - origin)
        means[target] = origin + offset / total_weight


@helper
def _term(amount: float, weight: float, vectors: Vectors) -> float:
    """One column's part of a child's score. `amount` is S and `weight` is W in the formulas."""
    if vectors.is_entropy or vectors.is_poisson:
        return amount * np.log(amount / weight) if amount > 0 else 0.0
    return amount * amount / weight


@hot_loop
def best_vector_cut(
    rows: np.ndarray,
    ranks: np.ndarray,
    lowest: int,
    highest: int,
    to_beat: Cut,
    node: NodeSums,
    weights: np.ndarray,
    vectors: Vectors,
    scratch: Scratch,
) -> Cut:
    """The best cut of the rows' `ranks`, or `to_beat` if none is better."""
    n_rows = len(rows)
    place_bits = bit_length(n_rows)
    place_mask = (1 << place_bits) - 1
    # Sort the rows by rank. A row's key is `((rank - lowest) << place_bits) | place`, where `place`
    # is the row's index in `rows`.
    all_keys(ranks, lowest, place_bits, scratch.keys[0])
    span = highest - lowest + 1
    buffer_index = sort_keys(scratch.keys, n_rows, span, place_bits, scratch.tallies)
    keys = scratch.keys[buffer_index]

    columns = vectors.targets.columns
    present = vectors.present[: node.n_slots]
    min_weight = vectors.min_leaf_share * vectors.root_weight[0]
    for column in present:
        vectors.left[column] = 0.0
    left_weight = 0.0
    best = to_beat
    for i in range(n_rows - 1):
        # Move the next row to the left.
        place = np.uint64(keys[i] & place_mask)
        row = rows[place]["row"]
        left_weight += weights[place]
        for target in range(columns.shape[1]):
            column = columns[row, target]
            deviation = vectors.targets.values[row, target] - vectors.centre[column]
            vectors.left[column] += weights[place] * deviation

        # Score the cut after that row, if a cut is allowed there.
        below = lowest + (keys[i] >> place_bits)  # the ranks on either side of the cut
        above = lowest + (keys[i + 1] >> place_bits)
        right_weight = node.weight - left_weight
        lighter_weight = min(left_weight, right_weight)
        if below == above or lighter_weight < min_weight or lighter_weight <= 0:
            continue
        score = 0.0
        for column in present:
            on_left = vectors.left[column]
            on_right = vectors.total[column] - on_left
            score += _term(on_left, left_weight, vectors)
            score += _term(on_right, right_weight, vectors)
            if vectors.is_poisson and min(on_left, on_right) <= ROUNDING * vectors.total[column]:
                score = -np.inf  # a child that predicts 0 has infinite deviance on a count above 0
        # A later cut must win by more than rounding error, so the first of equal cuts is kept.
        if score > best.score + ROUNDING * node.impurity:
            best = Cut(score, below, above)
    return best


@helper
def write_vector_leaf(node: NodeSums, vectors: Vectors, outputs: np.ndarray) -> int:
    """Write the leaf's mean in each of its columns. Returns the number of outputs."""
    for slot in range(node.n_slots):
        column = vectors.present[slot]
        mean = vectors.centre[column] + vectors.total[column] / node.weight
        outputs[slot]["column"] = column
        outputs[slot]["value"] = mean * vectors.targets.unit
    return node.n_slots
