"""The t-test and the corrected score claim no more than folds, groups and periods can show.

The corrected score is that of a sweep's winner, less the luck of having been picked as the best.
Giving a `Design` any `autocorrelation`, even 0, splits its rows by time into periods.

`python -m benchmarks.significance` runs these simulations on more designs and tables.
"""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from table_runs import run_on, yes_or_no_table

from benchmarks.nulls import Design, more_features, own_errors, own_feature, runs_on_a_new_table
from benchmarks.significance import coverage, share_called_different
from experiments.analysis import optimism
from experiments.analysis.comparisons import Obstacle, RunGroup, compare_groups
from experiments.analysis.conclusion import conclude
from experiments.analysis.ranking import Outcome, rank
from experiments.store.score import Score
from experiments.views.comparisons import comparison_as_json
from experiments.views.rankings import conclusion_lines, setting_label

MOST_FALSE_ALARMS = 0.06  # 5%, and a little for the simulation's own error
LEAST_COVERAGE = 0.93  # 95%, less a little for the same reason


def settings_on(design, metric="mse", n_settings=2, learner=own_errors):
    """Return a list of simulated runs for each setting."""
    return runs_on_a_new_table(design, learner, metric, n_settings, np.random.default_rng(0))


def with_scores(*fold_scores_by_setting, metric="accuracy", n_rows=40):
    """Return settings of one run each. Each positional argument is a run's scores, by fold."""
    design = Design(n_folds=len(fold_scores_by_setting[0]), n_rows=n_rows)
    settings = settings_on(design, metric, len(fold_scores_by_setting))
    for (run,), scores in zip(settings, fold_scores_by_setting, strict=True):
        run.by_fold = scores
        run.result = np.mean(scores)
    return settings


def compared(settings):
    """Return the comparison of the second of two settings with the first."""
    first, second = settings
    score = Score(first[0].result_name)
    (comparison,) = compare_groups(RunGroup("a", first), [RunGroup("b", second)], score)
    return comparison


def concluded(settings):
    """Return the conclusion that a sweep of these settings would draw."""
    runs_by_id = {run.id: run for runs in settings for run in runs}
    (ranking,) = rank(map(Outcome.of, runs_by_id.values()))
    return conclude(ranking, runs_by_id.get, setting_label)


# No spread


@pytest.mark.parametrize("metric", ["accuracy", "mse"])
def test_a_difference_that_is_the_same_in_each_fold_up_to_rounding_is_paired_but_untested(metric):
    settings = with_scores([0.80, 0.70], [0.85, 0.75], metric=metric)
    found = comparison_as_json(compared(settings))
    assert found["paired"]
    assert found["difference"] == pytest.approx(0.05)
    assert found["p_value"] is None
    assert not found["significant"]
    assert "not tested, because the difference is alike in all 2 folds" in found["verdict"]


def test_a_lead_by_the_same_number_of_rows_in_folds_of_unequal_size_is_not_tested():
    # The folds have 21 and 20 rows. In both, the second setting gets two more rows right.
    settings = with_scores([15 / 21, 14 / 20], [17 / 21, 16 / 20], n_rows=41)
    assert compared(settings).untested.obstacle is Obstacle.NO_SPREAD


def test_leads_that_differ_by_one_row_are_tested():
    # The second setting leads by three rows in the first fold, and by two in the second.
    settings = with_scores([15 / 21, 14 / 20], [18 / 21, 16 / 20], n_rows=41)
    comparison = compared(settings)
    assert comparison_as_json(comparison)["test"] == "nadeau-bengio"
    assert comparison.test  # the JSON names the method even if no test was made


def test_scores_that_differ_only_by_rounding_have_no_difference():
    settings = with_scores([0.3, 0.6], [0.1 + 0.2, 0.4 + 0.2])
    found = comparison_as_json(compared(settings))
    assert found["verdict"].endswith("p = 1: no difference.")


def test_tiny_scores_are_tested():
    settings = with_scores([1e-15, 2e-15, 3e-15], [9e-15, 9e-15, 12e-15], metric="mse")
    assert compared(settings).is_significant


def test_an_untested_rival_counts_as_tied_with_the_best():
    # Each rival trails by the same amount in both folds, which leaves no spread to test against.
    conclusion = concluded(with_scores([0.9, 0.8], [0.85, 0.75], [0.5, 0.4]))
    text = "\n".join(conclusion_lines(conclusion))
    assert len(conclusion.tied) == 2
    assert "\nIts lead over setting=1 is not tested" in text
    assert "\nNot tested against the best, and may be as good (2)" in text


# Groups


def two_sided_p(t, df):
    return 2 * stats.t.sf(abs(t), df)


def test_repeats_add_no_degrees_of_freedom_where_each_fold_is_one_group():
    design = Design(n_groups=5, n_folds=5, repeats=10)
    test = compared(settings_on(design)).test
    assert test.p_value == pytest.approx(two_sided_p(test.t, df=design.n_groups - 1))


def test_without_predictions_the_number_of_groups_is_taken_to_be_n_folds():
    design = Design(n_groups=30, n_folds=3, repeats=4)
    settings = settings_on(design)
    for (run,) in settings:
        run.config["repeats"] = design.repeats
        run.artifacts = []  # so there are no stored predictions to count the groups in
    test = compared(settings).test
    assert test.p_value == pytest.approx(two_sided_p(test.t, df=design.n_folds - 1))


