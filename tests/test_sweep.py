import json
import shutil
import statistics
from importlib import metadata
from pathlib import Path

import psutil
import pytest
from conftest import cluster, finish, read_json, run_stock_example, wait_for

from experiments.articles.data import FOLDER


def trials(cli, store="runs"):
    """Each recorded trial's config and scores, in a fixed order."""
    return sorted(
        (str(row["config"]), str(row["scores"])) for row in cli(f"list --json -F {store}").json
    )


def n_recorded(store="runs"):
    return len(list(Path(store).glob("[0-9]*/run.json")))


def test_a_grid_is_ranked_over_seeds_and_its_trials_are_ordinary_runs(cli):
    line = "sweep hr_forest balanced n_trees=1,20 class_weight=[1,2],None seed=1,Seed"
    result = cli(f"{line} --json").json
    means = [row["mean"] for row in result["ranking"]]
    assert (result["trials"], result["new"]) == (8, 8) and means == sorted(means, reverse=True)
    assert result["ranking"][0]["parameters"]["n_trees"] == 20 and result["ranking"][0]["sd"] > 0
    assert (
        read_json("runs/3/run.json")["artifacts"] == ["predictions.npz"]
        and read_json("runs/3/config.json")["balanced"]
    )
    assert cli("rerun 3").status == 0 and len(cli("list --sweep last --json").json) == 8
    again = cli(line)
    assert "0 run now" in again.out and "±" in again.out and n_recorded() == 9


def test_a_failed_trial_does_not_stop_the_rest(cli):
    done = cli("sweep linear_regression lr=9,0.001,0.1 --json")
    assert done.status == 1 and "lr=9" in done.json["failed"][0]["error"]
    assert [row["parameters"]["lr"] for row in done.json["ranking"]] == [
        0.1,
        0.001,
    ]  # the lower error first
    assert (
        "0 run now" in (again := cli("sweep linear_regression lr=9,0.001,0.1").out)
        and "--retry-failed" in again
    )
    assert cli("sweep linear_regression lr=9,0.001,0.1 --retry-failed --json").json["why_run"] == {
        "that had failed": 1
    }
    assert len(cli("list --sweep last --json").json) == 3


def test_a_trial_is_reused_exactly_when_all_that_it_depends_on_is_the_same(cli, monkeypatch):
    run_stock_example()

    def why_run(seeds="1"):
        return cli(
            f"sweep code/train.py dataset.path=table.csv optimiser.lr=0.01,0.1 seed={seeds} --json"
        ).json["why_run"]

    assert why_run() == {"new": 2} and why_run() == {} and why_run("1,2") == {"new": 2}
    assert len(cli("list --sweep last --json").json) == 4
    for name, end, cause in (
        ("code/dataset.py", "# edited", "sources"),
        ("table.csv", "1," * 13 + "1", "data"),
    ):
        Path(name).write_text(Path(name).read_text() + end)
        assert why_run() == {f"whose {cause} changed": 2}
    version = metadata.version
    monkeypatch.setattr(
        metadata, "version", lambda name: "99" if name == "numpy" else version(name)
    )
    assert why_run() == {"whose versions changed": 2}
    assert (
        "not corrected"
        in cli("sweep code/train.py dataset.path=table.csv optimiser.lr=0.01,0.1").out
    )


