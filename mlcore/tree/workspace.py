"""The buffers that one thread reuses for every node of every tree it grows."""

from typing import NamedTuple

import numpy as np

from mlcore.tree.layout import NODE, OUTPUT
from mlcore.tree.sorting import MAX_DIGIT_BITS, SHORT
from mlcore.tree.targets import Targets

# Counting by rank beats sorting while the histogram has at most this many cells for each row.
CELLS_A_ROW = 2
MAX_BINS = 2048  # of a coarse histogram, which should stay in the CPU's fastest cache
HANDFUL_BITS = 4
HANDFUL = 2**HANDFUL_BITS  # rows


class Members(NamedTuple):
    """The rows of the node being split, then any made by merging them. `nodes` explains slots and amounts."""

    slot: np.ndarray
    weight: np.ndarray
    amount: np.ndarray
    square: np.ndarray  # in regression, the weighted squared target
    total: np.ndarray  # weight by slot


class Classes(NamedTuple):
    """Those in the node being split."""

    of_slot: np.ndarray
    slot: np.ndarray  # by class
    drawn: np.ndarray  # by class; all 0 between nodes


class Entries(NamedTuple):
    """A node's rows in order of rank, with the sums on the left of the cut after each. One may hold several rows."""

    rank: np.ndarray
    left_weight: np.ndarray
    left_amount: np.ndarray  # with at most two slots
    left_squares: np.ndarray  # with more, the sum of their squared weights
    right_squares: np.ndarray
    score_bits: np.ndarray
    left: np.ndarray  # weight by slot, so far


class Scratch(NamedTuple):
    """For putting one feature in order."""

    cells: np.ndarray
    cell_of_member: np.ndarray
    bins: np.ndarray  # four rows of sums for `bounds`
    keys: np.ndarray  # (2, n)
    tallies: np.ndarray


class Search(NamedTuple):
    """For finding one node's split."""

    features: np.ndarray
    constant_until: (
        np.ndarray
    )  # a feature is constant in the nodes to come whose slice starts before this
    members: Members
    ranks: np.ndarray  # (2, n): those of the feature being tried, and of the best one so far
    entries: Entries
    scratch: Scratch


class Workspace(NamedTuple):
    random_state: np.ndarray
    counts: np.ndarray  # how often the sample drew each row
    # (2, n): a node is a slice of one list, and its children the same slice of the other. A row's count
    # and target travel with it, because deep in a tree a node's rows lie far apart in the table.
    rows: np.ndarray
    pending: np.ndarray  # a stack of the nodes still to grow
    nodes: np.ndarray
    outputs: np.ndarray
    number_cuts: (
        np.ndarray
    )  # for each split between two numbers: its node, and the ranks below and above
    classes: Classes
    search: Search


def make_workspace(targets: Targets, n_features: int, max_sample: int, n_trees: int) -> Workspace:
    """Sized for the worst `n_trees` at a time. The system gives memory only to the parts that are used."""
    n_rows, n_classes = len(targets.y), len(targets.class_weight)
    size = min(n_rows, max_sample) + 1
    room = max(2 * size, (HANDFUL + 1) * n_features, SHORT)
    # The CPU moves 16 bytes in one step.
    listed = np.dtype(
        {
            "names": ["row", "count", "target"],
            "formats": ["u4", "u4", targets.y.dtype],
            "itemsize": 16,
        }
    )
    weight, amount, square, left_weight, left_amount, left_squares, right_squares = np.empty(
        (7, room)
    )
    (slot, rank), (total, left) = np.zeros((2, room), np.uint32), np.empty((2, n_classes))
    class_of_slot, slot_of_class = np.empty((2, n_classes + 1), np.uint32)
    search = Search(
        features=np.empty(n_features, np.uint32),
        constant_until=np.empty(n_features, np.int64),
        members=Members(slot, weight, amount, square, total),
        ranks=np.empty((2, size), np.uint32),
        entries=Entries(
            rank,
            left_weight,
            left_amount,
            left_squares,
            right_squares,
            np.empty(room, np.int64),
            left,
        ),
        scratch=Scratch(
            cells=np.empty(CELLS_A_ROW * size),
            cell_of_member=np.empty(size, np.uint32),
            bins=np.empty((4, max(MAX_BINS + 1, n_classes))),
            keys=np.empty((2, room), np.int64),
            tallies=np.empty(max(MAX_BINS, 2**MAX_DIGIT_BITS), np.uint32),
        ),
    )
    return Workspace(
        random_state=np.empty(1, np.uint64),
        counts=np.empty(n_rows, np.uint32),
        rows=np.empty((2, size), listed),
        pending=np.empty((size, 5), np.int64),
        nodes=np.empty(2 * size * n_trees, NODE),
        outputs=np.empty(size * n_trees, OUTPUT),
        number_cuts=np.empty((size, 3), np.uint32),
        classes=Classes(class_of_slot, slot_of_class, np.zeros(n_classes, np.int64)),
        search=search,
    )
