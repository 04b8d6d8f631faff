"""Reading a million rows beside pandas, and `predict` beside the last release. Each runs in a process of its own."""

import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import print_table, times

RELEASE = "7754d73"
ROOT = Path(__file__).parent.parent
N_ROWS = 1_000_000
# Prints the seconds that `work` takes after `setup`, and the process's peak memory.
MEASURE = """
import json, re, time
{setup}
start = time.perf_counter()
{work}
seconds = time.perf_counter() - start
print(json.dumps([seconds, int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024]))
"""
PREDICT = """
from experiments.commands import main
try: main("predict 1 {}.csv -o out.csv".split())
except SystemExit as stop: assert not stop.code
"""
OURS = "from experiments.tables.training_table import TableOptions, load_table"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_tables(folder)
        rows = []
        for kind in ("csv", "parquet"):
            setup = "import pandas, pyarrow.parquet"
            ours = (
                f"{setup}; {OURS}",
                f"load_table(TableOptions(data='big.{kind}', target='y'))",
                ROOT,
            )
            rows.append(
                _row(
                    f"{kind} to a Dataset",
                    folder,
                    5,
                    ours,
                    (setup, f"pandas.read_{kind}('big.{kind}')", ROOT),
                )
            )
        print_table(
            ["A million rows", "Ours, s", "pandas, s", "Ratio", "Ours, MB", "pandas, MB", "Ratio"],
            rows,
        )

        archive = subprocess.run(
            ["git", "-C", ROOT, "archive", RELEASE], capture_output=True, check=True
        ).stdout
        tarfile.open(fileobj=io.BytesIO(archive)).extractall(folder / "release", filter="data")  # noqa: SIM115
        fit = "from experiments.forest import ex; ex.run(config_updates=dict(data='small.csv', target='y', seed=0))"
        for code in (ROOT, folder / "release"):  # also compiles the kernels
            _measure(folder, fit, "", code)
        now, then = (("", PREDICT.format("big"), code) for code in (ROOT, folder / "release"))
        rows = [_row(f"a million rows, against {RELEASE}", folder, 3, now, then)]
        rows.append(
            _row("ten million, against one", folder, 1, ("", PREDICT.format("huge"), ROOT), now)
        )
        print_table(
            [
                "`predict`, 100 trees",
                "Ours, s",
                "Other, s",
                "Ratio",
                "Ours, MB",
                "Other, MB",
                "Ratio",
            ],
            rows,
        )


def _write_tables(folder: Path) -> None:
    """16 number and 4 text columns; the model learns from 20,000 of the rows."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{i}": random.normal(size=N_ROWS).round(4) for i in range(12)})
    frame = frame.assign(**{f"n{i}": random.integers(1000, size=N_ROWS) for i in range(4)})
    frame = frame.assign(
        **{
            f"t{i}": random.choice([f"kind {j}" for j in range(3 + 10 * i)], N_ROWS)
            for i in range(4)
        }
    )
    frame["y"] = (frame.x0 + frame.x1 * frame.x2 + random.normal(size=N_ROWS) / 2 > 0).astype(int)
    frame.to_parquet(folder / "big.parquet")
    frame[:20_000].to_csv(folder / "small.csv", index=False)
    header, newline, body = frame.to_csv(index=False).partition("\n")
    for name, copies in (("big", 1), ("huge", 10)):
        with open(folder / f"{name}.csv", "w") as file:
            file.writelines([header, newline, *[body] * copies])


def _measure(folder: Path, setup: str, work: str, code: Path) -> list[float]:
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-c", MEASURE.format(setup=setup, work=work)]
    done = subprocess.run(
        command, cwd=folder, env=env | {"PYTHONPATH": str(code)}, capture_output=True, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def _row(name: str, folder: Path, rounds: int, *contenders: tuple[str, str, Path]) -> list[str]:
    turns = [[_measure(folder, *contender) for contender in contenders] for _ in range(rounds)]
    row = [name]
    for quantity, style in enumerate((".2f", ",.0f")):
        ours, theirs = (statistics.median(turn[who][quantity] for turn in turns) for who in (0, 1))
        row += [format(ours, style), format(theirs, style), times(ours / theirs)]
    return row
