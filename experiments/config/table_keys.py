"""The config keys that say how to read a table, and the limits on its size."""

import codecs
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlcore.errors import InputError
from mlcore.params import Params, param
from mlcore.rules import BOOLEAN, NONE, TEXT, Rule, is_whole, list_of, one_of, whole

FILE_KEYS = ("data", "test_data")
MAX_BYTES = 2 * 2**30  # after decompression
MAX_LINE = 2**26
MAX_COLUMNS = 10_000
MAX_CLASSES = 1_000
UNCALCULATED = "#UNCALCULATED!"  # stands for a formula whose value its workbook does not hold
MISSING_WORDS = (
    "",
    "?",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "<na>",
)  # not "None", which is often a category


def check_size(data: str, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"{data} holds more than {MAX_BYTES / 2**30:g} GiB, the limit; use a sample of its rows"
        )


def _is_encoding(value: Any) -> bool:
    try:
        return isinstance(value, str) and bool(io.TextIOWrapper(io.BytesIO(), value))
    except (LookupError, ValueError):
        return False


COLUMN = Rule("a column's name or position", lambda v: isinstance(v, str) or is_whole(v))
COLUMNS = list_of(COLUMN, "a list of columns") | COLUMN
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

_PATH = Rule(
    "the path of a file on this machine",
    lambda v: isinstance(v, str) and v != "" and "://" not in v,
)
_FEATURES = Rule("a name, or a list of columns", lambda v: COLUMNS.accepts(v) and v not in ([], ()))
_SEPARATOR = Rule(
    "one character, tab or space",
    lambda v: isinstance(v, str) and (v in SEPARATOR_NAMES or (len(v) == 1 and v not in '"\r\n')),
)
_ENCODING = Rule("the name of a text encoding, such as cp1252", _is_encoding)
_MARKS = list_of(COLUMN | Rule("", lambda v: isinstance(v, float)), "a list of marks") | TEXT
_TASK = one_of("auto", "classification", "regression")

Columns = str | int | Sequence[str | int]


@dataclass(frozen=True)
class ReadOptions(Params):
    header: bool = param(True, BOOLEAN, "whether the first row holds the columns' names")
    sep: str | None = param(None, _SEPARATOR | NONE, "the separator; found from the file if None")
    decimal: str | None = param(
        None, one_of(".", ",", None), "the decimal mark, . or ,; found from the file if None"
    )
    encoding: str = param("utf-8", _ENCODING, "the file's text encoding")
    skip_rows: int | None = param(
        None, whole(0) | NONE, "lines above the table; found from the file if None"
    )
    sheet: str | None = param(None, TEXT | NONE, "the sheet of an xlsx file; the first if None")
    missing: str | Sequence[str | float] = param(
        (), _MARKS, "marks for a missing value, beyond the usual ones"
    )
    not_missing: str | Sequence[str | float] = param(
        (), _MARKS, "usual marks that are values here, such as NA"
    )
    day_first: bool | None = param(
        None, BOOLEAN | NONE, "whether 01/02/2024 is in February; found if None"
    )

    @property
    def codec(self) -> str:
        return "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding

    @property
    def missing_words(self) -> set[str]:
        """In lower case, as cells are compared with them."""
        more, fewer = (
            {str(mark).strip().lower() for mark in as_list(m)}
            for m in (self.missing, self.not_missing)
        )
        return ({*MISSING_WORDS} | more) - (fewer - {""})


@dataclass(frozen=True)
class TableOptions(ReadOptions):
    data: str | None = param(
        None, _PATH | NONE, "a CSV, TSV, xlsx, Parquet or ARFF file, or one as .gz or .zip"
    )
    target: str | int | None = param(
        None, COLUMN | NONE, "the column to predict: a name or a position (-1 is the last)"
    )
    task: str = param(
        "auto", _TASK, "classification, regression, or auto to choose from the target"
    )
    features: Columns = param(
        "all", _FEATURES, "all that are not identifier-like, or a list of columns"
    )
    drop: Columns = param((), COLUMNS, "columns to leave out")
    categorical: Columns = param(
        (), COLUMNS, "columns to read as categories even if they hold numbers"
    )
    dates: Columns = param(
        (), COLUMNS, "columns to turn into year, month, weekday, hour and elapsed days"
    )
    drop_duplicates: bool = param(False, BOOLEAN, "drop repeated rows, which can leak across folds")
    group: str | int | None = param(
        None, COLUMN | NONE, "a column; no group is both trained on and tested"
    )
    time: str | int | None = param(
        None, COLUMN | NONE, "a column; each fold trains on the past and tests what follows"
    )
    weights: str | int | None = param(
        None, COLUMN | NONE, "a column that says how much each row counts"
    )
    test_data: str | None = param(None, _PATH | NONE, "a second file to test on, in place of folds")


def as_list(value: Any) -> list[Any]:
    """`drop=B` means `drop=[B]`."""
    return list(value) if isinstance(value, list | tuple) else [value]
