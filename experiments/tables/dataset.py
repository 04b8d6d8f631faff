"""A table that is ready to learn from."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from experiments.config.names import counted
from experiments.store.fields import Caution
from experiments.tables.columns import Column


@dataclass(frozen=True, eq=False)
class Dataset:
    source: str
    columns: list[Column]
    X: np.ndarray  # (n_rows, len(columns)): numbers and category codes; NaN is missing
    target: str
    y: np.ndarray  # numbers, or positions in `labels`
    labels: list[Any] | None = None  # None for regression
    notes: list[str] = field(default_factory=list)  # the choices made in reading it
    cautions: list[Caution] = field(default_factory=list)  # the faults seen in reading it
    # How the table was written, which a model must know to read another table like it.
    reading: dict[str, Any] = field(default_factory=dict)
    class_names: list[str] | None = None  # to show in place of `labels`
    # Correlations with the target, by column name. If None, they are computed from `X`.
    correlations: dict[str, float | None] | None = None
    row_numbers: np.ndarray | None = None  # in the file, from 1 and not counting the header
    groups: np.ndarray | None = None
    group_name: str = ""
    times: np.ndarray | None = None
    time_name: str = ""
    weights: np.ndarray | None = None  # all above 0
    weights_name: str = ""
    n_test_rows: int = 0  # how many of the last rows come from a second file, `test_data`
    # The table's columns that are not learned from, as numbers or category codes.
    unused: dict[str, np.ndarray] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)  # the columns that `drop=` names
    date_columns: list[str] = field(default_factory=list)
    # Each row's date as days since 1970, by column name. Only columns usable as `time=` are here.
    days: dict[str, np.ndarray] = field(default_factory=dict)
    # Whether the user listed the features with `features=`. If so, the `group` or `time` column is
    # a feature too when it is in that list.
    features_are_listed: bool = False

    @property
    def training_table_rows(self) -> np.ndarray:
        """The indices of the rows that are not from `test_data`. These train a final model."""
        return np.arange(len(self.y) - self.n_test_rows)

    def row_numbers_of(self, rows: np.ndarray) -> np.ndarray:
        """The row numbers in the file, counted from 1, of the rows at these indices."""
        return rows + 1 if self.row_numbers is None else self.row_numbers[rows]

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return _take(self.weights, rows)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def source_of(self, feature_name: str) -> str:
        """The name of the table's column that a feature comes from: "sold" for "sold:month"."""
        for date_column in self.date_columns:
            if feature_name.startswith(f"{date_column}:"):
                return date_column
        return feature_name

    @property
    def task(self) -> str:
        return "classification" if self.labels else "regression"

    @property
    def shown_labels(self) -> list[Any]:
        """The classes as they are shown to the user; empty for regression."""
        if self.class_names:
            return self.class_names
        return self.labels or []

    @property
    def n_categories(self) -> list[int]:
        """Each column's number of categories; 0 for a column of numbers."""
        return [len(column.categories or ()) for column in self.columns]

    @cached_property
    def sha256(self) -> str:
        """A digest of the values, which is the same however the file was saved."""
        categories = [column.categories for column in self.columns]
        description = json.dumps([self.X.shape, self.labels, categories])
        digest = hashlib.sha256(description.encode())
        for values in (self.X, self.y, self.weights):
            if values is not None:
                little_endian_floats = np.ascontiguousarray(values, "<f8")
                digest.update(little_endian_floats.data)
        return digest.hexdigest()

    @cached_property
    def is_duplicate(self) -> np.ndarray:
        """For each row, whether an earlier row has the same features and target."""
        rows = pd.DataFrame(self.X, copy=False).assign(target=self.y)
        return rows.duplicated().to_numpy()

    @cached_property
    def is_exact_duplicate(self) -> np.ndarray:
        """For each row, whether an earlier row is the same in every column of the table."""
        others = [self.y, *self.unused.values()]
        if self.weights is not None:
            others.append(self.weights)
        rows = pd.DataFrame(np.column_stack([self.X, *others]), copy=False)
        return rows.duplicated().to_numpy()

    def without_duplicates(self, only_exact: bool = False) -> Self:
        """Drop duplicate rows. With `only_exact`, a duplicate must match in every column."""
        is_dropped = self.is_exact_duplicate if only_exact else self.is_duplicate
        if not is_dropped.any():
            return self
        note = f"Dropped {counted(int(is_dropped.sum()), 'duplicate row')}."
        return replace(self.take(~is_dropped), notes=[*self.notes, note])

    def take(self, rows: np.ndarray) -> Self:
        """A Dataset of only these rows. None of them may be from `test_data`."""
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            row_numbers=_take(self.row_numbers, rows),
            groups=_take(self.groups, rows),
            times=_take(self.times, rows),
            weights=_take(self.weights, rows),
            n_test_rows=0,
            unused={name: values[rows] for name, values in self.unused.items()},
            days={name: values[rows] for name, values in self.days.items()},
        )

    def without_columns(self, names: Collection[str]) -> Self:
        """A Dataset without the features that come from these columns of the table."""
        unwanted = set(names)
        kept = [
            position
            for position, name in enumerate(self.names)
            if self.source_of(name) not in unwanted
        ]
        columns = [self.columns[position] for position in kept]
        return replace(self, columns=columns, X=self.X.take(kept, axis=1))


def _take(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]
