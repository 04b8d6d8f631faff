"""Columns of dates.

The table dates.csv has German names: `tag` is the day, and `menge` an amount.
"""

from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from small_tables import (
    TABLES,
    features_of_column,
    load_file,
    load_text,
    predictions,
    run_least_squares,
)

from mlcore import InputError


def test_dates_with_dots_are_text_unless_declared_as_dates():
    data = load_file(TABLES / "dates.csv", "y")
    assert data.columns[0].categories[0] == "01.03.2021"
    assert "dates='tag'" in str(data.notes)


def test_a_date_column_gives_features_only_for_its_parts_that_vary():
    data = load_file(TABLES / "dates.csv", "y", dates="tag", day_first=True)
    assert data.names == ["tag:weekday", "tag:elapsed", "menge"]
    tuesday = 1
    days_since_1970 = 18688  # on 2 March 2021
    second_row = data.X[1]
    assert second_row[:2].tolist() == [tuesday, days_since_1970]


def test_times_with_dots_are_text():
    data = load_text("t,y\n" + "10.30.00,0\n11.45.10,1\n" * 9)
    assert data.columns[0].categories == ["10.30.00", "11.45.10"]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%MZ",
        "%d.%m.%Y %H.%M",
        "%m/%d/%y %I:%M %p",
        "%d-%m-%Y %H:%M:%S",
        "%d %b %Y %H:%M",
        "%B %d, %Y %H:%M",
    ],
)
def test_dates_become_features(form):
    dates = pd.DatetimeIndex(["1999-02-01 18:00", "2021-03-25 06:00", "2024-12-31 12:00"])
    days_since_1970 = (dates - pd.Timestamp(0)) / pd.Timedelta("1D")
    parts = [dates.year, dates.month, dates.day_of_week, dates.hour, days_since_1970]
    assert features_of_column(dates.strftime(form), dates="x") == [list(part) for part in parts]


def test_two_digit_years_run_from_1969_to_2068():
    years, *_ = features_of_column(["31/01/68", "31/01/69"], dates="x")
    assert years == [2068, 1969]


def test_the_order_of_day_and_month_is_asked_for():
    with pytest.raises(InputError, match="line 3.*01/02/2024.*day_first="):
        features_of_column(["01/01/2024", "01/02/2024"], dates="x")


def test_day_first_settles_the_order():
    months, *_ = features_of_column(["01/01/2024", "01/02/2024"], dates="x", day_first=True)
    assert months == [1, 2]


@pytest.mark.parametrize(
    "cells",
    [["13/01/2024", "14/01/2024", "01/13/2024"], ["2024-01-01", "2024-01-02", "10:30"]],
)
def test_a_cell_unlike_the_other_dates_is_refused(cells):
    with pytest.raises(InputError, match="line 4.*not a date"):
        features_of_column(cells, dates="x")


def test_a_model_remembers_the_order_of_day_and_month(cli):
    run_least_squares("dates.csv", "menge", dates="tag", drop="y", day_first=True)
    Path("new.csv").write_text("TAG\n02.03.2021\n")  # a column's name may differ in case
    Path("iso.csv").write_text("tag\n2021-03-02\n")
    assert predictions(cli, "new.csv") == predictions(cli, "iso.csv")


@pytest.mark.parametrize("form", ["{}.00.00", "{}.45.10", "10.0.3.{}"])
def test_dotted_times_and_ip_addresses_are_neither_numbers_nor_dates(form):
    rows = [f"{form.format(row % 24)},{row % 2}\n" for row in range(96)]
    data = load_text("t,y\n" + "".join(rows))
    assert len(data.columns[0].categories) == 24
    assert data.date_columns == []
    assert "dates=" not in str(data.notes)


@pytest.mark.skipif(pd.__version__.startswith("2."), reason="pandas 2 cannot parse the year 9999")
def test_a_date_in_the_year_9999_is_a_date():
    *_, elapsed = features_of_column(["1970-01-02", "2020-05-05", "9999-12-31"], dates="x")
    first, _, last = elapsed  # in days since 1970
    assert first == 1
    assert last == (date(9999, 12, 31) - date(1970, 1, 1)).days
