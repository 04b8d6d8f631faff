"""How well probabilities match what happened: of the rows given 0.7, were 70% positive?"""

import math
from enum import Enum
from typing import NamedTuple

import numpy as np

from experiments.analysis.decisions.parts import n_distinct_rows, units_of
from experiments.store.predictions import Predictions

N_BINS = 10
CHANCE_STANDARD_DEVIATIONS = 2  # a gap counts only if it is this far above what chance would give
# A gap between probability and observed share is negligible if it is within two limits: a fixed
# one, and a fraction of the rate of the rarer outcome.
NEGLIGIBLE_GAP = 0.025
NEGLIGIBLE_FRACTION = 0.1
# The bins' gaps point one way if their signed sum is at least this share of their total size.
ONE_SIDED_SHARE = 2 / 3


class Fault(Enum):
    NONE_SEEN = "none_seen"  # the gap is no more than chance would give
    NEGLIGIBLE = "negligible"
    TOO_HIGH = "too_high"
    TOO_LOW = "too_low"
    TOO_SURE = "too_sure"
    TOO_CAUTIOUS = "too_cautious"
    MIXED = "mixed"


class Bins(NamedTuple):
    """The rows in ten equal ranges of probability. Empty bins are left out."""

    probability: np.ndarray  # each bin's mean predicted probability
    observed: np.ndarray  # the share of the bin's rows that have the class being judged
    share: np.ndarray  # the bin's share of all rows, by weight
    chance_variance: np.ndarray  # of `observed`, if the probabilities were right


class Calibration(NamedTuple):
    fault: Fault
    gap: float  # between probability and observed share, as a mean over the rows
    gap_by_chance: float  # the gap to expect on this many rows if the probabilities were right
    # The bin that adds most to the gap.
    worst_probability: float
    worst_observed: float

    @property
    def needs_correcting(self) -> bool:
        return self.fault not in (Fault.NONE_SEEN, Fault.NEGLIGIBLE)


def calibration_of(held_out: Predictions) -> Calibration:
    """How well calibrated the predictions are.

    With two classes, the positive class is judged. With more, each row's likeliest class is.
    """
    bins = _bins_of(held_out)
    gaps = bins.share * (bins.probability - bins.observed)
    gap = float(np.abs(gaps).sum())
    # If the probabilities were right, a bin's gap would be normal with a standard deviation sigma.
    # Its absolute value would have the mean sqrt(2 / pi) sigma and variance (1 - 2 / pi) sigma².
    sigmas = bins.share * np.sqrt(bins.chance_variance)
    gap_by_chance = math.sqrt(2 / math.pi) * float(sigmas.sum())
    variance_by_chance = (1 - 2 / math.pi) * np.square(sigmas).sum()
    spread_by_chance = math.sqrt(variance_by_chance)

    base_rate = float(bins.share @ bins.observed)
    rarer_outcome_rate = min(base_rate, 1 - base_rate)
    negligible_gap = min(NEGLIGIBLE_GAP, NEGLIGIBLE_FRACTION * rarer_outcome_rate)
    if gap <= gap_by_chance + CHANCE_STANDARD_DEVIATIONS * spread_by_chance:
        fault = Fault.NONE_SEEN
    elif gap <= negligible_gap:
        fault = Fault.NEGLIGIBLE
    else:
        fault = _fault_of(gaps, is_above_base_rate=bins.probability > base_rate)
    worst = np.abs(gaps).argmax()
    worst_probability = float(bins.probability[worst])
    return Calibration(fault, gap, gap_by_chance, worst_probability, float(bins.observed[worst]))


def _fault_of(gaps: np.ndarray, is_above_base_rate: np.ndarray) -> Fault:
    """The way that the gaps point. A gap is positive where the probability is too high."""
    required_net_gap = ONE_SIDED_SHARE * np.abs(gaps).sum()
    upward = gaps.sum()
    outward = np.where(is_above_base_rate, gaps, -gaps).sum()  # away from the base rate
    if abs(upward) >= required_net_gap:
        return Fault.TOO_HIGH if upward > 0 else Fault.TOO_LOW
    if abs(outward) >= required_net_gap:
        return Fault.TOO_SURE if outward > 0 else Fault.TOO_CAUTIOUS
    return Fault.MIXED


def bin_numbers(probabilities: np.ndarray) -> np.ndarray:
    last_bin = N_BINS - 1  # which also takes a probability of exactly 1
    return np.minimum(probabilities * N_BINS, last_bin).astype(int)


def _bins_of(held_out: Predictions) -> Bins:
    if held_out.n_classes == 2:
        probabilities = held_out.probabilities[:, held_out.positive]
        came_true = held_out.actual == held_out.positive
    else:
        probabilities = held_out.probabilities.max(axis=1)
        came_true = held_out.actual == held_out.probabilities.argmax(axis=1)
    weights = held_out.row_weights / held_out.row_weights.sum()
    # Renumber the bins from 0, leaving out the empty ones.
    _, bin_of_row = np.unique(bin_numbers(probabilities), return_inverse=True)

    shares = np.bincount(bin_of_row, weights)
    # Repeated cross-validation predicts each row several times. That adds no evidence, so it must
    # not shrink the variance.
    predictions_per_row = len(weights) / n_distinct_rows(held_out)
    variances = np.square(weights) * probabilities * (1 - probabilities) * predictions_per_row
    bin_variances = np.bincount(bin_of_row, variances)
    has_groups = len(held_out.group) > 0
    if has_groups:
        by_groups = _variances_over_groups(held_out, bin_of_row, came_true - probabilities, weights)
        bin_variances = np.maximum(bin_variances, by_groups)
    return Bins(
        probability=np.bincount(bin_of_row, weights * probabilities) / shares,
        observed=np.bincount(bin_of_row, weights * came_true) / shares,
        share=shares,
        chance_variance=bin_variances / np.square(shares),
    )


def _variances_over_groups(
    held_out: Predictions, bin_of_row: np.ndarray, errors: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The variance of each bin's weighted sum of errors, where a group's rows may err together."""
    groups = units_of(held_out)
    mean_errors = np.bincount(bin_of_row, weights * errors) / np.bincount(bin_of_row, weights)
    weighted_deviations = weights * (errors - mean_errors[bin_of_row])
    n_groups = groups.max() + 1
    n_bins = len(mean_errors)
    sums = np.zeros((n_groups, n_bins))
    np.add.at(sums, (groups, bin_of_row), weighted_deviations)
    return np.square(sums).sum(axis=0)
