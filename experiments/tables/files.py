"""From the name in a config's `data` to an opened Table."""

import gzip
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from experiments.config.names import listing
from experiments.config.table_keys import ReadOptions, check_size
from experiments.tables.conversions import Converted, arff_as_csv, sheet_as_csv
from experiments.tables.json_lines import read_json_lines
from experiments.tables.table import Table, reading
from experiments.tables.text import TextFile
from mlcore.errors import InputError

_GZIP_CHUNK_BYTES = 2**20

# The members of a zip file that are not its table.
_NOT_A_TABLE = re.compile(
    r"""
      /$                                                # a folder
    | (^|/) (\. | __macosx)                             # hidden
    | (^|/) (readme | licen[cs]e) (\.(txt|rst|html))? $
    | \.(names|md|pdf)$                                 # a description
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Matches LICENSE-MIT, but also the table licenses.csv. So a member that matches is taken as the
# table only if there is no other candidate.
_PERHAPS_NOT_A_TABLE = re.compile("(^|/)(readme|licen[cs]e)", re.IGNORECASE)


class _Unpacked(NamedTuple):
    file: Any  # a binary file that holds the table
    suffix: str  # in lower case; tells the table's format


def locate(data: str) -> Path:
    """The path of a file that exists and is within the size limit."""
    path = Path(data).expanduser()
    if path.is_dir():
        raise InputError(f"{data} is a folder; name a table file in it")
    if not path.is_file():
        raise InputError(f"there is no file {data}")
    check_size(data, path.stat().st_size)
    return path


@contextmanager
def open_table(data: str, options: ReadOptions) -> Iterator[Table]:
    """The table in the file that `data` names, whatever its format."""
    with ExitStack() as stack:
        with reading(data, options):
            file = stack.enter_context(locate(data).open("rb"))
            unpacked = _unpack(data, file)
            converted = _convert(data, unpacked, options)

        sheet_note = _sheet_note(converted, options)
        with _adding_to_errors(sheet_note):
            with reading(data, options):
                if converted:
                    table = _converted_table(data, converted, options)
                else:
                    table = _direct_table(data, unpacked, options, stack)
            if sheet_note:
                table.notes["sheet"] = sheet_note
            yield table


def _unpack(data: str, file: IO[bytes]) -> _Unpacked:
    name = Path(data.lower())
    if name.suffix == ".zip":
        return _unzip(data, file)
    if name.suffix == ".gz":
        inner_name = name.with_suffix("")  # a.csv.gz holds a.csv
        return _Unpacked(_gunzip(data, file), inner_name.suffix)
    if name.suffix in (".xls", ".ods", ".numbers"):
        raise InputError(
            f"{data}: {name.suffix} files are not read; save the table as .csv or .xlsx"
        )
    return _Unpacked(file, name.suffix)


def _unzip(data: str, file: IO[bytes]) -> _Unpacked:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not _NOT_A_TABLE.search(name)]
    likelier_names = [name for name in names if not _PERHAPS_NOT_A_TABLE.search(name)]
    if likelier_names:
        names = likelier_names
    if len(names) != 1:
        raise InputError(f"{data} must hold one table; it has: {listing(names) or 'none'}")
    member = archive.getinfo(names[0])
    check_size(data, member.file_size)
    member_path = Path(member.filename.lower())
    return _Unpacked(archive.open(member), member_path.suffix)


def _gunzip(data: str, file: IO[bytes]) -> gzip.GzipFile:
    unpacked = gzip.GzipFile(fileobj=file)
    # The unpacked size is not known in advance, so read through the file once to check it.
    while unpacked.read(_GZIP_CHUNK_BYTES):
        check_size(data, unpacked.tell())
    unpacked.rewind()
    return unpacked


def _convert(data: str, unpacked: _Unpacked, options: ReadOptions) -> Converted | None:
    """A workbook or an ARFF file as CSV; None for a format that is read directly."""
    if unpacked.suffix in (".xlsx", ".xlsm"):
        return sheet_as_csv(data, unpacked.file, options.sheet)
    if unpacked.suffix == ".arff":
        with io.TextIOWrapper(unpacked.file, options.codec) as file:
            return arff_as_csv(data, file.read())
    return None


def _converted_table(data: str, converted: Converted, options: ReadOptions) -> Table:
    # With newline=None, every kind of line end is read as \n.
    file = io.StringIO(converted.csv, newline=None)
    table = TextFile(data, file, replace(options, sep=","))
    table.nominal = converted.nominal
    table.stored_numbers = converted.stored_numbers
    return table


def _direct_table(data: str, unpacked: _Unpacked, options: ReadOptions, stack: ExitStack) -> Table:
    if unpacked.suffix in (".parquet", ".pq"):
        from experiments.tables.parquet import ParquetFile  # pyarrow is optional

        return ParquetFile(data, unpacked.file, options)
    file = stack.enter_context(io.TextIOWrapper(unpacked.file, options.codec))
    if unpacked.suffix in (".jsonl", ".ndjson", ".json"):
        return read_json_lines(data, file, options)
    return TextFile(data, file, options)


def _sheet_note(converted: Converted | None, options: ReadOptions) -> str | None:
    """A note for a workbook of several sheets, unless `sheet=` chose among them."""
    if converted is None or options.sheet:
        return None
    if len(converted.sheet_names) <= 1:
        return None
    return f"Read the first sheet; sheet= chooses among {listing(converted.sheet_names)}."


@contextmanager
def _adding_to_errors(note: str | None) -> Iterator[None]:
    """Append the note to any InputError's message, since the note may name the real cause."""
    try:
        yield
    except InputError as error:
        if not note:
            raise
        message = str(error).rstrip(".")
        raise InputError(f"{message}. {note}") from None
