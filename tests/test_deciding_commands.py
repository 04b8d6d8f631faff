"""`show` and `predict` with the options that turn a score into a decision."""

import re

import numpy as np
import pandas as pd
import pytest
from conftest import outside_file, run
from sklearn import metrics
from sklearn.linear_model import RidgeClassifier
from table_runs import (
    customer_table,
    forest,
    held_out,
    printed_table,
    run_estimator,
    run_on,
    yes_or_no_table,
)

from experiments.tables import text
from mlcore import RandomForestRegressor
from mlcore.forest.predicting import spread_of_trees, sum_outputs

QUICK = {"pictures": False, "diagnose": False, "oob": False}


@pytest.fixture
def trained():
    """A forest trained on the first 200 rows of a table. The other 100 are in new.csv."""
    frame = yes_or_no_table()
    frame[200:].to_csv("new.csv", index=False)
    return forest(frame[:200], **QUICK)


def test_show_says_what_a_threshold_gives(cli, trained):
    rows = held_out(cli)
    is_flagged = rows.probability_yes >= 0.3
    caught = (is_flagged & (rows.actual == "yes")).sum()
    missed = (rows.actual == "yes").sum() - caught
    false_alarms = is_flagged.sum() - caught
    cost = 5 * missed + false_alarms
    out = cli("show last --threshold 0.3 --cost 5").out
    assert "probability of y = yes is 0.3 or more. A miss costs 5 false alarms" in out
    row_pattern = f"this rule +{is_flagged.sum()} +{caught} +{missed} +{false_alarms} +{cost}"
    assert re.search(row_pattern, out)

    decision = cli("show last --threshold 30% --json").json["decision"]
    assert decision["caught"] == caught
    assert decision["cost"] == missed + false_alarms  # without --cost, a miss costs 1

    listed = printed_table(cli("show last --threshold 0.3 --predictions"))
    assert ((listed.prediction == "yes") == is_flagged).all()


def test_show_says_when_a_rule_gains_nothing(cli, trained):
    assert "gains nothing" in cli("show last --threshold 0.9 --cost 50").out
    # For a rule that clearly gains, the sentence ends with no such remark.
    assert "for flagging all.\n" in cli("show last --threshold 0.2 --cost 3").out


def test_show_says_when_a_gain_may_be_chance(cli, trained):
    done = cli("show last --threshold 0.9 --cost 1")
    decision = cli("show last --threshold 0.9 --cost 1 --json").json["decision"]
    assert 0 < decision["gain"] < 10
    assert "so small a gain may be chance" in done.out


@pytest.mark.parametrize("command", ["show last", "predict last new.csv"])
def test_no_cost_is_made_up_where_none_is_given(cli, trained, command):
    done = cli(f"{command} --top 10%")
    assert "a lift of" in done.out + done.err
    assert not re.search("cost|gain", done.out + done.err)


def test_the_shares_to_expect_are_those_of_the_held_out_rows(cli, trained):
    rows = held_out(cli)
    is_positive = rows.actual == "yes"
    is_flagged = rows.probability_yes >= 0.3
    recall = metrics.recall_score(is_positive, is_flagged)
    precision = metrics.precision_score(is_positive, is_flagged)
    out = cli("show last --threshold 0.3").out
    assert f"flag {is_flagged.mean():.0%} and catch {recall:.0%} of the positives" in out
    assert f"; {precision:.0%} of the flagged are positive" in out
    assert "rough" not in out


def test_figures_from_few_positives_are_called_rough(cli):
    frame = yes_or_no_table()
    is_among_top_six = frame.a.rank() > len(frame) - 6
    forest(frame.assign(y=is_among_top_six), repeats=2, **QUICK)
    assert "rough, since they rest on 6 positive rows" in cli("show last --top 10%").out


def test_figures_say_whether_they_follow_the_weights(cli):
    frame = yes_or_no_table().assign(w=np.arange(300) + 1)
    forest(frame, weights="w", **QUICK)
    assert "Held-out rows, by weight" in cli("show last --cost 5").out
    err = cli("predict last t.csv --cost 5").err
    assert "counted by weight, expect" in err
    assert "with a target, without weights:" in err


