"""python -m benchmarks.soak [KILLS] [--sweep-share SHARE]

Kills single runs and command sweeps at random moments, and checks what they leave behind.
"""

import argparse
import json
import os
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

import psutil

from benchmarks import soaked
from experiments import commands
from experiments.commands import sweep_command  # noqa: F401  # imported once, before the forks
from experiments.store import metrics_file
from experiments.store.folders import FolderRecord, FolderStore

# Each kill sends one of these signals. SIGKILL is listed twice, to be drawn half of the time.
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
N_TRIALS = 6  # in a sweep
SWEEP_SHARE = 0.3  # this share of the kills hits sweeps; the rest hit single runs
ORPHAN_SECONDS = 10  # once a sweep is stopped, all its processes must end within this time
WAIT_SECONDS = 30  # the longest wait for one of the MOMENTS
# A sweep is killed soon after one of these moments, drawn at random: the sweep's start, the start
# of a trial's child processes, or a trial's completion. A kill at a wholly random time would seldom
# fall in the short time for which a trial works. Listing "completion" twice doubles its chance.
MOMENTS = ("start", "children", "completion", "completion")
WORK_SECONDS = 0.4  # the children of soaked_command live at least this long
RANDOM = random.Random(0)
SOAKED_COMMAND = Path(__file__).with_name("soaked_command.py")
CHILD_COMMAND = ["sleep", "600"]  # what each child process of soaked_command runs
_STEP_LINE = re.compile(r"^step \d+\n", re.MULTILINE)

RunId = int | str


def main(n_kills: int, sweep_share: float) -> None:
    metrics_file.SMALL_BYTES = 2000  # so that even short runs append metrics to the journal file
    n_sweep_kills = round(n_kills * sweep_share)
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        # What the killed processes leave behind is deleted with this folder.
        tempfile.tempdir = folder
        os.environ["TMPDIR"] = folder
        _soak_runs(n_kills - n_sweep_kills, outcomes)
        while outcomes["sweep stopped"] < n_sweep_kills:
            n_finished_sweeps = outcomes["sweep finished"]
            store = FolderStore(f"sweep {n_finished_sweeps}")
            _soak_sweep(store, outcomes)
    counts = [f"{count:,} {outcome}" for outcome, count in sorted(outcomes.items())]
    print(", ".join(counts))
    print("No torn record, false COMPLETED, lost or doubled trial, or orphan.")


def _soak_runs(n_kills: int, outcomes: Counter[str]) -> None:
    """Start single runs until this many have been stopped before their end."""
    store = FolderStore("runs")
    command_line = ["soaked", "-F", "runs", "--beat-interval", "0.005"]
    run = partial(soaked.ex.run_commandline, command_line)
    soaked.ex.configure({})  # so that Sacred gathers the host's details once, before the forks
    run_seconds = _seconds_to_finish(run)

    checked_ids: set[RunId] = set()
    n_stopped = 0
    while n_stopped < n_kills:
        process = _fork(run)
        was_stopped = _stop(process, delay=RANDOM.uniform(0, run_seconds))
        if was_stopped:
            n_stopped += 1
        new_ids = set(store.ids()) - checked_ids
        if not new_ids:
            outcomes["run not begun"] += 1
        for run_id in new_ids:
            record = _read_and_check(store, run_id)
            outcomes[f"run {record.status}"] += 1
        checked_ids |= new_ids


def _seconds_to_finish(work: Callable[[], object]) -> float:
    started = time.monotonic()
    os.waitpid(_fork(work), 0)
    return time.monotonic() - started


def _soak_sweep(store: FolderStore, outcomes: Counter[str]) -> None:
    """Stop and restart one sweep until all its trials are complete, then let it run to its end."""
    seeds = list(range(N_TRIALS))
    listed_seeds = ",".join(str(seed) for seed in seeds)
    command = [sys.executable, str(SOAKED_COMMAND)]
    words = ["sweep", f"seed={listed_seeds}", "-F", str(store), "--", *command]
    completed: dict[RunId, int] = {}  # the seed of each completed trial, by run id
    while len(completed) < N_TRIALS:
        process = _fork(partial(commands.main, words))
        moment = RANDOM.choice(MOMENTS)
        _wait_for(moment, store, n_completed=len(completed))
        longest_delay = WORK_SECONDS if moment == "children" else 1
        was_stopped = _stop(process, delay=RANDOM.uniform(0, longest_delay))
        _require_no_orphan()
        completed = _check_trials(store, completed_before=completed)
        if not was_stopped:
            break
        outcomes["sweep stopped"] += 1
    last_process = _fork(partial(commands.main, words))
    _, status = os.waitpid(last_process, 0)
    _require(status == 0, "a sweep failed when it was left to run to its end")
    completed = _check_trials(store, completed_before=completed)
    outcomes["sweep finished"] += 1
    _require(sorted(completed.values()) == seeds, "a sweep ended without all of its trials")


