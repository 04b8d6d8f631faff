"""The buffers that one thread reuses for every node of every tree it grows."""

from typing import NamedTuple

import numpy as np

from mlcore.forest.model import NODE, OUTPUT
from mlcore.forest.ranks import RankedTable
from mlcore.forest.sorting import MAX_DIGIT_BITS, SHORT

# Counting by rank beats sorting while the histogram has at most this many cells for each row.
CELLS_A_ROW = 4

# One row of the node being split. `splitting` explains slots and amounts.
MEMBER = np.dtype([("weight", "f8"), ("amount", "f8"), ("slot", "u4")], align=True)


class Workspace(NamedTuple):
    # The tree. `rows` lists its sample, and each node is a slice of that list.
    random_state: np.ndarray
    counts: np.ndarray
    rows: np.ndarray
    spare_rows: np.ndarray
    pending: np.ndarray  # a stack of (node, start, stop, depth)
    features: np.ndarray
    nodes: np.ndarray
    outputs: np.ndarray
    # The node.
    members: np.ndarray
    slot_of_class: np.ndarray
    class_of_slot: np.ndarray
    total: np.ndarray  # amount by slot
    # The feature being tried.
    ranks: np.ndarray
    left: np.ndarray  # amount by slot
    cells: np.ndarray
    keys: np.ndarray
    short_keys: np.ndarray
    digit_counts: np.ndarray


def make_workspace(table: RankedTable, n_classes: int, max_sample: int) -> Workspace:
    n_features, n_rows = table.ranks.shape
    size = min(n_rows, max_sample) + 1
    return Workspace(
        random_state=np.empty(1, np.uint64),
        counts=np.empty(n_rows, np.uint32),
        rows=np.empty(size, np.uint32),
        spare_rows=np.empty(size, np.uint32),
        pending=np.empty((size, 4), np.int64),
        features=np.empty(n_features, np.uint32),
        nodes=np.zeros(2 * size, NODE),
        outputs=np.zeros(size, OUTPUT),
        members=np.empty(size, MEMBER),
        slot_of_class=np.full(n_classes, -1, np.int64),
        class_of_slot=np.empty(n_classes, np.uint32),
        total=np.empty(n_classes),
        ranks=np.empty(size, np.uint32),
        left=np.empty(n_classes),
        cells=np.zeros(CELLS_A_ROW * size),
        keys=np.empty((2, size), np.int64),
        short_keys=np.empty(SHORT, np.int32),
        digit_counts=np.empty(2**MAX_DIGIT_BITS, np.uint32),
    )
