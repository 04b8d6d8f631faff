"""Finding columns that give the target away.

A column can do so by its values, by which of its values are missing (its "gaps"), or in a weighted
sum with other columns (a "mix"). Rows are "neighbours" if they are adjacent when sorted by a
column. A "border" is a place in that order where one class ends and the next begins.
"""

import functools

import numpy as np

from experiments.config.advice import setting
from experiments.config.names import listing
from experiments.evaluation.traps.carriers import find_carriers
from experiments.evaluation.traps.gaps import gaps_give_away
from experiments.evaluation.traps.neighbours import FEWEST_PAIRS, comparable_target, neighbours_by
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset
from mlcore.linear.closed_forms import least_squares
from mlcore.metrics import r2

# These keep the search quick on a large table.
MOST_ROWS = 5000
MOST_MIXED_COLUMNS = 300

# The target is given away if no more than this share of its variation is left unexplained.
MOST_UNEXPLAINED_BY_COLUMN = 0.01
MOST_UNEXPLAINED_BY_MIX = 0.001

# A column is judged only if this share of the rows have a neighbour to compare with. In a column
# of categories that seldom repeat, few rows do.
LEAST_PAIRED_SHARE = 0.5

N_PERIODS = 10  # a table with times is cut into periods, and rows of one period are not compared

# If one class is very common, neighbours share their class by chance. So a column is judged only if
# neighbours in a random order would change class at least FEWEST_CHANCE_CHANGES times, plus
# CHANCE_CHANGES_PER_BORDER times for each border.
FEWEST_CHANCE_CHANGES = 10
CHANCE_CHANGES_PER_BORDER = 2

# A linear model fits any target if there are too few rows per column.
FEWEST_MIX_ROWS = 20
MIX_ROWS_PER_COLUMN = 3

# A mix is fitted on complete rows, so it leaves out a column with this share of gaps or more.
MOST_MISSING_SHARE = 0.2
LARGEST_MIXED_VALUE = 1e100  # keeps sums of squares finite

# The warning names a column of a mix only if the column's term (weight times value) has a standard
# deviation of more than this share of the target's.
LEAST_PART_IN_MIX = 0.01


@functools.lru_cache(maxsize=1)  # a sweep's trials share their Dataset
def leaks_in(data: Dataset) -> list[Caution]:
    """A warning if columns give the target away: each alone, by its gaps, or as a linear mix."""
    # The rows are shuffled. In a file that is sorted by the target, neighbours with equal values
    # would otherwise share their target, and look like a leak.
    rows = np.random.default_rng(0).permutation(len(data.y))[:MOST_ROWS]
    by_values, by_gaps = _leaking_columns(data, rows)
    findings = []
    if by_values:
        findings.append(f"{_each_of(by_values)} gives {data.target} away")
    if by_gaps:
        findings.append(f"whether {' or '.join(by_gaps)} is missing gives {data.target} away")
    if findings:
        return [_leak(data, by_values + by_gaps, ", and ".join(findings))]
    mix = _leaking_mix(data, rows)
    if mix:
        return [_leak(data, mix, f"a linear mix of {listing(mix)} gives {data.target} away")]
    return []


def carried_score_in(data: Dataset) -> list[Caution]:
    """A warning if a near-perfect score rests on just one or two columns."""
    carriers = find_carriers(data)
    if carriers is None:
        return []
    finding = (
        f"a near-perfect score rests on {' and '.join(carriers.names)} alone: a small forest's "
        f"{carriers.score_name} is {carriers.score_alone:.2f} with no other column, and "
        f"{carriers.score_without:.2f} with only the other columns"
    )
    return [_leak(data, carriers.names, finding)]