def _require_no_orphan() -> None:
    deadline = time.monotonic() + ORPHAN_SECONDS
    while orphans := _command_lines_of_sweep_processes():
        _require(time.monotonic() < deadline, f"these have outlived their sweep: {orphans}")
        time.sleep(0.05)


def _command_lines_of_sweep_processes() -> list[list[str]]:
    """The command lines of the processes that were started with this soak's TMPDIR.

    That variable marks a sweep's process even after its parent has died.
    """
    found = []
    for process in psutil.process_iter(["environ", "cmdline"]):
        variables = process.info["environ"] or {}
        if variables.get("TMPDIR") == tempfile.gettempdir():
            found.append(process.info["cmdline"])
    return found


def _wait_for(moment: str, store: FolderStore, n_completed: int) -> None:
    """Wait for one of the MOMENTS. The completion of another trial ends any wait."""
    deadline = time.monotonic() + WAIT_SECONDS
    while _count_completed(store) == n_completed and time.monotonic() < deadline:
        if moment == "start":
            return
        if moment == "children" and CHILD_COMMAND in _command_lines_of_sweep_processes():
            return
        time.sleep(0.05)


def _count_completed(store: FolderStore) -> int:
    statuses = [store.read(run_id).status for run_id in store.ids()]
    return statuses.count("COMPLETED")


def _check_trials(store: FolderStore, completed_before: dict[RunId, int]) -> dict[RunId, int]:
    """Check the sweep's store, and return the seed of each completed trial, by run id.

    A stopped trial leaves an unfinished record in the store, and runs again under a new id.
    """
    completed = {}
    for run_id in store.ids():
        record = _read_and_check(store, run_id)
        _require(record.status != "RUNNING", f"run {run_id} is RUNNING after its sweep's end")
        _require(record.status != "FAILED", f"run {run_id} has failed: {record.failure}")
        if record.status == "COMPLETED":
            completed[run_id] = record.config["seed"]
    none_is_lost = all(trial in completed.items() for trial in completed_before.items())
    completed_seeds = set(completed.values())
    none_is_doubled = len(completed_seeds) == len(completed)
    _require(none_is_lost and none_is_doubled, "a trial is lost or doubled")
    return completed


def _fork(work: Callable[[], object]) -> int:
    """Start the work in a new process, with a process group of its own, and return its pid.

    The process is forked, so that the kills land during the work, not during Python's start-up.
    """
    process = os.fork()
    if process == 0:
        _work_as_child(work)
    with suppress(OSError):  # the child sets its group too, since either process may run first
        os.setpgid(process, process)
    return process


def _work_as_child(work: Callable[[], object]) -> NoReturn:
    try:
        os.setpgid(0, 0)
        for descriptor in (1, 2):  # standard output and standard error
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, descriptor)
        work()
    except SystemExit as stop:
        os._exit(int(stop.code or 0))
    except BaseException:
        os._exit(1)
    os._exit(0)


def _stop(process: int, delay: float) -> bool:
    """Signal the process or its whole group. Returns whether the signal cut its work short."""
    time.sleep(delay)
    kill = RANDOM.choice([os.kill, os.killpg])
    kill(process, RANDOM.choice(SIGNALS))
    _, status = os.waitpid(process, 0)
    return status != 0


def _read_and_check(store: FolderStore, run_id: RunId) -> FolderRecord:
    """The run's record. No file may be torn (half written), and a COMPLETED run must be whole."""
    record = store.read(run_id)
    # A torn JSON file raises an error here.
    files = {path.name: json.loads(path.read_bytes()) for path in record.folder.glob("*.json")}

    metric = record.metrics().get("count", {})
    values = metric.get("values", [])
    steps_so_far = list(range(len(values)))  # each step logs its own number
    _require(values == steps_so_far, f"run {run_id}'s metric is torn: {values}")
    output = (record.folder / "cout.txt").read_text()
    if "sweep" in record.meta:
        # A trial's output also holds Sacred's log lines and any traceback. Keep only the steps.
        output = "".join(_STEP_LINE.findall(output))
    _require(soaked.OUTPUT.startswith(output), f"run {run_id}'s output is torn: {output!r}")
    for name in record.artifacts:
        _require(record.artifact(name).decode() == soaked.OUTPUT, "an artifact is torn")

    if record.status == "COMPLETED":
        fault = f"run {run_id} is COMPLETED, but not whole"
        values_in_file = files["metrics.json"]["count"]["values"]
        _require(values_in_file == list(range(soaked.N_STEPS)), fault)
        _require(output == soaked.OUTPUT, fault)
        _require(record.artifacts == ["output.txt"], fault)
        _require(record.info["last"] == soaked.N_STEPS - 1, fault)
        _require(record.result == record.config["seed"], fault)
    return record


def _require(holds: bool, fault: str) -> None:
    if not holds:
        sys.exit(fault)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", nargs="?", type=int, default=1000)
    parser.add_argument("--sweep-share", type=float, default=SWEEP_SHARE)
    args = parser.parse_args()
    main(args.kills, args.sweep_share)
