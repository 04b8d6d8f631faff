"""Dates as features."""

import re

import numpy as np
import pandas as pd

DATE_PARTS = ("year", "month", "weekday", "hour", "elapsed")

# Such as 01.03.2021 or 3/1/21, 10:30. Which number is the day is not yet known.
_YEAR_LAST = r"^(?P<first>\d\d?)[./-] ?(?P<second>\d\d?)[./-] ?(?P<year>\d{4}|\d\d)\b,?(?P<time>.*)"
# Such as 2021-03-01.
_YEAR_FIRST = r"\d{4}[./-]\d\d?[./-]\d"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Such as 1-Mar-21 or Monday, March 1, 2021.
_WORDED = rf"(\w+,? )?(\d\d?[ -]{_MONTH}|{_MONTH} \d\d?),?[ -]\d\d"
_START_OF_DATE = re.compile(f"{_YEAR_LAST}|{_YEAR_FIRST}|{_WORDED}", re.IGNORECASE)
# Such as the 10.30 of 01.03.2021 10.30.
_TIME_WITH_POINTS = r"[ T]\d\d?\.\d\d(\.\d\d)?$"

# These are compared with fields that are still text. Two-digit strings sort as their numbers do.
_PIVOT_YEAR = "69"  # as in strptime, 68 is 2068 and 69 is 1969
_LAST_MONTH = "12"

_N_MONTHS = 12
_MOST_DAYS = 31
_NANOSECOND_YEAR_RANGE = (1678, 2261)  # the years that a 64-bit count of nanoseconds can hold


def looks_like_date(text: str) -> bool:
    start = _START_OF_DATE.match(text)
    if not start:
        return False
    if start["year"] is None:  # only _YEAR_LAST has this group, and only it needs a further check
        return True
    # Rule out times of day, such as 18.00.00 or 18.45.10, which match _YEAR_LAST too.
    smaller, larger = sorted([int(start["first"]), int(start["second"])])
    return 1 <= smaller <= _N_MONTHS and larger <= _MOST_DAYS


def parse_dates(texts: np.ndarray, day_first: bool) -> pd.Series:
    """Each text's date in UTC, or NaT if the text is no date with this order of day and month."""
    cells = pd.Series(texts, dtype=object)
    cells = cells.str.replace(_TIME_WITH_POINTS, _with_colons, regex=True)

    # Dates whose year comes last are respelt as ISO 8601. For the others, each field is empty.
    fields = cells.str.extract(_YEAR_LAST).fillna("")
    year = _with_century(fields["year"])
    first = fields["first"].str.zfill(2)
    second = fields["second"].str.zfill(2)
    month = second if day_first else first
    day = first if day_first else second
    respelt = year + "-" + month + "-" + day + fields["time"]
    has_year_last = fields["year"] != ""
    cells = cells.mask(has_year_last, respelt)
    dates = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")

    # Words, such as March or PM, need the lenient parser.
    is_date_like = cells.map(looks_like_date).astype(bool)
    # Given a month over 12, that parser would silently swap the month and the day.
    has_impossible_month = month > _LAST_MONTH
    is_worded = dates.isna() & is_date_like & ~has_impossible_month
    worded_dates = pd.to_datetime(cells[is_worded], format="mixed", utc=True, errors="coerce")
    return dates.fillna(worded_dates)


def _with_colons(time: re.Match[str]) -> str:
    return time.group().replace(".", ":")


def _with_century(years: pd.Series) -> pd.Series:
    """The years with four digits: "21" becomes "2021", and "1999" stays as it is."""
    centuries = np.where(years < _PIVOT_YEAR, "20", "19")
    return years.mask(years.str.len() == 2, centuries + years)


def date_parts(dates: pd.Series) -> np.ndarray:
    """A column for each of DATE_PARTS. Monday is 0, and elapsed time is in days since 1970."""
    fit_in_nanoseconds = dates.dt.year.between(*_NANOSECOND_YEAR_RANGE).all()
    unit = "ns" if fit_in_nanoseconds else "s"
    start_of_1970 = pd.Timestamp(0, tz="UTC").as_unit(unit)
    elapsed = (dates - start_of_1970) / pd.Timedelta(days=1)
    parts = [dates.dt.year, dates.dt.month, dates.dt.day_of_week, dates.dt.hour, elapsed]
    return np.array(parts, float).T