def test_rows_of_one_class_get_no_score_that_compares_classes(cli, trained):
    done = cli("predict last new.csv with drop_rows=y=yes")
    accuracy = (printed_table(done).prediction == "no").mean()
    assert f"with a target, all of one class: accuracy {accuracy:.4f}\n" in done.err


def test_a_margin_is_not_called_a_probability(cli):
    yes_or_no_table().to_csv("t.csv", index=False)
    run_estimator(RidgeClassifier())
    out = cli("show last --cost 5").out
    assert "its score for y = yes is" in out
    assert "probabilit" not in out  # neither the singular nor the plural


@pytest.mark.parametrize(
    ("threshold", "words"), [("0.9996", "is 0.9996 or more"), ("0", "Flag every row as y = yes")]
)
def test_the_rule_is_printed_as_it_is_applied(cli, trained, threshold, words):
    assert words in cli(f"show last --threshold {threshold}").out


def test_held_out_predictions_that_are_nan_give_no_figures(cli, trained):
    path = "runs/1/predictions.npz"
    arrays = dict(np.load(path))
    arrays["probabilities"][0] = np.nan
    np.savez(path, **arrays)
    assert cli("show last --cost 5").is_refusal("NaN")
    assert cli("predict last new.csv --calibrate").is_refusal("NaN")
    assert "NaN or infinite, so nothing is said of calibration" in cli("show last").err


def test_predict_flags_by_the_threshold_that_show_chose(cli, trained):
    threshold = cli("show last --cost 5 --json").json["decision"]["threshold"]
    done = cli("predict last new.csv --cost 5")
    rows = printed_table(done)
    is_flagged = rows.prediction == "yes"
    assert threshold < 0.5
    assert (is_flagged == (rows.probability_yes >= threshold)).all()
    is_missed = ~is_flagged & (rows.y == "yes")
    is_false_alarm = is_flagged & (rows.y == "no")
    cost = 5 * is_missed.mean() + is_false_alarm.mean()
    assert f"cost per row {cost:.4f}" in done.err
    assert f"Flagged {is_flagged.sum()} of 100 rows" in done.err


def test_a_run_in_mongodb_gives_the_same_decision(cli, trained, mongod):
    assert cli("push -m", mongod.address).status == 0
    for line in ("show 1 --cost 5", "predict 1 new.csv --cost 5 --calibrate --reasons 1"):
        from_database = cli(line, "-m", mongod.address).out
        from_folder = cli(line).out
        assert from_database == from_folder
        assert from_folder != ""


def test_the_runs_positive_class_is_the_one_that_is_flagged(cli):
    forest(yes_or_no_table(), positive="no", **QUICK)
    rows = printed_table(cli("predict last t.csv --threshold 0.2"))
    assert ((rows.prediction == "no") == (rows.probability_no >= 0.2)).all()


def test_the_top_share_is_taken_from_the_whole_file_and_not_from_each_block(
    cli, trained, monkeypatch
):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 10_000)
    a = np.linspace(-3, 3, 3000).round(4)
    filler = 0.123456789  # its many digits spread the file over more blocks
    pd.DataFrame({"a": a, "b": filler, "c": filler}).to_csv("long.csv", index=False)
    rows = printed_table(cli("predict last long.csv --top 10%"))
    is_flagged = rows.prediction == "yes"
    assert is_flagged.sum() == 300
    risks = rows.probability_yes
    assert risks[is_flagged].min() >= risks[~is_flagged].max()


def test_predict_says_when_row_order_breaks_a_tie_for_the_top_share(cli, trained):
    one_risky_and_nine_safe = pd.DataFrame({"a": [3] + [-3] * 9, "b": 0, "c": 0})
    one_risky_and_nine_safe.to_csv("ties.csv", index=False)
    assert "equally risky" not in cli("predict last ties.csv --top 10%").err
    err = cli("predict last ties.csv --top 30%").err
    assert "9 rows are equally risky; the file's order chose 2 of them" in err


