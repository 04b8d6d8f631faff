"""`reproduce`, on the articles' claims and on a user's own."""

from pathlib import Path

import pytest
from conftest import ROOT, read_json


def test_reproduce_checks_both_articles(cli):
    done = cli("reproduce --json")
    assert done.status == 0
    claims = done.json
    for claim in claims:
        assert claim["verdict"] == claim["expect"]
    differing = [claim["claim"] for claim in claims if claim["verdict"] == "differs"]
    assert differing == ["Final loss, online", "Strongest correlation", "Confusion, % of rows"]

    (mean_accuracy,) = [claim for claim in claims if claim["claim"] == "Mean accuracy"]
    seeds = [read_json(f"runs/{run_id}/config.json")["seed"] for run_id in mean_accuracy["runs"]]
    assert seeds == list(range(20))


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("20.595", "20.595", 0, "1 exact"),  # the example's published value, unchanged
        ("20.595", "20.597", 1, "FAILED"),  # beyond the tolerance of 0.0005
        ("20.595", "[20.595, 1]", 1, "not 2"),  # two published values for a single score
        ("test_mse\n", "best_mse\n", 1, "nothing at"),
        # Every seed gives the same score, so a tolerance of 2 s.d. does not even cover rounding.
        ("tolerance: 0.0005", "tolerance: 2\n    expect: statistical\n    seeds: 3", 1, "FAILED"),
        ("edition:", "editon:", 2, "claim 1: unknown config key"),
        ("boston_regression", "os", 2, "unknown experiment"),
        ("    tolerance: 0.0005\n", "", 2, "lacks tolerance"),
    ],
)
def test_a_users_own_claims_are_checked(cli, old, new, status, said):
    example = (ROOT / "configs/claims_example.yaml").read_text()
    Path("mine.yaml").write_text(example.replace(old, new))
    done = cli("reproduce --claims mine.yaml")
    assert done.status == status
    assert said in done.out + done.err
