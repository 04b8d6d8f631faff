"""What a node's rows add up to.

A node's distinct rows are its *members*. The classes in a node are numbered from 0 as its *slots*,
so absent classes cost nothing.

In regression, a row's *amount* is its weight times its target's deviation from the node's mean.
With two slots, the amount is the row's weight if the row is in slot 1, and otherwise 0.
"""

from typing import NamedTuple

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.tree.targets import Targets
from mlcore.tree.workspace import Classes, Members


class NodeSums(NamedTuple):
    n_members: int  # distinct rows
    n_drawn: int  # rows, with repeats
    n_slots: int
    weight: float
    amount: float
    squares: float  # the sum of the slots' squared weights
    mean: float | None  # None in classification, so that numba can tell the task from the type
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
    """Fill `members` and, in classification, `classes`. Returns the node's sums."""
    if isinstance(targets.y[0], float):  # regression; the compiler keeps only one of the calls
        return _load_response(rows, targets.row_weight, members)
    return _load_classes(rows, targets, members, classes)


@hot_loop
def _load_classes(
    rows: np.ndarray, targets: Targets, members: Members, classes: Classes
) -> NodeSums:
    n_rows = len(rows)
    n_drawn = 0
    if len(targets.class_weight) == 2:
        # Slot 0 is the first row's class. The labels are 0 and 1, so XOR gives each row's slot.
        first_label = rows[0]["target"]
        other_label = first_label ^ np.uint32(1)
        first_weight = targets.class_weight[first_label]
        other_weight = targets.class_weight[other_label]
        n_others = 0
        for i in range(n_rows):
            count = rows[i]["count"]
            slot = np.uint32(rows[i]["target"] ^ first_label)
            count_if_other = count * slot
            count_if_first = count - count_if_other
            n_drawn += count
            n_others += count_if_other
            amount = np.int32(count_if_other) * other_weight
            members.amount[i] = amount
            members.slot[i] = slot
            members.weight[i] = amount + np.int32(count_if_first) * first_weight
        n_slots = 2 if n_others > 0 else 1
        classes.of_slot[0] = first_label
        classes.of_slot[1] = other_label
        members.total[0] = (n_drawn - n_others) * first_weight
        members.total[1] = n_others * other_weight
    else:
        # The classes take slots in the order in which they appear. Every label is written to the
        # next free slot, but that slot counts as taken only if the label is new to the node.
        n_slots = 0
        for i in range(n_rows):
            label = rows[i]["target"]
            classes.of_slot[np.uint64(n_slots)] = label
            is_new = classes.drawn[label] == 0
            n_slots += np.int64(is_new)
            classes.drawn[label] += rows[i]["count"]
        for slot in range(n_slots):
            label = classes.of_slot[slot]
            members.total[slot] = classes.drawn[label] * targets.class_weight[label]
            n_drawn += classes.drawn[label]
            classes.slot[label] = slot
            classes.drawn[label] = 0  # ready for the next node
        for i in range(n_rows):
            label = rows[i]["target"]
            member_weight = rows[i]["count"] * targets.class_weight[label]
            members.slot[i] = classes.slot[label]
            members.weight[i] = member_weight
        if n_slots == 2:
            for i in range(n_rows):
                members.amount[i] = members.weight[i] * members.slot[i]

    # Where rows have weights of their own, multiply those in, and add up the slots again.
    has_row_weights = len(targets.row_weight) > 0
    if has_row_weights:
        for slot in range(n_slots):
            members.total[slot] = 0.0
        for i in range(n_rows):
            members.weight[i] *= targets.row_weight[rows[i]["row"]]
            members.amount[i] = members.weight[i] * members.slot[i]
            members.total[members.slot[i]] += members.weight[i]

    weight = 0.0
    squares = 0.0
    for slot in range(n_slots):
        weight += members.total[slot]
        squares += members.total[slot] ** 2
    return NodeSums(
        n_members=n_rows,
        n_drawn=n_drawn,
        n_slots=n_slots,
        weight=weight,
        amount=members.total[n_slots - 1],  # slot 1's weight; it matters only with two slots
        squares=squares,
        mean=None,
        impurity=weight - squares / weight,
        is_pure=n_slots == 1,
    )


@hot_loop
def _load_response(rows: np.ndarray, row_weight: np.ndarray, members: Members) -> NodeSums:
    # Amounts are measured from the node's mean, so that rounding does not hide small differences
    # between large targets. The mean itself is found as an offset from the first row's target.
    n_rows = len(rows)
    origin = rows[0]["target"]
    has_row_weights = len(row_weight) > 0
    n_drawn = 0
    weight = 0.0
    offset = 0.0
    is_pure = True
    for i in range(n_rows):
        count = rows[i]["count"]
        from_origin = rows[i]["target"] - origin
        # Regression has row weights only without a bootstrap, where every count is 1.
        member_weight = row_weight[rows[i]["row"]] if has_row_weights else float(count)
        members.weight[i] = member_weight
        n_drawn += count
        weight += member_weight
        offset += member_weight * from_origin
        is_pure &= from_origin == 0

    amount = 0.0
    impurity = 0.0
    if not is_pure:
        offset /= weight
        for i in range(n_rows):
            deviation = rows[i]["target"] - origin - offset
            weighted = members.weight[i] * deviation
            square = weighted * deviation
            members.amount[i] = weighted
            members.square[i] = square
            amount += weighted
            impurity += square
    return NodeSums(
        n_members=n_rows,
        n_drawn=n_drawn,
        n_slots=1,
        weight=weight,
        amount=amount,
        squares=0.0,
        mean=origin + offset,
        impurity=impurity,
        is_pure=is_pure,
    )
