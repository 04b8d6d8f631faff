"""Change any one thing in a record or a bundle, and the verdict is no longer "identical".

Each run is repeated once. Every change is then made to a copy of the run's record, which is judged
against the rerun. Most tests call the judging code directly, and a few go through the commands.
"""

import contextlib
import copy
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, edit_json, run, run_script
from project_files import write_training

from experiments.checking.alterations import altered_files
from experiments.checking.verdicts import Finding, RerunCriteria, judge_reruns
from experiments.commands import main
from experiments.store.bundle import open_bundle
from experiments.store.folders import FolderStore

TABLE = ROOT / "tests/fixtures/format-1/table.csv"
ON_THE_TABLE = {"data": "table.csv", "n_folds": 2, "seed": 1}
RUNS = {
    "hr_forest": {"n_trees": 2, "n_folds": 2, "oob": True, "pictures": True, "seed": 1},
    "forest": {**ON_THE_TABLE, "target": "spend", "n_trees": 2, "permutation_importance": True},
    "linear_model": {**ON_THE_TABLE, "target": "churn"},
    "linear_regression": {"epochs": 3, "seed": 1},
    "boston_regression": {},
}
SCRIPT = """
    _run.info["history"] = [{"loss": 0.5, "best": "svm"}, {"loss": 0.25, "best": "knn"}]
    _run.info["matrix"] = np.eye(2)
    for step in range(3):
        _run.log_scalar("loss", np.random.random(), step)
    np.savez("weights.npz", w=np.random.random(5), n=np.arange(3))
    _run.add_artifact("weights.npz")
    return {"accuracy": np.random.random(), "sizes": (1, 2), "converged": True}
"""
SUBJECTS = [*RUNS, "script"]


def command(*words):
    """Run a command that must succeed. Module-scoped fixtures need this: they cannot use `cli`."""
    with pytest.raises(SystemExit) as stop, contextlib.redirect_stdout(io.StringIO()):
        main(list(words))
    assert not stop.value.code


@pytest.fixture(scope="module", params=SUBJECTS)
def prepared_folder(request, tmp_path_factory):
    """A folder with run 1, its rerun 2, and the bundle of run 1."""
    folder = tmp_path_factory.mktemp(request.param)
    with contextlib.chdir(folder):
        shutil.copy(TABLE, "table.csv")
        if request.param == "script":
            write_training(SCRIPT, head="import numpy as np")
            assert run_script("train.py", "-F", "runs").status == 0
        else:
            run(request.param, **RUNS[request.param])
        command("rerun", "1", "--trust")
        command("export", "1", "-o", "paper.zip")
    return folder


@pytest.fixture
def store(prepared_folder):
    """The runs in this test's own copy of `prepared_folder`, which also holds paper.zip."""
    shutil.copytree(prepared_folder, ".", dirs_exist_ok=True)
    return FolderStore("runs")


def finding(store):
    original = store.read(1)
    rerun = store.read(2)
    return judge_reruns(original, [rerun], RerunCriteria()).finding


def leaves(value, path=()):
    """Return the path, as a tuple of keys, of each single value and each empty list or mapping."""
    has_children = isinstance(value, dict | list) and len(value) > 0
    if not has_children:
        return [path]
    keys = value if isinstance(value, dict) else range(len(value))
    paths = []
    for key in keys:
        paths += leaves(value[key], (*path, key))
    return paths


def changed(value):
    """Return a different value, which for a number is as near as possible."""
    if isinstance(value, float):
        return float(np.nextafter(value, np.inf))
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return value + 1
    return "changed"


def each_change(content, paths):
    """Yield (label, edited copy) twice per path: with its value changed, then with it removed."""
    for path in paths:
        *parents, key = path
        for is_removed in (False, True):
            edited = copy.deepcopy(content)
            holder = edited
            for parent in parents:
                holder = holder[parent]
            if is_removed:
                del holder[key]
            else:
                holder[key] = changed(holder[key])
            yield (path, is_removed), edited


def holds_a_result(file_name, path):
    """Whether the value at this path is one that a rerun must repeat."""
    if "py/object" in path or "dtype" in path:  # these only say how a value is stored
        return False
    if file_name == "run.json":
        return path[0] == "result"
    is_format_version = path == ("format",)
    return not is_format_version and "timestamps" not in path


def test_an_untouched_run_is_identical(store):
    assert finding(store) is Finding.IDENTICAL


@pytest.mark.parametrize("file_name", ["run.json", "info.json", "metrics.json"])
def test_no_change_to_a_recorded_value_goes_unseen(store, file_name):
    file = Path("runs/1", file_name)
    content = json.loads(file.read_text())
    if content == {}:
        pytest.skip("this run logs no metrics")
    paths = [path for path in leaves(content) if holds_a_result(file_name, path)]
    assert paths
    unseen = []
    for change, edited in each_change(content, paths):
        file.write_text(json.dumps(edited))
        if finding(store) is Finding.IDENTICAL:
            unseen.append(change)
    assert unseen == []


def each_changed_array(arrays, random):
    """Yield (label, edited copy) for each field of each array, with one of its entries changed."""
    for name, array in arrays.items():
        fields = array.dtype.names or [None]  # only a structured array has named fields
        for field in fields:
            edited = array.copy()
            values = np.atleast_1d(edited[field] if field else edited)  # a view of `edited`
            is_json_text = name == "header"
            if values.size > 0 and not is_json_text:
                position = tuple(random.integers(values.shape))
                values[position] = 0 if values[position] else 1  # differs from what was there
                yield (name, field), arrays | {name: edited}


