"""What a node's rows add up to, and what it predicts as a leaf.

The classes in a node are numbered from 0 as its *slots*, so absent classes cost nothing. A row's
*amount* is its weighted target in regression; with two slots, its weight if it is in slot 1.
"""

from typing import NamedTuple

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.tree.targets import Targets
from mlcore.tree.workspace import Classes, Members


class NodeSums(NamedTuple):
    n_members: int
    n_drawn: int  # with repeats
    n_slots: int
    weight: float
    amount: float
    squares: float  # the sum of the slots' squared weights
    mean: float | None  # None for classes, which the compiler can tell from the type
    impurity: float  # Gini impurity or variance, times the weight
    is_pure: bool


@helper
def is_regression(node: NodeSums) -> bool:
    return node.mean is not None


@helper
def has_many_slots(node: NodeSums) -> bool:
    return not is_regression(node) and node.n_slots > 2


@helper
def load_node(rows: np.ndarray, targets: Targets, members: Members, classes: Classes) -> NodeSums:
    """Fill `members` and, in classification, `classes`."""
    if isinstance(targets.y[0], float):
        return _load_response(rows, targets.row_weight, members)
    return _load_classes(rows, targets, members, classes)


@hot_loop
def _load_classes(
    rows: np.ndarray, targets: Targets, members: Members, classes: Classes
) -> NodeSums:
    if len(targets.class_weight) == 2:
        first, n_drawn, n_others = rows[0]["target"], 0, 0
        own, other = targets.class_weight[first], targets.class_weight[first ^ np.uint32(1)]
        for i in range(len(rows)):
            count, slot = rows[i]["count"], np.uint32(rows[i]["target"] ^ first)
            n_drawn += count
            n_others += count * slot
            members.amount[i] = amount = np.int32(count * slot) * other
            members.slot[i], members.weight[i] = slot, amount + np.int32(count - count * slot) * own
        classes.of_slot[0], classes.of_slot[1], n_slots = (
            first,
            first ^ np.uint32(1),
            1 + (n_others > 0),
        )
        members.total[0], members.total[1] = (n_drawn - n_others) * own, n_others * other
    else:
        n_drawn, n_slots = 0, 0
        for i in range(len(rows)):
            label = rows[i]["target"]
            classes.of_slot[np.uint64(n_slots)] = label  # the next overwrites it, unless it is new
            n_slots += classes.drawn[label] == 0
            classes.drawn[label] += rows[i]["count"]
        for slot in range(n_slots):
            label = classes.of_slot[slot]
            members.total[slot] = classes.drawn[label] * targets.class_weight[label]
            n_drawn += classes.drawn[label]
            classes.slot[label], classes.drawn[label] = slot, 0
        for i in range(len(rows)):
            label = rows[i]["target"]
            members.slot[i], members.weight[i] = (
                classes.slot[label],
                rows[i]["count"] * targets.class_weight[label],
            )
        for i in range(len(rows) if n_slots == 2 else 0):
            members.amount[i] = members.weight[i] * members.slot[i]
    if len(targets.row_weight):
        for slot in range(n_slots):
            members.total[slot] = 0.0
        for i in range(len(rows)):
            members.weight[i] *= targets.row_weight[rows[i]["row"]]
            members.amount[i] = members.weight[i] * members.slot[i]
            members.total[members.slot[i]] += members.weight[i]
    weight = squares = 0.0
    for slot in range(n_slots):
        weight += members.total[slot]
        squares += members.total[slot] ** 2
    amount, impurity = members.total[n_slots - 1], weight - squares / weight
    return NodeSums(
        len(rows), n_drawn, n_slots, weight, amount, squares, None, impurity, n_slots == 1
    )


@hot_loop
def _load_response(rows: np.ndarray, row_weight: np.ndarray, members: Members) -> NodeSums:
    """Amounts are measured from the node's mean, so a large offset cannot drown a small difference."""
    origin, n_drawn, weight, offset, is_pure = rows[0]["target"], 0, 0.0, 0.0, True
    for i in range(len(rows)):
        count, value = rows[i]["count"], rows[i]["target"] - origin
        members.weight[i] = own = row_weight[rows[i]["row"]] if len(row_weight) else float(count)
        n_drawn += count
        weight += own
        offset += own * value
        is_pure &= value == 0
    if is_pure:
        return NodeSums(len(rows), n_drawn, 1, weight, 0.0, 0.0, origin + offset, 0.0, True)
    offset /= weight
    amount = impurity = 0.0
    for i in range(len(rows)):
        deviation = rows[i]["target"] - origin - offset
        weighted = members.weight[i] * deviation
        members.amount[i], members.square[i] = weighted, weighted * deviation
        amount += weighted
        impurity += weighted * deviation
    return NodeSums(len(rows), n_drawn, 1, weight, amount, 0.0, origin + offset, impurity, False)


@helper
def write_leaf(
    node: NodeSums,
    targets: Targets,
    hard_voting: bool,
    total: np.ndarray,
    labels: np.ndarray,
    outputs: np.ndarray,
) -> int:
    """Write the leaf's mean, its class shares, or one whole vote. Returns how many outputs that took.

    `total` and `labels` hold each slot's weight and class.
    """
    if isinstance(node.mean, float):
        outputs[0]["column"], outputs[0]["value"] = 0, node.mean * targets.unit
        return 1
    # Class weights show in a large leaf's shares, but a leaf of a row or two holds one class whatever they
    # are. So one of a leaf's rows also lends its weight to the vote; without class weights the vote is 1.
    size = float(node.n_drawn)
    if len(targets.row_weight):
        size = 0.0
        for slot in range(node.n_slots):
            size += total[slot] / targets.class_weight[labels[slot]]
    vote = 1 + (node.weight / size / targets.unit - 1) / node.n_drawn
    if hard_voting:
        winner = 0
        for slot in range(node.n_slots):
            lead = total[slot] - total[winner]
            if lead > 0 or (lead == 0 and labels[slot] < labels[winner]):
                winner = slot
        outputs[0]["column"], outputs[0]["value"] = labels[winner], vote
        return 1
    for slot in range(node.n_slots):
        outputs[slot]["column"], outputs[slot]["value"] = (
            labels[slot],
            vote * total[slot] / node.weight,
        )
    return node.n_slots
