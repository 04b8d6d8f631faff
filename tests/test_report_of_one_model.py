"""The report of one run on a table: its opening sentences, and its charts."""

import html
import json
import re
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from sklearn import metrics as sk

from experiments import load_model
from experiments.analysis.dependence import Dependence, Shape, shape_of
from experiments.analysis.effects import sampled_effects
from experiments.store.folders import FolderStore
from experiments.store.predictions import Predictions
from experiments.views.figures import predicted_against_actual
from experiments.views.plain_words import percent
from experiments.views.report.pushes import push_sentence

N_ROWS = 200  # so that the report's sample is the whole table
PLANS = [f"{name} plan, paid by an automatic bank transfer" for name in "ABCDEFGH"]
KEYS = "data=t.csv n_folds=2 seed=1 pictures=False diagnose=False"
FEATURES = "features=[up,down,plan]"
GONE = 1  # the index of the class “gone = 1” among the predicted probabilities


@pytest.fixture
def table():
    """t.csv, whose targets rise with `up`, fall with `down`, and are highest for the last plan.

    The targets are `number`, `gone` (1 for the top 30% of `number`) and `three` (its thirds).
    """
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"up": random.normal(size=N_ROWS).round(3)})
    frame["down"] = random.integers(1, 5, N_ROWS)
    frame["plan"] = random.choice(PLANS, N_ROWS)
    has_last_plan = frame.plan == PLANS[-1]
    signal = 3 * frame.up - 1.5 * frame.down + 5 * has_last_plan
    frame["number"] = (signal + random.normal(size=N_ROWS)).round(3)
    frame["gone"] = (frame.number > frame.number.quantile(0.7)).astype(int)
    frame["three"] = pd.qcut(frame.number, 3, ["low", "middle", "top"])
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.fixture
def train(cli, table):
    """Makes a run on t.csv, and returns its record."""

    def run_on_the_table(words="target=gone", experiment="forest"):
        trees = "n_trees=20" if experiment == "forest" else ""
        features = "" if "features=" in words else FEATURES
        done = cli(f"{experiment} with {KEYS} {features} {trees} {words}")
        assert done.status == 0, done.err
        run_folders = list(Path("runs").glob("[0-9]*"))
        last_id = len(run_folders)  # ids count from 1
        return FolderStore("runs").read(last_id)

    return run_on_the_table


@pytest.fixture
def figures(unrendered):
    """The figures that are made from now on."""
    return unrendered


@pytest.fixture
def opening(cli, figures):
    """Writes a report, and returns the text of its opening section."""

    def write(options=""):
        done = cli(f"report {options}")
        assert done.status == 0, done.err
        answer = re.search(r'<section class="answer">(.*?)</section>', page(), re.DOTALL)
        return text_of(answer.group(1))

    return write


def page():
    return Path("report.html").read_text()


def text_of(markup):
    without_tags = re.sub(r"<[^>]*>", "", markup)
    return on_one_line(html.unescape(without_tags))


def on_one_line(text):
    return " ".join(text.split())


def axes_with(figures, x_label):
    """Return the axes of the one chart whose x label matches this regular expression."""
    all_axes = [figure.axes[0] for figure in figures]
    (found,) = [axes for axes in all_axes if re.search(x_label, axes.get_xlabel())]
    return found


def legend_of(axes):
    return [text.get_text().strip() for text in axes.figure.legends[0].get_texts()]


def edit_info(change):
    """Rewrite run 1's info.json. `change` is a function that alters the info in place."""
    path = Path("runs/1/info.json")
    info = json.loads(path.read_text())
    change(info)
    path.write_text(json.dumps(info))


def test_it_opens_with_the_task_and_the_score_against_the_baselines(train, opening):
    record = train()
    text = opening()
    assert "Run 1 predicts “gone” from 3 columns of t.csv (200 rows)" in text
    assert (
        f"right {record.scores['accuracy']:.1%} of the time, "
        "against 70.0% for always answering “gone = 0” "
        f"and {record.baselines['linear']['accuracy']:.1%} for a simple linear model"
    ) in text


