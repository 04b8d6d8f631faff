"""Groups, time order and leaks that show in a table's structure, and the advice on them."""

import re

import numpy as np
import pandas as pd
import pytest
from conftest import outside_file, run
from table_runs import (
    advised_keys,
    forest,
    message_of,
    note_containing,
    run_on,
    warnings_of,
    yes_or_no_table,
)

from experiments.config.table_keys import TableOptions
from experiments.evaluation.traps import falls, group_signs, leaks, names, scout
from experiments.tables.training_table import load_table

QUICK = {"pictures": False, "save_model": False, "oob": False}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def quick_forest(frame, **keys):
    return forest(frame, **(QUICK | keys))


def as_dataset(frame):
    frame.to_csv("t.csv", index=False)
    return load_table(TableOptions(data="t.csv", target="y"))


def run_as_advised(done, kind, frame, **keys):
    """Return a new run on the frame that follows the advice in `done`'s warning of this kind."""
    advised = advised_keys(message_of(done, kind))
    return quick_forest(frame, **(keys | advised))


def fall_in(message):
    """Return the warning's score with the run's own splits, then its score with stricter ones."""
    before, after = re.search(r"falls from (\S+) to (\S+);", message).groups()
    return float(before), float(after)


# Groups


def panel(random, n_mills=12, n_visits=15):
    """Return a table with a row for each mill at each visit.

    Each mill has its own `size` and its own level of `y`, and the two are unrelated.
    """
    mill = np.repeat(np.arange(n_mills), n_visits)
    values_by_mill = random.normal(size=(n_mills, 2))
    size, y_level = values_by_mill[mill].T
    n_rows = len(mill)
    return pd.DataFrame(
        {
            "mill": mill + 100,
            "visit": np.tile(np.arange(n_visits), n_mills),
            "size": size + random.normal(size=n_rows) / 50,
            "y": y_level + random.normal(size=n_rows) / 5,
        }
    )


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


def test_a_column_whose_values_are_seen_once_at_every_visit_is_a_group(random):
    frame = shuffled(panel(random))
    assert warnings_of(quick_forest(frame))["group"] == ["mill"]


def test_a_column_whose_values_are_seen_twice_at_every_visit_is_a_group(random):
    frame = panel(random, n_visits=16)
    frame["visit"] //= 2
    assert warnings_of(quick_forest(shuffled(frame)))["group"] == ["mill"]


def test_equally_long_blocks_of_consecutive_rows_are_groups(random):
    frame = panel(random).drop(columns="visit")
    assert warnings_of(quick_forest(frame))["group"] == ["mill"]


def test_a_category_with_no_sign_of_groups_is_left_alone(random):
    frame = shuffled(panel(random).drop(columns="visit"))
    assert "group" not in warnings_of(quick_forest(frame))


def test_the_warning_predicts_how_the_score_falls_when_its_advice_is_followed(random):
    frame = panel(random, n_mills=40)
    done = quick_forest(frame)
    before, after = fall_in(message_of(done, "group"))
    honest = run_as_advised(done, "group", frame)
    assert before == pytest.approx(done.info["pooled"]["r2"], abs=0.15)
    assert before > 0.5
    assert after < 0
    assert honest.info["pooled"]["r2"] < 0
    assert "group" not in warnings_of(honest)


def test_a_measured_quantity_is_no_group_even_if_the_file_is_sorted_by_it(random):
    dose = np.repeat(np.arange(60), 8)
    y = dose + random.normal(size=480) * 5
    frame = pd.DataFrame({"dose": dose, "noise": random.normal(size=480), "y": y})
    assert warnings_of(quick_forest(frame)) == {}


