"""Trials that take long: watching them, stopping them, and sharing the machine among them."""

import os
import pty
import signal
from pathlib import Path

import pytest
from conftest import CTRL_C_STATUS, finish, wait_for
from made_up_runs import listed_ids
from project_files import footprint_of, swept, write, write_training
from running_trials import (
    ENDLESS,
    HANGING_AT_2,
    child_of,
    has_points,
    is_gone,
    peak_megabytes,
    statuses,
)

from experiments.store.folders import FolderStore
from experiments.sweeps.watch import seconds_left


def press_ctrl_c(*_):
    signal.raise_signal(signal.SIGINT)


# Watching and stopping


def test_a_built_in_experiments_trial_is_recorded_live_and_kept_when_stopped(cli, spawn_warm):
    client = spawn_warm(f"-m experiments sweep {ENDLESS} seed=1,2,3 --workers 1")
    wait_for(lambda: has_points(1))
    assert listed_ids(cli, "--sweep", "last", "status=RUNNING") == [1]
    assert "Split:" in Path("runs/1/cout.txt").read_text()
    n_points_seen = len(FolderStore("runs").read(1).curves()["train.loss"].steps)

    client.send_signal(signal.SIGINT)
    assert finish(client).status == CTRL_C_STATUS
    record = FolderStore("runs").read(1)
    assert statuses() == ["INTERRUPTED"]
    assert len(record.curves()["train.loss"].steps) > n_points_seen
    assert record.source(record.mainfile)


def test_the_report_draws_a_running_trial_and_does_not_call_it_failed(cli, spawn_warm):
    write_training(HANGING_AT_2)
    spawn_warm("-m experiments sweep train.py n=1,2 --workers 1")
    wait_for(lambda: has_points(2))
    assert cli("report --sweep last").status == 0
    page = Path("report.html").read_text()
    _, _, about_unfinished = page.rpartition("mine: unfinished runs")  # "mine" is the experiment
    assert "Not ranked: 1 running." in page
    assert "<img" in about_unfinished
    assert "Failed runs" not in page


def test_a_trial_that_was_shown_live_ends_with_a_complete_record(cli, monkeypatch):
    monkeypatch.setattr("experiments.execution.runner.LIVE_AFTER_SECONDS", 0)
    monkeypatch.setattr("experiments.execution.runner.TICK_SECONDS", 0.01)
    swept(cli, "linear_regression method=batch n_samples=50 epochs=20000 --workers 1")
    assert statuses() == ["COMPLETED"]
    assert cli("rerun 1").status == 0


def test_a_script_that_catches_the_interrupt_is_not_completed(spawn_warm):
    body = """
        try:
            _run.log_scalar("loss", 1)
            time.sleep(600)
        except KeyboardInterrupt:
            return 0.5
    """
    write_training(body)
    client = spawn_warm("-m experiments sweep train.py")
    wait_for(lambda: has_points(1))
    client.send_signal(signal.SIGINT)
    finish(client)
    assert statuses() == ["INTERRUPTED"]


def test_mongodb_shows_a_trial_while_it_runs_and_once_it_is_stopped(spawn_warm, mongod):
    write_training(HANGING_AT_2)
    client = spawn_warm(f"-m experiments sweep train.py n=2 -m {mongod.address}")
    wait_for(lambda: mongod.db.runs.find_one({"status": "RUNNING"}), seconds=60)
    client.send_signal(signal.SIGINT)
    finish(client)
    assert [run["status"] for run in mongod.db.runs.find()] == ["INTERRUPTED"]


def test_mongodb_gets_a_trial_that_is_stopped_as_it_starts(cli, mongod, monkeypatch):
    # The runner calls `relay` while it waits for its trials.
    monkeypatch.setattr("experiments.execution.runner._Queue.relay", press_ctrl_c)
    write_training(HANGING_AT_2)
    assert cli(f"sweep train.py n=2 -m {mongod.address}").status == CTRL_C_STATUS
    assert [run["status"] for run in mongod.db.runs.find()] == ["INTERRUPTED"]


def test_an_interrupted_trial_is_not_counted_as_failed(cli):
    write_training("raise KeyboardInterrupt")
    printed = cli("sweep train.py n=1").out
    assert "0 failed, 1 interrupted" in printed
    assert "Interrupted: run 1" in printed
    assert "--retry-failed" not in printed


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGKILL])
def test_a_child_that_left_its_process_group_ends_with_the_sweep(spawn, stop_signal):
    write_training(HANGING_AT_2)
    client = spawn("-m experiments sweep train.py n=2")
    child = child_of(1)
    client.send_signal(stop_signal)
    wait_for(lambda: is_gone(child), seconds=30)


def test_killing_the_runner_ends_a_command_that_has_not_yet_started_a_sacred_run(spawn):
    write("start.sh", "sleep 600 &\necho child $!\nwait")
    client = spawn("-m experiments run -- sh start.sh")
    child = child_of(1)
    client.kill()
    wait_for(lambda: is_gone(child), seconds=30)


def test_the_terminal_shows_the_running_trial_the_best_so_far_and_the_time_left(spawn_warm):
    write_training(HANGING_AT_2)
    read_end, write_end = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    spawn_warm("-m experiments sweep train.py n=1,2 --workers 1", stderr=write_end, env=environment)
    os.close(write_end)
    shown = b""
    while b"Time left: about" not in shown:
        shown += os.read(read_end, 4096)
    os.close(read_end)
    assert b"Running: run 2, n=2, for 0:00:" in shown
    assert b"Best so far: n=1, with loss 1.0000" in shown


