"""Turning a cut between two ranks into a threshold that new rows are compared with."""

import numpy as np

from mlcore.compiling import helper
from mlcore.tree.node_split import NodeSplit
from mlcore.tree.ranks import RankedTable, is_category, packed_rank


@helper
def threshold_of(split: NodeSplit, rows: np.ndarray, n_left: int, table: RankedTable) -> float:
    """The split's threshold, or NaN if `look_up_thresholds` is to set it.

    The node's `rows` are partitioned already: the first `n_left` are the left child's.
    """
    cut = split.cut
    # An infinite threshold separates missing values from all others.
    if cut.below == split.missing_rank:
        return -np.inf
    if cut.above == split.missing_rank:
        return np.inf
    if is_category(table, split.feature):
        return (cut.below + cut.above) / 2

    # To read the value that a rank stands for, we need a row with that rank. `row_of_rank` lists
    # one for only the first `n_listed_ranks` ranks. For a higher rank, search the node's rows.
    n_listed_ranks = table.row_of_rank.shape[1]
    if cut.above < n_listed_ranks:
        return np.nan  # left to `look_up_thresholds`
    row_below = _find_row(cut.below, split.feature, rows[:n_left], table)
    row_above = _find_row(cut.above, split.feature, rows[n_left:], table)
    return _midway(row_below, row_above, split.feature, table)


@helper
def look_up_thresholds(nodes: np.ndarray, cuts: np.ndarray, table: RankedTable) -> None:
    """Set the threshold of each cut's node. The cuts are all in columns of numbers.

    This is done for a whole tree at once, so that the CPU can overlap the scattered memory reads.
    """
    for i in range(len(cuts)):
        cut = cuts[i]
        node = nodes[cut["node"]]
        # Casting through uint32 tells the compiler that this index is not negative.
        feature = np.int64(np.uint32(node["feature"]))
        row_below = table.row_of_rank[feature, cut["below"]]
        row_above = table.row_of_rank[feature, cut["above"]]
        node["threshold"] = _midway(row_below, row_above, feature, table)


@helper
def _find_row(rank: int, feature: int, rows: np.ndarray, table: RankedTable) -> int:
    """The first of the rows that has this rank in the feature. One of them must."""
    i = 0
    while packed_rank(table, rows[i]["row"], feature) != rank:
        i += 1
    return rows[i]["row"]


@helper
def _midway(row_below: int, row_above: int, feature: int, table: RankedTable) -> float:
    """The threshold midway between two rows' values."""
    below = table.values[row_below, feature]
    above = table.values[row_above, feature]
    middle = below / 2 + above / 2  # their sum could overflow
    # Between neighbouring floats the middle can round up to `above`, which must go right.
    return middle if below <= middle < above else below
