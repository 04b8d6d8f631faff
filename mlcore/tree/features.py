"""Trying randomly drawn features at a node."""

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.intrinsics import vectorise
from mlcore.tree.growth import NO_FEATURE, Cut, Growth, Split
from mlcore.tree.handful import is_handful, split_handful
from mlcore.tree.nodes import NodeSums
from mlcore.tree.ordering import order_entries
from mlcore.tree.ranks import MISSING, RankedTable, is_category
from mlcore.tree.sampling import random_below
from mlcore.tree.splitting import NOT_A_CUT, best_cut
from mlcore.tree.workspace import Search


@helper
def find_split(
    rows: np.ndarray,
    start: int,
    node: NodeSums,
    table: RankedTable,
    growth: Growth,
    order: np.ndarray,
    random_state: np.ndarray,
    search: Search,
) -> Split:
    """The best split among randomly drawn features; more are drawn, one at a time, while all so far are constant."""
    # The article's rule splits only if the children's impurities add up to less than the node's.
    to_beat = (node.weight**2 + node.squares) / node.weight**2 if growth.unweighted else -np.inf
    best = Split(NO_FEATURE, MISSING, False, Cut(to_beat, 0, 0), 0)
    features, entries, any_varied, n_drawn = search.features, search.entries, False, 0
    while not any_varied and n_drawn < len(features):
        # Two rows part in one way only.
        n_wanted = (
            growth.features_a_split
            if not n_drawn and (len(rows) > 2 or growth.weights_as_repeats)
            else 1
        )
        _draw(features, n_drawn, n_wanted, random_state)
        drawn, n_drawn = features[n_drawn : n_drawn + n_wanted], n_drawn + n_wanted
        if is_handful(node, growth, table):
            split = split_handful(
                rows,
                drawn,
                node,
                table,
                growth,
                order,
                search.members,
                entries,
                search.scratch.keys[0],
                search.ranks,
            )
            if split.feature != NO_FEATURE:
                return split
            if not split.saw_missing:
                continue
        for feature in drawn:
            # Missing values rank below all others. If the node has any, try them above all others too.
            missing_rank, saw_missing = np.int64(MISSING), False
            while start >= search.constant_until[feature]:
                buffer = 1 - best.buffer
                ranks = search.ranks[buffer, : len(rows)]
                lowest, highest = _load_ranks(rows, feature, missing_rank, table, order, ranks)
                if lowest == highest:
                    search.constant_until[feature] = start + len(rows)
                    break
                any_varied = True
                saw_missing |= lowest == MISSING
                low, high = (
                    _clamp(ranks, lowest, highest, growth.min_leaf)
                    if growth.min_leaf > 1
                    else (lowest, highest)
                )
                if low < high:
                    n_entries = order_entries(
                        ranks,
                        low,
                        high,
                        best.cut.score,
                        growth,
                        node,
                        search.members,
                        entries,
                        search.scratch,
                    )
                    at, score = best_cut(n_entries, best.cut.score, growth, node, entries)
                    if at != NOT_A_CUT:
                        cut = Cut(score, low + entries.rank[at], low + entries.rank[at + 1])
                        best = Split(np.int64(feature), missing_rank, saw_missing, cut, buffer)
                if lowest != MISSING:
                    break
                missing_rank = highest + 1
    return best


@helper
def _draw(features: np.ndarray, n_drawn: int, n_wanted: int, state: np.ndarray) -> None:
    """Shuffle that many more features to the front."""
    for i in range(n_drawn, n_drawn + n_wanted):
        place, other = np.uint64(i), np.uint64(i + random_below(state, len(features) - i))
        features[place], features[other] = features[other], features[place]


@hot_loop
def _load_ranks(
    rows: np.ndarray,
    feature: int,
    missing_rank: int,
    table: RankedTable,
    order: np.ndarray,
    ranks: np.ndarray,
) -> tuple[int, int]:
    """Fill `ranks` with the rows' ranks in one feature. Returns the lowest and the highest."""
    word, shift, mask = table.fields[feature, 0], table.fields[feature, 1], table.fields[feature, 2]
    for i in range(
        len(rows)
    ):  # a loop of its own, so that the CPU can have many of its reads under way
        ranks[i] = table.words[rows[i]["row"], word]
    if is_category(table, feature):
        for i in range(len(rows)):
            ranks[i] = order[np.uint64(table.category_start[feature] + (ranks[i] >> shift & mask))]
        shift = np.uint32(0)
    if missing_rank != MISSING:
        for i in range(len(rows)):
            ranks[i] = ranks[i] >> shift & mask or missing_rank
        shift, mask = np.uint32(0), np.uint32(2**32 - 1)
    return _unpack(ranks, shift, mask)


@hot_loop
def _unpack(ranks: np.ndarray, shift: int, mask: int) -> tuple[int, int]:
    vectorise()
    lowest, highest = np.uint32(2**32 - 1), np.uint32(0)
    for i in range(len(ranks)):
        ranks[i] = rank = np.uint32(ranks[i] >> (shift & 31) & mask)
        lowest, highest = min(lowest, rank), max(highest, rank)
    return np.int64(lowest), np.int64(highest)


@hot_loop
def _clamp(ranks: np.ndarray, lowest: int, highest: int, min_leaf: int) -> tuple[int, int]:
    """Give the `min_leaf` rows at each end one rank, so that no cut can part them. Returns the new range."""
    low = _nth_rank(ranks, lowest, highest, min_leaf)
    high = _nth_rank(ranks, low, highest, len(ranks) - min_leaf + 1)
    for i in range(len(ranks)):
        ranks[i] = min(max(ranks[i], low), high)
    return low, high


@hot_loop
def _nth_rank(ranks: np.ndarray, low: int, high: int, n: int) -> int:
    """By bisection, since the CPU counts many ranks at once."""
    while low < high:
        middle, n_up_to = np.uint32((low + high) // 2), 0
        for i in range(len(ranks)):
            n_up_to += ranks[i] <= middle
        low, high = (low, np.int64(middle)) if n_up_to >= n else (np.int64(middle) + 1, high)
    return low
