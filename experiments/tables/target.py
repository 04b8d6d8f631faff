"""The column to predict, and the task that it sets."""

import re
from typing import Any

import numpy as np
import pandas as pd

from experiments.config.advice import setting
from experiments.config.names import listing
from experiments.config.table_keys import MAX_CLASSES, as_list
from experiments.tables.columns import Column
from experiments.tables.numbers import are_words, is_simple_number
from experiments.tables.table import Table
from experiments.tables.texts import first_true, read_texts
from mlcore.errors import InputError

# Whole numbers with more distinct values than this are a regression target.
MOST_NUMERIC_CLASSES = 20

_MOST_LISTED_NUMBERS = 8  # enough to show that a header is a row of data
_LEADING_ZERO = " *0[0-9]"  # as in 007

# A "mark" is a text that stands for a missing value, such as ":" or "n.d.". A label with three
# letters in a row, or with a digit, is taken for a class and never for a mark.
_WORD_OR_DIGIT = re.compile(r"[^\W\d_]{3}|\d")
_MOST_MARKS = 5


def find_target(table: Table, target: str | int | None) -> int:
    """The position of the column to predict."""
    if target is None:
        raise InputError(f"set target= to the column to predict: {listing(table.names)}")
    if _header_looks_like_data(table) and table.find([str(target)]) is None:
        names = listing(table.names, most=_MOST_LISTED_NUMBERS)
        raise InputError(
            f"the first row of {table.source} holds numbers, not names: {names}.\n"
            "If it has no header, set header=False, and target= to a position (-1 is the last)"
        )
    return table.position(target, "target")


def _header_looks_like_data(table: Table) -> bool:
    numbers = [name for name in table.names if is_simple_number(name)]
    return table.options.header and len(numbers) > len(table.names) / 2


def marks_among_numbers(labels: list[str]) -> list[str]:
    """The labels that seem to mark a missing value, if all the others are numbers."""
    marks = [label for label, is_word in zip(labels, are_words(labels), strict=True) if is_word]
    n_numbers = len(labels) - len(marks)
    # Among only a few numbers, two or more marks are probably classes, like J, Q and K in cards.
    most_marks = _MOST_MARKS if n_numbers > MOST_NUMERIC_CLASSES else 1
    if n_numbers < 2 or len(marks) > most_marks:
        return []
    if any(_WORD_OR_DIGIT.search(mark) for mark in marks):
        return []
    return marks


def refuse_marks_as_classes(table: Table, column: Column, cells: pd.Series) -> None:
    """Refuse a target that was read as text only because it has marks among its numbers."""
    marks = marks_among_numbers(column.categories or [])
    if not marks:
        return
    texts = read_texts(table, cells)
    missing_setting = setting("missing", [*as_list(table.options.missing), *marks])
    problem = (
        f"the target holds numbers, except for {listing([repr(mark) for mark in marks])}.\n"
        f"If that marks a missing value, set {missing_setting}. "
        "If it is a class, set task=classification"
    )
    is_mark = np.isin(texts.distinct, marks)
    raise texts.error(first_true(is_mark), problem)


def target_for_task(
    table: Table, column: Column, cells: pd.Series, y: np.ndarray, task: str
) -> tuple[np.ndarray, list[Any] | None]:
    """The target's values and its labels.

    For classification, each value is an index in the labels. For regression, the values are those
    of `y`, and the labels are None.
    """
    y = y + 0.0  # turns -0.0 into 0.0
    distinct = np.unique(y)
    is_whole = bool((distinct == distinct.round()).all())
    labels = _labels(column, distinct, is_whole)
    if len(labels) < 2:
        found = f"only one class or value, {labels[0]!r}" if labels else "no values"
        raise InputError(
            f"the target {column.name!r} in {table.source} has {found}; it needs at least two"
        )

    if task == "auto":
        task = _likely_task(column, n_distinct=len(labels), n_rows=len(y), is_whole=is_whole)
        held = f"{len(labels):,} different {_kind_of_values(column, is_whole)}"
        table.notes["task"] = f"Chose task={task}: {column.name} holds {held}."
    if task == "regression":
        if column.categories:
            raise InputError(
                f"regression needs numbers, but the target {column.name!r} holds text: "
                f"{labels[0]!r}"
            )
        return y, None

    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"the target {column.name!r} has {len(labels):,} classes; the limit is {MAX_CLASSES:,}"
        )
    if not column.categories and _has_leading_zeros(cells):
        labels = _labels_as_written(cells, y)
    class_of_row = distinct.searchsorted(y)
    return class_of_row, labels


def _labels(column: Column, distinct: np.ndarray, is_whole: bool) -> list[Any]:
    if column.categories:
        return column.categories
    if is_whole:
        return [int(value) for value in distinct.tolist()]
    return distinct.tolist()


def _likely_task(column: Column, n_distinct: int, n_rows: int, is_whole: bool) -> str:
    if column.categories or n_distinct == 2:
        return "classification"
    values_repeat = n_distinct <= n_rows / 2  # each value is seen at least twice, on average
    if is_whole and values_repeat and n_distinct <= MOST_NUMERIC_CLASSES:
        return "classification"
    return "regression"


def _kind_of_values(column: Column, is_whole: bool) -> str:
    if column.categories:
        return "texts"
    return "whole numbers" if is_whole else "numbers"


def _has_leading_zeros(cells: pd.Series) -> bool:
    if cells.dtype == float:
        return False
    return bool(cells.cat.categories.str.match(_LEADING_ZERO).any())


def _labels_as_written(cells: pd.Series, y: np.ndarray) -> list[str]:
    """Each class as its first row spells it."""
    _, first_rows = np.unique(y, return_index=True)
    return [text.strip() for text in cells.iloc[first_rows]]
