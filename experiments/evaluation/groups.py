"""Rows that belong together, such as one patient's. Random folds part them, and flatter a score."""

import functools
import re
from collections.abc import Iterable

import numpy as np

from experiments.evaluation.neighbours import (
    FEWEST_PAIRS,
    Neighbours,
    comparable_target,
    neighbours_by,
)
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset
from experiments.tables.features import ID_NAME

# These keep the search quick on a large table.
MOST_ROWS = 20_000
ROWS_TRIED_FOR_FRACTIONS = 100
PAIRS_TRIED_FIRST = 50

# A column with fewer values is taken for an ordinary category.
FEWEST_GROUPS = 20
FEWEST_NAMED_GROUPS = 5  # the limit for a column that is named like an id
FEWEST_ROWS_A_GROUP = 1.5  # on average; ids that hardly repeat make no groups

# Rows are alike if the mean gap between their targets is under this share of the gap between
# random rows, by this many standard errors.
ALIKE_SHARE = 0.9
ALIKE_STANDARD_ERRORS = 3

# A column that changes less often from one random row to the next could be fixed by chance.
LEAST_CHANGING_SHARE = 0.2

_UNIT_NAME = re.compile(
    r"""
    (.*[\W_])?  # any words before it
    (subject|patient|participant|person|user|customer|speaker|student|household|session|animal)s?
    [\W_]?(id|no|code|name|key)?  # as in "patient", "Patient No" or "main_user_id"
    |
    .*\#  # as in "subject#"
    """,
    re.IGNORECASE | re.VERBOSE,
)


@functools.lru_cache(maxsize=1)  # a sweep's trials share their Dataset
def groups_in(data: Dataset) -> list[Caution]:
    """A warning if a column, used as a feature or not, seems to name each row's group."""
    name = _group_column(data)
    if name is None:
        return []
    fix = f"to test on new ones, set group={name!r}"
    return [Caution("group", [name], f"{name} repeats across folds, and its rows are alike; {fix}")]


def _group_column(data: Dataset) -> str | None:
    """The name of a column within whose values the target is alike.

    The column must also be named like an id, or fix the value of another column, as a farm fixes
    its acres.
    """
    n_rows = min(len(data.y), MOST_ROWS)
    rows = np.random.default_rng(0).permutation(n_rows)
    target = comparable_target(data, rows)
    columns = dict(zip(data.names, data.X[rows].T, strict=True))
    for name, values in data.unused.items():
        columns[name] = values[rows]

    for name in _candidates(data, columns):
        if not _repeats_like_an_id(name, columns[name]):
            continue
        neighbours = neighbours_by(columns[name], target, has_classes=bool(data.labels))
        if not _are_ties_alike(neighbours):
            continue
        if _is_id_name(name) or _fixes_another_column(name, columns, neighbours):
            return name
    return None


def _candidates(data: Dataset, names: Iterable[str]) -> list[str]:
    """The column names without dates and their parts. Names that suggest an id come first."""
    part_prefixes = tuple(f"{date}:" for date in data.date_columns)
    id_names = []
    other_names = []
    for name in names:
        if name in data.date_columns or name.startswith(part_prefixes):
            continue
        if _is_id_name(name):
            id_names.append(name)
        else:
            other_names.append(name)
    return id_names + other_names


def _is_id_name(name: str) -> bool:
    return bool(ID_NAME.fullmatch(name) or _UNIT_NAME.fullmatch(name))


def _repeats_like_an_id(name: str, x: np.ndarray) -> bool:
    """Whether a column holds many different whole numbers or codes, and repeats them."""
    has_fractions = (x[:ROWS_TRIED_FOR_FRACTIONS] % 1 > 0).any()
    if has_fractions:
        return False
    present = x[~np.isnan(x)]
    n_groups = len(np.unique(present))
    fewest = FEWEST_NAMED_GROUPS if _is_id_name(name) else FEWEST_GROUPS
    return fewest <= n_groups <= len(x) / FEWEST_ROWS_A_GROUP


def _are_ties_alike(neighbours: Neighbours) -> bool:
    """Whether rows that share a value differ clearly less in their target than random rows do."""
    gaps = neighbours.gaps[neighbours.is_tied]
    if len(gaps) < FEWEST_PAIRS:
        return False
    margin = ALIKE_STANDARD_ERRORS * gaps.std() / len(gaps) ** 0.5
    return bool(gaps.mean() + margin < ALIKE_SHARE * neighbours.chance_gap)


def _fixes_another_column(
    name: str, columns: dict[str, np.ndarray], neighbours: Neighbours
) -> bool:
    first = neighbours.first[neighbours.is_tied]
    second = neighbours.second[neighbours.is_tied]
    others = [values for other, values in columns.items() if other != name]
    return any(_is_fixed(values, first, second) for values in others)


def _is_fixed(values: np.ndarray, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether a column varies, but never within these pairs of rows."""
    early = slice(PAIRS_TRIED_FIRST)  # a few pairs rule out most columns
    if _differ(values[first[early]], values[second[early]]).any():
        return False
    if _differ(values[first], values[second]).any():
        return False
    changes = _differ(values[1:], values[:-1])  # from each row to the next; rows are shuffled
    return bool(changes.mean() > LEAST_CHANGING_SHARE)


def _differ(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Where two arrays differ. Unlike with `!=`, a missing value differs from nothing."""
    return np.abs(these - those) > 0
