"""Trying randomly drawn features at a node.

Two cases have a quicker search than the general one. A *flag* is a column of two values, which
`flags` scores by packed counts called *tallies*. A *handful* is a node of very few rows.
"""

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.intrinsics import vectorise
from mlcore.tree.flags import (
    Flags,
    can_tally,
    drop_constant_flags,
    load_flags,
    load_tallies,
    score_flag,
    unpack_flag,
)
from mlcore.tree.handful import is_handful, split_handful
from mlcore.tree.node_split import NO_FEATURE, Cut, NodeSplit
from mlcore.tree.nodes import NodeSums
from mlcore.tree.options import TreeOptions
from mlcore.tree.ordering import order_entries
from mlcore.tree.ranks import (
    HIGH_FLAG,
    LOW_FLAG,
    MISSING,
    SHIFT_MASK,
    RankedTable,
    is_category,
    is_flag,
)
from mlcore.tree.sampling import random_below
from mlcore.tree.splitting import NOT_A_CUT, best_cut, lowest_equal
from mlcore.tree.vectors import Vectors, best_vector_cut
from mlcore.tree.workspace import Search

MAX_UINT32 = np.uint32(2**32 - 1)


@helper
def find_split(
    rows: np.ndarray,
    start: int,
    node: NodeSums,
    flags: Flags | None,
    vectors: Vectors | None,
    table: RankedTable,
    options: TreeOptions,
    category_order: np.ndarray,
    random_state: np.ndarray,
    search: Search,
) -> NodeSplit:
    """The best split among randomly drawn features, or one with NO_FEATURE.

    If all the drawn features are constant in the node, more are drawn, one at a time. `start` is
    where the node's `rows` start in the tree's list.
    """
    n_rows = len(rows)
    features = search.features
    members = search.members
    entries = search.entries
    scratch = search.scratch

    to_beat = -np.inf
    if options.unweighted:
        # With `gini=unweighted`, the children's impurities must sum to less than the node's.
        # A cut's score is 2 minus that sum, so it must beat 2 minus the node's Gini impurity.
        to_beat = (node.weight**2 + node.squares) / node.weight**2
    no_cut = Cut(score=to_beat, below=0, above=0)
    best = NodeSplit(NO_FEATURE, MISSING, saw_missing=False, cut=no_cut, buffer=0)

    uses_tallies = False
    if flags is not None:
        load_flags(rows, table, flags)
        uses_tallies = can_tally(node, options)
        if uses_tallies:
            load_tallies(node, members, flags.tallies)

    any_varied = False
    n_drawn = 0
    while not any_varied and n_drawn < len(features):
        n_wanted = 1
        # Two rows can be split in one way only, so any one feature will do for them. But where
        # weights stand for repeated rows, the node must draw as many features as it would if the
        # rows were really repeated.
        if n_drawn == 0 and (n_rows > 2 or options.weights_as_repeats):
            n_wanted = options.features_per_split
        _draw(features, n_drawn, n_wanted, random_state)
        drawn = features[n_drawn : n_drawn + n_wanted]
        n_drawn += n_wanted

        if flags is not None:
            n_kept = drop_constant_flags(drawn, flags)
            if n_kept == 0:
                continue
            drawn = flags.kept[:n_kept]

        if not uses_tallies and is_handful(node, options, table):
            split = split_handful(
                rows,
                drawn,
                node,
                table,
                options,
                category_order,
                members,
                entries,
                scratch.keys[0],
                search.ranks,
            )
            if split.feature != NO_FEATURE:
                return split
            if not split.saw_missing:  # these features have no cut, so draw another
                continue
            # The node has missing values, which need the general search below.

        for feature in drawn:
            if flags is not None and uses_tallies and is_flag(table, feature):
                any_varied = True
                score = score_flag(feature, options.min_leaf, node, members.total, flags)
                if lowest_equal(score, options) > best.cut.score:
                    cut = Cut(score, below=LOW_FLAG, above=HIGH_FLAG)
                    best = NodeSplit(
                        np.int64(feature), MISSING, saw_missing=False, cut=cut, buffer=best.buffer
                    )
                continue

            # The first pass of the `while` ranks missing values lowest. If the node has any, a
            # second pass ranks them highest.
            missing_rank = np.int64(MISSING)
            saw_missing = False
            # The loop's condition only skips a feature that was constant in an ancestor: a node
            # that starts before `constant_until` lies within that ancestor's rows.
            while start >= search.constant_until[feature]:
                buffer = 1 - best.buffer  # so that the best feature's ranks are not overwritten
                ranks = search.ranks[buffer, :n_rows]
                lowest, highest = _load_ranks(
                    rows, feature, missing_rank, table, category_order, ranks
                )
                if lowest == highest:
                    search.constant_until[feature] = start + n_rows
                    break
                any_varied = True
                saw_missing |= lowest == MISSING

                # The range of ranks in which a cut may lie.
                low = lowest
                high = highest
                if options.min_leaf > 1:
                    low, high = _clamp(ranks, lowest, highest, options.min_leaf)
                cut = best.cut
                if vectors is not None and low < high:
                    cut = best_vector_cut(
                        rows, ranks, low, high, cut, node, members.weight, vectors, scratch
                    )
                elif low < high:
                    n_entries = order_entries(
                        ranks, low, high, cut.score, options, node, members, entries, scratch
                    )
                    at, score = best_cut(n_entries, cut.score, options, node, entries)
                    if at != NOT_A_CUT:
                        below = low + entries.rank[at]
                        above = low + entries.rank[at + 1]
                        cut = Cut(score, below, above)
                if cut.score > best.cut.score:
                    best = NodeSplit(np.int64(feature), missing_rank, saw_missing, cut, buffer)

                if lowest != MISSING:  # no value is missing, or this was the second pass
                    break
                missing_rank = highest + 1

    # A tallied flag was scored without its ranks, which the caller needs to part the rows.
    has_split = best.feature != NO_FEATURE
    if flags is not None and uses_tallies and has_split and is_flag(table, best.feature):
        unpack_flag(best.feature, flags, search.ranks[best.buffer, :n_rows])
    return best


