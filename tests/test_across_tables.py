"""Comparing several methods over several tables, by Friedman's, Nemenyi's and Wilcoxon's tests.

An array of losses has a row for each table and a column for each method.
"""

import numpy as np
import pandas as pd
import pytest
from conftest import outside_file
from matplotlib.figure import Figure
from scipy import stats

from experiments.analysis.across_tables import compare_methods
from experiments.views import figures
from experiments.views.study_findings import lines_about_tests

METHODS = ["a", "b", "c"]

# The ranks of four variants of C4.5 on 14 tables, from Table 6 of Demšar (2006).
DEMSARS_RANKS = [
    [4, 3, 2, 1],
    [1, 2, 3, 4],
    [4, 1, 2, 3],
    [4, 1, 3, 2],
    [4, 2, 3, 1],
    [1, 2.5, 4, 2.5],
    [3, 2, 4, 1],
    [2.5, 2.5, 4, 1],
    [4, 3, 2, 1],
    [2.5, 2.5, 2.5, 2.5],
    [4, 2.5, 1, 2.5],
    [3, 2, 4, 1],
    [4, 1, 2, 3],
    [3, 1, 4, 2],
]
# By how much Demšar's second variant beats his first on each table. The numbers are made up,
# but have the same signed ranks as in his example of Wilcoxon's test.
LEADS_WITH_DEMSARS_RANKS = [3.5, -7, 9, 12, 5, -3.5, 6, 0, 14, 0, 11, 13, 8, 10]
DEMSARS_WILCOXON_STATISTIC = 12


def assert_demsars_findings(tests):
    """The expected numbers are those that the paper prints."""
    assert list(tests.ranks.values()) == pytest.approx([3.143, 2.000, 2.893, 1.964], abs=1e-3)
    assert tests.friedman.chi2 == pytest.approx(9.28, abs=0.01)
    assert tests.friedman.f == pytest.approx(3.69, abs=0.01)
    assert tests.friedman.significant
    assert tests.critical_difference == pytest.approx(1.25, abs=0.005)


def always_in_order(n_tables):
    """Losses on which a beats b, and b beats c, by a different margin on each table."""
    return np.outer(np.arange(1, n_tables + 1), [1, 2, 3])


def report_lines(losses, methods=METHODS):
    return list(lines_about_tests(compare_methods(losses, methods)))


def test_made_up_scores_with_demsars_ranks_give_his_findings():
    difficulty_of_table = np.arange(14)[:, None]
    # Squaring changes the gaps between the methods, and keeps their order.
    losses = difficulty_of_table + np.square(DEMSARS_RANKS) / 100
    assert_demsars_findings(compare_methods(losses, ["a", "b", "c", "d"]))


def test_made_up_leads_with_demsars_ranks_give_his_wilcoxon_test():
    losses = np.column_stack([LEADS_WITH_DEMSARS_RANKS, np.zeros(14)])
    (pair,) = compare_methods(losses, ["a", "b"]).pairs
    assert pair.t == DEMSARS_WILCOXON_STATISTIC
    assert pair.ahead == "b"
    assert pair.significant


def test_demsars_own_scores_give_his_findings():
    scores = pd.read_csv(outside_file("demsar_table6.csv"), index_col=0)
    # The paper prints this score as equal to another, but ranks it higher.
    scores.loc["voting", "C4.5+cf"] += 1e-4
    losses = -scores.to_numpy()
    tests = compare_methods(losses, list(scores.columns))
    assert_demsars_findings(tests)
    assert tests.pairs[0].t == DEMSARS_WILCOXON_STATISTIC
    assert tests.pairs[0].ahead == "C4.5+m"


def test_demsars_scores_as_printed_have_one_more_tie():
    scores = pd.read_csv(outside_file("demsar_table6.csv"), index_col=0)
    losses = -scores.to_numpy()
    friedman = compare_methods(losses, list(scores.columns)).friedman
    assert friedman.chi2 == pytest.approx(9.857, abs=1e-3)
    assert friedman.f == pytest.approx(3.987, abs=1e-3)


@pytest.fixture
def c_is_far_worse():
    return np.random.default_rng(0).normal(size=(12, 3)) + [0, 0.1, 3]


def test_friedmans_statistic_is_scipys(c_is_far_worse):
    expected = stats.friedmanchisquare(*c_is_far_worse.T).statistic
    assert compare_methods(c_is_far_worse, METHODS).friedman.chi2 == pytest.approx(expected)


