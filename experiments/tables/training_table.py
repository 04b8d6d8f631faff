"""From a user's table to a Dataset."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.config.advice import setting
from experiments.config.table_keys import TableOptions, as_list
from experiments.tables.columns import Column, Decoder
from experiments.tables.dataset import Dataset
from experiments.tables.dropped_rows import (
    account_for_dropped_rows,
    long_number_columns,
    rows_to_drop,
)
from experiments.tables.features import Features, choose_features
from experiments.tables.files import locate, open_table
from experiments.tables.roles import Roles, find_roles
from experiments.tables.row_values import (
    holds_dates,
    numbers_or_codes,
    read_groups,
    read_times,
    read_weights,
)
from experiments.tables.second_file import with_test_rows
from experiments.tables.table import Table, text_positions
from experiments.tables.target import refuse_marks_as_classes, target_for_task
from experiments.tables.totals_warning import check_totals
from mlcore.arrays import as_matrix
from mlcore.errors import InputError

# A large file's time stamp shows whether it has changed. A small file can be rewritten within one
# tick of the clock, so its bytes are compared.
_LARGE_FILE_BYTES = 2**23

DatasetMaker = Callable[[Table, TableOptions], Dataset]

_last_loaded: dict[Any, Dataset] = {}  # one entry at most


class _Rows(NamedTuple):
    """The rows to learn from."""

    all_rows: pd.DataFrame  # every row that `drop_rows` leaves, even without a target or weight
    frame: pd.DataFrame  # `all_rows`, except those with no target or a weight of 0
    y: np.ndarray
    row_numbers: np.ndarray  # in the file, from 1 and not counting the header
    weights: np.ndarray | None = None


def load_table(options: TableOptions, make_dataset: DatasetMaker | None = None) -> Dataset:
    """The Dataset that `options` describes.

    If given, the function `make_dataset` makes the Dataset from the opened table, in place of
    `to_dataset`.

    The last Dataset is cached until the file or the options change, so that a sweep's worker does
    not read the table again for each trial.
    """
    versions = [_version(name) for name in (options.data, options.test_data) if name]
    key = (*versions, repr(options), make_dataset)
    if key not in _last_loaded:
        _last_loaded.clear()
        _last_loaded[key] = _load(options, make_dataset)
    return _last_loaded[key]


def _version(name: str) -> object:
    """A value that changes whenever the file does."""
    path = locate(name)
    status = path.stat()
    if status.st_size < _LARGE_FILE_BYTES:
        return path.read_bytes()
    return status.st_ino, status.st_ctime_ns


def _load(options: TableOptions, make_dataset: DatasetMaker | None) -> Dataset:
    with open_table(str(options.data), options) as table:
        make_dataset = make_dataset or _usual_dataset
        data = make_dataset(table, options)
    if options.test_data:
        return with_test_rows(data, options.test_data, options)
    return data


def _usual_dataset(table: Table, options: TableOptions) -> Dataset:
    data, _ = to_dataset(table, options)
    return data


def to_dataset(
    table: Table, options: TableOptions, keeps_constants: bool = False
) -> tuple[Dataset, pd.DataFrame]:
    """The table's Dataset, and the parsed cells of its rows before any duplicates are dropped."""
    roles = find_roles(table, options)
    decoder = Decoder(table, categorical=roles.as_categories | roles.dates)
    target, rows = _read_rows(decoder, roles)
    frame = rows.frame
    if options.task != "classification" and roles.target not in roles.as_categories:
        refuse_marks_as_classes(table, target, frame[roles.target])
    y, labels = target_for_task(table, target, frame[roles.target], rows.y, options.task)

    features = choose_features(decoder, frame, roles, keeps_constants)
    if "," in _decimal_marks(decoder) and not options.decimal:
        table.notes["decimal"] = "Read decimal commas."
    numeric = _numeric_positions(roles, target, features)
    cautions = check_totals(table, decoder.numbers, rows.all_rows, numeric, frame.index)
    time_notes = _notes_on_unused_time(decoder, frame, roles)
    notes = [*table.notes.values(), *features.notes(), *time_notes]
    if not features.columns:
        reasons = " ".join(notes)
        raise InputError(f"{table.source} has no column to learn {target.name!r} from. {reasons}")

    # Take the format before the groups and times are decoded. A model never reads those columns,
    # so their decimal marks and date orders must not become part of the format.
    table_format = _table_format(decoder, options)
    used = {*features.positions, roles.target, roles.weights}
    X = as_matrix(features.values)
    groups = None if roles.group is None else read_groups(decoder, frame[roles.group])
    times = None if roles.time is None else read_times(decoder, frame[roles.time])
    date_positions = _date_positions(frame, roles)
    data = Dataset(
        source=table.source,
        columns=features.columns,
        X=X,
        target=target.name,
        y=y,
        labels=labels,
        notes=notes,
        cautions=cautions,
        reading=table_format,
        row_numbers=rows.row_numbers,
        groups=groups,
        group_name=_name(table, roles.group),
        times=times,
        time_name=_name(table, roles.time),
        weights=rows.weights,
        weights_name=_name(table, roles.weights),
        unused=_unused_columns(table, frame, used),
        dropped=[table.names[position] for position in sorted(roles.dropped)],
        date_columns=[table.names[position] for position in date_positions],
        days=_days(decoder, frame, date_positions),
        features_are_listed=roles.features_are_listed,
    )
    return _without_unwanted_duplicates(data, options.drop_duplicates), frame