def test_the_flagged_option_prints_only_flagged_rows_with_the_riskiest_first(cli, trained):
    every_row = printed_table(cli("predict last new.csv --top 20% --reasons 1"))
    flagged = printed_table(cli("predict last new.csv --top 20% --reasons 1 --flagged"))
    riskiest_first = every_row.sort_values("probability_yes", ascending=False, kind="stable")
    expected = riskiest_first[:20]  # 20% of the 100 rows
    pd.testing.assert_frame_equal(flagged, expected.reset_index(drop=True))


def test_no_flagged_row_gives_an_empty_list(cli, trained):
    pd.DataFrame({"a": [-3], "b": [0], "c": [0]}).to_csv("safe.csv", index=False)
    assert cli("predict last safe.csv --flagged --json").json == []
    assert cli("predict last safe.csv --flagged").out.startswith("a,b,c,prediction")


def test_reasons_are_the_largest_effects_in_words(cli):
    forest(customer_table(), **QUICK)
    rows = printed_table(cli("predict last t.csv --reasons 2 --explain"))
    for row in rows.to_dict("records"):
        sizes = {name: abs(row[f"effect_{name}"]) for name in ("x", "plan", "spend")}
        largest_first = sorted(sizes, key=sizes.get, reverse=True)
        reasons = [row["reason_1"], row["reason_2"]]
        for name, reason in zip(largest_first, reasons, strict=False):
            # A reason is like "plan = b (+0.12)".
            fact, effect = re.fullmatch(r"(.*) \(([+-].*)\)", reason).groups()
            assert float(effect) == pytest.approx(row[f"effect_{name}"], abs=0.005)
            if pd.isna(row[name]):
                assert fact.startswith(f"{name} is missing")
            else:
                value = row[name] if name == "plan" else f"{row[name]:.6g}"
                assert fact == f"{name} = {value}"


def test_a_reason_shows_a_date_as_a_date(cli):
    days = pd.date_range("2021-01-01", periods=100)
    run_on(pd.DataFrame({"day": days, "y": np.arange(100.0)}), "linear_model", dates="day")
    reasons = printed_table(cli("predict last t.csv --reasons 3")).filter(like="reason")
    assert list(reasons) == ["reason_1"]  # the model has one feature, so only one reason
    # The first day's y is 49.5 below the mean, so its effect starts with "-4".
    assert reasons.reason_1[0].startswith("day = 2021-01-01 (-4")


def test_a_reason_stays_one_cell_of_text(cli):
    frame = yes_or_no_table().rename(columns={"a": "=1+1, a"})
    forest(frame, **QUICK)
    reasons = printed_table(cli("predict last t.csv --reasons 1")).reason_1
    # The apostrophe keeps a spreadsheet from taking the cell for a formula.
    names_the_column = reasons.str.startswith("'=1+1, a = ")
    assert names_the_column.mean() > 0.5


def uneven_noise(n_rows):
    """A table in which `y` is `x` plus an error. The column `noise` is that error's s.d."""
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, n_rows)
    noise = random.choice([0.2, 2], n_rows)
    errors = noise * random.normal(size=n_rows)
    return pd.DataFrame({"x": x, "noise": noise, "y": x + errors})


def test_an_interval_is_wider_where_the_trees_disagree(cli):
    frame = uneven_noise(3000)
    frame[1500:].to_csv("new.csv", index=False)
    forest(frame[:1500], n_trees=50, **QUICK)
    done = cli("predict last new.csv --interval 0.9")
    rows = printed_table(done)
    coverage = rows.y.between(rows.low, rows.high).mean()
    width_by_noise = (rows.high - rows.low).groupby(rows.noise).mean()
    assert coverage == pytest.approx(0.9, abs=0.03)
    noisy_width = width_by_noise[2]
    quiet_width = width_by_noise[0.2]
    assert noisy_width > 3 * quiet_width
    assert f"coverage {coverage:.4f}" in done.err
    assert re.search(r"90% covered (89|90)\.\d% of the 1,500 held-out rows", done.err)


