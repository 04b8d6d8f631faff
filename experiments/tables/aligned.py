"""Finding a table that stands below free text, and whose columns are separated by spaces.

Splitting at spaces cuts prose into cells too, so counting a line's cells does not show where the
table starts. The table is instead taken to be the last run of lines that hold numbers.
"""

from experiments.config.table_keys import MISSING_WORDS
from experiments.tables.header_rows import MOST_EXTRA_ROWS, is_divider_line
from experiments.tables.numbers import is_simple_number

_NEGLIGIBLE_SHARE = 0.1  # rows of numbers must be more than this share of all rows to be a table
_LAST_ROWS_SAMPLED = 3  # these rows show how many cells of text a row of data may have

_Rows = list[list[str]]


def n_last_rows_of_data(rows: _Rows) -> int:
    """How many consecutive rows at the end look like data; 0 if they are a negligible share.

    A row looks like data if it holds a number and has few cells of text. The limit on such cells
    is the highest count among the last _LAST_ROWS_SAMPLED rows.
    """
    last_rows = rows[-_LAST_ROWS_SAMPLED:]
    max_text_cells = max((_n_text_cells(row) for row in last_rows), default=0)
    count = 0
    for row in reversed(rows):
        if not _could_be_a_data_row(row) or _n_text_cells(row) > max_text_cells:
            break
        count += 1
    return count if count > _NEGLIGIBLE_SHARE * len(rows) else 0


def find_start(rows: _Rows, n_header_rows: int | None) -> int | None:
    """The index of the table's first row, or None if these rows do not show it.

    `n_header_rows` is 0 without a header, and None for a header of unknown height.
    """
    n_data_rows = n_last_rows_of_data(rows)
    first_data = len(rows) - n_data_rows
    if n_data_rows == 0:
        return None
    width = len(rows[-1])
    if any(len(row) != width for row in rows[first_data:]):
        return None

    if n_header_rows is None:
        start = _index_of_names(rows, first_data)
    else:
        start = max(0, first_data - n_header_rows)
    if start is None or _may_be_data(rows[:start], width):
        return None
    return start


def n_short_rows_of_text(rows: _Rows, n_names: int) -> int:
    """How many of the first rows have fewer cells than there are names, and hold no number.

    Such a row may give the units of only some of the columns.
    """
    count = 0
    for row in rows[:MOST_EXTRA_ROWS]:
        if len(row) >= n_names or any(map(is_simple_number, row)):
            break
        count += 1
    return count


def without_label(header: list[str], width: int) -> list[str]:
    """The header, less its first cell if that is a label like `#` or `Data:` above no column."""
    if len(header) != width + 1:
        return header
    starts_with_label = header[0] in ("#", "%") or header[0].endswith(":")
    return header[1:] if starts_with_label else header


def _index_of_names(rows: _Rows, first_data: int) -> int | None:
    """The index of the nearest row above the data that has a name for each column.

    Rows of units and lines of dashes are passed over. If no row has the names, the result is
    `first_data` for a table of only numbers, and None for any other table.
    """
    width = len(rows[-1])
    topmost = max(0, first_data - 1 - MOST_EXTRA_ROWS)
    for index in reversed(range(topmost, first_data)):
        n_names = len(without_label(rows[index], width))
        # R writes row names as a first column, and gives that column no header.
        lacks_one_name = n_names == width - 1 and index == first_data - 1
        has_enough_names = n_names == width or lacks_one_name
        if has_enough_names and not is_divider_line(rows[index]):
            return index
    has_only_numbers = _n_text_cells(rows[-1]) == 0
    return first_data if has_only_numbers else None


def _may_be_data(rows_above: _Rows, width: int) -> bool:
    """Whether the rows above the table look so much like data that they must not be skipped."""
    if not rows_above:
        return False
    nearest = rows_above[-1]
    if len(nearest) == width and _could_be_a_data_row(nearest):
        return True
    n_as_wide = sum(len(row) == width for row in rows_above)
    most_are_as_wide = n_as_wide > len(rows_above) / 2
    return n_as_wide > 1 and most_are_as_wide


def _could_be_a_data_row(row: list[str]) -> bool:
    """Whether the row has several cells, and a number or a missing value among them."""
    cells = [cell for cell in row if cell]
    return len(cells) > 1 and any(map(_is_number_or_missing, cells))


def _n_text_cells(row: list[str]) -> int:
    """How many of the row's cells hold a letter, and are neither a number nor a missing value."""
    count = 0
    for cell in row:
        if not _is_number_or_missing(cell) and any(map(str.isalpha, cell)):
            count += 1
    return count


def _is_number_or_missing(cell: str) -> bool:
    return is_simple_number(cell) or cell.lower() in MISSING_WORDS
