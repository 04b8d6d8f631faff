"""The column to predict, and the task that it sets."""

from typing import Any

import numpy as np
import pandas as pd

from experiments.config.names import listing
from experiments.config.table_keys import MAX_CLASSES
from experiments.tables.columns import Column
from experiments.tables.layout import is_number
from experiments.tables.table import Table
from mlcore.errors import InputError

MOST_NUMERIC_CLASSES = (
    20  # whole numbers with more distinct values than this are a regression target
)


def find_target(table: Table, target: str | int | None) -> int:
    if target is None:
        raise InputError(f"set target= to the column to predict: {listing(table.names)}")
    looks_like_data = 2 * len(list(filter(is_number, table.names))) > len(table.names)
    if table.options.header and looks_like_data and table.find([str(target)]) is None:
        fix = "If it has no header, set header=False, and target= to a position (-1 is the last)"
        raise InputError(
            f"the first row of {table.source} holds numbers, not names: {listing(table.names, 8)}.\n{fix}"
        )
    return table.position(target, "target")


def target_for_task(
    table: Table, column: Column, cells: pd.Series, y: np.ndarray, task: str
) -> tuple[np.ndarray, list[Any] | None]:
    """(y, labels)"""
    distinct = np.unique(y)
    is_whole = bool((distinct == distinct.round()).all())
    labels: list[Any] = column.categories or [int(v) if is_whole else v for v in distinct.tolist()]
    if len(labels) < 2:
        found = f"only one class or value, {labels[0]!r}" if labels else "no values"
        raise InputError(
            f"the target {column.name!r} in {table.source} has {found}; it needs at least two"
        )
    if task == "auto":
        is_few = len(labels) == 2 or (
            is_whole and len(labels) <= min(MOST_NUMERIC_CLASSES, len(y) / 2)
        )
        task = "classification" if column.categories or is_few else "regression"
        kind = "texts" if column.categories else "whole numbers" if is_whole else "numbers"
        table.notes["task"] = (
            f"Chose task={task}: {column.name} holds {len(labels):,} different {kind}."
        )
    if task == "regression":
        if column.categories:
            raise InputError(
                f"regression needs numbers, but the target {column.name!r} holds text: {labels[0]!r}"
            )
        return y, None
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"the target {column.name!r} has {len(labels):,} classes; the limit is {MAX_CLASSES:,}"
        )
    if (
        cells.dtype != float
        and not column.categories
        and cells.cat.categories.str.match(" *0[0-9]").any()
    ):
        labels = [text.strip() for text in cells.iloc[np.unique(y, return_index=True)[1]]]
    return distinct.searchsorted(y), labels
