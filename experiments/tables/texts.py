"""A column as its distinct texts, so that each is parsed once."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from experiments.config.table_keys import UNCALCULATED
from experiments.tables.table import Table
from mlcore.errors import InputError

MOST_QUOTED = 60  # a message quotes at most this many characters of a cell

_TEXTS_CHECKED_FOR_NA = 300
_ABBREVIATION = re.compile("[A-Z]{2,4}")  # such as EU or APAC


class Texts(NamedTuple):
    table: Table
    position: int
    name: str
    distinct: np.ndarray  # in order of first appearance
    codes: np.ndarray  # each row's index in `distinct`; -1 where missing
    lines: pd.Index  # each row's line in the file

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Expand one value per distinct text into one per row, with NaN for a missing cell.

        (n_distinct, ...) becomes (n_rows, ...).
        """
        shape_of_one_value = values.shape[1:]
        missing = np.full((1, *shape_of_one_value), np.nan)
        values_then_missing = np.concatenate([values, missing])
        return values_then_missing[self.codes]  # the code -1 picks the NaN at the end

    @property
    def is_stored_number(self) -> np.ndarray:
        """For each distinct text, whether the file holds it as a number."""
        return self.table.are_stored_numbers(self.position, self.distinct)

    def error(self, index: int, problem: str) -> InputError:
        """An error that names the first cell that holds `distinct[index]`."""
        line = self.lines[first_true(self.codes == index)]
        return InputError(f"{self.table.source} line {line}, column {self.name!r}: {problem}")

    def note(self, subject: str, remark: str) -> None:
        """Add a note: the column's name, followed directly by `remark`.

        Only the column's first note on each `subject` is kept.
        """
        self.table.notes.setdefault(f"{subject} in {self.name}", f"Column {self.name!r}{remark}")


def read_texts(table: Table, cells: pd.Series) -> Texts:
    """The cleaned texts of a categorical column. `cells.name` is its position in `table`."""
    raw_codes = cells.array.codes
    used_codes = pd.unique(raw_codes)
    raw_texts = np.asarray(cells.array.categories, object)[used_codes]

    # Cleaning can make two texts the same, so they are numbered anew.
    missing_words = table.options.missing_words
    cleaned_texts = np.array([cleaned(text, missing_words) for text in raw_texts], object)
    cleaned_codes, distinct = pd.factorize(cleaned_texts)
    new_code_of = np.empty(len(cells.array.categories), np.int32)
    new_code_of[used_codes] = cleaned_codes

    position = cells.name
    name = table.names[position]
    codes = new_code_of[raw_codes]
    texts = Texts(table, position, name, distinct, codes, lines=cells.index)
    _refuse_uncalculated_formulas(texts)
    if "na" in missing_words and _has_na_among_abbreviations(raw_texts, distinct):
        texts.note("NA", ": NA is read as missing; not_missing=NA keeps it.")
    return texts


def cleaned(text: str, missing_words: set[str]) -> str | None:
    """The text in one standard spelling, or None if it marks a missing value."""
    # é is one character or two, depending on the program that saved the file.
    text = unicodedata.normalize("NFC", text.strip())
    lowered = text.lower()
    if lowered in missing_words:
        return None
    if lowered in ("true", "false"):  # spreadsheets write TRUE
        return text.capitalize()
    return text


def _refuse_uncalculated_formulas(texts: Texts) -> None:
    is_uncalculated = texts.distinct == UNCALCULATED
    if is_uncalculated.any():
        fix = "open and save the workbook in a spreadsheet program, or leave the column out"
        raise texts.error(first_true(is_uncalculated), f"a formula with no stored value; {fix}")


def _has_na_among_abbreviations(raw_texts: np.ndarray, distinct: np.ndarray) -> bool:
    """Whether the column has NA among abbreviations such as EU, where it may mean North America."""
    if "NA" not in raw_texts[:_TEXTS_CHECKED_FOR_NA]:
        return False
    return all(_ABBREVIATION.fullmatch(text) for text in distinct)


def first_true(flags: np.ndarray | pd.Series) -> int:
    """The index of the first flag that is set. At least one flag must be set."""
    return int(np.argmax(flags))
