"""Growing one tree, depth first."""

from typing import NamedTuple

import numpy as np

from mlcore.compiling import helper, kernel
from mlcore.tree.nodes import NodeSums, load_node, write_leaf
from mlcore.tree.ranks import MISSING, RankedTable
from mlcore.tree.sampling import random_below
from mlcore.tree.splitting import ROUNDING, Cut, improve_cut
from mlcore.tree.targets import Targets
from mlcore.tree.workspace import Workspace

NO_FEATURE = -1


class Growth(NamedTuple):
    max_depth: int
    min_size: int  # counts a row as often as it was drawn
    min_split: int  # these two count it once
    min_leaf: int
    features_a_split: int
    unweighted: bool
    hard_voting: bool
    weights_as_repeats: bool  # a row of weight 2 must give the tree that two such rows would


class Split(NamedTuple):
    feature: int
    missing_rank: int  # MISSING sends missing values left; a rank above all others sends them right
    saw_missing: bool
    cut: Cut
    buffer: int  # the row of `work.ranks` that holds the feature's ranks


@kernel
def grow_tree(
    table: RankedTable,
    targets: Targets,
    growth: Growth,
    category_order: np.ndarray,
    work: Workspace,
    n_sampled: int,
    gains: np.ndarray,
) -> tuple[int, int]:
    """Grow a tree on `work.rows[0, :n_sampled]`, and add each split's fall in impurity to its feature's `gains`.

    Returns how many of `work.nodes` and of `work.outputs` it filled.
    """
    for feature in range(len(work.features)):
        work.features[feature] = feature
    n_nodes, n_outputs, n_pending = 1, 0, 1
    _set_task(work.pending[0], 0, 0, n_sampled, 0, NO_FEATURE)
    while n_pending:
        n_pending -= 1
        task = work.pending[n_pending]
        index, start, stop, depth, parent_feature = task[0], task[1], task[2], task[3], task[4]
        node, rows = work.nodes[index], work.rows[depth % 2, start:stop]
        sums = load_node(rows, targets, work)
        if parent_feature != NO_FEATURE:
            gains[parent_feature] -= sums.impurity
        split = Split(NO_FEATURE, MISSING, False, Cut(0.0, 0, 0), 0)
        is_large = sums.n_drawn > growth.min_size and len(rows) >= growth.min_split
        if is_large and depth < growth.max_depth and not sums.is_pure:
            split = _find_split(rows, sums, table, growth, category_order, work)
        if split.feature == NO_FEATURE:
            n_written = write_leaf(sums, targets, growth.hard_voting, work, work.outputs[n_outputs:])
            node["feature"], node["link"], node["threshold"] = -n_written, n_outputs, sums.weight
            n_outputs += n_written
            continue

        gains[split.feature] += sums.impurity
        parted = work.rows[1 - depth % 2, start:stop]
        n_left = _partition(rows, work.ranks[split.buffer], split.cut, parted, work.neighbours[index])
        # With no missing value to learn from, missing values follow the larger child.
        missing_right = split.missing_rank != MISSING if split.saw_missing else 2 * n_left < len(rows)
        node["feature"], node["link"] = split.feature, 2 * n_nodes + missing_right
        node["threshold"] = _threshold_by_rank(split, table)
        _set_task(work.pending[n_pending], n_nodes + 1, start + n_left, stop, depth + 1, split.feature)
        _set_task(work.pending[n_pending + 1], n_nodes, start, start + n_left, depth + 1, split.feature)
        n_pending += 2
        n_nodes += 2
    _set_number_thresholds(work.nodes[:n_nodes], work.neighbours, table.values)
    return n_nodes, n_outputs


@helper
def _set_task(task: np.ndarray, index: int, start: int, stop: int, depth: int, parent_feature: int) -> None:
    task[0], task[1], task[2], task[3], task[4] = index, start, stop, depth, parent_feature


