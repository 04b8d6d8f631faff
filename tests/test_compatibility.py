"""The two promises. The fixtures are never edited; a new format or release adds its own."""

import shutil
from pathlib import Path

import pytest
import release
import seeded_trees
from bson import json_util
from conftest import ROOT, edit_json, read_json

FIXTURE = ROOT / "tests" / "fixtures" / "format-1"
RELEASE = ROOT / "tests" / "fixtures" / "release-7754d73"


@pytest.fixture(params=["folder", "mongodb"])
def store(request):
    """The options that name the fixture's runs: 1 a classification forest, 2 a regression forest, 3 a linear model."""
    shutil.copytree(FIXTURE, ".", dirs_exist_ok=True)
    if request.param == "folder":
        return "-F runs"
    server = request.getfixturevalue("mongod")
    for collection, documents in json_util.loads(Path("mongodb.json").read_text()).items():
        server.db[collection].insert_many(documents)
    return f"-F elsewhere -m {server.address}"


def test_stored_runs_open_whole(cli, store):
    assert [row["status"] for row in cli(f"list --json {store}").json] == ["COMPLETED"] * 3
    for run_id in (1, 2, 3):
        shown = cli(f"show {run_id} --json {store}").json
        assert shown["config"] == read_json(f"runs/{run_id}/config.json")
        assert shown["info"].items() >= read_json(f"runs/{run_id}/info.json").items()
        stored = read_json(f"runs/{run_id}/metrics.json")
        assert {n: m["values"] for n, m in shown["metrics"].items()} == {
            n: m["values"] for n, m in stored.items()
        }
    assert cli(f"compare 1 2 3 {store}").status == cli(f"report {store}").status == 0


@pytest.mark.parametrize("run_id", [1, 2, 3])
def test_stored_models_predict_what_they_did(cli, store, run_id):
    rows = cli(f"predict {run_id} table.csv --json {store}").json
    expected = read_json("predictions.json")[str(run_id)]
    # A linear model's last bits depend on the CPU.
    assert [row["prediction"] for row in rows] == (
        pytest.approx(expected, rel=1e-12) if run_id == 3 else expected
    )


@pytest.mark.parametrize("run_id", [1, 3])
def test_a_format_1_model_is_explained_after_a_rerun(cli, run_id):
    shutil.copytree(FIXTURE, ".", dirs_exist_ok=True)
    assert cli(f"predict {run_id} table.csv --explain").is_refusal("format 1", f"rerun {run_id}")
    cli(f"rerun {run_id}")
    assert "base" in cli("predict last table.csv --explain --json").json[0]


def test_a_format_2_model_predicts_and_explains_what_it_did(cli):
    shutil.copytree(FIXTURE, ".", dirs_exist_ok=True)
    shutil.copy(FIXTURE.parent / "model-2" / "model.npz", "runs/1")
    expected = read_json(FIXTURE.parent / "model-2" / "explained.json")
    assert cli("predict 1 table.csv --explain --json").json[:5] == [
        pytest.approx(row, abs=1e-12) for row in expected
    ]


def test_a_stored_config_still_runs_and_a_newer_format_is_refused(cli):
    shutil.copytree(FIXTURE, ".", dirs_exist_ok=True)
    assert (
        cli("forest with runs/1/config.json").status
        == cli("linear_regression with runs/3/config.json").status
        == 0
    )
    edit_json("runs/1/run.json", lambda run: run["meta"].update(format=1000))
    assert cli("show 1").is_refusal("format 1000", "upgrade")


def lost(promised, found, path=""):
    """Where `found` lacks or changes something promised. It may hold more."""
    if not isinstance(promised, dict) or not isinstance(found, dict):
        return [] if promised == found else [f"{path}: was {promised!r}, now {found!r}"]
    return [
        line
        for key in promised
        for line in lost(promised[key], found.get(key, "absent"), f"{path}/{key}")
    ]


def by_keyword(surface):
    """A keyword-only parameter's place in the signature is no promise."""
    python = {
        name: {v if "KEYWORD_ONLY" in str(v) else k: v for k, v in each.items()}
        for name, each in surface["python"].items()
    }
    return surface | {"python": python}


def test_the_releases_surface_is_still_there():
    assert (
        lost(by_keyword(read_json(RELEASE / "surface.json")), by_keyword(release.surface())) == []
    )


@pytest.mark.parametrize("run_id", range(1, len(release.RUNS) + 1))
def test_a_seed_gives_what_it_gave_in_the_release(cli, run_id):
    shutil.copytree(RELEASE / "runs", "runs")
    shutil.copy(release.TABLE, "table.csv")
    rerun = cli(f"rerun {run_id} --json").json
    then, now = (read_json(f"runs/{i}/info.json") for i in (run_id, rerun["rerun"]))
    if "folds" in then:
        assert (
            rerun["differences"] == []
            and lost(then | {"data": then["data"] | {"notes": now["data"]["notes"]}}, now) == []
        )
    else:  # a linear model's last bits depend on the CPU
        assert now["split"] == then["split"]
        for part in ("scores", "coefficients"):
            assert {name: now[part][name] for name in then[part]} == pytest.approx(
                then[part], rel=1e-9
            )


@pytest.mark.parametrize("case", seeded_trees.CASES)
def test_a_seed_grows_the_releases_trees_on_every_kind_of_column(case):
    (trees, *numbers), (promised, *expected) = (
        seeded_trees.grown(case),
        read_json(RELEASE / "trees.json")[case],
    )
    assert trees == promised and numbers == pytest.approx(expected, rel=1e-12)