def test_the_count_of_rows_names_both_tables_where_there_is_a_test_table(train, table, opening):
    new_rows = table.assign(up=table.up + 0.5)
    new_rows.head(50).to_csv("later.csv", index=False)
    train("target=gone test_data=later.csv")
    assert "of t.csv and later.csv (250 rows)" in opening()


def test_a_baseline_that_is_not_beaten_is_named(train, opening):
    train("target=number")  # `number` is linear in the features
    text = opening()
    assert "for always answering the mean" in text
    assert "So by r2 it does no better than the linear baseline." in text


def test_a_lower_error_beats_a_baseline_and_a_higher_error_does_not(train, opening):
    train("target=number metric=rmse")
    # The sentence leaves out the constant baseline, which the forest beats.
    assert "So by rmse it does no better than the linear baseline." in opening()


def test_a_score_of_probabilities_is_set_against_constant_probabilities(train, opening):
    record = train("target=gone metric=log_loss")
    constant = record.baselines["constant"]["log_loss"]
    assert f"against {constant:.4f} for giving every row the same probabilities" in opening()


def test_the_patterns_of_a_model_no_better_than_a_constant_may_be_noise(train, table, opening):
    train()
    assert "may be noise" not in opening("1")
    shuffled = np.random.default_rng(1).permutation(table.gone)
    table.assign(gone=shuffled).to_csv("t.csv", index=False)
    train()
    assert "so what follows may be noise. What moves" in opening("2")


def test_it_says_how_many_cases_are_caught_and_how_many_flags_are_right(train, opening):
    train()
    edit_info(lambda info: info["scores"].update(recall=0.4, precision=0.9))
    assert "catches 40% of the cases of “gone = 1”, and 90% of the rows that it flags" in opening()


def test_a_column_with_many_gaps_gets_a_prediction_for_a_missing_value(train, table, opening):
    with_gaps = table.up.mask(table.up > 1)
    table.assign(up=with_gaps).to_csv("t.csv", index=False)
    train()
    all_missing = table.assign(up=np.nan)
    probabilities = np.asarray(load_model(1).predict_proba(all_missing))
    expected = probabilities[:, GONE].mean()
    text = opening()
    assert f"Where it is missing: {expected:.0%}." in text
    assert text.count("Where it is missing") == 1


def test_a_linear_model_is_not_set_against_itself(train, opening):
    train(experiment="linear_model")
    assert "linear model" not in opening()


def test_the_runs_own_metric_comes_before_the_accuracy(train, opening):
    train("target=gone metric=roc_auc")
    text = opening()
    assert text.index("roc_auc (higher is better)") < text.index("of the time")


def test_a_pooled_score_is_given_only_if_it_is_far_from_the_mean_over_folds(train, opening):
    record = train("target=number")
    near_the_mean = record.scores["r2"] + 0.001
    edit_info(lambda info: info["pooled"].update(r2=near_the_mean))
    assert "Over all tested rows" not in opening()
    edit_info(lambda info: info["pooled"].update(r2=0.25))
    assert "Over all tested rows together, r2 is 0.2500" in opening()


def test_an_old_run_is_set_against_its_commonest_class(opening):
    shutil.copytree(ROOT / "tests/fixtures/format-1/runs/1", "runs/1")
    text = opening()
    assert "right 47.5% of the time, against 52.5% for always answering “churn = yes”" in text
    assert "no better than the constant baseline" in text


def test_a_score_on_training_rows_is_not_called_held_out(cli, opening):
    assert cli("linear_regression with test_size=0 method=lstsq pictures=False").status == 0
    assert "scored on the rows that it was trained on" in opening()


