"""Reading a new table as a training table was read."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from experiments.config.names import listing
from experiments.tables.columns import Column, Decoder
from experiments.tables.dates import PARTS
from experiments.tables.table import Block, Table
from mlcore.arrays import as_matrix
from mlcore.errors import InputError


def decode_like(
    table: Table, like: Any, needs_target: bool = False
) -> Iterator[tuple[Block, np.ndarray, Any]]:
    """Each block with its features and target, `like` a Dataset or a saved model. The target is None if unusable."""
    orders = like.reading.get("dates", {})
    dates = {f"{name}:{part}": (name, i) for name in orders for i, part in enumerate(PARTS)}
    names = [
        dates[column.name][0] if column.name in dates else column.name for column in like.columns
    ]
    positions, target = _positions(table, like, names)
    if needs_target and target is None:
        raise InputError(
            f"{table.source} lacks the target, {like.target!r}.\nIt has: {listing(table.names)}"
        )
    pairs = list(zip(positions, like.columns, strict=True))
    as_text = {position for position, column in pairs if column.categories or column.name in dates}
    as_text |= {target} if like.labels and target is not None else set()
    habits = {
        table.names[p]: orders[name]
        for p, name in zip(positions, names, strict=True)
        if name in orders
    }
    decoder = Decoder(table, as_text, like.reading | {"dates": habits})
    for block in table.blocks(set(as_text), decoder.decimal):
        if not len(frame := block.frame):
            continue
        parts = {p: decoder.decode_dates(frame[p]) for p in as_text if table.names[p] in habits}
        values = [
            parts[p][:, dates[c.name][1]] if p in parts else decoder.decode_as(frame[p], c)
            for p, c in pairs
        ]
        try:
            y = None if target is None else _target(decoder, frame[target], like)
        except InputError as error:
            if needs_target:
                raise
            table.notes["target"], target, y = (
                f"There are no scores, because of {error}".splitlines()[0],
                None,
                None,
            )
        yield block, as_matrix(values), y


def _target(decoder: Decoder, cells: pd.Series, like: Any) -> np.ndarray:
    if not like.labels:
        return decoder.decode_as(cells, Column(like.target))
    texts, classes = decoder.texts(cells), list(map(str, like.labels))
    codes = decoder.match(texts, classes)
    for new in np.flatnonzero(np.isnan(codes))[:1]:
        raise InputError(
            f"{decoder.place(texts, new)}: {texts.distinct[new]!r} is none of {listing(classes, 10)}"
        )
    return np.append(codes, np.nan)[texts.codes]


def _positions(table: Table, like: Any, names: list[str]) -> tuple[list[int], int | None]:
    """Of the features, and of the target."""
    if like.reading.get("header", True):
        if not table.options.header:
            raise InputError("the model knows its columns by name, so the table needs a header")
        found = [
            table.find([name, *column.aliases])
            for name, column in zip(names, like.columns, strict=True)
        ]
        if absent := list(
            {name: None for name, position in zip(names, found, strict=True) if position is None}
        ):
            present = listing(table.names)
            raise InputError(
                f"{table.source} lacks the model's columns {listing(absent)}.\nIt has: {present}"
            )
        target = table.find([like.target])
        return [position or 0 for position in found], None if target in found else target
    # Without a header, it has the training table's columns in order, with or without the target.
    n_columns, target = like.reading["n_columns"], int(like.target)
    if len(table.names) == n_columns:
        return list(map(int, names)), target
    if len(table.names) != n_columns - 1:
        needed = f"{n_columns}, or {n_columns - 1} without the target"
        raise InputError(f"{table.source} has {len(table.names)} columns; the model needs {needed}")
    return [int(name) - (int(name) > target) for name in names], None
