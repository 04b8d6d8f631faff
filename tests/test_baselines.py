"""Which baselines a run gets, and the warning when its model does not beat the constant.

The constant baseline gives every row the same answer. A lead is how much better the model scores.
"""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from conftest import read_json
from scipy import stats
from table_runs import forest, held_out, run_on, warnings_of, yes_or_no_table

from experiments.evaluation.baselines import against_constant
from experiments.evaluation.folds import Evaluation
from experiments.evaluation.scoring import Scoring
from experiments.store.predictions import Predictions

# A worked example. Five leads differ from their mean by DEVIATIONS, so their variance is 0.00025.
#   Plain standard error:      √(0.00025 / 5)           = 0.00707, and twice that is 0.0141.
#   Corrected for five folds:  √(0.00025 × (1/5 + 1/4)) = 0.01061, and twice that is 0.0212.
# The 1/4 is the ratio of test rows to training rows.
DEVIATIONS = np.array([-0.02, -0.01, 0, 0.01, 0.02])
CONSTANT_SCORES = np.array([0.5, 0.7, 0.6, 0.4, 0.8])

# Higher is better for accuracy, and lower for log loss.
for_both_directions = pytest.mark.parametrize("metric", ["accuracy", "log_loss"])


def evaluation_with(metric, scores):
    """An Evaluation that holds nothing but one score for each fold."""
    folds = [SimpleNamespace(scores={metric: score}) for score in scores.tolist()]
    scoring = Scoring(names=(metric,), metric=metric, positive=1)
    return Evaluation(data=None, scoring=scoring, folds=folds, last_model=None)


def warnings_for(metric, mean_lead):
    leads = mean_lead + DEVIATIONS
    scores = CONSTANT_SCORES - leads if metric == "log_loss" else CONSTANT_SCORES + leads
    model = evaluation_with(metric, scores)
    constant = evaluation_with(metric, CONSTANT_SCORES)
    return against_constant(model, constant, test_to_train=1 / 4)


@for_both_directions
def test_falling_behind_the_constant_warns(metric):
    (warning,) = warnings_for(metric, mean_lead=-0.1)
    assert "is no better than a constant" in warning.message


@for_both_directions
def test_a_small_lead_over_the_constant_warns(metric):
    (warning,) = warnings_for(metric, mean_lead=0.005)
    assert "is not clearly better than a constant" in warning.message


@for_both_directions
def test_a_lead_just_under_two_corrected_standard_errors_warns(metric):
    (warning,) = warnings_for(metric, mean_lead=0.0211)
    assert "is not clearly better than a constant" in warning.message


@for_both_directions
def test_a_lead_just_over_two_corrected_standard_errors_does_not_warn(metric):
    assert warnings_for(metric, mean_lead=0.0213) == []


def test_a_run_corrects_the_standard_error_for_its_own_splits(cli):
    frame = yes_or_no_table()
    frame["a"] += frame.b  # b is noise, so a now predicts the class only weakly
    done = run_on(frame, "linear_model", features="a", holdout=0.2, repeats=12)

    tested = held_out(cli)
    accuracies = (tested.actual == tested.prediction).groupby(tested.fold).mean()
    # The constant baseline always answers "no", the more common class.
    constant_accuracies = (tested.actual == "no").groupby(tested.fold).mean()
    plain_t = stats.ttest_rel(accuracies, constant_accuracies).statistic
    # Each of 12 splits tests 60 rows and trains on 240, so the correction divides t by
    # √(1 + 12 × 60 / 240) = 2. A clear lead needs a t over 2. A plain t between 2 and 4
    # would be enough, but is too low once corrected.
    assert 2 < plain_t < 4
    assert list(warnings_of(done)) == ["baseline"]


@for_both_directions
def test_a_forest_on_noise_is_no_better_than_the_constant(metric):
    done = forest(yes_or_no_table(), drop="a", metric=metric)
    assert list(warnings_of(done)) == ["baseline"]


@pytest.fixture
def many_towns():
    """A table on which a linear model is costly: 900 categories and 15 classes."""
    random = np.random.default_rng(0)
    towns = random.integers(900, size=4000)
    classes = random.integers(15, size=4000)
    return pd.DataFrame({"town": towns, "y": classes})


