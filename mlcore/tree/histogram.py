"""Adding up a node's rows by bins of ranks.

A bin has a cell for each slot's weight. In regression it has three: weight, amount and square.
"""

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.intrinsics import vectorise
from mlcore.tree.nodes import NodeSums, is_regression
from mlcore.tree.workspace import Members, Scratch


@helper
def cells_a_bin(node: NodeSums) -> int:
    return 3 if is_regression(node) else node.n_slots


@hot_loop
def fill_histogram(
    ranks: np.ndarray,
    lowest: int,
    shift: int,
    n_bins: int,
    with_squares: bool,
    counts_only: bool,
    node: NodeSums,
    members: Members,
    scratch: Scratch,
) -> None:
    """Fill `scratch.cells`, bin after bin. A row's bin is `(rank - lowest) >> shift`."""
    cells, cell_of, size = scratch.cells, scratch.cell_of_member, n_bins * cells_a_bin(node)
    # Adding to the cell that was just written has to wait for it, so few cells get several copies, or lanes.
    n_lanes = 4 if 32 * size <= len(ranks) else 1
    if counts_only and len(ranks) >= 128:
        n_lanes = 8 if 16 * size <= len(ranks) else 4 if 4 * size <= len(ranks) else 1
    _lay_out(ranks, lowest, np.uint32(shift), size, n_lanes, node, members.slot, cells, cell_of)
    for i in range(len(ranks)):
        cell = np.uint64(cell_of[i])
        cells[cell] += members.weight[i]
        if is_regression(node):
            cells[cell + np.uint64(1)] += members.amount[i]
            if with_squares:
                cells[cell + np.uint64(2)] += members.square[i]
    for lane in range(1, n_lanes):
        _add_lane(cells[lane * size :], size, cells)


@hot_loop
def _lay_out(
    ranks: np.ndarray,
    lowest: int,
    shift: int,
    size: int,
    n_lanes: int,
    node: NodeSums,
    slots: np.ndarray,
    cells: np.ndarray,
    cell_of: np.ndarray,
) -> None:
    vectorise()
    for i in range(n_lanes * size):
        cells[i] = 0.0
    for i in range(len(ranks)):
        in_bin = np.uint32(np.uint32(ranks[i] - lowest) >> (shift & 31))
        lane = np.uint32(
            np.uint32(i) & np.uint32(n_lanes - 1)
        )  # vectors hold twice as many 32-bit numbers
        first = np.uint32(lane * np.uint32(size)) + np.uint32(in_bin * np.uint32(cells_a_bin(node)))
        cell_of[i] = first if is_regression(node) else first + slots[i]


@hot_loop
def _add_lane(lane: np.ndarray, size: int, cells: np.ndarray) -> None:
    vectorise()
    for i in range(size):
        cells[i] += lane[i]
