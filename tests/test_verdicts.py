"""Judging claims and ranking settings, from made-up results."""

from pathlib import Path

import numpy as np
import pytest

from experiments.analysis.ranking import Outcome, rank
from experiments.checking.claims import Claim
from experiments.checking.verdicts import judge
from experiments.store.folders import FolderRecord

SKEWED = [1.0, 2.0, 6.0]


def verdict(values, published, tolerance=0, expect="exact", status="COMPLETED"):
    run = {"status": status, "experiment": {"name": "mine"}}
    records = [FolderRecord(i, run, {}, {"value": value}, Path()) for i, value in enumerate(values)]
    return judge(
        Claim("paper", "it", "mine", published, "info/value", tolerance, "why", expect), records
    )


def test_a_statistical_claim_needs_every_value_within_its_standard_deviations():
    held, failed = (
        verdict(SKEWED, published, 1, "statistical") for published in ([0.5, 5.5], [3, 5.7])
    )
    assert (held.ours, held.sd) == pytest.approx((np.mean(SKEWED), np.std(SKEWED, ddof=1)))
    assert (held.verdict, failed.verdict) == (
        "statistical",
        "FAILED",
    ) and "1 standard deviations" in failed.reason
    assert held.side_by_side() == [("0.5 to 5.5", "3 ± 2.6")]


@pytest.mark.parametrize(
    ("values", "published", "status", "said"),
    [
        (["a", "b"], "a", "COMPLETED", "why"),
        ([[1, None]], [1, 2], "COMPLETED", "does not hold numbers"),
        ([[1, 3]], [1, 2], "COMPLETED", "Expected within 0"),
        ([1], 1, "FAILED", "run 0 failed"),
    ],
)
def test_claims_that_fail(values, published, status, said):
    judged = verdict(values, published, status=status)
    assert judged.verdict == "FAILED" and said in judged.reason


def test_a_text_that_holds():
    assert verdict(["a", "a"], "a").verdict == "exact"


def test_our_value_is_shown_with_a_digit_more():
    assert verdict([[1.23456, 2]], [1.23, 2]).side_by_side() == [
        ("1.23", "1.235"),
        ("2.0", "2.000"),
    ]
    assert verdict([1.234567e-9], 1e-9).side_by_side() == [("1e-09", "1.23457e-09")]
    assert verdict(["b"], "a").side_by_side() == [("a", "b")]


def test_settings_rank_by_their_mean():
    losses = {
        "skewed": SKEWED,
        "steady": [2.5] * 3,
        "perfect": [0.0] * 3,
        "good": [0.5] * 3,
        "flaky": [0.1, None],
    }
    (ranking,) = rank(
        Outcome({"is": name}, 1, "loss", loss, loss, None, "")
        for name, each in losses.items()
        for loss in each
    )
    assert [row["parameters"]["is"] for row in ranking] == [
        "perfect",
        "good",
        "steady",
        "skewed",
        "flaky",
    ]
    assert [(row["mean"], row["sd"]) for row in ranking[::3]] == [
        (0, 0),
        pytest.approx((3, np.std(SKEWED, ddof=1))),
    ]
