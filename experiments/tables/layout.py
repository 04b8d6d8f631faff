"""Working out where a table starts, and its columns' names, from its first lines."""

import statistics
from itertools import islice, zip_longest

from experiments.config.table_keys import SEPARATOR_NAMES
from experiments.tables.numbers import is_simple_number
from experiments.tables.rows import Row, filled_rows, trimmed
from experiments.tables.separators import find_separator, n_last_rows_of_numbers
from experiments.tables.table import Table, numbered_names
from mlcore.errors import InputError

SAMPLE_LINES = 200
_FEWEST_NUMBERS = 3  # below a column's first cell, for the column to count as numeric


def find_layout(table: Table, head: str) -> int:
    """The line at which the table's data start. Sets its `separator`, `names` and `sample`.

    `head` is the text that follows `skip_rows`.
    """
    table.separator = _separator(table.options.sep, head)
    rows = _first_rows(table, head)
    if not table.options.header:
        table.sample = [row.cells for row in rows]
        widest = max(len(trimmed(cells)) for cells in table.sample)
        table.names = numbered_names(widest)
        return rows[0].line

    header, *body = rows
    names = trimmed(header.cells)
    table.names = names
    table.sample = [row.cells for row in body]
    widths = {len(cells) for cells in table.sample}
    rows_have_one_cell_more = widths == {len(names) + 1}
    if len(body) > 1 and rows_have_one_cell_more:  # a single row may just be too long
        _name_the_extra_column(table)
    if table.options.skip_rows is None and _starts_with_second_header(table):
        line = body[0].line
        fix = f"To take the names from it, set skip_rows={line - 1}; else delete it"
        raise InputError(f"{table.source} line {line} looks like a second header. {fix}")

    n_header_lines = 1 + sum(name.count("\n") for name in names)
    return header.line + n_header_lines


def _separator(given: str | None, head: str) -> str:
    if given:
        return SEPARATOR_NAMES.get(given, given)
    first_lines = head.split("\n")[:SAMPLE_LINES]
    return find_separator("\n".join(first_lines))


def _first_rows(table: Table, head: str) -> list[Row]:
    """The table's first rows, with any header, and without titles and blank rows."""
    skip_rows = table.options.skip_rows
    first_line = 1 + (skip_rows or 0)
    all_rows = filled_rows(head, table.separator, first_line)
    rows = list(islice(all_rows, SAMPLE_LINES))
    if not rows:
        where = f" after skip_rows={skip_rows}" if skip_rows else ""
        raise InputError(f"{table.source} is empty{where}")
    if skip_rows is not None:
        return rows

    n_titles = _count_titles([row.cells for row in rows], table.options.header, table.separator)
    if n_titles:
        line = rows[n_titles].line
        table.notes["titles"] = f"The table starts at line {line}; skip_rows= overrides that."
    return rows[n_titles:]


def _count_titles(rows: list[list[str]], has_header: bool, separator: str) -> int:
    """How many of these non-blank rows stand above the table."""
    if separator == " ":  # every line of prose has cells too, so their number tells nothing
        n_data_rows = n_last_rows_of_numbers(rows)
        if n_data_rows:
            n_table_rows = n_data_rows + 1 if has_header else n_data_rows
            return max(0, len(rows) - n_table_rows)

    typical_filled = statistics.median_high(_n_filled(cells) for cells in rows)
    is_title = _is_title_above_header if has_header else _is_title_above_data
    for index, cells in enumerate(rows):
        if not is_title(cells, typical_filled):
            return index
    return 0  # if every row looks like a title, no row is a title


def _n_filled(cells: list[str]) -> int:
    return len([cell for cell in cells if cell.strip()])


def _is_title_above_header(cells: list[str], typical_filled: int) -> bool:
    n_filled = _n_filled(cells)
    is_header_with_unnamed_index = not cells[0].strip() and n_filled == typical_filled - 1
    return n_filled <= typical_filled / 2 and not is_header_with_unnamed_index


def _is_title_above_data(cells: list[str], typical_filled: int) -> bool:
    starts_with_text = bool(cells[0].strip()) and not is_simple_number(cells[0])
    return starts_with_text and _n_filled(cells) == 1 and typical_filled > 1


def _name_the_extra_column(table: Table) -> None:
    """Add an empty name where every row has one cell more than the header, if that can be right."""
    if not any(cells[-1].strip() for cells in table.sample):
        return  # a separator at the end of each row
    first_column = [cells[0] for cells in table.sample]
    if _are_row_names(first_column):  # R writes no name over its row names
        table.names = ["", *table.names]
        table.row_labels = {0}
    elif table.separator == " ":
        table.names = [*table.names, ""]
        table.notes["header"] = "The header has no name for the last column."


def _are_row_names(cells: list[str]) -> bool:
    """Whether the cells are all different, and either rising whole numbers or text."""
    if len(set(cells)) < len(cells):
        return False
    if all(cell.isdecimal() for cell in cells) and cells == sorted(cells, key=int):
        return True
    return not any(is_simple_number(cell) for cell in cells)


def _starts_with_second_header(table: Table) -> bool:
    """Whether most columns of numbers have a word in their first row, and those words differ."""
    first_cells = []
    columns = zip_longest(*table.sample, fillvalue="")
    for first, *below in columns:
        if len(below) >= _FEWEST_NUMBERS and all(is_simple_number(cell) for cell in below):
            first_cells.append(first.strip())

    missing_words = table.options.missing_words
    present = [cell for cell in first_cells if cell.lower() not in missing_words]
    words = [cell for cell in present if not is_simple_number(cell)]
    return len(set(words)) > 1 and len(words) > len(first_cells) / 2