@helper
def _draw(features: np.ndarray, n_drawn: int, n_wanted: int, random_state: np.ndarray) -> None:
    """Move `n_wanted` random undrawn features to the places after the first `n_drawn`."""
    for i in range(n_drawn, n_drawn + n_wanted):
        n_undrawn = len(features) - i
        place = np.uint64(i)
        other = np.uint64(i + random_below(random_state, n_undrawn))
        features[place], features[other] = features[other], features[place]


@hot_loop
def _load_ranks(
    rows: np.ndarray,
    feature: int,
    missing_rank: int,
    table: RankedTable,
    category_order: np.ndarray,
    ranks: np.ndarray,
) -> tuple[int, int]:
    """Fill `ranks` with the rows' ranks in one feature. Returns the lowest and the highest."""
    field = table.fields[feature]
    word = field["word"]
    shift = field["shift"]
    mask = field["mask"]

    # This loop does nothing but read, so that the CPU can have many reads under way at once.
    for i in range(len(rows)):
        ranks[i] = table.words[rows[i]["row"], word]

    # `ranks` now holds packed words. Each of the next two blocks unpacks them, and then sets
    # `shift` to 0 so that they are not shifted again. The second block also widens `mask`, because
    # `missing_rank` may not fit in the field's bits.
    if is_category(table, feature):
        for i in range(len(rows)):
            rank = (ranks[i] >> shift) & mask
            place = np.uint64(table.category_start[feature] + rank)
            ranks[i] = category_order[place]
        shift = np.uint32(0)
    if missing_rank != MISSING:
        for i in range(len(rows)):
            rank = (ranks[i] >> shift) & mask
            ranks[i] = missing_rank if rank == MISSING else rank
        shift = np.uint32(0)
        mask = MAX_UINT32
    return _unpack(ranks, shift, mask, field["base"])


@hot_loop
def _unpack(words: np.ndarray, shift: int, mask: int, base: int) -> tuple[int, int]:
    """Replace each word by the rank that it holds. Returns the lowest and the highest."""
    vectorise()
    lowest = MAX_UINT32
    highest = np.uint32(0)
    for i in range(len(words)):
        shifted = words[i] >> (shift & SHIFT_MASK)
        rank = np.uint32((shifted & mask) + base)
        words[i] = rank
        lowest = min(lowest, rank)
        highest = max(highest, rank)
    return np.int64(lowest), np.int64(highest)


@hot_loop
def _clamp(ranks: np.ndarray, lowest: int, highest: int, min_leaf: int) -> tuple[int, int]:
    """Clip `ranks` so that no cut can leave fewer than `min_leaf` rows on either side.

    Returns the new lowest and highest rank.
    """
    low = _nth_rank(ranks, lowest, highest, min_leaf)
    most_on_left = len(ranks) - min_leaf
    high = _nth_rank(ranks, low, highest, most_on_left + 1)
    for i in range(len(ranks)):
        ranks[i] = min(max(ranks[i], low), high)
    return low, high


@hot_loop
def _nth_rank(ranks: np.ndarray, low: int, high: int, n: int) -> int:
    """The `n`th lowest of `ranks`, counted from 1, and kept between `low` and `high`.

    It is found by bisection. Each step scans all the ranks, which is fast with vector instructions.
    """
    while low < high:
        middle = np.uint32((low + high) // 2)
        n_up_to_middle = 0
        for i in range(len(ranks)):
            n_up_to_middle += np.int64(ranks[i] <= middle)
        if n_up_to_middle >= n:
            high = np.int64(middle)
        else:
            low = np.int64(middle) + 1
    return low
