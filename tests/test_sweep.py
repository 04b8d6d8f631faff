"""`sweep` on the built-in experiments: grids, searches, rankings and resuming."""

import statistics
from pathlib import Path

import psutil
import pytest
from conftest import read_json, wait_for

from experiments.articles.data import FOLDER


def trials(cli, store="runs"):
    """Each recorded trial's config and scores, in a fixed order."""
    rows = cli(f"list --json -F {store}").json
    return sorted((str(row["config"]), str(row["scores"])) for row in rows)


def completed_configs(cli):
    rows = cli("list --json").json
    return [str(row["config"]) for row in rows if row["status"] == "COMPLETED"]


def n_recorded(store="runs"):
    return len(list(Path(store).glob("[0-9]*/run.json")))


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_a_grid_is_ranked_by_the_mean_over_seeds(cli):
    found = cli("sweep hr_forest n_trees=1,20 class_weight=[1,2],None seed=1,Seed --json").json
    n_trials = 2 * 2 * 2  # each of the three keys has two values
    assert found["trials"] == n_trials
    assert found["new"] == n_trials
    means = [row["mean"] for row in found["ranking"]]
    assert means == sorted(means, reverse=True)
    best = found["ranking"][0]
    assert best["parameters"]["n_trees"] == 20
    assert best["sd"] > 0


def test_a_trial_is_an_ordinary_run_whose_only_artifact_is_its_predictions(cli):
    cli("sweep hr_forest balanced n_trees=1,2 n_folds=2")
    assert read_json("runs/2/run.json")["artifacts"] == ["predictions.npz"]
    assert read_json("runs/2/config.json")["balanced"]
    assert cli("rerun 2").status == 0
    assert len(cli("list --sweep last --json").json) == 2


def test_a_sweep_that_is_typed_again_runs_nothing(cli):
    line = "sweep hr_forest n_trees=1,2 n_folds=2 seed=1,2"
    cli(line)
    printed = cli(line).out
    assert "4 trials, 0 run now, 4 reused, 0 failed" in printed
    assert "±" in printed
    assert n_recorded() == 4


def test_a_failed_trial_does_not_stop_the_rest(cli):
    done = cli("sweep linear_regression lr=9,0.001,0.1 --json")  # lr=9 diverges
    assert done.status == 1
    assert "lr=9" in done.json["failed"][0]["error"]
    lowest_error_first = [0.1, 0.001]
    assert [row["parameters"]["lr"] for row in done.json["ranking"]] == lowest_error_first


def test_a_failed_trial_is_run_again_only_if_asked(cli):
    line = "sweep linear_regression lr=9,0.1"
    cli(line)
    printed = cli(line).out
    assert "0 run now" in printed
    assert "--retry-failed" in printed
    retried = cli(f"{line} --retry-failed --json").json
    assert retried["why_run"] == {"that had failed": 1}
    assert len(cli("list --sweep last --json").json) == 2  # the retry replaces the failed trial


def test_each_metric_has_its_own_ranking_and_named_configs_can_be_swept(cli):
    line = "sweep hr_forest published,None metric=kappa,log_loss n_folds=5 seed=1,2 --json"
    found = cli(line).json
    conclusions = found["conclusions"]
    assert [each["result_name"] for each in conclusions] == ["kappa", "log_loss"]
    winners = found["ranking"][::2]  # each metric has two rows, the better one first
    for conclusion, winner in zip(conclusions, winners, strict=True):
        assert conclusion["best"]["with"] is None  # no named config, rather than `published`
        corrected = conclusion["corrected"]  # the best score, corrected for selection bias
        assert corrected["low"] < winner["mean"] < corrected["high"]
        assert conclusion["tied"] == []


def test_the_winners_lead_has_the_same_p_value_as_in_the_compare_command(cli):
    found = cli("sweep hr_forest gini=weighted,unweighted n_folds=5 seed=1,2 --json").json
    (lead,) = found["conclusions"][0]["comparisons"]
    (compared,) = cli("compare gini=weighted gini=unweighted --json").json["comparisons"]
    assert lead["p_value"] == compared["p_value"]
    assert lead["n_folds"] == 10  # five for each seed