@helper
def _find_split(
    rows: np.ndarray, sums: NodeSums, table: RankedTable, growth: Growth, order: np.ndarray, work: Workspace
) -> Split:
    """The best split among randomly drawn features; more are drawn while all so far are constant."""
    # The article's rule splits only if the children's impurities add up to less than the node's.
    to_beat = (sums.weight**2 + sums.squares) / sums.weight**2 if growth.unweighted else -np.inf
    best = Split(NO_FEATURE, MISSING, False, Cut(to_beat, 0, 0), 0)
    features, any_varied = work.features, False
    # Two rows part in one way only.
    n_wanted = growth.features_a_split if len(rows) > 2 or growth.weights_as_repeats else 1
    slack = ROUNDING if growth.weights_as_repeats else 0.0
    for n_tried in range(len(features)):
        if n_tried >= n_wanted and any_varied:
            break
        drawn = n_tried + random_below(work.random_state, len(features) - n_tried)
        features[n_tried], features[drawn] = features[drawn], features[n_tried]
        feature = np.int64(features[n_tried])
        # Missing values rank below all others. If the node has any, try them above all others too.
        missing_rank, saw_missing = np.int64(MISSING), False
        while True:
            buffer = 1 - best.buffer
            ranks = work.ranks[buffer, : len(rows)]
            lowest, highest = _load_ranks(rows, feature, missing_rank, table, order, ranks)
            if lowest == highest:
                break
            any_varied = True
            saw_missing |= lowest == MISSING
            low, high = _clamp(ranks, lowest, highest, growth.min_leaf) if growth.min_leaf > 1 else (lowest, highest)
            cut = (
                improve_cut(best.cut, ranks, low, high, sums, growth.unweighted, slack, work)
                if low < high
                else best.cut
            )
            if cut.score > best.cut.score:
                best = Split(feature, missing_rank, saw_missing, cut, buffer)
            if lowest != MISSING:
                break
            missing_rank = highest + 1
    if growth.min_leaf > 1 and best.feature != NO_FEATURE:  # the threshold needs the true ranks
        _load_ranks(rows, best.feature, best.missing_rank, table, order, work.ranks[best.buffer])
    return best


@helper
def _clamp(ranks: np.ndarray, lowest: int, highest: int, min_leaf: int) -> tuple[int, int]:
    """Give the `min_leaf` rows at each end one rank, so that no cut can part them. Returns the new range."""
    low = _nth_rank(ranks, lowest, highest, min_leaf)
    high = _nth_rank(ranks, low, highest, len(ranks) - min_leaf + 1)
    for i in range(len(ranks)):
        ranks[i] = min(max(ranks[i], low), high)
    return low, high


@helper
def _nth_rank(ranks: np.ndarray, low: int, high: int, n: int) -> int:
    """By bisection, since the CPU counts many ranks at once."""
    while low < high:
        middle, n_up_to = np.uint32((low + high) // 2), 0
        for i in range(len(ranks)):
            n_up_to += ranks[i] <= middle
        low, high = (low, np.int64(middle)) if n_up_to >= n else (np.int64(middle) + 1, high)
    return low


@helper
def _load_ranks(
    rows: np.ndarray, feature: int, missing_rank: int, table: RankedTable, order: np.ndarray, ranks: np.ndarray
) -> tuple[int, int]:
    """Fill `ranks` with the rows' ranks in one feature. Returns the lowest and the highest."""
    for i in range(len(rows)):  # a loop of its own, so that the CPU can have many of its reads under way
        ranks[i] = table.ranks[rows[i], np.uint32(feature)]
    if _is_category(table, feature):
        for i in range(len(rows)):
            ranks[i] = order[table.category_start[feature] + ranks[i]]
    if missing_rank != MISSING:
        for i in range(len(rows)):
            ranks[i] = missing_rank if ranks[i] == MISSING else ranks[i]
    lowest = highest = ranks[0]
    for i in range(len(rows)):
        lowest, highest = min(lowest, ranks[i]), max(highest, ranks[i])
    return np.int64(lowest), np.int64(highest)


@helper
def _is_category(table: RankedTable, feature: int) -> bool:
    return table.category_start[feature] < table.category_start[feature + 1]


@helper
def _partition(rows: np.ndarray, ranks: np.ndarray, cut: Cut, parted: np.ndarray, neighbours: np.ndarray) -> int:
    """Copy the left child's rows to the front of `parted` and the right's to the back. Returns the left's count.

    `neighbours` gets a row from just below the cut and one from just above it.
    """
    n_left, row_below, row_above = 0, rows[0], rows[0]
    for i in range(len(rows)):
        # Writing to both ends and advancing one avoids a branch that the CPU cannot predict.
        row, rank = rows[i], ranks[i]
        parted[np.uint64(n_left)] = parted[np.uint64(len(rows) - 1 - i + n_left)] = row
        n_left += rank <= cut.below
        row_below = row if rank == cut.below else row_below
        row_above = row if rank == cut.above else row_above
    neighbours[0], neighbours[1] = row_below, row_above
    return n_left


@helper
def _threshold_by_rank(split: Split, table: RankedTable) -> float:
    """NaN where the threshold lies between two numbers, which are looked up later."""
    if split.cut.below == split.missing_rank:  # the cut parts missing values from all others
        return -np.inf
    if split.cut.above == split.missing_rank:
        return np.inf
    return (split.cut.below + split.cut.above) / 2 if _is_category(table, split.feature) else np.nan


@helper
def _set_number_thresholds(nodes: np.ndarray, neighbours: np.ndarray, values: np.ndarray) -> None:
    """All at the end, where these scattered reads can overlap."""
    for i in range(len(nodes)):
        if np.isnan(nodes[i]["threshold"]):
            below, above = values[neighbours[i, 0], nodes[i]["feature"]], values[neighbours[i, 1], nodes[i]["feature"]]
            middle = below / 2 + above / 2  # their sum could overflow
            nodes[i]["threshold"] = middle if below <= middle < above else below