def test_a_warning_appears_once_between_the_score_and_the_effects(cli, table, opening):
    cli("forest with data=t.csv target=gone features=[up,number] n_trees=9 pictures=False seed=1")
    text = opening()
    score_at = text.index("of the time")
    warning_at = text.index("number gives gone away")  # the target `gone` is made from `number`
    effects_at = text.index("moves")
    assert score_at < warning_at < effects_at
    assert page().count("gives gone away") == 1


def test_a_report_of_runs_with_different_settings_also_gives_the_baselines(train, opening):
    train()
    train("target=gone max_depth=1")
    assert "accuracy is 0.7000 for always answering “gone = 0”" in opening()


@pytest.mark.parametrize("experiment", ["forest", "linear_model"])
@pytest.mark.parametrize(
    ("words", "effect_of_up", "effect_of_down"),
    [
        ("target=gone", "higher the probability", "lower the probability"),
        ("target=gone positive=0", "lower the probability", "higher the probability"),
        ("target=number", "higher the prediction", "lower the prediction"),
    ],
)
def test_it_says_which_way_each_column_pushes(
    train, opening, experiment, words, effect_of_up, effect_of_down
):
    train(words, experiment)
    text = opening()
    assert f"the strongest first: up. The higher it is, the {effect_of_up}" in text
    assert f"down. The higher it is, the {effect_of_down}" in text
    extreme = "lowest" if "positive=0" in words else "highest"
    assert f"{extreme} for “{PLANS[-1]}”" in text


def test_with_three_classes_it_names_the_class_whose_probability_a_column_moves(train, opening):
    train("target=three")
    pushes = "higher the probability of “three = top”|lower the probability of “three = low”"
    assert re.search(f"up. The higher it is, the ({pushes})", opening())


def test_the_dependence_is_the_mean_prediction_with_the_column_set_to_each_value(train, table):
    record = train()
    model = load_model(1)
    main_columns = sampled_effects("t.csv", record).main_columns
    assert len(main_columns) == 3
    for dependence in main_columns:
        values = dependence.categories if dependence.categories else dependence.values
        for value, means in zip(values, dependence.means, strict=True):
            changed = table.assign(**{dependence.name: value})
            probabilities = np.asarray(model.predict_proba(changed))
            assert means == pytest.approx(probabilities.mean(axis=0))


def test_a_small_effect_on_a_large_target_gets_enough_decimals_to_show(train, table, opening):
    table.assign(number=2000 + table.number / 100).to_csv("t.csv", index=False)
    train("target=number")
    with_3_or_4_decimals = r"up\. The higher it is, the higher the prediction: 1,999\.\d{3,4} "
    assert re.search(with_3_or_4_decimals, opening())


def test_a_column_of_dates_is_spoken_of_in_dates(train, table, opening):
    days = pd.to_timedelta((table.up * 100).round(), "D")
    table.assign(day=pd.Timestamp("2020-06-01") + days).to_csv("t.csv", index=False)
    train("target=number features=[down] dates=day", "linear_model")
    assert "from 2 columns" in opening()
    assert re.search(r"day\. The later it is, the higher .* when it is 20\d\d-\d\d-\d\d", opening())


@pytest.mark.parametrize(
    ("curve", "shape"),
    [
        ([0, 5, 4, 10], Shape.RISES),
        ([10, 4, 5, 0], Shape.FALLS),
        ([4, 0, 2, 10], Shape.VALLEY),
        ([0, 10, 4], Shape.PEAK),
        ([1, 5, 0, 10], Shape.MOSTLY_RISES),
        ([10, 0, 5, 1], Shape.MOSTLY_FALLS),
        ([5, 10, 0, 5], Shape.IRREGULAR),
    ],
)
def test_a_curves_shape_overlooks_only_small_wiggles(curve, shape):
    assert shape_of(np.array(curve)) == shape


