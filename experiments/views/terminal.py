"""Plain text for the terminal. No markup is ever interpreted, so users' text stays text."""

import io
import os
import re
import stat
import statistics
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from experiments.config.plain import to_json

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_CONTROL_IN_CSV = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
_CREDENTIALS = re.compile(r"((?:://|(?<![^\s=']))[^\s:/@]*:)(?!//)\S*@")
_SECRET_OPTION = re.compile(r"((?:password|token)[=:])[^&\s]+", re.IGNORECASE)


def say(text: str = "") -> None:
    _write(printable(text) + "\n")


def write_data(text: str) -> None:
    """As UTF-8 with its own line ends, on any system. Only a file gets control characters, not even a pipe."""
    try:
        is_file = stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:
        is_file = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace", newline=""
        )
    _write(text if is_file else printable(text, _CONTROL_IN_CSV))


def _write(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        discard_output()


def discard_output() -> None:
    """`| head` has seen enough; that is no reason to fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say_json(content: Any) -> None:
    _write(to_json(content) + "\n")


def tell(text: str) -> None:
    """A message for standard error. Any password in an address is left out."""
    text = _SECRET_OPTION.sub(r"\1***", _CREDENTIALS.sub(r"\1PASSWORD@", text))
    print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    tell(f"warning: {text}")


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


def printable(text: str, controls: re.Pattern[str] = _CONTROL) -> str:
    return controls.sub(lambda match: repr(match[0])[1:-1], text)
