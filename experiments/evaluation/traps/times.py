"""Rows that follow each other in time. Random folds train on the future, and flatter a score."""

from dataclasses import replace

import numpy as np

from experiments.config.advice import setting
from experiments.evaluation.options import CrossValidation
from experiments.evaluation.traps.falls import fall_between
from experiments.evaluation.traps.names import names_a_time, names_an_origin
from experiments.evaluation.traps.splitting import Finding, further_settings
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset

MOST_SUSPECTS = 2  # each costs two small forests
FEWEST_DISTINCT_VALUES = 3

# The ways to write a point of the calendar as a number, each with its least and greatest value.
YEARS = (1600, 2100)
CALENDARS = (
    YEARS,
    (1900_1, 2100_4),  # a year and a quarter
    (1900_01, 2100_12),  # a year and a month
    (1900_01_01, 2100_12_31),  # a year, a month and a day
    (3e8, 4e9),  # seconds since 1970
    (3e11, 4e12),  # milliseconds since 1970
)
SHORT_YEARS = (30, 99)  # such as 82 for 1982


def find_time_order(data: Dataset, options: CrossValidation) -> Finding | None:
    """A warning if a column holds dates, or if splitting by a numeric time lowers the score."""
    if data.times is not None or data.n_test_rows:
        return None
    dates = [name for name in data.date_columns if not names_an_origin(name)]
    if dates:
        return _about_dates(dates, data, options)
    if not options.diagnose:
        return None
    for name, times in _numbers_that_may_be_times(data)[:MOST_SUSPECTS]:
        finding = _examine(name, times, data, options)
        if finding:
            return finding
    return None


def _about_dates(dates: list[str], data: Dataset, options: CrossValidation) -> Finding:
    """A warning about all these date columns. It advises setting `time` to the first usable one."""
    for name in dates:
        if name in data.days:
            finding = _examine(name, data.days[name], data, options)
            if finding:
                return Finding(replace(finding.caution, columns=dates), finding.advised)
    message = (
        f"{dates[0]} holds dates, and random folds train on the future; to test on what comes "
        "later, the key `time` needs a column with a clear date in every row"
    )
    return Finding(Caution("time", dates, message), advised=None)


def _examine(
    name: str, times: np.ndarray, data: Dataset, options: CrossValidation
) -> Finding | None:
    """A warning if the column holds dates, or if splitting by it lowers the score.

    None if neither is so, or if the rows cannot be split by this column.
    """
    with_times = replace(data, times=times, time_name=name)
    advice = _advice(name, with_times, options)
    if advice is None:
        return None
    timed, settings = advice
    fall = fall_between(data, timed) if options.diagnose else None
    holds_dates = name in data.date_columns
    deserves_warning = holds_dates or fall is not None
    if not deserves_warning:
        return None

    description = "holds dates" if holds_dates else "seems to be a time"
    message = f"{name} {description}, and random folds train on the future"
    if fall:
        message += f": on the latest third of the rows, {fall}"
    message += f"; to test on what comes later, set {' '.join(settings)}"
    return Finding(Caution("time", [name], message), timed)


def _advice(
    name: str, timed: Dataset, options: CrossValidation
) -> tuple[Dataset, list[str]] | None:
    """The data as split by this column, and the settings for that; None if it cannot be split."""
    settings = [setting("time", name)]
    is_a_number_feature = name in timed.names and name not in timed.date_columns
    if is_a_number_feature and not timed.features_are_listed:
        # `time` takes its column out of the features. Keep it, so that a model can follow a trend.
        settings.append(setting("features", ["all", name]))
    other_settings = further_settings(timed, options)
    if other_settings is None and timed.groups is not None:
        # With `group` set, a later period is tested only on groups that are new in it, and there
        # may be none. So try without `group`.
        settings.append(setting("group", None))
        timed = replace(timed, groups=None, group_name="")
        other_settings = further_settings(timed, options)
    if other_settings is None:
        return None
    return timed, settings + other_settings


def _numbers_that_may_be_times(data: Dataset) -> list[tuple[str, np.ndarray]]:
    """The name and values of each column that may be a time, most distinct values first."""
    numbers = {}
    for column, values in zip(data.columns, data.X.T, strict=True):
        if not column.categories and _may_be_a_time(column.name, values):
            numbers[column.name] = values
    # In an unused column, texts are stored as codes 0, 1, 2, ..., which could pass for rising
    # times. So an unused column counts only if its numbers fit a calendar.
    for name, values in data.unused.items():
        if name != data.group_name and _is_on_a_calendar(name, values):
            numbers[name] = values
    n_distinct = {name: len(np.unique(values)) for name, values in numbers.items()}
    suspects = [name for name in numbers if n_distinct[name] >= FEWEST_DISTINCT_VALUES]
    suspects.sort(key=lambda name: -n_distinct[name])
    return [(name, numbers[name]) for name in suspects]


def _may_be_a_time(name: str, values: np.ndarray) -> bool:
    if _is_on_a_calendar(name, values):
        return True
    if not names_a_time(name) or names_an_origin(name):
        return False
    steps = np.diff(values)
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    return bool(is_sorted)


def _is_on_a_calendar(name: str, values: np.ndarray) -> bool:
    """Whether the column is named like a time, and its numbers can be years or dates."""
    if not names_a_time(name) or names_an_origin(name):
        return False
    calendars = [*CALENDARS, SHORT_YEARS] if name.lower() in ("year", "yr") else CALENDARS
    earliest = values.min()
    latest = values.max()
    # If a value is missing, both are NaN and no calendar fits. `time` would refuse such a column.
    return any(least <= earliest and latest <= most for least, most in calendars)
