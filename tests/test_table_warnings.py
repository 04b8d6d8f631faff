"""The warnings about what would flatter a score, and their absence on ordinary tables."""

import numpy as np
import pandas as pd
import pytest
from conftest import outside_file, run
from table_runs import forest, held_out, warnings_of, yes_or_no_table

QUICK_FOREST = {"n_trees": 30, "seed": 0, "save_model": False, "oob": False}

# Two ways in which a column is recognised as the id of a group: `patient_id` by its name, even if
# it is dropped, and `farm` because `acres` is constant within each farm.
for_each_kind_of_id = pytest.mark.parametrize(
    ("name", "drop"), [("patient_id", ["patient_id", "acres"]), ("farm", [])]
)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def frame():
    return yes_or_no_table()


def grouped_table(random, id_name):
    """40 groups of 10 rows. `voice` identifies a group, but cannot predict a new group's `y`."""
    group = np.repeat(np.arange(40), 10)
    values_by_group = random.normal(size=(40, 3))
    acres, voice, y = values_by_group[group].T
    voice = voice + random.normal(size=400) / 200
    y = y + random.normal(size=400) / 2
    return pd.DataFrame({id_name: group, "acres": acres, "voice": voice, "y": y})


@for_each_kind_of_id
def test_rows_that_belong_together_flatter_the_score_and_warn(random, name, drop):
    done = forest(grouped_table(random, name), drop=drop)
    assert warnings_of(done) == {"group": [name]}
    assert f"group={name!r}" in done.info["warnings"][0]["message"]
    assert done.result > 0.4
    assert "oob" in done.info


@for_each_kind_of_id
def test_naming_the_group_column_gives_the_honest_score(random, name, drop):
    done = forest(grouped_table(random, name), drop=drop, group=name)
    assert done.result < 0
    assert list(warnings_of(done)) == ["baseline"]  # the model does not beat the baseline
    assert "oob" not in done.info
    assert name not in done.info["data"]["columns"]


@for_each_kind_of_id
def test_groups_bring_no_warning_if_the_target_is_independent_of_them(random, name, drop):
    frame = grouped_table(random, name)
    frame["y"] = random.normal(size=400)
    assert "group" not in warnings_of(forest(frame, drop=drop))


DAYS = pd.date_range("2020-01-01", periods=150).repeat(2)


@pytest.fixture
def trend(random):
    """Shuffled rows whose `x` and `y` rise with the day. The index is the position in DAYS."""
    x = np.arange(300) + random.normal(size=300)
    y = x + 20 * random.normal(size=300)
    frame = pd.DataFrame({"day": DAYS.strftime("%d/%m/%Y"), "x": x, "y": y})
    return frame.sample(frac=1, random_state=0)


def test_dates_warn_even_if_dropped(trend):
    assert warnings_of(forest(trend, drop="day")) == {"time": ["day"]}


def test_with_a_time_column_only_later_rows_are_held_out(cli, trend):
    done = forest(trend, time="day")
    assert "time" not in warnings_of(done)
    assert done.result < 0.3
    assert "oob" not in done.info

    days_in_file = DAYS[trend.index]
    tested_positions = held_out(cli).row - 1  # rows count from 1
    tested_days = days_in_file[tested_positions]
    # The 300 rows make six periods of 50, and the first period is only trained on.
    assert len(tested_days) == 250
    assert tested_days.min() >= DAYS[50]
    assert cli("rerun last").status == 0


def with_a_value_for_one_class_only(frame):
    """Add a column `left_on`, which is empty except in the rows of class "yes"."""
    return frame.assign(left_on=np.where(frame.y == "yes", frame.b, np.nan))


def with_a_category_that_tells_the_class(frame):
    reason = np.where(frame.b > 0, "pay", "move")
    return frame.assign(reason=np.where(frame.y == "yes", reason, "none"))


def with_a_target_that_is_a_curve_of_one_column(frame):
    return frame.assign(y=np.exp(3 * frame.b))


def with_a_target_that_is_a_rounded_difference(frame):
    c_in_hundreds = (frame.c / 100).round(4)
    rounded_c = 100 * c_in_hundreds
    return frame.assign(y=frame.a - rounded_c)


def with_classes_that_are_a_sum(frame):
    a = np.where(frame.a > 0, 1, 0)
    b = np.where(frame.b > 0, 2, 0)
    return frame.assign(a=a, b=b, y=a + b)


@pytest.mark.parametrize(
    ("with_leak", "columns"),
    [
        (with_a_value_for_one_class_only, ["left_on"]),
        (with_a_category_that_tells_the_class, ["reason"]),
        (with_a_target_that_is_a_curve_of_one_column, ["b"]),
        (with_a_target_that_is_a_rounded_difference, ["a", "c"]),
        (with_classes_that_are_a_sum, ["a", "b"]),
    ],
)
def test_columns_that_give_the_target_away_are_named(frame, with_leak, columns):
    done = forest(with_leak(frame))
    assert warnings_of(done)["leak"] == columns
    listed_columns = ",".join(columns)
    assert f"drop=[{listed_columns}]" in done.info["warnings"][0]["message"]


def test_an_ordinary_table_has_no_warning_even_sorted_by_its_target(frame):
    frame["c"] = np.where(frame.c > 0, 1, 0)
    assert warnings_of(forest(frame.sort_values("y"), metric="roc_auc")) == {}


@pytest.mark.parametrize("features", ["article", "all"])
def test_the_hr_table_has_no_warning(features):
    assert warnings_of(run("hr_forest", features=features, seed=0)) == {}


def test_shifted_probabilities_warn_in_the_run_in_predict_and_in_show(cli, frame):
    assert "probabilities" in warnings_of(forest(frame, class_weight="balanced"))
    assert "class_weight shifts" in cli("predict last t.csv").err
    assert "Warning: class_weight" in cli("show last").out


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("adult", {"target": "income"}),
        ("spambase", {"target": "spam"}),
        ("mammography", {"target": -1, "header": False}),
        ("winequality-red", {"target": "quality"}),
        ("winequality-red", {"target": "quality", "task": "regression"}),
        ("letter", {"target": "lettr"}),
        ("diamonds", {"target": "price"}),
        ("california", {"target": "median_house_value"}),
        ("credit_g", {"target": "class"}),
        ("penguins", {"target": "species"}),
        ("auto-mpg", {"target": "mpg"}),
    ],
)
def test_sound_public_tables_raise_no_false_alarm(name, keys):
    path = str(outside_file(f"{name}.csv"))
    done = run("forest", data=path, n_trees=1, n_folds=2, baselines=[], **keys)
    assert set(warnings_of(done)).isdisjoint({"leak", "group", "time"})


def test_the_subjects_in_the_parkinsons_table_flatter_its_score():
    keys = {
        "data": str(outside_file("parkinsons.csv")),
        "target": "total_UPDRS",
        "drop": ["motor_UPDRS", "subject#"],
        **QUICK_FOREST,
    }
    flattered = run("forest", **keys)
    assert warnings_of(flattered)["group"] == ["subject#"]
    assert flattered.result > 0.7
    honest = run("forest", group="subject#", **keys)
    assert honest.result < 0


def test_a_leak_and_dates_in_the_bike_table_flatter_its_score():
    keys = {"data": str(outside_file("bike_hour.csv")), "target": "count", **QUICK_FOREST}
    flattered = run("forest", **keys)
    assert warnings_of(flattered) == {"leak": ["casual", "registered"], "time": ["dateday"]}
    honest = run("forest", time="dateday", drop=["casual", "registered"], **keys)
    assert 0.5 < honest.result < 0.75
