"""Which of a table's columns are worth learning from."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from experiments.config.names import listing
from experiments.tables.columns import Column, Decoder
from experiments.tables.dates import DATE_PARTS
from experiments.tables.roles import Roles
from experiments.tables.table import Table

ID_NAME = re.compile(
    r"""
    (?i:
        (.*[\W_])? (id|no|number)    # id or row_number, but not amount_paid
      | id[\W_].*                    # id_card
      | index
      | unnamed:[ ]0                 # a first column without a name
      | (customer|emp|employee|passenger|row|user) (id|number)
    )
    | .*[a-z] (Id|ID|Number)         # OrderId
    """,
    re.VERBOSE,
)

_VALUES_FOR_A_FIRST_LOOK = 100  # if a column is not constant, its first values usually show it
_FEW_CATEGORIES = 20  # a column with few categories is an identifier only if all its rows differ
_NEARLY_ALL = 0.95  # this share of the rows must differ for numbers to count as identifiers

_CONSTANT = "constant"
_IDENTIFIER = "identifier-like (features= can keep them)"


@dataclass
class Features:
    columns: list[Column] = field(default_factory=list)
    values: list[np.ndarray] = field(default_factory=list)  # (n_rows,) for each column
    positions: list[int] = field(default_factory=list)  # of each one's source column in the table
    left_out: dict[str, list[str]] = field(default_factory=dict)  # names, by reason

    def keep(self, column: Column, values: np.ndarray, position: int) -> None:
        self.columns.append(column)
        self.values.append(values)
        self.positions.append(position)

    def leave_out(self, column: Column, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(column.name)

    def notes(self) -> list[str]:
        """Sentences on the columns that were left out, hold categories or lack values."""
        notes = []
        for reason, names in self.left_out.items():
            notes.append(f"Left out as {reason}: {listing(names)}.")

        with_categories = []
        with_gaps = []
        for column, values in zip(self.columns, self.values, strict=True):
            if column.categories:
                with_categories.append(f"{column.name} ({len(column.categories):,})")
            n_missing = np.count_nonzero(np.isnan(values))
            if n_missing:
                with_gaps.append(f"{column.name} ({n_missing:,})")
        if with_categories:
            notes.append(f"Categories: {listing(with_categories)}.")
        if with_gaps:
            notes.append(f"Missing values: {listing(with_gaps)}.")
        return notes


def choose_features(
    decoder: Decoder, frame: pd.DataFrame, roles: Roles, keeps_constants: bool
) -> Features:
    """The decoded columns that `roles` allows as features, without constants and identifiers."""
    features = Features()
    for position in roles.candidates():
        for column, values in _decoded(decoder, frame[position], roles):
            if not keeps_constants and _is_constant(values):
                features.leave_out(column, _CONSTANT)
            elif _is_unwanted_identifier(decoder.table, roles, position, column, values):
                features.leave_out(column, _IDENTIFIER)
            else:
                features.keep(column, values, position)
    return features


def _decoded(decoder: Decoder, cells: pd.Series, roles: Roles) -> list[tuple[Column, np.ndarray]]:
    """The features that one column gives, each with its values.

    A column of dates gives a feature for each of DATE_PARTS. Any other column gives one.
    """
    position = cells.name
    if position not in roles.dates:
        as_categories = position in roles.as_categories
        return [decoder.decode(cells, as_categories=as_categories)]
    name = decoder.table.names[position]
    parts = decoder.decode_dates(cells)
    return [(Column(f"{name}:{part}"), parts[:, index]) for index, part in enumerate(DATE_PARTS)]


def _is_constant(values: np.ndarray) -> bool:
    return _are_all_alike(values[:_VALUES_FOR_A_FIRST_LOOK]) and _are_all_alike(values)


def _are_all_alike(values: np.ndarray) -> bool:
    """Whether the values are all equal, or all missing.

    [1, NaN, 1] is not alike: a checkbox is often stored as 1 if ticked, and as missing if not.
    """
    if np.isnan(values[0]):
        return bool(np.isnan(values).all())
    return bool((values == values[0]).all())


def _is_unwanted_identifier(
    table: Table, roles: Roles, position: int, column: Column, values: np.ndarray
) -> bool:
    """Whether the column only tells rows apart, and the config does not ask for it."""
    if roles.is_named(position):
        return False
    if position in table.row_labels:
        return True
    if column.categories:
        return _has_too_many_categories(len(column.categories), values)
    if ID_NAME.fullmatch(column.name):
        return _are_mostly_distinct_whole_numbers(values)
    return roles.may_be_row_index(position) and _counts_the_rows(values)


def _has_too_many_categories(n_categories: int, codes: np.ndarray) -> bool:
    every_row_differs = n_categories == len(codes)
    if every_row_differs:
        return True
    if n_categories <= _FEW_CATEGORIES:
        return False
    n_present = len(_present(codes))
    return n_categories > n_present / 2  # each category is seen less than twice, on average


def _are_mostly_distinct_whole_numbers(values: np.ndarray) -> bool:
    present = _present(values)
    if (present != present.round()).any():
        return False
    return len(np.unique(present)) >= _NEARLY_ALL * len(values)


def _counts_the_rows(values: np.ndarray) -> bool:
    """Whether the values are 0, 1, 2, ... or 1, 2, 3, ..."""
    if values[0] not in (0, 1) or not _are_mostly_distinct_whole_numbers(values):
        return False
    steps = np.diff(_present(values))
    return bool((steps == 1).all())


def _present(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]
