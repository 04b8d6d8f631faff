"""Which rows to flag as positive, and how many positives that catches and misses.

An entry is one held-out prediction; with `repeats`, a row has several. An entry's risk is its
probability of the positive class.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from experiments.analysis.decisions.parts import n_distinct_rows, parts_of, units_of
from experiments.store.predictions import Predictions
from mlcore.metrics import hits_by_threshold

USUAL_THRESHOLD = 0.5
# How many significant digits a rounded threshold may have. A run stores probabilities with 7.
THRESHOLD_DIGITS = range(3, 8)


@dataclass(frozen=True)
class Policy:
    """Which rows to flag: by `threshold` if it is set, else by `top`, else for the least cost."""

    threshold: float | None = None  # the least probability that is flagged
    top: float | None = None  # the share of the rows that is flagged
    cost: float | None = None  # a missed positive costs as much as this many false alarms

    @property
    def miss_cost(self) -> float:
        return 1.0 if self.cost is None else self.cost


class Outcome(NamedTuple):
    """The result of flagging some rows. Counts are by weight, and a row's repeats count as one."""

    caught: float
    missed: float
    false_alarms: float
    cost: float  # a false alarm costs 1

    @property
    def flagged(self) -> float:
        return self.caught + self.false_alarms


@dataclass(frozen=True)
class Decision:
    """What to expect of a policy, from the held-out rows."""

    policy: Policy
    threshold: float  # infinite if no row is worth flagging
    flags: np.ndarray  # whether each held-out entry is flagged
    total_weight: float  # of the held-out rows; without weights, their number
    outcome: Outcome
    cost_standard_error: float | None
    gain_standard_error: float | None
    above_half: Outcome  # of flagging the rows above 0.5
    none: Outcome  # of flagging no row
    all: Outcome  # of flagging every row
    are_probabilities: bool  # False if the risks are only scores that rank the rows
    is_by_weight: bool
    n_positive_rows: int  # not by weight

    @property
    def gain(self) -> float:
        """The cost saved compared with flagging no row or every row, whichever is cheaper."""
        return min(self.none.cost, self.all.cost) - self.outcome.cost

    @property
    def lift(self) -> float | None:
        """The share of positives among the flagged rows, divided by their share among all rows."""
        n_positive = self.all.caught
        if not self.outcome.flagged or not n_positive:
            return None
        share_among_flagged = self.outcome.caught / self.outcome.flagged
        share_among_all = n_positive / self.total_weight
        return share_among_flagged / share_among_all


class Curve(NamedTuple):
    """What each threshold gives, from flagging no row to flagging all. Counts are by weight."""

    thresholds: np.ndarray  # falling, from infinity
    caught: np.ndarray
    false_alarms: np.ndarray

    def costs(self, miss_cost: float) -> np.ndarray:
        n_positive = self.caught[-1]  # the last threshold flags every row
        missed = n_positive - self.caught
        return miss_cost * missed + self.false_alarms


def risks_of(held_out: Predictions) -> np.ndarray:
    """Each entry's probability of the positive class."""
    return held_out.probabilities[:, held_out.positive]


def as_stored(risks: np.ndarray | float) -> np.ndarray:
    """The values rounded as a run stores them: a stored 0.7 must equal a threshold of 0.7."""
    return np.asarray(risks, np.float32)


def curve_of(held_out: Predictions) -> Curve:
    risks = risks_of(held_out)
    is_positive = held_out.actual == held_out.positive
    hits = hits_by_threshold(is_positive, risks, held_out.row_weights)
    falling_risks = np.unique(risks)[::-1]
    return Curve(
        thresholds=np.append(np.inf, falling_risks),
        caught=np.append(0, hits.positives),
        false_alarms=np.append(0, hits.negatives),
    )


def cheapest_threshold(held_out: Predictions, miss_cost: float) -> float:
    """The threshold with the least cost on these rows, about halfway between two of their risks."""
    curve = curve_of(held_out)
    best = int(curve.costs(miss_cost).argmin())
    is_best_to_flag_all = best == len(curve.thresholds) - 1
    if is_best_to_flag_all:
        return 0.0
    next_lower = curve.thresholds[best + 1]
    return _short_number_between(low=next_lower, high=curve.thresholds[best])


def _short_number_between(low: float, high: float) -> float:
    """A number near the middle with few digits, so that it can be printed without rounding."""
    middle = (low + high) / 2
    for digits in THRESHOLD_DIGITS:
        rounded = float(f"{middle:.{digits}g}")
        if as_stored(low) < as_stored(rounded) <= as_stored(high):
            return rounded
    return float(high)


def flags_of_top(risks: np.ndarray, share: float) -> np.ndarray:
    """A mask of the riskiest `share` of the rows (at least one row). Earlier rows win ties."""
    n_flagged = max(1, round(share * len(risks)))
    riskiest = np.argsort(-risks, kind="stable")[:n_flagged]
    flags = np.zeros(len(risks), bool)
    flags[riskiest] = True
    return flags


