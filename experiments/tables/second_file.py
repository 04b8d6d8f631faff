"""Adding the rows of `test_data` to a Dataset."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from experiments.config.table_keys import TableOptions
from experiments.tables.columns import Column
from experiments.tables.dataset import Dataset
from experiments.tables.files import open_table
from experiments.tables.layout import ExtraHeaderRows
from experiments.tables.new_table import decode_like
from experiments.tables.table import Table
from experiments.tables.texts import first_true
from mlcore.errors import InputError


def with_test_rows(data: Dataset, path: str, options: TableOptions) -> Dataset:
    """The Dataset plus the rows of a second file, except those with no target or a weight of 0."""
    feature_blocks = []
    target_blocks = []
    row_number_blocks = []
    with _open_test_table(path, options) as table:
        template = _with_weights_as_last_column(data)
        for decoded in decode_like(table, template, needs_target=True):
            feature_blocks.append(decoded.X)
            target_blocks.append(decoded.y)
            row_number_blocks.append(decoded.row_numbers)
    X = np.vstack(feature_blocks)
    y = np.concatenate(target_blocks)
    row_numbers = np.concatenate(row_number_blocks)

    has_target = ~np.isnan(y)
    is_kept = has_target
    all_weights = None
    if data.weights is not None:
        weights = X[:, -1]
        X = X[:, :-1]
        _check_weights(path, data.weights_name, weights[has_target], row_numbers[has_target])
        is_kept = has_target & (weights > 0)
        all_weights = np.append(data.weights, weights[is_kept])

    rows = np.flatnonzero(is_kept)
    if len(rows) == 0:
        raise InputError(f"{path} has no row with a value of {data.target!r} to test on")
    note = f"The last {len(rows):,} rows are those of {path}."
    training_row_numbers = data.row_numbers_of(data.training_table_rows)
    return replace(
        data,
        X=np.vstack([data.X, X[rows]]),
        y=np.append(data.y, y[rows].astype(data.y.dtype)),
        weights=all_weights,
        notes=[*data.notes, note, *table.notes.values()],
        row_numbers=np.append(training_row_numbers, row_numbers[rows]),
        n_test_rows=len(rows),
        unused={},
        days={},
    )


@contextmanager
def _open_test_table(path: str, options: TableOptions) -> Iterator[Table]:
    """Open the table. If it has extra header rows, the error advises deleting them.

    `open_table` advises a setting that skips them, but that would skip training rows too.
    """
    try:
        with open_table(path, options) as table:
            yield table
    except ExtraHeaderRows as error:
        finding, _, _usual_advice = str(error).rpartition("\n")
        raise InputError(
            f"{finding}\nThe training table has no such rows, and both files are read alike, so "
            "delete them. If they are data, set header_rows=1"
        ) from None


def _with_weights_as_last_column(data: Dataset) -> Dataset:
    """The Dataset with any weights listed as a last column, so that `decode_like` reads them."""
    if data.weights is None:
        return data
    return replace(data, columns=[*data.columns, Column(data.weights_name)])


def _check_weights(path: str, name: str, weights: np.ndarray, row_numbers: np.ndarray) -> None:
    is_invalid = np.isnan(weights) | (weights < 0)
    if is_invalid.any():
        row = row_numbers[first_true(is_invalid)]
        raise InputError(f"{path} row {row}: weights= needs a {name} of 0 or more in every row")
