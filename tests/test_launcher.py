"""What all experiments share: Sacred's options, the record of a run, and how a process ends."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, finish, read_json, run, run_script, wait_for
from project_files import git

from experiments.tracking import Experiment
from mlcore.errors import Failure

WAITING = ROOT / "tests" / "waiting_experiment.py"
QUICK = "boston_regression with pictures=False"


class TestOptions:
    @pytest.fixture(autouse=True)
    def store_named_by_the_environment(self, empty_folder, monkeypatch):
        monkeypatch.setenv("EXPERIMENTS_RUNS", "env")

    def test_options_set_the_id_name_comment_and_store_of_a_run(self, cli):
        # -F is the store, -c the comment, -n the name, and -b the seconds between heartbeats.
        assert cli(f"{QUICK} -F flag -c hello -n other --id 7 -b 0").status == 0
        record = read_json("flag/7/run.json")
        assert record["meta"]["comment"] == "hello"
        assert record["experiment"]["name"] == "other"
        assert read_json("flag/7/info.json")["scores"]
        assert cli("rerun 7 -F flag").status == 0

    def test_a_queued_run_is_recorded_in_the_environments_store(self, cli):
        assert cli(f"{QUICK} -q").status == 0
        assert read_json("env/1/run.json")["status"] == "QUEUED"

    def test_an_unobserved_run_is_not_recorded(self, cli):
        assert cli(f"{QUICK} -u").status == 0
        assert not Path("env").exists()

    def test_an_id_that_is_taken_is_refused(self, cli):
        assert cli(f"{QUICK} -q --id 7").status == 0
        assert cli(f"{QUICK} --id 7").is_refusal("exists")

    def test_a_file_is_refused_as_a_store(self, cli):
        Path("file").touch()
        assert cli(f"{QUICK} -F file").is_refusal("cannot keep runs")


def run_until_it_fails(action):
    """Make run 1, which calls `action(_run)` and then raises an error."""
    ex = Experiment("odd")

    @ex.main
    def main(_run):
        action(_run)
        raise RuntimeError("on purpose")

    with pytest.raises(RuntimeError):
        ex.run()


def test_records_are_plain_json():
    def record_odd_values(run):
        run.info["odd"] = {1: (np.float32(0.5), np.arange(2), np.nan, np.True_)}
        run.log_scalar("loss", np.inf)

    run_until_it_fails(record_odd_values)
    assert read_json("runs/1/info.json")["odd"] == {"1": [0.5, [0, 1], None, True]}
    assert read_json("runs/1/metrics.json")["loss"]["values"] == [None]


def test_a_failed_run_keeps_its_output():
    run_until_it_fails(lambda run: print("last words"))
    assert read_json("runs/1/run.json")["status"] == "FAILED"
    assert Path("runs/1/cout.txt").read_text() == "last words\n"


def test_a_run_that_could_not_be_saved_is_not_completed():
    ex = Experiment("unsaved")

    @ex.main
    def main(_run):
        _run.add_artifact("no such file")

    with pytest.raises(Failure, match="could not be saved"):
        ex.run()
    assert read_json("runs/1/run.json")["status"] == "FAILED"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_run_and_its_finished_folds_are_kept(spawn_warm, signal_number):
    # The run prints a table, in which each row starts with its fold's number.
    row_of_fold_1 = "\n   1 "  # looked for in the whole output, hence the newline
    row_of_fold_2 = "   2"
    process = spawn_warm("-m experiments.hr_forest with best n_folds=1000")
    while not process.stdout.readline().startswith(row_of_fold_2):
        assert process.poll() is None
    process.send_signal(signal_number)

    done = finish(process)
    assert done.status == 128 + signal_number  # as a shell reports a signal
    assert "Traceback" not in done.err
    assert read_json("runs/1/run.json")["status"] == "INTERRUPTED"
    accuracies = read_json("runs/1/metrics.json")["fold.accuracy"]["values"]
    assert 2 <= len(accuracies) < 100  # at least the two printed folds, but far from all 1,000
    assert row_of_fold_1 in Path("runs/1/cout.txt").read_text()


def test_files_are_always_whole_and_a_killed_run_shows_as_dead(spawn_warm, cli):
    def n_points():
        metrics = read_json("runs/1/metrics.json")
        return len(metrics["count"]["values"]) if "count" in metrics else 0

    def listed_status():
        (row,) = cli("list --json").json
        return row["status"]

    process = spawn_warm("", WAITING, "--beat-interval", "0.002")
    wait_for(Path("runs/1/run.json").exists)
    # The run keeps rewriting its files. If one were half written, `read_json` would raise.
    while n_points() < 30:
        assert read_json("runs/1/run.json")["status"] == "RUNNING"
    assert listed_status() == "RUNNING"

    process.kill()
    process.wait()
    assert listed_status() == "DEAD"


class TestGit:
    @pytest.fixture(autouse=True)
    def script_added_to_a_new_repository(self, empty_folder):
        Path("mine.py").write_text(WAITING.read_text())
        Path("stop").touch()  # the script runs until this file exists
        git("init -q")
        git("add mine.py")

    def recorded_repositories(self, **env):
        assert run_script("mine.py", **env).status == 0
        return read_json("runs/1/run.json")["experiment"]["repositories"]

    def test_with_no_commit_no_repository_is_recorded(self):
        assert self.recorded_repositories() == []

    def test_a_token_in_the_remotes_url_is_left_out(self):
        git("commit -qm first")
        git("remote add origin https://me:s3cret@example.org/mine.git")
        (repository,) = self.recorded_repositories()
        assert repository["url"] == "https://example.org/mine.git"
        assert repository["dirty"] is False

    def test_without_git_no_repository_is_recorded(self):
        git("commit -qm first")
        assert self.recorded_repositories(PATH="") == []


def test_progress_shows_on_a_terminal_and_stays_out_of_the_record(spawn_warm):
    pty = pytest.importorskip("pty")
    reading_end, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm"}
    process = spawn_warm("-m experiments.hr_forest with n_trees=1000000", stderr=terminal, env=env)
    os.close(terminal)
    shown = b""
    while b"Fold 1 of 10" not in shown:
        shown += os.read(reading_end, 4096)
    process.terminate()
    process.wait()
    os.close(reading_end)
    assert "Fold 1 of 10" not in Path("runs/1/cout.txt").read_text()


@pytest.mark.parametrize("command", ["--help", "list"])
def test_quick_commands_import_nothing_heavy(spawn, command):
    run("boston_regression")  # so that `list` has a run to show
    done = finish(spawn(f"-X importtime -m experiments {command}"))
    assert done.status == 0
    # Each line is like "import time:  310 |  2150 |   json".
    imported = {line.split("|")[-1].strip() for line in done.err.splitlines()}
    assert "json" in imported  # shows that the lines were parsed correctly
    assert imported.isdisjoint({"numba", "sklearn", "matplotlib", "sacred", "pandas"})
