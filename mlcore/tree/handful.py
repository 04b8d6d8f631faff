"""Splitting a node with a handful of rows, as most nodes of a full tree are.

In such a node the CPU mostly waits: each step needs the result of the step before, and each
mispredicted `if` stalls it. So each step is done for all the drawn features before the next step.

A *key* holds a row's rank in its high bits and the row's place in the node in its low bits, so
sorting keys sorts rows. An *entry* holds the sums on the left of one cut.
"""

import numpy as np

from mlcore.compiling import helper
from mlcore.intrinsics import REGISTER_KEY_LIMIT, sort_in_registers
from mlcore.tree.entries import entries_from_keys
from mlcore.tree.histogram import REGRESSION_CELLS
from mlcore.tree.node_split import NO_SPLIT, Cut, NodeSplit
from mlcore.tree.nodes import NodeSums, is_regression
from mlcore.tree.options import TreeOptions
from mlcore.tree.ranks import MISSING, RankedTable, rank_of
from mlcore.tree.splitting import NOT_A_CUT, best_cut
from mlcore.tree.workspace import CELLS_PER_ROW, HANDFUL, HANDFUL_BITS, Entries, Members

# A rank below this limit gives a key that is small enough for `sort_in_registers`.
RANK_LIMIT = REGISTER_KEY_LIMIT // HANDFUL - 1
STOPPED_AT_MISSING = NO_SPLIT._replace(saw_missing=True)


@helper
def is_handful(node: NodeSums, options: TreeOptions, table: RankedTable) -> bool:
    """Whether `split_handful` can take the node. The rarer options need the general search."""
    is_plain = not options.unweighted and not options.weights_as_repeats and options.min_leaf == 1
    n_table_rows = len(table.words)
    n_category_ranks = table.category_start[-1]
    rank_bound = n_table_rows + n_category_ranks  # no rank is higher
    return (
        node.n_members <= HANDFUL
        and is_plain
        and rank_bound < RANK_LIMIT
        and (is_regression(node) or options.counts_only)
    )


@helper
def split_handful(
    rows: np.ndarray,
    features: np.ndarray,
    node: NodeSums,
    table: RankedTable,
    options: TreeOptions,
    category_order: np.ndarray,
    members: Members,
    entries: Entries,
    keys: np.ndarray,
    ranks: np.ndarray,
) -> NodeSplit:
    """The best split on `features`.

    The result is NO_SPLIT if there is no cut, and STOPPED_AT_MISSING if a missing value is met.
    """
    n_rows = len(rows)
    n_features = len(features)

    # Each feature gets a stretch of HANDFUL keys.
    for position in range(n_features):
        feature = features[position]
        for place in range(n_rows):
            rank = rank_of(table, category_order, rows[place]["row"], feature)
            keys[np.uint64(position * HANDFUL + place)] = (rank << HANDFUL_BITS) | place

    if n_rows == 2:  # two rows can be split in one way only, so the caller draws only one feature
        below = min(keys[0], keys[1]) >> HANDFUL_BITS
        above = max(keys[0], keys[1]) >> HANDFUL_BITS
        if below == above:
            return NO_SPLIT
        if below == MISSING:
            return STOPPED_AT_MISSING
        winner = 0  # the best feature's position in `features`
    else:
        saw_missing = False
        for position in range(n_features):
            first_key = position * HANDFUL
            sort_in_registers(keys[first_key:], n_rows, HANDFUL)
            lowest = keys[first_key] >> HANDFUL_BITS
            saw_missing |= lowest == MISSING
        if saw_missing:
            return STOPPED_AT_MISSING

        # All features' entries go into one list, so that one search finds the best cut of all.
        entries_per_feature = n_rows + 1
        for position in range(n_features):
            first_key = position * HANDFUL
            own_keys = keys[first_key : first_key + n_rows]
            lowest = own_keys[0] >> HANDFUL_BITS
            highest = own_keys[-1] >> HANDFUL_BITS
            span = highest - lowest + 1
            # For a narrow span the general search (`ordering`) uses a histogram, which adds up rank
            # by rank. The sums here must be added in the same order, so that they round alike.
            by_rank = is_regression(node) and REGRESSION_CELLS * span <= CELLS_PER_ROW * n_rows
            first_entry = position * entries_per_feature
            entries_from_keys(
                own_keys, HANDFUL_BITS, node, members, entries, first=first_entry, by_rank=by_rank
            )
            # A dummy entry ends each feature's entries, so that no cut lies between two features.
            separator = np.uint64(first_entry + n_rows)
            entries.rank[separator] = MISSING
            entries.left_weight[separator] = np.nan

        n_entries = n_features * entries_per_feature
        score_to_beat = -np.inf
        best_entry, _ = best_cut(n_entries, score_to_beat, options, node, entries)
        if best_entry == NOT_A_CUT:
            return NO_SPLIT
        winner = np.int64(np.uint32(best_entry) // np.uint32(entries_per_feature))
        below = np.int64(entries.rank[best_entry])
        above = np.int64(entries.rank[best_entry + 1])

    # Write the winner's ranks to buffer 0 of `ranks`, in the order of `rows`, for the caller.
    for i in range(n_rows):
        key = keys[np.uint64(winner * HANDFUL + i)]
        own_place = np.uint64(key % HANDFUL)
        ranks[0, own_place] = key >> HANDFUL_BITS
    cut = Cut(score=0.0, below=below, above=above)  # nothing reads its score
    missing_rank = MISSING  # the default, since the node has no missing values in this feature
    return NodeSplit(np.int64(features[winner]), missing_rank, saw_missing=False, cut=cut, buffer=0)
