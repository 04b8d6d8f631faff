"""Reading a column of text as numbers: whether it holds any, and with which decimal mark.

A "sign" is a currency or percent sign, and "bare" texts have had it removed. `habits` say how a
model's training table was written; they are empty while that table itself is read. The "sample" is
the table's first rows.
"""

from collections.abc import Collection, Mapping
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from experiments.config.advice import setting
from experiments.config.table_keys import MISSING_WORDS, as_list
from experiments.tables.dropped_rows import Condition, advice_to_drop
from experiments.tables.numbers import (
    are_checkbox_lists,
    are_measurements,
    are_words,
    decimal_evidence,
    is_meant_as_number,
    looks_grouped,
    parse_cells,
    parse_numbers,
    possible_decimals,
    without_currency_or_percent,
)
from experiments.tables.table import Table, text_positions
from experiments.tables.text_parser import WIDE_COLUMNS
from experiments.tables.texts import MOST_QUOTED, Texts, first_true
from experiments.tables.total_words import names_a_total
from mlcore.errors import InputError

# A column with some words still counts as numeric in two cases:
# - nearly all its cells are numbers;
# - it has few distinct words, and either many distinct numbers or a number in at least half of its
#   cells.
_NEARLY_ALL = 0.9
_HALF = 0.5
_FEW_WORDS = 3
_FEW_NUMBERS = 10

# Pairs of a separator and a decimal mark that seldom go together.
_UNUSUAL_PAIRS = ((";", "."), (",", ","))
_CURRENCIES_WITH_DECIMAL_POINT = ("$", "£")