def sentence_for(curve, values=(1, 2, 3, 4), **options):
    """Return the sentence on how x moves y. `curve` is the mean y at each of the `values` of x."""
    means = np.array(curve, float)[:, None]
    dependence = Dependence("x", np.array(values, float), means, **options)
    return push_sentence(dependence, output=0, subject="y", write="{:g}".format)


@pytest.mark.parametrize(
    ("curve", "sentence"),
    [
        ([0, 5, 4, 9], "The higher it is, the higher y: 0 when it is 1; 9 at 4."),
        ([9, 4, 5, 0], "The higher it is, the lower y: 9 when it is 1; 0 at 4."),
        ([8, 0, 2, 9], "Both low and high values raise y: 8 when it is 1; 0 at 2; 9 at 4."),
        ([4, 0, 2, 9], "Both low and high values raise y, high ones most: 4 when"),
        ([9, 0, 2, 4], "Both low and high values raise y, low ones most: 9 when"),
        ([0, 9, 8, 1], "Middling values raise y: 0 when it is 1; 9 at 2; 1 at 4."),
        ([0, 9, 8, 5], "Middling values raise y, and low ones lower it most"),
        ([5, 9, 8, 0], "Middling values raise y, and high ones lower it most"),
        ([1, 5, 0, 9], "On the whole, higher values raise y: 1 when it is 1; 0 at 3; 9 at 4."),
        ([9, 0, 5, 1], "On the whole, higher values lower y: 9 when it is 1; 0 at 2; 1 at 4."),
        ([5, 9, 0, 5], "It moves y both up and down"),
        ([5, 5, 5, 5], "On average y hardly moves with its value, at 5."),
    ],
)
def test_each_shape_has_its_sentence(curve, sentence):
    assert sentence_for(curve).startswith(sentence)


def test_the_sentence_on_categories_names_the_highest_and_the_lowest():
    sentence = sentence_for([4, 9, 0, 5], categories=list("abcd"))
    assert sentence == "It makes y highest for “b” (9), and lowest for “c” (0)."


def test_the_sentence_on_dates_says_early_and_late():
    sentence = sentence_for([4, 0, 2, 9], is_date=True)
    assert sentence.startswith("Both early and late values raise y, late ones most")


def test_the_sentence_on_a_skewed_column_keeps_its_small_values():
    sentence = sentence_for([8, 0, 2, 9], values=[-0.002, 0.25, 30, 90_000])
    assert sentence.endswith("8 when it is -0.002; 0 at 0.25; 9 at 90000.")


def test_a_table_whose_training_rows_changed_gives_no_effects(train, table, opening):
    train()
    table.loc[[0, 1, 2], "up"] += 1
    table.to_csv("t.csv", index=False)
    text = opening()
    assert "t.csv has changed since the run: it lacks 3 of the 200 rows" in text
    assert "the model relies most on up" in text
    assert "Chart of effects" not in page()


def test_rows_added_after_the_run_only_add_a_note_to_the_opening(train, table, opening):
    train()
    before = opening()
    new_rows = table.assign(up=table.up + 50)
    pd.concat([new_rows, table]).to_csv("t.csv", index=False)
    after = opening()
    note = re.search(r"t\.csv has changed since the run\. .* used here\. ", after).group()
    assert after.replace(note, "") == before


def test_the_page_says_that_the_table_is_gone(train, opening):
    train()
    Path("t.csv").unlink()
    assert "is not shown: there is no file t.csv" in opening()


def test_the_page_says_that_no_model_was_saved(train, opening):
    train("target=gone save_model=False")
    assert "is not shown: run 1 saved no model" in opening()


