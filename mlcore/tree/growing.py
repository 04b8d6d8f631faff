"""Growing trees, depth first."""

import numpy as np

from mlcore.compiling import helper, hot_loop, kernel
from mlcore.intrinsics import keep_small, vectorise
from mlcore.tree.features import find_split
from mlcore.tree.growth import NO_FEATURE, Cut, Growth, Split
from mlcore.tree.nodes import load_node, write_leaf
from mlcore.tree.ranks import MISSING, RankedTable, is_category
from mlcore.tree.sampling import Strata, draw_sample
from mlcore.tree.targets import Targets
from mlcore.tree.workspace import Workspace


@kernel
def grow_trees(
    table: RankedTable,
    targets: Targets,
    strata: Strata,
    growth: Growth,
    seeds: np.ndarray,
    category_orders: np.ndarray,
    work: Workspace,
    gains: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Grow a tree for each seed, one after another in `work.nodes` and `work.outputs`.

    A tree's row of `sizes` gets how many of each it filled, and its row of `gains` each feature's fall in impurity.
    """
    keep_small()
    nodes, outputs, search = work.nodes, work.outputs, work.search
    for tree in range(len(seeds)):
        draw_sample(strata, seeds[tree], work.random_state, work.counts)
        for feature in range(len(search.features)):
            search.features[feature], search.constant_until[feature] = feature, 0
        n_nodes, n_outputs, n_pending, n_number_cuts = 1, 0, 1, 0
        _set_task(
            work.pending[0], 0, 0, _list_rows(work.counts, targets.y, work.rows[0]), 0, NO_FEATURE
        )
        while n_pending:
            n_pending -= 1
            task = work.pending[n_pending]
            index, start, stop, depth, parent_feature = task[0], task[1], task[2], task[3], task[4]
            node, rows = nodes[index], work.rows[depth % 2, start:stop]
            sums = load_node(rows, targets, search.members, work.classes)
            if parent_feature != NO_FEATURE:
                gains[tree, parent_feature] -= sums.impurity
            split = Split(NO_FEATURE, MISSING, False, Cut(0.0, 0, 0), 0)
            is_large = sums.n_drawn > growth.min_size and len(rows) >= growth.min_split
            if is_large and depth < growth.max_depth and not sums.is_pure:
                split = find_split(
                    rows,
                    start,
                    sums,
                    table,
                    growth,
                    category_orders[tree],
                    work.random_state,
                    search,
                )
            if split.feature == NO_FEATURE:
                total, labels = search.members.total, work.classes.of_slot
                n_written = write_leaf(
                    sums, targets, growth.hard_voting, total, labels, outputs[n_outputs:]
                )
                node["feature"], node["link"], node["threshold"] = (
                    -n_written,
                    n_outputs,
                    sums.weight,
                )
                n_outputs += n_written
                continue

            gains[tree, split.feature] += sums.impurity
            parted = work.rows[1 - depth % 2, start:stop]
            n_left = _partition(rows, search.ranks[split.buffer], split.cut.below, parted)
            # With no missing value to learn from, missing values follow the larger child.
            missing_right = (
                split.missing_rank != MISSING if split.saw_missing else 2 * n_left < len(rows)
            )
            node["feature"], node["link"] = split.feature, 2 * n_nodes + missing_right
            node["threshold"] = _threshold_by_rank(split, table)
            noted = work.number_cuts[np.uint64(n_number_cuts)]
            noted[0], noted[1], noted[2] = index, split.cut.below, split.cut.above
            n_number_cuts += np.isnan(node["threshold"])
            _set_task(
                work.pending[n_pending], n_nodes + 1, start + n_left, stop, depth + 1, split.feature
            )
            _set_task(
                work.pending[n_pending + 1],
                n_nodes,
                start,
                start + n_left,
                depth + 1,
                split.feature,
            )
            n_pending += 2
            n_nodes += 2
        _set_number_thresholds(nodes, work.number_cuts[:n_number_cuts], table)
        sizes[tree, 0], sizes[tree, 1] = n_nodes, n_outputs
        nodes, outputs = nodes[n_nodes:], outputs[n_outputs:]


@hot_loop
def _list_rows(counts: np.ndarray, y: np.ndarray, rows: np.ndarray) -> int:
    n_listed = 0
    for row in range(len(counts)):
        listed = rows[np.uint64(n_listed)]
        listed["row"], listed["count"], listed["target"] = row, counts[row], y[row]
        n_listed += counts[row] > 0  # or else the next row overwrites this one
    return n_listed


@helper
def _set_task(
    task: np.ndarray, index: int, start: int, stop: int, depth: int, parent_feature: int
) -> None:
    task[0], task[1], task[2], task[3], task[4] = index, start, stop, depth, parent_feature


@hot_loop
def _partition(rows: np.ndarray, ranks: np.ndarray, below: int, parted: np.ndarray) -> int:
    """Copy the left child's rows to the front of `parted` and the right's to the back. Returns the left's count."""
    vectorise()
    n_left = 0
    for i in range(len(rows)):
        # Arithmetic, in place of a branch that the CPU cannot predict.
        goes_right = np.int64(ranks[i] > np.uint32(below))
        parted[np.uint64(n_left + goes_right * (len(rows) - 1 - i))] = rows[i]
        n_left += 1 - goes_right
    return n_left


@helper
def _threshold_by_rank(split: Split, table: RankedTable) -> float:
    """NaN where the threshold lies between two numbers, which are looked up later."""
    if split.cut.below == split.missing_rank:  # the cut parts missing values from all others
        return -np.inf
    if split.cut.above == split.missing_rank:
        return np.inf
    return (split.cut.below + split.cut.above) / 2 if is_category(table, split.feature) else np.nan


@helper
def _set_number_thresholds(nodes: np.ndarray, cuts: np.ndarray, table: RankedTable) -> None:
    """All at the end, where these scattered reads can overlap."""
    for i in range(len(cuts)):
        node = nodes[cuts[i, 0]]
        feature = np.uint32(node["feature"])
        below = table.values[table.row_of_rank[feature, cuts[i, 1]], feature]
        above = table.values[table.row_of_rank[feature, cuts[i, 2]], feature]
        middle = below / 2 + above / 2  # their sum could overflow
        node["threshold"] = middle if below <= middle < above else below