def flags_at_or_above(risks: np.ndarray, threshold: float) -> np.ndarray:
    """A mask of the flagged risks. Both sides are first rounded as a run stores them."""
    return as_stored(risks) >= as_stored(threshold)


def decide(held_out: Predictions, policy: Policy) -> Decision:
    """The policy's threshold, and its outcome on rows that had no part in choosing it."""
    risks = risks_of(held_out)
    if policy.threshold is not None:
        threshold = policy.threshold
        flags = flags_at_or_above(risks, threshold)
    elif policy.top is not None:
        flags = _flags_of_top_with_fair_ties(risks, policy.top)
        threshold = float(risks[flags].min())
    else:
        threshold = cheapest_threshold(held_out, policy.miss_cost)
        treats_all_rows_alike = threshold in (0, math.inf)
        if treats_all_rows_alike:
            flags = flags_at_or_above(risks, threshold)
        else:
            flags = _flags_chosen_on_other_rows(held_out, policy.miss_cost)
    return _decision(held_out, policy, threshold, flags)


def _decision(
    held_out: Predictions, policy: Policy, threshold: float, flags: np.ndarray
) -> Decision:
    every_row = np.ones(len(flags), bool)
    no_row = ~every_row
    of_none = _outcome(held_out, no_row, policy.miss_cost)
    of_all = _outcome(held_out, every_row, policy.miss_cost)
    baseline_flags = every_row if of_all.cost < of_none.cost else no_row
    costs = _costs(held_out, flags, policy.miss_cost)
    gains = _costs(held_out, baseline_flags, policy.miss_cost) - costs
    positives = held_out.take(held_out.actual == held_out.positive)
    return Decision(
        policy,
        threshold,
        flags,
        total_weight=float(_weights_counting_repeats_once(held_out).sum()),
        outcome=_outcome(held_out, flags, policy.miss_cost),
        cost_standard_error=_standard_error_of_sum(held_out, costs),
        gain_standard_error=_standard_error_of_sum(held_out, gains),
        above_half=_outcome(held_out, risks_of(held_out) > USUAL_THRESHOLD, policy.miss_cost),
        none=of_none,
        all=of_all,
        are_probabilities=held_out.are_probabilities,
        is_by_weight=held_out.weight is not None,
        n_positive_rows=n_distinct_rows(positives),
    )


def _flags_of_top_with_fair_ties(risks: np.ndarray, share: float) -> np.ndarray:
    """As `flags_of_top`, with ties broken at random, since a file may be sorted by its target."""
    order = np.random.default_rng(0).permutation(len(risks))
    flags = np.empty(len(risks), bool)
    flags[order] = flags_of_top(risks[order], share)
    return flags


def _flags_chosen_on_other_rows(held_out: Predictions, miss_cost: float) -> np.ndarray:
    """Cross-validated flags: each part uses the threshold that is cheapest on the other parts."""
    risks = risks_of(held_out)
    flags = np.empty(len(risks), bool)
    for is_in_part in parts_of(held_out):
        threshold = cheapest_threshold(held_out.take(~is_in_part), miss_cost)
        flags[is_in_part] = flags_at_or_above(risks[is_in_part], threshold)
    return flags


def _weights_counting_repeats_once(held_out: Predictions) -> np.ndarray:
    n_entries = len(held_out.row)
    return held_out.row_weights * n_distinct_rows(held_out) / n_entries


def _outcome(held_out: Predictions, flags: np.ndarray, miss_cost: float) -> Outcome:
    weights = _weights_counting_repeats_once(held_out)
    is_positive = held_out.actual == held_out.positive
    caught = float(weights[flags & is_positive].sum())
    missed = float(weights[~flags & is_positive].sum())
    false_alarms = float(weights[flags & ~is_positive].sum())
    return Outcome(caught, missed, false_alarms, cost=miss_cost * missed + false_alarms)


def _costs(held_out: Predictions, flags: np.ndarray, miss_cost: float) -> np.ndarray:
    """What each entry costs: `miss_cost` for a miss, 1 for a false alarm, and else 0."""
    is_positive = held_out.actual == held_out.positive
    costs = np.zeros(len(flags))
    costs[is_positive & ~flags] = miss_cost
    costs[~is_positive & flags] = 1
    return costs


def _standard_error_of_sum(held_out: Predictions, values: np.ndarray) -> float | None:
    """The standard error of the entries' weighted sum; None if there is a single row or group."""
    weights = _weights_counting_repeats_once(held_out)
    deviations = weights * (values - np.average(values, weights=weights))
    # The entries of one row or group are not independent, so they are summed as one unit.
    unit_deviations = np.bincount(units_of(held_out), deviations)
    n_units = len(unit_deviations)
    if n_units < 2:
        return None
    variance_of_sum = np.square(unit_deviations).sum() * n_units / (n_units - 1)
    return math.sqrt(variance_of_sum)
