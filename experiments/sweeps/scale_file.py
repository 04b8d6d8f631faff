"""Reading a study's `scale`, which says how the scores of its tasks compare.

It is SAME, DIFFERENT, or a CSV file with the two scores that become 0 and 1 for each task.
"""

import csv
import math
from collections.abc import Iterable
from pathlib import Path

from experiments.analysis.scales import DIFFERENT, SAME, Declared
from experiments.config.names import listing
from mlcore.errors import InputError

MOST_NAMED = 5  # how many tasks an error lists


def read_scale(text: str | None, tasks: Iterable[str]) -> Declared:
    if text in (None, SAME, DIFFERENT):
        return text
    path = Path(str(text))
    if not path.is_file():
        raise InputError(f"the scale must be {SAME}, {DIFFERENT} or a CSV file; got {text}")
    bounds = _read_bounds(path)
    tasks = list(tasks)
    missing = [task for task in tasks if task not in bounds]
    if missing:
        raise InputError(f"{path} has no row for {listing(missing, MOST_NAMED)}")
    return {task: bounds[task] for task in tasks}


def _read_bounds(path: Path) -> dict[str, list[float]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        rows = list(csv.reader(lines))
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    bounds = {}
    for line_number, row in enumerate(rows, start=1):
        scores = _two_numbers(row[1:])  # the first cell is the task
        is_header = line_number == 1 and scores is None
        if is_header or not row:
            continue
        where = f"{path}, line {line_number}"
        if scores is None:
            raise InputError(
                f"{where}: give a task, the score that becomes 0, and the score that becomes 1"
            )
        low, high = scores
        task = row[0].strip()
        if low == high:
            raise InputError(f"{where}: the two scores of {task} must differ")
        if task in bounds:
            raise InputError(f"{where}: {task} has a row already")
        bounds[task] = scores
    return bounds


def _two_numbers(texts: list[str]) -> list[float] | None:
    try:
        low, high = map(float, texts)
    except ValueError:
        return None
    span = high - low
    all_are_finite = all(math.isfinite(number) for number in (low, high, span))
    return [low, high] if all_are_finite else None
