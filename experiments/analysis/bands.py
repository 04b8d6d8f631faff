"""The curves of one setting's seeds: at each step, their mean and their least and greatest value.

A setting is a config apart from its seed. Runs with the same setting and seed are called repeats.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from experiments.store.curves import Curve
from experiments.store.lenient import as_number

# To thin a long curve, we cut it into stretches and keep the extremes of each stretch.
MOST_STRETCHES = 400  # about one for each pixel of a chart's width
FEWEST_STRETCHES = 50

# All curves together get about this many stretches. That limits the work, since each curve is
# interpolated at every step that any curve keeps.
TOTAL_STRETCHES = 20_000

LARGEST_VALUE = 1e100  # a greater value counts as infinite, since sums and axes would overflow


@dataclass(frozen=True)
class Trace:
    """A run's curve as arrays. Steps rise, and a value that is not a finite number is NaN."""

    steps: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, curve: Curve) -> Self:
        """The curve's trace. A step that was logged twice keeps its later value."""
        points = {}
        for step, value in zip(curve.steps, curve.numbers(), strict=False):
            step_number = as_number(step)
            if step_number is not None:  # Sacred allows steps that are not numbers
                points[step_number] = value
        steps = np.array(list(points), float)
        values = np.array(list(points.values()), float)
        values[np.abs(values) > LARGEST_VALUE] = np.nan
        order = np.argsort(steps)
        return cls(steps[order], values[order])

    def at(self, steps: np.ndarray) -> np.ndarray:
        """The interpolated values; NaN outside the curve, and between a number and a NaN."""
        return np.interp(steps, self.steps, self.values, left=np.nan, right=np.nan)

    def thinned_steps(self, n_stretches: int) -> np.ndarray:
        """The steps worth drawing, when the curve is cut into this many stretches.

        They are the steps of the curve's two ends, of its last value that is not NaN, and of each
        stretch's least value, greatest value and first NaN.
        """
        n_points = len(self.steps)
        length = math.ceil(n_points / n_stretches)
        n_padding = -n_points % length  # to fill the last stretch
        padded = np.pad(self.values, (0, n_padding), mode="edge")
        stretches = padded.reshape(-1, length)
        starts = np.arange(0, n_points, length)
        is_nan = np.isnan(stretches)

        nan_as_highest = np.where(is_nan, np.inf, stretches)
        nan_as_lowest = np.where(is_nan, -np.inf, stretches)
        least = starts + nan_as_highest.argmin(axis=1)
        greatest = starts + nan_as_lowest.argmax(axis=1)
        has_nan = is_nan.any(axis=1)
        first_nans = starts[has_nan] + is_nan[has_nan].argmax(axis=1)
        places_of_numbers = np.flatnonzero(~np.isnan(self.values))
        last_number = places_of_numbers[-1:]  # empty if all are NaN
        ends = np.array([0, n_points - 1])
        kept_places = np.concatenate([ends, least, greatest, first_nans, last_number])
        return self.steps[kept_places]


@dataclass(frozen=True)
class Band:
    """Each array is (n_steps,). `mean`, `low` and `high` are NaN where no seed has a value."""

    steps: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    n_present: np.ndarray  # how many seeds have a value
    seeds_changed: np.ndarray  # whether the seeds with a value differ from those a step before
    n_seeds: int

    @property
    def lacks_seeds(self) -> bool:
        return bool((self.n_present < self.n_seeds).any())


def band_over(seeds: Sequence[Sequence[Trace]]) -> Band | None:
    """The band over the seeds' curves; None if they have no points, or only NaNs.

    Each seed is given as the traces of its repeats, which are averaged. A seed that did not log
    the curve has no traces.
    """
    logged = []
    for traces in seeds:
        with_points = [trace for trace in traces if len(trace.steps)]
        if with_points:
            logged.append(with_points)
    if not logged:
        return None
    steps = _steps_to_draw([trace for repeats in logged for trace in repeats])

    total = np.zeros(len(steps))
    low = np.full(len(steps), np.nan)
    high = np.full(len(steps), np.nan)
    n_present = np.zeros(len(steps), int)
    seeds_changed = np.zeros(len(steps), bool)
    for repeats in logged:  # a seed at a time, to spare memory
        values_by_repeat = [trace.at(steps) for trace in repeats]
        values = np.mean(values_by_repeat, axis=0)
        is_present = ~np.isnan(values)
        total += np.nan_to_num(values)
        low = np.fmin(low, values)
        high = np.fmax(high, values)
        n_present += is_present
        seeds_changed[1:] |= is_present[1:] != is_present[:-1]
    if not n_present.any():
        return None
    mean = total / np.where(n_present > 0, n_present, np.nan)
    return Band(steps, mean, low, high, n_present, seeds_changed, n_seeds=len(seeds))


def _steps_to_draw(traces: list[Trace]) -> np.ndarray:
    stretches_per_trace = TOTAL_STRETCHES // len(traces)
    n_stretches = min(max(FEWEST_STRETCHES, stretches_per_trace), MOST_STRETCHES)
    kept = [trace.thinned_steps(n_stretches) for trace in traces]
    return np.unique(np.concatenate(kept))
