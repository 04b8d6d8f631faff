from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, read_json, run
from PIL import Image


def test_boston_prints_what_the_article_prints(cli):
    out = " ".join(cli("boston_regression with seed=42").out.split())
    for text in (
        "23.0559695699",
        "20.6179622853",
        "23.60 32.40 13.60 22.80 16.10",
        "28.55 36.61 15.68 25.51 18.76",
    ):
        assert text in out
    assert Image.open("runs/1/fit.png").width > 400
    assert "20.5950067856" in cli("boston_regression with edition=corrected pictures=False").out


def test_boston_by_other_solvers_and_without_b(cli):
    exact = run("boston_regression").info["scores"]["train_mse"]
    assert run("boston_regression", backend="sklearn", workers=2).info["scores"][
        "train_mse"
    ] == pytest.approx(exact)
    for method in ("online", "minibatch", "batch"):
        assert run("boston_regression", method=method, seed=0).info["scores"][
            "train_mse"
        ] == pytest.approx(exact, rel=0.02)
    assert list(run("boston_regression", drop=["B"]).info["coefficients"])[-2:] == [
        "PTRATIO",
        "LSTAT",
    ]
    assert cli("boston_regression with drop=[Q]").is_refusal("'Q'", "LSTAT")
    assert cli("boston_regression with backend=sklearn method=online").is_refusal("backend=sklearn")


def test_the_published_losses():
    done = run("linear_regression", "published", "ratio")
    assert done.info["initial_loss"] == pytest.approx(274.493855595, abs=1e-6)
    assert done.result == pytest.approx(1.10390441361, abs=1e-9)


@pytest.mark.parametrize("n_features", [1, 32])
@pytest.mark.parametrize("seed", range(5))
def test_minibatch_ends_near_least_squares(n_features, seed):
    exact = run("linear_regression", method="lstsq", n_features=n_features, seed=seed).info[
        "scores"
    ]["train_mse"]
    run("linear_regression", n_features=n_features, seed=seed)
    assert exact <= read_json("runs/2/metrics.json")["train.loss"]["values"][-1] <= 1.01 * exact


def test_the_record_of_a_descent():
    done = run("linear_regression", seed=1, pictures=True)
    losses = read_json("runs/1/metrics.json")["valid.loss"]
    assert done.info["split"] == {"train": 499, "valid": 167, "test": 334} and losses[
        "steps"
    ] == list(range(1, 101))
    assert losses["values"][done.info["best_epoch"] - 1] == min(losses["values"])
    assert done.info["scores"]["valid_mse"] == pytest.approx(min(losses["values"]))
    assert read_json("runs/1/run.json")["artifacts"] == [
        "predictions.npz",
        "model.npz",
        "loss.png",
        "fit.png",
    ]


def test_divergence_fails_the_run_in_one_line(cli):
    done = cli("linear_regression with lr=3 seed=1")
    assert done.status == 1 and "lr=3" in done.err and "Traceback" not in done.err
    assert all(None not in metric["values"] for metric in read_json("runs/1/metrics.json").values())


def test_reproduce_checks_both_articles(cli):
    done = cli("reproduce --json")
    assert done.status == 0 and all(claim["verdict"] == claim["expect"] for claim in done.json)
    assert [claim["claim"] for claim in done.json if claim["verdict"] == "differs"] == [
        "Final loss, online",
        "Strongest correlation",
        "Confusion, % of rows",
    ]
    mean = next(claim for claim in done.json if claim["claim"] == "Mean accuracy")
    assert [read_json(f"runs/{run_id}/config.json")["seed"] for run_id in mean["runs"]] == list(
        range(20)
    )


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("20.595", "20.595", 0, "1 exact"),
        ("20.595", "20.597", 1, "FAILED"),
        ("20.595", "[20.595, 1]", 1, "not 2"),
        ("test_mse\n", "best_mse\n", 1, "nothing at"),
        ("tolerance: 0.0005", "tolerance: 2\n    expect: statistical\n    seeds: 3", 1, "FAILED"),
        ("edition:", "editon:", 2, "claim 1: unknown config key"),
        ("boston_regression", "os", 2, "unknown experiment"),
        ("    tolerance: 0.0005\n", "", 2, "lacks tolerance"),
    ],
)
def test_a_users_own_claims(cli, old, new, status, said):
    Path("mine.yaml").write_text(
        (ROOT / "configs/claims_example.yaml").read_text().replace(old, new)
    )
    done = cli("reproduce --claims mine.yaml")
    assert done.status == status and said in done.out + done.err


def test_descent_on_categories_does_not_depend_on_a_random_start(cli):
    random = np.random.default_rng(0)
    x, towns = random.normal(size=300), random.integers(90, size=300)
    rows = [
        f"{a},t{town},{3 * a + random.normal() / 10}\n" for a, town in zip(x, towns, strict=True)
    ]
    Path("t.csv").write_text("x,town,y\n" + "".join(rows))
    for seed in range(3):
        keys = {"data": "t.csv", "target": "y", "seed": seed}
        assert (
            run("linear_regression", **keys).result
            < 2 * run("linear_regression", method="lstsq", **keys).result
        )
    assert (
        "still falling"
        in cli("linear_regression with data=t.csv target=y epochs=5 pictures=False").out
    )
