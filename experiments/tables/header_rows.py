"""Noticing extra header rows under the column names, such as a row of units or questions."""

import re
from collections import Counter
from typing import NamedTuple

from experiments.tables.dates import looks_like_date
from experiments.tables.numbers import is_meant_as_number, is_simple_number

MOST_EXTRA_ROWS = 4

_FEWEST_NUMBERS = 3  # a column needs this many below the header to count as numeric
_ROWS_PER_CATEGORY = 4  # a column holds categories if its texts occur this often on average
# A "stray" cell is unlike the cells below it. A row with this many stray cells may be a header row.
# One or two are weak evidence, since a row of data may well have rare categories.
_FEWEST_STRAY_CELLS = 3

_DIVIDER = re.compile(r"[-=_+]{3,}")
_LETTER_OR_UNIT_SIGN = re.compile(r"[^\W\d_]|[%°$€£]")  # [^\W\d_] is a letter of any alphabet

_Rows = list[list[str]]


class _Cells(NamedTuple):
    """A row's filled cells, by how they compare with the cells below."""

    fitting: list[str]  # numbers, dates, and categories that are seen again
    above_numbers: list[str]  # words above a column of numbers or dates
    above_categories: list[str]  # texts that are none of their column's categories
    undecided: list[str]  # above free text


def count_extra_header_rows(rows: _Rows, missing_words: set[str]) -> int:
    """How many rows at the start of `rows` belong to the header. `rows` follow the row of names."""
    n_spare_rows = len(rows) - _FEWEST_NUMBERS  # enough rows must remain to compare with
    n_candidates = min(MOST_EXTRA_ROWS, n_spare_rows)
    for index in range(n_candidates):
        if is_divider_line(rows[index]):
            continue
        # The next rows may belong to the header too, so each column's type is judged from `body`.
        next_rows = rows[index + 1 : n_candidates]
        body = rows[n_candidates:]
        cells = _compare(rows[index], next_rows, body, missing_words)
        if not _look_like_a_header(cells):
            return index
    return max(n_candidates, 0)


def is_divider_line(row: list[str]) -> bool:
    """Whether the row is a line of dashes, or the like."""
    return all(_DIVIDER.fullmatch(cell.strip()) for cell in row if cell.strip())


def _compare(row: list[str], next_rows: _Rows, body: _Rows, missing_words: set[str]) -> _Cells:
    """The row's cells, grouped by how each compares with the cells below it."""
    cells = _Cells(fitting=[], above_numbers=[], above_categories=[], undecided=[])
    for position, written in enumerate(row):
        cell = written.strip()
        if cell.lower() in missing_words:
            continue
        if _is_number_or_date(cell):
            cells.fitting.append(cell)
            continue
        if _is_in_column(cell, body, position):
            cells.fitting.append(cell)
            continue
        below = _count_texts(body, position, missing_words)
        n_cells = below.total()
        n_distinct = len(below)
        if n_cells >= _FEWEST_NUMBERS and all(map(_is_number_or_date, below)):
            cells.above_numbers.append(cell)
        elif _is_in_column(cell, next_rows, position):
            cells.fitting.append(cell)
        elif 1 < n_distinct <= n_cells / _ROWS_PER_CATEGORY:
            cells.above_categories.append(cell)
        else:
            cells.undecided.append(cell)
    return cells


def _is_in_column(cell: str, rows: _Rows, position: int) -> bool:
    return any(row[position].strip() == cell for row in rows if position < len(row))


def _count_texts(rows: _Rows, position: int, missing_words: set[str]) -> Counter[str]:
    """How often each text stands at this position, without the marks for a missing value."""
    texts = [row[position].strip() for row in rows if position < len(row)]
    counts = Counter(texts)
    return Counter({text: n for text, n in counts.items() if text.lower() not in missing_words})


def _is_number_or_date(text: str) -> bool:
    return is_simple_number(text) or is_meant_as_number(text) or looks_like_date(text)


def _look_like_a_header(cells: _Cells) -> bool:
    """Whether a row with these cells belongs to the header, and is not data."""
    # Above numbers, a cell of punctuation alone, such as a dash, marks a missing value.
    words = [cell for cell in cells.above_numbers if _LETTER_OR_UNIT_SIGN.search(cell)]
    numbers = [cell for cell in cells.fitting if _is_number_or_date(cell)]
    # If all the words are the same, that word may also be a mark for a missing value.
    has_different_words = len(set(words)) > 1
    if has_different_words and len(words) > len(numbers):
        return True
    if numbers:
        return False

    stray = words + cells.above_categories
    if len(stray) >= _FEWEST_STRAY_CELLS and cells.above_categories:
        return len(stray) > len(cells.fitting)
    if cells.fitting:
        return False
    is_one_label_throughout = len(cells.above_categories) > 1 and len(set(stray)) == 1
    if is_one_label_throughout:
        return True
    return len(words) > 0 and not cells.undecided
