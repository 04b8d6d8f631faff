"""Whether a difference between scores, over folds or over seeds, is more than chance."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

LEVEL = 0.05  # a difference whose p-value is below this is called real
POWER = 0.8  # `samples_needed` aims for this chance of finding a true difference
ROUNDING = 1e-12  # a relative difference below this is floating-point noise


@dataclass(frozen=True)
class TTest:
    difference: float
    low: float  # `low` and `high` are the ends of the difference's 95% confidence interval
    high: float
    t: float | None  # None if the difference is zero in every fold
    p_value: float


NO_DIFFERENCE = TTest(0.0, low=0.0, high=0.0, t=None, p_value=1.0)


def has_spread(differences: Sequence[float], resolution: float = 0) -> bool:
    """Whether the differences vary by more than `resolution`, and by more than their rounding."""
    largest = max(abs(difference) for difference in differences)
    rounding = ROUNDING * largest
    spread = max(differences) - min(differences)
    return spread > max(resolution, rounding)


def corrected_standard_error(
    differences: Sequence[float], test_to_train: float, most_folds: float = math.inf
) -> float:
    """The standard error of the mean of two or more folds' differences, by Nadeau and Bengio.

    Folds share training rows, so their scores vary less than independent ones would, and the plain
    t-test finds differences that are not there. The correction adds `test_to_train`, the ratio of
    test rows to training rows, to the usual 1 / n_folds, where n_folds is at most `most_folds`.
    """
    n_folds = min(len(differences), most_folds)
    variance = statistics.variance(differences)
    return math.sqrt(variance * (1 / n_folds + test_to_train))


def corrected_t_test(
    differences: Sequence[float], test_to_train: float, n_groups: float | None = None
) -> TTest:
    """Nadeau and Bengio's corrected resampled t-test, two-sided. The differences must vary.

    If the folds are made of `n_groups` groups, repeating the cross-validation only tests the same
    groups again. So the degrees of freedom are at most `n_groups - 1`, and the standard error
    counts at most as many folds as it takes to test every group once.
    """
    degrees_of_freedom: float = len(differences) - 1
    most_folds = math.inf
    if n_groups is not None:
        degrees_of_freedom = min(degrees_of_freedom, n_groups - 1)
        most_folds = 1 + 1 / test_to_train  # (test rows + training rows) / test rows
    mean = statistics.fmean(differences)
    standard_error = corrected_standard_error(differences, test_to_train, most_folds)
    return _t_test(mean, standard_error, degrees_of_freedom)


def welch_test(before: Sequence[float], after: Sequence[float]) -> TTest:
    """Welch's t-test, two-sided, of the mean of `after` minus that of `before`.

    Each sample needs two or more values, and the values of at least one sample must vary.
    """
    samples = (before, after)
    # Use standard deviations and `hypot`, because the variance of a diverging loss can overflow.
    sample_errors = [statistics.stdev(sample) / math.sqrt(len(sample)) for sample in samples]
    standard_error = math.hypot(*sample_errors)
    # Welch and Satterthwaite's approximation, from each sample's share of the variance.
    inverse_degrees = 0.0
    for sample, error in zip(samples, sample_errors, strict=True):
        share = (error / standard_error) ** 2
        inverse_degrees += share**2 / (len(sample) - 1)
    difference = statistics.fmean(after) - statistics.fmean(before)
    return _t_test(difference, standard_error, 1 / inverse_degrees)


def samples_needed(before: Sequence[float], after: Sequence[float], level: float) -> float:
    """About how many values each sample needs for a test at `level` to tell their means apart.

    If the observed difference is the true one, a test on that many values finds it with
    probability POWER. This is the normal approximation, with Guenther's correction for the t-test.
    """
    difference = statistics.fmean(after) - statistics.fmean(before)
    if difference == 0:
        return math.inf
    normal = statistics.NormalDist()
    critical_z = normal.inv_cdf(1 - level / 2)
    sd_of_difference = math.hypot(statistics.stdev(before), statistics.stdev(after))
    power_z = normal.inv_cdf(POWER)
    root_of_n = (critical_z + power_z) * sd_of_difference / difference
    guenther_correction = critical_z**2 / 4
    return math.ceil(root_of_n**2 + guenther_correction)


def _t_test(mean: float, standard_error: float, degrees_of_freedom: float) -> TTest:
    from scipy import special  # imported late, since it is slow to load

    margin = critical_t(degrees_of_freedom) * standard_error
    t = mean / standard_error
    one_tail = special.stdtr(degrees_of_freedom, -abs(t))  # the t distribution's CDF
    p_value = 2 * float(one_tail)
    return TTest(mean, low=mean - margin, high=mean + margin, t=t, p_value=p_value)


def critical_t(degrees_of_freedom: float) -> float:
    """The half-width of a 95% interval, in standard errors."""
    from scipy import special  # imported late, since it is slow to load

    return float(special.stdtrit(degrees_of_freedom, 1 - LEVEL / 2))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given.

    If the differences with an adjusted p-value under 0.05 are called real, the chance of even one
    false call is at most 5%.
    """
    smallest_first = sorted(range(len(p_values)), key=lambda position: p_values[position])
    adjusted = [1.0] * len(p_values)
    highest = 0.0  # a running maximum, so that adjusting never reverses the order of two p-values
    for n_smaller, position in enumerate(smallest_first):
        n_left = len(p_values) - n_smaller
        highest = max(highest, n_left * p_values[position])
        adjusted[position] = min(1.0, highest)
    return adjusted