def test_a_ranking_by_the_worst_score_is_not_corrected_for_selection_bias(cli):
    # `:desc` puts the highest loss first.
    printed = cli("sweep hr_forest n_trees=1,2 n_folds=2 --metric log_loss:desc").out
    assert "not corrected: it is ranked by the worst log_loss" in printed


def test_a_search_that_runs_out_of_settings_says_so(cli):
    assert "too few distinct" in cli("sweep hr_forest n_trees=1..2 n_folds=2 --trials 5").out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("hr_forest n_trees=10,20,0", "n_trees"),
        ("hr_forest n_tres=1,2", "n_tres"),
        ("hr_forest backend=mlcore,sklearn voting=soft,hard", "voting=hard"),
        ("hr_forest sample_size=0.5..1.5 --search tpe", "sample_size"),
        ("hr_forest n_trees=5..1", "must rise"),
        ("hr_forest n_trees=1..5 --search grid", "--search random"),
        ("hr_forest n_trees=1,2 seed=1..50001", "100,000"),  # the limit on trials
        ("forest data=absent.csv target=y n_trees=1,2", "absent.csv"),
        ("absent.yaml", "absent.yaml"),
        ("hr_forest n_trees=1,2 n_trees=3", "twice"),
        ("hr_forest published,balansed", "balanced"),
        ("hr_forest metric=kappa,f1 n_trees=1..9 --search tpe", "not alike"),
        (f"forest data={FOLDER / 'boston.csv'} target=MEDV,MEDVV", "MEDVV"),
    ],
)
def test_a_bad_plan_is_refused_whole(cli, words, cause):
    assert cli(f"sweep {words}").is_refusal(cause)
    assert n_recorded() == 0


@pytest.mark.parametrize("search", ["random", "tpe"])
def test_a_search_continues_as_if_it_had_never_stopped(cli, search):
    line = f"sweep boston_regression method=batch lr=log:1e-4..0.2 epochs=5..50 --search {search}"
    cli(f"{line} --trials 12 --workers 1")
    continued = cli(f"{line} --trials 16 --json").json
    cli(f"{line} --trials 16 -F whole")  # without a stop, into another store
    assert continued["new"] == 16 - 12
    assert trials(cli) == trials(cli, store="whole")
    learning_rates = [row["parameters"]["lr"] for row in continued["ranking"]]
    assert all(1e-4 <= lr <= 0.2 for lr in learning_rates)


def test_tpe_moves_towards_better_results(cli):
    cli("sweep hr_forest n_folds=2 min_size=log:2..100000 --search tpe --trials 32 --workers 1")
    results = [row["result"] for row in cli("list --json").json]
    n_random = 12  # TPE draws its first settings at random
    assert statistics.fmean(results[n_random:]) > statistics.fmean(results[:n_random])


def test_a_killed_sweep_resumes_with_nothing_lost_or_doubled(cli, spawn_warm):
    line = "sweep hr_forest n_trees=30,40 seed=1..15"
    n_trials = 2 * 15
    process = spawn_warm(f"-m experiments {line}")
    wait_for(lambda: n_recorded() >= 4)
    sweep = psutil.Process(process.pid)
    sweep.suspend()  # so that it is still running when the same command is given again
    try:
        assert cli(line).is_refusal("already running")
        workers = sweep.children()
    finally:
        process.kill()
    process.wait()
    n_completed = len(completed_configs(cli))  # n_recorded() could count unfinished trials too
    assert n_completed < n_trials

    assert cli(f"{line} --json").json["new"] == n_trials - n_completed
    configs = completed_configs(cli)
    assert len(set(configs)) == len(configs) == n_trials
    wait_for(lambda: not any(map(is_alive, workers)), seconds=20)
