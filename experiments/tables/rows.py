"""Cutting delimited text into rows of cells."""

import csv
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from experiments.config.table_keys import MAX_LINE

_STAND_IN_SEPARATOR = "\x1f"  # ASCII's unit separator


class Row(NamedTuple):
    line: int  # the number of the line on which the row starts
    cells: list[str]


def delimiter(separator: str) -> str:
    """The character that `tidied` puts between cells.

    That is the separator itself if it is ASCII, and otherwise a stand-in, since pandas takes only a
    separator of one byte.
    """
    return separator if separator.isascii() else _STAND_IN_SEPARATOR


def tidied(text: str, separator: str) -> str:
    """The text with `delimiter(separator)` between its cells.

    If the separator is a space, tabs become spaces too, and each line is stripped.
    """
    if separator == " ":
        lines = text.replace("\t", " ").split("\n")
        return "\n".join([line.strip() for line in lines])
    if separator.isascii():
        return text
    return text.replace(separator, _STAND_IN_SEPARATOR)


def numbered_rows(
    lines: Iterable[str], separator: str, first_line: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells, from `tidied` lines. A quoted cell may span lines."""
    csv.field_size_limit(2 * MAX_LINE)  # sets the limit; by default a long cell is refused
    with_newlines = (f"{line}\n" for line in lines)
    reader = csv.reader(with_newlines, delimiter=delimiter(separator), skipinitialspace=True)
    line_number = first_line
    for cells in reader:
        yield line_number, cells  # a plain tuple is cheaper than a Row, and there may be millions
        line_number = first_line + reader.line_num


def filled_rows(text: str, separator: str, first_line: int = 1) -> Iterator[Row]:
    """The rows that are not blank. `text` is as the file has it, and not yet `tidied`."""
    lines = tidied(text, separator).split("\n")
    for line, cells in numbered_rows(lines, separator, first_line):
        if trimmed(cells):
            yield Row(line, cells)


def trimmed(cells: list[str]) -> list[str]:
    """The cells without the blank ones at their end."""
    end = len(cells)
    while end > 0 and not cells[end - 1].strip():
        end -= 1
    return cells[:end]
