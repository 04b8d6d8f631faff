"""Trials that do not end by themselves, and ways to look at them while they run."""

import sys
from pathlib import Path

import psutil
from conftest import finish, wait_for

from experiments.store.folders import FolderStore

ENDLESS = "linear_regression method=batch n_samples=50 epochs=999999999"
# The body of a script. If `n` is 2, the script starts a child and hangs.
# The child leaves the trial's process group, as a daemon or a data loader may.
HANGING_AT_2 = """
    _run.log_scalar("loss", 1 / n)
    if n == 2:
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        print("child", child.pid)
        time.sleep(600)
"""
# A process's peak memory starts at the size of its parent, and pytest is large. This small script
# acts as the parent instead, and prints its child's peak.
_MEASURING_SCRIPT = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def peak_megabytes(spawn, line):
    """The peak memory of the largest process of `python LINE`."""
    done = finish(spawn("-c", _MEASURING_SCRIPT, *line.split()))
    # macOS gives the peak in bytes, and Linux in kilobytes.
    units_per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return int(done.out) / units_per_megabyte


def statuses():
    records, _ = FolderStore("runs").read_all()
    return [record.status for record in records]


def has_points(run_id):
    """Whether the run has started and has saved a point of some curve."""
    store = FolderStore("runs")
    return run_id in store.ids() and bool(store.read(run_id).metrics())


def child_of(run_id):
    """Wait for the run to print "child" and a process id, and return that id."""
    output = Path(f"runs/{run_id}/cout.txt")
    wait_for(lambda: output.exists() and "child" in output.read_text())
    _, _, after_the_word = output.read_text().partition("child ")
    return int(after_the_word.split()[0])


def is_gone(process_id):
    try:
        return psutil.Process(process_id).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
