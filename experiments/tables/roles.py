"""What the config says each of a table's columns is for."""

from dataclasses import dataclass

from experiments.config.table_keys import Columns, TableOptions, as_list
from experiments.tables.table import Table
from experiments.tables.target import find_target
from mlcore.errors import InputError


@dataclass(frozen=True)
class Roles:
    """The columns that the config's keys name, as positions in the table."""

    target: int
    group: int | None
    time: int | None
    weights: int | None
    features: list[int]
    features_are_listed: bool  # False for features=all
    beside_all: set[int]  # the columns listed after `all`, such as year in features=[all,year]
    dropped: set[int]
    dates: set[int]
    categorical: set[int]
    as_categories: set[int]  # those in `categorical`, and those that the file declares nominal

    def candidates(self) -> list[int]:
        """The columns that may become features, in the order that a model would have them."""
        positions = _without_repeats([*self.features, *sorted(self.dates)])
        excluded = self.dropped | {self.target}
        return [position for position in positions if position not in excluded]

    def is_named(self, position: int) -> bool:
        """Whether the config names this column. A named column is never dropped as a row id."""
        if self.features_are_listed:
            return True
        return position in self.beside_all or position in self.categorical or position in self.dates

    def may_be_row_index(self, position: int) -> bool:
        """Whether this is the table's first column, and there are several features."""
        return position == 0 and len(self.features) > 1


def find_roles(table: Table, options: TableOptions) -> Roles:
    """The positions of the columns that `options` names. An unknown column is refused."""
    target = find_target(table, options.target)
    group = _position(table, options.group, "group")
    time = _position(table, options.time, "time")
    weights = _position(table, options.weights, "weights")
    dropped = set(_positions(table, options.drop, "drop"))
    categorical = set(_positions(table, options.categorical, "categorical"))
    dates = set(_positions(table, options.dates, "dates"))

    features_are_listed = not _asks_for_all(table, options.features)
    beside_all = set()
    if features_are_listed:
        features = _positions(table, options.features, "features")
    else:
        further_names = as_list(options.features)[1:]  # the first item is "all"
        beside_all = set(_positions(table, further_names, "features"))
        with_other_role = {group, time, weights}
        named_as_features = beside_all | categorical
        not_features = (with_other_role - named_as_features) | {target}
        all_positions = range(len(table.names))
        features = [position for position in all_positions if position not in not_features]

    if target in (*features, *beside_all, group, time, weights):
        name = table.names[target]
        raise InputError(f"features, group, time and weights must not include the target, {name!r}")
    return Roles(
        target=target,
        group=group,
        time=time,
        weights=weights,
        features=features,
        features_are_listed=features_are_listed,
        beside_all=beside_all,
        dropped=dropped,
        dates=dates,
        categorical=categorical,
        as_categories=categorical | table.nominal,
    )


def _asks_for_all(table: Table, features: Columns) -> bool:
    """Whether `features` is `all`, or a list that starts with `all`.

    If the table has a column named "all", then in a list the word means that column.
    """
    if features == "all":
        return True
    starts_with_all = as_list(features)[0] == "all"
    return starts_with_all and table.find(["all"]) is None


def _position(table: Table, column: str | int | None, key: str) -> int | None:
    return None if column is None else table.position(column, key)


def _positions(table: Table, columns: Columns, key: str) -> list[int]:
    return _without_repeats([table.position(column, key) for column in as_list(columns)])


def _without_repeats(positions: list[int]) -> list[int]:
    return list(dict.fromkeys(positions))
