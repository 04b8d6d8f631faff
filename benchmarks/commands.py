"""Whole commands, as a user waits for them."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from benchmarks.measuring import child_environment, median_seconds, print_table
from experiments import commands
from experiments.articles.data import FOLDER

Grid = dict[str, list[int]]

ONE_RUN = {"n_trees": [20], "seed": [42]}
GRID = {"n_trees": [10, 20, 30, 40, 50], "max_depth": [4, 6, 8, 10, 12], "seed": [1, 2, 3, 4]}
# This run logs two losses in each epoch, which makes 3,000,000 points.
LONG_RUN = "experiments.linear_regression with epochs=1500000 method=batch n_samples=50 seed=1"
LISTED_RUN = "experiments.hr_forest with pictures=False save_model=False -F runs"
N_LISTED = 10_000
N_EXPORTED = 1_000
PLAIN_SCRIPT = Path(__file__).with_name("plain_sacred.py")


def main() -> None:
    rows = [_one_run_row(), _sweep_row(), _long_run_row()]
    rows.extend(_large_store_rows())
    rows.append(_export_row())
    rows.extend(_board_rows())
    print_table(["Command", "Ours, s", "Against", "Theirs, s", "Our share of their time"], rows)


def _one_run_row() -> list[str]:
    contenders = _beside_plain_sacred("experiments.hr_forest with", ONE_RUN)
    seconds = median_seconds(contenders, rounds=15)
    return _row("`hr_forest with n_trees=20`", "Sacred and scikit-learn", seconds, decimals=3)


def _sweep_row() -> list[str]:
    contenders = _beside_plain_sacred("experiments sweep hr_forest", GRID)
    seconds = median_seconds(contenders, rounds=3, warm_up=False)
    return _row("A sweep of 100 trials", "Sacred and scikit-learn", seconds, decimals=3)


def _long_run_row() -> list[str]:
    command = ["-m", *LONG_RUN.split()]
    contenders = {
        "ours": partial(_python, [*command, "-Fruns"]),
        "theirs": partial(_python, [*command, "-u"]),  # Sacred's "unobserved": records nothing
    }
    seconds = median_seconds(contenders, rounds=1, warm_up=False)
    return _row("A run that logs 3,000,000 points", "the same with `-u`", seconds, decimals=2)


def _large_store_rows() -> list[list[str]]:
    """The rows for `list`, `tag` and `delete`, timed in this process and so without start-up."""
    with tempfile.TemporaryDirectory() as store:
        _fill_store(Path(store), N_LISTED)
        contenders = {
            "list": partial(run_command, "list", store),
            "reading": partial(_parse_listed_files, store),
            "tag": partial(run_command, "tag hr_forest paper", store),
        }
        seconds = median_seconds(contenders, rounds=5)
        start = time.perf_counter()
        run_command("delete hr_forest --yes", store)
        seconds["delete"] = time.perf_counter() - start

    def row(command: str, baseline: str, baseline_label: str) -> list[str]:
        pair = {"ours": seconds[command], "theirs": seconds[baseline]}
        return _row(f"`{command}` of {N_LISTED:,} runs", baseline_label, pair, decimals=2)

    return [
        row("list", baseline="reading", baseline_label="reading their JSON"),
        row("tag", baseline="list", baseline_label="`list`"),
        row("delete", baseline="list", baseline_label="`list`"),
    ]


def _export_row() -> list[str]:
    """The row for `export`, timed in this process and so without start-up."""
    with tempfile.TemporaryDirectory() as folder:
        store = f"{folder}/runs"
        _fill_store(Path(store), N_EXPORTED)
        contenders: dict[str, Callable[[], object]] = {
            "ours": partial(run_command, f"export -o {folder}/ours.zip", store),
            "theirs": partial(shutil.make_archive, f"{folder}/theirs", "zip", store),
        }
        seconds = median_seconds(contenders, rounds=3)
    return _row(f"`export` of {N_EXPORTED:,} runs", "zipping their folders", seconds, decimals=2)


def _board_rows() -> list[list[str]]:
    """The row for how long `board` takes to open on a new store; no row if it cannot run."""
    if not shutil.which("mongod") or not shutil.which("omniboard"):
        print("`board` is left out: it needs mongod and omniboard on PATH.")
        return []
    seconds_by_n_runs = {}
    for n_runs in (N_LISTED, 1):
        with tempfile.TemporaryDirectory() as store:
            _fill_store(Path(store), n_runs)
            seconds_by_n_runs[n_runs] = _seconds_to_open_board(store)
    seconds = {"ours": seconds_by_n_runs[N_LISTED], "theirs": seconds_by_n_runs[1]}
    return [_row(f"`board` of {N_LISTED:,} runs opens", "`board` of one run", seconds, decimals=2)]


def _seconds_to_open_board(store: str) -> float:
    """The time from the command's start until it prints the board's address."""
    command = [sys.executable, "-m", "experiments", "board", "-F", store]
    start = time.perf_counter()
    with subprocess.Popen(command, env=child_environment(), stdout=subprocess.PIPE) as board:
        first_line = board.stdout.readline() if board.stdout else b""
        seconds = time.perf_counter() - start
        board.send_signal(signal.SIGINT)
    if not first_line.startswith(b"Omniboard:"):  # a failure must not be timed as a fast start
        raise RuntimeError("the board did not start")
    return seconds


def _row(name: str, against: str, seconds: dict[str, float], decimals: int) -> list[str]:
    """A row of the table. `decimals` applies to the last cell, our share of their time."""
    ours = seconds["ours"]
    theirs = seconds["theirs"]
    return [name, f"{ours:.2f}", against, f"{theirs:.2f}", f"{ours / theirs:.{decimals}f}"]


def _beside_plain_sacred(command: str, grid: Grid) -> dict[str, partial[None]]:
    """Two contenders that run the same grid: our command, and the plain script."""
    ours = ["-m", *command.split()]
    for key, values in grid.items():
        listed = ",".join(str(value) for value in values)
        ours.append(f"{key}={listed}")
    ours += ["-F", "runs"]
    theirs = [str(PLAIN_SCRIPT), str(FOLDER / "hr.csv"), "runs", json.dumps(grid)]
    return {"ours": partial(_python, ours), "theirs": partial(_python, theirs)}


def _python(arguments: list[str], keep_store_as: Path | None = None) -> None:
    """Run Python in a temporary folder. If `keep_store_as` is given, copy `runs` to that path."""
    command = [sys.executable, *arguments]
    environment = child_environment()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        if keep_store_as:
            shutil.copytree(Path(folder, "runs"), keep_store_as, dirs_exist_ok=True)


def _fill_store(store: Path, n_runs: int) -> None:
    """Make one real run, and copies of it whose configs and uids differ."""
    first_run = store / "1"
    _python(["-m", *LISTED_RUN.split()], keep_store_as=store)
    run = json.loads((first_run / "run.json").read_text())
    config = json.loads((first_run / "config.json").read_text())
    for run_id in range(2, n_runs + 1):
        folder = shutil.copytree(first_run, store / str(run_id))
        config.update(n_trees=run_id % 50, seed=run_id)
        (folder / "config.json").write_text(json.dumps(config, indent=2))
        run["meta"]["uid"] = uuid.uuid4().hex
        (folder / "run.json").write_text(json.dumps(run))


def run_command(line: str, store: str) -> None:
    """Run one of our commands in this process, and discard what it prints."""
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        try:
            commands.main([*line.split(), "-F", store])
        except SystemExit as stop:
            if stop.code:  # a failure must not be timed as a fast run
                raise


def _parse_listed_files(store: str) -> None:
    """Parse the three files of each run that `list` needs, and do nothing else."""
    for run_id in range(1, N_LISTED + 1):
        for name in ("run.json", "config.json", "info.json"):
            with open(f"{store}/{run_id}/{name}", "rb") as file:
                json.load(file)