def _without_unwanted_duplicates(data: Dataset, drop_duplicates: bool | str) -> Dataset:
    if not drop_duplicates:
        return data
    if drop_duplicates == "whole":
        return data.without_duplicates(only_exact=True)
    kept = data.without_duplicates()
    differs_outside_features = data.is_duplicate & ~data.is_exact_duplicate
    n_differing = int(differs_outside_features.sum())
    if n_differing:
        kept.notes.append(
            f"Of those, {n_differing:,} differed in a column that is no feature, such as an id. "
            f"To keep them, set {setting('drop_duplicates', 'whole')}"
        )
    return kept


def _name(table: Table, position: int | None) -> str:
    return "" if position is None else table.names[position]


def _read_rows(decoder: Decoder, roles: Roles) -> tuple[Column, _Rows]:
    """The target's description, and the rows to learn from."""
    table = decoder.table
    as_text = roles.as_categories | roles.dates
    if _may_have_leading_zeros(table, roles.target):
        as_text.add(roles.target)  # 007 may be a class
    all_rows, row_numbers = _read_undropped_rows(decoder, as_text)
    decoder.numbers.start_block(all_rows)
    frame = all_rows

    is_nominal = roles.target in roles.as_categories
    target, y = decoder.decode(frame[roles.target], as_categories=is_nominal)
    has_target = ~np.isnan(y)
    row_numbers = row_numbers[has_target]
    if not has_target.all():
        _note_rows_without_target(table, target, frame[~has_target])
        frame = frame[has_target]
        y = y[has_target]
    if roles.weights is None:
        return target, _Rows(all_rows, frame, y, row_numbers)

    weights = read_weights(decoder, frame[roles.weights])
    is_kept = weights > 0
    rows = _Rows(all_rows, frame[is_kept], y[is_kept], row_numbers[is_kept], weights[is_kept])
    return target, rows


