"""How a model's mean prediction moves with one column: its partial dependence (Friedman, 2001)."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from experiments.models.saved import SavedModel

MOST_VALUES = 15  # a column with more distinct numbers than this is shown at quantiles
OUTER_SHARE = 0.02  # the quantiles leave out this share at each end, where outliers lie
MOST_CATEGORIES = 8
MISSING = "(missing)"
OFTEN_MISSING = 0.05  # a column missing in this share of rows also gets a prediction for NaN
LEAST_TURN = 0.25  # a curve changes direction only if it moves back by this share of its range
LEAST_TREND = 0.5  # a curve has a trend if its ends are this share of its range apart


class Shape(Enum):
    RISES = auto()
    FALLS = auto()
    VALLEY = auto()
    PEAK = auto()
    MOSTLY_RISES = auto()
    MOSTLY_FALLS = auto()
    IRREGULAR = auto()


@dataclass(frozen=True)
class Dependence:
    """For each of `values`, the mean prediction if every row had that value in the column."""

    name: str
    values: np.ndarray  # (n_values,), rising; a date is in days since 1970
    means: np.ndarray  # (n_values, n_outputs)
    categories: list[str] | None = None  # the values' names, if the column is shown as categories
    has_more_categories: bool = False
    is_date: bool = False
    if_missing: np.ndarray | None = None  # (n_outputs,), if a number or date is often missing


def dependence_on(name: str, features: np.ndarray, saved: SavedModel, X: np.ndarray) -> Dependence:
    """How the mean prediction for the rows X depends on the column called `name`.

    `features` are the positions in X that were made from that column. A date makes several.
    """
    shown_feature = features[-1]  # a date's last feature is its number of days since 1970
    values = X[:, shown_feature]
    column = saved.columns[shown_feature]
    is_date = column.name != name  # a date's features have names of their own
    is_missing = np.isnan(values)

    def means_at(chosen: np.ndarray) -> np.ndarray:
        return np.array([_mean_at(value, features, saved, X) for value in chosen])

    present = values[~is_missing]
    distinct = np.unique(present)
    # Two distinct numbers, such as 0 and 1, are shown as categories, but two dates make a curve.
    fewest_values_for_a_curve = 2 if is_date else 3
    is_a_curve = not column.categories and len(distinct) >= fewest_values_for_a_curve
    if is_a_curve:
        grid = distinct if len(distinct) <= MOST_VALUES else _quantiles(present)
        is_often_missing = is_missing.mean() >= OFTEN_MISSING
        if_missing = _mean_at(np.nan, features, saved, X) if is_often_missing else None
        return Dependence(name, grid, means_at(grid), is_date=is_date, if_missing=if_missing)

    codes, counts = np.unique(values, return_counts=True)  # all missing values are one code
    commonest_first = codes[np.argsort(-counts, kind="stable")]
    commonest = np.sort(commonest_first[:MOST_CATEGORIES])
    names = [category_name(code, column.categories) for code in commonest]
    has_more = len(codes) > len(commonest)
    return Dependence(name, commonest, means_at(commonest), names, has_more)


def shape_of(curve: np.ndarray) -> Shape:
    """The way that a curve goes, apart from small wiggles."""
    least_turn = LEAST_TURN * np.ptp(curve)
    largest_fall = (np.maximum.accumulate(curve) - curve).max()
    largest_rise = (curve - np.minimum.accumulate(curve)).max()
    if largest_fall <= least_turn:
        return Shape.RISES
    if largest_rise <= least_turn:
        return Shape.FALLS
    ends = curve[[0, -1]]
    has_valley = ends.min() - curve.min() > least_turn
    has_peak = curve.max() - ends.max() > least_turn
    if has_valley != has_peak:
        return Shape.VALLEY if has_valley else Shape.PEAK
    if not has_trend(curve):
        return Shape.IRREGULAR
    return Shape.MOSTLY_RISES if curve[-1] > curve[0] else Shape.MOSTLY_FALLS


def has_trend(curve: np.ndarray) -> bool:
    net_change = abs(curve[-1] - curve[0])
    return bool(net_change >= LEAST_TREND * np.ptp(curve))


def _quantiles(values: np.ndarray) -> np.ndarray:
    """Quantiles that occur among the values, or every distinct value if the quantiles coincide."""
    shares = np.linspace(OUTER_SHARE, 1 - OUTER_SHARE, MOST_VALUES)
    quantiles = np.unique(np.quantile(values, shares, method="nearest"))
    return quantiles if len(quantiles) > 1 else np.unique(values)


def _mean_at(value: float, features: np.ndarray, saved: SavedModel, X: np.ndarray) -> np.ndarray:
    """The mean prediction, as (n_outputs,), if every row of X had this value in the column."""
    # The features are copied from a row with this value, so that a date's parts fit together.
    shown_feature = features[-1]
    values = X[:, shown_feature]
    has_the_value = np.isnan(values) if np.isnan(value) else values == value
    row_with_the_value = has_the_value.argmax()
    changed = X.copy()
    changed[:, features] = X[row_with_the_value, features]
    return saved.model.predict(changed).mean(axis=0)


def category_name(code: float, categories: list[str] | None) -> str:
    """The name of a column's value. Without categories, that is the number itself."""
    if np.isnan(code):
        return MISSING
    return categories[int(code)] if categories else f"{code:.12g}"
