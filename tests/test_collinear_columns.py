"""The warning of `linear_model` about columns that can be computed from other columns."""

import shlex

import numpy as np
import pandas as pd
import pytest
from conftest import outside_file, read_json, run
from table_runs import run_on


def numbers(n_rows=300):
    """A table of three unrelated columns a, b and c, and a target y that follows a."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(n_rows, 4)), columns=["a", "b", "c", "y"])
    return frame.assign(y=frame.y + frame.a)


def noise(scale, n_rows=300):
    """The same draws at every call, times `scale`."""
    return scale * np.random.default_rng(1).normal(size=n_rows)


def towns(n_towns):
    """A table with ten rows for each town. Each town lies in one of three regions.

    With 400 towns, the table is wide enough for `linear_model` to use its sparse fit.
    """
    frame = numbers(n_rows=10 * n_towns)
    town = np.arange(len(frame)) % n_towns
    frame["region"] = [f"r{each % 3}" for each in town]
    frame["town"] = [f"t{each}" for each in town]
    return frame


def collinear(info):
    return [warning for warning in info["warnings"] if warning["kind"] == "collinear"]


def warnings_on(frame, **keys):
    return collinear(run_on(frame, "linear_model", pictures=False, **keys).info)


@pytest.mark.parametrize("l2", [0, 1])
def test_a_full_set_of_dummies_is_named(l2):
    is_north = np.arange(300) % 2
    frame = numbers().assign(north=is_north, south=1 - is_north)
    [warning] = warnings_on(frame, l2=l2)
    assert warning["columns"] == ["north", "south"]
    assert "south follows exactly from north" in warning["message"]


def test_in_classification_the_warning_names_a_total_and_its_parts_but_no_other_column():
    frame = numbers()
    frame["total"] = 1e6 + frame.a + 50 * frame.c
    frame["y"] = frame.y > 0
    [warning] = warnings_on(frame)
    assert warning["columns"] == ["a", "c", "total"]


def test_a_rounded_copy_follows_almost_exactly():
    frame = numbers()
    frame["copy"] = (2.54 * frame.b).round(1)  # as from inches to centimetres
    [warning] = warnings_on(frame)
    assert "copy follows almost exactly from b." in warning["message"]


def test_two_relations_are_kept_apart():
    # Both new columns get the same noise, so near_b is also an exact mix of b, a and near_a.
    # The warning must still give the simpler relation, with b alone.
    frame = numbers()
    frame["near_a"] = frame.a + noise(0.001)
    frame["near_b"] = frame.b + noise(0.001) / 2
    [warning] = warnings_on(frame)
    assert "near_b follows almost exactly from b." in warning["message"]


def test_a_strong_correlation_is_not_collinearity():
    frame = numbers()
    frame["like_a"] = frame.a + noise(0.05)
    assert warnings_on(frame) == []


def test_the_categories_of_one_column_are_not_collinear_with_each_other():
    assert warnings_on(towns(30), drop="region") == []


def test_random_columns_get_no_warning_even_if_there_are_nearly_as_many_as_rows():
    for seed in range(5):
        values = np.random.default_rng(seed).normal(size=(200, 199))
        frame = pd.DataFrame(values).add_prefix("x").rename(columns={"x0": "y"})
        assert warnings_on(frame) == []


@pytest.mark.parametrize("n_towns", [30, 400], ids=["dense", "sparse"])
def test_where_the_town_decides_the_region_the_advice_is_to_drop_either(n_towns):
    [warning] = warnings_on(towns(n_towns))
    assert warning["columns"] == ["town", "region"]
    assert "'drop=[region]'" in warning["message"]
    assert "'drop=[town]'" in warning["message"]


def test_a_sparse_fit_sees_that_town_decides_region_though_the_first_town_is_rare():
    frame = towns(400)
    # This town sorts first, and the first category is left out of the one-hot columns.
    frame.loc[0, ["town", "region"]] = ["a hamlet", "the isles"]
    [warning] = warnings_on(frame)
    assert "region follows exactly from town" in warning["message"]


def test_a_sparse_fit_names_no_category_when_only_numeric_columns_are_collinear():
    frame = towns(400).assign(total=lambda rows: rows.a + rows.b)
    [warning] = warnings_on(frame, drop="region")
    assert warning["columns"] == ["a", "b", "total"]


@pytest.mark.parametrize(("l2", "n_warnings"), [(0, 1), (1, 0)])
def test_rare_categories_that_coincide_matter_only_without_a_penalty(l2, n_warnings):
    frame = numbers().assign(colour=["red", "blue"] * 150, size=["l", "m", "s"] * 100)
    frame.loc[0, ["colour", "size"]] = ["teal", "xl"]  # both occur in this row only
    warnings = warnings_on(frame, l2=l2)
    assert len(warnings) == n_warnings
    assert not any("drop" in warning["message"] for warning in warnings)


@pytest.mark.parametrize(("l2", "n_warnings"), [(0, 1), (1, 0)])
def test_more_coefficients_than_rows_matter_only_without_a_penalty(l2, n_warnings):
    values = np.random.default_rng(0).normal(size=(30, 40))
    frame = pd.DataFrame(values).add_prefix("x")
    assert len(warnings_on(frame, target="x0", l2=l2)) == n_warnings


def test_a_year_column_is_blamed_rather_than_the_year_taken_from_a_date():
    days = pd.date_range("2001-01-01", periods=300, freq="17D")
    frame = numbers().assign(year=days.year, day=days.strftime("%Y-%m-%d"))
    [warning] = warnings_on(frame, dates="day")
    assert warning["message"].endswith("'drop=[year]'")


def test_the_advice_runs_as_printed_and_makes_the_warning_go_away(cli):
    frame = numbers()
    frame["a's double, in $"] = 2 * frame.a
    frame.to_csv("t.csv", index=False)
    command = "linear_model with data=t.csv target=y pictures=False"
    cli(command, "drop=c")
    [warning] = collinear(read_json("runs/1/info.json"))
    _, _, advice = warning["message"].rpartition(" set ")
    assert cli(command, *shlex.split(advice)).status == 0
    info = read_json("runs/2/info.json")
    assert info["data"]["columns"] == ["a", "b"]  # the advice also keeps the first run's drop=c
    assert collinear(info) == []


@pytest.mark.parametrize(("name", "target"), [("credit_g.csv", "class"), ("diamonds.csv", "price")])
def test_ordinary_tables_get_no_warning(name, target):
    done = run("linear_model", data=str(outside_file(name)), target=target, l2=0, pictures=False)
    assert collinear(done.info) == []
