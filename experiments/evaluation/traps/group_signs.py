"""The signs that a column names each row's group: a subject, a firm, a site.

A "step" is a column that says when a row was measured, such as a year or a visit. In a "panel",
each group has about one row at each step. A "cell" is one group at one step.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from experiments.evaluation.traps.names import names_a_step, names_an_id
from experiments.tables.dataset import Dataset

# These keep the search quick on a large table.
MOST_ROWS = 20_000
MOST_COLUMNS = 200  # later columns are searched only if they are named like an id
ROWS_TRIED_FOR_FRACTIONS = 100  # a column with fractions in its first rows names no groups
PAIRS_TRIED_FIRST = 50

FEWEST_GROUPS = 5
FEWEST_EQUAL_GROUPS = 8  # below this, groups of equal size are likely an experiment's treatments
# Some signs also show in ordinary categories, so they count only with this many groups or more.
MANY_GROUPS = 20
FEWEST_ROWS_PER_GROUP = 1.5  # on average; ids that hardly repeat make no groups
LARGEST_GROUP_SHARE = 0.4
MOST_MISSING_SHARE = 0.1

# Another column that is constant within every group counts as a sign only if its values differ in
# more than this share of random pairs of rows. One that hardly varies could be constant by chance.
LEAST_CHANGING_SHARE = 0.2

# In a panel, most groups are seen at many of the steps, and hardly ever twice at one step.
LEAST_FILLED_SHARE = 0.15  # the share of cells that have a row
LEAST_SINGLE_SHARE = 0.98  # the share of rows that do not repeat a cell

# In a panel with replicates, nearly every group has the same small number of rows at each step.
MOST_REPLICATES = 6
LEAST_REGULAR_SHARE = 0.95  # the share of filled cells that have the usual number of rows

Columns = dict[str, np.ndarray]


class Sign(IntEnum):
    """What makes a column look like a name for groups. The surest sign has the lowest number."""

    NAME = 1  # the column is named like an id
    PANEL = 2  # the column identifies the row, together with a time or visit
    FIXES_ANOTHER_COLUMN = 3  # another column is constant within each group, like a farm's area
    RUNS = 4  # each value's rows stand together in the file
    REPLICATES = 5  # each value has equally many rows at every visit, such as one for each eye


class Suspect(NamedTuple):
    sign: Sign
    name: str
    values: np.ndarray  # for every row of the table


def suspects_in(data: Dataset) -> list[Suspect]:
    """The columns, used as features or not, that show a sign of naming groups, surest first."""
    features = dict(zip(data.names, data.X.T, strict=True))
    full_columns = features | data.unused
    rows = _rows_to_search(len(data.y))
    sampled_columns = {name: values[rows] for name, values in full_columns.items()}
    steps = [name for name in sampled_columns if names_a_step(name) or name in data.date_columns]
    suspects = []
    for name in _candidates(data, list(sampled_columns)):
        values = full_columns[name]
        if names_an_id(name):
            # All rows are counted, since a part of a long file may hold each id only once.
            repeats = _group_sizes(values) is not None
            sign = Sign.NAME if repeats else None
        else:
            sign = _sign_in_structure(name, sampled_columns, steps)
        if sign:
            suspects.append(Suspect(sign, name, values))
    return sorted(suspects, key=lambda suspect: suspect.sign)


def _rows_to_search(n_rows: int) -> slice | np.ndarray:
    """All rows, or for a long table, stretches of consecutive rows from all over the file."""
    if n_rows <= MOST_ROWS:
        return slice(None)
    n_stretches = 20
    length = MOST_ROWS // n_stretches
    starts = np.arange(n_stretches) * (n_rows // n_stretches)
    return np.concatenate([np.arange(start, start + length) for start in starts])


def _candidates(data: Dataset, names: list[str]) -> Iterator[str]:
    """The columns to search.

    Dates and the time column are never searched. Of the others, one named like an id always is.
    The rest are searched if they are among the first MOST_COLUMNS and not named like a step.
    """
    for position, name in enumerate(names):
        if name == data.time_name or data.source_of(name) in data.date_columns:
            continue
        may_show_structure = position < MOST_COLUMNS and not names_a_step(name)
        if names_an_id(name) or may_show_structure:
            yield name


def _sign_in_structure(name: str, columns: Columns, steps: list[str]) -> Sign | None:
    """The surest sign of groups that the column's values show, whatever its name; or None."""
    x = columns[name]
    sizes = _group_sizes(x)
    if sizes is None:
        return None
    n_groups = len(sizes)
    if any(_is_panel(x, n_groups, columns[step]) for step in steps):
        return Sign.PANEL
    if n_groups >= MANY_GROUPS and _fixes_another_column(name, columns):
        return Sign.FIXES_ANOTHER_COLUMN
    if _stands_in_runs(x, sizes):
        return Sign.RUNS
    if any(_has_replicates(x, n_groups, columns[step]) for step in steps):
        return Sign.REPLICATES
    return None


