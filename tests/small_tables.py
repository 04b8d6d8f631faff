"""Small tables, and functions that load them and predict from them, for tests of file input."""

import re
import shlex
from pathlib import Path

from conftest import ROOT, read_json, run

from experiments.config.table_keys import TableOptions
from experiments.tables.training_table import load_table

TABLES = ROOT / "tests" / "fixtures" / "tables"


def small_csv(changes=None, header="a,b,y"):
    """CSV text of forty clean rows, each with a number, the category p or q, and a class.

    `changes` maps a line's number to the text that replaces it. The header is line 1.
    """
    lines = [header]
    for row in range(40):
        number = row * 7 % 40 + 0.5  # each of 0.5 to 39.5 once, out of order
        label = row % 2
        category = "pq"[label]
        lines.append(f"{number},{category},{label}")
    for line, text in (changes or {}).items():
        lines[line - 1] = text
    return "\n".join(lines) + "\n"


def load_file(path, target, **keys):
    return load_table(TableOptions(data=str(path), target=target, **keys))


def load_text(content, target="y", **keys):
    """The Dataset of a file that holds this text."""
    encoding = keys.get("encoding", "utf-8")
    Path("t.csv").write_bytes(content.encode(encoding))
    return load_file("t.csv", target, **keys)


def features_of_column(cells, sep=",", **keys):
    """Load a column `x` that holds these cells. Return the values of each feature made from it."""
    rows = [f'"{cell}"{sep}{row % 2}\n' for row, cell in enumerate(cells)]
    data = load_text(f"x{sep}y\n" + "".join(rows), features=["x"], **keys)
    return data.X.T.tolist()


def run_least_squares(name, target, **keys):
    """Record a least-squares fit to one of the tables in TABLES."""
    run("linear_regression", data=str(TABLES / name), target=target, method="lstsq", seed=0, **keys)


def predictions(cli, path, words=""):
    """The last run's prediction for each row of a file. `words` are added to the command line."""
    done = cli(f"predict last {path} {words} --json")
    assert done.status == 0, done.err
    return [row["prediction"] for row in done.json]


def recorded_after_advice(cli, command):
    """Repeat a refused command with the first settings that the refusal advises.

    Return the new run's `info`.
    """
    refused = cli(command)
    assert refused.is_refusal()
    # The advice runs from the word "set" to the next sentence, or to the end of the line.
    match = re.search(r"[Ss]et (?P<advice>.*?)(\. [A-Z]|$)", refused.err, re.MULTILINE)
    advice = match["advice"]
    done = cli(command, *shlex.split(advice))
    assert done.status == 0, done.err
    info_files = Path("runs").glob("*/info.json")
    newest = max(info_files, key=lambda path: int(path.parent.name))
    return read_json(newest)
