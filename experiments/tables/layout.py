"""Working out a table's separator, and where it starts, from its first lines."""

import csv
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

SAMPLE_LINES = 200
# A comma may be a decimal mark and the others may not, so it loses a tie.
SEPARATORS = ("\t", ";", "|", ",")

_NUMBER = re.compile(r"\s*[+-]?[0-9]*[.,]?[0-9]+\.?(e[+-]?[0-9]+)?\s*", re.IGNORECASE)


def split_lines(lines: Iterable[str], separator: str) -> Any:
    csv.field_size_limit(2**26)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most lines into one same number of cells."""

    def regularity(separator: str) -> float:
        widths = [len(row) for row in split_lines(lines, separator) if "".join(row).strip()]
        counts = Counter(width for width in widths if width > 1)
        return max(counts.values()) / len(widths) if counts else 0

    best = max(SEPARATORS, key=regularity)
    if regularity(best) < 0.5 and _block_of_numbers([line.split() for line in lines if line.strip()]) >= 3:
        return " "
    return best if regularity(best) else ","


def count_title_rows(rows: Sequence[Sequence[str]], has_header: bool, separator: str | None) -> int:
    """How many of these non-blank rows stand above the table."""
    if separator == " " and (block := _block_of_numbers(rows)):  # every line of prose has cells, too
        return max(0, len(rows) - block - has_header)
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    typical = statistics.median_high(filled)
    for position, row in enumerate(rows):
        if has_header:
            names_all_but_an_index = not row[0].strip() and filled[position] == typical - 1
            is_title = 2 * filled[position] <= typical and not names_all_but_an_index
        else:
            is_title = filled[position] == 1 < typical and bool(row[0].strip()) and not is_number(row[0])
        if not is_title:
            return position
    return 0


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _block_of_numbers(rows: Sequence[Sequence[str]]) -> int:
    """How many of the last rows hold two or more numbers and nothing else."""
    for count, row in enumerate(reversed(rows)):
        cells = [cell for cell in row if cell]
        if len(cells) < 2 or not all(map(is_number, cells)):
            return count if count > len(rows) / 10 else 0
    return len(rows)
