"""`sweep --prune`: the rule, and what becomes of the trials that it stops."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import optuna
import pytest
from conftest import outside_file, wait_for
from made_up_runs import listed_ids
from project_files import swept, write, write_training
from running_trials import child_of, is_gone

from benchmarks.pruning import searches_in
from experiments.analysis.conclusion import Conclusion
from experiments.analysis.optimism import Corrected
from experiments.analysis.ranking import Seed, Setting
from experiments.analysis.scored_data import ScoredData
from experiments.execution.job import Job, run_job
from experiments.execution.program import CommandJob, Program
from experiments.execution.runner import run_one_job
from experiments.execution.workers import one_at_a_time
from experiments.probe.pruning import Judge
from experiments.store.curves import Curve
from experiments.store.folders import FolderStore
from experiments.store.score import Score
from experiments.sweeps.median_rule import Points, bars_from
from experiments.sweeps.pruning import wave_size
from experiments.views.rankings import conclusion_lines


def rule_from(curves, lower_is_better=True):
    """Return the pruning rule for these completed curves. A curve is a list of (step, value).

    The rule is made of "bars": at each step, the curves' median, which a later curve must reach.
    Fewer than five curves set no bar.
    """
    completed = []
    for curve in curves:
        steps, values = zip(*curve, strict=True)
        completed.append(Points.of(Curve(steps, values)))
    return {"curve": "loss", "lower_is_better": lower_is_better, "bars": bars_from(completed)}


def pruned_at(rule, curve):
    """The number of points after which the curve is pruned; None if it is kept."""
    judge = Judge(rule)
    for step, value in curve:
        judge.note(step, value)
        if judge.cause:
            return judge.n_points
    return None


def records():
    found, _ = FolderStore("runs").read_all()
    return found


# The rule


def pruned_by_optuna_at(study, curve):
    """The number of points after which Optuna prunes the curve; None if the curve is kept."""
    trial = study.ask()
    for step, value in curve:
        trial.report(value, step)
        if trial.should_prune():
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return step + 1  # the steps count from 0
    study.tell(trial, 0)  # completes the trial; the pruner ignores this final value
    return None


def random_walk_with_gaps(random):
    """A curve of 2 to 11 points, of which about 15% are NaN."""
    n_points = random.integers(2, 12)
    moves = random.integers(-3, 4, size=n_points)
    values = moves.cumsum().astype(float)
    values[random.random(n_points) < 0.15] = math.nan
    return list(enumerate(values.tolist()))


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_the_verdicts_are_those_of_optunas_median_pruner(direction):
    random = np.random.default_rng(0)
    pruner = optuna.pruners.MedianPruner(n_startup_trials=5, n_warmup_steps=1, n_min_trials=5)
    study = optuna.create_study(direction=direction, pruner=pruner)
    is_minimized = direction == "minimize"
    completed = []
    verdicts = set()
    for _ in range(300):
        curve = random_walk_with_gaps(random)
        rule = rule_from(completed, lower_is_better=is_minimized)
        ours = pruned_at(rule, curve)
        assert ours == pruned_by_optuna_at(study, curve)
        verdicts.add(ours)
        if ours is None:
            completed.append(curve)
    assert len(verdicts) > 4  # shows that curves were pruned at several different points


def falling(steps, steps_per_epoch=10, offset=0):
    """A loss curve that starts from `offset` and falls by 1 each epoch."""
    return [(step, offset - step / steps_per_epoch) for step in steps]


# Each curve is judged against earlier curves that were logged at steps 10, 20, 30 and 40.
# A first point is never judged, so the bars are -2 at step 20, -3 at step 30 and -4 at step 40.
# A bar also needs enough logged points: 2 for the bar at step 20, 3 at step 30 and 4 at step 40.
@pytest.mark.parametrize(
    ("curve", "pruned_at_point"),
    [
        (falling(range(1, 41)), None),  # as good, and logged ten times as often
        (falling(range(100, 401, 100), steps_per_epoch=100), None),  # as good, in smaller batches
        (falling([11, 22, 31, 43], offset=1), 2),  # worse, and step 22 is past the first bar
        (falling([9, 19, 29, 39], offset=2), 3),  # worse, but step 19 is before the first bar
        ([("a", 9), ("b", 9), ("c", 9)], 2),  # worse; with text as steps, only points are counted
        ([(10, math.nan), (20, -math.inf), (30, -9)], 2),  # no finite value by step 20
    ],
)
def test_a_bar_applies_only_once_a_curve_has_its_step_and_point_count(curve, pruned_at_point):
    rule = rule_from(5 * [falling([10, 20, 30, 40])])
    assert pruned_at(rule, curve) == pruned_at_point


def test_nothing_is_pruned_at_a_step_where_every_trial_has_nan():
    curve = [(0, math.nan), (1, math.nan), (2, 1.0)]
    assert pruned_at(rule_from(5 * [curve]), curve) is None


def test_the_start_of_a_long_curve_is_not_judged():
    rule = rule_from(5 * [falling(range(1000))])
    worse_curve = falling(range(1000), offset=1)
    assert pruned_at(rule, worse_curve) == 51  # the first 5%, or 50 points, are not judged


def best_final_value(curves):
    last_points = [curve[-1] for curve in curves]
    return max(value for _, value in last_points)


def test_on_real_curves_pruning_keeps_a_near_best_trial_for_a_third_of_the_work():
    for curves in searches_in(outside_file("curves/deberta-base_tuning.results.jsonl")):
        kept = []
        n_points_logged = 0
        n_trials_done = 0
        while n_trials_done < len(curves):
            # As in a sweep, a "wave" of trials is judged by the curves kept from earlier waves.
            rule = rule_from(kept, lower_is_better=False)
            wave = curves[n_trials_done : n_trials_done + wave_size(n_trials_done)]
            for curve in wave:
                n_points = pruned_at(rule, curve)
                if n_points is None:
                    kept.append(curve)
                    n_points_logged += len(curve)
                else:
                    n_points_logged += n_points
            n_trials_done += len(wave)
        n_points_in_all = sum(len(curve) for curve in curves)
        assert n_points_logged <= 0.35 * n_points_in_all
        assert best_final_value(kept) >= best_final_value(curves) - 0.003


# Ending a trial

LOSS_OF_MINUS_ONE = [(step, -1) for step in range(4)]
STRICT_RULE = rule_from(5 * [LOSS_OF_MINUS_ONE])  # prunes any positive loss at its second point


@pytest.mark.parametrize("handling", ["raise", "return 0.5", "raise ValueError", "continue"])
def test_a_script_is_pruned_however_it_handles_the_exception(monkeypatch, handling):
    monkeypatch.setattr("experiments.execution.supervising.GRACE_SECONDS", 0.5)
    monkeypatch.setattr("experiments.execution.process_tree.GRACE_SECONDS", 0.5)
    body = f"""
        while True:
            try:
                _run.log_scalar("loss", 1)
                time.sleep(0.01)
            except BaseException:
                {handling}
    """
    write_training(body)
    job = CommandJob(Program.of_command([sys.executable, "train.py"]), pruning=STRICT_RULE)
    store = FolderStore("runs")
    store.create()
    with one_at_a_time() as workers:
        record = run_one_job(job, store, workers)
    assert record.status == "PRUNED"
    assert record.result is None
    assert record.curves()["loss"].values == [1, 1]  # nothing is recorded after the second point


def test_a_job_that_is_sent_to_a_worker_carries_its_rule():
    rule = STRICT_RULE | {"curve": "train.loss"}
    job = Job("linear_regression", config={"epochs": 9}, meta={}, pruning=rule)
    run = json.loads(run_job(job).files["run.json"])
    assert run["status"] == "PRUNED"
    assert "the median of earlier settings was -1" in run["fail_trace"][0]


# Sweeps

# The first five rates are mediocre, the sixth and eighth are hopeless, and the seventh is good.
RATES = "0.01,0.011,0.012,0.013,0.014,0.0001,0.05,0.0002"
BASE_ARGS = "linear_regression method=batch n_samples=50 epochs=10 --workers 1"
SWEEP = f"{BASE_ARGS} lr={RATES} --metric train.loss"


def pruned_parameter_values(found, key="lr"):
    return [each["parameters"][key] for each in found["pruning"]["pruned"]]


def test_all_seeds_of_a_setting_are_pruned_or_kept_together(cli):
    found = swept(cli, f"{SWEEP} seed=1,2 --prune")
    assert pruned_parameter_values(found) == [0.0001, 0.0002]
    assert found["pruning"]["skipped"] == 2  # the second seed of each pruned setting
    assert len(records()) == 14  # 8 settings times 2 seeds, minus the 2 skipped
    seeds_per_kept_setting = [len(row["results"]) for row in found["ranking"]]
    assert seeds_per_kept_setting == [2, 2, 2, 2, 2, 2]


def test_a_pruned_trial_is_not_reported_as_a_failure(cli):
    done = cli(f"sweep {SWEEP} seed=1,2 --prune")
    assert done.status == 0
    assert "0 failed, 2 pruned" in done.out
    assert "fewer than" not in done.out
    assert "gave no number" not in done.out
    assert listed_ids(cli, "--status", "PRUNED") == [6, 8]
    assert "Pruned: by step 2, its best train.loss was" in cli("show 6").out
    cli("report --sweep last -o report.html")
    page = Path("report.html").read_text()
    assert "Failed runs" not in page
    assert "Pruned, so not tested (2)" in page


def test_other_commands_name_the_pruned_runs_that_they_leave_out(cli):
    swept(cli, f"{SWEEP} --prune")
    for groups in (["--by", "lr"], ["lr<0.0105", "lr=0.05"]):
        printed = cli("compare", *groups).out
        assert "Left out, as pruned: runs 6, 8." in printed
        assert "failed" not in printed
    cli("report --by lr -o report.html")
    assert "Pruned, and a slow starter may be among them" in Path("report.html").read_text()


def test_a_pruned_script_leaves_no_process_behind(cli):
    body = """
        child = subprocess.Popen(["sleep", "60"], start_new_session=True)
        print("child", child.pid)
        for step in range(3):
            _run.log_scalar("loss", n)
        child.kill()
    """
    write_training(body)
    found = swept(cli, "train.py n=1,2,3,4,5,6 --metric loss --prune")
    assert pruned_parameter_values(found, "n") == [6]
    wait_for(lambda: is_gone(child_of(run_id=6)), seconds=10)


def test_a_resumed_sweep_gives_the_same_verdicts(cli):
    first = swept(cli, f"{SWEEP} --prune")
    assert swept(cli, f"{SWEEP} --prune --retry-failed")["new"] == 0
    cli("delete 3 8 --yes")  # a kept trial and a pruned trial
    resumed = swept(cli, f"{SWEEP} --prune")
    assert resumed["new"] == 2
    assert pruned_parameter_values(resumed) == pruned_parameter_values(first)


@pytest.mark.parametrize(
    "other_sweep",
    [
        SWEEP,
        f"{BASE_ARGS} lr={RATES} --metric train.loss:desc --prune",
        f"{BASE_ARGS} lr={RATES} --metric valid.loss --prune",
        f"{BASE_ARGS} lr=1e-5,2e-5,3e-5,4e-5,5e-5,0.0001,0.0002 --metric train.loss --prune",
    ],
    ids=["no pruning", "other direction", "other curve", "weaker rivals"],
)
def test_a_pruned_trial_is_not_reused_under_another_rule(cli, other_sweep):
    swept(cli, f"{SWEEP} --prune")
    n_trials_by_reason = swept(cli, other_sweep)["why_run"]
    assert n_trials_by_reason["that had been pruned"] == 2  # lr=0.0001 and lr=0.0002


def test_a_sweep_file_can_ask_for_pruning_and_an_isolated_trial_is_pruned_too(cli):
    swept(cli, f"{BASE_ARGS} lr=0.01,0.011,0.012,0.013,0.014")  # for the next sweep to reuse
    parameters = {"method": "batch", "n_samples": 50, "epochs": 10}
    parameters["lr"] = [0.01, 0.011, 0.012, 0.013, 0.014, 0.0001]
    spec = {"experiment": "linear_regression", "metric": "train.loss", "prune": True}
    write("sweep.json", json.dumps(spec | {"parameters": parameters}))
    found = swept(cli, "sweep.json --timeout 200")  # a timeout gives each trial its own process
    assert pruned_parameter_values(found) == [0.0001]


def test_a_script_is_judged_on_its_validation_curve_and_not_its_test_curve(cli):
    body = """
        for step in range(4):
            _run.log_scalar("test_acc", n)
            _run.log_scalar("val_loss", n)
        return n
    """
    write_training(body)
    found = swept(cli, "train.py n=3,4,5,6,7,9,1 --metric test_acc@val_loss:min --prune")
    assert found["pruning"]["curve"] == "val_loss"
    # By test_acc, n=1 would have been pruned.
    assert pruned_parameter_values(found, "n") == [9]


def test_without_a_metric_the_curve_whose_last_value_is_the_result_is_judged(cli):
    write_training("for step in range(4): _run.log_scalar('val_loss', n)\nreturn n")
    found = swept(cli, "train.py n=3,4,5,6,7,9 --prune")
    assert pruned_parameter_values(found, "n") == [9]


def test_the_corrected_score_says_that_pruned_settings_are_not_in_it():
    seeds = [Seed(runs=[1], results=[0.5])]
    best = Setting(
        parameters={},
        data=ScoredData(),
        score=Score("loss"),
        seeds=seeds,
        n_unscored=0,
        warnings={},
        diverged=[],
    )
    corrected = Corrected(score=0.6, low=0.4, high=0.8, unit="seeds")
    lines = conclusion_lines(Conclusion(best, corrected=corrected, n_pruned=3))
    assert "The corrected score leaves them out" in " ".join(lines)


def test_a_sweep_with_no_curve_to_watch_stops_and_names_the_curves(cli):
    done = cli(f"sweep {BASE_ARGS} lr={RATES} --prune")
    assert done.is_refusal("Name a curve with --metric: train.loss")
    assert len(records()) == 5  # the trials that run before a rule is needed


def test_curves_on_different_data_are_not_compared(cli):
    write("a.txt", "1")
    write("b.txt", "2")
    write_training("return len(open(_config['path']).read())", path="a.txt")
    assert cli("sweep train.py path=a.txt,b.txt --prune").is_refusal("read different data")


def test_too_few_settings_to_prune_are_warned_of(cli):
    assert "--prune can stop nothing" in cli(f"sweep {BASE_ARGS} lr=0.01,0.02 --prune").err


# TPE (Optuna's tree-structured Parzen estimator)


def test_tpe_is_told_the_length_and_best_loss_of_each_pruned_curve(cli, monkeypatch):
    # The sweep is made to use this study, so that the test can see what Optuna was told.
    study = optuna.create_study()
    monkeypatch.setattr(optuna, "create_study", lambda sampler: study)
    study.sampler = optuna.samplers.RandomSampler(seed=0)
    line = f"{BASE_ARGS} lr=log:1e-5..0.05 --metric train.loss --search tpe --trials 20 --prune"
    found = swept(cli, line)

    # Optuna gets one value for each pruned trial: its best loss, keyed by its number of points.
    expected = []
    for pruned in found["pruning"]["pruned"]:
        record = FolderStore("runs").read(pruned["run"])
        losses = record.curves()["train.loss"].values
        expected.append({len(losses): min(losses)})
    told = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
    assert told
    assert [trial.intermediate_values for trial in told] == expected


# The search draws its first 12 settings at random.
@pytest.mark.parametrize(("n_trials", "is_warned"), [(12, True), (13, False)])
def test_a_tpe_search_that_is_too_short_to_learn_is_warned_of(cli, n_trials, is_warned):
    done = cli(f"sweep {BASE_ARGS} lr=log:1e-5..0.05 --search tpe --trials {n_trials}")
    assert ("it learns nothing" in done.err) == is_warned