def test_a_large_group_that_is_never_held_out_does_not_shrink_the_standard_error():
    settings = settings_on(Design(n_groups=5))
    (first,), (second,) = settings
    for run in (first, second):
        run.info["folds"]["test_to_train"] = 0.01  # the large group has nearly all rows
    uncorrected_t = stats.ttest_rel(second.by_fold, first.by_fold).statistic
    # The correction counts groups instead of rows, so its test-to-train ratio is 1/4, not 0.01.
    # With 5 folds, it widens the standard error by √((1/5 + 1/4) / (1/5)).
    widening = 1.5
    assert compared(settings).test.t == pytest.approx(uncorrected_t / widening)


def test_there_is_no_t_test_if_every_repeat_holds_out_the_same_group(cli):
    # The smaller of the two sites has a tenth of the rows, so every repeat holds out that site.
    frame = yes_or_no_table().assign(site=np.arange(300) < 30)
    for n_trees in (1, 2):
        run_on(
            frame, "forest", n_trees=n_trees, group="site", holdout=0.1, repeats=5, metric="brier"
        )
    assert "not tested, because their folds test too few" in cli("compare 1 2").out


def test_damaged_predictions_do_not_stop_a_comparison_by_groups(cli):
    frame = yes_or_no_table().assign(site=np.arange(300) % 20)
    for n_trees in (1, 2):
        run_on(frame, "forest", n_trees=n_trees, group="site", metric="brier", pictures=False)
    Path("runs/1/predictions.npz").write_text("junk")
    assert "p = " in cli("compare 1 2").out


# Simulations


@pytest.mark.parametrize(
    ("design", "learner", "metric"),
    [
        (Design(n_folds=2, n_rows=40), own_errors, "accuracy"),
        (Design(n_folds=2, n_rows=41), own_errors, "accuracy"),
        (Design(n_groups=5, n_folds=2, repeats=10), own_errors, "mse"),
        (Design(n_groups=12, n_folds=3, n_seeds=4), own_feature, "accuracy"),
        (Design(n_groups=12, has_uneven_groups=True, holdout=0.2, repeats=10), own_errors, "mse"),
        (Design(autocorrelation=0.9, n_seeds=2), own_feature, "mse"),
    ],
)
def test_equally_good_settings_are_rarely_called_different(design, learner, metric):
    assert share_called_different(design, learner, metric, n_tables=200) <= MOST_FALSE_ALARMS


@pytest.mark.parametrize("design", [Design(n_groups=30, repeats=3), Design(autocorrelation=0)])
def test_a_clear_difference_is_mostly_found(design):
    assert share_called_different(design, more_features, "mse", n_tables=40) > 0.85


@pytest.mark.parametrize("design", [Design(autocorrelation=0.9), Design(n_groups=12)])
def test_the_winners_interval_holds_the_true_score(design, monkeypatch):
    monkeypatch.setattr(optimism, "MOST_DRAWS", 200)  # for speed
    assert coverage(design, own_feature, "mse", n_tables=100) >= LEAST_COVERAGE


def test_an_interval_from_few_periods_holds_the_true_score(monkeypatch):
    monkeypatch.setattr(optimism, "MOST_DRAWS", 200)  # for speed
    design = Design(autocorrelation=0.9, n_folds=3)
    assert coverage(design, own_errors, "mse", n_tables=100) >= LEAST_COVERAGE


# The corrected score


@pytest.mark.parametrize(
    ("design", "cause"),
    [
        (Design(n_groups=9), "that takes 10 tested groups"),
        (Design(autocorrelation=0, n_folds=2), "that takes 3 folds by time"),
        (Design(autocorrelation=0, holdout=0.2), "that takes 3 folds by time"),
    ],
)
def test_too_few_groups_or_periods_give_a_reason_and_no_interval(design, cause):
    conclusion = concluded(settings_on(design))
    assert conclusion.corrected is None
    about_the_correction = conclusion_lines(conclusion)[1]
    assert cause in about_the_correction


def test_a_group_that_outweighs_all_others_leaves_no_interval():
    settings = settings_on(Design(n_groups=12))
    for (run,) in settings:
        weights = np.where(run.held_out.group == 0, 100.0, 1.0)
        run.held_out = run.held_out._replace(weight=weights)
    assert concluded(settings).why_uncorrected is optimism.Uncorrected.TOO_FEW_GROUPS


def test_a_score_that_is_the_same_in_every_period_gets_no_interval():
    def flawless(X, y, split, setting, random):
        return y[split.test]

    settings = settings_on(Design(autocorrelation=0), "accuracy", learner=flawless)
    assert concluded(settings).why_uncorrected is optimism.Uncorrected.NO_SPREAD


@pytest.mark.parametrize(
    ("metric", "least", "greatest"), [("accuracy", 0, 1), ("mse", 0, np.inf), ("r2", -np.inf, 1)]
)
def test_an_interval_from_three_periods_stays_within_the_scores_range(metric, least, greatest):
    # The simulation knows only "accuracy" (classes) and "mse" (numbers), and r2 needs numbers.
    task_metric = "accuracy" if metric == "accuracy" else "mse"
    settings = settings_on(Design(autocorrelation=0.9, n_folds=3), task_metric)
    held_out = [[run.held_out] for (run,) in settings]
    corrected = optimism.bias_corrected(held_out, metric, is_by_time=True)
    assert least < corrected.low < corrected.score < corrected.high < greatest


def test_a_sweep_by_time_resamples_periods(cli):
    frame = yes_or_no_table()
    frame.insert(0, "day", np.arange(300) // 3)  # `time=0` below means this first column
    frame.to_csv("t.csv", index=False)
    found = cli("sweep forest data=t.csv target=y time=0 n_trees=1,3 --workers 1 --json").json
    assert found["conclusions"][0]["corrected"]["unit"] == "periods"
