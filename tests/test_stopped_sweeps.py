"""A sweep that is interrupted or killed leaves no workers and no scratch folders behind."""

import os
import signal
from pathlib import Path

import psutil
import pytest
from conftest import ROOT, finish, wait_for

WAITING = ROOT / "tests" / "waiting_experiment.py"

WORKER_WITH_A_FIXED_PARENT = """
import os
import sys
import time

from experiments.execution.workers import _follow_parent

parent = int(sys.argv[1])
os.getppid = lambda: parent
_follow_parent(parent, "absent")
os.write(2, b"following\\n")
time.sleep(60)
"""


def has_ended(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("fate", ["interrupted", "client killed", "all killed"])
def test_a_sweep_that_is_stopped_leaves_no_scratch_folder(spawn, fate):
    temporary = Path("tmp").absolute()
    temporary.mkdir()
    env = os.environ | {"TMPDIR": str(temporary)}
    client = spawn("-m experiments sweep", WAITING, "seed=1,2", env=env)
    wait_for(lambda: list(temporary.glob("*/*/runs/1/run.json")))
    workers = psutil.Process(client.pid).children(recursive=True)

    client.send_signal(signal.SIGINT if fate == "interrupted" else signal.SIGKILL)
    if fate == "all killed":
        for worker in workers:
            worker.kill()
    client.wait()
    wait_for(lambda: all(has_ended(worker) for worker in workers), seconds=30)

    if fate == "all killed":  # the next command tidies up
        next_command = spawn("-m experiments.boston_regression with pictures=False", env=env)
        assert finish(next_command).status == 0
    assert list(temporary.iterdir()) == []


def test_workers_notice_a_dead_client_where_getppid_never_changes(spawn):
    client = spawn("-c", "import time; time.sleep(600)")
    worker = spawn("-c", WORKER_WITH_A_FIXED_PARENT, client.pid)
    assert worker.stderr.readline() == "following\n"
    assert worker.poll() is None
    client.kill()
    assert worker.wait(timeout=20) == 1
