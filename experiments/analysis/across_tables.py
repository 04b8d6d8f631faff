"""Methods compared over several tables, as Demšar (2006) advises.

A loss is a method's score on a table, signed so that lower is better.
A lead is how far one method's loss is below another's on the same table.
"""

import math
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
from scipy import stats

from mlcore.significance import LEVEL, holm

FEWEST_FOR_FRIEDMAN = 5  # tables; with fewer, the p-value of Friedman's test is too rough
# Numbers that differ only by rounding must count as ties, so only this many digits are compared.
# A lead has fewer reliable digits than a loss, since subtraction cancels the first digits.
_DIGITS_OF_A_LOSS = 12
_DIGITS_OF_A_LEAD = 8


@dataclass(frozen=True)
class FriedmanTest:
    chi2: float
    f: float | None  # Iman and Davenport's F statistic; None if all tables rank the methods alike
    p_value: float
    significant: bool


@dataclass(frozen=True)
class WilcoxonTest:
    methods: list[str]  # the two that are compared
    ahead: str | None  # the better method, judged by the signed ranks of its leads; None for a tie
    t: float | None  # the statistic; None if the two are equal on every table
    p_value: float
    p_adjusted: float = 1.0  # by Holm's correction, over all pairs

    @property
    def significant(self) -> bool:
        return self.p_adjusted < LEVEL


@dataclass(frozen=True)
class MethodTests:
    """The methods' ranks and tests. They are empty with fewer than two methods, or no table."""

    n_tables: int
    ranks: dict[str, float] = field(default_factory=dict)  # each method's mean rank; 1 is best
    critical_difference: float | None = None  # Nemenyi's, between mean ranks
    friedman: FriedmanTest | None = None
    # A test for each pair of methods; empty if the tables' scores are not on one scale.
    pairs: list[WilcoxonTest] = field(default_factory=list)
    noun: str = "table"  # or "task": what the user calls the tables

    @property
    def has_friedman(self) -> bool:
        """Whether there are enough methods and tables to go by Friedman's test."""
        return self.friedman is not None and self.n_tables >= FEWEST_FOR_FRIEDMAN

    @property
    def significant_rank_gap(self) -> float | None:
        """The smallest gap in mean rank that is significant by Nemenyi's test.

        None unless Friedman's test is significant, since Nemenyi's test may only be used to locate
        a difference that Friedman's test has shown.
        """
        if self.friedman and self.friedman.significant:
            return self.critical_difference
        return None

    @property
    def fewest_for_wilcoxon(self) -> int:
        """The fewest tables on which any pair can be significant.

        A method that wins on all n tables has p = 2 / 2^n. Holm's correction multiplies that
        p-value by the number of pairs.
        """
        n_where_p_equals_level = math.log2(2 * len(self.pairs) / LEVEL)
        return math.floor(n_where_p_equals_level) + 1


def compare_methods(
    losses: np.ndarray, methods: list[str], are_losses_comparable: bool = True
) -> MethodTests:
    """The methods' ranks and tests, from `losses` as (n_tables, n_methods), with lower better.

    The loss of a method that diverged is infinite. `are_losses_comparable` says whether all tables'
    losses are on one scale, which Wilcoxon's tests need.
    """
    n_tables, n_methods = losses.shape
    if n_tables == 0 or n_methods < 2:
        return MethodTests(n_tables)
    ranks = stats.rankdata(losses, axis=1).mean(axis=0)
    critical_difference = None
    friedman = None
    if n_tables > 1:
        critical_difference = _nemenyi(n_tables, n_methods)
        if n_methods > 2:
            friedman = _friedman(ranks, n_tables)
    pairs = _wilcoxon_tests(losses, methods) if are_losses_comparable else []
    return MethodTests(
        n_tables,
        ranks=dict(zip(methods, ranks.tolist(), strict=True)),
        critical_difference=critical_difference,
        friedman=friedman,
        pairs=pairs,
    )


def without_rounding_noise(loss: float) -> float:
    return _rounded(loss, _DIGITS_OF_A_LOSS)


def _rounded(value: float, n_digits: int) -> float:
    return float(f"{value:.{n_digits}g}")


def _nemenyi(n_tables: int, n_methods: int) -> float:
    """The least difference between two mean ranks that is significant."""
    critical_value = stats.studentized_range.ppf(1 - LEVEL, n_methods, np.inf) / math.sqrt(2)
    standard_error = math.sqrt(n_methods * (n_methods + 1) / (6 * n_tables))
    return float(critical_value * standard_error)


def _friedman(mean_ranks: np.ndarray, n_tables: int) -> FriedmanTest:
    """The test with no correction for ties, and with Iman and Davenport's F for its p-value."""
    n_methods = len(mean_ranks)
    expected_rank = (n_methods + 1) / 2
    sum_of_squares = np.square(mean_ranks - expected_rank).sum()
    chi2 = float(12 * n_tables / (n_methods * (n_methods + 1)) * sum_of_squares)
    degrees_of_freedom = n_methods - 1
    highest_chi2 = n_tables * degrees_of_freedom
    if math.isclose(chi2, highest_chi2):
        # All tables rank the methods alike, which makes F infinite. The p-value is then the exact
        # chance that every other table repeats the first table's order.
        f = None
        n_orders = float(math.factorial(n_methods))
        n_other_tables = n_tables - 1
        p_value = n_orders ** (-n_other_tables)
    else:
        f = (n_tables - 1) * chi2 / (highest_chi2 - chi2)
        error_degrees_of_freedom = degrees_of_freedom * (n_tables - 1)
        p_value = float(stats.f.sf(f, degrees_of_freedom, error_degrees_of_freedom))
    significant = p_value < LEVEL and n_tables >= FEWEST_FOR_FRIEDMAN
    return FriedmanTest(chi2, f, p_value, significant)


def _wilcoxon_tests(losses: np.ndarray, methods: list[str]) -> list[WilcoxonTest]:
    tests = []
    for a, b in combinations(range(len(methods)), 2):
        leads_of_a = _leads(losses[:, a], losses[:, b])
        tests.append(_wilcoxon(methods[a], methods[b], leads_of_a))
    adjusted = holm([test.p_value for test in tests])
    return [replace(test, p_adjusted=p) for test, p in zip(tests, adjusted, strict=True)]


def _leads(losses: np.ndarray, other_losses: np.ndarray) -> np.ndarray:
    """How far `losses` is below `other_losses` on each table.

    A lead over a method that diverged would be infinite. It is cut to a finite number that is
    larger than any other lead.
    """
    leads = np.zeros(len(losses))
    is_unequal = losses != other_losses  # if both methods diverged, inf - inf would be NaN
    np.subtract(other_losses, losses, out=leads, where=is_unequal)
    finite_leads = leads[np.isfinite(leads)]
    cap = 2 * abs(finite_leads).max(initial=1)
    return leads.clip(-cap, cap)


def _wilcoxon(first: str, second: str, leads_of_first: np.ndarray) -> WilcoxonTest:
    leads = np.array([_rounded(lead, _DIGITS_OF_A_LEAD) for lead in leads_of_first])
    if not leads.any():
        return WilcoxonTest([first, second], ahead=None, t=None, p_value=1.0)
    signed_ranks = np.sign(leads) * stats.rankdata(abs(leads))
    if signed_ranks.sum() > 0:
        ahead = first
    elif signed_ranks.sum() < 0:
        ahead = second
    else:
        ahead = None
    test = stats.wilcoxon(leads, zero_method="zsplit")
    return WilcoxonTest([first, second], ahead, float(test.statistic), float(test.pvalue))
