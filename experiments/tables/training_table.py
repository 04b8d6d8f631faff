"""From a user's table to a Dataset."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from experiments.config.names import listing
from experiments.config.table_keys import TableOptions, as_list
from experiments.tables.columns import Column, Decoder
from experiments.tables.dataset import Dataset
from experiments.tables.dates import PARTS, looks_like_date
from experiments.tables.features import is_constant, is_identifier
from experiments.tables.files import locate, open_table
from experiments.tables.new_table import decode_like
from experiments.tables.table import Table
from experiments.tables.target import find_target, target_for_task
from mlcore.arrays import as_matrix
from mlcore.errors import InputError

_ROLES = ("group", "time", "weights")
_last: dict[Any, Dataset] = {}


def load_table(
    options: TableOptions, choose: Callable[[Table, TableOptions], Dataset] | None = None
) -> Dataset:
    """A sweep's worker reads a table once, not once a trial, unless the file or the keys for it change."""
    key = (
        *(_version(name) for name in (options.data, options.test_data) if name),
        repr(options),
        choose,
    )
    if key not in _last:
        _last.clear()
        with open_table(str(options.data), options) as table:
            data = choose(table, options) if choose else to_dataset(table, options)[0]
        _last[key] = (
            _with_test_rows(data, options.test_data, options) if options.test_data else data
        )
    return _last[key]


def _version(name: str) -> object:
    state = (path := locate(name)).stat()
    # A small file can be rewritten within one tick of its clock.
    return path.read_bytes() if state.st_size < 2**23 else (state.st_ino, state.st_ctime_ns)


def to_dataset(
    table: Table, options: TableOptions, keeps_constants: bool = False
) -> tuple[Dataset, pd.DataFrame]:
    """Also gives the parsed cells of the rows that have a target."""
    target = find_target(table, options.target)
    roles = {
        key: table.position(name, key)
        for key in _ROLES
        if (name := getattr(options, key)) is not None
    }
    named = (
        {table.position(n, key) for n in as_list(getattr(options, key))}
        for key in ("drop", "categorical", "dates")
    )
    dropped, categorical, dates = named
    positions = [
        p
        for p in range(len(table.names))
        if p != target and (p not in roles.values() or p in categorical)
    ]
    if options.features != "all":
        positions = list(
            dict.fromkeys(table.position(name, "features") for name in as_list(options.features))
        )
    if target in (*positions, *roles.values()):
        raise InputError(
            f"features, group, time and weights must not include the target, {table.names[target]!r}"
        )

    as_text = categorical | table.nominal
    decoder = Decoder(table, as_text | dates)
    is_whole = not any(
        mark in cells[target] for cells in table.sample for mark in ".," if target < len(cells)
    )
    frame = table.read(
        as_text | dates | ({target} if is_whole and table.separator else set()), decoder.decimal
    )  # 007 may be a class
    target_column, y = decoder.decode(frame[target], target in as_text)
    row_numbers = np.flatnonzero(has_target := ~np.isnan(y)) + 1
    if not has_target.all():
        absent, frame, y = frame[~has_target], frame[has_target], y[has_target]
        if len(lines := absent.index[(absent.notna() & (absent != "")).any(axis=1)]):
            where = f"{len(lines):,}, first at line {lines[0]}"
            table.notes["target"] = f"Dropped rows with no {target_column.name}: {where}."
    weights = _weights(decoder, frame[roles["weights"]]) if "weights" in roles else None
    if weights is not None:
        frame, y, row_numbers, weights = (
            values[weights > 0] for values in (frame, y, row_numbers, weights)
        )
    y, labels = target_for_task(table, target_column, frame[target], y + 0.0, options.task)

    columns, values, used = [], [], {target}
    left_out: dict[str, list[str]] = {}
    for position in (
        p for p in dict.fromkeys([*positions, *sorted(dates)]) if p not in dropped | {target}
    ):
        if position in dates:
            parts = [Column(f"{table.names[position]}:{part}") for part in PARTS]
            decoded = list(zip(parts, decoder.decode_dates(frame[position]).T, strict=True))
        else:
            decoded = [decoder.decode(frame[position], position in as_text)]
        may_be_id = options.features == "all" and position not in categorical | dates
        for column, numbers in decoded:
            if not keeps_constants and is_constant(numbers):
                left_out.setdefault("constant", []).append(column.name)
            elif may_be_id and (
                position in table.row_labels
                or is_identifier(column, numbers, position == 0 < len(positions) - 1)
            ):
                left_out.setdefault("identifier-like (features= can keep them)", []).append(
                    column.name
                )
            else:
                columns.append(column)
                values.append(numbers)
                used.add(position)
    reading = _reading(decoder, options)
    notes = [
        *table.notes.values(),
        *(f"Left out as {reason}: {listing(names)}." for reason, names in left_out.items()),
    ]
    if not columns:
        raise InputError(
            f"{table.source} has no column to learn {target_column.name!r} from. {' '.join(notes)}"
        )
    if texts := [f"{c.name} ({len(c.categories):,})" for c in columns if c.categories]:
        notes.append(f"Categories: {listing(texts)}.")
    if gaps := [
        f"{c.name} ({n:,})"
        for c, v in zip(columns, values, strict=True)
        if (n := np.count_nonzero(v != v))
    ]:
        notes.append(f"Missing values: {listing(gaps)}.")
    data = Dataset(
        table.source, columns, as_matrix(values), target_column.name, y, labels, notes, reading
    )
    data = replace(
        data,
        row_numbers=row_numbers,
        groups=_role(decoder, frame[roles["group"]], "group") if "group" in roles else None,
        times=_role(decoder, frame[roles["time"]], "time") if "time" in roles else None,
        weights=weights,
        weights_name=table.names[roles["weights"]] if "weights" in roles else "",
        unused={
            table.names[p]: _codes(cells)
            for p, cells in frame.items()
            if p not in {*used, roles.get("weights")}
        },
        date_columns=[
            table.names[p] for p, cells in frame.items() if p in dates or _holds_dates(cells)
        ],
    )
    return data.without_duplicates() if options.drop_duplicates else data, frame


