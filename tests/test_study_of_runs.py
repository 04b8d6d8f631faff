"""`study --by --across`, on made-up runs.

A "cell" holds the runs of one algorithm on one task. The IQM, or interquartile mean, is the mean of
the middle half of the scores.
"""

import csv
import io
import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, run, run_script
from made_up_runs import write_curves, write_run
from scipy import stats
from test_study import assert_compiles

STUDY = "study --by algo --across task"
SCORES = {
    "new": {"maze": [0.8, 0.9, 0.7], "cliff": [0.5, 0.3, 0.6]},
    "old": {"maze": [0.6, 0.75, 0.5], "cliff": [0.2, 0.4, 0.1]},
}
NEW_MEAN = 3.8 / 6  # of the six scores of "new"
# Each of the two tasks has 9 pairs of a new and an old run. The new run is higher in 8 of the 9.
NEW_IS_HIGHER = 16 / 18
OLD_IS_HIGHER = 2 / 18
ATARI = ROOT / "configs/atari100k"


def add_run(config, **fields):
    earlier_runs = list(Path("runs").glob("*"))
    run_id = len(earlier_runs) + 1
    write_run(run_id, config=config, **fields)
    return run_id


def add_runs(scores=SCORES, score_name="score"):
    for algo, tasks in scores.items():
        for task, values in tasks.items():
            for seed, value in enumerate(values):
                add_run({"algo": algo, "task": task, "seed": seed}, result={score_name: value})


def with_cell(algo, task, values):
    """Return SCORES with these values for one algorithm on one task."""
    return SCORES | {algo: SCORES[algo] | {task: values}}


def with_cliff_scaled_by(factor):
    """Return SCORES with each score on the cliff multiplied by `factor`."""
    scores = {}
    for algo, tasks in SCORES.items():
        scaled = [factor * value for value in tasks["cliff"]]
        scores[algo] = tasks | {"cliff": scaled}
    return scores


def line_with(part, found):
    """Return the only line of a study's findings that contains `part`."""
    (line,) = [line for line in found["lines"] if part in line]
    return line


def test_scores_of_like_size_are_aggregated_on_a_stated_assumption(cli):
    add_runs()
    found = cli(STUDY, "--json").json
    new = found["aggregates"]["new"]
    old = found["aggregates"]["old"]
    assert new["mean"] == pytest.approx(NEW_MEAN)
    new_scores = SCORES["new"]["maze"] + SCORES["new"]["cliff"]
    assert new["iqm"] == pytest.approx(stats.trim_mean(new_scores, proportiontocut=0.25))
    assert new["low"] < new["iqm"] < new["high"]
    assert new["improvement"]["old"]["probability"] == pytest.approx(NEW_IS_HIGHER)
    assert old["improvement"]["new"]["probability"] == pytest.approx(OLD_IS_HIGHER)
    assert "--scale same" in line_with("Assumed: score is on one scale", found)
    assert "With 3 seeds they are too narrow" in line_with("95%", found)


def test_ten_seeds_are_not_called_too_few(cli):
    add_runs({"new": {"maze": range(10), "cliff": range(10)}})
    assert "too narrow" not in line_with("95%", cli(STUDY, "--json").json)


def test_one_seed_gives_no_interval(cli):
    add_runs(with_cell("new", "maze", [0.8]))
    aggregates = cli(STUDY, "--json").json["aggregates"]
    assert aggregates["new"]["low"] is None
    assert aggregates["old"]["improvement"]["new"]["low"] is None
    assert aggregates["old"]["low"] is not None


def test_a_lower_loss_is_an_improvement(cli):
    add_runs(score_name="loss")
    found = cli(STUDY, "--json").json
    new = found["aggregates"]["new"]
    assert found["best"]["maze"] == ["old"]
    assert new["mean"] == pytest.approx(NEW_MEAN)
    assert new["mean_low"] < new["mean"]
    assert new["improvement"]["old"]["probability"] == pytest.approx(OLD_IS_HIGHER)
    # "old" wins wherever "new" is higher, and NEW_IS_HIGHER rounds to 0.89.
    assert "a run of old beats a run of new: 0.89" in line_with("Probability", found)
    assert "lower is better" in line_with("Assumed: the score is loss", found)


