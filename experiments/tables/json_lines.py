"""JSON lines: an object on each line, whose keys are the columns."""

import json
import re
import sys
from collections.abc import Iterator
from typing import IO, Any

import pandas as pd

from experiments.config.table_keys import ReadOptions, check_size
from experiments.tables.frame import FrameTable
from mlcore.errors import InputError

_BYTES_PER_CELL = 8  # in memory; a key that a row lacks takes a cell too
# Half of a UTF-16 surrogate pair, which is left where a text was cut inside an emoji.
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def read_json_lines(source: str, file: IO[str], options: ReadOptions) -> FrameTable:
    """The table of the file's objects. An absent key is a missing value."""
    rows = {}  # by line number
    for line_number, text in enumerate(file, start=1):
        if text.strip():
            rows[line_number] = _row(f"{source} line {line_number}", text)
    # The keys of all the rows, in order of first appearance.
    names = dict.fromkeys(name for row in rows.values() for name in row)
    if not names:
        raise InputError(f"{source} is empty")
    n_cells = len(rows) * len(names)
    check_size(source, n_cells * _BYTES_PER_CELL)

    cells = [[row.get(name) for name in names] for row in rows.values()]
    # Without dtype=object, pandas would turn a column of integers with a missing value into floats.
    frame = pd.DataFrame(cells, columns=list(names), dtype=object)
    return FrameTable(frame, options, source, lines=list(rows))


def _row(place: str, text: str) -> dict[str, Any]:
    """One line's cells, by column name. `place` names the file and line, for messages."""
    if text.lstrip().startswith("["):
        raise InputError(f"{place} starts a JSON list; save the table with one object on each line")
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        cause = f"{error.msg} at character {error.pos + 1}"
        raise InputError(f"{place} is not JSON ({cause}); each line must hold one object") from None
    if not isinstance(value, dict):
        raise InputError(f'{place} is not an object such as {{"age": 31}}; each line must hold one')

    has_escapes = "\\u" in text  # only a \u escape can give a surrogate
    row = {}
    for name, cell in _cells(value):
        if name in row:
            raise InputError(f"{place} has two keys that both give the column {name!r}")
        if isinstance(cell, int) and abs(cell) > sys.float_info.max:
            raise InputError(f"{place}, column {name!r}: the number is too large")
        if has_escapes and _SURROGATE.search(f"{name}{cell}"):
            raise InputError(f"{place}, column {name!r}: a \\u escape gives only half a character")
        row[name] = cell
    return row


def _cells(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each name and cell. {"a": {"b": 1}} gives the name a.b, and a list gives its JSON text."""
    for key, item in value.items():
        name = prefix + key
        if isinstance(item, dict):
            yield from _cells(item, prefix=f"{name}.")
        elif isinstance(item, list):
            yield name, json.dumps(item, ensure_ascii=False)
        else:
            yield name, item