@pytest.mark.parametrize(("name", "is_group"), [("ChildID", True), ("customers", False)])
def test_a_column_that_rises_with_y_is_a_group_only_if_named_like_an_id(random, name, is_group):
    number = np.repeat(np.arange(200), 4)
    y = number / 20 + random.normal(size=800)
    frame = pd.DataFrame({"x": random.normal(size=800), name: number, "y": y})
    warnings = warnings_of(quick_forest(shuffled(frame)))
    assert ("group" in warnings) == is_group


def test_an_id_that_has_no_bearing_on_the_target_seldom_brings_a_warning(random):
    n_warned = 0
    for _ in range(20):
        x = random.normal(size=200)
        ids = np.repeat(np.arange(20), 10)
        frame = pd.DataFrame({"user_id": ids, "x": x, "y": x + random.normal(size=200) / 2})
        if "group" in warnings_of(quick_forest(frame, n_trees=1, baselines=[])):
            n_warned += 1
    assert n_warned <= 2


def test_a_fall_in_the_score_does_not_count_if_the_model_had_learnt_nothing():
    actual = np.tile([-1.0, 1.0], 50)

    def scouted_with(outputs):
        return scout.Scouted(
            rows=np.arange(100), actual=actual, outputs=outputs[:, None], importances=np.ones(1)
        )

    half_right = scouted_with(actual / 2)
    constant = scouted_with(actual * 0)
    far_off = scouted_with(-actual)
    assert falls._is_real(before=half_right, after=far_off)
    assert not falls._is_real(before=constant, after=far_off)


def test_a_column_with_one_value_in_half_of_the_rows_is_no_group(random):
    frame = panel(random).rename(columns={"mill": "mill_id"})
    frame.loc[:89, "mill_id"] = 0  # 90 of the 180 rows
    assert group_signs.suspects_in(as_dataset(frame)) == []


def test_groups_are_looked_for_beyond_the_start_of_a_long_file(random, monkeypatch):
    monkeypatch.setattr(group_signs, "MOST_ROWS", 400)
    frame = panel(random, n_mills=10, n_visits=200)  # the first 400 rows have only two mills
    suspects = group_signs.suspects_in(as_dataset(frame))
    assert [suspect.name for suspect in suspects] == ["mill"]


def test_small_groups_are_found_in_a_table_that_is_longer_than_the_sample(random, monkeypatch):
    monkeypatch.setattr(scout, "MOST_ROWS", 200)
    frame = panel(random, n_mills=1000, n_visits=4).rename(columns={"mill": "pid"})
    done = quick_forest(shuffled(frame), n_trees=2)
    before, after = fall_in(message_of(done, "group"))
    assert before - after > 0.4


def test_advice_lowers_the_folds_to_the_number_of_groups(random):
    frame = panel(random, n_mills=6, n_visits=30)
    done = quick_forest(frame, n_folds=10)
    assert advised_keys(message_of(done, "group")) == {"group": "mill", "n_folds": 6}
    assert run_as_advised(done, "group", frame, n_folds=10).info["folds"]["count"] == 6


def test_advice_on_a_group_column_with_gaps_is_to_fill_them_first(random):
    frame = panel(random).rename(columns={"mill": "mill_id"})
    frame.loc[[0, 1, 2], "mill_id"] = np.nan
    message = message_of(quick_forest(frame), "group")
    assert "fill in its 3 gaps" in message
    assert "group=" not in message


def test_a_dropped_leak_is_not_advised_as_a_group(random):
    frame = yes_or_no_table()
    reason = random.integers(25, size=300)
    # Both columns leak, since only the rows of class "yes" have a value.
    frame["reason"] = np.where(frame.y == "yes", [f"r{code}" for code in reason], None)
    frame["kind"] = np.where(frame.y == "yes", reason % 4, np.nan)
    assert warnings_of(quick_forest(frame, drop=["reason", "kind"], metric="roc_auc")) == {}


def test_a_column_that_is_constant_in_each_group_is_no_leak(random):
    frame = panel(random, n_mills=40, n_visits=50)
    frame["size"] = frame.mill * 1.5
    frame["y"] = frame.groupby("mill").y.transform("mean")
    assert "leak" not in warnings_of(quick_forest(frame, group="mill"))


