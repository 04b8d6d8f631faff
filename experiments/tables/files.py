"""From the name in a config's `data` to an opened Table."""

import gzip
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from experiments.config.names import listing
from experiments.config.table_keys import ReadOptions, check_size
from experiments.tables.conversions import arff_as_csv, sheet_as_csv
from experiments.tables.table import Table, reading
from experiments.tables.text import TextFile
from mlcore.errors import InputError

_BESIDE_THE_TABLE = re.compile(
    r"/$|(^|/)(\.|__macosx|readme|licen[cs]e)|\.(names|md|pdf)$", re.IGNORECASE
)


def locate(data: str) -> Path:
    path = Path(data).expanduser()
    if not path.is_file():
        raise InputError(
            f"{data} is a folder; name a table file in it"
            if path.is_dir()
            else f"there is no file {data}"
        )
    check_size(data, path.stat().st_size)
    return path


@contextmanager
def open_table(data: str, options: ReadOptions) -> Iterator[Table]:
    with ExitStack() as stack:
        with reading(data, options):
            file, suffix = _unpacked(data, stack)
            sheets, nominal, text = list[str](), set[int](), None
            if suffix in (".xlsx", ".xlsm"):
                text, sheets = sheet_as_csv(data, file, options.sheet)
            elif suffix == ".arff":
                text, nominal = arff_as_csv(
                    data, stack.enter_context(io.TextIOWrapper(file, options.codec)).read()
                )
        note = (
            len(sheets) > 1
            and not options.sheet
            and f"Read the first sheet; sheet= chooses among {listing(sheets)}."
        )
        try:
            with reading(data, options):
                if suffix in (".parquet", ".pq"):
                    table = import_module("experiments.tables.parquet").ParquetFile(
                        data, file, options
                    )
                elif text is None:
                    table = TextFile(
                        data, stack.enter_context(io.TextIOWrapper(file, options.codec)), options
                    )
                else:
                    table = TextFile(data, io.StringIO(text, None), replace(options, sep=","))
            table.nominal, table.notes = nominal, table.notes | ({"sheet": note} if note else {})
            yield table
        except InputError as error:
            raise InputError(f"{str(error).rstrip('.')}. {note}") if note else error from None


def _unpacked(data: str, stack: ExitStack) -> tuple[Any, str]:
    """The table's bytes, and the suffix that tells their format."""
    name, file = Path(data.lower()), stack.enter_context(open(locate(data), "rb"))  # noqa: SIM115
    if name.suffix == ".zip":
        members = [
            m for m in zipfile.ZipFile(file).infolist() if not _BESIDE_THE_TABLE.search(m.filename)
        ]
        if len(members) != 1:
            raise InputError(
                f"{data} must hold one table; it has: {listing([m.filename for m in members]) or 'none'}"
            )
        check_size(data, members[0].file_size)
        return zipfile.ZipFile(file).open(members[0]), Path(members[0].filename.lower()).suffix
    if name.suffix in (".xls", ".ods", ".numbers"):
        raise InputError(
            f"{data}: {name.suffix} files are not read; save the table as .csv or .xlsx"
        )
    if name.suffix != ".gz":
        return file, name.suffix
    unpacked = gzip.GzipFile(fileobj=file)
    while unpacked.read(2**20):  # its size shows only as it is unpacked
        check_size(data, unpacked.tell())
    unpacked.rewind()
    return unpacked, name.with_suffix("").suffix
