"""The rows that `drop_rows` leaves out. Each item is COLUMN=VALUE, and is never evaluated."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from experiments.config.advice import setting
from experiments.config.names import counted, unknown
from experiments.config.table_keys import as_list
from experiments.tables.numbers import EXACT_BELOW, parse_numbers
from experiments.tables.table import Table
from experiments.tables.texts import cleaned
from mlcore.errors import InputError


class Condition(NamedTuple):
    """An item of `drop_rows`. It matches the rows that have `value` in one column."""

    position: int  # of the column
    value: str  # empty for a missing value


def advice_to_drop(table: Table, conditions: list[Condition]) -> str:
    """The `drop_rows` setting to suggest: its present items, plus these conditions."""
    items = as_list(table.options.drop_rows)
    items += [f"{table.names[position]}={value.strip()}" for position, value in conditions]
    distinct = list(dict.fromkeys(items))
    return setting("drop_rows", distinct if len(distinct) > 1 else distinct[0])


def rows_to_drop(table: Table, frame: pd.DataFrame, must_match: bool) -> np.ndarray:
    """For each row, whether `drop_rows` names it.

    With `must_match`, an item that names no column or no row is refused. That suits only the
    training table: a table to test or predict on may well lack the column or the rows.
    """
    is_dropped = np.zeros(len(frame), bool)
    for item in as_list(table.options.drop_rows):
        condition = _condition(table, item)
        if condition is None:
            if must_match:
                column_name, _, _ = item.partition("=")
                raise unknown("drop_rows column", column_name, table.names)
            continue
        matches = rows_matching(table, frame, condition)
        if must_match and not matches.any():
            name = table.names[condition.position]
            raise InputError(
                f"drop_rows: no row of {table.source} has {condition.value!r} in column {name!r}"
            )
        is_dropped |= matches
    return is_dropped


def account_for_dropped_rows(table: Table, n_dropped: int, n_rows: int) -> None:
    """Note how many of the table's rows were left out, or refuse if all were."""
    if n_dropped == 0:
        return
    if n_dropped == n_rows:
        raise InputError(f"drop_rows leaves out every row of {table.source}")
    table.notes["drop_rows"] = f"drop_rows left out {counted(n_dropped, 'row')}."


def rows_matching(table: Table, frame: pd.DataFrame, condition: Condition) -> np.ndarray:
    """For each row, whether its cell has the condition's value.

    In a numeric column, 1.0 matches 1.
    """
    missing_words = table.options.missing_words
    cells = frame[condition.position]
    value = cleaned(condition.value, missing_words)
    number = parse_numbers(np.array([condition.value], object), ".")[0]
    if cells.dtype == float:
        numbers = cells.to_numpy()
        matches = numbers == number
        if value is None:  # the condition asks for a missing value
            matches |= np.isnan(numbers)
        return matches

    texts = [cleaned(text, missing_words) for text in cells.cat.categories]
    category_matches = np.array([text == value for text in texts], bool)
    return category_matches[cells.array.codes]


def long_number_columns(table: Table) -> set[int]:
    """The positions of the columns in which `drop_rows` looks for a very long whole number.

    These columns must be read as text, since as floats several such numbers would be equal.
    """
    positions = set()
    for item in as_list(table.options.drop_rows):
        condition = _condition(table, item)
        if condition and condition.value.isdecimal() and float(condition.value) >= EXACT_BELOW:
            positions.add(condition.position)
    return positions


def _condition(table: Table, item: str) -> Condition | None:
    """The column and value of a COLUMN=VALUE item, or None if the table has no such column.

    The name and the value may contain "=" too, so each split is tried, longest name first.
    """
    parts = item.split("=")
    for n_name_parts in reversed(range(1, len(parts))):
        name = "=".join(parts[:n_name_parts]).strip()
        value = "=".join(parts[n_name_parts:]).strip()
        position = table.find([name])
        if position is not None:
            return Condition(position, value)
    return None