# A trial takes 10 seconds on average. `elapsed` has the seconds so far of each running trial, and
# `n_left` counts both the running and the waiting trials.
@pytest.mark.parametrize(
    ("elapsed", "n_left", "expected"),
    [
        ([4], 1, 6),
        ([4], 3, 6 + 10 + 10),
        ([9, 2], 3, 1 + 10),  # the worker that is free first takes the waiting trial
        ([9, 2], 4, 8 + 10),
        ([50], 2, 0 + 10),  # an overdue trial is taken to end now
        ([], 2, None),  # there is no estimate while no trial is running
    ],
)
def test_the_time_left_follows_from_the_finished_trials(elapsed, n_left, expected):
    durations_with_mean_10 = [5, 15]
    assert seconds_left(durations_with_mean_10, elapsed, n_left) == expected


def test_a_run_that_is_deleted_meanwhile_does_not_end_the_sweep(cli):
    store = Path("runs").absolute()
    write_training(f"if n == 3: os.system('rm -r {store}/1')\nreturn n")
    done = cli("sweep train.py n=1,2,3 --workers 1")
    assert done.status == 0
    assert "run 1: deleted meanwhile" in done.err
    assert "Best: n=3" in done.out


def test_a_running_trial_whose_folder_is_removed_leaves_no_process(spawn_warm):
    write_training(HANGING_AT_2)
    client = spawn_warm("-m experiments sweep train.py n=2")
    child = child_of(1)
    Path("runs/1").rename("removed")
    finish(client)
    wait_for(lambda: is_gone(child), seconds=30)


# Timeouts


def test_a_timeout_ends_one_trial_with_its_children_and_says_so(cli):
    write_training(HANGING_AT_2)
    done = cli("sweep train.py n=1,2,3 --timeout 3 --workers 2")
    assert statuses() == ["COMPLETED", "TIMEOUT", "COMPLETED"]
    assert "Failed: run 2, n=2: it was ended after 3 s, by --timeout" in done.out
    assert done.status == 1
    assert is_gone(child_of(2))
    assert has_points(2)


def test_a_trial_that_timed_out_is_run_again_only_with_more_time(cli):
    write_training("time.sleep(0.5)\nreturn 1")
    assert cli("sweep train.py --timeout 0.2 --json").json["failed"]
    assert cli("sweep train.py --timeout 0.2 --json").json["new"] == 0
    assert swept(cli, "train.py --timeout 100")["new"] == 1


def test_a_built_in_experiment_times_out_too(cli):
    summary = cli(f"sweep {ENDLESS} --timeout 1 --json").json
    assert "by --timeout" in summary["failed"][0]["error"]
    assert statuses() == ["TIMEOUT"]
    assert FolderStore("runs").read(1).sources  # stored by the trial before it was ended


def test_a_trial_that_ran_in_a_process_of_its_own_can_be_reused_and_rerun(cli):
    # With --timeout, each trial gets a process of its own.
    assert swept(cli, "hr_forest n_trees=2 n_folds=2 --timeout 200")["new"] == 1
    assert swept(cli, "hr_forest n_trees=2 n_folds=2")["new"] == 0
    assert cli("rerun 1").status == 0


def test_what_a_trial_prints_takes_no_memory(spawn):
    write_training("for _ in range(n): sys.stdout.write('x' * 2**20)\nreturn n")
    talkative = peak_megabytes(spawn, "-m experiments sweep train.py n=200")
    quiet = peak_megabytes(spawn, "-m experiments sweep train.py n=0")
    assert talkative < quiet + 20  # though 200 MB were printed
    assert statuses() == ["COMPLETED", "COMPLETED"]


# GPUs and threads

# Each trial leaves a file in the folder MEETING, and waits until `n` trials have done so.
TOGETHER = """
    Path(MEETING, str(_config["seed"])).touch()
    while len(os.listdir(MEETING)) < n:
        time.sleep(0.05)
    _run.info["gpu"] = os.environ["CUDA_VISIBLE_DEVICES"]
"""


def test_each_running_trial_gets_one_of_the_gpus(cli, tmp_path_factory):
    meeting_folder = str(tmp_path_factory.mktemp("meeting"))
    write_training(TOGETHER, head=f"MEETING = {meeting_folder!r}")
    swept(cli, "train.py n=3 seed=1,2,3,4 --gpus 5,5,7 --timeout 200")
    gpus = [FolderStore("runs").read(run_id).info["gpu"] for run_id in (1, 2, 3, 4)]
    assert sorted(gpus[:3]) == ["5", "5", "7"]  # the first three trials run at the same time
    assert gpus[3] in ("5", "7")


def test_trials_share_the_threads_and_a_rerun_gets_as_many(cli, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setattr("mlcore.threads.thread_count", lambda _: 8)
    write_training("return int(os.environ['OMP_NUM_THREADS'])")
    swept(cli, "train.py seed=1,2 --workers 2")
    assert footprint_of(1)["environment"]["OMP_NUM_THREADS"] == "4"  # 8 cores for 2 workers
    assert cli("rerun 1 --trust").status == 0  # the script returns the same thread count


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--timeout 0", "seconds above 0"),
        ("--gpus a,b", "such as 0,1"),
        ("--gpus 0,1 --workers 3", "name it twice"),
        ("--gpus 0 --scheduler tcp://127.0.0.1:1", "each Dask worker"),
    ],
)
def test_a_bad_limit_is_refused(cli, options, cause):
    assert cli(f"sweep boston_regression {options}").is_refusal(cause)