@pytest.mark.parametrize(
    ("score_name", "cliff_factor", "options", "scale"),
    [
        ("return", 1000, "", "sizes_differ"),
        ("return", 1000, "--scale same", "declared"),
        ("return", 0.001, "", "assumed"),  # a score near 0 fits any scale
        ("normalised_return", 1000, "", "assumed"),  # the name implies one scale
        ("val_mse", 1, "", "has_unit"),
        ("return", 1, "--scale different", "denied"),
    ],
)
def test_only_scores_on_one_scale_are_aggregated(cli, score_name, cliff_factor, options, scale):
    add_runs(with_cliff_scaled_by(cliff_factor), score_name)
    found = cli(f"{STUDY} --json {options}").json
    assert found["scale"] == scale
    is_one_scale = scale in ("declared", "assumed")
    assert bool(found["aggregates"]) == is_one_scale
    assert found["ranks"]


@pytest.mark.parametrize(("metric", "scale"), [("r2", "known"), ("mse", "has_unit")])
def test_scores_of_built_in_experiments_share_a_scale_unless_they_have_a_unit(cli, metric, scale):
    data = str(ROOT / "experiments/tables/data/boston.csv")
    for target in ("MEDV", "AGE"):
        run("linear_model", data=data, target=target, n_folds=2, seed=1)
    line = f"study --by experiment --across target --metric {metric}"
    # These runs record their data, so the study says "table" instead of "task".
    assert cli(line).out.startswith("table ")
    assert cli(line, "--json").json["scale"] == scale


def test_bounds_from_worst_to_best_turn_a_loss_into_a_score_where_higher_is_better(cli):
    add_runs(with_cliff_scaled_by(1000), score_name="loss")
    Path("bounds.csv").write_text("task,worst,best\nmaze,1,0\ncliff,1000,0\n")
    found = cli(STUDY, "--json", "--scale", "bounds.csv").json
    raw_mean = (200 + 400 + 100) / 3  # the bounds do not apply to a cell's own mean
    assert found["means"]["cliff"]["old"] == pytest.approx(raw_mean)
    new = found["aggregates"]["new"]
    assert new["mean"] == pytest.approx(1 - NEW_MEAN)
    assert new["improvement"]["old"]["probability"] == pytest.approx(OLD_IS_HIGHER)


def test_bounds_that_disagree_on_whether_higher_is_better_give_no_aggregates(cli):
    add_runs()
    # Lower is better on the maze, and higher is better on the cliff.
    Path("bounds.csv").write_text("maze,1,0\ncliff,0,1\n")
    assert cli(STUDY, "--json", "--scale", "bounds.csv").json["aggregates"] == {}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("maze,0,1", "no row for cliff"),
        ("maze,0,1\ncliff,2,2", "must differ"),
        ("maze,0,1\ncliff,0,nan", "line 2"),
        ("maze,0,1\ncliff,0", "line 2"),
        ("maze,0,1\nmaze,0,2", "already"),
    ],
)
def test_bad_bounds_are_refused(cli, rows, cause):
    add_runs()
    Path("bounds.csv").write_text(rows)
    assert cli(STUDY, "--scale", "bounds.csv").is_refusal("bounds.csv", cause)


def test_a_diverged_seed_counts_as_the_worst(cli):
    add_runs(with_cell("new", "maze", [0.8, 0.9, math.nan]))
    found = cli(STUDY, "--json").json
    new = found["aggregates"]["new"]
    assert found["means"]["maze"]["new"] is None
    assert found["best"]["maze"] == ["old"]
    assert found["ranks"] == {"new": 1.5, "old": 1.5}  # each comes first on one task
    assert new["mean"] is None
    # The IQM drops the diverged seed and the best score, 0.9.
    assert new["iqm"] == pytest.approx((0.3 + 0.5 + 0.6 + 0.8) / 4)
    assert new["low"] is None
    # In SCORES, "new" wins 16 of the 18 pairs. The diverged seed turns two wins into losses.
    assert new["improvement"]["old"]["probability"] == pytest.approx(14 / 18)
    assert line_with("diverged", found).startswith("new diverged on maze")
    assert "diverged (1 of 3)" in cli(STUDY).out


