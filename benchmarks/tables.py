"""The time and memory that large tables take.

Our reading of a long table and of a wide table is compared with pandas. Our `predict` command is
compared with a plain scikit-learn script. Each measurement runs in a process of its own.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.measuring import child_environment, format_ratio, print_table

ROOT = Path(__file__).parent.parent
N_ROWS = 1_000_000
N_TRAINING_ROWS = 20_000
WIDE_SHAPE = (1_000, 5_000)

# Prints the seconds that `work` takes after `setup`, and the process's peak memory in MB.
MEASURE = r"""
import json, re, time
{setup}
start = time.{clock}()
{work}
seconds = time.{clock}() - start
status = open("/proc/self/status").read()
kilobytes = int(re.search(r"VmHWM:\s+(\d+)", status)[1])
print(json.dumps([seconds, kilobytes / 1024]))
"""
IMPORT_PANDAS = "import pandas, pyarrow.parquet"
IMPORT_OURS = f"""
{IMPORT_PANDAS}
from experiments.tables.training_table import TableOptions, load_table
"""
FIT = """
from experiments.forest import ex
ex.run(config_updates=dict(data="small.csv", target="y", seed=0))
"""
PREDICT = """
from experiments.commands import main
try:
    main(["predict", "last", "{table}", "-o", "out.csv"])
except SystemExit as stop:
    assert not stop.code
"""
PLAIN_FIT = """
import joblib, pandas
from sklearn import compose, ensemble, pipeline, preprocessing
table = pandas.read_csv("small.csv")
text = compose.make_column_selector(dtype_exclude="number")
codes = (preprocessing.OrdinalEncoder(), text)
encoder = compose.make_column_transformer(codes, remainder="passthrough")
model = pipeline.make_pipeline(encoder, ensemble.RandomForestClassifier(n_jobs=2, random_state=0))
joblib.dump(model.fit(table.drop(columns="y"), table.y), "model.joblib")
"""
PLAIN_PREDICT = """
import joblib, pandas
table = pandas.read_csv("{table}")
probabilities = joblib.load("model.joblib").predict_proba(table.drop(columns="y"))
table["prediction"] = probabilities.argmax(axis=1)
table[["probability_0", "probability_1"]] = probabilities
table.to_csv("out.csv", index=False)
"""


class Program(NamedTuple):
    work: str  # the code that is timed
    setup: str = ""  # the code that runs before it
    clock: str = "perf_counter"  # the name of a function in the `time` module


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_tables(folder)
        _print_reading(folder)
        _print_reading_wide(folder)
        _print_predicting(folder)


def _print_reading(folder: Path) -> None:
    rows = []
    for kind in ("csv", "parquet"):
        ours = Program(f"load_table(TableOptions(data='big.{kind}', target='y'))", IMPORT_OURS)
        theirs = Program(f"pandas.read_{kind}('big.{kind}')", IMPORT_PANDAS)
        rows.append(_row(f"{kind} to a Dataset", folder, ours, theirs, rounds=5))
    print_table(_heading("A million rows", other="pandas"), rows)


def _print_reading_wide(folder: Path) -> None:
    random = np.random.default_rng(0)
    cells_by_kind = {
        "numbers": random.normal(size=WIDE_SHAPE).round(4),
        "numbers like 7.123": np.char.mod("%.3f", random.uniform(1, 10, size=WIDE_SHAPE)),
        "counts": random.integers(3, size=WIDE_SHAPE),
        "categories": random.choice(["AA", "AB", "BB"], size=WIDE_SHAPE),
    }
    load = "load_table(TableOptions(data='wide.csv', target=-1))"
    ours = Program(load, IMPORT_OURS, clock="process_time")
    theirs = Program("pandas.read_csv('wide.csv')", IMPORT_PANDAS, clock="process_time")
    rows = []
    for kind, cells in cells_by_kind.items():
        pd.DataFrame(cells).add_prefix("x").to_csv(folder / "wide.csv", index=False)
        rows.append(_row(f"csv of {kind}", folder, ours, theirs, rounds=3))
    print_table(_heading("1,000 rows by 5,000 columns, CPU time", other="pandas"), rows)


def _print_predicting(folder: Path) -> None:
    # These only save the models that the predictions load, so their costs are ignored.
    for fit in (FIT, PLAIN_FIT):
        _measure(Program(fit), folder)
    rows = [
        _predicting_row("a million rows", folder, table="big.csv", rounds=3),
        _predicting_row("ten million", folder, table="huge.csv", rounds=1),
    ]
    print_table(_heading("`predict`, 100 trees", other="pandas and scikit-learn"), rows)


def _predicting_row(name: str, folder: Path, table: str, rounds: int) -> list[str]:
    ours = Program(PREDICT.format(table=table))
    theirs = Program(PLAIN_PREDICT.format(table=table))
    return _row(name, folder, ours, theirs, rounds)


def _write_tables(folder: Path) -> None:
    """Write a made-up table as big.parquet and big.csv.

    small.csv has the table's first rows, and huge.csv has the whole table ten times over.
    """
    frame = _make_table()
    frame.to_parquet(folder / "big.parquet")
    frame[:N_TRAINING_ROWS].to_csv(folder / "small.csv", index=False)
    header, body = frame.to_csv(index=False).split("\n", maxsplit=1)
    copies_by_file = {"big.csv": 1, "huge.csv": 10}
    for name, n_copies in copies_by_file.items():
        with open(folder / name, "w") as file:
            file.write(header + "\n")
            for _ in range(n_copies):
                file.write(body)


def _make_table() -> pd.DataFrame:
    """16 number columns, 4 text columns, and a target `y` of two classes."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame()
    for i in range(12):
        frame[f"x{i}"] = random.normal(size=N_ROWS).round(4)
    for i in range(4):
        frame[f"n{i}"] = random.integers(1000, size=N_ROWS)
    for i, n_categories in enumerate((3, 13, 23, 33)):
        categories = [f"kind {number}" for number in range(n_categories)]
        frame[f"t{i}"] = random.choice(categories, N_ROWS)
    signal = frame.x0 + frame.x1 * frame.x2
    noise = random.normal(size=N_ROWS) / 2
    frame["y"] = (signal + noise > 0).astype(int)
    return frame