def test_the_charts_of_predictions_state_their_scores_and_counts(train, opening, figures):
    held_out = Predictions.of(train())
    opening()
    risks = held_out.probabilities[:, GONE]

    roc_chart = axes_with(figures, "false positive")
    auc = sk.roc_auc_score(held_out.actual, risks)
    assert legend_of(roc_chart)[0] == f"gone = 1, AUC {auc:.3f}"

    precision_chart = axes_with(figures, "recall")
    average_precision = sk.average_precision_score(held_out.actual, risks)
    assert legend_of(precision_chart) == [f"gone = 1, AP {average_precision:.3f}", "base rate, 30%"]

    calibration_chart = axes_with(figures, "predicted probability")
    *counts, _heading = [text.get_text() for text in calibration_chart.texts]
    bin_of_row = (risks * 10).clip(max=9).astype(int)  # ten bins; a risk of 1 is in the last
    expected = np.bincount(bin_of_row, minlength=10)
    assert counts == [str(count) for count in expected]


def test_it_says_what_share_of_the_cases_is_in_the_likeliest_tenth_of_rows(train, opening):
    held_out = Predictions.of(train(experiment="linear_model"))
    likeliest_first = np.argsort(-held_out.probabilities[:, GONE])
    top_tenth = likeliest_first[: N_ROWS // 10]
    share = held_out.actual[top_tenth].sum() / held_out.actual.sum()
    assert f"The 10% of rows that the model rates highest contain {share:.0%} of all" in opening()


def test_the_cost_chart_has_the_cost_of_each_threshold(train, opening, figures):
    held_out = Predictions.of(train())
    assert "A miss costs 5 false alarms" in opening("--cost 5")
    axes = axes_with(figures, "flag from")
    assert legend_of(axes) == ["5 to 1"]
    points = axes.get_lines()[0].get_xydata()
    # The first point flags no row. Its threshold is infinite, but is drawn at 1.
    for threshold, cost in points[1:]:
        flags = held_out.probabilities[:, GONE] >= threshold
        (_, false_alarms), (missed, _) = sk.confusion_matrix(held_out.actual, flags)
        assert cost == pytest.approx((5 * missed + false_alarms) / N_ROWS)


def test_the_page_says_why_a_model_without_probabilities_has_no_costs(train, opening):
    held_out = Predictions.of(train())._replace(are_probabilities=False)
    Path("runs/1/predictions.npz").write_bytes(held_out.to_bytes())
    opening("--cost 5")
    assert "Costs are not drawn" in page()
    assert "Chart of gains" in page()


def test_a_cost_is_refused_for_a_regression(cli, train):
    train("target=number")
    assert cli("report --cost 5").is_refusal("two classes")


@pytest.mark.parametrize("scale", [1, 700, 30_000, 1e9])
def test_tick_labels_do_not_touch_in_the_chart_of_predicted_against_actual(figures, scale):
    actual = scale * np.linspace(-9, 11, 50)
    predicted_against_actual(actual, predicted=actual, target="price")
    (figure,) = figures
    figure.draw_without_rendering()
    labels = figure.axes[0].get_xticklabels()
    boxes = [label.get_window_extent().padded(1) for label in labels]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_folds_are_not_joined_by_a_line(train, opening, figures):
    train()
    opening()
    lines = axes_with(figures, "^fold").get_lines()
    assert {line.get_linestyle() for line in lines} == {"None"}


def test_long_category_labels_are_not_cut_and_do_not_touch(train, opening, figures):
    train()
    opening()
    ticks_by_chart = [figure.axes[0].get_yticklabels() for figure in figures]
    # Only the chart of `plan` has "bank" in its labels.
    (labels,) = [ticks for ticks in ticks_by_chart if "bank" in ticks[0].get_text()]
    assert sorted(on_one_line(label.get_text()) for label in labels) == PLANS
    labels[0].figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in labels]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0.27, "27%"),
        (1, "100%"),
        (0.996, "99.6%"),
        (0.0004, "0.04%"),
        (0.00001, "under 0.01%"),
        (0.99999, "over 99.99%"),
    ],
)
def test_a_share_is_not_rounded_to_0_or_100_percent(share, text):
    assert percent(share) == text