def test_a_task_on_which_all_diverged_is_a_tie_without_a_best(cli):
    diverged_maze = {"maze": [math.nan] * 3}
    add_runs({algo: tasks | diverged_maze for algo, tasks in SCORES.items()})
    found = cli(STUDY, "--json").json
    assert found["best"] == {"maze": [], "cliff": ["new"]}
    assert found["ranks"] == {"new": 1.25, "old": 1.75}  # both rank 1.5 on the maze
    assert found["pairs"][0]["ahead"] == "new"
    assert found["aggregates"]["new"]["iqm"] is None


def test_a_task_that_a_method_lacks_counts_for_no_method(cli):
    add_runs(with_cell("new", "easy", [1.0, 1.0]))
    found = cli(STUDY, "--json").json
    assert found["aggregates"]["new"]["mean"] == pytest.approx(NEW_MEAN)
    assert "easy is not ranked: there is no result of old." in found["lines"]
    assert "2 of 2 ranked tasks" in found["lines"][0]


def test_a_rerun_does_not_count_as_a_second_seed(cli):
    add_runs()
    before = cli(STUDY, "--json").json
    recorded_already = {"algo": "new", "task": "maze", "seed": 1}
    add_run(recorded_already, result={"score": 0.9})
    after = cli(STUDY, "--json").json
    assert after["aggregates"] == before["aggregates"]
    assert line_with("count once", after)


def test_other_keys_that_vary_in_a_cell_are_named(cli):
    for seed, lr in enumerate([0.1, 0.2]):
        config = {"algo": "a", "task": "t", "seed": seed, "lr": lr, "env": {"seed": seed}}
        add_run(config, result=lr)
    pooling_note = line_with("Pooled", cli(STUDY, "--json").json)
    # The note names only lr, since env.seed merely copies the seed.
    assert "differ in lr, besides" in pooling_note


def test_different_tables_in_a_cell_are_named(cli):
    rows = (ROOT / "experiments/tables/data/boston.csv").read_text().splitlines()
    for n_rows in (50, 60):
        Path(f"{n_rows}.csv").write_text("\n".join(rows[:n_rows]))
        run("linear_model", data=f"{n_rows}.csv", target="MEDV", n_folds=2, seed=n_rows)
    assert cli("study --by experiment --across target --json").json["pooled_keys"] == ["data"]


def test_runs_that_are_left_out_are_named(cli):
    add_runs()
    new_on_maze = {"algo": "new", "task": "maze"}
    failed = add_run(new_on_maze | {"seed": 7}, status="FAILED")
    unscored = add_run(new_on_maze | {"seed": 8}, result={"other": 1})
    without_task = add_run({"algo": "new"}, result={"score": 1})
    found = cli(STUDY, "--json", "--metric", "score").json
    assert found["seeds"]["maze"]["new"] == 3  # only those of SCORES
    assert f"run {failed} (new on maze)" in line_with("failed", found)
    assert f"run {unscored} (new on maze)" in line_with("lack of the score", found)
    assert f"run {without_task}" in line_with("lack of a key", found)


def test_a_pruned_run_is_not_called_failed(cli):
    add_runs()
    pruned = add_run({"algo": "new", "task": "maze", "seed": 7}, status="PRUNED")
    found = cli(STUDY, "--json", "--metric", "score").json
    assert found["left_out"]["failed"] == []
    assert found["left_out"]["pruned"] == [pruned]
    assert f"run {pruned} (new on maze)" in line_with("as pruned", found)


def test_curves_are_compared_across_a_nested_key_after_filters(cli):
    for algo, map_name, lr in itertools.product(["iql", "qmix"], ["3m", "8m"], [0.1, 0.2]):
        run_id = add_run({"name": algo, "env_args": {"map_name": map_name}, "lr": lr})
        write_curves(run_id, won=[0, lr, 0])  # so won:max shows which lr a run had
    line = "study --by name --across env_args.map_name lr=0.2 --metric won:max --json"
    found = cli(line).json
    assert found["means"]["8m"] == {"iql": 0.2, "qmix": 0.2}
    assert line_with("won:max flatters", found)


def test_values_that_print_alike_are_different_methods(cli):
    for algo in (0.1, 0.10000001):
        add_run({"algo": algo, "task": "t"}, result=1)
    assert cli(STUDY, "--json").json["methods"] == ["algo=0.1", "algo=0.10000001"]


