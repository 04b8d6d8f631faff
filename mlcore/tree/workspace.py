"""The buffers that one thread reuses for every node of every tree it grows.

The classes in a node are numbered from 0 as its *slots*. In regression, a row's *amount* is its
weight times its target's deviation from the node's mean. With two slots, the amount is the row's
weight if the row is in slot 1, and otherwise 0 (see `nodes`). A row's *rank* is the position of its
value among a feature's sorted distinct values. A *key* packs a row's rank with its place in the
node (see `sorting`).
"""

from typing import NamedTuple

import numpy as np

from mlcore.tree.layout import NODE, OUTPUT, SUMMARY
from mlcore.tree.sorting import MAX_DIGIT_BITS, MOST_REGISTER_KEYS
from mlcore.tree.targets import Targets

# Counting by rank beats sorting while the histogram has at most this many cells for each row.
CELLS_PER_ROW = 2
MAX_BINS = 2048  # few enough for a coarse histogram to stay in the CPU's fastest cache
HANDFUL_BITS = 4
HANDFUL = 2**HANDFUL_BITS  # the most rows in a node that the module `handful` splits
LISTED_ROW_BYTES = 16  # the size of a row's record, which the CPU can then copy in one step

# A node that is still to be grown. Its rows are the slice `start:stop` of a list in
# `Workspace.rows`.
TASK = np.dtype(
    [("node", "i8"), ("start", "i8"), ("stop", "i8"), ("depth", "i8"), ("parent_feature", "i8")]
)
# A node's split on a numeric feature, with the ranks just below and just above the cut.
NUMBER_CUT = np.dtype([("node", "u4"), ("below", "u4"), ("above", "u4")])


class Members(NamedTuple):
    """The rows of the node being split, which are called its *members*.

    The node's distinct rows come first. Each member after them is a merger of several rows.
    """

    slot: np.ndarray
    weight: np.ndarray
    amount: np.ndarray
    square: np.ndarray  # in regression, the weighted squared deviation from the node's mean
    total: np.ndarray  # (n_classes,): the node's total weight in each slot


class Classes(NamedTuple):
    """The classes in the node being split."""

    of_slot: np.ndarray  # each slot's class
    slot: np.ndarray  # each class's slot
    drawn: np.ndarray  # how often the sample drew rows of each class; all 0 between nodes


class Entries(NamedTuple):
    """A node's rows in order of rank, with running sums.

    An entry stands for one or more rows. Its sums are those for a cut just after these rows.
    """

    rank: np.ndarray
    left_weight: np.ndarray
    left_amount: np.ndarray  # used with at most two slots
    left_squares: np.ndarray  # used with more slots: the sum of the slots' squared weights
    right_squares: np.ndarray
    score_bits: np.ndarray  # each cut's score, viewed as an integer
    left: np.ndarray  # (n_classes,): each slot's weight in the entries written so far


class Scratch(NamedTuple):
    """The buffers for putting one feature in order."""

    cells: np.ndarray  # of a histogram
    cell_of_member: np.ndarray
    bins: np.ndarray  # (4, n): the module `bounds` has a constant for each of the four rows
    keys: np.ndarray  # (2, n): sorting copies them from one row to the other
    tallies: np.ndarray  # in `sorting`, each digit's count; in `bounds`, whether each bin is kept


class Search(NamedTuple):
    """The buffers for finding one node's split."""

    features: np.ndarray  # every feature's index, with the features drawn so far at the front
    # (n_features,): for each feature, the `stop` (see TASK) of the last node where it was constant.
    # A later node with a `start` below this value is a descendant, so the feature stays constant.
    constant_until: np.ndarray
    members: Members
    ranks: np.ndarray  # (2, n): the rows' ranks in the current feature, and in the best so far
    entries: Entries
    scratch: Scratch


class Workspace(NamedTuple):
    random_state: np.ndarray
    counts: np.ndarray  # how often the sample drew each row
    # (2, n): two lists of rows. A node's rows are a slice of one list, and are partitioned into the
    # same slice of the other list.
    rows: np.ndarray
    pending: np.ndarray  # TASK, as a stack
    nodes: np.ndarray  # NODE
    summaries: np.ndarray  # SUMMARY, one for each node
    outputs: np.ndarray  # OUTPUT
    number_cuts: np.ndarray  # NUMBER_CUT
    classes: Classes
    search: Search


def make_workspace(
    targets: Targets, n_features: int, max_sample: int, n_trees: int, n_targets: int
) -> Workspace:
    """Buffers with room for `n_trees` trees, each fully grown on a sample of `max_sample` rows.

    `n_targets` is the number of targets that a row has. Large buffers cost little, since the
    operating system gives memory only to the pages that are used.
    """
    n_rows = len(targets.y)
    n_classes = len(targets.class_weight)
    # Lists get a spare place, since the kernels append an item before deciding whether to keep it.
    size = min(n_rows, max_sample) + 1
    classes = Classes(
        of_slot=np.empty(n_classes + 1, np.uint32),
        slot=np.empty(n_classes, np.uint32),
        drawn=np.zeros(n_classes, np.int64),
    )
    return Workspace(
        random_state=np.empty(1, np.uint64),
        counts=np.empty(n_rows, np.uint32),
        rows=np.empty((2, size), _listed_row_type(targets)),
        pending=np.empty(size, TASK),
        nodes=np.empty(2 * size * n_trees, NODE),
        summaries=np.empty(2 * size * n_trees, SUMMARY),
        outputs=np.empty(size * n_targets * n_trees, OUTPUT),
        number_cuts=np.empty(size, NUMBER_CUT),
        classes=classes,
        search=_make_search(size, n_features, n_classes),
    )


def _listed_row_type(targets: Targets) -> np.dtype:
    """The record of a row in a node's list.

    The record holds a copy of the row's count and target. Looking them up in the table would be
    slow, because the rows of a deep node lie far apart there.
    """
    return np.dtype(
        {
            "names": ["row", "count", "target"],
            "formats": ["u4", "u4", targets.y.dtype],
            "itemsize": LISTED_ROW_BYTES,
        }
    )


def _make_search(size: int, n_features: int, n_classes: int) -> Search:
    max_members = 2 * size  # one for each row, and as many again for merged rows
    handful_entries = (HANDFUL + 1) * n_features
    room = max(max_members, handful_entries, MOST_REGISTER_KEYS)

    sums = np.empty((7, room))
    weight, amount, square, left_weight, left_amount, left_squares, right_squares = sums
    slot, rank = np.zeros((2, room), np.uint32)
    keys = np.empty((2, room), np.int64)
    members = Members(slot, weight, amount, square, total=np.empty(n_classes))
    entries = Entries(
        rank,
        left_weight,
        left_amount,
        left_squares,
        right_squares,
        score_bits=keys[1],  # shared memory: sorting ends before any cut is scored
        left=np.empty(n_classes),
    )
    scratch = Scratch(
        cells=np.empty(CELLS_PER_ROW * size),
        cell_of_member=rank,  # shared too: histograms are filled before entries are written
        bins=np.empty((4, max(MAX_BINS + 1, n_classes))),
        keys=keys,
        tallies=np.empty(max(MAX_BINS, 2**MAX_DIGIT_BITS), np.uint32),
    )
    return Search(
        features=np.empty(n_features, np.uint32),
        constant_until=np.empty(n_features, np.int64),
        members=members,
        ranks=np.empty((2, size), np.uint32),
        entries=entries,
        scratch=scratch,
    )
