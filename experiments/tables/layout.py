"""Working out a table's separator, and where it starts, from its first lines."""

import csv
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest

from experiments.config.table_keys import MAX_LINE, SEPARATOR_NAMES
from experiments.tables.table import Table
from mlcore.errors import InputError

SAMPLE_LINES = 200
# A comma may be a decimal mark and the others may not, so it loses a tie.
SEPARATORS = ("\t", ";", "|", ",")

is_number = re.compile(r"\s*[+-]?[0-9]*[.,]?[0-9]+\.?(e[+-]?[0-9]+)?\s*", re.IGNORECASE).fullmatch


def delimiter(separator: str) -> str:
    return separator if separator.isascii() else "\x1f"  # pandas takes one byte only


def tidied(text: str, separator: str) -> str:
    if separator == " ":
        return "\n".join(map(str.strip, text.replace("\t", " ").split("\n")))
    return text if separator.isascii() else text.replace(separator, delimiter(separator))


def rows_of(
    lines: Iterable[str], separator: str, first: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and cells."""
    csv.field_size_limit(2 * MAX_LINE)
    reader, start = (
        csv.reader(
            (f"{n}\n" for n in lines), delimiter=delimiter(separator), skipinitialspace=True
        ),
        first,
    )
    for cells in reader:
        yield start, cells
        start = first + reader.line_num


def find_layout(table: Table, head: str) -> int:
    """Describe `table` from the text that follows `skip_rows`. Returns the line below the header."""
    options, source = table.options, table.source
    given = SEPARATOR_NAMES.get(options.sep or "", options.sep)
    table.separator = separator = given or _find_separator(head.split("\n")[:SAMPLE_LINES])
    rows = rows_of(tidied(head, separator).split("\n"), separator, 1 + (options.skip_rows or 0))
    if not (found := list(islice((row for row in rows if trimmed(row[1])), SAMPLE_LINES))):
        raise InputError(
            f"{source} is empty"
            + (f" after skip_rows={options.skip_rows}" if options.skip_rows else "")
        )
    n_titles = (
        0
        if options.skip_rows is not None
        else _count_titles([c for _, c in found], options.header, separator)
    )
    lines, sample = map(list, zip(*found[n_titles:], strict=True))
    if n_titles:
        table.notes["titles"] = f"The table starts at line {lines[0]}; skip_rows= overrides that."
    if not options.header:
        table.names, table.sample = (
            list(map(str, range(max(len(trimmed(cells)) for cells in sample)))),
            sample,
        )
        return lines[0]
    table.names, table.sample = (names := trimmed(sample[0])), sample[1:]
    if len(sample) > 2 and {len(cells) for cells in table.sample} == {len(names) + 1}:
        _name_the_extra_column(table)
    # Of the columns that hold numbers further down, the cells right under the header.
    tops = [
        c[0].strip()
        for c in zip_longest(*table.sample, fillvalue="")
        if len(c) > 3 and all(map(is_number, c[1:]))
    ]
    words = [top for top in tops if not is_number(top) and top.lower() not in options.missing_words]
    if options.skip_rows is None and len(set(words)) > 1 and len(words) > len(tops) / 2:
        fix = f"To take the names from it, set skip_rows={lines[1] - 1}; else delete it"
        raise InputError(f"{source} line {lines[1]} looks like a second header. {fix}")
    return lines[0] + 1 + "".join(names).count("\n")


def _name_the_extra_column(table: Table) -> None:
    """R writes no name over its row names: text or rising whole numbers, all different."""
    labels = [cells[0] for cells in table.sample]
    rise = all(map(str.isdecimal, labels)) and labels == sorted(labels, key=int)
    if not any(cells[-1].strip() for cells in table.sample):
        return  # a separator at the end of each row
    if len(set(labels)) == len(labels) and (rise or not any(map(is_number, labels))):
        table.names, table.row_labels = ["", *table.names], {0}
    elif table.separator == " ":
        table.names, table.notes["header"] = (
            [*table.names, ""],
            "The header has no name for the last column.",
        )


def trimmed(cells: list[str]) -> list[str]:
    return cells[: next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)]


def _find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most lines into one same number of cells."""
    text = "\n".join(lines)
    rows = {
        s: [c for _, c in rows_of(tidied(text, s).split("\n"), s) if trimmed(c)]
        for s in (*SEPARATORS, " ")
    }
    widths = {s: Counter(len(cells) for cells in rows[s] if len(cells) > 1) for s in SEPARATORS}
    shares = {s: max(widths[s].values(), default=0) / max(1, len(rows[s])) for s in SEPARATORS}
    best, spaced = max(SEPARATORS, key=shares.__getitem__), rows[" "]
    width = (
        len(spaced[-1]) if len({len(cells) for cells in spaced[1:]}) == 1 else 0
    )  # if all rows below agree
    if best == "\t" and shares[best] >= 0.5:  # tabs may only pad: doubled, or beside runs of spaces
        by_tabs = {len(trimmed(cells)) for cells in rows[best][1:]}
        is_padded = (
            width in by_tabs
            and max(by_tabs) > width
            or width not in by_tabs
            and re.search(r"\d\.?  +\d", text)
        )
        return " " if width > 1 and is_padded else best
    has_columns = (
        width > 1
        and len(spaced[0]) >= max(2, width - 1)
        and (width > 2 or any(map(is_number, spaced[-1])))
    )
    if shares[best] < 0.5 and (has_columns or _block_of_numbers(spaced) >= 3):
        return " "
    return best if shares[best] else ","


def _count_titles(rows: Sequence[Sequence[str]], has_header: bool, separator: str | None) -> int:
    """How many of these non-blank rows stand above the table."""
    if separator == " " and (
        block := _block_of_numbers(rows)
    ):  # every line of prose has cells, too
        return max(0, len(rows) - block - has_header)
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    typical = statistics.median_high(filled)
    for position, row in enumerate(rows):
        if has_header:
            names_all_but_an_index = not row[0].strip() and filled[position] == typical - 1
            is_title = 2 * filled[position] <= typical and not names_all_but_an_index
        else:
            is_title = (
                filled[position] == 1 < typical and bool(row[0].strip()) and not is_number(row[0])
            )
        if not is_title:
            return position
    return 0


def _block_of_numbers(rows: Sequence[Sequence[str]]) -> int:
    """How many of the last rows hold two or more numbers and nothing else."""
    for count, row in enumerate(reversed(rows)):
        cells = [cell for cell in row if cell]
        if len(cells) < 2 or not all(map(is_number, cells)):
            return count if count > len(rows) / 10 else 0
    return len(rows)
