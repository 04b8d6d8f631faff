"""The config keys that say how to read a table, and the limits on its size."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from mlcore.rules import BOOLEAN, NONE, TEXT, Rule, is_whole, list_of, one_of, whole

MAX_BYTES = 2 * 2**30  # after decompression
MAX_COLUMNS = 10_000
MAX_CLASSES = 1_000


def _is_encoding(value: Any) -> bool:
    try:
        return isinstance(value, str) and bool(io.TextIOWrapper(io.BytesIO(), value))
    except (LookupError, ValueError):
        return False


COLUMN = Rule("a column's name or position", lambda v: isinstance(v, str) or is_whole(v))
COLUMNS = list_of(COLUMN, "a list of columns") | COLUMN
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

RULES = {
    "data": Rule("the path of a file on this machine", lambda v: isinstance(v, str) and v != "" and "://" not in v)
    | NONE,
    "target": COLUMN | NONE,
    "features": Rule("a name, or a list of columns", lambda v: COLUMNS.accepts(v) and v not in ([], ())),
    "drop": COLUMNS,
    "categorical": COLUMNS,
    "header": BOOLEAN,
    "sep": Rule(
        "one character, tab or space",
        lambda v: isinstance(v, str) and (v in SEPARATOR_NAMES or (len(v) == 1 and v not in '"\r\n')),
    )
    | NONE,
    "decimal": one_of(".", ",", None),
    "encoding": Rule("the name of a text encoding, such as cp1252", _is_encoding),
    "skip_rows": whole(0) | NONE,
    "sheet": TEXT | NONE,
    "missing": list_of(COLUMN | Rule("", lambda v: isinstance(v, float)), "a list of marks") | TEXT,
}


@dataclass(frozen=True)
class ReadOptions:
    header: bool = True
    sep: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        given = {field.name: config[field.name] for field in fields(cls) if field.name in config}
        return cls(**{**given, "missing": tuple(map(str, as_list(given.get("missing", []))))})


def as_list(value: Any) -> list[Any]:
    """`drop=B` means `drop=[B]`."""
    return list(value) if isinstance(value, list | tuple) else [value]
