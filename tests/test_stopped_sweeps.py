"""A sweep that is interrupted or killed leaves no workers and no scratch folders behind.

The client is the process of the `sweep` command itself, which starts the workers.
"""

import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from conftest import finish, wait_for
from project_files import write_training

WORKER_WITH_A_CONSTANT_GETPPID = """
import os
import sys
import time

from experiments.execution.warm import _set_up_worker

parent = int(sys.argv[1])
os.getppid = lambda: parent  # as on Windows, where getppid still gives a dead parent's id
_set_up_worker(client_pid=parent, scratch="absent")
STDERR = 2
os.write(STDERR, b"following\\n")
time.sleep(60)
"""


def has_ended(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


@pytest.fixture
def temporary(monkeypatch):
    """An empty folder, where the commands that a test starts put their temporary files."""
    folder = Path("tmp").absolute()
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def start_built_in_sweep(spawn, temporary):
    """Return the process of a very long sweep of a built-in experiment, once a trial has begun."""
    client = spawn("-m experiments sweep linear_regression epochs=9999999 seed=1,2")
    record_in_scratch_folder = "*/*/runs/1/run.json"
    wait_for(lambda: any(temporary.glob(record_in_scratch_folder)))
    return client


def start_script_sweep(spawn):
    """Return the sweep's process, once its only trial has a subprocess and has logged a loss."""
    body = """
        subprocess.Popen(["sleep", "600"])
        _run.log_scalar("loss", 0.5)
        time.sleep(600)
    """
    write_training(body)
    client = spawn("-m experiments sweep train.py")
    metrics = Path("runs/1/metrics.json")
    wait_for(lambda: metrics.exists() and "loss" in metrics.read_text())
    return client


def stop_and_wait_for_children(client, signal_number):
    children = psutil.Process(client.pid).children(recursive=True)
    client.send_signal(signal_number)
    client.wait()
    wait_for(lambda: all(has_ended(child) for child in children), seconds=30)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_a_sweep_that_is_stopped_leaves_no_scratch_folder(spawn_warm, temporary, signal_number):
    client = start_built_in_sweep(spawn_warm, temporary)
    stop_and_wait_for_children(client, signal_number)
    assert list(temporary.iterdir()) == []


def test_the_next_command_tidies_up_if_client_and_workers_were_killed(spawn_warm, temporary):
    client = start_built_in_sweep(spawn_warm, temporary)
    workers = psutil.Process(client.pid).children(recursive=True)
    client.kill()
    for worker in workers:
        with suppress(psutil.NoSuchProcess):  # the worker may have exited with the client
            worker.kill()
    client.wait()
    wait_for(lambda: all(has_ended(worker) for worker in workers), seconds=30)

    next_command = spawn_warm("-m experiments.boston_regression with pictures=False")
    assert finish(next_command).status == 0
    assert list(temporary.iterdir()) == []


def test_an_interrupted_script_keeps_its_record_and_leaves_nothing_else(cli, spawn, temporary):
    client = start_script_sweep(spawn)
    assert cli("show 1 --json").json["status"] == "RUNNING"
    stop_and_wait_for_children(client, signal.SIGINT)
    assert cli("show 1 --json").json["status"] == "INTERRUPTED"
    assert not Path("runs/1/_work").exists()
    assert list(temporary.iterdir()) == []


def test_a_script_does_not_outlive_a_killed_sweep(cli, spawn, temporary):
    stop_and_wait_for_children(start_script_sweep(spawn), signal.SIGKILL)
    assert cli("show 1 --json").json["status"] == "DEAD"


def test_workers_notice_a_dead_client_where_getppid_never_changes(spawn):
    client = spawn("-c", "import time; time.sleep(600)")
    worker = spawn("-c", WORKER_WITH_A_CONSTANT_GETPPID, client.pid)
    assert worker.stderr.readline() == "following\n"  # the worker now watches the client
    assert worker.poll() is None
    client.kill()
    assert worker.wait(timeout=20) == 1