def test_a_method_that_loses_everywhere_is_behind_both_others(c_is_far_worse):
    _, a_and_c, b_and_c = compare_methods(c_is_far_worse, METHODS).pairs
    assert (a_and_c.ahead, b_and_c.ahead) == ("a", "b")
    assert a_and_c.significant
    assert b_and_c.significant
    p_of_12_wins_or_12_losses = 2 / 2**12
    # Holm's correction multiplies the smallest p by the number of pairs.
    smallest_adjusted = min(a_and_c.p_adjusted, b_and_c.p_adjusted)
    assert smallest_adjusted == pytest.approx(3 * p_of_12_wins_or_12_losses)


def test_a_pair_is_judged_by_its_corrected_p():
    losses = always_in_order(7).astype(float)
    losses[0] = [1.1, 1.0, 0.9]  # this table reverses the order, with the smallest gaps of all
    tests = compare_methods(losses, METHODS)
    for pair in tests.pairs:
        # Of the 128 ways to sign seven ranks, four are at least this extreme: two in each tail.
        assert pair.p_value == pytest.approx(4 / 128)
        assert not pair.significant
    # Corrected for three pairs, p is 3 × 4 / 128 = 0.094.
    _friedman_line, first_pair_line, *_ = lines_about_tests(tests)
    assert first_pair_line.endswith("p = 0.094: no difference is shown.")


@pytest.mark.parametrize(("n_methods", "fewest_tables"), [(2, 6), (3, 7)])
def test_winning_every_table_is_significant_only_with_enough_tables(n_methods, fewest_tables):
    losses = always_in_order(fewest_tables)[:, :n_methods]
    methods = METHODS[:n_methods]
    assert report_lines(losses, methods)[-1].endswith(" is better.")
    one_table_fewer = losses[:-1]
    assert report_lines(one_table_fewer, methods)[-1] == (
        f"Too few tables for Wilcoxon's test: {fewest_tables - 1}, "
        f"and no difference can show on fewer than {fewest_tables}."
    )


def test_friedmans_p_is_exact_if_all_tables_rank_the_methods_alike():
    # Three methods have six orders, so each of the four later tables has a chance of 1/6 to give
    # the same order as the first.
    friedman = compare_methods(always_in_order(5), METHODS).friedman
    assert friedman.p_value == pytest.approx(1 / 6**4)


def test_four_tables_are_too_few_for_friedmans_test():
    assert not compare_methods(always_in_order(4), METHODS).friedman.significant
    assert report_lines(always_in_order(4))[0].startswith("Too few tables for Friedman")


def test_friedmans_line_gives_the_f_statistic_beside_its_p_value():
    line, *_ = report_lines(np.array(DEMSARS_RANKS), ["a", "b", "c", "d"])
    assert "F(3, 39) = 3.69, p = 0.02" in line  # as in Demšar's text


def test_friedmans_line_gives_no_statistic_beside_an_exact_p_value():
    line, *_ = report_lines(always_in_order(5))
    assert "each ranks the methods in the same order, exact p = 0.00077" in line  # 1 / 6**4


@pytest.fixture
def bars_in_diagram(monkeypatch):
    """A function that returns how many methods each bar joins in the critical difference chart."""

    def bars(losses):
        axes = Figure().subplots()
        monkeypatch.setattr(figures, "chart", lambda draw, *labels: draw(axes))
        n_methods = losses.shape[1]
        tests = compare_methods(losses, list("abcdefgh")[:n_methods])
        figures.critical_difference(tests)
        thick_lines = [line for line in axes.lines if line.get_linewidth() == 4]  # the bars
        counts = []
        for line in thick_lines:
            left, right = line.get_xdata()
            counts.append(sum(left < rank < right for rank in tests.ranks.values()))
        return counts

    return bars


def test_the_diagram_separates_methods_once_friedmans_test_is_significant(bars_in_diagram):
    # One bar joins a and b, and another joins b and c.
    assert bars_in_diagram(always_in_order(5)) == [2, 2]


def test_the_diagram_joins_all_methods_on_too_few_tables(bars_in_diagram):
    assert bars_in_diagram(always_in_order(4)) == [3]


def test_the_diagram_joins_all_methods_if_only_nemenyis_test_finds_a_difference(bars_in_diagram):
    # Method a is first and h is last on all tables but one. The six others alternate their order.
    losses = np.array(
        [
            [1, 2, 3, 4, 5, 6, 7, 8],
            [1, 7, 6, 5, 4, 3, 2, 8],
            [1, 2, 3, 4, 5, 6, 7, 8],
            [1, 7, 6, 5, 4, 3, 2, 8],
            [8, 2, 3, 4, 5, 6, 7, 1],
            [1, 7, 6, 5, 4, 3, 2, 8],
        ]
    )
    tests = compare_methods(losses, list("abcdefgh"))
    assert tests.ranks["h"] - tests.ranks["a"] > tests.critical_difference
    assert bars_in_diagram(losses) == [8]