def test_the_spread_of_the_trees_is_accurate_even_for_a_huge_target():
    frame = uneven_noise(100)
    X = frame[["x", "noise"]].to_numpy()
    model = RandomForestRegressor(n_estimators=7, random_state=0).fit(X, frame.y + 1e9)
    fitted = model._forest
    by_tree = []
    for tree in range(7):
        outputs = sum_outputs(fitted, X, trees=range(tree, tree + 1), n_jobs=1)
        by_tree.append(outputs[:, 0])
    assert spread_of_trees(fitted, X) == pytest.approx(np.std(by_tree, axis=0), abs=1e-5)


@pytest.mark.parametrize(("key", "words"), [("time", "time order"), ("group", "only roughly")])
def test_an_interval_comes_with_a_caution_if_time_or_group_is_set(cli, key, words):
    frame = uneven_noise(300).assign(unit=np.arange(300) // 10)
    run_on(frame, "linear_model", **{key: "unit"})
    assert words in cli("predict last t.csv --interval 0.8").err
    assert words not in cli("predict last t.csv").err


def test_with_a_time_column_an_interval_is_also_scored_on_later_periods(cli):
    random = np.random.default_rng(0)
    day = np.arange(1200)
    growing_noise = 2 ** (day / 200) * random.normal(size=1200)
    frame = pd.DataFrame({"day": day, "x": day % 2, "y": growing_noise})
    run_on(frame, "linear_model", time="day", features="x")
    err = cli("predict last t.csv --interval 0.9").err
    [shares] = re.findall("earlier periods alone, they covered (.*%) of the later periods", err)
    coverages = [int(share.removesuffix("%")) for share in shares.split(", ")]
    assert len(coverages) == 4  # the first of the five folds has no earlier one to learn from
    assert max(coverages) < 75  # far below 90%, since the noise keeps growing


def test_a_decision_comes_with_the_warning_that_a_leak_flatters_it(cli):
    frame = yes_or_no_table()
    forest(frame.assign(answer=frame.y), **QUICK)
    assert "may mislead, since answer gives y away" in cli("show last --cost 5").out


def rare_positives(n_rows):
    """A table in which `y` follows `x`, and is 1 in about 8% of the rows."""
    random = np.random.default_rng(0)
    x = random.normal(size=n_rows)
    is_positive = x + random.normal(size=n_rows) > 2
    return pd.DataFrame({"x": x, "y": is_positive.astype(int)})


@pytest.mark.parametrize("keys", [{"balanced": True}, {"class_weight": "balanced", "min_size": 30}])
def test_calibration_mends_a_reweighted_forest(cli, keys):
    frame = rare_positives(6000)
    frame[3000:].to_csv("new.csv", index=False)
    forest(frame[:3000], **QUICK, **keys)
    assert "probabilities of y = 1 are too high" in cli("show last").out

    raw = printed_table(cli("predict last new.csv"))
    done = cli("predict last new.csv --calibrate")
    mended = printed_table(done)
    brier = metrics.brier_score_loss
    assert brier(mended.y, mended.probability_1) < 0.8 * brier(raw.y, raw.probability_1)
    assert mended.probability_1.mean() == pytest.approx(mended.y.mean(), abs=0.02)
    assert ((mended.prediction == 1) == (mended.probability_1 > 0.5)).all()
    assert "shifts the probabilities" not in done.err


def test_a_threshold_is_chosen_on_the_corrected_probabilities(cli):
    forest(rare_positives(3000), balanced=True, min_size=100, **QUICK)
    raw = printed_table(cli("predict last t.csv --cost 5"))
    corrected = printed_table(cli("predict last t.csv --cost 5 --calibrate"))
    # The threshold moves with the probabilities, so about the same share of the rows is flagged.
    assert corrected.prediction.mean() == pytest.approx(raw.prediction.mean(), abs=0.01)


def test_predict_computes_the_runs_metric_for_the_runs_positive_class(cli):
    forest(yes_or_no_table(), metric="average_precision", positive="no", max_depth=2, **QUICK)
    done = cli("predict last t.csv")
    rows = printed_table(done)
    score = metrics.average_precision_score(rows.y == "no", rows.probability_no)
    assert f"average_precision {score:.4f}," in done.err


@pytest.mark.parametrize(
    ("metric", "score"), [("roc_auc", metrics.roc_auc_score), ("brier", metrics.brier_score_loss)]
)
def test_predict_gives_the_runs_own_metric_first(cli, metric, score):
    forest(yes_or_no_table(), metric=metric, max_depth=2, **QUICK)
    done = cli("predict last t.csv")
    rows = printed_table(done)
    expected = score(rows.y == "yes", rows.probability_yes)
    assert f"a target: {metric} {expected:.4f}," in done.err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("show 1 --top 10", "such as 0.1 or 10%"),
        ("show 1 --top 0", "above 0"),
        ("show 1 --cost -1", "above 0"),
        ("show 1 --cost 1e12", "at most 1,000,000,000"),
        ("show 1 --cost nan", "above 0"),
        ("show 1 --top 5% --threshold 0.2", "not allowed with"),
        ("show 2 --cost 5", "run 2 predicts a number"),
        ("predict 1 t.csv --interval 0.9", "run 1 predicts classes"),
        ("predict 2 t.csv --interval 1", "below 1"),
        ("predict 2 t.csv --calibrate", "run 2 predicts a number"),
        ("predict 2 t.csv --flagged", "needs two classes"),
        ("predict 1 t.csv --reasons 0", "from 1"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(cli, line, words):
    for target in ("y", "a"):  # run 1 predicts classes, and run 2 a number
        forest(yes_or_no_table(), n_trees=2, target=target, **QUICK)
    done = cli(line)
    assert done.status == 2
    assert done.out == ""
    assert words in done.err


# Public tables, with a third set aside


def train_on_two_thirds(name, **keys):
    shuffled = pd.read_csv(outside_file(name)).sample(frac=1, random_state=0)
    frame = shuffled[:9000]
    n_trained_on = 2 * len(frame) // 3
    frame[:n_trained_on].to_csv("t.csv", index=False)
    frame[n_trained_on:].to_csv("new.csv", index=False)
    run("forest", data="t.csv", n_trees=30, seed=0, **QUICK, **keys)


@pytest.mark.parametrize(
    ("name", "target"),
    [("adult.csv", "income"), ("spambase.csv", "spam"), ("credit_g.csv", "class")],
)
def test_the_promised_cost_holds_on_rows_set_aside(cli, name, target):
    train_on_two_thirds(name, target=target)
    promised = cli("show last --cost 5 --json").json["decision"]
    err = cli("predict last new.csv --cost 5").err
    cost_per_row = float(re.search(r"cost per row (\S+)", err)[1])
    promised_cost_per_row = promised["cost"] / promised["rows"]
    # The new rows are half as many as the training rows, so their cost per row has twice the
    # variance of the promised one. The difference between the two has 1 + 2 = 3 times as much.
    standard_error = 3**0.5 * promised["cost_standard_error"] / promised["rows"]
    assert cost_per_row == pytest.approx(promised_cost_per_row, abs=2.5 * standard_error)


@pytest.mark.parametrize(
    ("name", "target"),
    [("california.csv", "median_house_value"), ("diamonds.csv", "price"), ("auto-mpg.csv", "mpg")],
)
def test_the_promised_coverage_holds_on_rows_set_aside(cli, name, target):
    train_on_two_thirds(name, target=target)
    rows = printed_table(cli("predict last new.csv --interval 0.9"))
    # The coverage of n rows has the variance p(1 - p) / n, where p is 0.9. The intervals' widths
    # were learnt from 2n other rows, whose sampling error raises the variance by half.
    variance = 1.5 * 0.9 * 0.1 / len(rows)
    standard_error = variance**0.5
    coverage = rows[target].between(rows.low, rows.high).mean()
    assert coverage == pytest.approx(0.9, abs=2.5 * standard_error)
