"""The mean, interquartile mean (IQM) and probability of improvement, against rliable and SciPy."""

import math

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, read_json
from scipy import stats

from experiments.analysis.aggregates import aggregate, improvements

# Made-up scores of two methods, with a row for each task and a number for each run.
A = [
    [0.62, 0.71, 0.55, 0.68, 0.90, 0.64],
    [0.12, 0.30, 0.25, 0.18, 0.22, 0.41],
    [1.4, 0.95, 1.1, 2.3, 1.25, 1.1],
]
B = [[0.58, 0.62, 0.49, 0.66], [0.33, 0.25, 0.10, 0.15], [0.8, 1.1, 0.7, 1.3]]


def diamond_agent_scores():
    """The DIAMOND agent's scores in each Atari game, where random play is 0 and a human is 1."""
    returns = read_json(ROOT / "configs/atari100k/DIAMOND.json")
    games = pd.read_csv(ROOT / "configs/atari100k/random_human.csv")
    scores = []
    for game, random_play, human_play in games.itertuples(index=False):
        gain_over_random = np.array(returns[game]) - random_play
        scores.append(gain_over_random / (human_play - random_play))
    return scores


def assert_agrees(estimate, value, low, high):
    """We and rliable both draw at random, so an interval's end may be off by 4% of its width."""
    assert estimate.value == pytest.approx(value, abs=1e-10)
    tolerance = 0.04 * (high - low)
    assert [estimate.low, estimate.high] == pytest.approx([low, high], abs=tolerance)


# From rliable 1.2.0: `get_interval_estimates` of `aggregate_mean` and `aggregate_iqm`, with
# 50,000 draws. Each triple is the value, and the low and high ends of its interval.
@pytest.mark.parametrize(
    ("runs", "mean", "iqm"),
    [
        (diamond_agent_scores(), (1.4590236576, 1.3578, 1.5675), (0.6407874597, 0.5779, 0.7082)),
        (A, (0.76, 0.6561, 0.8983), (0.686, 0.626, 0.754)),
        (B, (0.59, 0.5075, 0.6767), (0.5633333333, 0.5133, 0.6367)),
    ],
)
def test_the_mean_and_the_iqm_match_rliable(runs, mean, iqm):
    found = aggregate(runs)
    assert_agrees(found.mean, *mean)
    assert_agrees(found.iqm, *iqm)


def test_the_probability_of_improvement_matches_rliable():
    # From rliable 1.2.0's `probability_of_improvement`, with 5,000 draws.
    a_over_b = improvements({"a": A, "b": B})["a", "b"]
    assert_agrees(a_over_b, value=0.7083333333, low=0.5069, high=0.8958)


@pytest.mark.parametrize("n_runs", [1, 2, 3, 4, 7])
def test_the_iqm_is_scipys_trimmed_mean(n_runs):
    runs = np.random.default_rng(0).lognormal(size=(3, n_runs))
    assert aggregate(runs).iqm.value == pytest.approx(stats.trim_mean(runs, 0.25, axis=None))


def test_the_probability_of_improvement_matches_mann_whitney_with_unequal_run_counts():
    uneven = [B[0][:2], B[1], B[2][:3]]
    shares_won = []
    for a_runs, b_runs in zip(A, uneven, strict=True):
        n_pairs_won = stats.mannwhitneyu(a_runs, b_runs).statistic
        n_pairs = len(a_runs) * len(b_runs)
        shares_won.append(n_pairs_won / n_pairs)
    a_over_b = improvements({"a": A, "b": uneven})["a", "b"]
    assert a_over_b.value == pytest.approx(np.mean(shares_won))


def test_more_runs_give_a_task_no_more_weight():
    with_repeated_runs = [B[0], B[1], [*B[2], *B[2]]]
    found = aggregate(with_repeated_runs)
    assert found.mean.value == pytest.approx(np.mean(B))
    assert found.iqm.value == pytest.approx(stats.trim_mean(B, 0.25, axis=None))


def test_the_interval_does_not_depend_on_the_order_of_the_runs():
    backwards = [runs[::-1] for runs in A[::-1]]
    assert aggregate(backwards) == aggregate(A)


def test_a_diverged_run_is_trimmed_like_any_very_bad_one():
    diverged = aggregate([[-math.inf, *A[0]], A[1], A[2]])
    very_bad = aggregate([[-1000, *A[0]], A[1], A[2]])
    assert diverged.iqm.value == very_bad.iqm.value
    assert diverged.mean.value is None
