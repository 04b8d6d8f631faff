"""Adding up a node's rows by bins of ranks.

A *slot* is one of the classes in the node. In classification, a bin has one cell for each slot's
weight. In regression, a bin has three cells: the weight, the weighted target (the *amount*), and
the weighted squared target.

When two consecutive rows add to the same cell, the second must wait for the first. So a histogram
of few cells is kept in several copies, or *lanes*. The rows take the lanes in turn, and the lanes
are added up at the end.
"""

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.intrinsics import vectorise
from mlcore.tree.nodes import NodeSums, is_regression
from mlcore.tree.ranks import SHIFT_MASK
from mlcore.tree.workspace import Members, Scratch

REGRESSION_CELLS = 3
# Offsets from a bin's first cell, in regression. Two-class nodes also read AMOUNT_CELL, since their
# amount is the weight of slot 1, which lies at the same offset.
AMOUNT_CELL = np.uint64(1)
SQUARE_CELL = np.uint64(2)

# Each lane has to be cleared and added up, so lanes pay only with this many rows per cell.
# Lanes change how sums round, so changing this limit would change the trees that a seed gives.
ROWS_PER_CELL_FOR_4_LANES = 32
# Plain counts (`counts_only`) are exact in any order, so they use lanes at fewer rows per cell.
COUNTED_ROWS_PER_CELL_FOR_4_LANES = 4
COUNTED_ROWS_PER_CELL_FOR_8_LANES = 16
MIN_COUNTED_ROWS = 128  # the two limits above apply only to nodes of at least this many rows


@helper
def cells_per_bin(node: NodeSums) -> int:
    return REGRESSION_CELLS if is_regression(node) else node.n_slots


@hot_loop
def fill_histogram(
    ranks: np.ndarray,
    lowest: int,
    shift: int,
    n_bins: int,
    node: NodeSums,
    members: Members,
    scratch: Scratch,
    with_squares: bool,
    counts_only: bool,
) -> None:
    """Fill `scratch.cells`, bin after bin. A row's bin is `(rank - lowest) >> shift`."""
    cells = scratch.cells
    cell_of = scratch.cell_of_member
    n_cells = n_bins * cells_per_bin(node)
    n_rows = len(ranks)

    n_lanes = 1
    if counts_only and n_rows >= MIN_COUNTED_ROWS:
        if n_rows >= COUNTED_ROWS_PER_CELL_FOR_8_LANES * n_cells:
            n_lanes = 8
        elif n_rows >= COUNTED_ROWS_PER_CELL_FOR_4_LANES * n_cells:
            n_lanes = 4
    elif n_rows >= ROWS_PER_CELL_FOR_4_LANES * n_cells:
        n_lanes = 4

    _lay_out(ranks, lowest, np.uint32(shift), n_cells, n_lanes, node, members.slot, cells, cell_of)
    for i in range(n_rows):
        cell = np.uint64(cell_of[i])
        cells[cell] += members.weight[i]
        if is_regression(node):
            cells[cell + AMOUNT_CELL] += members.amount[i]
            if with_squares:
                cells[cell + SQUARE_CELL] += members.square[i]
    for lane in range(1, n_lanes):
        _add_lane(cells[lane * n_cells :], n_cells, cells)


@hot_loop
def _lay_out(
    ranks: np.ndarray,
    lowest: int,
    shift: int,
    n_cells: int,
    n_lanes: int,
    node: NodeSums,
    slots: np.ndarray,
    cells: np.ndarray,
    cell_of: np.ndarray,
) -> None:
    """Clear every lane, and fill `cell_of` with the cell that takes each row's weight."""
    vectorise()
    for i in range(n_lanes * n_cells):
        cells[i] = 0.0

    # Each step is cast to 32 bits, since a vector holds twice as many 32-bit numbers as 64-bit.
    width = np.uint32(cells_per_bin(node))
    lane_size = np.uint32(n_cells)
    lane_mask = np.uint32(n_lanes - 1)
    for i in range(len(ranks)):
        rank_offset = np.uint32(ranks[i] - lowest)
        bin_index = np.uint32(rank_offset >> (shift & SHIFT_MASK))
        lane = np.uint32(np.uint32(i) & lane_mask)  # i % n_lanes, since n_lanes is a power of 2
        first_cell = np.uint32(lane * lane_size) + np.uint32(bin_index * width)
        cell_of[i] = first_cell if is_regression(node) else first_cell + slots[i]


@hot_loop
def _add_lane(lane: np.ndarray, n_cells: int, cells: np.ndarray) -> None:
    vectorise()
    for i in range(n_cells):
        cells[i] += lane[i]
