"""Parsing one block of delimited text with pandas."""

import io
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.tables.rows import delimiter
from experiments.tables.table import SAMPLE_ROWS, Table

WIDE_COLUMNS = 1000  # from this many columns on, pandas' overhead for each column matters

_PANDAS_MAJOR, _PANDAS_MINOR = pd.__version__.split(".")[:2]
_PANDAS_VERSION = (int(_PANDAS_MAJOR), int(_PANDAS_MINOR))
_AS_WRITTEN: dict[str, Any] = {
    "keep_default_na": False,
    "skip_blank_lines": False,
    "low_memory": False,
}
if _PANDAS_VERSION < (3, 1):  # before 3.1, the default parser may get a float's last bit wrong
    _AS_WRITTEN["float_precision"] = "round_trip"

# NumPy's letters for kinds of number.
_INTEGERS = "iu"
_INTEGERS_AND_FLOATS = "iuf"

_Columns = dict[int, Any]  # each column's array, by the column's position


class Parsed(NamedTuple):
    frame: pd.DataFrame | None  # None if the text ends inside a quoted cell
    has_long_rows: bool  # a long row has more cells than the table has columns


class TextParser:
    """Parses blocks of one table, on any thread. It adds the text columns it finds to `as_text`."""

    def __init__(self, table: Table, as_text: set[int], decimal: str | None) -> None:
        self._positions = range(len(table.names))
        self._is_wide = len(table.names) >= WIDE_COLUMNS
        self._delimiter = delimiter(table.separator)
        self._shared_as_text = as_text
        self._decimal = decimal
        self._missing_marks = _usual_spellings(table.options.missing_words)
        # Most text columns can be found in the first rows. Doing so saves parsing a block twice.
        as_text.update(_text_columns_in_sample(table, decimal))

    def parse(self, text: str) -> Parsed:
        """The rows of a `tidied` text, with each column as floats or as categorical text."""
        cuts_long_rows = False
        while True:
            as_text = set(self._shared_as_text)  # a copy, since other threads add to it too
            try:
                frame = self._read_csv(text, as_text, cuts_long_rows)
            except pd.errors.ParserError:
                # The cause is a long row or an unclosed quote. Try again with long rows cut short:
                # if that fails too, the cause is a quote.
                if cuts_long_rows:
                    return Parsed(frame=None, has_long_rows=True)
                cuts_long_rows = True
                continue

            # Drop the dummy row that `_read_csv` put first. Arrays are quicker than Series.
            columns = {position: cells.values[1:] for position, cells in frame.items()}
            not_numbers = self._not_plain_numbers(columns, as_text, text)
            if not not_numbers:
                converted = _floats_and_categoricals(columns, as_text)
                return Parsed(converted, has_long_rows=cuts_long_rows)
            self._shared_as_text.update(not_numbers)  # and parse again, with these as text

    def _read_csv(self, text: str, as_text: set[int], cuts_long_rows: bool) -> pd.DataFrame:
        # pandas does not refuse a long row if it comes first, so a dummy row takes that place.
        # The dummy's "x" in each text column also keeps 007 from becoming 7.
        dummy_cells = ["x" if position in as_text else "0" for position in self._positions]
        content = self._delimiter.join(dummy_cells) + "\n" + text

        number_columns = set(self._positions) - as_text
        has_quote = '"' in text  # a quick search, which often spares the slower one below
        has_space_before_quote = has_quote and ' "' in text
        # Skipping spaces makes parsing a fifth slower, so it is done only where needed.
        skips_spaces = self._delimiter == " " or has_space_before_quote
        used_columns = self._positions if cuts_long_rows else None
        return pd.read_csv(
            io.BytesIO(content.encode(errors="replace")),
            sep=self._delimiter,
            names=self._positions,
            usecols=used_columns,
            na_values=dict.fromkeys(number_columns, self._missing_marks_for(text)),
            dtype=dict.fromkeys(as_text, object) if self._is_wide else None,
            decimal=self._decimal or ".",
            skipinitialspace=skips_spaces,
            **_AS_WRITTEN,
        )

    def _missing_marks_for(self, text: str) -> list[str]:
        """The marks of a missing value that pandas should look for in this text.

        pandas prepares each mark anew for each column, so a wide table gets only those that occur.
        """
        if not self._is_wide:
            return self._missing_marks
        characters = {character for mark in self._missing_marks for character in mark}
        # Rule marks out by their characters first, which is far quicker than searching for words.
        present = {character for character in characters if character in text}
        possible_marks = [mark for mark in self._missing_marks if set(mark) <= present]
        return [mark for mark in possible_marks if mark in text]

    def _not_plain_numbers(self, columns: _Columns, as_text: set[int], text: str) -> set[int]:
        """The columns outside `as_text` with text, an infinity, or floats that may be misread."""
        # While the decimal mark is unknown, 1.300 may mean 1.3 or 1300, so it must stay text.
        has_ambiguous_points = not self._decimal and "." in text
        trusted_kinds = _INTEGERS if has_ambiguous_points else _INTEGERS_AND_FLOATS
        positions = set()
        for position, cells in columns.items():
            if position in as_text:
                continue
            if cells.dtype.kind not in trusted_kinds or np.isinf(cells).any():
                positions.add(position)
        return positions


def _text_columns_in_sample(table: Table, decimal: str | None) -> set[int]:
    """The columns with a cell in the first rows that is neither a plain number nor missing."""
    fraction = rf"([{decimal}]\d*)?" if decimal else ""
    # Such as -12, 3e5 or, once the decimal mark is known, 1.5. A blank cell matches too.
    plain_number = re.compile(rf"\s*[+-]?\d*{fraction}([eE][+-]?\d+)?\s*")
    missing_words = table.options.missing_words
    positions = set()
    for row in table.sample[:SAMPLE_ROWS]:
        for position, cell in enumerate(row[: len(table.names)]):
            if position in positions or plain_number.fullmatch(cell):
                continue
            if cell.lower() not in missing_words:
                positions.add(position)
    return positions


def _usual_spellings(words: set[str]) -> list[str]:
    """Three spellings of each word: nan gives nan, NAN and NaN.

    Any other spelling is found later, when the column is decoded.
    """
    spellings = []
    for word in words:
        spellings += [word, word.upper(), word.replace("n", "N")]
    return spellings


def _floats_and_categoricals(parsed: _Columns, as_text: set[int]) -> pd.DataFrame:
    columns = {}
    for position, cells in parsed.items():
        if position in as_text:
            codes, distinct = pd.factorize(cells)
            # Use the object dtype, since pandas' string dtype is far slower to check and to index.
            categories = pd.Index(np.asarray(distinct, object), dtype=object)
            columns[position] = pd.Categorical.from_codes(codes, categories, validate=False)
        else:
            columns[position] = cells.astype(float, copy=False)
    return pd.DataFrame(columns, copy=False)