class NumberReader:
    """Parses one table's numbers, and remembers the decimal mark that each column has."""

    def __init__(
        self, table: Table, categorical: Collection[int], habits: Mapping[str, Any]
    ) -> None:
        self._table = table
        self._categorical = categorical
        self._habits = habits
        self._block = pd.DataFrame()  # the rows that are being decoded
        self._block_decimals: set[str] | None = None  # found only when they are needed
        self._sample_decimals = _decimals_in_sample(table, categorical)

        self.table_decimal = table.options.decimal  # None if it is in doubt
        if self.table_decimal is None and len(self._sample_decimals) == 1:
            (self.table_decimal,) = self._sample_decimals
        has_no_evidence = self.table_decimal is None and not self._sample_decimals
        was_trained_with_commas = habits.get("usual_decimal") == ","
        if has_no_evidence and not was_trained_with_commas and _has_points_throughout(table):
            self.table_decimal = "."  # settling this now saves judging millions of cells as text
        # Each column's decimal mark, by name, once it is found. Later blocks of rows reuse it.
        self.column_decimals: dict[str, str] = {}

    def start_block(self, frame: pd.DataFrame) -> None:
        """Keep these rows, to be searched for the decimal mark if nothing else settles it."""
        self._block = frame
        self._block_decimals = None

    def parse(self, texts: Texts) -> np.ndarray:
        """The number that each distinct text stands for, or NaN."""
        bare, sign = without_currency_or_percent(texts.distinct)
        is_stored = texts.is_stored_number
        # A cell that the file holds as a number says nothing about how the texts are written.
        bare_without_stored = np.where(is_stored, "", bare)
        decimal = self._decimal_of(texts, bare_without_stored, sign)
        numbers = parse_cells(bare, decimal or ".", is_stored)
        if not decimal and is_stored.any():
            decimal = "."
        if decimal and _are_mostly_finite(numbers):
            self.column_decimals[texts.name] = decimal
        if sign != "%":
            return numbers

        if _are_mostly_finite(numbers):
            texts.note("percentages", " holds percentages, so 12% is read as 0.12.")
        # Rounding to 15 digits takes off the division's error, so that 12.3% is the same as 0.123.
        return np.array([float(f"{number / 100:.15g}") for number in numbers])

    def by_row(self, texts: Texts, numbers: np.ndarray, other_fix: str = "") -> np.ndarray:
        """Each row's value, from the result of `parse`. A text that is no number is refused.

        `other_fix` is further advice, which is appended to the error's message.
        """
        if not np.isfinite(numbers).all():
            raise _not_a_number(texts, numbers, other_fix)
        return texts.by_row(self.with_missing_as_nan(numbers))

    def parse_leniently(self, cells: pd.Series) -> np.ndarray:
        """Each row's number or NaN, by the decimal marks found so far. Gives no error or note."""
        if cells.dtype == float:
            return self.with_missing_as_nan(cells.to_numpy())
        texts = np.array([text.strip() for text in cells.cat.categories.tolist()], object)
        bare, _ = without_currency_or_percent(texts)
        position = cells.name
        decimal = self.column_decimals.get(self._table.names[position], ".")
        is_stored = self._table.are_stored_numbers(position, texts)
        numbers = self.with_missing_as_nan(parse_cells(bare, decimal, is_stored))
        return numbers[cells.array.codes]

    def with_missing_as_nan(self, numbers: np.ndarray) -> np.ndarray:
        """The numbers, with NaN for those declared missing: `missing=[-999]` makes -999.0 NaN."""
        users_words = sorted(self._table.options.missing_words - set(MISSING_WORDS))
        if not users_words:
            return numbers
        missing_numbers = parse_numbers(np.array(users_words, object), ".")
        return np.where(np.isin(numbers, missing_numbers), np.nan, numbers)

    def _decimal_of(self, texts: Texts, bare: np.ndarray, sign: str | None) -> str | None:
        """The column's decimal mark, or None if no cell needs one."""
        evidence = decimal_evidence(bare)
        known = self._table.options.decimal or self.column_decimals.get(texts.name)
        if known:
            return known
        if evidence.mark:
            return evidence.mark
        ambiguous = evidence.ambiguous  # a cell, such as 1.300, that can be read with either mark
        if not ambiguous:
            return None

        decimal = self._likely_decimal(bare, ambiguous, sign)
        if not decimal and not self._sample_decimals:
            decimal = self._decimal_in_block()
        if not decimal:
            doubt = f"the mark in {ambiguous} may be for decimals or thousands"
            index = first_true(bare == ambiguous)
            raise texts.error(index, f"{doubt}; set decimal=. or ,")
        return decimal

    def _likely_decimal(self, bare: np.ndarray, ambiguous: str, sign: str | None) -> str | None:
        """The decimal mark for a column whose cells fit both marks, or None if still in doubt.

        The other columns decide. If they show no mark, the model's training table decides. If that
        shows none either, "." is assumed in two cases: for amounts in $ or £, and for cells such as
        8.125 when nothing suggests that the point groups thousands.
        """
        is_grouped = looks_grouped(bare)
        has_semicolons = self._table.separator == ";"  # usual where decimals have commas
        suggests_point = "." in ambiguous and not is_grouped and not has_semicolons
        other_columns_have_marks = bool(self._sample_decimals)
        if other_columns_have_marks:
            if self.table_decimal == "," and suggests_point:
                return None  # commas elsewhere are no proof that 8.125 means 8125
            return self.table_decimal

        habit = self._habits.get("usual_decimal")
        if habit:
            return None if self._separator_contradicts(habit) else habit
        if suggests_point or sign in _CURRENCIES_WITH_DECIMAL_POINT:
            return "."
        return None

    def _decimal_in_block(self) -> str | None:
        """The decimal mark in the current block of rows, if all columns that show one agree."""
        if self._block_decimals is None:
            self._block_decimals = _decimals_in_block(self._block, self._categorical)
        if len(self._block_decimals) != 1:
            return None
        (decimal,) = self._block_decimals
        return decimal

    def _separator_contradicts(self, habit: str) -> bool:
        """Whether this table has a new separator that speaks against the training table's mark."""
        separator = self._table.separator
        has_one_column = len(self._table.names) <= 1
        if has_one_column or separator == self._habits.get("separator"):
            return False
        return (separator, habit) in _UNUSUAL_PAIRS


