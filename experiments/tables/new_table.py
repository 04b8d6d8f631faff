"""Reading a new table in the same way that a training table was read.

The parameter `like` stands for that training table: either its Dataset or a saved model. Both have
`columns`, `target`, `labels` and `reading`, a dict of that table's conventions (whether it has a
header, its date order and so on).
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.config.names import counted, listing
from experiments.tables.columns import MOST_LISTED_CATEGORIES, Column, Decoder
from experiments.tables.dates import DATE_PARTS
from experiments.tables.dropped_rows import (
    account_for_dropped_rows,
    long_number_columns,
    rows_to_drop,
)
from experiments.tables.table import Block, Table
from experiments.tables.texts import first_true, read_texts
from mlcore.arrays import as_matrix
from mlcore.errors import InputError


class DecodedBlock(NamedTuple):
    block: Block
    X: np.ndarray  # (n_rows, len(like.columns))
    y: Any  # (n_rows,), or None if the table has no usable target
    row_numbers: np.ndarray  # in the file, from 1 and not counting the header


class _Feature(NamedTuple):
    """One of the model's columns, and what it was made of."""

    column: Column
    source: str  # the name of the training table's column
    date_part: int | None = None  # an index in DATE_PARTS, if that column held dates


class _Positions(NamedTuple):
    """Where the new table has the model's columns."""

    features: list[int]  # the parts of one date share a position
    target: int | None


class _Placed(NamedTuple):
    """A feature, and where the new table has it."""

    position: int
    feature: _Feature


def decode_like(table: Table, like: Any, needs_target: bool = False) -> Iterator[DecodedBlock]:
    """Each block of the table, with its features and target."""
    features = _features_of(like)
    positions, target_position = _find_positions(table, like, features)
    if needs_target and target_position is None:
        raise InputError(
            f"{table.source} lacks the target, {like.target!r}.\nIt has: {listing(table.names)}"
        )

    pairs = zip(positions, features, strict=True)
    placed = [_Placed(position, feature) for position, feature in pairs]
    text_positions = {position for position, feature in placed if _is_read_as_text(feature)}
    if like.labels and target_position is not None:
        text_positions |= {target_position}
    date_orders = _date_orders(table, like, placed)
    habits = like.reading | {"dates": date_orders}
    decoder = Decoder(table, categorical=text_positions, habits=habits)
    date_positions = [
        position for position in text_positions if table.names[position] in date_orders
    ]

    blocks = _undropped_blocks(table, text_positions, decoder.numbers.table_decimal)
    for block, row_numbers in blocks:
        decoder.numbers.start_block(block.frame)
        X = _decode_features(decoder, block.frame, placed, date_positions)
        y = None
        if target_position is not None:
            try:
                y = _decode_target(decoder, block.frame[target_position], like)
            except InputError as error:
                if needs_target:
                    raise
                cause = str(error).splitlines()[0]
                table.notes["target"] = f"There are no scores, because of {cause}"
                target_position = None  # skip the target in later blocks too
        yield DecodedBlock(block, X, y, row_numbers)


def _undropped_blocks(
    table: Table, text_positions: set[int], decimal: str | None
) -> Iterator[tuple[Block, np.ndarray]]:
    """Each block and its row numbers in the file, without the rows that `drop_rows=` names."""
    n_rows = 0
    n_dropped = 0
    for block in table.blocks(text_positions | long_number_columns(table), decimal):
        is_kept = ~rows_to_drop(table, block.frame, must_match=False)
        if is_kept.any():
            row_numbers = n_rows + np.flatnonzero(is_kept) + 1
            yield block.only(is_kept), row_numbers
        n_rows += len(is_kept)
        n_dropped += int((~is_kept).sum())
    account_for_dropped_rows(table, n_dropped, n_rows)


