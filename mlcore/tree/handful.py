"""Splitting a node with a handful of rows, as most nodes of a full tree are.

There the work is slight, and the time goes in waiting: each step needs the one before it, and each
wrong guess at a branch stops the CPU. So the drawn features take each step together.
"""

import numpy as np

from mlcore.compiling import helper
from mlcore.intrinsics import sort_in_registers
from mlcore.tree.entries import entries_from_keys
from mlcore.tree.growth import NO_FEATURE, Cut, Growth, Split
from mlcore.tree.nodes import NodeSums, is_regression
from mlcore.tree.ranks import MISSING, RankedTable, rank_of
from mlcore.tree.splitting import NOT_A_CUT, best_cut
from mlcore.tree.workspace import CELLS_A_ROW, HANDFUL, HANDFUL_BITS, Entries, Members


@helper
def is_handful(node: NodeSums, growth: Growth, table: RankedTable) -> bool:
    """The rarer options keep to the general way."""
    is_plain = not growth.unweighted and not growth.weights_as_repeats and growth.min_leaf == 1
    keys_fit = len(table.words) + table.category_start[-1] < 2**31 // HANDFUL - 1
    return (
        node.n_members <= HANDFUL
        and is_plain
        and keys_fit
        and (is_regression(node) or growth.counts_only)
    )


@helper
def split_handful(
    rows: np.ndarray,
    features: np.ndarray,
    node: NodeSums,
    table: RankedTable,
    growth: Growth,
    order: np.ndarray,
    members: Members,
    entries: Entries,
    keys: np.ndarray,
    ranks: np.ndarray,
) -> Split:
    """The best split on `features`. At a missing value it gives up, with NO_FEATURE and `saw_missing`."""
    n_rows = len(rows)
    for tried in range(len(features)):
        feature = features[tried]
        for place in range(n_rows):
            rank = rank_of(table, order, rows[place]["row"], feature)
            keys[np.uint64(tried * HANDFUL + place)] = rank << HANDFUL_BITS | place
    if n_rows == 2:  # they part in one way only
        below, above = min(keys[0], keys[1]) >> HANDFUL_BITS, max(keys[0], keys[1]) >> HANDFUL_BITS
        if (below == above) | (below == MISSING):
            return Split(NO_FEATURE, MISSING, below != above, Cut(0.0, 0, 0), 0)
        winner = 0
    else:
        saw_missing = False
        for tried in range(len(features)):
            sort_in_registers(keys[tried * HANDFUL :], n_rows, HANDFUL)
            saw_missing |= keys[tried * HANDFUL] >> HANDFUL_BITS == MISSING
        if saw_missing:
            return Split(NO_FEATURE, MISSING, True, Cut(0.0, 0, 0), 0)
        for tried in range(len(features)):
            own = keys[tried * HANDFUL : tried * HANDFUL + n_rows]
            span = (own[-1] >> HANDFUL_BITS) - (own[0] >> HANDFUL_BITS) + 1
            by_rank = (
                is_regression(node) and 3 * span <= CELLS_A_ROW * n_rows
            )  # where `ordering` takes a histogram
            entries_from_keys(
                own, HANDFUL_BITS, tried * (n_rows + 1), by_rank, node, members, entries
            )
            # An entry of no rank and no weight parts two features, and leaves no cut on either side of it.
            end = np.uint64(tried * (n_rows + 1) + n_rows)
            entries.rank[end], entries.left_weight[end] = MISSING, np.nan
        at, _ = best_cut(len(features) * (n_rows + 1), -np.inf, growth, node, entries)
        if at == NOT_A_CUT:
            return Split(NO_FEATURE, MISSING, False, Cut(0.0, 0, 0), 0)
        winner = np.int64(np.uint32(at) // np.uint32(n_rows + 1))
        below, above = np.int64(entries.rank[at]), np.int64(entries.rank[at + 1])
    for i in range(n_rows):
        key = keys[np.uint64(winner * HANDFUL + i)]
        ranks[0, np.uint64(key % HANDFUL)] = key >> HANDFUL_BITS
    return Split(np.int64(features[winner]), MISSING, False, Cut(0.0, below, above), 0)
