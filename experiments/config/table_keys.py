"""The config keys that say how to read a table, and the limits on its size."""

import codecs
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mlcore.errors import InputError
from mlcore.params import Params, param
from mlcore.rules import BOOLEAN, NONE, TEXT, Rule, is_whole, list_of, one_of, whole

FILE_KEYS = ("data", "test_data")

GIB = 2**30
MAX_BYTES = 2 * GIB  # after decompression
MAX_LINE = 2**26  # characters
MAX_COLUMNS = 10_000
MAX_CLASSES = 1_000

UNCALCULATED = "#UNCALCULATED!"  # stands for a spreadsheet formula with no saved result

# The usual marks for a missing value. "None" is not among them, since it is often a category.
MISSING_WORDS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

Columns = str | int | Sequence[str | int]
Marks = str | Sequence[str | float]


def check_size(data: str, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"{data} holds more than {MAX_BYTES / GIB:g} GiB, the limit; use a sample of its rows"
        )


def as_list(value: Any) -> list[Any]:
    """A list or tuple as a list, and any other value as `[value]`. So `drop=B` means `drop=[B]`."""
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_column(value: Any) -> bool:
    return isinstance(value, str) or is_whole(value)


def _is_one_or_more_columns(value: Any) -> bool:
    return COLUMNS.accepts(value) and len(as_list(value)) > 0


def _is_missing_mark(value: Any) -> bool:
    return isinstance(value, str | float) or is_whole(value)


def _is_condition(value: Any) -> bool:
    return isinstance(value, str) and "=" in value


def _is_local_path(value: Any) -> bool:
    return isinstance(value, str) and value != "" and "://" not in value


def _is_separator(value: Any) -> bool:
    if not isinstance(value, str):
        return False
    if value in SEPARATOR_NAMES:
        return True
    quote_and_line_breaks = '"\r\n'
    return len(value) == 1 and value not in quote_and_line_breaks


def _is_encoding(value: Any) -> bool:
    if not isinstance(value, str):
        return False
    try:
        # Unlike `codecs.lookup`, this refuses codecs that are not for text, such as rot13.
        io.TextIOWrapper(io.BytesIO(), encoding=value)
    except (LookupError, ValueError):
        return False
    return True


COLUMN = Rule("a column's name or position", _is_column)
COLUMNS = list_of(COLUMN, "a list of columns") | COLUMN

_PATH = Rule("the path of a file on this machine", _is_local_path)
_FEATURES = Rule("a name, or a list of columns", _is_one_or_more_columns)
_SEPARATOR = Rule("one character, or the word tab or space", _is_separator)
_ENCODING = Rule("the name of a text encoding, such as cp1252", _is_encoding)
_MARKS = list_of(Rule("text or a number", _is_missing_mark), "a list of marks") | TEXT
_CONDITION = Rule("COLUMN=VALUE", _is_condition)
_CONDITIONS = list_of(_CONDITION, "a list of COLUMN=VALUE") | _CONDITION
_TASK = one_of("auto", "classification", "regression")


@dataclass(frozen=True)
class ReadOptions(Params):
    """How to read a table's file."""

    header: bool = param(True, BOOLEAN, "whether the first row holds the columns' names")
    sep: str | None = param(None, _SEPARATOR | NONE, "the separator; found from the file if None")
    decimal: str | None = param(
        None, one_of(".", ",", None), "the decimal mark, '.' or ','; found from the file if None"
    )
    encoding: str = param("utf-8", _ENCODING, "the file's text encoding")
    skip_rows: int | None = param(
        None, whole(0) | NONE, "lines above the table; found from the file if None"
    )
    header_rows: int | None = param(
        None, whole(1) | NONE, "rows in the header: the names, then rows to skip, such as units"
    )
    sheet: str | None = param(None, TEXT | NONE, "the sheet of an xlsx file; the first if None")
    missing: Marks = param((), _MARKS, "marks for a missing value, beyond the usual ones")
    not_missing: Marks = param(
        (), _MARKS, "usual marks for a missing value that are real values in this file, such as NA"
    )
    day_first: bool | None = param(
        None, BOOLEAN | NONE, "whether 01/02/2024 is in February; found from the file if None"
    )
    drop_rows: str | Sequence[str] = param(
        (), _CONDITIONS, "rows to leave out, such as totals: COLUMN=VALUE, or a list of those"
    )

    @property
    def codec(self) -> str:
        """The encoding to open the file with. For UTF-8, this codec skips any byte-order mark."""
        is_utf8 = codecs.lookup(self.encoding).name == "utf-8"
        return "utf-8-sig" if is_utf8 else self.encoding

    @cached_property
    def missing_words(self) -> set[str]:
        """The marks for a missing value. They are in lower case, since case is ignored in cells."""
        marks = set(MISSING_WORDS) | _lower_case(self.missing)
        kept_as_values = _lower_case(self.not_missing) - {""}  # an empty cell is always missing
        return marks - kept_as_values


def _lower_case(marks: Marks) -> set[str]:
    return {str(mark).strip().lower() for mark in as_list(marks)}


@dataclass(frozen=True)
class TableOptions(ReadOptions):
    """Which table to learn from, and what each of its columns is for."""

    data: str | None = param(
        None,
        _PATH | NONE,
        "a CSV, TSV, xlsx, Parquet, ARFF or JSON lines file, or one as .gz or .zip",
    )
    target: str | int | None = param(
        None, COLUMN | NONE, "the column to predict: a name or a position (-1 is the last)"
    )
    task: str = param(
        "auto", _TASK, "classification, regression, or auto to choose from the target"
    )
    features: Columns = param(
        "all", _FEATURES, "a list of columns, or 'all' for every column that is not identifier-like"
    )
    drop: Columns = param((), COLUMNS, "columns to leave out")
    categorical: Columns = param(
        (), COLUMNS, "columns to read as categories even if they hold numbers"
    )
    dates: Columns = param(
        (), COLUMNS, "columns to turn into year, month, weekday, hour and elapsed days"
    )
    drop_duplicates: bool | str = param(
        False,
        BOOLEAN | one_of("whole"),
        "drop rows that repeat in features and target; 'whole' compares all columns instead",
    )
    group: str | int | None = param(
        None, COLUMN | NONE, "a column that groups rows; no group is both trained on and tested"
    )
    time: str | int | None = param(
        None, COLUMN | NONE, "a column; each fold trains on the past and tests what follows"
    )
    weights: str | int | None = param(
        None, COLUMN | NONE, "a column that says how much each row counts"
    )
    test_data: str | None = param(None, _PATH | NONE, "a second file to test on, in place of folds")