def holds_numbers(texts: Texts, numbers: np.ndarray) -> bool:
    """Whether the column is numeric, given the result of `NumberReader.parse`.

    A column of numbers with a few stray words counts as numeric, so that the words are reported as
    errors instead of turning the whole column into categories.
    """
    is_unparsed = np.isnan(numbers)
    if not is_unparsed.any() or are_measurements(texts.distinct):
        return True
    is_word = np.zeros(len(numbers), bool)
    is_word[is_unparsed] = are_words(texts.distinct[is_unparsed])
    if is_word.all():
        return False

    present_codes = texts.codes[texts.codes >= 0]  # a missing cell has a negative code
    number_share = 1 - is_word[present_codes].mean()
    if number_share >= _NEARLY_ALL:
        return True
    has_few_words = np.count_nonzero(is_word) <= _FEW_WORDS
    has_many_numbers = np.count_nonzero(~is_word) > _FEW_NUMBERS
    if has_few_words and (number_share >= _HALF or has_many_numbers):
        return True
    texts.note("numbers", f" is read as text, though {number_share:.0%} of its cells are numbers.")
    return False


def _decimals_in_sample(table: Table, categorical: Collection[int]) -> set[str]:
    """The decimal marks that the sample shows. A cell that fits both marks shows neither."""
    marks: set[str] = set()
    for position, column in enumerate(zip_longest(*table.sample, fillvalue="")):
        if position in categorical:
            continue
        if possible_decimals(column).issubset(marks):
            continue  # this column can add no new mark
        cells = [cell.strip() for cell in column]
        if are_checkbox_lists(cells):
            continue  # in a list of ticked boxes, such as "1,3", the comma is no decimal mark
        bare, _ = without_currency_or_percent(cells)
        mark = decimal_evidence(bare).mark
        if mark:
            marks.add(mark)
    return marks


def _has_points_throughout(table: Table) -> bool:
    """Whether very many columns have a "." in the sample, and none seems to group thousands."""
    if table.separator == ";" or len(table.names) < WIDE_COLUMNS:
        return False
    n_with_points = 0
    for column in zip_longest(*table.sample, fillvalue=""):
        if "." not in "".join(column):
            continue
        if looks_grouped([cell.strip() for cell in column]):
            return False
        n_with_points += 1
    return n_with_points >= WIDE_COLUMNS


def _decimals_in_block(frame: pd.DataFrame, categorical: Collection[int]) -> set[str]:
    """The decimal marks that these rows show. Columns that are mostly words do not count."""
    marks = set()
    for position in set(text_positions(frame)).difference(categorical):
        cells = [cell.strip() for cell in frame[position].cat.categories]
        if are_checkbox_lists(cells):
            continue
        word_share = np.mean(are_words(cells))
        if word_share > _HALF:
            continue
        bare, _ = without_currency_or_percent(cells)
        mark = decimal_evidence(bare, most_cells=None).mark
        if mark:
            marks.add(mark)
    return marks


def _are_mostly_finite(numbers: np.ndarray) -> bool:
    return bool(np.isfinite(numbers).mean() > _HALF)


def _not_a_number(texts: Texts, numbers: np.ndarray, other_fix: str) -> InputError:
    """The error for the first text that is not a finite number."""
    index = first_true(~np.isfinite(numbers))
    text = texts.distinct[index][:MOST_QUOTED]
    cause = "an infinite value" if np.isinf(numbers[index]) else "not a plain number"
    no_text_is_plain = np.isnan(numbers).all()  # as when every number has a unit
    if is_meant_as_number(text) or no_text_is_plain:
        fix = (
            "Save the column's numbers without units, and with the same currency or % sign, or none"
        )
    elif names_a_total(text):
        condition = Condition(texts.position, texts.distinct[index])
        fix = f"If its rows are totals, set {advice_to_drop(texts.table, [condition])}"
    else:
        missing = setting("missing", [*as_list(texts.table.options.missing), text])
        fix = f"Correct it or delete its line. If it marks a missing value, set {missing}"
    return texts.error(index, f"{text!r} is {cause}.\n{fix}{other_fix}")
