"""Runs and models of every stored format can still be read. Each new format needs a fixture."""

import shutil
from pathlib import Path

import pytest
from bson import json_util
from conftest import ROOT, edit_json, read_json

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"
FORMAT_2_MODEL = ROOT / "tests" / "fixtures" / "model-2"
# The ids of the stored runs, by their kind of model.
CLASSIFIER = 1
REGRESSOR = 2
LINEAR = 3
RUN_IDS = (CLASSIFIER, REGRESSOR, LINEAR)


@pytest.fixture(autouse=True)
def stored_runs(empty_folder):
    shutil.copytree(FORMAT_1, ".", dirs_exist_ok=True)


@pytest.fixture(params=["folder", "mongodb"])
def store(request):
    """The options that point a command at the stored runs, in their folder or in MongoDB."""
    if request.param == "folder":
        return "-F runs"
    server = request.getfixturevalue("mongod")
    collections = json_util.loads(Path("mongodb.json").read_text())
    for name, documents in collections.items():
        server.db[name].insert_many(documents)
    return f"-F elsewhere -m {server.address}"  # the folder `elsewhere` holds no runs


def values_of(metrics):
    return {name: metric["values"] for name, metric in metrics.items()}


def test_stored_runs_are_listed(cli, store):
    rows = cli(f"list --json {store}").json
    assert [row["status"] for row in rows] == ["COMPLETED"] * 3


def test_stored_runs_open_whole(cli, store):
    for run_id in RUN_IDS:
        shown = cli(f"show {run_id} --json {store}").json
        assert shown["config"] == read_json(f"runs/{run_id}/config.json")
        stored_info = read_json(f"runs/{run_id}/info.json")
        assert shown["info"].items() >= stored_info.items()  # what is shown may have more keys
        assert values_of(shown["metrics"]) == values_of(read_json(f"runs/{run_id}/metrics.json"))


def test_stored_runs_can_be_compared_and_reported(cli, store):
    assert cli(f"compare 1 2 3 {store}").status == 0
    assert cli(f"report {store}").status == 0


@pytest.mark.parametrize("run_id", RUN_IDS)
def test_stored_models_give_their_stored_predictions(cli, store, run_id):
    expected = read_json("predictions.json")[str(run_id)]
    if run_id == LINEAR:  # its last bits depend on the CPU
        expected = pytest.approx(expected, rel=1e-12)
    rows = cli(f"predict {run_id} table.csv --json {store}").json
    assert [row["prediction"] for row in rows] == expected


@pytest.mark.parametrize("run_id", [CLASSIFIER, LINEAR])
def test_a_format_1_model_is_explained_after_a_rerun(cli, run_id):
    assert cli(f"predict {run_id} table.csv --explain").is_refusal("format 1", f"rerun {run_id}")
    cli(f"rerun {run_id}")
    assert "base" in cli("predict last table.csv --explain --json").json[0]


def test_a_format_2_model_gives_its_stored_predictions_and_explanations(cli):
    shutil.copy(FORMAT_2_MODEL / "model.npz", "runs/1")
    expected = read_json(FORMAT_2_MODEL / "explained.json")
    rows = cli("predict 1 table.csv --explain --json").json
    assert rows[:5] == [pytest.approx(row, abs=1e-12) for row in expected]


def test_a_stored_config_still_runs(cli):
    assert cli("forest with runs/1/config.json").status == 0
    assert cli("linear_regression with runs/3/config.json").status == 0


def test_a_newer_format_is_refused(cli):
    edit_json("runs/1/run.json", lambda run: run["meta"].update(format=1000))
    assert cli("show 1").is_refusal("format 1000", "upgrade")
