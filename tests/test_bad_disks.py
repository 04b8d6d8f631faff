"""Disks that fail: a finished run keeps its result, and a run that cannot start leaves nothing."""

import errno
import io
import json
import os
import resource
import signal
import time
from pathlib import Path

import pytest
from conftest import finish, read_json

from experiments.store import files
from experiments.store.folders import FolderStore
from experiments.tracking import Experiment
from experiments.tracking.capture import _Copy
from mlcore.errors import Failure

# A limit on the size of files stands in for a full disk. With SIGXFSZ ignored, a write beyond the
# limit raises an error and does not kill the process. The disk is full three times: while the run
# logs, while it adds an artifact, and when it ends.
SCRIPT_THAT_FILLS_THE_DISK = """
import resource
import signal
import threading
import time

from experiments.evaluation.recording import add_artifact
from experiments.tracking import Experiment

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
ex = Experiment("mine", interactive=True)


def limit_files_to(n_bytes):
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, resource.RLIM_INFINITY))


def fill_the_disk(seconds):
    limit_files_to(25)
    threading.Timer(seconds, limit_files_to, [resource.RLIM_INFINITY]).start()


@ex.main
def main(_run):
    for step in range(30):
        if step == 2:
            fill_the_disk(seconds=0.2)
        print("step", step)
        _run.log_scalar("n", step)
        time.sleep(0.02)
    fill_the_disk(seconds=0.3)
    add_artifact(_run, "a.txt", b"a" * 99)
    fill_the_disk(seconds=2.5)
    _run.info["late"] = "b" * 99
    return 7.0


ex.run(options={"--beat-interval": "0.02"})
"""
SCRIPT_WITH_AN_ARTIFACT = """
import sacred

ex = sacred.Experiment()
ex.add_config(a=1)


@ex.automain
def main(a):
    ex.add_artifact("mine.py", {name!r})
    return a
"""
LONG_NAME = "x" * 300  # a file's name may have at most 255 bytes


def run_as_main(main, options=None):
    ex = Experiment("mine")
    ex.main(main)
    return ex.run(options=options)


@pytest.fixture
def held_files(monkeypatch):
    """A set of file names, for the test to fill.

    A file named in the set cannot be replaced, as on Windows while a reader has it open.
    """
    names = set()
    replace = os.replace

    def replace_unless_held(source, target):
        if Path(target).name in names:
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_held)
    return names


def test_a_disk_that_is_full_for_a_while_causes_no_lost_or_repeated_data(spawn):
    done = finish(spawn("-c", SCRIPT_THAT_FILLS_THE_DISK))
    assert done.status == 0
    assert done.err == ""

    record = FolderStore().read(1)
    assert record.status == "COMPLETED"
    assert record.result == 7
    assert record.info["late"] == "b" * 99
    assert record.metrics()["n"]["values"] == list(range(30))
    assert record.artifact("a.txt") == b"a" * 99
    printed = "".join(f"step {step}\n" for step in range(30))
    assert Path("runs/1/cout.txt").read_text() == printed
    partial_files = list(Path("runs").rglob(".*"))  # a file is hidden until it is complete
    assert partial_files == []


def test_files_that_a_reader_holds_are_saved_later(held_files):
    def main(_run):
        held_files.update(["info.json", "run.json", "gone.txt"])
        Path("gone.txt").write_text("kept")
        _run.add_artifact("gone.txt")
        Path("gone.txt").unlink()
        _run.info["a"] = 1
        print("once")
        time.sleep(0.1)  # for some heartbeats to fail
        held_files.clear()
        return 1.0

    run_as_main(main, options={"--beat-interval": "0.02"})
    record = FolderStore().read(1)
    assert record.status == "COMPLETED"
    assert record.info["a"] == 1
    assert record.artifact("gone.txt") == b"kept"
    assert Path("runs/1/cout.txt").read_text() == "once\n"