def test_mongodb_gives_the_same_study(cli, mongod):
    add_runs()
    assert cli("push -m", mongod.address).status == 0
    from_folder = cli(STUDY, "--json").json
    Path("runs").rename("gone")
    assert cli(STUDY, "--json", "-m", mongod.address).json == from_folder


@pytest.mark.parametrize("form", ["text", "markdown", "latex", "csv"])
def test_every_format_has_the_iqm_and_speaks_of_tasks(cli, form):
    add_runs()
    done = cli(STUDY, "--format", form, "--diagram", "ranks.png")
    printed = done.out + done.err
    assert "0.6500" in printed  # the IQM of "new"
    assert "on one scale for all tasks" in printed
    without_latex_environment = printed.replace("{table}", "")
    assert "table" not in without_latex_environment  # the made-up runs record no data table
    assert Path("ranks.png").exists()


def test_csv_has_one_row_for_each_task_and_nan_for_a_diverged_cell(cli):
    add_runs(with_cell("new", "maze", [math.nan]))
    as_csv = cli(STUDY, "--format", "csv").out
    maze_row, _cliff_row = csv.DictReader(io.StringIO(as_csv))
    assert maze_row["new"] == "nan"


def test_the_latex_of_many_methods_compiles(cli):
    n_methods = 9
    n_tasks = 12
    n_seeds = 2
    drawn = np.random.default_rng(0).random((n_methods, n_tasks, n_seeds)).tolist()
    scores = {}
    for method, values_by_task in enumerate(drawn):
        scores[f"method_{method}"] = dict(enumerate(values_by_task))
    add_runs(scores)
    assert_compiles(cli(STUDY, "--format", "latex").out)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("study", "FILE"),
        ("study --by algo", "--across"),
        ("study --by algo --across algo", "both name algo"),
        ("study --by algo --across tsak", "did you mean 'task'"),
        (f"{STUDY} --metric scroe", "did you mean 'score'"),
        (f"{STUDY} --scale sane", "same, different or a CSV"),
        (f"{STUDY} algo=none", "no such runs"),
        (f"{STUDY} --retry-failed", "nothing is run"),
    ],
)
def test_a_bad_request_is_refused(cli, line, cause):
    add_runs()
    assert cli(line).is_refusal(cause)


def test_the_atari_runs_of_the_diamond_agent_give_its_published_mean_and_iqm(cli):
    assert run_script(ATARI / "replay.py", "runs").status == 0
    line = "study --by agent --across game --json"
    diamond = cli(line, "--scale", ATARI / "random_human.csv").json["aggregates"]["DIAMOND"]
    assert round(diamond["mean"], 3) == 1.459
    assert round(diamond["iqm"], 3) == 0.641
    assert cli(line).json["aggregates"] == {}  # the games' raw scores share no scale


def test_the_first_finding_names_the_winner_and_claims_no_untested_lead(cli):
    add_runs()
    assert cli(STUDY, "--json").json["lines"][0] == (
        "Best by mean rank: new, which comes first on 2 of 2 tasks. "
        "No test over the tasks shows that it is better than old."
    )


def test_a_winner_on_many_tasks_is_said_to_be_better(cli):
    tasks = range(8)
    lower_scores = {task: [task] for task in tasks}
    higher_scores = {task: [2 * task + 1] for task in tasks}
    add_runs({"old": lower_scores, "new": higher_scores})
    found = cli(STUDY, "--json").json
    assert "show that it is better than old" in line_with("mean rank: new", found)


def test_equal_mean_ranks_are_a_tie(cli):
    add_runs(with_cell("old", "maze", [1, 1, 1]))
    assert cli(STUDY, "--json").json["lines"][0] == "A tie, with mean rank 1.50: new, old."


def test_only_a_cell_that_lacks_a_seed_is_marked(cli):
    add_runs(with_cell("old", "maze", [0.5, 0.7]))
    printed = cli(STUDY).out
    assert "0.6000 ± 0.1414 (2 of 3 seeds)" in printed  # the mean and s.d. of 0.5 and 0.7
    assert printed.count("of 3 seeds") == 1