def test_a_costly_linear_baseline_is_skipped_with_a_note(cli, many_towns):
    done = forest(many_towns, categorical="town", n_folds=2)
    assert list(done.info["baselines"]) == ["constant"]
    assert "baseline is skipped" in cli("show 1").out


def test_a_sweeps_trials_have_only_the_constant_baseline(cli, many_towns):
    many_towns.to_csv("t.csv", index=False)
    cli("sweep forest data=t.csv target=y n_trees=1")
    assert read_json("runs/1/config.json")["baselines"] == ["constant"]


def one_split_with(errors):
    """An Evaluation by mean absolute error, of held-out rows with these errors."""
    rows = np.arange(len(errors))
    zeros = np.zeros_like(rows)
    predictions = Predictions(
        labels=None,
        row=rows,
        fold=zeros,
        actual=zeros,
        predicted=errors,
        probabilities=np.empty((len(rows), 0)),
        group=np.empty(0, int),
    )
    scored = evaluation_with("mae", np.array([errors.mean()]))
    return SimpleNamespace(
        data=SimpleNamespace(times=None, groups=None),
        scoring=scored.scoring,
        folds=scored.folds,
        scores=scored.scores,
        rows=rows,
        predictions=predictions,
    )


@pytest.mark.parametrize(("n_standard_errors", "n_warnings"), [(1.95, 1), (2.05, 0)])
def test_on_one_split_the_standard_error_comes_from_the_rows(n_standard_errors, n_warnings):
    # The standard error comes from a jackknife over 20 blocks of rows.
    # With one row in each block, it equals `stats.sem`.
    deviations = np.linspace(-1, 1, 20)
    leads = deviations + n_standard_errors * stats.sem(deviations)
    constant_errors = np.full(20, 5.0)
    model = one_split_with(constant_errors - leads)
    constant = one_split_with(constant_errors)
    warnings = against_constant(model, constant, test_to_train=1 / 4)
    assert len(warnings) == n_warnings


def test_a_lucky_lead_on_one_split_warns():
    random = np.random.default_rng(0)
    messages = []
    for _ in range(10):
        frame = pd.DataFrame({"x": random.normal(size=100), "y": ["no", "yes"] * 50})
        done = run_on(frame, "linear_model", holdout=0.3, pictures=False)
        messages += [warning["message"] for warning in done.info["warnings"]]
    assert len(messages) >= 9  # x is noise, so nearly all of the ten runs must warn
    assert any("is not clearly better" in message for message in messages)


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "log_loss"])
def test_a_clear_lead_on_one_split_does_not_warn(metric):
    done = run_on(yes_or_no_table(), "linear_model", holdout=0.5, metric=metric)
    assert warnings_of(done) == {}


def test_the_same_clear_lead_in_every_fold_does_not_warn():
    frame = pd.DataFrame({"x": [*range(50), *range(100, 150)], "y": ["no"] * 50 + ["yes"] * 50})
    assert "baseline" not in warnings_of(run_on(frame, "linear_model"))


def test_a_lead_on_a_single_held_out_group_is_not_clear():
    frame = yes_or_no_table().assign(site=np.arange(300) % 2)
    done = run_on(frame, "linear_model", holdout=0.5, group="site")
    assert "baseline" in warnings_of(done)


@pytest.mark.parametrize(("keys", "is_warned"), [({}, False), ({"time": "day"}, True)])
def test_a_lead_that_rests_on_one_period_is_not_clear(keys, is_warned):
    random = np.random.default_rng(0)
    day = np.arange(1000)
    # x predicts y only in two bursts: days 400 to 499, and 900 to 999.
    # With `time`, the later half is held out, so the whole lead comes from one burst.
    is_in_a_burst = day % 500 >= 400
    x = np.where(is_in_a_burst, random.choice([-1, 1], 1000), 0)
    noise = random.normal(size=1000) / 5
    frame = pd.DataFrame({"day": day, "x": x, "y": x + noise})
    done = run_on(frame, "linear_model", features="x", holdout=0.5, metric="mse", **keys)
    assert ("baseline" in warnings_of(done)) == is_warned
