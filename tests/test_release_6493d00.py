"""Programs written for release 6493d00 keep working, and the work that it stored keeps opening.

Each test works in a copy of a project that the release wrote.
"""

import gzip
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from bson import json_util
from conftest import ROOT, read_json
from release import library
from release.answers import promised_part
from release.comparing import (
    NEARLY_ZERO,
    RELATIVE_TOLERANCE,
    lost_beyond_rounding,
    lost_from_surface,
)
from release.surface import surface

FIXTURE = ROOT / "tests" / "fixtures" / "release-6493d00"
ANSWERS = read_json(FIXTURE / "answers.json")  # what the release's commands gave
LIBRARY = read_json(FIXTURE / "library.json")  # what its Python functions and classes gave
MADE_BY = read_json(FIXTURE / "made_by.json")  # the command line that made each run, by id

# tests/release/recording.py says what each run is.
SINGLE_RUNS_OF_BUILT_IN_EXPERIMENTS = range(1, 11)
FOREST_RUNS = [1, 3, 4, 5, 10, 14, 19]
LINEAR_RUNS = [2, 6, 7, 8, 9, 22]
SCRIPT_OF_RUN = {11: "train.py", 23: "train.py", 12: "coin.py"}
ESTIMATOR_RUN = 13
RUNS_OF_BUNDLE = {"forest.zip": [4, 5], "script.zip": [11]}

# predictions.npz rounds probabilities to float32. Two float64 values that differ only in their
# last bit can therefore be stored a whole float32 step apart.
FLOAT32_STEP = float(np.finfo(np.float32).eps)


@pytest.fixture(autouse=True)
def project(empty_folder):
    shutil.copytree(FIXTURE / "project", ".", dirs_exist_ok=True)


@pytest.fixture(scope="module")
def database(shared_mongod):
    """The URL of a database that holds the release's documents. No test writes to it."""
    name = "release_6493d00"
    shared_mongod.client.drop_database(name)
    compressed = (FIXTURE / "mongodb.json.gz").read_bytes()
    collections = json_util.loads(gzip.decompress(compressed))
    for collection, documents in collections.items():
        if documents:
            shared_mongod.client[name][collection].insert_many(documents)
    return f"mongodb://127.0.0.1:{shared_mongod.port}/{name}"


@pytest.fixture(params=["folder", "mongodb"])
def store(request):
    """The runs' folder, or their database's URL."""
    if request.param == "folder":
        return "runs"
    shutil.rmtree("runs")
    return request.getfixturevalue("database")


def option_for(store):
    return f"-m {store}" if store.startswith("mongodb://") else f"-F {store}"


def stored(run_id, name):
    """Return one of the JSON files of a run, as the release wrote it."""
    # Plain Sacred writes Infinity, which `read_json` would refuse.
    return json.loads((FIXTURE / f"project/runs/{run_id}/{name}.json").read_text())


def points_of(metrics):
    return {name: (metric["steps"], metric["values"]) for name, metric in metrics.items()}


def values_of(metrics):
    return {name: metric["values"] for name, metric in metrics.items()}


def assert_includes(found, promised):
    assert {key: found[key] for key in promised} == promised


def assert_gives_promised_answer(done, promised):
    assert done.status == promised["status"], done.err
    printed = json.loads(done.out) if done.out else None
    assert lost_beyond_rounding(promised["json"], printed) == []


def assert_opens_whole(shown, run_id):
    run = stored(run_id, "run")
    assert shown["status"] == run["status"]
    assert shown["artifacts"] == run["artifacts"]
    assert shown["fail_trace"] == run.get("fail_trace")
    assert shown["config"] == stored(run_id, "config")
    assert_includes(shown["info"], stored(run_id, "info"))
    assert points_of(shown["metrics"]) == points_of(stored(run_id, "metrics"))


def assert_repeats(run_id, new_id):
    """Check a new run against a stored one, file by file, and without the help of `rerun`."""
    new = Path(f"runs/{new_id}")
    info = promised_part(stored(run_id, "info"), open_fields={"notes"})  # notes may change
    new_info = read_json(new / "info.json")
    warnings = info.pop("warnings", [])  # these have a check of their own
    assert_still_warns(warnings, new_info.get("warnings", []))
    assert lost_beyond_rounding(info, new_info) == []

    result = stored(run_id, "run")["result"]
    new_result = read_json(new / "run.json")["result"]
    assert lost_beyond_rounding(result, new_result) == []

    metrics = values_of(stored(run_id, "metrics"))
    new_metrics = values_of(read_json(new / "metrics.json"))
    assert lost_beyond_rounding(metrics, new_metrics) == []

    if "predictions.npz" in stored(run_id, "run")["artifacts"]:
        assert_same_predictions(f"runs/{run_id}/predictions.npz", new / "predictions.npz")


def assert_still_warns(then, now):
    """Check that no true warning is lost. Later releases may find more."""
    # The release warned of duplicate rows, but it compared only their features and target. Those
    # warnings were false, since no two whole rows of the fixture's table are equal.
    true_warnings = [warning for warning in then if warning["kind"] != "duplicates"]
    subjects_now = [(warning["kind"], warning["columns"]) for warning in now]
    for warning in true_warnings:
        assert (warning["kind"], warning["columns"]) in subjects_now


