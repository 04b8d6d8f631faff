"""A table as a linear model needs it: a column for each category, and no missing value."""

from typing import NamedTuple

import numpy as np

from experiments.config.table_keys import MAX_BYTES, MAX_COLUMNS
from experiments.tables.columns import Column
from experiments.tables.dataset import Dataset
from mlcore.errors import InputError


class Expansion(NamedTuple):
    columns: list[Column]
    fills: np.ndarray  # for each new column, its mean in the training rows

    @property
    def names(self) -> list[str]:
        return [
            f"{c.name}={value}" if value else c.name
            for c in self.columns
            for value in c.categories or [""]
        ]

    def apply(self, X: np.ndarray) -> np.ndarray:
        expanded = one_hot(self.columns, X)
        return np.where(np.isnan(expanded), self.fills, expanded)


def learn_expansion(data: Dataset, training_rows: np.ndarray) -> Expansion:
    width = sum(n or 1 for n in data.n_categories)
    if any(data.n_categories) and (width > MAX_COLUMNS or 8 * width * len(data.y) > 2 * MAX_BYTES):
        widest = data.names[int(np.argmax(data.n_categories))]
        raise InputError(
            f"a column for each category makes {width:,} columns, too many; set drop=[{widest!r}]"
        )
    expanded = one_hot(data.columns, data.X[training_rows])
    counted = ~np.isnan(expanded)
    if (weights := data.weights_of(training_rows)) is not None:
        expanded, counted = expanded * weights[:, None], counted * weights[:, None]
    counts = counted.sum(axis=0)
    return Expansion(data.columns, np.nansum(expanded, axis=0) / np.where(counts, counts, 1))


def one_hot(columns: list[Column], X: np.ndarray) -> np.ndarray:
    """A missing category is NaN in all of its columns."""
    sizes = [len(column.categories or ()) for column in columns]
    if not any(sizes):
        return X
    widths = np.maximum(sizes, 1)
    expanded = np.zeros((len(X), widths.sum()))
    for values, size, start in zip(X.T, sizes, widths.cumsum() - widths, strict=True):
        if size:
            expanded[np.arange(len(X)), start + np.nan_to_num(values).astype(int)] = 1
            expanded[np.isnan(values), start : start + size] = np.nan
        else:
            expanded[:, start] = values
    return expanded