def _features_of(like: Any) -> list[_Feature]:
    """The model's columns, each with the training table's column that it was made of."""
    source_and_part_by_name = {}
    for source in like.reading.get("dates", {}):
        for index, part in enumerate(DATE_PARTS):
            source_and_part_by_name[f"{source}:{part}"] = (source, index)

    features = []
    for column in like.columns:
        if column.name in source_and_part_by_name:
            source, date_part = source_and_part_by_name[column.name]
            features.append(_Feature(column, source, date_part))
        else:
            features.append(_Feature(column, source=column.name))
    return features


def _is_read_as_text(feature: _Feature) -> bool:
    return bool(feature.column.categories) or feature.date_part is not None


def _find_positions(table: Table, like: Any, features: list[_Feature]) -> _Positions:
    was_trained_with_header = like.reading.get("header", True)
    if was_trained_with_header:
        return _positions_by_name(table, like, features)
    return _positions_by_order(table, like, features)


def _positions_by_name(table: Table, like: Any, features: list[_Feature]) -> _Positions:
    if not table.options.header:
        raise InputError("the model knows its columns by name, so the table needs a header")
    positions = []
    absent = []
    for feature in features:
        position = table.find([feature.source, *feature.column.aliases])
        if position is not None:
            positions.append(position)
        elif feature.source not in absent:
            absent.append(feature.source)
    if absent:
        raise InputError(
            f"{table.source} lacks the model's columns {listing(absent)}.\n"
            f"It has: {listing(table.names)}"
        )

    target = table.find([like.target])
    # Names match loosely, so the column found may be a feature whose name resembles the target's.
    if target in positions:
        target = None
    return _Positions(positions, target)


def _positions_by_order(table: Table, like: Any, features: list[_Feature]) -> _Positions:
    """Where the features and target are, for a model that was trained without a header.

    The new table must have the training table's columns in order, but it may lack the target.
    """
    # Without a header, a column's name is its position.
    positions = [int(feature.source) for feature in features]
    target = int(like.target)
    n_columns = like.reading["n_columns"]
    if len(table.names) == n_columns:
        return _Positions(positions, target)
    if len(table.names) == n_columns - 1:
        shifted = [position - 1 if position > target else position for position in positions]
        return _Positions(shifted, target=None)
    needed = f"{n_columns}, or {n_columns - 1} without the target"
    found = counted(len(table.names), "column")
    raise InputError(f"{table.source} has {found}; the model needs {needed}")


def _date_orders(table: Table, like: Any, placed: list[_Placed]) -> dict[str, bool | None]:
    """Maps each date column's name in `table` to whether the training table put the day first."""
    day_first_by_source = like.reading.get("dates", {})
    return {
        table.names[position]: day_first_by_source[feature.source]
        for position, feature in placed
        if feature.source in day_first_by_source
    }


def _decode_features(
    decoder: Decoder,
    frame: pd.DataFrame,
    placed: list[_Placed],
    date_positions: list[int],
) -> np.ndarray:
    """The model's columns, as (n_rows, len(placed))."""
    dates = {position: decoder.decode_dates(frame[position]) for position in date_positions}
    columns = []
    for position, feature in placed:
        if position in dates:
            columns.append(dates[position][:, feature.date_part])
        else:
            columns.append(decoder.decode_as(frame[position], feature.column))
    return as_matrix(columns)


def _decode_target(decoder: Decoder, cells: pd.Series, like: Any) -> np.ndarray:
    """Each row's target: a number, or an index in `like.labels`; NaN where it is missing."""
    if not like.labels:
        return decoder.decode_as(cells, Column(like.target))
    texts = read_texts(decoder.table, cells)
    classes = [str(label) for label in like.labels]
    codes = decoder.match(texts, classes)
    is_new = np.isnan(codes)
    if is_new.any():
        index = first_true(is_new)
        known = listing(classes, MOST_LISTED_CATEGORIES)
        raise texts.error(index, f"{texts.distinct[index]!r} is none of {known}")
    return texts.by_row(codes)
