"""A table that is ready to learn from."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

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
    reading: dict[str, Any] = field(
        default_factory=dict
    )  # what a model must know to read the like of it
    class_names: list[str] | None = None  # to show in place of `labels`
    correlations: dict[str, float | None] | None = (
        None  # with the target, where they are not those of `columns`
    )
    row_numbers: np.ndarray | None = None  # in the file, from 1 and not counting the header
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    weights: np.ndarray | None = None  # all above 0
    weights_name: str = ""
    n_test_rows: int = 0  # the last rows, which are from a second file
    unused: dict[str, np.ndarray] = field(
        default_factory=dict
    )  # the other columns, as numbers or codes
    date_columns: list[str] = field(default_factory=list)

    @property
    def own_rows(self) -> np.ndarray:
        """Those of the first file, which a final model learns from."""
        return np.arange(len(self.y) - self.n_test_rows)

    def numbers_of(self, rows: np.ndarray) -> np.ndarray:
        return rows + 1 if self.row_numbers is None else self.row_numbers[rows]

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def task(self) -> str:
        return "classification" if self.labels else "regression"

    @property
    def shown_labels(self) -> list[Any]:
        return self.class_names or self.labels or []

    @property
    def n_categories(self) -> list[int]:
        return [len(column.categories or ()) for column in self.columns]

    @cached_property
    def sha256(self) -> str:
        """Of the values, so it is the same however the file was saved."""
        digest = hashlib.sha256(
            json.dumps([self.X.shape, self.labels, [c.categories for c in self.columns]]).encode()
        )
        for values in (self.X, self.y, self.y[:0] if self.weights is None else self.weights):
            digest.update(np.ascontiguousarray(values, "<f8").data)
        return digest.hexdigest()

    @cached_property
    def is_duplicate(self) -> np.ndarray:
        """For each row, whether an earlier one has the same features and target."""
        return pd.DataFrame(self.X, copy=False).assign(target=self.y).duplicated().to_numpy()

    def without_duplicates(self) -> Self:
        if not self.is_duplicate.any():
            return self
        notes = [*self.notes, f"Dropped {self.is_duplicate.sum():,} duplicate rows."]
        kept = ~self.is_duplicate
        by_row: Any = {
            name: getattr(self, name)
            for name in ("X", "y", "row_numbers", "groups", "times", "weights")
        }
        by_row = {name: values[kept] for name, values in by_row.items() if values is not None}
        return replace(
            self, **by_row, notes=notes, unused={name: v[kept] for name, v in self.unused.items()}
        )
