"""Working out a table's separator from its first lines."""

import re
from collections import Counter

from experiments.tables.aligned import find_start, n_last_rows_of_data
from experiments.tables.numbers import is_simple_number
from experiments.tables.rows import filled_rows, trimmed

# The earlier separator wins a tie. The comma is last, since it may also be a decimal mark.
SEPARATORS = ("\t", ";", "|", ",")

# A separator is accepted if it cuts this share of the rows into the same number of cells.
_CONVINCING_SHARE = 0.5

_FEWEST_ROWS_OF_DATA = 3  # for rows below free text to count as a table

_SPACES_BETWEEN_NUMBERS = re.compile(r"\d\.?  +\d")  # as in `18.0   8`

_Rows = list[list[str]]


def find_separator(text: str) -> str:
    """The separator that cuts the most lines into the same number of cells.

    A result of " " stands for any run of white space.
    """
    rows = {separator: _cut(text, separator) for separator in SEPARATORS}
    shares = {separator: _share_of_commonest_width(rows[separator]) for separator in SEPARATORS}
    best = max(SEPARATORS, key=lambda separator: shares[separator])
    by_spaces = _cut(text, " ")

    if shares[best] >= _CONVINCING_SHARE:
        if best == "\t" and _tabs_only_pad(text, by_tabs=rows[best], by_spaces=by_spaces):
            return " "
        return best
    if _are_columns(by_spaces) or _end_in_a_table(by_spaces):
        return " "
    return best if shares[best] > 0 else ","


def _end_in_a_table(by_spaces: _Rows) -> bool:
    """Whether white space cuts the last of these rows into a table, below any free text."""
    if n_last_rows_of_data(by_spaces) < _FEWEST_ROWS_OF_DATA:
        return False
    has_only_numbers = all(is_simple_number(cell) for cell in by_spaces[-1])
    if has_only_numbers:
        return True
    start = find_start(by_spaces, n_header_rows=None)
    if start is None:
        return False
    # A row such as "70 kg" could be a single cell, unless the header names several columns.
    header = by_spaces[start]
    return len(header) > 1


def _cut(text: str, separator: str) -> _Rows:
    return [row.cells for row in filled_rows(text, separator)]


def _share_of_commonest_width(rows: _Rows) -> float:
    """The share of rows that have the commonest width, which must be at least two cells."""
    counts = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not counts:
        return 0
    return max(counts.values()) / len(rows)


def _width_of_body(rows: _Rows) -> int:
    """The number of cells in the rows below the first, or 0 if they do not agree."""
    widths = {len(cells) for cells in rows[1:]}
    return widths.pop() if len(widths) == 1 else 0


def _tabs_only_pad(text: str, by_tabs: _Rows, by_spaces: _Rows) -> bool:
    """Whether tabs only line up the columns: they are doubled, or stand beside runs of spaces."""
    width_by_spaces = _width_of_body(by_spaces)
    if width_by_spaces <= 1:
        return False
    below_header = by_tabs[1:]
    widths_by_tabs = {len(trimmed(cells)) for cells in below_header}
    if width_by_spaces in widths_by_tabs:
        # Doubled tabs give a row empty cells, and so make it wider.
        return max(widths_by_tabs) > width_by_spaces
    return bool(_SPACES_BETWEEN_NUMBERS.search(text))


def _are_columns(by_spaces: _Rows) -> bool:
    """Whether white space cuts these rows into a table, and not just into words."""
    width = _width_of_body(by_spaces)
    if width <= 1:
        return False
    fewest_names = max(2, width - 1)  # R gives its column of row names no header
    header = by_spaces[0]
    if len(header) < fewest_names:
        return False
    if width > 2:
        return True
    # Two cells could be two words of a single cell, as in New York, unless either is a number.
    last_row = by_spaces[-1]
    return any(is_simple_number(cell) for cell in last_row)
