"""Judging claims, from made-up results."""

from pathlib import Path

import numpy as np
import pytest

from experiments.checking.claim_verdicts import judge_claim
from experiments.checking.claims import Claim, read_claims
from experiments.store.folders import FolderRecord
from experiments.views.claims import reason_for, side_by_side

SKEWED = [1.0, 2.0, 6.0]  # with mean 3 and standard deviation 2.6
REASON_IN_CLAIM = "why"


def judged(values, published, tolerance=0, expect="exact", status="COMPLETED"):
    """The verdict on a claim of the `published` value, from one run for each of `values`."""
    run = {"status": status, "experiment": {"name": "mine"}}
    records = [
        FolderRecord(run_id, run, config={}, info={"value": value}, store=Path())
        for run_id, value in enumerate(values)
    ]
    claim = Claim(
        source="paper",
        claim="it",
        experiment="mine",
        published=published,
        path="info/value",
        tolerance=tolerance,
        reason=REASON_IN_CLAIM,
        expect=expect,
    )
    return judge_claim(claim, records)


def test_a_statistical_claim_holds_within_its_standard_deviations():
    verdict = judged(SKEWED, published=[0.5, 5.5], tolerance=1, expect="statistical")
    assert verdict.finding == "statistical"
    assert verdict.ours == pytest.approx(np.mean(SKEWED))
    assert verdict.sd == pytest.approx(np.std(SKEWED, ddof=1))
    assert side_by_side(verdict) == [("0.5 to 5.5", "3 ± 2.6")]


def test_a_statistical_claim_fails_if_any_published_value_is_too_far():
    too_far = 5.7  # more than 3 + 2.6
    verdict = judged(SKEWED, published=[3, too_far], tolerance=1, expect="statistical")
    assert verdict.finding == "FAILED"
    assert "1 standard deviations" in reason_for(verdict)


@pytest.mark.parametrize(
    ("values", "published", "status", "said"),
    [
        (["a", "b"], "a", "COMPLETED", REASON_IN_CLAIM),
        ([[1, None]], [1, 2], "COMPLETED", "does not hold numbers"),
        ([[1, 2, 3]], [1, 2], "COMPLETED", "holds 3 numbers, not 2"),
        ([[1, 3]], [1, 2], "COMPLETED", "Expected within 0"),
        ([1], 1, "FAILED", "run 0 failed"),
    ],
)
def test_a_claim_that_fails_says_why(values, published, status, said):
    verdict = judged(values, published, status=status)
    assert verdict.finding == "FAILED"
    assert said in reason_for(verdict)


def test_a_claim_of_a_string_holds_if_every_run_gives_that_string():
    assert judged(["a", "a"], published="a").finding == "exact"


@pytest.mark.parametrize(("ours", "finding"), [(1.234, "exact"), (1.236, "within")])
def test_a_claim_is_exact_only_if_our_value_rounds_to_the_published_one(ours, finding):
    assert judged([ours], published=1.23, tolerance=1).finding == finding


@pytest.mark.parametrize("suffix", ["yaml", "json"])
@pytest.mark.parametrize(
    ("written", "ours", "finding"),
    [
        ("0.90", 0.86, "within"),
        ("0.90", 0.896, "exact"),
        ("0.9", 0.86, "exact"),
        ("9.00e-1", 0.896, "within"),  # this is 0.900, with three decimals
        ("[0.5, 0.90]", [0.5, 0.86], "within"),
    ],
)
def test_trailing_zeros_are_digits_too(suffix, written, ours, finding):
    # `json.dumps` would drop trailing zeros, so the JSON is built as text. It is also valid YAML.
    others = '"source": "s", "claim": "c", "experiment": "e", "path": "p", "reason": "r"'
    fields = f'"published": {written}, "tolerance": 0.1, {others}'
    path = Path(f"claims.{suffix}")
    path.write_text('{"claims": [{' + fields + "}]}")
    (claim,) = read_claims(path)
    verdict = judged([ours], claim.published, tolerance=0.1)
    assert verdict.finding == finding
    values_as_written = written.strip("[]").split(", ")
    assert [line.published for line in side_by_side(verdict)] == values_as_written


# Each pair in `shown` is a published value, and then ours.
@pytest.mark.parametrize(
    ("ours", "published", "shown"),
    [
        ([1.23456, 2], [1.23, 2], [("1.23", "1.235"), ("2", "2.000")]),
        (1.234567e-9, 1e-9, [("1e-09", "1.23457e-09")]),
        ("b", "a", [("a", "b")]),
    ],
)
def test_our_value_is_shown_with_more_digits_than_the_published_one(ours, published, shown):
    assert side_by_side(judged([ours], published)) == shown