def _each_of(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"each of {listing(names)}"


def _leak(data: Dataset, names: list[str], finding: str) -> Caution:
    source_columns = [data.source_of(name) for name in names]
    distinct_sources = list(dict.fromkeys(source_columns))
    every_feature_leaks = all(data.source_of(name) in distinct_sources for name in data.names)
    if every_feature_leaks:
        return Caution("leak", names, f"{finding}, and there is no other column to learn from")
    fix = setting("drop", [*data.dropped, *distinct_sources])
    return Caution("leak", names, f"{finding}; if not known when predicting, set {fix}")


def _leaking_columns(data: Dataset, rows: np.ndarray) -> tuple[list[str], list[str]]:
    """The names of the columns that give the target away by their values, and by their gaps."""
    target = comparable_target(data, rows)
    n_classes = len(data.labels or ())
    units = _units(data, rows)
    each_row_alone = np.arange(len(rows))
    by_values = []
    by_gaps = []
    for column, x in zip(data.columns, data.X[rows].T, strict=True):
        # The group column can itself be a leak, as the code of a diagnosis is. To see that,
        # rows of one group must be compared.
        column_units = each_row_alone if column.name == data.group_name else units
        if _gives_away(x, target, column_units, n_classes, is_category=bool(column.categories)):
            by_values.append(column.name)
        elif gaps_give_away(np.isnan(x), target, has_classes=n_classes > 0):
            by_gaps.append(column.name)
    return by_values, by_gaps


def _units(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Each row's unit: its period of time, or else its group, or else the row itself.

    Rows of one unit may have similar targets without any leak, so they are not compared.
    """
    if data.times is not None:
        times = data.times[rows]
        n_earlier = np.sort(times).searchsorted(times)  # for each row, the rows before it in time
        return n_earlier * N_PERIODS // len(rows)
    if data.groups is not None:
        return data.groups[rows]
    return np.arange(len(rows))  # each row is a unit of its own


def _gives_away(
    x: np.ndarray, target: np.ndarray, units: np.ndarray, n_classes: int, is_category: bool
) -> bool:
    """Whether neighbours in `x`, from different units, have nearly the same target.

    `n_classes` is 0 in regression.
    """
    x = np.where(np.isnan(x), np.inf, x)  # so that missing values tie with each other
    has_classes = n_classes > 0
    neighbours = neighbours_by(x, target, has_classes)
    is_counted = units[neighbours.first] != units[neighbours.second]
    n_borders = 0
    if is_category:
        is_counted &= neighbours.is_tied  # categories have no order
    elif has_classes:
        # Even if the column separates the classes perfectly, neighbours differ at each border.
        n_borders = n_classes - 1

    distances = neighbours.distances[is_counted]
    n_pairs = len(distances)
    fewest_pairs = max(FEWEST_PAIRS, LEAST_PAIRED_SHARE * len(x))
    if n_pairs < fewest_pairs:
        return False
    fewest_changes = FEWEST_CHANCE_CHANGES + CHANCE_CHANGES_PER_BORDER * n_borders
    chance_changes = n_pairs * neighbours.chance_distance  # class changes in a random order
    if has_classes and chance_changes < fewest_changes:
        return False
    # With classes, the distances count class changes, and one change per border is expected.
    unexplained = distances.sum() - n_borders
    most_unexplained = MOST_UNEXPLAINED_BY_COLUMN * n_pairs * neighbours.chance_distance
    return bool(unexplained <= most_unexplained)


def _leaking_mix(data: Dataset, rows: np.ndarray) -> list[str]:
    """The names of the number columns whose weighted sum gives the target away, if one does."""
    if data.labels and isinstance(data.labels[0], str):  # a sum cannot give a text label
        return []
    X = data.X[rows]
    y = data.y[rows]
    if data.labels:
        label_values = np.array(data.labels, float)
        y = label_values[y]  # from each row's class index to its numeric label

    is_number = np.array(data.n_categories) == 0
    missing_shares = np.isnan(X).mean(axis=0)
    features = np.flatnonzero(is_number & (missing_shares < MOST_MISSING_SHARE))
    is_missing = np.isnan(X[:, features])
    is_complete = ~is_missing.any(axis=1)
    X = X[is_complete][:, features]
    y = y[is_complete]
    if not _can_judge_mix(X, y):
        return []

    line = least_squares(X, y)
    explained = r2(y, line.predict(X))  # None if the target is constant
    if explained is None or explained < 1 - MOST_UNEXPLAINED_BY_MIX:
        return []
    term_spreads = np.abs(line.coefficients) * X.std(axis=0)
    is_in_mix = term_spreads > LEAST_PART_IN_MIX * y.std()
    return [data.names[feature] for feature in features[is_in_mix]]


def _can_judge_mix(X: np.ndarray, y: np.ndarray) -> bool:
    n_rows, n_columns = X.shape
    if n_columns == 0 or n_columns > MOST_MIXED_COLUMNS:
        return False
    if n_rows < FEWEST_MIX_ROWS + MIX_ROWS_PER_COLUMN * n_columns:
        return False
    largest_value = max(np.abs(X).max(), np.abs(y).max())
    return bool(largest_value <= LARGEST_MIXED_VALUE)