# Time


def rising_over_time(random, name="year", times=range(1990, 2010)):
    """Ten rows at each time, whose `y` rises with the time."""
    step = np.repeat(np.arange(len(times)), 10)
    x = random.normal(size=len(step))
    y = step + x + random.normal(size=len(step))
    return pd.DataFrame({name: np.array(times)[step], "x": x, "y": y})


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("year", range(1990, 2010)),
        ("yr", range(70, 90)),
        ("SaleDate", range(20200101, 20200121)),
        ("timestamp", range(1_600_000_000, 1_600_020_000, 1000)),
        ("time", np.arange(2000, 2005, 0.25)),
    ],
)
def test_time_written_as_a_number_is_seen(random, name, times):
    frame = shuffled(rising_over_time(random, name, times))
    done = quick_forest(frame)
    assert warnings_of(done) == {"time": [name]}
    before, after = fall_in(message_of(done, "time"))
    assert after < 0 < before

    honest = run_as_advised(done, "time", frame)
    assert "time" not in warnings_of(honest)
    assert honest.info["data"]["columns"] == [name, "x"]


def test_a_count_of_weeks_is_a_time_only_if_it_orders_the_file(random):
    frame = rising_over_time(random, "week", range(20))
    assert "time" in warnings_of(quick_forest(frame))
    assert "time" not in warnings_of(quick_forest(shuffled(frame)))


@pytest.mark.parametrize("name", ["YearBuilt", "birth_year", "weight"])
def test_other_numbers_near_2000_are_no_times(random, name):
    frame = shuffled(rising_over_time(random, name))
    assert "time" not in warnings_of(quick_forest(frame))


def test_a_file_may_be_ordered_from_the_latest_week_back(random):
    latest_first = rising_over_time(random, "week", range(20))[::-1]
    assert warnings_of(quick_forest(latest_first))["time"] == ["week"]


def test_dates_of_birth_are_no_times(random):
    days = pd.date_range("1980-01-01", periods=20).strftime("%Y-%m-%d")
    frame = shuffled(rising_over_time(random, "birth_date", days))
    assert "time" not in warnings_of(quick_forest(frame))


def test_years_that_do_not_matter_bring_no_warning(random):
    frame = rising_over_time(random)
    frame["y"] = frame.x + random.normal(size=200) / 2
    assert warnings_of(quick_forest(frame)) == {}


def test_advice_on_time_resets_the_keys_that_conflict_with_the_time_key(random):
    days = pd.date_range("2020-01-01", periods=4).strftime("%Y-%m-%d")
    frame = rising_over_time(random, "day", days)
    frame["shop"] = np.tile(np.arange(10), len(days))
    keys = {"group": "shop", "repeats": 2}
    done = quick_forest(frame, **keys)
    advised = advised_keys(message_of(done, "time"))
    assert advised["group"] is None
    assert advised["repeats"] == 1
    assert advised["n_folds"] == 3  # the first of the four days is only trained on
    assert run_as_advised(done, "time", frame, **keys).info["folds"]["count"] == 3


def test_advice_on_groups_says_if_it_conflicts_with_the_advice_on_time(random):
    frame = panel(random).rename(columns={"visit": "week"})
    frame["y"] += frame.week / 4
    frame = frame.sort_values("week")
    done = quick_forest(frame)
    assert warnings_of(done) == {"group": ["mill"], "time": ["week"]}
    assert message_of(done, "group").endswith("in a run without `time`, set group='mill'")


def test_advice_on_groups_and_on_time_can_be_combined_if_new_groups_keep_coming(random):
    frame = panel(random, n_mills=40, n_visits=5).rename(columns={"mill": "mill_id"})
    # Each row is a day later than the one above, so the mills come one after another.
    frame["day"] = pd.date_range("2020-01-01", periods=len(frame)).strftime("%Y-%m-%d")
    done = quick_forest(frame)
    assert "without `time`" not in message_of(done, "group")
    time_keys = advised_keys(message_of(done, "time"))
    assert "group" not in warnings_of(run_as_advised(done, "group", frame, **time_keys))


