"""Filters, tags, deleting, and runs in a notebook."""

import io
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT, run

from experiments import load_model, load_runs


@pytest.fixture
def results():
    return [
        run("hr_forest", seed=seed, max_depth=depth, n_folds=2).result
        for seed, depth in ((1, 1), (2, 9), (3, 9))
    ]


def ids(cli, *words):
    return [each["id"] for each in cli("list --json", *words).json]


def test_filters_and_tags(cli, results):
    assert results[0] < 0.9 < min(results[1:])
    assert cli("tag 1 last paper").status == 0
    wanted = {
        "result>0.9": [2, 3],
        "seed=1,2": [1, 2],
        "tags=paper": [1, 3],
        "seed!=2": [1, 3],
        "max_depth<=1": [1],
    }
    assert {word: ids(cli, word) for word in wanted} == wanted
    assert ids(cli, "tags=paper", "kappa>0.5") == [3] and ids(cli, "--sort", "seed:desc") == [
        3,
        2,
        1,
    ]
    assert cli("tag 1 paper --remove").status == 0 and ids(cli, "tags=paper") == [3]
    for word, cause in {
        "result>high": "number",
        "sead=1": "seed",
        "seed=>1": "sense",
        "hr_forrest": "hr_f",
    }.items():
        assert cli("list", word).is_refusal(cause)


def test_delete_asks_first_and_no_id_is_used_again(cli, results, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("n\ny\n"))
    assert cli("delete 3").is_refusal("--yes") and cli("delete --yes").is_refusal("name the runs")
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    assert cli("delete 3").status == 1 and ids(cli) == [1, 2, 3]
    assert cli("delete 3").status == 0 and ids(cli) == [1, 2]
    assert cli("delete seed=2 --yes --json").json == {"deleted": [2]}
    assert run("boston_regression")._id == 4


def test_the_runs_of_reproduce_stay_out_of_the_way(cli):
    run("linear_regression")
    assert cli("reproduce boston_regression").status == 0
    assert (
        ids(cli) == [1] and len(ids(cli, "--all")) > 1 and cli("show last --json").json["id"] == 1
    )


def test_runs_and_models_in_a_notebook(cli, results):
    runs = load_runs(folds=True)
    assert runs["result"].tolist() == results and runs.loc[2, "max_depth"] == 9
    assert sum(runs.loc[3, "fold.kappa"]) / 2 == pytest.approx(runs.loc[3, "kappa"])
    table = ROOT / "experiments/tables/data/boston.csv"
    run("forest", data=str(table), target="MEDV", n_trees=3, n_folds=2)
    assert cli("predict last", table, "-o", "scored.csv").status == 0
    frame = pd.read_csv(table)
    predicted = load_model("last", Path("runs")).predict(frame[frame.columns[::-1]])
    assert predicted == pytest.approx(pd.read_csv("scored.csv")["prediction"].to_numpy())