def _read_undropped_rows(decoder: Decoder, as_text: set[int]) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows that `drop_rows` leaves, and their numbers in the file."""
    table = decoder.table
    frame = table.read(as_text | long_number_columns(table), decoder.numbers.table_decimal)
    is_dropped = rows_to_drop(table, frame, must_match=True)
    account_for_dropped_rows(table, int(is_dropped.sum()), len(frame))
    if is_dropped.any():
        frame = frame[~is_dropped]
    row_numbers = np.flatnonzero(~is_dropped) + 1
    return frame, row_numbers


def _numeric_positions(roles: Roles, target: Column, features: Features) -> list[int]:
    """The columns that were decoded as numbers, with the target first."""
    positions = [] if target.categories else [roles.target]
    for position, column in zip(features.positions, features.columns, strict=True):
        if not column.categories and position not in roles.dates:
            positions.append(position)
    return positions


def _may_have_leading_zeros(table: Table, position: int) -> bool:
    """Whether the column may hold codes such as 007, whose zeros a number would lose.

    It may if the table is a text file and the column's first cells have no decimal mark.
    """
    is_text_file = bool(table.separator)
    if not is_text_file:
        return False
    cells = [row[position] for row in table.sample if position < len(row)]
    return not any("." in cell or "," in cell for cell in cells)


def _note_rows_without_target(table: Table, target: Column, dropped: pd.DataFrame) -> None:
    """Note the dropped rows, except those that are wholly empty."""
    is_filled = dropped.notna() & (dropped != "")
    lines = dropped.index[is_filled.any(axis=1)]
    if len(lines) > 0:
        count_and_line = f"{len(lines):,}, first at line {lines[0]}"
        table.notes["target"] = f"Dropped rows with no {target.name}: {count_and_line}."


def _decimal_marks(decoder: Decoder) -> set[str]:
    """The decimal marks that the table has turned out to use."""
    marks = set(decoder.numbers.column_decimals.values())
    if decoder.numbers.table_decimal:
        marks.add(decoder.numbers.table_decimal)
    return marks


def _table_format(decoder: Decoder, options: TableOptions) -> dict[str, Any]:
    """How the table was written, which a model must know to read another table like it."""
    decimal_marks = _decimal_marks(decoder)
    usual_decimal = decimal_marks.pop() if len(decimal_marks) == 1 else None
    return {
        "missing": [str(mark) for mark in as_list(options.missing)],
        "not_missing": [str(mark) for mark in as_list(options.not_missing)],
        "header": options.header,
        "n_columns": len(decoder.table.names),
        "separator": decoder.table.separator,
        "usual_decimal": usual_decimal,
        "dates": dict(decoder.day_first),
    }


def _unused_columns(
    table: Table, frame: pd.DataFrame, used: set[int | None]
) -> dict[str, np.ndarray]:
    return {
        table.names[position]: numbers_or_codes(frame[position])
        for position in frame.columns
        if position not in used
    }


def _date_positions(frame: pd.DataFrame, roles: Roles) -> list[int]:
    """The positions of the columns that hold dates, whether or not `dates=` names them."""
    return [
        position
        for position in text_positions(frame)
        if position in roles.dates or holds_dates(frame[position])
    ]


def _days(decoder: Decoder, frame: pd.DataFrame, positions: list[int]) -> dict[str, np.ndarray]:
    """These date columns as days since 1970, by name.

    A column is left out unless it has a clear date in every row.
    """
    days = {}
    for position in positions:
        with suppress(InputError):
            days[decoder.table.names[position]] = read_times(decoder, frame[position])
    return days


def _notes_on_unused_time(decoder: Decoder, frame: pd.DataFrame, roles: Roles) -> list[str]:
    """A note if `time=` has taken its column out of the features."""
    if roles.time is None or roles.features_are_listed:
        return []
    if roles.time in roles.dropped or roles.time in roles.candidates():
        return []
    names = decoder.table.names
    name = names[roles.time]
    holds_numbers = frame[roles.time].dtype == float
    if holds_numbers:
        fix = setting("features", ["all", name])
    else:
        date_positions = sorted(roles.dates | {roles.time})
        fix = setting("dates", [names[position] for position in date_positions])
    return [
        f"{name} orders the folds and is no feature. For a model that follows a trend, set {fix}"
    ]