def test_unlike_scores_are_ranked_apart_and_named_configs_are_an_axis(cli):
    found = cli(
        "sweep hr_forest published,None metric=kappa,log_loss n_folds=5 seed=1,2 --json"
    ).json
    assert [(each["result_name"], each["best"]["with"]) for each in found["conclusions"]] == [
        ("kappa", None),
        ("log_loss", None),
    ]
    for each, row in zip(found["conclusions"], found["ranking"][::2], strict=True):
        assert (
            each["corrected"]["low"] < row["mean"] < each["corrected"]["high"] and not each["tied"]
        )
    (test,) = cli(
        "compare --json", "gini=weighted metric=kappa", "gini=unweighted metric=kappa"
    ).json["comparisons"]
    assert (
        test["p_value"] == found["conclusions"][0]["comparisons"][0]["p_value"]
        and test["n_folds"] == 10
    )
    assert (
        "not corrected" in cli("sweep hr_forest n_trees=1,2 n_folds=2 --metric log_loss:desc").out
    )
    assert cli("compare gini=weighted gini=unweighted").is_refusal("mixes")
    assert "no more different" in cli("sweep hr_forest n_trees=1..2 n_folds=2 --trials 5").out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("hr_forest n_trees=10,20,0", "n_trees"),
        ("hr_forest n_tres=1,2", "n_tres"),
        ("hr_forest backend=mlcore,sklearn voting=soft,hard", "voting=hard"),
        ("hr_forest sample_size=0.5..1.5 --search tpe", "sample_size"),
        ("hr_forest n_trees=5..1", "must rise"),
        ("hr_forest n_trees=1..5 --search grid", "--search random"),
        ("hr_forest n_trees=1,2 seed=1..50001", "100,000"),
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
    line = f"sweep boston_regression method=batch lr=log:1e-4..0.2 epochs=5..50 --search {search} --json"
    cli(f"{line} --trials 12 --workers 1")
    continued = cli(f"{line} --trials 16").json
    cli(f"{line} --trials 16 -F whole")
    assert continued["new"] == 4 and trials(cli) == trials(cli, "whole")
    assert all(1e-4 <= row["parameters"]["lr"] <= 0.2 for row in continued["ranking"])


def test_tpe_moves_towards_better_results(cli):
    cli("sweep hr_forest n_folds=2 min_size=log:2..100000 --search tpe --trials 32 --workers 1")
    results = [row["result"] for row in cli("list --json").json]
    assert statistics.fmean(results[12:]) > statistics.fmean(
        results[:12]
    )  # the first twelve are drawn at random


def test_a_sweep_runs_again_when_its_table_changes(cli):
    table, line = (
        Path(shutil.copy(FOLDER / "boston.csv", "t.csv")),
        "sweep forest data=t.csv target=MEDV n_trees=1,2",
    )
    before = cli(f"{line} --json").json
    table.write_text(table.read_text().replace(",24\n", ",48\n"))
    after = cli(f"{line} --json").json
    assert after["new"] == 2 and after["ranking"][0]["mean"] != before["ranking"][0]["mean"]


def test_a_killed_sweep_resumes_with_nothing_lost_or_doubled(cli, spawn):
    line = "sweep hr_forest n_trees=30,40 seed=1..15"
    process = spawn(f"-m experiments {line}")
    wait_for(lambda: n_recorded() >= 4)
    assert cli(line).is_refusal("already running")
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.wait()
    before = n_recorded()
    assert before < 30 and cli(f"{line} --json").json["new"] == 30 - before
    assert len(set(trials(cli))) == n_recorded() == 30
    wait_for(
        lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers), 20
    )


def test_a_dask_cluster_gives_the_same_results_even_if_a_worker_is_killed(cli, spawn):
    address, workers = cluster(spawn, ["one", "two"])
    shutil.copy(FOLDER / "boston.csv", "houses.csv")
    line = "sweep forest data=houses.csv target=MEDV n_trees=30,60 seed=1..12"

    process = spawn(f"-m experiments {line} --scheduler {address} -F cluster")
    wait_for(lambda: n_recorded("cluster") >= 4)
    workers[0].kill()
    assert n_recorded("cluster") < 24
    assert finish(process).status == cli(line).status == 0
    assert trials(cli, "cluster") == trials(cli) and n_recorded("cluster") == 24
    methods = {str(n): {"experiment": "forest", "config": {"n_trees": n}} for n in (2, 3)}
    Path("s.json").write_text(
        json.dumps({"tables": {"t": {"data": "houses.csv", "target": "MEDV"}}, "methods": methods})
    )
    there, here = (
        cli(f"study s.json --json {more}").json for more in (f"--scheduler {address} -F study", "")
    )
    assert there["means"] == here["means"] and there["ranks"]
    assert cli("rerun 5 -F cluster").status == 0 and not list(Path("two").rglob("run.json"))
