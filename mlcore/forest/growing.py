"""Growing one tree, depth first."""

from typing import NamedTuple

import numpy as np

from mlcore.compiling import helper, kernel
from mlcore.forest.model import LEAF
from mlcore.forest.ranks import MISSING, RankedTable
from mlcore.forest.sampling import random_below
from mlcore.forest.splitting import Cut, NodeSums, improve_cut, no_cut, score_cut
from mlcore.forest.targets import Targets
from mlcore.forest.workspace import Workspace


class Growth(NamedTuple):
    max_depth: int
    min_size: int
    features_a_split: int
    unweighted: bool
    hard_voting: bool


class Split(NamedTuple):
    feature: int
    missing_rank: int  # MISSING sends missing values left; a rank above all others sends them right
    saw_missing: bool
    cut: Cut


@kernel
def grow_tree(
    table: RankedTable,
    targets: Targets,
    growth: Growth,
    category_order: np.ndarray,
    work: Workspace,
    n_sampled: int,
    importances: np.ndarray,
) -> tuple[int, int]:
    """Grow a tree on `work.rows[:n_sampled]`, and add each split's gain to `importances`.

    Returns how many of `work.nodes` and of `work.outputs` it filled.
    """
    for feature in range(len(work.features)):
        work.features[feature] = feature
    n_nodes, n_outputs, n_pending = 1, 0, 1
    work.pending[0, 0], work.pending[0, 1], work.pending[0, 2], work.pending[0, 3] = 0, 0, n_sampled, 0
    while n_pending:
        n_pending -= 1
        task = work.pending[n_pending]
        node, start, stop, depth = work.nodes[task[0]], task[1], task[2], task[3]
        rows = work.rows[start:stop]
        sums = _load_node(rows, targets, work)
        split = Split(LEAF, MISSING, False, no_cut(0.0))
        if not sums.is_pure and depth < growth.max_depth and sums.n_drawn > growth.min_size:
            split = _find_split(rows, sums, table, growth, category_order, work)
        node["feature"] = split.feature
        if split.feature == LEAF:
            n_written = _write_leaf(sums, targets, growth, work, work.outputs[n_outputs:])
            node["first"], node["n_outputs"] = n_outputs, n_written
            node["threshold"], node["missing_right"] = 0.0, 0
            n_outputs += n_written
            continue

        cut = split.cut
        n_left, threshold = _partition(rows, split, table, category_order, work)
        # With no missing value to learn from, missing values follow the heavier child.
        goes_right = split.missing_rank != MISSING if split.saw_missing else 2 * cut.left_weight < sums.weight
        node["first"], node["n_outputs"] = n_nodes, 0
        node["threshold"], node["missing_right"] = threshold, goes_right
        after = score_cut(cut.left_squares, cut.right_squares, cut.left_weight, sums.weight, False)
        if sums.squares / sums.weight < after < np.inf:
            importances[split.feature] += after - sums.squares / sums.weight
        right, left = work.pending[n_pending], work.pending[n_pending + 1]
        right[0], right[1], right[2], right[3] = n_nodes + 1, start + n_left, stop, depth + 1
        left[0], left[1], left[2], left[3] = n_nodes, start, start + n_left, depth + 1
        n_pending += 2
        n_nodes += 2
    return n_nodes, n_outputs


@helper
def _load_node(rows: np.ndarray, targets: Targets, work: Workspace) -> NodeSums:
    """Fill `work.members` and `work.total`. Only the classes in the node get a slot."""
    n_drawn, n_slots, weight = 0, 0, 0.0
    for i in range(len(rows)):
        label, count = targets.classes[rows[i]], work.counts[rows[i]]
        slot = work.slot_of_class[label]
        if slot < 0:
            slot = work.slot_of_class[label] = n_slots
            work.class_of_slot[slot], work.total[slot] = label, 0.0
            n_slots += 1
        row_weight = count * targets.class_weight[label]
        member = work.members[i]
        member["slot"], member["weight"], member["amount"] = slot, row_weight, row_weight
        work.total[np.uint32(slot)] += row_weight
        weight += row_weight
        n_drawn += count
    mean, is_pure = 0.0, n_slots == 1
    if targets.is_regression:
        mean, is_pure = _load_response(rows, targets.response, weight, work)
    squares = 0.0
    for slot in range(n_slots):
        work.slot_of_class[work.class_of_slot[slot]] = -1
        squares += work.total[slot] ** 2
    return NodeSums(len(rows), n_drawn, n_slots, weight, squares, mean, is_pure)


@helper
def _load_response(rows: np.ndarray, response: np.ndarray, weight: float, work: Workspace) -> tuple[float, bool]:
    """Amounts are measured from the node's mean, so a large offset cannot drown a small difference."""
    origin, offset, is_pure = response[rows[0]], 0.0, True
    for i in range(len(rows)):
        offset += work.members[i]["weight"] * (response[rows[i]] - origin)
        is_pure &= response[rows[i]] == origin
    offset /= weight
    total = 0.0
    for i in range(len(rows)):
        member = work.members[i]
        member["amount"] = member["weight"] * (response[rows[i]] - origin - offset)
        total += member["amount"]
    work.total[0] = total
    return origin + offset, is_pure