def test_no_change_to_a_model_or_its_predictions_goes_unseen(store):
    random = np.random.default_rng(0)
    files = sorted(Path("runs/1").glob("*.npz"))
    unseen = []
    for file in files:
        original = file.read_bytes()
        arrays = dict(np.load(file))
        for change, edited in each_changed_array(arrays, random):
            np.savez(file, **edited)
            if finding(store) is Finding.IDENTICAL:
                unseen.append((file.name, change))
        file.write_bytes(original)
    assert files
    assert unseen == []


def test_a_model_that_is_only_packed_differently_is_identical(store):
    for file in Path("runs/1").glob("*.npz"):
        np.savez_compressed(file, **np.load(file))
    assert finding(store) is Finding.IDENTICAL


def test_junk_in_place_of_an_artifact_is_different(cli, store):
    file = max(Path("runs/1").glob("*.npz"))  # the last by name, so always the same one
    file.write_text("junk")
    found = cli("rerun 1 --trust --json").json
    assert found["verdict"] == "DIFFERENT"
    assert found["differences"][0].startswith(file.name)


def is_seen_as_altered(records):
    try:
        with open_bundle(Path("paper")) as bundle:
            altered_by_run = altered_files(bundle, records)
            altered_in_run_1 = altered_by_run[1]
            return bool(altered_in_run_1)
    except ValueError:  # the bundle is refused
        return True


def unseen_when_changed(files):
    """Return those files of the unpacked bundle whose edit or removal is not seen."""
    records = [FolderStore("paper").read(1)]
    assert not is_seen_as_altered(records)

    random = np.random.default_rng(0)
    unseen = []
    for file in files:
        original = file.read_bytes()
        position = random.integers(len(original) + 1)
        with_a_space = original[:position] + b" " + original[position:]
        file.write_bytes(with_a_space)
        is_edit_seen = is_seen_as_altered(records)
        file.unlink()
        is_removal_seen = is_seen_as_altered(records)
        if not (is_edit_seen and is_removal_seen):
            unseen.append(file)
        file.write_bytes(original)
    return unseen


def test_no_change_to_a_file_of_a_bundle_goes_unseen(store):
    shutil.unpack_archive("paper.zip", "paper")
    files = [path for path in Path("paper").rglob("*") if path.is_file()]
    without_sources = [path for path in files if "_sources" not in path.parts]
    assert unseen_when_changed(without_sources) == []


# One built-in experiment stands for all, since their sources differ only in the main file.
@pytest.mark.parametrize("prepared_folder", ["boston_regression", "script"], indirect=True)
def test_no_change_to_a_source_in_a_bundle_goes_unseen(store):
    shutil.unpack_archive("paper.zip", "paper")
    sources = sorted(Path("paper/_sources").iterdir())
    assert sources
    assert unseen_when_changed(sources) == []


@pytest.mark.parametrize("name", ["1/cout.txt", "requirements.txt", "1/added.txt", "_bundle.json"])
@pytest.mark.parametrize("prepared_folder", ["boston_regression"], indirect=True)
def test_verify_names_the_altered_file(cli, store, name):
    shutil.unpack_archive("paper.zip", "paper")
    with open(Path("paper", name), "a") as file:
        file.write("\n")
    done = cli("verify paper --json")
    report = done.json[0]
    assert report["verdict"] == "ALTERED"
    assert f"{Path(name).name} was altered" in report["causes"][0]
    assert done.status == 1


@pytest.mark.parametrize("prepared_folder", ["forest"], indirect=True)
def test_a_changed_entry_in_the_manifest_is_detected(store):
    shutil.unpack_archive("paper.zip", "paper")
    manifest = Path("paper/_bundle.json")
    manifest.write_text(manifest.read_text().replace('table.csv":', 'other.csv":'))
    with open_bundle(Path("paper")) as bundle:
        assert not bundle.is_manifest_intact


@pytest.mark.parametrize("prepared_folder", ["boston_regression"], indirect=True)
def test_a_reviewers_own_files_alter_nothing(cli, store):
    shutil.unpack_archive("paper.zip", "paper")
    for name in ("report.html", "1/.DS_Store"):
        Path("paper", name).write_text("mine")
    assert cli("verify paper").status == 0


@pytest.mark.parametrize("prepared_folder", ["hr_forest"], indirect=True)
class TestWarnings:
    @pytest.fixture(autouse=True)
    def with_another_warning(self, store):
        """Add to run 1 a warning that its rerun will lack."""
        warning = {"kind": "leak", "columns": [], "message": "beware"}
        edit_json("runs/1/info.json", lambda info: info["warnings"].append(warning))

    def test_a_lost_warning_is_a_difference_where_our_sources_are_the_same(self, cli):
        assert cli("rerun 1 --json").json["verdict"] == "DIFFERENT"

    def test_after_an_upgrade_a_lost_warning_is_shown_but_is_not_a_difference(self, cli):
        def give_an_older_source(record):
            sources = record["experiment"]["sources"]
            name, _stored_path = sources[0]
            other_md5 = "0" * 32
            sources[0] = [name, f"_sources/old_{other_md5}.py"]

        edit_json("runs/1/run.json", give_an_older_source)
        done = cli("rerun 1")
        assert done.status == 0
        assert "warning gone: beware" in done.out
