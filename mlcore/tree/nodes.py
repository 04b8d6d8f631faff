"""What a node's rows add up to, and what it predicts as a leaf.

The classes in a node are numbered from 0 as its *slots*, so absent classes cost nothing. A row's
*amount* is its weighted target in regression; with two slots, its weight if it is in slot 1.
"""

from typing import NamedTuple

import numpy as np

from mlcore.compiling import helper
from mlcore.tree.targets import Targets
from mlcore.tree.workspace import Workspace


class NodeSums(NamedTuple):
    n_members: int
    n_drawn: int  # with repeats
    n_slots: int
    weight: float
    amount: float
    squares: float  # the sum of the slots' squared weights
    mean: float  # regression only
    impurity: float  # Gini impurity or variance, times the weight
    is_pure: bool


@helper
def load_node(rows: np.ndarray, targets: Targets, work: Workspace) -> NodeSums:
    """Fill `work.members` and, for classes, `work.total`."""
    return _load_response(rows, targets, work) if targets.is_regression else _load_classes(rows, targets, work)


@helper
def _load_classes(rows: np.ndarray, targets: Targets, work: Workspace) -> NodeSums:
    members, n_slots = work.members, 0
    for i in range(len(rows)):
        label, count = targets.classes[rows[i]], work.counts[rows[i]]
        slot = work.slot_of_class[label]
        if slot < 0:
            slot = work.slot_of_class[label] = n_slots
            work.class_of_slot[slot], work.drawn[label] = label, 0
            n_slots += 1
        work.drawn[label] += count
        members.slot[i], members.weight[i] = slot, count * targets.class_weight[label]
    n_drawn, weight, squares, has_weights = 0, 0.0, 0.0, len(targets.row_weight) > 0
    for slot in range(n_slots):
        label = work.class_of_slot[slot]
        work.slot_of_class[label] = -1
        work.total[slot] = 0.0 if has_weights else work.drawn[label] * targets.class_weight[label]
        n_drawn += work.drawn[label]
    if has_weights:
        for i in range(len(rows)):
            members.weight[i] *= targets.row_weight[rows[i]]
            work.total[members.slot[i]] += members.weight[i]
    for i in range(len(rows)):
        members.amount[i] = members.weight[i] * np.int32(members.slot[i])
    for slot in range(n_slots):
        weight += work.total[slot]
        squares += work.total[slot] ** 2
    impurity = weight - squares / weight
    return NodeSums(len(rows), n_drawn, n_slots, weight, work.total[n_slots - 1], squares, 0.0, impurity, n_slots == 1)


@helper
def _load_response(rows: np.ndarray, targets: Targets, work: Workspace) -> NodeSums:
    """Amounts are measured from the node's mean, so a large offset cannot drown a small difference."""
    members, origin, n_drawn, weight, offset, is_pure = work.members, targets.response[rows[0]], 0, 0.0, 0.0, True
    for i in range(len(rows)):
        count, value = work.counts[rows[i]], targets.response[rows[i]] - origin
        members.weight[i] = own = targets.row_weight[rows[i]] if len(targets.row_weight) else float(count)
        members.amount[i] = value
        n_drawn += count
        weight += own
        offset += own * value
        is_pure &= value == 0
    offset /= weight
    amount = impurity = 0.0
    for i in range(len(rows)):
        deviation = members.amount[i] - offset
        weighted = members.weight[i] * deviation
        members.amount[i], members.square[i] = weighted, weighted * deviation
        amount += weighted
        impurity += weighted * deviation
    return NodeSums(len(rows), n_drawn, 1, weight, amount, 0.0, origin + offset, impurity, is_pure)


@helper
def write_leaf(node: NodeSums, targets: Targets, hard_voting: bool, work: Workspace, outputs: np.ndarray) -> int:
    """Write the leaf's mean, its class shares, or one whole vote. Returns how many outputs that took."""
    if targets.is_regression:
        outputs[0]["column"], outputs[0]["value"] = 0, node.mean * targets.unit
        return 1
    # Class weights show in a large leaf's shares, but a leaf of a row or two holds one class whatever they
    # are. So one of a leaf's rows also lends its weight to the vote; without class weights the vote is 1.
    size = float(node.n_drawn)
    if len(targets.row_weight):
        size = 0.0
        for slot in range(node.n_slots):
            size += work.total[slot] / targets.class_weight[work.class_of_slot[slot]]
    vote = 1 + (node.weight / size / targets.unit - 1) / node.n_drawn
    if hard_voting:
        winner = 0
        for slot in range(node.n_slots):
            lead = work.total[slot] - work.total[winner]
            if lead > 0 or (lead == 0 and work.class_of_slot[slot] < work.class_of_slot[winner]):
                winner = slot
        outputs[0]["column"], outputs[0]["value"] = work.class_of_slot[winner], vote
        return 1
    for slot in range(node.n_slots):
        outputs[slot]["column"] = work.class_of_slot[slot]
        outputs[slot]["value"] = vote * work.total[slot] / node.weight
    return node.n_slots
