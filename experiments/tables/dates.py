"""Dates as features."""

import re

import numpy as np
import pandas as pd

PARTS = ("year", "month", "weekday", "hour", "elapsed")

_YEAR_LAST = r"^(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}|\d\d)\b,?(.*)"
_CLOCK_WITH_POINTS = r"[ T]\d\d?\.\d\d(\.\d\d)?$"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WORDED = rf"(\w+,? )?(\d\d?[ -]{_MONTH}|{_MONTH} \d\d?),?[ -]\d\d"
looks_like_date = re.compile(rf"(?i){_YEAR_LAST}|\d{{4}}[./-]\d\d?[./-]\d|{_WORDED}").match


def parse_dates(texts: np.ndarray, day_first: bool) -> pd.Series:
    """In UTC where they name a time zone. NaT for a text that is no date in this order."""
    cells = pd.Series(texts, dtype=object).str.replace(
        _CLOCK_WITH_POINTS, lambda m: m[0].replace(".", ":"), regex=True
    )
    first, second, year, clock = (
        part for _, part in cells.str.extract(_YEAR_LAST).fillna("").items()
    )
    year = year.where(year.str.len() != 2, np.where(year < "69", "20", "19") + year)
    month, day = (second, first) if day_first else (first, second)
    cells = cells.where(
        first == "", year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + clock
    )
    dates = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    is_worded = (
        dates.isna() & cells.map(looks_like_date).notna() & (month.str.zfill(2) <= "12")
    )  # or has AM or PM
    return dates.fillna(pd.to_datetime(cells[is_worded], format="mixed", utc=True, errors="coerce"))


def date_parts(dates: pd.Series) -> np.ndarray:
    """(n, len(PARTS)). Monday is 0, and elapsed time is in days since 1970."""
    elapsed = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return np.array(
        [dates.dt.year, dates.dt.month, dates.dt.day_of_week, dates.dt.hour, elapsed], float
    ).T
