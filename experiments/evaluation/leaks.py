"""What in a table would flatter a score: columns that give the target away, and duplicate rows."""

import functools

import numpy as np

from experiments.config.names import listing
from experiments.evaluation.neighbours import FEWEST_PAIRS, comparable_target, neighbours_by
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset
from mlcore.linear.closed_forms import least_squares
from mlcore.metrics import r2

# These keep the search quick on a large table.
MOST_ROWS = 5000
MOST_MIXED_COLUMNS = 300

# The target is given away if no more than this share of its variation is left.
GIVEN_AWAY = 0.01
MIX_GIVEN_AWAY = 0.001

LEAST_PAIRED_SHARE = 0.5  # categories that seldom repeat say nothing of most rows

# If chance gave few changes of class between neighbours, their absence would show nothing.
FEWEST_CHANCE_CHANGES = 10
CHANCE_CHANGES_A_BORDER = 2

# A line fits any target if it has few rows for its columns.
FEWEST_MIX_ROWS = 20
MIX_ROWS_A_COLUMN = 3

MOST_MISSING_SHARE = 0.2  # a mix is fitted on complete rows, and an emptier column leaves few
WIDEST_RANGE = 1e100  # keeps sums of squares finite
LEAST_PART_IN_MIX = 0.01  # of the target's s.d.; a column that adds less is not named


def duplicates_in(data: Dataset, consequence: str) -> list[Caution]:
    """A warning if rows repeat. `consequence` ends the sentence "... duplicate rows can leak"."""
    count = int(data.is_duplicate.sum())
    if not count:
        return []
    message = f"{count:,} duplicate rows can leak {consequence}"
    return [Caution("duplicates", columns=[], message=message)]


@functools.lru_cache(maxsize=1)  # a sweep's trials share their Dataset
def leaks_in(data: Dataset) -> list[Caution]:
    """A warning if some columns give the target away, each alone or as a linear mix."""
    # The rows are shuffled. In a file that is sorted by the target, neighbours with equal values
    # would otherwise share their target, and look like a leak.
    rows = np.random.default_rng(0).permutation(len(data.y))[:MOST_ROWS]
    alone = _leaking_columns(data, rows)
    names = alone or _leaking_mix(data, rows)
    if not names:
        return []
    if not alone:
        subject = f"a linear mix of {listing(names)}"
    elif len(names) > 1:
        subject = f"each of {listing(names)}"
    else:
        subject = names[0]
    sources = [_source_column(data, name) for name in names]
    to_drop = dict.fromkeys(sources)  # each once, in order
    fix = f"if not known when predicting, set drop=[{','.join(to_drop)}]"
    return [Caution("leak", names, f"{subject} gives {data.target} away; {fix}")]


def _source_column(data: Dataset, feature_name: str) -> str:
    """The name of the column that a feature comes from: for a part of a date, the date column."""
    for date in data.date_columns:
        if feature_name.startswith(f"{date}:"):
            return date
    return feature_name


def _leaking_columns(data: Dataset, rows: np.ndarray) -> list[str]:
    """The names of the columns that each give the target away."""
    target = comparable_target(data, rows)
    n_classes = len(data.labels or ())
    names = []
    for column, x in zip(data.columns, data.X[rows].T, strict=True):
        if _gives_away(x, target, n_classes, is_category=bool(column.categories)):
            names.append(column.name)
    return names


def _gives_away(x: np.ndarray, target: np.ndarray, n_classes: int, is_category: bool) -> bool:
    """Whether neighbours in `x` have nearly the same target. `n_classes` is 0 in regression."""
    x = np.where(np.isnan(x), np.inf, x)  # so that missing values tie with each other
    has_classes = n_classes > 0
    neighbours = neighbours_by(x, target, has_classes)
    gaps = neighbours.gaps
    n_borders = 0
    if is_category:
        gaps = gaps[neighbours.is_tied]  # categories have no order
    elif has_classes:
        n_borders = n_classes - 1  # classes that a number parts perfectly still meet once each

    n_pairs = len(gaps)
    fewest_pairs = max(FEWEST_PAIRS, LEAST_PAIRED_SHARE * len(x))
    if n_pairs < fewest_pairs:
        return False
    fewest_changes = FEWEST_CHANCE_CHANGES + CHANCE_CHANGES_A_BORDER * n_borders
    chance_changes = n_pairs * neighbours.chance_gap  # of class, between random neighbours
    if has_classes and chance_changes < fewest_changes:
        return False
    variation_left = gaps.sum() - n_borders
    return bool(variation_left <= GIVEN_AWAY * n_pairs * neighbours.chance_gap)


def _leaking_mix(data: Dataset, rows: np.ndarray) -> list[str]:
    """The names of the number columns whose weighted sum gives the target away, if one does."""
    if data.labels and isinstance(data.labels[0], str):
        return []
    X = data.X[rows]
    y = data.y[rows]
    if data.labels:
        number_of_class = np.array(data.labels, float)
        y = number_of_class[y]

    is_number = np.array(data.n_categories) == 0
    missing_shares = np.isnan(X).mean(axis=0)
    features = np.flatnonzero(is_number & (missing_shares < MOST_MISSING_SHARE))
    is_complete = ~np.isnan(X[:, features]).any(axis=1)
    X = X[is_complete][:, features]
    y = y[is_complete]
    if not _can_judge_mix(X, y):
        return []

    line = least_squares(X, y)
    explained = r2(y, line.predict(X)) or 0
    if explained < 1 - MIX_GIVEN_AWAY:
        return []
    parts = np.abs(line.coefficients) * X.std(axis=0)
    is_in_mix = parts > LEAST_PART_IN_MIX * y.std()
    return [data.names[feature] for feature in features[is_in_mix]]


def _can_judge_mix(X: np.ndarray, y: np.ndarray) -> bool:
    n_rows, n_columns = X.shape
    if n_columns == 0 or n_columns > MOST_MIXED_COLUMNS:
        return False
    if n_rows < FEWEST_MIX_ROWS + MIX_ROWS_A_COLUMN * n_columns:
        return False
    value_range = max(np.ptp(X), np.ptp(y))
    return bool(value_range <= WIDEST_RANGE)
