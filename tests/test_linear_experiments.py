"""The article's regressions: `boston_regression` and `linear_regression`."""

from pathlib import Path

import numpy as np
import pytest
from conftest import read_json, run
from PIL import Image


def test_boston_prints_and_draws_what_the_article_does(cli):
    words = cli("boston_regression with seed=42").out.split()
    single_spaced = " ".join(words)
    # The article's training and test errors, then five actual prices and their predictions.
    assert "23.0559695699" in single_spaced
    assert "20.6179622853" in single_spaced
    assert "23.60 32.40 13.60 22.80 16.10" in single_spaced
    assert "28.55 36.61 15.68 25.51 18.76" in single_spaced
    assert Image.open("runs/1/fit.png").width > 400


def test_bostons_corrected_edition_gives_a_different_mse(cli):
    assert "20.5950067856" in cli("boston_regression with edition=corrected pictures=False").out


def train_mse(experiment, **keys):
    return run(experiment, **keys).info["scores"]["train_mse"]


def test_other_solvers_reach_least_squares_on_boston():
    exact = train_mse("boston_regression")
    assert train_mse("boston_regression", backend="sklearn", workers=2) == pytest.approx(exact)
    for method in ("online", "minibatch", "batch"):
        by_descent = train_mse("boston_regression", method=method, seed=0)
        assert by_descent == pytest.approx(exact, rel=0.02)


def test_boston_can_leave_out_column_b():
    columns = list(run("boston_regression", drop=["B"]).info["coefficients"])
    assert columns[-2:] == ["PTRATIO", "LSTAT"]  # in the full table, B stands between them


def test_boston_refuses_to_drop_an_unknown_column(cli):
    assert cli("boston_regression with drop=[Q]").is_refusal("'Q'", "LSTAT")


def test_boston_refuses_descent_by_scikit_learn(cli):
    assert cli("boston_regression with backend=sklearn method=online").is_refusal("backend=sklearn")


def test_the_published_setting_gives_the_published_losses():
    done = run("linear_regression", "published", "ratio")
    assert done.info["initial_loss"] == pytest.approx(274.493855595, abs=1e-6)
    assert done.result == pytest.approx(1.10390441361, abs=1e-9)


@pytest.mark.parametrize("n_features", [1, 32])
@pytest.mark.parametrize("seed", range(5))
def test_minibatch_ends_near_least_squares(n_features, seed):
    exact = train_mse("linear_regression", method="lstsq", n_features=n_features, seed=seed)
    run("linear_regression", n_features=n_features, seed=seed)
    losses = read_json("runs/2/metrics.json")["train.loss"]["values"]  # run 1 gave `exact`
    assert exact <= losses[-1] <= 1.01 * exact


def test_a_descent_records_every_epoch_and_keeps_the_best():
    info = run("linear_regression", seed=1, pictures=True).info
    metric = read_json("runs/1/metrics.json")["valid.loss"]
    losses = metric["values"]
    # The defaults are 100 epochs and 1,000 rows: 1/3 to test, and 1/4 of the rest to validate.
    assert info["split"] == {"train": 499, "valid": 167, "test": 334}
    assert metric["steps"] == list(range(1, 101))
    assert losses[info["best_epoch"] - 1] == min(losses)  # epochs count from 1
    assert info["scores"]["valid_mse"] == pytest.approx(min(losses))
    artifacts = read_json("runs/1/run.json")["artifacts"]
    assert artifacts == ["predictions.npz", "model.npz", "loss.png", "fit.png"]


def test_divergence_fails_the_run_in_one_line(cli):
    done = cli("linear_regression with lr=3 seed=1")
    assert done.status == 1
    (message,) = done.err.splitlines()
    assert "lr=3" in message
    losses = read_json("runs/1/metrics.json")["train.loss"]["values"]
    assert None not in losses  # NaN or infinity would be stored as None


@pytest.fixture
def rare_towns():
    """t.csv, with 90 towns in 300 rows. `y` depends on `x` alone."""
    random = np.random.default_rng(0)
    xs = random.normal(size=300)
    towns = random.integers(90, size=300)
    ys = 3 * xs + random.normal(size=300) / 10
    rows = [f"{x},t{town},{y}\n" for x, town, y in zip(xs, towns, ys, strict=True)]
    Path("t.csv").write_text("x,town,y\n" + "".join(rows))


@pytest.mark.parametrize("seed", range(3))
def test_descent_on_rare_categories_predicts_about_as_well_as_least_squares(rare_towns, seed):
    """Starting from random weights, not zeros, would spoil the predictions for rare towns."""
    keys = {"data": "t.csv", "target": "y", "seed": seed}
    by_descent = run("linear_regression", **keys)
    exact = run("linear_regression", method="lstsq", **keys)
    assert by_descent.result < 2 * exact.result


def test_a_descent_that_stops_too_soon_says_so(cli, rare_towns):
    done = cli("linear_regression with data=t.csv target=y epochs=5 pictures=False")
    assert "still falling" in done.out
