"""Growing trees, depth first."""

import numpy as np

from mlcore.compiling import helper, hot_loop, kernel
from mlcore.intrinsics import keep_small, vectorise
from mlcore.tree.features import find_split
from mlcore.tree.flags import Flags
from mlcore.tree.layout import ROOT
from mlcore.tree.leaves import make_leaf
from mlcore.tree.node_split import NO_FEATURE, NO_SPLIT
from mlcore.tree.nodes import load_node
from mlcore.tree.options import TreeOptions
from mlcore.tree.ranks import MISSING, RankedTable
from mlcore.tree.sampling import Strata, draw_sample
from mlcore.tree.targets import Targets
from mlcore.tree.thresholds import look_up_thresholds, threshold_of
from mlcore.tree.vectors import Vectors, load_vectors
from mlcore.tree.workspace import Workspace


@kernel
def grow_trees(
    table: RankedTable,
    targets: Targets,
    flags: Flags | None,
    vectors: Vectors | None,
    strata: Strata,
    options: TreeOptions,
    seeds: np.ndarray,
    category_orders: np.ndarray,
    work: Workspace,
    gains: np.ndarray,
    node_counts: np.ndarray,
    output_counts: np.ndarray,
) -> None:
    """Grow a tree for each seed, one after another in `work.nodes` and `work.outputs`.

    `node_counts` and `output_counts`, both (n_trees,), get each tree's number of nodes and outputs.
    `gains` (n_trees, n_features) gets each feature's fall in impurity.

    Usually `flags` and `vectors` are None, and the compiler then drops the code that uses them.
    """
    keep_small()
    nodes = work.nodes
    summaries = work.summaries
    outputs = work.outputs
    pending = work.pending
    search = work.search
    for tree in range(len(seeds)):
        # Start from a root that holds the whole sample.
        draw_sample(strata, seeds[tree], work.random_state, work.counts)
        for feature in range(len(search.features)):
            search.features[feature] = feature
            search.constant_until[feature] = 0
        n_rows = _list_rows(work.counts, targets.y, work.rows[0])
        _set_task(pending[0], ROOT, start=0, stop=n_rows, depth=0, parent_feature=NO_FEATURE)
        n_pending = 1
        n_nodes = 1
        n_outputs = 0
        n_number_cuts = 0

        while n_pending:
            # Take the next node, and add up its rows.
            n_pending -= 1
            task = pending[n_pending]
            index = task["node"]
            start = task["start"]
            stop = task["stop"]
            depth = task["depth"]
            parent_feature = task["parent_feature"]
            node = nodes[index]
            # `work.rows` is two lists: one for nodes at even depths, and one for odd depths.
            row_list = depth % 2
            rows = work.rows[row_list, start:stop]
            sums = load_node(rows, targets, search.members, work.classes)
            if vectors is not None:
                sums = load_vectors(rows, sums, search.members.weight, vectors)
                if index == ROOT:
                    vectors.root_weight[0] = sums.weight
            summary = summaries[index]
            summary["n_rows"] = len(rows)
            summary["impurity"] = sums.impurity / sums.weight * options.impurity_unit
            # A split's gain is the parent's impurity less its children's. The parent's impurity was
            # added when it was split, and each child subtracts its own here.
            if parent_feature != NO_FEATURE:
                gains[tree, parent_feature] -= sums.impurity

            split = NO_SPLIT
            is_large = sums.n_drawn > options.min_size and len(rows) >= options.min_split
            if is_large and depth < options.max_depth and not sums.is_pure:
                category_order = category_orders[tree]
                split = find_split(
                    rows,
                    start,
                    sums,
                    flags,
                    vectors,
                    table,
                    options,
                    category_order,
                    work.random_state,
                    search,
                )

            if split.feature == NO_FEATURE:
                n_outputs = make_leaf(
                    node, sums, targets, vectors, options.hard_voting, work, outputs, n_outputs
                )
                continue

            # The node is a branch, and its rows are partitioned into the other list.
            gains[tree, split.feature] += sums.impurity
            parted = work.rows[1 - row_list, start:stop]
            n_left = _partition(rows, search.ranks[split.buffer], split.cut.below, parted)
            if split.saw_missing:
                # The search ranked missing values either lowest (MISSING) or above all others.
                missing_go_right = split.missing_rank != MISSING
            else:  # the node has no missing values, so any that come later follow the larger child
                missing_go_right = 2 * n_left < len(rows)
            left_child = n_nodes
            right_child = left_child + 1
            node["feature"] = split.feature
            # `link` packs the left child's index with one bit for missing values (see `layout`).
            node["link"] = 2 * left_child + np.int64(missing_go_right)
            node["threshold"] = threshold_of(split, parted, n_left, table)

            # NaN marks a threshold that `look_up_thresholds` sets once the tree is complete. Every
            # cut is written to `number_cuts`, but stays there only if its threshold is NaN.
            number_cut = work.number_cuts[np.uint64(n_number_cuts)]
            number_cut["node"] = index
            number_cut["below"] = split.cut.below
            number_cut["above"] = split.cut.above
            n_number_cuts += np.int64(np.isnan(node["threshold"]))

            # The left child goes on top of the stack, so it is grown first.
            middle = start + n_left
            _set_task(
                pending[n_pending],
                right_child,
                start=middle,
                stop=stop,
                depth=depth + 1,
                parent_feature=split.feature,
            )
            _set_task(
                pending[n_pending + 1],
                left_child,
                start=start,
                stop=middle,
                depth=depth + 1,
                parent_feature=split.feature,
            )
            n_pending += 2
            n_nodes += 2

        look_up_thresholds(nodes, work.number_cuts[:n_number_cuts], table)
        node_counts[tree] = n_nodes
        output_counts[tree] = n_outputs
        # The next tree starts where this one ends.
        nodes = nodes[n_nodes:]
        summaries = summaries[n_nodes:]
        outputs = outputs[n_outputs:]


@hot_loop
def _list_rows(counts: np.ndarray, y: np.ndarray, rows: np.ndarray) -> int:
    """Fill `rows` with those that the sample drew. Returns how many there are."""
    n_listed = 0
    for row in range(len(counts)):
        count = counts[row]
        listed = rows[np.uint64(n_listed)]
        listed["row"] = row
        listed["count"] = count
        listed["target"] = y[row]
        n_listed += np.int64(count > 0)  # a row that was not drawn is overwritten by the next
    return n_listed


@helper
def _set_task(
    task: np.ndarray, node: int, start: int, stop: int, depth: int, parent_feature: int
) -> None:
    task["node"] = node
    task["start"] = start
    task["stop"] = stop
    task["depth"] = depth
    task["parent_feature"] = parent_feature


@hot_loop
def _partition(rows: np.ndarray, ranks: np.ndarray, below: int, parted: np.ndarray) -> int:
    """Copy the left child's rows to the front of `parted`, and the right child's to the back.

    A row goes left if its rank is at most `below`. Returns the number on the left.
    """
    vectorise()
    n_left = 0
    for i in range(len(rows)):
        # Arithmetic, in place of a branch that the CPU cannot predict. The free places start at
        # `n_left`: one for this row, and one for each later row. A row that goes left takes the
        # first free place, and a row that goes right takes the last.
        goes_right = np.int64(ranks[i] > np.uint32(below))
        n_later = len(rows) - 1 - i
        parted[np.uint64(n_left + goes_right * n_later)] = rows[i]
        n_left += 1 - goes_right
    return n_left