# While run.json is held, even the status FAILED cannot be written.
@pytest.mark.parametrize(("held", "status"), [("info.json", "FAILED"), ("run.json", "RUNNING")])
def test_a_run_whose_last_save_fails_raises_an_error_that_gives_its_result(
    held_files, monkeypatch, held, status
):
    def main(_run):
        held_files.add(held)
        _run.log_scalar("a", 1)
        return 0.25

    monkeypatch.setattr(files, "PATIENCE_SECONDS", 0.2)
    with pytest.raises(Failure, match=f"{held}: Access is denied. Its result: 0.25"):
        run_as_main(main)
    assert read_json("runs/1/run.json")["status"] == status
    assert read_json("runs/1/metrics.json")["a"]["values"] == [1]


def test_a_run_that_cannot_start_names_the_file_and_leaves_nothing(cli, spawn):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        most_bytes = 2000  # too few for run.json
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    # A first run stores the sources, so that the second has only its own files to write.
    cli("boston_regression with pictures=False")
    store = Path("runs").absolute()
    before = sorted(store.iterdir())

    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = finish(spawn("-m experiments.boston_regression", preexec_fn=fill_the_disk, env=env))
    assert done.status == 1
    assert done.err == f"error: cannot start a run in {store}: run.json: File too large\n"
    assert sorted(store.iterdir()) == before


def test_a_finished_trial_outlasts_a_failing_disk(monkeypatch):
    rename = Path.rename
    n_attempts = 0

    def rename_but_fail_twice(old, new):
        nonlocal n_attempts
        n_attempts += 1
        if n_attempts <= 2:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", str(old))
        return rename(old, new)

    monkeypatch.setattr(Path, "rename", rename_but_fail_twice)
    entry = {"experiment": {"name": "a"}, "status": "COMPLETED"}
    trial_files = {"run.json": json.dumps(entry).encode(), "config.json": b"{}"}
    record = FolderStore().adopt(trial_files, shared={})
    assert record.id == 1
    assert sorted(os.listdir("runs")) == ["1", "_highest_id"]


@pytest.mark.parametrize(
    "keys",
    [
        pytest.param("data=absent.csv target=y", id="no such file"),
        pytest.param("data=t.csv target=z", id="no such column"),
        pytest.param("data=t.csv target=y n_folds=9", id="more folds than rows"),
    ],
)
def test_a_refused_run_leaves_no_record(cli, mongod, keys):
    Path("t.csv").write_text("x,y\n1,a\n5,b\n1,a\n5,b\n")
    assert cli(f"forest with {keys} -m {mongod.address}").is_refusal()
    assert FolderStore().ids() == []
    assert mongod.db.runs.count_documents({}) == 0


def test_an_artifacts_name_cannot_lead_out_of_its_run(cli):
    Path("mine.py").write_text(SCRIPT_WITH_AN_ARTIFACT.format(name="../x"))
    assert cli("sweep mine.py a=2").status == 0
    assert Path("runs/1/.._x").is_file()
    assert not Path("runs/x").exists()


def test_a_trial_that_cannot_save_an_artifact_fails_and_names_the_artifact(cli):
    Path("mine.py").write_text(SCRIPT_WITH_AN_ARTIFACT.format(name=LONG_NAME))
    cause = f"{LONG_NAME}: File name too long"
    (failed,) = cli("sweep mine.py a=2 --json").json["failed"]
    assert failed["error"] == f"The run could not be saved in full: {cause}"


def test_ctrl_c_right_after_a_write_does_not_duplicate_the_output():
    class InterruptedAfterWriting(io.FileIO):
        def write(self, content):
            n_written = super().write(content)
            if n_written > 0:
                raise KeyboardInterrupt
            return n_written

    with InterruptedAfterWriting("output", "a") as writer, open("output", "rb") as reader:
        copy = _Copy(writer, reader)
        with pytest.raises(KeyboardInterrupt):
            copy.write("once\n")
        assert copy.text() == "once\n"