def assert_same_predictions(stored_path, new_path):
    with np.load(stored_path) as then, np.load(new_path) as now:
        header = json.loads(then["header"].tobytes())
        new_header = json.loads(now["header"].tobytes())
        assert_includes(new_header, header)
        for name in set(then) - {"header"}:
            tolerance = FLOAT32_STEP if name == "probabilities" else RELATIVE_TOLERANCE
            np.testing.assert_allclose(now[name], then[name], rtol=tolerance, atol=NEARLY_ZERO)


# Programs keep working


def test_the_public_interface_is_still_there():
    assert lost_from_surface(read_json(FIXTURE / "surface.json"), surface()) == []


@pytest.mark.parametrize("name", LIBRARY["estimators"])
def test_an_estimator_fits_and_predicts_as_it_did(name):
    found = library.fitted_estimator(name)
    assert lost_beyond_rounding(LIBRARY["estimators"][name], found) == []


@pytest.mark.parametrize("line", ANSWERS["running"])
def test_a_sweep_study_or_claims_file_gives_what_it_gave(cli, line):
    assert_gives_promised_answer(cli(line, "--json"), ANSWERS["running"][line])


@pytest.mark.parametrize("run_id", SINGLE_RUNS_OF_BUILT_IN_EXPERIMENTS)
def test_a_recorded_command_line_still_makes_the_same_run(cli, run_id):
    python_arguments = MADE_BY[str(run_id)]  # such as "-m experiments.forest with ..."
    line = python_arguments.removeprefix("-m experiments.")
    done = cli(line)
    assert done.status == 0, done.err

    shown = cli("show last --json").json
    assert_includes(shown["config"], stored(run_id, "config"))
    assert set(shown["artifacts"]) >= set(stored(run_id, "run")["artifacts"])
    assert_repeats(run_id, shown["id"])


@pytest.mark.parametrize("run_id", FOREST_RUNS)
def test_a_forest_run_repeats_to_the_bit(cli, run_id):
    rerun = cli(f"rerun {run_id} --json").json
    assert rerun["differences"] == []
    assert_repeats(run_id, rerun["rerun"])


@pytest.mark.parametrize("run_id", LINEAR_RUNS)
def test_a_linear_run_repeats_but_for_its_last_digits(cli, run_id):
    rerun = cli(f"rerun {run_id} --json").json
    assert_repeats(run_id, rerun["rerun"])


@pytest.mark.parametrize(("run_id", "script"), SCRIPT_OF_RUN.items())
def test_a_scripts_run_repeats_to_the_bit(cli, run_id, script):
    rerun = cli(f"rerun {run_id} --script {script} --json").json
    assert rerun["differences"] == []
    assert_repeats(run_id, rerun["rerun"])


def test_a_users_estimator_is_cross_validated_as_it_was(cli):
    rerun = cli(f"rerun {ESTIMATOR_RUN} --script bayes.py --json").json
    assert_repeats(ESTIMATOR_RUN, rerun["rerun"])


# Stored work keeps opening


def test_every_run_is_listed(cli, store):
    rows = cli(f"list --json {option_for(store)}").json
    assert [str(row["id"]) for row in rows] == list(MADE_BY)


def test_every_run_opens_whole(cli, store):
    for run_id in MADE_BY:
        assert_opens_whole(cli(f"show {run_id} --json {option_for(store)}").json, run_id)


@pytest.mark.parametrize("line", ANSWERS["reading"])
def test_a_reading_command_gives_its_old_answer_from_either_store(cli, store, line):
    done = cli(f"{line} --json {option_for(store)}")
    assert_gives_promised_answer(done, ANSWERS["reading"][line])


@pytest.mark.parametrize("line", ANSWERS["folder"])
def test_a_command_on_folders_or_bundles_gives_its_old_answer(cli, line):
    assert_gives_promised_answer(cli(line, "--json"), ANSWERS["folder"][line])


def test_the_folders_can_be_pushed(cli, mongod):
    pushed = cli(f"push -m {mongod.address} --json").json
    assert lost_beyond_rounding(ANSWERS["push"], pushed) == []


def test_load_runs_gives_what_it_gave(store):
    assert lost_beyond_rounding(LIBRARY["load_runs"], library.loaded_runs(store)) == []


@pytest.mark.parametrize("run_id", LIBRARY["load_model"])
def test_a_loaded_model_gives_its_old_predictions_and_explanations(store, run_id):
    found = library.loaded_model(int(run_id), store)
    assert lost_beyond_rounding(LIBRARY["load_model"][run_id], found) == []


@pytest.mark.parametrize(("bundle", "run_ids"), RUNS_OF_BUNDLE.items())
def test_an_unzipped_bundle_is_a_store(cli, bundle, run_ids):
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall("unzipped")
    assert [row["id"] for row in cli("list --json -F unzipped").json] == run_ids
    for run_id in run_ids:
        assert_opens_whole(cli(f"show {run_id} --json -F unzipped").json, run_id)


@pytest.mark.parametrize("bundle", RUNS_OF_BUNDLE)
def test_a_bundle_verifies_without_the_projects_files(cli, monkeypatch, bundle):
    Path("reviewer").mkdir()
    monkeypatch.chdir("reviewer")
    checks = cli(f"verify ../{bundle} --trust --json").json
    n_runs = len(RUNS_OF_BUNDLE[bundle])
    assert [check["verdict"] for check in checks] == ["identical"] * n_runs
