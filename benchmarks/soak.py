"""python -m benchmarks.soak [KILLS]: stops runs and sweeps at random moments, and checks what they leave."""

import argparse
import json
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import chdir, suppress
from functools import partial

from benchmarks import soaked
from experiments import commands
from experiments.commands import sweep_command  # noqa: F401  # imported once, before the forks
from experiments.store import metrics_file
from experiments.store.folders import FolderRecord, FolderStore

SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
N_TRIALS, RUNS_A_SWEEP = 30, 9
RANDOM = random.Random(0)


def main(n_kills: int) -> None:
    metrics_file.SMALL_BYTES = 2000  # so that short runs use the journal
    outcomes, n_sweep_kills = Counter[str](), n_kills // (RUNS_A_SWEEP + 1)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        tempfile.tempdir = os.environ["TMPDIR"] = folder
        _soak_runs(n_kills - n_sweep_kills, outcomes)
        while outcomes["sweep stopped"] < n_sweep_kills:
            _soak_sweep(FolderStore(f"sweep {outcomes['sweep finished']}"), outcomes)
    print(", ".join(f"{count:,} {outcome}" for outcome, count in sorted(outcomes.items())))
    print("No torn record, false COMPLETED or lost trial.")


def _soak_runs(n_kills: int, outcomes: Counter[str]) -> None:
    store, run = (
        FolderStore("runs"),
        partial(soaked.ex.run_commandline, ["soaked", "-F", "runs", "-b", "0.005"]),
    )
    soaked.ex.configure({})  # what Sacred gathers once, such as the host's details
    started = time.monotonic()
    os.waitpid(_fork(run), 0)
    seconds, checked = time.monotonic() - started, set[int | str]()
    while n_kills:
        n_kills -= _stop(_fork(run), RANDOM.uniform(0, seconds))
        statuses = [_checked(store, run_id).status for run_id in {*store.ids()} - checked]
        outcomes.update(f"run {status}" for status in statuses or ["not begun"])
        checked = {*store.ids()}


def _soak_sweep(store: FolderStore, outcomes: Counter[str]) -> None:
    """Stop one sweep again and again until it ends."""
    seeds = list(range(N_TRIALS))
    words = ["sweep", soaked.__file__, f"seed={','.join(map(str, seeds))}", "-F", str(store)]
    kept: dict[int | str, int] = {}
    while True:
        process, deadline = (
            _fork(partial(commands.main, words)),
            time.monotonic() + RANDOM.choice([0, 9, 9]),
        )
        while (
            len(store.ids()) == len(kept) < N_TRIALS and time.monotonic() < deadline
        ):  # past the workers' start
            time.sleep(0.01)
        was_stopped = _stop(process, RANDOM.uniform(0, 1))
        records = {run_id: _checked(store, run_id) for run_id in store.ids()}
        found = {
            run_id: record.config["seed"]
            for run_id, record in records.items()
            if record.status == "COMPLETED"
        }
        _require(
            found.items() >= kept.items() and len({*found.values()}) == len(records),
            "a trial is lost or doubled",
        )
        outcomes["sweep stopped" if was_stopped else "sweep finished"] += 1
        if not was_stopped:
            return _require(
                sorted(found.values()) == seeds, "a sweep ended without all of its trials"
            )
        kept = found


def _fork(work: Callable[[], object]) -> int:
    """Forked, so that the kills fall in the work and not in Python's start."""
    if process := os.fork():
        with suppress(OSError):
            os.setpgid(process, process)
        return process
    try:
        os.setpgid(0, 0)
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        work()
    except SystemExit as stop:
        os._exit(int(stop.code or 0))
    except BaseException:
        os._exit(1)
    os._exit(0)


def _stop(process: int, delay: float) -> bool:
    """The process alone, or with its workers. Returns whether the signal came before its end."""
    time.sleep(delay)
    RANDOM.choice([os.kill, os.killpg])(process, RANDOM.choice(SIGNALS))
    return os.waitpid(process, 0)[1] != 0


def _checked(store: FolderStore, run_id: int | str) -> FolderRecord:
    record = store.read(run_id)
    files = {path.name: json.loads(path.read_bytes()) for path in record.folder.glob("*.json")}
    values, output = (
        record.metrics().get("count", {}).get("values", []),
        (record.folder / "cout.txt").read_text(),
    )
    _require(values == list(range(len(values))), f"run {run_id}'s metric is torn: {values}")
    _require(soaked.OUTPUT.startswith(output), f"run {run_id}'s output is torn: {output!r}")
    _require(
        all(record.artifact(name).decode() == soaked.OUTPUT for name in record.artifacts),
        "an artifact is torn",
    )
    if record.status == "COMPLETED":
        parts = (
            files["metrics.json"]["count"]["values"],
            output,
            record.artifacts,
            record.info["last"],
            record.result,
        )
        whole = (
            list(range(soaked.N_STEPS)),
            soaked.OUTPUT,
            ["output.txt"],
            soaked.N_STEPS - 1,
            record.config["seed"],
        )
        _require(parts == whole, f"run {run_id} is COMPLETED, but not whole")
    return record


def _require(holds: bool, fault: str) -> None:
    if not holds:
        sys.exit(fault)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", nargs="?", type=int, default=1000)
    main(parser.parse_args().kills)