def test_a_column_that_has_one_value_at_each_time_is_no_group(random):
    frame = rising_over_time(random, times=range(1980, 2010))
    year_index = frame.year - 1980
    adverts_by_year = random.permutation(500)  # only the first 30 are used
    shock_by_year = 10 * random.normal(size=30)
    frame["adverts"] = adverts_by_year[year_index]
    frame["y"] += shock_by_year[year_index]
    assert warnings_of(quick_forest(frame)) == {"time": ["year"]}


def test_dates_that_the_time_key_would_refuse_are_not_advised(random):
    days = pd.date_range("2020-01-01", periods=20).strftime("%Y-%m-%d")
    frame = rising_over_time(random, "day", days)
    frame.loc[5, "day"] = None
    message = message_of(quick_forest(frame), "time")
    assert "a clear date in every row" in message
    assert "time=" not in message


def test_a_note_says_how_to_make_the_time_column_a_feature_too(random):
    frame = rising_over_time(random)
    without_year = run_on(frame, "linear_model", time="year")
    keys = advised_keys(note_containing(without_year, "year orders the folds"))
    with_year = run_on(frame, "linear_model", time="year", **keys)
    assert without_year.result < 0 < with_year.result
    assert note_containing(with_year, "orders the folds") is None


def test_a_note_says_how_to_make_features_of_the_date_that_orders_the_folds(random):
    days = pd.date_range("2020-01-01", periods=20).strftime("%Y-%m-%d")
    frame = rising_over_time(random, "day", days)
    without_day = quick_forest(frame, time="day")
    keys = advised_keys(note_containing(without_day, "day orders the folds"))
    with_day = quick_forest(frame, time="day", **keys)
    assert "day:elapsed" in with_day.info["data"]["columns"]


@pytest.mark.parametrize("keys", [{}, {"time": "day"}, {"diagnose": False}])
def test_a_column_that_only_grows_with_time_is_no_leak(random, keys):
    days = pd.date_range("2020-01-01", periods=400).strftime("%Y-%m-%d")
    wave = np.sin(np.arange(400) / 30)
    frame = pd.DataFrame({"day": days, "total": random.random(400).cumsum(), "y": wave})
    frame["noise"] = random.normal(size=400)
    assert "leak" not in warnings_of(quick_forest(frame, **keys))


def test_a_leak_is_still_found_when_the_time_key_is_set(random):
    frame = rising_over_time(random)
    frame["y"] = np.exp(frame.x)
    assert warnings_of(quick_forest(frame, time="year"))["leak"] == ["x"]


# Leaks that are strong but not perfect


def test_a_column_whose_gaps_nearly_tell_the_class_is_a_leak(random):
    frame = yes_or_no_table()
    is_yes = frame.y == "yes"
    is_exception = random.random(300) < 0.05
    has_value = np.where(is_exception, ~is_yes, is_yes)
    done = quick_forest(frame.assign(refund=np.where(has_value, frame.b, np.nan)))
    assert message_of(done, "leak").startswith("whether refund is missing gives y away")


def test_a_column_that_is_empty_except_in_some_rows_of_one_class_is_a_leak():
    frame = yes_or_no_table()
    has_value = (frame.y == "yes") & (frame.c > 0.3)
    done = quick_forest(frame.assign(refund=np.where(has_value, frame.b, np.nan)))
    assert warnings_of(done)["leak"] == ["refund"]


def test_gaps_that_lean_to_one_class_are_no_leak(random):
    frame = yes_or_no_table()
    chance_of_a_gap = np.where(frame.y == "yes", 0.5, 0.2)
    is_missing = random.random(300) < chance_of_a_gap
    frame["b"] = frame.b.mask(is_missing)
    assert "leak" not in warnings_of(quick_forest(frame))


