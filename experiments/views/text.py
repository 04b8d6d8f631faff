"""Values, scores and tables as plain text."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any


def cell(value: Any) -> str:
    """A value as it would be typed; floats to six significant digits."""
    if isinstance(value, str):
        return value.replace("\n", "\\n")
    if isinstance(value, list):
        return f"[{','.join(map(cell, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{cell(item)}" for key, item in value.items()) + "}"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def score(value: float | None) -> str:
    return "-" if value is None else format(value, _style(value))


def mean_and_sd(values: Sequence[float]) -> str:
    if len(values) < 2:
        return score(values[0] if values else None)
    return plus_minus(statistics.fmean(values), statistics.stdev(values))


def plus_minus(mean: float | None, sd: float | None) -> str:
    return score(mean) if mean is None or sd is None else f"{score(mean)} ± {sd:{_style(mean)}}"


def _style(value: float) -> str:
    return ".4f" if value == 0 or 1e-3 <= abs(value) < 1e6 else ".3e"


def table(rows: Iterable[Sequence[Any]], indent: str = "", right_from: int | None = None) -> str:
    """Aligned columns; those from `right_from` on are aligned right. Fast enough for 10,000 runs."""
    cells = [[cell(value) for value in row] for row in rows]
    columns = []
    for position, column in enumerate(zip(*cells, strict=True)):
        pad = str.rjust if right_from is not None and position >= right_from else str.ljust
        width = max(map(len, column))
        columns.append([pad(text, width) for text in column])
    return "\n".join((indent + "  ".join(row)).rstrip() for row in zip(*columns, strict=True))


def confusion_table(labels: Sequence[Any], counts: Sequence[Sequence[int]]) -> str:
    if len(labels) > 20:
        return f"The confusion matrix of {len(labels)} classes is in info.json."
    rows = [[label, *row] for label, row in zip(labels, counts, strict=True)]
    return table([["actual \\ predicted", *labels], *rows], right_from=1)
