"""A table as a linear model needs it: a column for each category, and no missing value."""

from typing import NamedTuple

import numpy as np

from experiments.config.advice import setting
from experiments.config.table_keys import MAX_BYTES, MAX_COLUMNS
from experiments.tables.columns import Column
from experiments.tables.dataset import Dataset
from mlcore.errors import InputError

BYTES_PER_VALUE = 8  # float64
MOST_EXPANDED_BYTES = 2 * MAX_BYTES  # MAX_BYTES is the limit for a table as it is read


class Expansion(NamedTuple):
    columns: list[Column]
    # (width,): each expanded column's mean in the training rows, which replaces missing values
    fills: np.ndarray

    @property
    def names(self) -> list[str]:
        """The expanded columns' names, such as `age` and `town=Bath`."""
        names = []
        for column in self.columns:
            if not column.categories:
                names.append(column.name)
                continue
            for category in column.categories:
                names.append(f"{column.name}={category}")
        return names

    def apply(self, X: np.ndarray) -> np.ndarray:
        """The expanded rows, (n_rows, width), with their missing values filled."""
        return one_hot(self.columns, X, self.fills)


def expanded_widths(columns: list[Column]) -> list[int]:
    """How many columns each column becomes: one for each category, or one for a number."""
    return [len(column.categories) if column.categories else 1 for column in columns]


def learn_expansion(data: Dataset, training_rows: np.ndarray) -> Expansion:
    """The expansion whose fills are the training rows' means, using any row weights."""
    refuse_too_many_categories(data)
    expanded = one_hot(data.columns, data.X[training_rows])
    is_present = ~np.isnan(expanded)
    weights = data.weights_of(training_rows)
    if weights is None:
        counts = np.count_nonzero(is_present, axis=0)
    else:
        expanded = expanded * weights[:, None]
        weight_of_present = is_present * weights[:, None]
        counts = weight_of_present.sum(axis=0)
    # A column with no value in these rows is filled with 0.
    divisors = np.where(counts == 0, 1, counts)
    means = np.nansum(expanded, axis=0) / divisors
    return Expansion(data.columns, means)


def refuse_too_many_categories(data: Dataset, is_sparse: bool = False) -> None:
    if not any(data.n_categories):
        return
    width = sum(expanded_widths(data.columns))
    dense_bytes = BYTES_PER_VALUE * width * len(data.y)
    needs_too_much_memory = not is_sparse and dense_bytes > MOST_EXPANDED_BYTES
    if width > MAX_COLUMNS or needs_too_much_memory:
        widest_position = int(np.argmax(data.n_categories))
        widest = data.names[widest_position]
        drop_setting = setting("drop", [*data.dropped, widest])
        raise InputError(
            f"a column for each category makes {width:,} columns, too many; set {drop_setting}"
        )


def one_hot(columns: list[Column], X: np.ndarray, fills: np.ndarray | None = None) -> np.ndarray:
    """The expanded rows, (n_rows, width).

    Where a value is missing, each column made from it holds its entry of `fills`, or else NaN.
    """
    if not any(column.categories for column in columns):
        if fills is None:
            return X
        return np.where(np.isnan(X), fills, X)
    widths = expanded_widths(columns)
    expanded = np.zeros((len(X), sum(widths)))
    start = 0
    for column, values, width in zip(columns, X.T, widths, strict=True):
        if column.categories:
            codes = np.nan_to_num(values).astype(int)  # a missing value's row is overwritten below
            expanded[np.arange(len(X)), start + codes] = 1
        else:
            expanded[:, start] = values
        own_columns = slice(start, start + width)
        fill = np.nan if fills is None else fills[own_columns]
        expanded[np.isnan(values), own_columns] = fill
        start += width
    return expanded
