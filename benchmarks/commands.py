"""Whole commands, as a user waits for them."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from functools import partial
from pathlib import Path

from benchmarks.measuring import median_seconds, print_table
from experiments import commands
from experiments.articles.data import FOLDER

ONE_RUN = {"n_trees": [20], "seed": [42]}
GRID = {"n_trees": [10, 20, 30, 40, 50], "max_depth": [4, 6, 8, 10, 12], "seed": [1, 2, 3, 4]}
LONG_RUN = "experiments.linear_regression with epochs=1500000 method=batch n_samples=50 seed=1"
N_LISTED = 10_000


def main() -> None:
    rows = []
    for name, command, grid, rounds in (
        ("`hr_forest with n_trees=20`", ["experiments.hr_forest", "with"], ONE_RUN, 15),
        ("A sweep of 100 trials", ["experiments", "sweep", "hr_forest"], GRID, 3),
    ):
        words = [f"{key}={','.join(map(str, values))}" for key, values in grid.items()]
        our_command = ["-m", *command, *words, "-F", "runs"]
        their_command = [
            str(Path(__file__).with_name("plain_sacred.py")),
            str(FOLDER / "hr.csv"),
            "runs",
            json.dumps(grid),
        ]
        contenders = {
            "ours": partial(_python, our_command),
            "theirs": partial(_python, their_command),
        }
        ours, theirs = median_seconds(contenders, rounds, warm_up=grid is ONE_RUN).values()
        rows.append(
            [
                name,
                f"{ours:.2f}",
                "Sacred and scikit-learn",
                f"{theirs:.2f}",
                f"{ours / theirs:.3f}",
            ]
        )
    contenders = {
        option: partial(_python, ["-m", *LONG_RUN.split(), option]) for option in ("-Fruns", "-u")
    }
    ours, theirs = median_seconds(contenders, 1, warm_up=False).values()
    rows.append(
        [
            "A run that logs 3,000,000 points",
            f"{ours:.2f}",
            "the same with `-u`",
            f"{theirs:.2f}",
            f"{ours / theirs:.2f}",
        ]
    )
    ours, theirs = _time_list()
    rows.append(
        [
            f"`list` of {N_LISTED:,} runs",
            f"{ours:.2f}",
            "reading their JSON",
            f"{theirs:.2f}",
            f"{ours / theirs:.2f}",
        ]
    )
    print_table(["Command", "Ours, s", "Against", "Theirs, s", "Our share of their time"], rows)


def _python(arguments: list[str], keep_as: Path | None = None) -> None:
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, *arguments], cwd=folder, env=env, check=True, capture_output=True
        )
        if keep_as:
            shutil.copytree(Path(folder, "runs", "1"), keep_as)


def _time_list() -> list[float]:
    """In this process, so without start-up. The bare read takes only the three files that `list` needs."""
    with tempfile.TemporaryDirectory() as store, open(os.devnull, "w") as nowhere:
        _python(
            [
                "-m",
                "experiments.hr_forest",
                "with",
                "pictures=False",
                "save_model=False",
                "-F",
                "runs",
            ],
            Path(store, "1"),
        )
        config = json.loads(Path(store, "1", "config.json").read_text())
        for run_id in range(2, N_LISTED + 1):
            folder = shutil.copytree(Path(store, "1"), Path(store, str(run_id)))
            (folder / "config.json").write_text(
                json.dumps(config | {"n_trees": run_id % 50, "seed": run_id}, indent=2)
            )

        def list_runs() -> None:
            with redirect_stdout(nowhere), suppress(SystemExit):
                commands.main(["list", "-F", store])

        def read_bare() -> None:
            for run_id in os.listdir(store):
                for name in ("run.json", "config.json", "info.json"):
                    with open(f"{store}/{run_id}/{name}", "rb") as file:
                        json.load(file)

        return list(median_seconds({"ours": list_runs, "theirs": read_bare}, 5).values())