def _reading(decoder: Decoder, options: TableOptions) -> dict[str, Any]:
    table, marks = decoder.table, {decoder.decimal, *decoder.decimals.values()} - {None}
    if "," in marks and not options.decimal:
        table.notes["decimal"] = "Read decimal commas."
    reading: Any = {
        key: list(map(str, as_list(getattr(options, key)))) for key in ("missing", "not_missing")
    }
    reading |= {
        "header": options.header,
        "n_columns": len(table.names),
        "separator": table.separator,
    }
    return reading | {
        "usual_decimal": marks.pop() if len(marks) == 1 else None,
        "dates": dict(decoder.day_first),
    }


def _role(decoder: Decoder, cells: pd.Series, key: str) -> np.ndarray:
    """Each row's group or time, as a number."""
    if key == "time" and _holds_dates(cells):
        values = decoder.decode_dates(cells)[:, PARTS.index("elapsed")]
    else:
        column, values = decoder.decode(cells, as_categories=key == "group")
        if key == "time" and column.categories:  # such as 2021-03; what is no date is refused there
            values = decoder.decode_dates(cells)[:, PARTS.index("elapsed")]
    for line in cells.index[np.isnan(values)][:1]:
        name = decoder.table.names[cells.name]
        raise InputError(
            f"{decoder.table.source} line {line} has no {name}, which {key}= needs in every row"
        )
    return values


def _weights(decoder: Decoder, cells: pd.Series) -> np.ndarray:
    table = decoder.table
    values = decoder.decode_as(cells, Column(name := table.names[cells.name]))
    for line in cells.index[~(values >= 0)][:1]:
        raise InputError(
            f"{table.source} line {line}: weights= needs a {name} of 0 or more in every row"
        )
    if not values.any():
        raise InputError(f"{table.source} has no row with a {name} above 0")
    dropped = f" Dropped rows of weight 0: {n:,}." if (n := np.count_nonzero(values == 0)) else ""
    table.notes["weights"] = f"Fits and scores are weighted by {name}.{dropped}"
    return values


def _codes(cells: pd.Series) -> np.ndarray:
    return (
        cells.to_numpy()
        if cells.dtype == float
        else np.where(cells == "", np.nan, cells.array.codes)
    )


def _holds_dates(cells: pd.Series) -> bool:
    texts = (
        []
        if cells.dtype == float
        else [text.strip() for text in cells[:200] if any(map(str.isdigit, text))]
    )
    return len(set(texts)) > 0 and all(map(looks_like_date, texts)) and cells.nunique() > 2


def _with_test_rows(data: Dataset, name: str, options: TableOptions) -> Dataset:
    like = (
        data
        if data.weights is None
        else replace(data, columns=[*data.columns, Column(data.weights_name)])
    )
    with open_table(name, options) as table:
        _, features, targets = zip(*decode_like(table, like, needs_target=True), strict=True)
    (X, weights), y = np.hsplit(np.vstack(features), [len(data.columns)]), np.concatenate(targets)
    for row in np.flatnonzero(~np.isnan(y) & ~(weights >= 0).all(axis=1))[:1]:
        raise InputError(
            f"{name} row {row + 1}: weights= needs a {data.weights_name} of 0 or more in every row"
        )
    rows = np.flatnonzero(~np.isnan(y) & weights.all(axis=1))
    if not len(rows):
        raise InputError(f"{name} has no row with a value of {data.target!r} to test on")
    notes = [
        *data.notes,
        f"The last {len(rows):,} rows are those of {name}.",
        *table.notes.values(),
    ]
    X, y = np.vstack([data.X, X[rows]]), np.append(data.y, y[rows].astype(data.y.dtype))
    numbers = np.append(data.numbers_of(data.own_rows), rows + 1)
    data = replace(
        data, weights=None if data.weights is None else np.append(data.weights, weights[rows])
    )
    return replace(
        data, X=X, y=y, notes=notes, row_numbers=numbers, n_test_rows=len(rows), unused={}
    )
