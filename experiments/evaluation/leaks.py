"""What in a table would flatter a score: columns that give the target away, and rows that belong together.

Most tests here put the rows in the order of one column, and ask how much less neighbours differ than random rows.
"""

import functools
import re
from collections.abc import Iterator

import numpy as np

from experiments.config.names import listing
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset
from experiments.tables.features import ID_NAME
from mlcore.linear.closed_forms import least_squares
from mlcore.metrics import r2

MOST_ROWS, MOST_MIXED_COLUMNS = 5000, 300
GIVEN_AWAY = 0.01  # the share of the target's variation that such a column leaves
MIX_GIVEN_AWAY = 0.001

_UNIT_NAME = re.compile(
    r"(?i)(.*[\W_])?(subject|patient|participant|person|user|customer|speaker|student|household|session|animal)s?"
    r"[\W_]?(id|no|code|name|key)?|.*#"
)


@functools.lru_cache(1)  # a sweep's trials share their Dataset
def leaks_in(data: Dataset) -> list[Caution]:
    # At random, or a file that is sorted by the target would give it away among equal values.
    rows = np.random.default_rng(0).permutation(len(data.y))[:MOST_ROWS]
    X, y = data.X[rows], data.y[rows]
    target = (
        y if data.labels else np.unique(y, return_inverse=True)[1]
    )  # ranks, so that no outlier decides
    alone = [
        c.name
        for c, x in zip(data.columns, X.T, strict=True)
        if _gives_away(x, bool(c.categories), target, data)
    ]
    names = alone or _linear_mix(data, X, y)
    if not names:
        return []
    how = f"{'each of ' * (len(names) > 1) if alone else 'a linear mix of '}{listing(names)} gives"
    drop = ",".join(
        {
            next((d for d in data.date_columns if name.startswith(f"{d}:")), name): 0
            for name in names
        }
    )
    return [
        Caution(
            "leak",
            names,
            f"{how} {data.target} away; if not known when predicting, set drop=[{drop}]",
        )
    ]


def _gives_away(x: np.ndarray, is_category: bool, y: np.ndarray, data: Dataset) -> bool:
    order = np.argsort(x := np.where(np.isnan(x), np.inf, x), kind="stable")
    counted = (
        x[order][1:] == x[order][:-1] if is_category else slice(None)
    )  # categories have no order
    gaps, by_chance = _gaps(y[order], bool(data.labels))
    # Classes that a number parts perfectly still meet once each.
    n_borders = len(data.labels) - 1 if data.labels and not is_category else 0
    n_pairs = len(gaps := gaps[counted])
    is_enough = n_pairs >= max(20, len(x) / 2) and (
        not data.labels or n_pairs * by_chance >= 10 + 2 * n_borders
    )
    return bool(is_enough and gaps.sum() - n_borders <= GIVEN_AWAY * n_pairs * by_chance)


def _gaps(y: np.ndarray, are_classes: bool) -> tuple[np.ndarray, float]:
    """How much each value differs from the next, and how much two at random would."""
    if are_classes:
        return np.diff(y) != 0, 1 - float(
            np.square(np.unique(y, return_counts=True)[1] / len(y)).sum()
        )
    return np.square(np.diff(y.astype(float))), 2 * float(y.var())


def _linear_mix(data: Dataset, X: np.ndarray, y: np.ndarray) -> list[str]:
    if data.labels and isinstance(data.labels[0], str):
        return []
    kept = np.flatnonzero((np.isnan(X).mean(axis=0) < 0.2) & (np.array(data.n_categories) == 0))
    is_complete = ~np.isnan(X[:, kept]).any(axis=1)
    X, y = (
        X[is_complete][:, kept],
        (np.array(data.labels, float)[y] if data.labels else y)[is_complete],
    )
    if (
        not 0 < len(kept) <= MOST_MIXED_COLUMNS
        or len(y) < 20 + 3 * len(kept)
        or max(np.ptp(X), np.ptp(y)) > 1e100
    ):
        return []
    line = least_squares(X, y)
    if (r2(y, line.predict(X)) or 0) < 1 - MIX_GIVEN_AWAY:
        return []
    return [
        data.names[feature]
        for feature in kept[np.abs(line.coefficients) * X.std(axis=0) > 0.01 * y.std()]
    ]


@functools.lru_cache(1)
def groups_in(data: Dataset) -> list[Caution]:
    message = (
        "{0} repeats across folds, and its rows are alike; to test on new ones, set group={0!r}"
    )
    return [Caution("group", [name], message.format(name)) for name in _identifiers(data)][:1]


def _identifiers(data: Dataset) -> Iterator[str]:
    """Columns, used or not, within whose values the target is alike; named like an id, or fixing another column."""
    rows = np.random.default_rng(0).permutation(min(len(data.y), 4 * MOST_ROWS))
    y = data.y[rows] if data.labels else np.unique(data.y[rows], return_inverse=True)[1]
    columns = dict(zip(data.names, data.X[rows].T, strict=True)) | {
        name: v[rows] for name, v in data.unused.items()
    }
    dates = tuple(f"{name}:" for name in data.date_columns)
    for name in sorted(columns, key=lambda name: not _is_named_so(name)):
        x = columns[name]
        if name in data.date_columns or name.startswith(dates) or (x[:100] % 1 > 0).any():
            continue
        n_values = len(np.unique(x[~np.isnan(x)]))
        if n_values < (5 if _is_named_so(name) else 20) or n_values > len(x) / 1.5:
            continue
        order = np.argsort(x, kind="stable")
        is_pair = x[order][1:] == x[order][:-1]
        gaps, by_chance = _gaps(y[order], bool(data.labels))
        if (
            len(gaps := gaps[is_pair]) < 20
            or gaps.mean() + 3 * gaps.std() / len(gaps) ** 0.5 >= 0.9 * by_chance
        ):
            continue
        first, second = order[:-1][is_pair], order[1:][is_pair]
        if _is_named_so(name) or any(
            _is_fixed(v, first, second) for v in columns.values() if v is not x
        ):
            yield name


def _is_named_so(name: str) -> bool:
    return bool(ID_NAME.fullmatch(name) or _UNIT_NAME.fullmatch(name))


def _is_fixed(values: np.ndarray, first: np.ndarray, second: np.ndarray) -> bool:
    """A column that varies, but never within these pairs of rows."""
    if (np.abs(values[first[:50]] - values[second[:50]]) > 0).any():
        return False
    return (
        not (np.abs(values[first] - values[second]) > 0).any()
        and float(np.mean(np.abs(np.diff(values)) > 0)) > 0.2
    )
