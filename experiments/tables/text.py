"""Delimited text.

pandas parses it a block at a time. Rows that may be short or blank are split again in Python, to
check them. So is every row of a block that has a long row, or one spread over several lines.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from experiments.config.table_keys import MAX_LINE, ReadOptions
from experiments.tables.layout import find_layout
from experiments.tables.rows import delimiter, numbered_rows, tidied, trimmed
from experiments.tables.table import Block, Table, reading
from experiments.tables.text_parser import WIDE_COLUMNS, Parsed, TextParser
from mlcore.errors import InputError

SAMPLE_CHARACTERS = 2**20
BLOCK_CHARACTERS = 2**23
_WIDE_BLOCK_FACTOR = 4  # wide tables get fewer, larger blocks: each block has overhead per column
_N_THREADS = 2
_BLOCKS_AHEAD = 3  # how many blocks are parsed in advance, while an earlier one is in use

_FLOATS_TO_FREE = 4_000_000  # see `_make_malloc_reuse_buffers`

_FEWEST_SUSPICIOUS_BREAKS = 3  # a quoted cell with fewer line breaks is taken as intentional

_NumberedRows = list[tuple[int, list[str]]]


class _Job(NamedTuple):
    """A block of text that a thread parses."""

    text: str
    parsed: Future[Parsed]
    n_lines: int


def _make_malloc_reuse_buffers() -> None:
    """Allocate a large array, and free it at once.

    Once glibc has freed an array this large, it keeps smaller freed buffers for reuse. Otherwise
    it would map new memory for every block of text.
    """
    np.empty(_FLOATS_TO_FREE)


class TextFile(Table):
    def __init__(self, source: str, file: IO[str], options: ReadOptions) -> None:
        super().__init__(source, options)
        self._file = file
        self._short_lines: list[int] = []  # the line numbers of the rows with too few cells
        self._seek(line=1 + (options.skip_rows or 0))
        head = self._read(SAMPLE_CHARACTERS)
        self._first_line = find_layout(self, head=head)
        self._tidy_and_check()

    def blocks(self, as_text: set[int], decimal: str | None) -> Iterator[Block]:
        self._short_lines = []
        _make_malloc_reuse_buffers()
        parser = TextParser(self, as_text, decimal)
        first_line = self._first_line
        with reading(self.source, self.options), ThreadPoolExecutor(_N_THREADS) as pool:
            self._seek(first_line)
            for job in self._finished_jobs(pool, parser):
                yield self._block(job, first_line)
                first_line += job.n_lines
        self._note_short_rows()

    def _seek(self, line: int) -> None:
        self._file.seek(0)
        earlier_lines = islice(self._file, line - 1)
        for _ in earlier_lines:
            pass

    def _read(self, size: int) -> str:
        """Read `size` characters, then on to the end of the line.

        Returns the `tidied` text, or "" at the end of the file.
        """
        text = self._file.read(size)
        rest_of_line = self._file.readline(MAX_LINE)
        text += rest_of_line
        if "\0" in text:  # as when UTF-16 is read as UTF-8
            raise UnicodeError  # `reading` turns this into advice on encoding=
        if len(rest_of_line) == MAX_LINE:
            raise InputError(f"{self.source} has a line of over {MAX_LINE:,} characters, the limit")

        is_end_of_file = not rest_of_line.endswith("\n")
        if is_end_of_file:
            text = text.rstrip("\n ")
            if text:
                text += "\n"
        return tidied(text, self.separator)

    def _texts(self) -> Iterator[str]:
        """The rest of the file, a block at a time."""
        is_wide = len(self.names) >= WIDE_COLUMNS
        size = BLOCK_CHARACTERS * _WIDE_BLOCK_FACTOR if is_wide else BLOCK_CHARACTERS
        while text := self._read(size):
            yield text

    def _finished_jobs(self, pool: ThreadPoolExecutor, parser: TextParser) -> Iterator[_Job]:
        """The parsed blocks in order. A block that ends inside quotes is joined to the next."""

        def start(text: str) -> _Job:
            return _Job(text, pool.submit(parser.parse, text), n_lines=text.count("\n"))

        new_jobs = (start(text) for text in self._texts())
        ahead = deque(islice(new_jobs, _BLOCKS_AHEAD))
        while ahead:
            job = ahead.popleft()
            ends_in_quote = job.parsed.result().frame is None
            n_to_start = _BLOCKS_AHEAD - len(ahead)
            ahead.extend(islice(new_jobs, n_to_start))
            # Joining stops at MAX_LINE characters. `_block` refuses a quote that is still open.
            can_join_next = bool(ahead) and len(job.text) < MAX_LINE
            if ends_in_quote and can_join_next:
                ahead[0] = start(job.text + ahead[0].text)
            else:
                yield job

    def _block(self, job: _Job, first_line: int) -> Block:
        """The job's rows, checked, indexed by line, and without the blank ones."""
        frame, has_long_rows = job.parsed.result()
        if frame is None:  # the text ends inside a quoted cell
            row_lines = [line for line, _ in self._rows(job.text, first_line)]
            last_row_line = row_lines[-1]
            raise InputError(
                f"{self.source} line {last_row_line} opens a quote that is never closed"
            )

        has_one_row_per_line = len(frame) == job.n_lines
        is_regular = has_one_row_per_line and not has_long_rows
        if is_regular:
            frame.index += first_line
            doubtful_rows = self._rows_that_end_empty(frame, job.text, first_line)
        else:
            doubtful_rows = list(self._rows(job.text, first_line))
            frame.index = [line for line, _ in doubtful_rows]

        blank_lines = set()
        for line, cells in doubtful_rows:
            self._check_row(line, cells)
            if self._is_blank(cells):
                blank_lines.add(line)
        if blank_lines:
            frame = frame.drop(list(blank_lines))

        are_full = all(len(cells) == len(self.names) for _, cells in doubtful_rows)
        is_plain_csv = self.separator == "," and is_regular and are_full
        return Block(
            frame,
            rows=partial(self._cells_as_written, job.text, first_line, blank_lines),
            csv=job.text if is_plain_csv else None,
        )

    def _rows(self, text: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
        lines = text.split("\n")[:-1]  # the text ends with a line break
        return numbered_rows(lines, self.separator, first_line)

    def _rows_that_end_empty(
        self, frame: pd.DataFrame, text: str, first_line: int
    ) -> _NumberedRows:
        """The rows whose last cell is empty.

        Where each row is a single line, only these rows can be short or blank.
        """
        last_cells = frame[len(self.names) - 1]
        is_empty = last_cells.isna() | (last_cells == "")
        line_numbers = frame.index[is_empty]
        if len(line_numbers) == 0:
            return []
        lines = text.split("\n")
        rows: _NumberedRows = []
        for number in line_numbers:
            line = lines[number - first_line]
            rows.extend(numbered_rows([line], self.separator, first_line=number))
        return rows

    def _cells_as_written(
        self, text: str, first_line: int, blank_lines: set[int]
    ) -> Iterator[list[str]]:
        """Each row's cells, cut or padded to the table's width."""
        width = len(self.names)
        for line, cells in self._rows(text, first_line):
            if line not in blank_lines:
                padding = [""] * (width - len(cells))
                yield cells[:width] + padding

    def _is_blank(self, cells: list[str]) -> bool:
        """Whether this is a blank line. A row with an empty cell for every column is not blank."""
        width = len(self.names)
        if width <= 1:
            return False  # in a table of one column, an empty line is a missing value
        return len(cells) < width and not trimmed(cells)

    def _check_row(self, line: int, cells: list[str]) -> None:
        """Refuse a row that cannot be right, and remember the line of a short row."""
        longest_cell = max(cells, key=len, default="")
        if "\n" in longest_cell:
            self._check_line_breaks(line, longest_cell, n_separators=len(cells) - 1)

        width = len(self.names)
        trimmed_width = len(trimmed(cells))
        if trimmed_width > width:
            raise InputError(
                f"{self.source} line {line} has {trimmed_width} cells, but the table has {width} "
                "columns. Quote cells that hold the separator, or set sep= or skip_rows="
            )
        has_content = trimmed_width > 0
        is_short = len(cells) < width
        if has_content and is_short:
            if self.separator == " ":
                raise InputError(
                    f"{self.source} line {line} has {trimmed_width} cells of {width}, "
                    "and spaces cannot show which are missing"
                )
            self._short_lines.append(line)

    def _check_line_breaks(self, line: int, cell: str, n_separators: int) -> None:
        """Note a cell that runs over several lines, or refuse it if its lines look like rows.

        The refusal catches two stray quotes, which turn all the rows between them into one cell.
        """
        n_breaks = cell.count("\n")
        last_line = line + n_breaks
        inner_lines = cell.split("\n")[1:-1]
        separator = delimiter(self.separator)
        separator_counts = {inner.count(separator) for inner in inner_lines if inner}
        look_like_rows = n_separators > 0 and separator_counts == {n_separators}
        if look_like_rows and n_breaks >= _FEWEST_SUSPICIOUS_BREAKS:
            raise InputError(
                f"{self.source} line {line} opens a quote that takes in every row "
                f"down to line {last_line}"
            )
        note = f"Lines {line} to {last_line} are one row: a quoted cell runs over them."
        self.notes.setdefault("quoted", note)

    def _note_short_rows(self) -> None:
        if self._short_lines:
            where = f"{len(self._short_lines):,}, first at line {self._short_lines[0]}"
            self.notes["short"] = (
                f"Rows with fewer than {len(self.names)} cells: {where}. "
                "Their last cells count as missing."
            )
