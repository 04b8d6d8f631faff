"""Each tree's bootstrap sample, held as a count for each row."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlcore.arrays import Weights
from mlcore.compiling import helper, kernel
from mlcore.tree.targets import Targets


class Strata(NamedTuple):
    """Groups of rows that each give a tree `draws` rows: one group, or one a class if balanced."""

    rows: np.ndarray
    bounds: np.ndarray  # group g is rows[bounds[g]:bounds[g + 1]]
    draws: int
    bootstrap: bool  # without it, a tree takes each row once
    # With weights, a group's rows share out the line from one bound to the next, and a draw is a point on it.
    ends: np.ndarray  # of each row's stretch; empty without weights
    row_at: np.ndarray  # the first row whose stretch goes past each whole number


def plan_samples(
    rows: np.ndarray,
    targets: Targets,
    weights: Weights,
    size: float,
    balanced: bool,
    draws: int | None,
    bootstrap: bool,
) -> Strata:
    """Unless `draws` is given, it is the share `size` of the smallest group. Rows of no weight are left out."""
    if not targets.class_weight.all():
        rows = rows[targets.class_weight[targets.y[rows]] > 0]
    if weights is not None:
        rows = rows[weights[rows] > 0]
    sizes = np.array([len(rows)])
    if balanced:
        classes = targets.y[rows]
        rows = rows[classes.argsort(kind="stable")]
        sizes = np.bincount(classes)
        sizes = sizes[sizes > 0]
    bounds, ends = (
        np.concatenate([[0], sizes.cumsum()]),
        np.empty(0 if weights is None else len(rows)),
    )
    if weights is not None:
        for first, stop in pairwise(bounds):
            sums = weights[rows[first:stop]].cumsum()
            ends[first:stop] = np.minimum(first + sums * (stop - first) / sums[-1], stop)
    draws = draws or max(1, round(size * int(sizes.min())))
    return Strata(
        rows.astype(np.uint32),
        bounds,
        draws,
        bootstrap,
        ends,
        ends.searchsorted(np.arange(len(ends)), "right"),
    )


@helper
def random_below(state: np.ndarray, limit: int) -> int:
    return int(_random_share(state) * limit)


@helper
def _random_share(state: np.ndarray) -> float:
    """The next number of a SplitMix64 stream, whose state is one uint64, scaled to lie from 0 to below 1."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return float(np.int64(bits >> np.uint64(11)) * 2.0**-53)


@kernel
def draw_sample(strata: Strata, seed: int, state: np.ndarray, counts: np.ndarray) -> None:
    """Start a tree's random stream, and fill `counts` with how often each row is drawn."""
    state[0] = seed
    for row in range(len(counts)):
        counts[row] = 0
    if not strata.bootstrap:
        for row in strata.rows:
            counts[row] = 1
        return
    for group in range(len(strata.bounds) - 1):
        first, size = strata.bounds[group], strata.bounds[group + 1] - strata.bounds[group]
        for _ in range(strata.draws):
            point = _random_share(state) * size
            place = first + int(point)
            if len(strata.ends):
                place = min(strata.row_at[place], first + size - 1)
                while strata.ends[place] <= first + point and place < first + size - 1:
                    place += 1
            counts[strata.rows[np.uint64(place)]] += 1