def _measure(program: Program, folder: Path) -> Cost:
    environment = child_environment()
    environment["PYTHONPATH"] = str(ROOT)
    code = MEASURE.format(setup=program.setup, work=program.work, clock=program.clock)
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    last_line = done.stdout.splitlines()[-1]
    seconds, megabytes = json.loads(last_line)
    return Cost(seconds, megabytes)


def _heading(title: str, other: str) -> list[str]:
    return [title, "Ours, s", f"{other}, s", "Ratio", "Ours, MB", f"{other}, MB", "Ratio"]


def _row(name: str, folder: Path, ours: Program, other: Program, rounds: int) -> list[str]:
    our_costs = []
    other_costs = []
    for _ in range(rounds):
        our_costs.append(_measure(ours, folder))
        other_costs.append(_measure(other, folder))
    our_cost = _median(our_costs)
    other_cost = _median(other_costs)
    return [
        name,
        f"{our_cost.seconds:.2f}",
        f"{other_cost.seconds:.2f}",
        format_ratio(our_cost.seconds / other_cost.seconds),
        f"{our_cost.megabytes:,.0f}",
        f"{other_cost.megabytes:,.0f}",
        format_ratio(our_cost.megabytes / other_cost.megabytes),
    ]


def _median(costs: list[Cost]) -> Cost:
    return Cost(
        seconds=statistics.median(cost.seconds for cost in costs),
        megabytes=statistics.median(cost.megabytes for cost in costs),
    )
