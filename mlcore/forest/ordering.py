"""A node's rows in the order of one feature, as the entries that `splitting` scans.

Where the rows are many for their range of ranks, a histogram merges them into an entry for each
rank and class, with no sort. Otherwise they are sorted, and each is an entry. Both ways are exact.
"""

import numpy as np

from mlcore.compiling import helper
from mlcore.forest.nodes import NodeSums
from mlcore.forest.sorting import PLACE_BITS, PLACE_MASK, sort_by_rank
from mlcore.forest.workspace import CELLS_A_ROW, LANES, Workspace


@helper
def order_entries(ranks: np.ndarray, lowest: int, highest: int, node: NodeSums, work: Workspace) -> int:
    """Fill `work.entries` by the rows' `ranks`, counted from `lowest`. Returns how many there are."""
    span = highest - lowest + 1
    if span * max(node.n_slots, 2) <= CELLS_A_ROW * node.n_members:
        return _by_histogram(ranks, lowest, span, node, work)
    keys = work.keys[sort_by_rank(ranks, lowest, span, work.keys, work.short_keys, work.digit_counts)]
    entries, weight, amount = work.entries, 0.0, 0.0
    for i in range(node.n_members):
        member = work.members[keys[i] & PLACE_MASK]
        weight += member["weight"]
        amount += member["amount"]
        entries.rank[i], entries.slot[i] = keys[i] >> PLACE_BITS, member["slot"]
        entries.left_weight[i], entries.left_amount[i] = weight, amount
    return node.n_members


@helper
def _by_histogram(ranks: np.ndarray, lowest: int, span: int, node: NodeSums, work: Workspace) -> int:
    """A rank has a cell for each slot's weight; in regression, a second for the amount. Cells are left at 0."""
    cells, is_regression, width = work.cells, node.n_slots == 1, max(node.n_slots, 2)
    size = span * width
    # Adding to the cell that was just written has to wait for it, so few cells get several copies.
    n_lanes = LANES if 2 * LANES * size <= node.n_members else 1
    for i in range(node.n_members):
        member = work.members[i]
        cell = np.uint64((i & (n_lanes - 1)) * size + (np.int64(ranks[i]) - lowest) * width + member["slot"])
        cells[cell] += member["weight"]
        if is_regression:
            cells[cell + np.uint64(1)] += member["amount"]
    for lane in range(1, n_lanes):
        for i in range(size):
            cells[i] += cells[np.uint64(lane * size + i)]
            cells[np.uint64(lane * size + i)] = 0.0

    entries, n_entries, weight, amount = work.entries, 0, 0.0, 0.0
    for rank in range(span):
        amount += cells[np.uint64(rank * width + is_regression)]
        for slot in range(node.n_slots):
            added, at = cells[np.uint64(rank * width + slot)], np.uint64(n_entries)
            weight += added
            entries.rank[at], entries.slot[at] = rank, slot
            entries.left_weight[at], entries.left_amount[at] = weight, amount
            n_entries += added > 0  # an empty cell's entry is overwritten by the next
    for i in range(size):
        cells[i] = 0.0
    return n_entries