def _group_sizes(x: np.ndarray) -> np.ndarray | None:
    """Each value's number of rows; None unless the column holds whole numbers that repeat."""
    fractional_parts = x[:ROWS_TRIED_FOR_FRACTIONS] % 1
    has_fractions = (fractional_parts > 0).any()
    is_missing = np.isnan(x)
    if has_fractions or is_missing.mean() > MOST_MISSING_SHARE:
        return None
    _, sizes = np.unique(x[~is_missing], return_counts=True)
    most_groups = len(x) / FEWEST_ROWS_PER_GROUP
    if not FEWEST_GROUPS <= len(sizes) <= most_groups:
        return None
    if sizes.max() > LARGEST_GROUP_SHARE * len(x):
        return None
    return sizes


def _is_panel(x: np.ndarray, n_groups: int, step: np.ndarray) -> bool:
    """Whether the groups in `x` fill enough cells, and hardly any cell has two rows."""
    n_rows = len(x)
    n_cells = n_groups * len(np.unique(step))  # one for each group at each step
    fewest_rows = LEAST_FILLED_SHARE * n_cells
    most_rows = n_cells / LEAST_SINGLE_SHARE
    if not fewest_rows <= n_rows <= most_rows:
        return False
    order = np.lexsort((step, x))  # by group, then by step
    repeats_the_group = np.diff(x[order]) == 0
    repeats_the_step = np.diff(step[order]) == 0
    repeats_a_cell = repeats_the_group & repeats_the_step
    single_share = 1 - repeats_a_cell.mean()
    return bool(single_share >= LEAST_SINGLE_SHARE)


def _has_replicates(x: np.ndarray, n_groups: int, step: np.ndarray) -> bool:
    """Whether nearly all the filled cells have the same number of rows: few, but at least two."""
    n_cells = n_groups * len(np.unique(step))
    if n_groups < FEWEST_EQUAL_GROUPS or len(x) > MOST_REPLICATES * n_cells:
        return False
    cell_sizes = pd.DataFrame({"group": x, "step": step}).value_counts()
    usual_size = cell_sizes.median()
    regular_share = (cell_sizes == usual_size).mean()
    return bool(usual_size > 1 and regular_share >= LEAST_REGULAR_SHARE)


def _stands_in_runs(x: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether each value's rows stand together, and there are enough such runs to be groups."""
    starts_a_new_run = _differ(x[1:], x[:-1])
    n_runs = 1 + int(starts_a_new_run.sum())
    if n_runs != len(sizes):
        return False
    are_equally_long = sizes.min() == sizes.max()
    return n_runs >= (FEWEST_EQUAL_GROUPS if are_equally_long else MANY_GROUPS)


def _fixes_another_column(name: str, columns: Columns) -> bool:
    """Whether some other column is constant within each of this column's groups."""
    x = columns[name]
    # Pair each row with the next row of its group.
    order = np.argsort(x, kind="stable")
    sorted_x = x[order]
    is_tied = sorted_x[:-1] == sorted_x[1:]
    # Shuffled, so that the pairs which are tried first come from many groups.
    pair_starts = np.random.default_rng(0).permutation(np.flatnonzero(is_tied))
    first = order[pair_starts]
    second = order[pair_starts + 1]
    others = [values for other, values in columns.items() if other != name]
    return any(_is_fixed(values, first, second) for values in others[:MOST_COLUMNS])


def _is_fixed(values: np.ndarray, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether a column varies, but never between the rows `first[i]` and `second[i]`."""
    # A few pairs rule out most columns, so try those first.
    few_first = first[:PAIRS_TRIED_FIRST]
    few_second = second[:PAIRS_TRIED_FIRST]
    if _differ(values[few_first], values[few_second]).any():
        return False
    if _differ(values[first], values[second]).any():
        return False
    shuffled = np.random.default_rng(0).permutation(values)
    changing_share = _differ(values, shuffled).mean()
    return bool(changing_share > LEAST_CHANGING_SHARE)


def _differ(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Where two arrays differ. Unlike `!=`, this is False where either value is missing."""
    return (these < those) | (these > those)
