"""Summaries over tasks of scores that share one scale, as Agarwal et al. (2021) advise.

Every task weighs the same, however many runs it has. Higher is better throughout, and a run that
diverged is -inf, so that it counts as the worst. A draw is one bootstrap resample of the runs.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from mlcore.seeding import generator
from mlcore.significance import LEVEL

ENOUGH_RUNS = 10  # on each task; with fewer, Agarwal et al. found the intervals too narrow
N_DRAWS = 10_000  # an interval's ends then vary by about a hundredth of its width
N_DRAWS_OF_A_PAIR = 2_000  # for comparing two methods; fewer, since there are many such pairs
_DRAWS_AT_ONCE = 250  # so that a large study fits in memory
_SEED = 0  # the same runs always give the same interval
_NO_WEIGHT = 1e-6  # a run's weight below this is only the rounding error of a running sum

RunsByTask = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Estimate:
    """A number with its 95% interval. Each is None if runs that diverged leave it undefined."""

    value: float | None
    low: float | None = None
    high: float | None = None
    is_resampled: bool = False  # False if some task has a single run

    @classmethod
    def of(cls, value: float, drawn: np.ndarray | None) -> Self:
        """The value with its interval. `drawn` holds the same statistic for each draw."""
        if drawn is None or not math.isfinite(value):
            return cls(_if_finite(value))
        # Each end is the drawn value nearest its quantile, as interpolating with -inf can give NaN.
        low, high = np.quantile(drawn, [LEVEL / 2, 1 - LEVEL / 2], method="nearest")
        return cls(float(value), _if_finite(low), _if_finite(high), is_resampled=True)

    def subtracted_from(self, number: float) -> Self:
        """The estimate of `number` minus this value. The ends of the interval change places."""

        def subtract(value: float | None) -> float | None:
            return None if value is None else number - value

        return type(self)(
            value=subtract(self.value),
            low=subtract(self.high),
            high=subtract(self.low),
            is_resampled=self.is_resampled,
        )


@dataclass(frozen=True)
class Aggregate:
    mean: Estimate
    iqm: Estimate  # the interquartile mean

    @property
    def negated(self) -> "Aggregate":
        return Aggregate(self.mean.subtracted_from(0), self.iqm.subtracted_from(0))


def aggregate(runs_by_task: RunsByTask) -> Aggregate:
    """A method's mean and IQM, with intervals from resampling the runs within each task."""
    # Sorted, so that the draws do not depend on the order of the tasks or of their runs.
    in_order = sorted(sorted(runs) for runs in runs_by_task)
    scores = np.concatenate(in_order)
    counts = np.array([len(runs) for runs in in_order])
    mean_count = counts.mean()
    weights = np.repeat(mean_count / counts, counts)  # each task's runs weigh the same in total

    drawn_means = None
    drawn_iqms = None
    if counts.min() > 1:
        drawn_means, drawn_iqms = _resampled(scores, weights, counts)
    mean = np.average(scores, weights=weights)
    iqm = _interquartile_mean(scores, weights)
    return Aggregate(Estimate.of(mean, drawn_means), Estimate.of(float(iqm), drawn_iqms))


def improvements(runs_by_method: Mapping[str, RunsByTask]) -> dict[tuple[str, str], Estimate]:
    """For each pair of methods, the chance that a run of the first beats a run of the second.

    That is Mann and Whitney's U divided by the number of pairs of runs, averaged over the tasks.
    """
    pairs = list(combinations(runs_by_method, 2))
    # For each task, every method's runs on that task.
    tasks = list(zip(*runs_by_method.values(), strict=True))
    totals = dict.fromkeys(pairs, 0.0)
    drawn_totals = {pair: np.zeros(N_DRAWS_OF_A_PAIR) for pair in pairs}
    random = generator(_SEED, "improvement")
    for task in tasks:
        runs_on_task = zip(runs_by_method, task, strict=True)
        scores = {method: np.sort(runs) for method, runs in runs_on_task}
        shares = {method: _drawn_shares(len(runs), random) for method, runs in scores.items()}
        for first, second in pairs:
            wins = _wins(scores[first], scores[second])
            totals[first, second] += wins.mean()
            chances_against_each_run = shares[first] @ wins  # (n_draws, n_second)
            chance_in_each_draw = (chances_against_each_run * shares[second]).sum(axis=1)
            drawn_totals[first, second] += chance_in_each_draw

    estimates = {}
    for pair in pairs:
        first, second = pair
        runs_by_task = [*runs_by_method[first], *runs_by_method[second]]
        fewest_runs = min(len(runs) for runs in runs_by_task)
        drawn = drawn_totals[pair] / len(tasks) if fewest_runs > 1 else None
        estimates[pair] = Estimate.of(totals[pair] / len(tasks), drawn)
    return estimates


def _resampled(
    scores: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the IQM of each draw. `counts` says how many of the scores each task has."""
    # For each score: where its task's scores start, and how many there are.
    task_starts = np.repeat(counts.cumsum() - counts, counts)
    task_sizes = np.repeat(counts, counts)
    random = generator(_SEED, "aggregate")
    means = []
    iqms = []
    for _ in range(N_DRAWS // _DRAWS_AT_ONCE):
        offsets = random.integers(task_sizes, size=(_DRAWS_AT_ONCE, len(scores)))
        drawn = scores[task_starts + offsets]
        means.append(np.average(drawn, axis=1, weights=weights))
        iqms.append(_interquartile_mean(drawn, weights))
    return np.concatenate(means), np.concatenate(iqms)


def _interquartile_mean(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of the middle half along the last axis. The weights must have a mean of 1.

    As in SciPy's `trim_mean`, the quarter that is cut from each end is rounded down to whole runs.
    """
    n_runs = len(weights)
    n_cut = n_runs // 4
    order = scores.argsort(axis=-1, kind="stable")
    sorted_scores = np.take_along_axis(scores, order, axis=-1)
    # The weights are laid end to end. Each run keeps the part that lies between the two cuts.
    ends = weights[order].cumsum(axis=-1)
    starts = ends - weights[order]
    kept_weights = ends.clip(n_cut, n_runs - n_cut) - starts.clip(n_cut, n_runs - n_cut)
    # A score that is cut off becomes 0, since -inf times a weight of 0 would be NaN.
    middle = np.where(kept_weights > _NO_WEIGHT, sorted_scores, 0)
    return np.average(middle, axis=-1, weights=kept_weights)


def _wins(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n_first, n_second): 1 where the first's run is the better, and a half for a tie."""
    return np.greater.outer(first, second) + np.equal.outer(first, second) / 2


def _drawn_shares(n_runs: int, random: np.random.Generator) -> np.ndarray:
    """(n_draws, n_runs): the share of each draw's picks that fell on each run."""
    chances = np.full(n_runs, 1 / n_runs)
    return random.multinomial(n_runs, chances, size=N_DRAWS_OF_A_PAIR) / n_runs


def _if_finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
