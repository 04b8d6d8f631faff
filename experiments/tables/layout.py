"""Working out where a table starts, and its columns' names, from its first lines."""

import statistics
from itertools import islice

from experiments.config.names import counted
from experiments.config.table_keys import SEPARATOR_NAMES
from experiments.tables.aligned import find_start, n_short_rows_of_text, without_label
from experiments.tables.header_rows import count_extra_header_rows, is_divider_line
from experiments.tables.numbers import is_simple_number
from experiments.tables.rows import Row, filled_rows, trimmed
from experiments.tables.separators import find_separator
from experiments.tables.table import Table, numbered_names
from experiments.tables.texts import MOST_QUOTED
from mlcore.errors import InputError

SAMPLE_LINES = 200


class ExtraHeaderRows(InputError):
    """Rows under the names do not look like data.

    The message has the finding on its first line, and the advice on its second.
    """


def find_layout(table: Table, head: str) -> int:
    """Set the table's `separator`, `names` and `sample`, and return the line where its data start.

    `head` is the start of the file's text, after any lines that `skip_rows` skips.
    """
    table.separator = _separator(table.options.sep, head)
    rows = _first_rows(table, head)
    if not table.options.header:
        header_rows = table.options.header_rows
        if header_rows is not None and header_rows > 1:
            raise InputError("header_rows= needs a header; with header=False, set skip_rows=")
        table.sample = [row.cells for row in rows]
        widest = max(len(trimmed(cells)) for cells in table.sample)
        table.names = numbered_names(widest)
        return rows[0].line

    if table.separator == " ":
        data_width = len(rows[-1].cells)
        names = without_label(rows[0].cells, width=data_width)  # drops a leading "#" or "Data:"
        rows[0] = rows[0]._replace(cells=names)
    if table.options.header_rows is None:
        _refuse_extra_header_rows(table, header=rows[0], body=rows[1:])
    n_header_rows = table.options.header_rows or 1
    header = rows[:n_header_rows]
    body = rows[n_header_rows:]
    if len(header) > 1:
        _note_skipped_rows(table, header[1:])

    names = trimmed(header[0].cells)
    table.names = names
    table.sample = [row.cells for row in body]
    widths = {len(cells) for cells in table.sample}
    rows_have_one_cell_more = widths == {len(names) + 1}
    if len(body) > 1 and rows_have_one_cell_more:  # a single row may just be too long
        _name_the_extra_column(table)
    return _line_after(header[-1])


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

    n_titles = _count_titles([row.cells for row in rows], table)
    if n_titles:
        line = rows[n_titles].line
        table.notes["titles"] = f"The table starts at line {line}; skip_rows= overrides that."
    return rows[n_titles:]


def _count_titles(rows: list[list[str]], table: Table) -> int:
    """How many of these non-blank rows stand above the table."""
    has_header = table.options.header
    if table.separator == " ":
        n_header_rows = table.options.header_rows if has_header else 0
        start = find_start(rows, n_header_rows)
        if start is not None:
            return start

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
    """Add an empty name, first or last, to a header that has one cell fewer than the rows.

    The names stay as they are if nothing shows which column lacks a name.
    """
    last_column_is_blank = not any(cells[-1].strip() for cells in table.sample)
    if last_column_is_blank:
        return  # each row merely ends with a separator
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


def _refuse_extra_header_rows(table: Table, header: Row, body: list[Row]) -> None:
    """Refuse rows under the names that do not look like data. The error lists the fixes."""
    rows = [row.cells for row in body]
    n_extra = count_extra_header_rows(rows, table.options.missing_words)
    if table.separator == " ":
        n_extra = max(n_extra, n_short_rows_of_text(rows, n_names=len(header.cells)))
    if n_extra == 0:
        return
    second = body[0]  # the table's second row, just under the names
    width = max(len(trimmed(row.cells)) for row in body)
    first_may_be_names = _could_be_names(header.cells, width)
    second_may_be_names = _could_be_names(second.cells, width)
    fixes = []
    neither_may_be_names = not first_may_be_names and not second_may_be_names
    if first_may_be_names or neither_may_be_names:
        fixes.append(f"To keep the names of line {header.line}, set header_rows={n_extra + 1}")
    if second_may_be_names:
        keys = f"skip_rows={second.line - 1} header_rows={n_extra}"
        fixes.append(f"To take the names from line {second.line}, set {keys}")
    fixes.append(f"If line {second.line} is data, set header_rows=1")

    if n_extra == 1:
        finding = f"line {second.line} looks like a second header"
    else:
        finding = f"lines {second.line} to {body[n_extra - 1].line} look like more of the header"
    raise ExtraHeaderRows(f"{table.source} {finding}, not like data.\n{'. '.join(fixes)}")


def _could_be_names(cells: list[str], width: int) -> bool:
    """Whether the row gives each column a distinct name. The first name may be blank."""
    names = [cell.strip() for cell in trimmed(cells)]
    are_different = len(set(names)) == len(names)
    has_enough_names = len(names) == width and all(names[1:])
    return has_enough_names and are_different and not is_divider_line(names)


def _note_skipped_rows(table: Table, skipped: list[Row]) -> None:
    """Note the skipped rows. Quoting the last one lets a user see whether it is really data."""
    last = skipped[-1]
    excerpt = ",".join(last.cells)[:MOST_QUOTED]
    table.notes["header rows"] = (
        f"Skipped {counted(len(skipped), 'row')} under the names, "
        f"down to line {last.line}: {excerpt!r}."
    )


def _line_after(row: Row) -> int:
    n_line_breaks_in_cells = sum(cell.count("\n") for cell in row.cells)
    return row.line + 1 + n_line_breaks_in_cells