def test_gaps_that_could_all_fall_in_the_common_class_by_chance_are_no_leak():
    frame = yes_or_no_table()
    frame["y"] = np.where(frame.b > 1.3, "yes", "no")  # about nine rows in ten are "no"
    frame["b"] = frame.c  # so that the values of b no longer tell the class
    rows_of_no = frame.index[frame.y == "no"]
    frame.loc[rows_of_no[:25], "b"] = np.nan
    assert "leak" not in warnings_of(quick_forest(frame))


def spending(random):
    """Return a table whose `y` says who has a card.

    Nearly all card holders spend, and nobody else does. So `spent in May` and `share` both leak.
    """
    has_card = random.random(1000) < 0.6
    spends = has_card & (random.random(1000) < 0.97)
    spent = np.where(spends, random.lognormal(size=1000), 0)
    income = random.lognormal(size=1000)
    columns = {"income": income, "spent in May": spent, "share": spent / income}
    return pd.DataFrame({"age": random.normal(size=1000), **columns, "y": has_card})


def test_two_columns_that_cause_a_near_perfect_score_are_named_as_leaks(random):
    frame = spending(random)
    done = quick_forest(frame, drop="age")
    assert sorted(warnings_of(done)["leak"]) == ["share", "spent in May"]
    honest = run_as_advised(done, "leak", frame, drop="age")
    assert honest.info["data"]["columns"] == ["income"]


def test_two_columns_that_cause_a_near_perfect_r2_are_named_as_leaks(random):
    frame = pd.DataFrame(random.uniform(1, 2, size=(1500, 4)), columns=["price", "count", "a", "b"])
    frame["y"] = frame["price"] * frame["count"]
    done = quick_forest(frame)
    assert sorted(warnings_of(done)["leak"]) == ["count", "price"]
    assert "near-perfect" in message_of(done, "leak")


def test_a_near_perfect_score_that_rests_on_many_columns_is_no_leak(random):
    y = random.integers(2, size=600)
    shift_by_class = 3.2 * y[:, None]  # the same in all six columns
    frame = pd.DataFrame(random.normal(size=(600, 6)) + shift_by_class, columns=list("abcdef"))
    done = quick_forest(frame.assign(y=y))
    assert done.result > 0.99
    assert warnings_of(done) == {}


def test_dropping_the_only_column_is_not_advised():
    frame = yes_or_no_table().assign(y=lambda rows: rows.a**3)
    assert "drop=" not in message_of(quick_forest(frame, features=["a"]), "leak")


# Repeated rows


def visits(random):
    """Rows that often agree in `dose` and `y`, and are told apart by `name`."""
    dose = random.integers(100, size=300)
    visitors = [f"visitor {number}" for number in range(300)]
    y = dose // 10 + random.integers(2, size=300)
    return pd.DataFrame({"name": visitors, "dose": dose, "y": y})


def test_rows_that_differ_in_an_id_are_no_duplicates(random):
    assert "duplicates" not in warnings_of(quick_forest(visits(random)))


def test_rows_that_repeat_by_chance_are_no_duplicates(random):
    frame = pd.DataFrame(random.integers(3, size=(300, 3)), columns=["a", "b", "y"])
    assert "duplicates" not in warnings_of(quick_forest(frame))


def test_the_advice_on_duplicates_drops_the_copies_and_no_other_row(random):
    frame = visits(random)
    frame = pd.concat([frame, frame[:20]])
    done = quick_forest(frame)
    assert message_of(done, "duplicates").startswith("20 duplicate rows")
    assert run_as_advised(done, "duplicates", frame).info["data"]["rows"] == 300


