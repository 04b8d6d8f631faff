"""Delimited text. pandas parses it a block at a time; single rows are looked at only where it found them odd."""

import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import IO, Any, cast

import numpy as np
import pandas as pd

from experiments.config.table_keys import MAX_LINE, ReadOptions
from experiments.tables.layout import delimiter, find_layout, rows_of, tidied, trimmed
from experiments.tables.table import Block, Table, reading
from mlcore.errors import InputError

SAMPLE_CHARACTERS, BLOCK_CHARACTERS = 2**20, 2**23
_AS_WRITTEN: Any = {"keep_default_na": False, "skip_blank_lines": False, "low_memory": False}
if tuple(map(int, pd.__version__.split(".")[:2])) < (
    3,
    1,
):  # its default parser could miss a number's last bit
    _AS_WRITTEN["float_precision"] = "round_trip"


class TextFile(Table):
    def __init__(self, source: str, file: IO[str], options: ReadOptions) -> None:
        super().__init__(source, options)
        self._file, self._short = file, list[int]()
        self._seek(1 + (options.skip_rows or 0))
        self._first_line = find_layout(self, self._read(SAMPLE_CHARACTERS))
        self._check_names()

    def _seek(self, line: int) -> None:
        self._file.seek(0)
        next(islice(self._file, line - 1, line - 1), None)

    def _read(self, size: int) -> str:
        """About `size` characters, to the end of a line."""
        text = self._file.read(size) + (rest := self._file.readline(MAX_LINE))
        if "\0" in text:
            raise UnicodeError
        if len(rest) == MAX_LINE:
            raise InputError(f"{self.source} has a line of over {MAX_LINE:,} characters, the limit")
        return tidied(
            text if rest[-1:] == "\n" else (last := text.rstrip("\n ")) and last + "\n",
            self.separator,
        )

    def blocks(self, as_text: set[int], decimal: str | None) -> Iterator[Block]:
        first, width, self._short = self._first_line, len(self.names), []
        np.empty(
            4_000_000
        )  # once it has freed this much, glibc reuses a block's buffers instead of mapping new ones
        with reading(self.source, self.options), ThreadPoolExecutor(2) as pool:
            self._seek(first)
            self._parse(
                as_text, decimal, self._read(20_000)
            )  # a first look finds most text columns cheaply
            self._seek(first)
            parse = partial(cast(Any, pool).submit, self._parse, as_text, decimal)
            jobs = ((text, parse(text)) for text in iter(partial(self._read, BLOCK_CHARACTERS), ""))
            ahead = list(islice(jobs, 3))
            while ahead:
                text, n_lines, (frame, is_ragged) = (
                    ahead[0][0],
                    ahead[0][0].count("\n"),
                    ahead[0][1].result(),
                )
                ahead = [*ahead[1:], *islice(jobs, 4 - len(ahead))]
                if frame is None and ahead and len(text) < MAX_LINE:  # it ends inside a quoted cell
                    ahead[0] = (text := text + ahead[0][0]), parse(text)
                    continue
                is_odd = frame is None or is_ragged or len(frame) != n_lines
                rows = list(rows_of(text.split("\n")[:-1], self.separator, first)) if is_odd else []
                if frame is None:
                    raise InputError(
                        f"{self.source} line {rows[-1][0]} opens a quote that is never closed"
                    )
                frame.index = [line for line, _ in rows] or frame.index + first
                # Of single lines, only one whose last cell is empty can be short or blank.
                if not is_odd and len(
                    doubtful := frame.index[frame[width - 1].isna() | (frame[width - 1] == "")]
                ):
                    lines = text.split("\n")
                    rows = [
                        row
                        for line in doubtful
                        for row in rows_of([lines[line - first]], self.separator, line)
                    ]
                blank = {line for line, cells in rows if self._is_blank(line, cells)}
                is_csv = (
                    self.separator == ","
                    and not is_odd
                    and all(len(cells) == width for _, cells in rows)
                )
                cells = partial(self._cells, text, first, blank)
                yield Block(
                    frame.drop(list(blank)) if blank else frame, cells, text if is_csv else None
                )
                first += n_lines
        if self._short:
            where = f"{width} cells: {len(self._short):,}, first at line {self._short[0]}"
            self.notes["short"] = (
                f"Rows with fewer than {where}. Their last cells count as missing."
            )

    def _cells(self, text: str, first: int, blank: set[int]) -> Iterator[list[str]]:
        rows, width = rows_of(text.split("\n")[:-1], self.separator, first), len(self.names)
        return (
            cells[:width] + [""] * (width - len(cells)) for line, cells in rows if line not in blank
        )

    def _parse(
        self, found: set[int], decimal: str | None, text: str, is_ragged: bool = False
    ) -> tuple[Any, bool]:
        """(the rows, or None if a quote is open; whether some are too long). Other threads add to `found` too."""
        as_text = set(found)
        columns, sep = range(len(self.names)), delimiter(self.separator)
        marks = [
            m
            for word in self.options.missing_words
            for m in (word, word.upper(), word.replace("n", "N"))
        ]
        # A first row of our own: pandas does not check that one's length, and a word keeps 007 from becoming 7.
        content = (
            sep.join("x" if position in as_text else "0" for position in columns) + "\n" + text
        )
        kinds: Any = {
            "na_values": dict.fromkeys({*columns} - as_text, marks),
            "decimal": decimal or ".",
        }
        shape: Any = {"sep": sep, "names": columns, "usecols": columns if is_ragged else None}
        shape["skipinitialspace"] = sep == " " or (
            '"' in text and ' "' in text
        )  # it costs a fifth more
        try:
            frame = pd.read_csv(
                io.BytesIO(content.encode(errors="replace")), **kinds, **shape, **_AS_WRITTEN
            )[1:]
        except pd.errors.ParserError:
            return (None, True) if is_ragged else self._parse(found, decimal, text, True)
        # With the decimal mark in doubt, 1.300 must be judged as it is written.
        plain = "iuf" if decimal or "." not in text else "iu"
        numbers = {p: column for p, column in frame.items() if p not in as_text}
        if odd := {
            p
            for p, column in numbers.items()
            if column.dtype.kind not in plain or np.isinf(column).any()
        }:
            found |= odd
            return self._parse(found, decimal, text, is_ragged)
        texts = {
            p: pd.Categorical.from_codes(*pd.factorize(frame[p]), validate=False) for p in as_text
        }
        cells = {p: texts[p] if p in texts else numbers[p].to_numpy(float) for p in columns}
        return pd.DataFrame(cells, copy=False), is_ragged

    def _is_blank(self, line: int, cells: list[str]) -> bool:
        """Refuses a row that cannot be right, and lists one that is short."""
        width, place = len(self.names), f"{self.source} line {line}"
        if inner_lines := max(cells, key=len, default="").split("\n")[1:]:
            # A quoted cell may hold line breaks, but two stray quotes also make one, out of all the rows between them.
            last, counts = (
                line + len(inner_lines),
                {n.count(delimiter(self.separator)) for n in inner_lines[:-1] if n},
            )
            if len(inner_lines) > 2 and counts == {len(cells) - 1} != {0}:
                raise InputError(
                    f"{place} opens a quote that takes in every row down to line {last}"
                )
            self.notes.setdefault(
                "quoted", f"Lines {line} to {last} are one row: a quoted cell runs over them."
            )
        if (n_cells := len(trimmed(cells))) > width:
            fix = "Quote cells that hold the separator, or set sep= or skip_rows="
            raise InputError(
                f"{place} has {n_cells} cells, but the table has {width} columns. {fix}"
            )
        if n_cells and len(cells) < width:
            if self.separator == " ":
                raise InputError(
                    f"{place} has {n_cells} cells of {width}, and spaces cannot show which are missing"
                )
            self._short.append(line)
        return not n_cells and len(cells) < width > 1  # a row of empty cells is a row
