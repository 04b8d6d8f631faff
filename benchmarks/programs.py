"""How much time and memory our `run` and `sweep` commands add to a user's Sacred script."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

from benchmarks.measuring import child_environment, median_seconds, print_table

N_MODULES = 50  # as in a research project of the usual size
N_TRIALS = 20
LARGE_BYTES = 2**30
SAMPLE_SECONDS = 0.01  # the pause between two readings of the memory in use

SCRIPT = """
import importlib, os, shutil
from sacred import Experiment

for number in range({n_modules}):
    importlib.import_module(f"parts.part{{number}}")
ex = Experiment("benchmark")
ex.add_config(n=0, is_large=False)


@ex.automain
def main(n, is_large, _run):
    for step in range(1000):
        _run.log_scalar("loss", 1 / (1 + step))
    if is_large:
        with ex.open_resource("large.bin", "rb") as data, open("model.bin", "wb") as model:
            shutil.copyfileobj(data, model)
        ex.add_artifact("model.bin")
    return n
"""
PLAIN = [sys.executable, "train.py", "-F", "runs"]
OURS = [sys.executable, "-m", "experiments"]


def main() -> None:
    rows = [_one_run_row(), _trial_row(), _memory_row()]
    print_table(["A user's command", "Ours", "Plain Sacred", "Our overhead"], rows)


def _one_run_row() -> list[str]:
    through_run = [*OURS, "run", "--", *PLAIN]
    contenders = {
        "ours": partial(_run_in_new_project, [through_run]),
        "plain": partial(_run_in_new_project, [PLAIN]),
    }
    seconds = median_seconds(contenders, rounds=7)
    return _row("`run`, seconds", seconds["ours"], seconds["plain"], decimals=2)


def _trial_row() -> list[str]:
    """The row for a whole sweep's time on one worker, divided by its number of trials."""
    values = ",".join(str(n) for n in range(N_TRIALS))
    sweep = [*OURS, "sweep", f"n={values}", "--workers", "1", "--", *PLAIN]
    one_by_one = [[*PLAIN, "with", f"n={n}"] for n in range(N_TRIALS)]
    contenders = {
        "ours": partial(_run_in_new_project, [sweep]),
        "plain": partial(_run_in_new_project, one_by_one),
    }
    seconds = median_seconds(contenders, rounds=3, warm_up=False)
    name = f"A trial of a sweep of {N_TRIALS}, s"
    return _row(name, seconds["ours"] / N_TRIALS, seconds["plain"] / N_TRIALS, decimals=2)


def _memory_row() -> list[str]:
    plain = [*PLAIN, "with", "is_large=True"]
    sweep = [*OURS, "sweep", "n=1", "--", *plain]
    name = "Peak memory of a trial with a 1 GiB input and artifact, MB"
    return _row(name, _peak_megabytes(sweep), _peak_megabytes(plain), decimals=0)


def _row(name: str, ours: float, plain: float, decimals: int) -> list[str]:
    cells = [f"{value:.{decimals}f}" for value in (ours, plain, ours - plain)]
    return [name, *cells]


def _write_project(folder: Path) -> None:
    (folder / "train.py").write_text(SCRIPT.format(n_modules=N_MODULES))
    (folder / "parts").mkdir()
    for number in range(N_MODULES):
        (folder / "parts" / f"part{number}.py").write_text(f"NUMBER = {number}\n")


def _run_in_new_project(commands: list[list[str]]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _write_project(Path(folder))
        for command in commands:
            subprocess.run(
                command, cwd=folder, env=child_environment(), check=True, capture_output=True
            )


def _peak_megabytes(command: list[str]) -> float:
    """The highest sum of the resident memory of the command and all its children."""
    with tempfile.TemporaryDirectory() as folder, open(os.devnull, "w") as nowhere:
        _write_project(Path(folder))
        with open(Path(folder, "large.bin"), "wb") as file:
            file.truncate(LARGE_BYTES)
        process = psutil.Popen(
            command, cwd=folder, env=child_environment(), stdout=nowhere, stderr=nowhere
        )
        peak = 0
        while process.poll() is None:
            peak = max(peak, _resident_bytes(process))
            time.sleep(SAMPLE_SECONDS)
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, command)
    return peak / 1e6


def _resident_bytes(process: psutil.Process) -> int:
    try:
        family = [process, *process.children(recursive=True)]
        return sum(member.memory_info().rss for member in family)
    except psutil.Error:  # one of the processes has just ended
        return 0
