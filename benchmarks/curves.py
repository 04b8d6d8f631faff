"""How long `list` and `report` take on a large store of runs that logged only a curve."""

import json
import os
import tempfile
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.commands import run_command
from benchmarks.measuring import format_ratio, median_seconds, print_table

N_RUNS = 1000
N_SEEDS = 5
N_POINTS = 1000  # in each run
START = datetime(2024, 1, 1)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "runs")
        report = Path(folder, "report.html")
        fill_store(store)
        contenders = {
            "parsing": partial(_parse, store),
            "list": partial(run_command, "list --sort val_loss:min", str(store)),
            "report": partial(run_command, f"report -o {report}", str(store)),
        }
        seconds = median_seconds(contenders, rounds=7)
        megabytes = report.stat().st_size / 1e6

    def row(label: str, contender: str, file_size: str = "") -> list[str]:
        ratio = seconds[contender] / seconds["parsing"]
        return [label, f"{seconds[contender]:.2f}", format_ratio(ratio), file_size]

    rows = [
        row("Parsing their JSON", "parsing"),
        row("`list --sort val_loss:min`", "list"),
        row("`report`", "report", f"{megabytes:.2f}"),
    ]
    print_table(
        [f"{N_RUNS:,} runs of {N_POINTS:,} points", "s", "Time ÷ parsing", "File, MB"], rows
    )


def fill_store(store: Path) -> None:
    """Write runs as stock Sacred does. Their loss is noisy, so that its chart compresses badly."""
    random = np.random.default_rng(0)
    steps = np.arange(N_POINTS)
    # A step takes just over a second, so that the timestamps have fractions, as Sacred's do.
    moments = [START + timedelta(seconds=1.001 * step) for step in range(N_POINTS)]
    timestamps = [moment.isoformat() for moment in moments]
    run = {
        "experiment": {"name": "train", "mainfile": "train.py", "sources": []},
        "status": "COMPLETED",
        "start_time": timestamps[0],
        "stop_time": timestamps[-1],
        "result": None,
    }
    for position in range(N_RUNS):
        setting, seed = divmod(position, N_SEEDS)
        lr = (1 + setting) / 10_000
        smooth_losses = 0.1 + np.exp(-lr * steps)
        losses = smooth_losses * random.lognormal(sigma=0.2, size=N_POINTS)
        curve = {"steps": steps.tolist(), "timestamps": timestamps, "values": losses.tolist()}
        files = {"run": run, "config": {"lr": lr, "seed": seed}, "metrics": {"val_loss": curve}}
        folder = store / str(1 + position)
        folder.mkdir(parents=True)
        for name, content in files.items():
            (folder / f"{name}.json").write_text(json.dumps(content, indent=2))


def _parse(store: Path) -> None:
    """Parse each run's files, and do nothing else."""
    for run_id in os.listdir(store):
        for name in ("run.json", "config.json", "metrics.json"):
            with open(f"{store}/{run_id}/{name}", "rb") as file:
                json.load(file)
