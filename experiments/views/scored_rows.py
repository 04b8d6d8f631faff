"""A table's rows with their predictions appended, written a block at a time."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from experiments.tables.table import Block
from experiments.views.spreadsheet import is_formula, to_csv

Columns = list[list[Any]]  # the appended columns; the first holds the predictions
Rows = Iterable[list[Any]]


class CsvWriter:
    def __init__(self, write: Callable[[str], object], headings: list[str]) -> None:
        self._write = write
        # The headings wait for the first block, so that a failure in that block leaves no output.
        self._unwritten_headings = to_csv([headings])

    def add(self, block: Block, columns: Columns) -> None:
        if block.csv and _can_keep_lines(block, columns):
            self._add_text(_lines_extended(block.csv, columns))
        else:
            self.add_rows(rows_extended(block.rows(), columns))

    def add_rows(self, rows: Rows) -> None:
        self._add_text(to_csv(rows))

    def _add_text(self, text: str) -> None:
        self._write(self._unwritten_headings + text)
        self._unwritten_headings = ""

    def finish(self) -> None:
        pass


class JsonWriter:
    """Writes one list, with an object for each row."""

    def __init__(self, write: Callable[[str], object], headings: list[str]) -> None:
        self._write = write
        self._headings = headings
        self._before_next_block = "["

    def add(self, block: Block, columns: Columns) -> None:
        self.add_rows(rows_extended(block.rows(), columns))

    def add_rows(self, rows: Rows) -> None:
        objects = [dict(zip(self._headings, row, strict=True)) for row in rows]
        if not objects:
            return
        without_brackets = json.dumps(objects, allow_nan=False)[1:-1]
        self._write(self._before_next_block + without_brackets)
        self._before_next_block = ", "

    def finish(self) -> None:
        has_begun = self._before_next_block != "["
        self._write("]\n" if has_begun else "[]\n")


def rows_extended(rows: Rows, columns: Columns) -> Iterator[list[Any]]:
    for own_cells, *new_cells in zip(rows, *columns, strict=True):
        yield [*own_cells, *new_cells]


def _can_keep_lines(block: Block, columns: Columns) -> bool:
    """Whether the file's lines can be copied, which is far quicker than writing each cell."""
    # Other programs do not recognise a quoted cell if a space comes before its opening quote.
    if ', "' in (block.csv or ""):
        return False
    if _has_a_formula(block):
        return False
    text_columns = [column for column in columns if isinstance(column[0], str)]
    texts = {text for column in text_columns for text in column}
    return not any(_needs_quoting(text) for text in texts)


def _has_a_formula(block: Block) -> bool:
    for _, cells in block.frame.items():
        is_text = cells.dtype != float  # a column holds either floats or categorical text
        if is_text and any(map(is_formula, cells.cat.categories)):
            return True
    return False


def _needs_quoting(text: str) -> bool:
    return to_csv([[text]]) != f"{text}\r\n"


def _lines_extended(lines: str, columns: Columns) -> str:
    """The lines of CSV, each with its cells of `columns` appended."""
    texts = [_as_texts(column) for column in columns]
    # The zip is not strict, since a final newline leaves an empty text after the last line.
    rows = zip(lines.split("\n"), *texts, strict=False)
    extended = map(",".join, rows)
    return "\r\n".join(extended) + "\r\n"


def _as_texts(values: list[Any]) -> list[str]:
    """The values as text. Each distinct value is converted once, as predictions often repeat."""
    text_of = {value: str(value) for value in set(values)}
    return [text_of[value] for value in values]
