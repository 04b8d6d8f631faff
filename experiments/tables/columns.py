"""Turning a column of text into numbers, or into category codes."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.config.names import listing
from experiments.config.table_keys import MISSING_WORDS, UNCALCULATED
from experiments.tables import numbers as written
from experiments.tables.dates import date_parts, looks_like_date, parse_dates
from experiments.tables.table import Table
from mlcore.errors import InputError


@dataclass(frozen=True)
class Column:
    name: str
    categories: list[str] | None = None  # None for numbers
    aliases: list[str] = field(default_factory=list)  # other names that it goes by


class Texts(NamedTuple):
    """A column as its distinct texts, so that each is parsed once."""

    name: str
    distinct: np.ndarray  # in order of first appearance
    codes: np.ndarray  # each row's position in `distinct`; -1 where missing
    lines: pd.Index


class Decoder:
    """Decodes one table's columns, and notes its choices. `habits` are the `reading` of a model's training table."""

    def __init__(
        self, table: Table, categorical: Collection[int] = (), habits: Mapping[str, Any] = {}
    ) -> None:
        self.table, self._habits, self._missing = table, habits, table.options.missing_words
        columns = (
            [cell.strip() for cell in cells] for cells in zip_longest(*table.sample, fillvalue="")
        )
        telling = (
            c for p, c in enumerate(columns) if p not in categorical and not written.are_choices(c)
        )
        self._marks = {
            mark
            for cells in telling
            if (mark := written.decimal_evidence(written.without_sign(cells)[0])[0])
        }
        self.decimal = table.options.decimal or (
            min(self._marks) if len(self._marks) == 1 else None
        )
        # What each column turned out to use, which holds for its later blocks too.
        self.decimals: dict[str, str] = {}
        self.day_first: dict[str, bool | None] = {}

    def decode(self, cells: pd.Series, as_categories: bool = False) -> tuple[Column, np.ndarray]:
        """Numbers if the column holds numbers, else categories."""
        column = Column(self.table.names[cells.name])
        if cells.dtype == float:
            return column, self.decode_as(cells, column)
        texts = self.texts(cells)
        if not as_categories and self._holds_numbers(texts, numbers := self._parse(texts)):
            return column, self._checked(
                texts, numbers, ". If these are categories, name the column in categorical="
            )
        first: dict[str, str] = {}
        for text in texts.distinct[
            : written.EVIDENCE_CELLS
        ]:  # look-alikes stay apart: case can matter, as in codes
            if (
                other := first.setdefault(
                    unicodedata.normalize("NFKC", text).casefold().rstrip("."), text
                )
            ) != text:
                self._note(texts, f" has both {other!r} and {text!r}; they count as different.")
        if len(texts.distinct) and all(map(looks_like_date, texts.distinct[:100])):
            self._note(texts, f" holds dates; dates={texts.name!r} turns them into features.")
        column = Column(texts.name, sorted(texts.distinct))
        return column, self._codes(texts, column)

    def decode_as(self, cells: pd.Series, column: Column) -> np.ndarray:
        """The values of a column whose kind is known."""
        if cells.dtype == float:
            return self._without_marks(cells.to_numpy())
        texts = self.texts(cells)
        return (
            self._checked(texts, self._parse(texts), "")
            if column.categories is None
            else self._codes(texts, column)
        )

    def decode_dates(self, cells: pd.Series) -> np.ndarray:
        """(n_rows, len(PARTS))"""
        texts, given = self.texts(cells), self.table.options.day_first
        known = self.day_first.get(texts.name) if given is None else given
        orders = [True, False] if known is None else [known]
        readings = {order: parse_dates(texts.distinct, order) for order in orders}
        order: Any = min(orders, key=lambda order: readings[order].isna().sum())
        for bad in np.flatnonzero(readings[order].isna())[:1]:
            raise InputError(
                f"{self.place(texts, bad)}: {texts.distinct[bad][:60]!r} is not a date like the others"
            )
        if known is None and readings[False].notna().all() and readings[True].notna().all():
            order = self._habits.get("dates", {}).get(texts.name)
            for doubtful in np.flatnonzero(readings[True] != readings[False])[: order is None]:
                date, fix = texts.distinct[doubtful], "set day_first=True or day_first=False"
                raise InputError(
                    f"{self.place(texts, doubtful)}: {date} may be day-first or month-first; {fix}"
                )
        self.day_first[texts.name] = order
        return np.vstack(
            [parts := date_parts(readings[bool(order)]), np.full(parts.shape[1], np.nan)]
        )[texts.codes]

    def texts(self, cells: pd.Series) -> Texts:
        codes, used = cells.array.codes, pd.unique(cells.array.codes)
        raw, recoded = (
            cells.array.categories.to_numpy(object)[used],
            np.empty(len(cells.array.categories), np.int32),
        )
        recoded[used], distinct = pd.factorize(
            np.array([self._cleaned(text) for text in raw], object)
        )
        texts = Texts(self.table.names[cells.name], distinct, recoded[codes], cells.index)
        for bad in np.flatnonzero(distinct == UNCALCULATED)[:1]:
            fix = "open and save the workbook in a spreadsheet program, or leave the column out"
            raise InputError(f"{self.place(texts, bad)}: a formula with no stored value; {fix}")
        if (
            "NA" in raw[:300]
            and "na" in self._missing
            and all(re.fullmatch("[A-Z]{2,4}", t) for t in distinct)
        ):
            self._note(texts, ": NA is read as missing; not_missing=NA keeps it.")
        return texts

    def _without_marks(self, numbers: np.ndarray) -> np.ndarray:
        """`missing=[-999]` also takes -999.0."""
        marks = written.parse_numbers(
            np.array(sorted(self._missing - {*MISSING_WORDS}), object), "."
        )
        return np.where(np.isin(numbers, marks), np.nan, numbers) if len(marks) else numbers

    def _note(self, texts: Texts, words: str) -> None:
        self.table.notes.setdefault(f"{texts.name}{words[:8]}", f"Column {texts.name!r}{words}")

    def _cleaned(self, text: str) -> str | None:
        text = unicodedata.normalize(
            "NFC", text.strip()
        )  # é is one character or two, by the program that saved it
        lowered = text.lower()
        if lowered in self._missing:
            return None
        return (
            text.capitalize() if lowered in ("true", "false") else text
        )  # spreadsheets write TRUE

    def match(self, texts: Texts, categories: list[str] | None) -> np.ndarray:
        """Each distinct text's position among `categories`, or NaN. A number may be spelt otherwise, as 1.0 for 1."""
        known = np.array(categories, object)
        codes = pd.Index(known).get_indexer(texts.distinct).astype(float)
        if (is_new := codes < 0).any():
            numbers = pd.Series(range(len(known)), written.parse_numbers(known, "."))
            numbers = numbers[numbers.index.notna() & ~numbers.index.duplicated(keep=False)]
            codes[is_new] = numbers.reindex(
                written.parse_numbers(texts.distinct[is_new], self.decimal or ".")
            )
        return codes

    def _codes(self, texts: Texts, column: Column) -> np.ndarray:
        codes = self.match(texts, column.categories)
        if unseen := sorted(texts.distinct[np.isnan(codes)]):
            self._note(texts, f": not seen in training, so read as missing: {listing(unseen, 10)}")
        return np.append(codes, np.nan)[texts.codes]

    def _parse(self, texts: Texts) -> np.ndarray:
        bare, sign = written.without_sign(texts.distinct)
        own, ambiguous = written.decimal_evidence(bare)
        decimal = self.table.options.decimal or self.decimals.get(texts.name) or own
        if (
            ambiguous
            and not decimal
            and not (decimal := self._likely_decimal(bare, ambiguous, sign))
        ):
            place = self.place(texts, list(bare).index(ambiguous))
            raise InputError(
                f"{place}: the mark in {ambiguous} may be for decimals or thousands; set decimal=. or ,"
            )
        numbers = written.parse_numbers(bare, decimal or ".")
        if decimal and np.isfinite(numbers).mean() > 0.5:
            self.decimals[texts.name] = decimal
        if sign == "%" and np.isfinite(numbers).mean() > 0.5:
            self._note(texts, " holds percentages, so 12% is read as 0.12.")
        return (
            np.array([float(f"{number / 100:.15g}") for number in numbers])
            if sign == "%"
            else numbers
        )

    def _likely_decimal(self, texts: np.ndarray, ambiguous: str, sign: str | None) -> str | None:
        """For a column that does not settle it: by the other columns, the model's table, or what is usual."""
        separator, is_grouped = self.table.separator, written.looks_grouped(texts)
        if self._marks:  # commas elsewhere are no proof that 8.125 is thousands
            is_doubtful = (
                self.decimal == "," and "." in ambiguous and not is_grouped and separator != ";"
            )
            return None if is_doubtful else self.decimal
        if habit := self._habits.get("usual_decimal"):
            is_foreign = separator != self._habits.get("separator") and separator + habit in (
                ";.",
                ",,",
            )
            return None if is_foreign and len(self.table.names) > 1 else habit
        return (
            "."
            if sign in ("$", "£") or ("." in ambiguous and separator != ";" and not is_grouped)
            else None
        )

    def _holds_numbers(self, texts: Texts, numbers: np.ndarray) -> bool:
        """Yes also for numbers with a few stray words, which must be reported, not made into categories."""
        is_word = np.isnan(numbers)
        if not is_word.any() or written.are_measurements(texts.distinct):
            return True
        is_word[is_word] = [
            not written.is_meant_as_number(text) for text in texts.distinct[is_word]
        ]
        share = 0 if is_word.all() else 1 - is_word[texts.codes[texts.codes >= 0]].mean()
        if share >= 0.9 or (is_word.sum() <= 3 and (share >= 0.5 or (~is_word).sum() > 10)):
            return True
        if share > 0:
            self._note(texts, f" is read as text, though {share:.0%} of its cells are numbers.")
        return False

    def _checked(self, texts: Texts, numbers: np.ndarray, other_fix: str) -> np.ndarray:
        for bad in np.flatnonzero(~np.isfinite(numbers))[:1]:
            text = texts.distinct[bad][:60]
            cause = "an infinite value" if np.isinf(numbers[bad]) else "not a plain number"
            fix = f"Correct it or delete its line. If it marks a missing value, set missing=[{text!r}]"
            if written.is_meant_as_number(text) or np.isnan(numbers).all():
                fix = "Save the column's numbers without units, and with one same sign or none"
            raise InputError(f"{self.place(texts, bad)}: {text!r} is {cause}.\n{fix}{other_fix}")
        return np.append(self._without_marks(numbers), np.nan)[texts.codes]

    def place(self, texts: Texts, distinct: int) -> str:
        return f"{self.table.source} line {texts.lines[np.argmax(texts.codes == distinct)]}, column {texts.name!r}"
