"""`reproduce`, on the articles' claims and on a user's own."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import yaml
from conftest import ROOT, read_json, run_script
from scipy.stats import multivariate_normal

from configs.breiman2001.distributions import DISTRIBUTIONS

BREIMAN = ROOT / "configs/breiman2001"

# Two unit vectors in the 20 dimensions of Breiman's synthetic problems.
DIAGONAL = np.ones(20) / math.sqrt(20)
ALTERNATING = DIAGONAL * np.tile([1, -1], 10)


class Normal(NamedTuple):
    mean: np.ndarray
    variance: float = 1


# For each problem and each of its two classes, the normals that its rows are drawn from.
# A class with two normals draws from each equally often.
NORMALS = {
    "twonorm": {1: [Normal(2 * DIAGONAL)], 2: [Normal(-2 * DIAGONAL)]},
    "threenorm": {1: [Normal(2 * DIAGONAL), Normal(-2 * DIAGONAL)], 2: [Normal(2 * ALTERNATING)]},
    "ringnorm": {1: [Normal(np.zeros(20), variance=4)], 2: [Normal(DIAGONAL)]},
}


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
        # A statistical claim's tolerance is in standard deviations over the seeds. Here every seed
        # gives the same score, so even the rounding of the published value fails the claim.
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


def density(X, normals):
    densities = [multivariate_normal(mean, variance).pdf(X) for mean, variance in normals]
    return np.mean(densities, axis=0)


@pytest.mark.parametrize(
    ("name", "known_error"), [("twonorm", 2.3), ("threenorm", 10.5), ("ringnorm", 1.5)]
)
def test_a_synthetic_problem_has_its_known_bayes_error(name, known_error):
    """The Bayes error is the percentage of rows whose class is not the likelier one."""
    n_rows = 200_000
    X, y = DISTRIBUTIONS[name](n_rows, np.random.default_rng(0))
    normals_by_class = NORMALS[name]
    is_class_1_likelier = density(X, normals_by_class[1]) > density(X, normals_by_class[2])
    likelier_class = np.where(is_class_1_likelier, 1, 2)
    error = 100 * np.mean(likelier_class != y)

    standard_error = math.sqrt(known_error * (100 - known_error) / n_rows)
    rounding = 0.05  # the known errors have one decimal
    assert error == pytest.approx(known_error, abs=3 * standard_error + rounding)
    assert np.mean(y == 1) == pytest.approx(0.5, abs=0.005)


def test_threenorms_first_class_draws_from_its_two_normals_equally_often():
    """The test of the Bayes error would miss this: either normal alone gives the same error."""
    X, y = DISTRIBUTIONS["threenorm"](20_000, np.random.default_rng(0))
    is_on_positive_side = X[y == 1].sum(axis=1) > 0
    assert is_on_positive_side.mean() == pytest.approx(0.5, abs=0.02)


def n_test_predictions(config):
    if "distribution" in config:
        return 50 * 3000  # 50 repeats, each tested on 3,000 new rows
    n_rows = len(pd.read_csv(BREIMAN / config["data"]))
    return 100 * n_rows / 10  # 100 repeats, each tested on a tenth of the table


def test_each_of_breimans_tolerances_is_two_standard_errors_of_the_difference():
    claims = yaml.safe_load((BREIMAN / "claims.yaml").read_text())["claims"]
    assert len(claims) == 26
    for claim in claims:
        error = claim["published"]  # in percent
        standard_error = math.sqrt(error * (100 - error) / n_test_predictions(claim["config"]))
        # His figure and ours each have that standard error.
        standard_error_of_difference = math.sqrt(2) * standard_error
        assert claim["tolerance"] == round(2 * standard_error_of_difference, 2), claim["claim"]


def test_a_synthetic_run_averages_over_fresh_draws_and_reruns_identically(cli):
    settings = ["distribution=threenorm", "selection=True", "repeats=2", "seed=0"]
    done = run_script(BREIMAN / "synthetic.py", "with", *settings)
    assert done.status == 0, done.err
    first, second = read_json("runs/1/metrics.json")["test.error"]["values"]
    assert first != second
    result = read_json("runs/1/run.json")["result"]
    assert result == pytest.approx((first + second) / 2)
    bayes_error = 10.5
    assert bayes_error < result < 25  # in percent; guessing gives 50
    assert cli("rerun 1 --trust").out.startswith("Identical")
