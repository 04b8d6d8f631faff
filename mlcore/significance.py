"""Whether a difference between cross-validated scores is more than chance."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

LEVEL = 0.05  # a difference whose p-value is below this is called real


@dataclass(frozen=True)
class PairedTest:
    difference: float
    low: float  # the 95% interval
    high: float
    t: float | None  # None if the difference is the same in every fold
    p_value: float


def corrected_standard_error(differences: Sequence[float], test_to_train: float) -> float:
    """The standard error of the mean of two or more folds' differences, by Nadeau and Bengio.

    Folds share training rows, so their scores vary less than independent ones would, and the plain
    t-test finds differences that are not there. The correction adds `test_to_train`, the ratio of
    test rows to training rows, to the usual 1 / n_folds.
    """
    variance = statistics.variance(differences)
    return math.sqrt(variance * (1 / len(differences) + test_to_train))


def corrected_t_test(differences: Sequence[float], test_to_train: float) -> PairedTest:
    """Nadeau and Bengio's corrected resampled t-test, two-sided."""
    from scipy import special  # here, so that a run does not wait for it

    mean = statistics.fmean(differences)
    standard_error = corrected_standard_error(differences, test_to_train)
    if standard_error == 0:
        p_value = 1.0 if mean == 0 else 0.0
        return PairedTest(mean, low=mean, high=mean, t=None, p_value=p_value)
    degrees_of_freedom = len(differences) - 1
    critical_t = float(special.stdtrit(degrees_of_freedom, 1 - LEVEL / 2))
    margin = critical_t * standard_error
    t = mean / standard_error
    p_value = 2 * float(special.stdtr(degrees_of_freedom, -abs(t)))
    return PairedTest(mean, low=mean - margin, high=mean + margin, t=t, p_value=p_value)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given.

    If the differences with an adjusted p-value under 0.05 are called real, the chance of even one
    false call is at most 5%.
    """
    smallest_first = sorted(range(len(p_values)), key=lambda position: p_values[position])
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for n_smaller, position in enumerate(smallest_first):
        n_left = len(p_values) - n_smaller
        highest = max(highest, n_left * p_values[position])
        adjusted[position] = min(1.0, highest)
    return adjusted