@helper
def _find_split(
    rows: np.ndarray, sums: NodeSums, table: RankedTable, growth: Growth, order: np.ndarray, work: Workspace
) -> Split:
    """The best split among randomly drawn features; more are drawn while all so far are constant."""
    # The article's rule splits only if the children's impurities add up to less than the node's.
    to_beat = (sums.weight**2 + sums.squares) / sums.weight**2 if growth.unweighted else -np.inf
    best = Split(LEAF, MISSING, False, no_cut(to_beat))
    features, any_varied = work.features, False
    for n_tried in range(len(features)):
        if n_tried >= growth.features_a_split and any_varied:
            break
        drawn = n_tried + random_below(work.random_state, len(features) - n_tried)
        features[n_tried], features[drawn] = features[drawn], features[n_tried]
        feature = np.int64(features[n_tried])
        # Missing values rank below all others. If the node has any, try them above all others too.
        missing_rank, saw_missing = np.int64(MISSING), False
        while True:
            lowest, highest = _load_ranks(rows, feature, missing_rank, table, order, work.ranks)
            if lowest == highest:
                break
            any_varied = True
            saw_missing |= lowest == MISSING
            cut = improve_cut(best.cut, work, sums, lowest, highest, growth.unweighted)
            if cut.score > best.cut.score:
                best = Split(feature, missing_rank, saw_missing, cut)
            if lowest != MISSING:
                break
            missing_rank = highest + 1
    return best


@helper
def _load_ranks(
    rows: np.ndarray,
    feature: int,
    missing_rank: int,
    table: RankedTable,
    order: np.ndarray,
    ranks: np.ndarray,
) -> tuple[int, int]:
    """Fill `ranks` with the rows' ranks in one feature. Returns the lowest and the highest."""
    column = table.ranks[feature]
    first_category = table.category_start[feature]
    is_category = first_category < table.category_start[feature + 1]
    lowest, highest = np.uint32(2**32 - 1), np.uint32(0)
    for i in range(len(rows)):
        rank = column[rows[i]]
        if is_category:
            rank = order[first_category + rank]
        ranks[i] = rank = np.uint32(missing_rank) if rank == MISSING else rank
        lowest, highest = min(lowest, rank), max(highest, rank)
    return np.int64(lowest), np.int64(highest)


@helper
def _partition(
    rows: np.ndarray, split: Split, table: RankedTable, order: np.ndarray, work: Workspace
) -> tuple[int, float]:
    """Put the left child's rows first, each side in its old order. Returns their count and the threshold."""
    feature, cut = split.feature, split.cut
    _load_ranks(rows, feature, split.missing_rank, table, order, work.ranks)
    n_left, row_below, row_above = 0, rows[0], rows[0]
    for i in range(len(rows)):
        # Writing to both sides and advancing one avoids a branch that the CPU cannot predict.
        row, rank = rows[i], work.ranks[i]
        rows[np.uint32(n_left)] = work.spare_rows[np.uint32(i - n_left)] = row
        n_left += rank <= cut.below
        row_below = row if rank == cut.below else row_below
        row_above = row if rank == cut.above else row_above
    for i in range(len(rows) - n_left):
        rows[np.uint32(n_left + i)] = work.spare_rows[i]

    if cut.below == split.missing_rank:  # the cut parts missing values from all others
        return n_left, -np.inf
    if cut.above == split.missing_rank:
        return n_left, np.inf
    if table.category_start[feature] < table.category_start[feature + 1]:
        return n_left, (cut.below + cut.above) / 2
    below, above = table.values[row_below, feature], table.values[row_above, feature]
    middle = below / 2 + above / 2  # their sum could overflow
    return n_left, middle if below <= middle < above else below


@helper
def _write_leaf(sums: NodeSums, targets: Targets, growth: Growth, work: Workspace, outputs: np.ndarray) -> int:
    """Write the leaf's mean, its class shares, or one whole vote. Returns how many outputs that took.

    A vote counts as much as the leaf's rows weigh on average (Chen, Liaw and Breiman, 2004).
    Otherwise class weights would do nothing in a full tree, whose leaves hold one class each.
    """
    if targets.is_regression:
        outputs[0]["column"], outputs[0]["value"] = 0, sums.mean * targets.unit
        return 1
    if growth.hard_voting:
        winner = 0
        for slot in range(sums.n_slots):
            lead = work.total[slot] - work.total[winner]
            if lead > 0 or (lead == 0 and work.class_of_slot[slot] < work.class_of_slot[winner]):
                winner = slot
        outputs[0]["column"], outputs[0]["value"] = work.class_of_slot[winner], sums.weight / sums.n_drawn
        return 1
    for slot in range(sums.n_slots):
        outputs[slot]["column"], outputs[slot]["value"] = (
            work.class_of_slot[slot],
            work.total[slot] / sums.n_drawn,
        )
    return sums.n_slots
