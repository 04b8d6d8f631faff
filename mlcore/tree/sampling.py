"""Each tree's bootstrap sample, held as a count for each row."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlcore.arrays import Weights
from mlcore.compiling import helper, hot_loop, kernel
from mlcore.tree.targets import Targets

FLOAT_BITS = 53  # the precision of a float64
FLOAT_STEP = 2.0**-FLOAT_BITS  # the spacing of the numbers that `_random_share` can return


class Strata(NamedTuple):
    """The groups of rows that a tree samples from. `draws` rows are taken from each group.

    A balanced forest has a group for each class. Otherwise all rows are in one group.

    For drawing, the interval from bounds[g] to bounds[g + 1] is divided into one *stretch* for each
    row of group g, with a length in proportion to the row's weight. A draw picks a random point in
    the interval, and takes the row whose stretch holds that point.
    """

    rows: np.ndarray
    bounds: np.ndarray  # group g is rows[bounds[g]:bounds[g + 1]]
    draws: int
    bootstrap: bool  # without it, a tree takes each row once
    ends: np.ndarray  # where each row's stretch ends; empty without weights
    # row_at[i] is the position in `rows` of the row whose stretch holds the point i. The search
    # for any point between i and i + 1 starts there.
    row_at: np.ndarray


def plan_samples(
    rows: np.ndarray,
    targets: Targets,
    weights: Weights,
    sample_size: float,
    balanced: bool,
    draws: int | None,
    bootstrap: bool,
) -> Strata:
    """The groups that the samples are drawn from, without the rows that have no weight.

    `draws` defaults to `sample_size` times the number of rows in the smallest group.
    """
    if (targets.class_weight == 0).any():
        class_weights = targets.class_weight[targets.y[rows]]
        rows = rows[class_weights > 0]
    if weights is not None:
        rows = rows[weights[rows] > 0]

    if balanced:
        classes = targets.y[rows]
        rows = rows[classes.argsort(kind="stable")]
        class_sizes = np.bincount(classes)
        group_sizes = class_sizes[class_sizes > 0]
    else:
        group_sizes = np.array([len(rows)])
    bounds = np.concatenate([[0], group_sizes.cumsum()])

    if not draws:
        smallest = int(group_sizes.min())
        draws = max(1, round(sample_size * smallest))
    ends = np.empty(0) if weights is None else _stretch_ends(weights[rows], bounds)
    row_at = ends.searchsorted(np.arange(len(ends)), side="right")
    return Strata(rows.astype(np.uint32, copy=False), bounds, draws, bootstrap, ends, row_at)


def _stretch_ends(weights: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Where each row's stretch ends; see `Strata`."""
    ends = np.empty(len(weights))
    for first, stop in pairwise(bounds):
        running_weight = weights[first:stop].cumsum()
        running_length = running_weight * (stop - first) / running_weight[-1]
        ends[first:stop] = np.minimum(first + running_length, stop)
    return ends


@helper
def random_below(state: np.ndarray, limit: int) -> int:
    return int(_random_share(state) * limit)


@helper
def _random_share(state: np.ndarray) -> float:
    """The next number, from 0 to below 1, of a SplitMix64 stream whose state is one uint64."""
    # These constants define SplitMix64.
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits ^= bits >> np.uint64(30)
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)

    top_bits = np.int64(bits >> np.uint64(64 - FLOAT_BITS))
    return float(top_bits * FLOAT_STEP)


def count_draws(strata: Strata, seeds: np.ndarray, n_rows: int) -> np.ndarray:
    """(n_trees, n_rows): how often the tree of each seed draws each of the table's rows."""
    counts = np.empty((len(seeds), n_rows), np.uint32)
    random_state = np.empty(1, np.uint64)
    _draw_samples(strata, seeds, random_state, counts)
    return counts


@kernel
def _draw_samples(strata: Strata, seeds: np.ndarray, state: np.ndarray, counts: np.ndarray) -> None:
    for tree in range(len(seeds)):
        draw_sample(strata, seeds[tree], state, counts[tree])


@hot_loop
def draw_sample(strata: Strata, seed: int, state: np.ndarray, counts: np.ndarray) -> None:
    """Start a tree's random stream, and fill `counts` with how often each row is drawn."""
    state[0] = seed
    for row in range(len(counts)):
        counts[row] = 0
    if not strata.bootstrap:
        for row in strata.rows:
            counts[row] = 1
        return

    has_weights = len(strata.ends) > 0
    for group in range(len(strata.bounds) - 1):
        first = strata.bounds[group]
        size = strata.bounds[group + 1] - first
        last = first + size - 1
        for _ in range(strata.draws):
            offset = _random_share(state) * size
            place = first + int(offset)
            if has_weights:  # search forward for the row whose stretch holds the point
                point = first + offset
                search_start = strata.row_at[place]
                place = min(search_start, last)
                while strata.ends[place] <= point and place < last:
                    place += 1
            row = strata.rows[np.uint64(place)]
            counts[row] += 1
