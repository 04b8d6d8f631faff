"""Runs and their models, from Python."""

import statistics
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT, run
from made_up_runs import write_run

from experiments import load_model, load_runs


def test_runs_are_rows_with_their_configs_and_scores():
    write_run(1, config={"depth": 3}, result=0.5, info={"kappa": 0.1})
    write_run(2, config={"depth": 9}, result=0.7, info={"kappa": 0.2})
    runs = load_runs()
    assert runs["result"].tolist() == [0.5, 0.7]
    assert runs.loc[2, ["depth", "kappa"]].tolist() == [9, 0.2]


def test_a_column_whose_name_is_taken_gets_a_prefix():
    write_run(1, config={"status": "mine", "depth": 3}, info={"depth": 4})
    row = load_runs().loc[1]
    assert row["status"] == "COMPLETED"
    assert row["config.status"] == "mine"
    assert row["depth"] == 3
    assert row["score.depth"] == 4


def test_the_folds_scores_come_as_lists():
    run("hr_forest", seed=1, n_folds=2)
    row = load_runs(folds=True).loc[1]
    assert len(row["fold.kappa"]) == 2
    assert statistics.fmean(row["fold.kappa"]) == pytest.approx(row["kappa"])


def test_a_loaded_model_predicts_as_the_command_does(cli):
    table = ROOT / "experiments/tables/data/boston.csv"
    run("forest", data=str(table), target="MEDV", n_trees=3, n_folds=2)
    assert cli("predict last", table, "-o", "scored.csv").status == 0
    frame = pd.read_csv(table)
    reordered = frame[frame.columns[::-1]]
    predicted = load_model("last", Path("runs")).predict(reordered)
    assert predicted == pytest.approx(pd.read_csv("scored.csv")["prediction"].to_numpy())
