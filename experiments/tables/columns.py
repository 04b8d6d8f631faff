"""Turning a column's cells into numbers, category codes or the parts of dates."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from experiments.config.names import listing
from experiments.tables.dates import date_parts, looks_like_date, parse_dates
from experiments.tables.number_columns import NumberReader, holds_numbers
from experiments.tables.numbers import EVIDENCE_CELLS, EXACT_BELOW, parse_cells, parse_numbers
from experiments.tables.table import Table
from experiments.tables.texts import MOST_QUOTED, Texts, first_true, read_texts

MOST_LISTED_CATEGORIES = 10
_TEXTS_CHECKED_FOR_DATES = 100  # so that a long column is judged quickly


@dataclass(frozen=True)
class Column:
    name: str
    categories: list[str] | None = None  # None for numbers
    aliases: list[str] = field(default_factory=list)  # other names that it goes by


class Decoder:
    """Decodes one table's columns, and notes its choices.

    A column comes as `cells`, a Series of floats or of categorical text. `cells.name` is the
    column's position in the table.

    `habits` say how a model's training table was written (its `Dataset.reading`). They decide the
    decimal mark, or the order of day and month, where this table leaves it in doubt.
    """

    def __init__(
        self,
        table: Table,
        categorical: Collection[int] = (),
        habits: Mapping[str, Any] | None = None,
    ) -> None:
        self.table = table
        self._habits = habits or {}
        self.numbers = NumberReader(table, categorical, self._habits)
        # For each column of dates, whether the day comes first. Later blocks of rows reuse this.
        self.day_first: dict[str, bool | None] = {}

    def decode(self, cells: pd.Series, as_categories: bool = False) -> tuple[Column, np.ndarray]:
        """The column and its values: numbers if it holds numbers, else category codes."""
        name = self.table.names[cells.name]
        if cells.dtype == float:
            return Column(name), self.numbers.with_missing_as_nan(cells.to_numpy())

        texts = read_texts(self.table, cells)
        if not as_categories:
            numbers = self.numbers.parse(texts)
            if holds_numbers(texts, numbers):
                extra_advice = ". If these are categories, name the column in categorical="
                return Column(name), self.numbers.by_row(texts, numbers, extra_advice)

        _note_look_alikes(texts)
        _note_dates(texts)
        categories = sorted(texts.distinct)
        code_of = {category: code for code, category in enumerate(categories)}
        codes = np.array([code_of[text] for text in texts.distinct], float)
        return Column(name, categories), texts.by_row(codes)

    def decode_as(self, cells: pd.Series, column: Column) -> np.ndarray:
        """Each row's number or category code, for cells that `column` already describes."""
        if cells.dtype == float:
            return self.numbers.with_missing_as_nan(cells.to_numpy())
        texts = read_texts(self.table, cells)
        if column.categories is None:
            return self.numbers.by_row(texts, self.numbers.parse(texts))
        return self._category_codes(texts, column.categories)

    def decode_dates(self, cells: pd.Series) -> np.ndarray:
        """The parts of each row's date, as (n_rows, len(DATE_PARTS))."""
        texts = read_texts(self.table, cells)
        day_first = self.table.options.day_first
        if day_first is None:
            day_first = self.day_first.get(texts.name)

        if day_first is None:
            dates, day_first = self._dates_of_unknown_order(texts)
        else:
            dates = parse_dates(texts.distinct, day_first)
            _refuse_non_dates(texts, dates)
        self.day_first[texts.name] = day_first
        return texts.by_row(date_parts(dates))

    def match(self, texts: Texts, categories: list[str]) -> np.ndarray:
        """Each distinct text's index in `categories`, or NaN.

        A number also matches another spelling of itself: "1.0" matches the category "1".
        """
        known = np.array(categories, object)
        codes = pd.Index(known).get_indexer(texts.distinct).astype(float)
        is_new = codes < 0  # `get_indexer` gives -1 for a text that it does not find
        if is_new.any():
            decimal = self.numbers.table_decimal or "."
            is_stored_number = texts.is_stored_number[is_new]
            new_numbers = parse_cells(texts.distinct[is_new], decimal, is_stored_number)
            code_by_number = _codes_by_number(known)
            codes[is_new] = code_by_number.reindex(new_numbers)  # NaN for an unknown number
        return codes

    def _category_codes(self, texts: Texts, categories: list[str]) -> np.ndarray:
        codes = self.match(texts, categories)
        unseen = sorted(texts.distinct[np.isnan(codes)])
        if unseen:
            listed = listing(unseen, MOST_LISTED_CATEGORIES)
            texts.note("unseen", f": not seen in training, so read as missing: {listed}")
        return texts.by_row(codes)

    def _dates_of_unknown_order(self, texts: Texts) -> tuple[pd.Series, bool | None]:
        """Each distinct text's date, and whether the day comes first.

        The latter may be None if day-first and month-first give the same dates.
        """
        day_first_dates = parse_dates(texts.distinct, day_first=True)
        month_first_dates = parse_dates(texts.distinct, day_first=False)
        both_fit = day_first_dates.notna().all() and month_first_dates.notna().all()
        if both_fit:
            orders_in_training = self._habits.get("dates", {})
            day_first = orders_in_training.get(texts.name)
        else:
            # Take the order in which more of the texts are dates.
            day_first = bool(day_first_dates.count() >= month_first_dates.count())

        if day_first is None:
            _refuse_ambiguous_dates(texts, is_ambiguous=day_first_dates != month_first_dates)
        dates = day_first_dates if day_first else month_first_dates
        _refuse_non_dates(texts, dates)
        return dates, day_first


def _codes_by_number(categories: np.ndarray) -> pd.Series:
    """The code of each category that is a number, indexed by that number.

    Categories that spell the same number, such as 1 and 1.0, are left out.
    """
    numbers = pd.Index(parse_numbers(categories, "."))
    codes = pd.Series(range(len(categories)), index=numbers)
    is_exact = np.abs(numbers) < EXACT_BELOW  # larger whole numbers can round to the same float
    is_unique_number = is_exact & ~numbers.duplicated(keep=False)
    return codes[is_unique_number]


def _note_look_alikes(texts: Texts) -> None:
    """Note texts such as Yes and yes. They stay separate categories, since case can matter."""
    first_spellings: dict[str, str] = {}
    for text in texts.distinct[:EVIDENCE_CELLS]:
        simplified = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
        first = first_spellings.setdefault(simplified, text)
        if first != text:
            remark = f" has both {first!r} and {text!r}; they count as different."
            texts.note("look-alikes", remark)


def _note_dates(texts: Texts) -> None:
    first_texts = texts.distinct[:_TEXTS_CHECKED_FOR_DATES]
    if len(first_texts) > 0 and all(looks_like_date(text) for text in first_texts):
        texts.note("dates", f" holds dates; dates={texts.name!r} turns them into features.")


def _refuse_non_dates(texts: Texts, dates: pd.Series) -> None:
    if dates.isna().any():
        index = first_true(dates.isna())
        text = texts.distinct[index][:MOST_QUOTED]
        raise texts.error(index, f"{text!r} is not a date like the others")


def _refuse_ambiguous_dates(texts: Texts, is_ambiguous: pd.Series) -> None:
    if is_ambiguous.any():
        index = first_true(is_ambiguous)
        date = texts.distinct[index]
        fix = "set day_first=True or day_first=False"
        raise texts.error(index, f"{date} may be day-first or month-first; {fix}")