@pytest.mark.parametrize("keys", [{"group": "mill"}, {"time": "visit"}])
def test_copies_that_the_splits_keep_together_bring_no_warning(random, keys):
    frame = panel(random)
    frame = pd.concat([frame, frame[:20]])
    assert "duplicates" in warnings_of(quick_forest(frame))
    assert "duplicates" not in warnings_of(quick_forest(frame, **keys))


def test_dropping_rows_that_differ_in_an_id_is_noted(random):
    frame = visits(random)
    done = quick_forest(frame, drop_duplicates=True)
    n_dropped = frame.duplicated(["dose", "y"]).sum()
    assert note_containing(done, "differed").startswith(f"Of those, {n_dropped} differed")


@pytest.mark.parametrize(("n_shared", "is_warned"), [(0, False), (7, True)])
def test_with_a_test_file_only_rows_in_both_files_count_as_duplicates(n_shared, is_warned):
    frame = yes_or_no_table()
    n_training = 200
    frame[n_training - n_shared :].to_csv("test.csv", index=False)
    training_with_own_copies = pd.concat([frame[:n_training], frame[:10]])
    done = quick_forest(training_with_own_copies, test_data="test.csv")
    assert ("duplicates" in warnings_of(done)) == is_warned
    if is_warned:
        assert "shares 7 rows" in message_of(done, "duplicates")


# Awkward numbers


@pytest.mark.filterwarnings("error")
def test_no_check_overflows_on_the_largest_floats(random):
    frame = shuffled(panel(random, n_mills=30).drop(columns="visit"))
    frame["huge"] = random.choice([-1.7e308, 1.7e308], len(frame))
    table = as_dataset(frame)
    assert leaks.leaks_in(table) == []
    assert group_signs.suspects_in(table) == []


# Measurements that some runs skip


def test_hr_forest_and_a_sweeps_trials_fit_no_extra_models(cli, random, monkeypatch):
    """It takes extra models to measure `reliance` or the fall in score that a warning quotes."""
    monkeypatch.setattr(scout, "ForestLearner", None)  # so that measuring a fall fails
    assert "reliance" not in run("hr_forest", features="all", seed=0).info

    done = quick_forest(panel(random), diagnose=False)  # as in a trial; also writes t.csv
    assert "its rows are alike" in message_of(done, "group")  # said in place of a measured fall

    cli("sweep forest data=t.csv target=y n_trees=2,3 --workers 1")
    assert "reliance" not in cli("show last --json").json["info"]


# Names of columns


@pytest.mark.parametrize(
    ("name", "is_id"), [("famid", True), ("Patient No", True), ("paid", False), ("humid", False)]
)
def test_names_of_ids_are_told_from_ordinary_words_that_end_in_id(name, is_id):
    assert names.names_an_id(name) == is_id


# Public tables


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        ("titanic3", "survived", {"leak": ["boat", "body"]}),
        ("telco_full", "Churn Label", {"leak": ["Churn Value", "Churn Reason"]}),
        ("CreditCard", "card", {"leak": ["expenditure", "share"]}),
        ("ChickWeight", "weight", {"group": ["Chick"]}),
        ("Grunfeld", "inv", {"group": ["firm"], "time": ["year"]}),
        ("wagepan", "lwage", {"group": ["nr"]}),
        ("sns_fmri", "signal", {"group": ["subject"]}),
        ("economics", "unemploy", {"time": ["date"]}),
        ("sns_flights", "passengers", {"time": ["year"]}),
    ],
)
def test_a_public_table_gets_its_warnings_and_their_advice_can_be_followed(name, target, expected):
    path = str(outside_file(f"traps/{name}.csv"))
    keys = {"data": path, "target": target, "n_trees": 10, "seed": 0, **QUICK}
    done = run("forest", **keys)
    assert warnings_of(done) == expected
    for kind in expected:
        honest = run("forest", **keys, **advised_keys(message_of(done, kind)))
        assert set(warnings_of(honest)).isdisjoint({kind, "leak", "duplicates"})
