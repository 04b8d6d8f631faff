"""list, show, compare and rerun."""

import csv
import io
import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import sacred
from conftest import edit_json, run
from sklearn.datasets import make_moons
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC

from experiments.analysis.significance import corrected_t_test
from experiments.articles.data import FOLDER
from experiments.commands import COMMANDS
from experiments.tracking import Experiment


def record_with_stock_sacred(observer):
    ex = sacred.Experiment("stock", save_git_info=False)
    ex.add_config(depth=3, shape=(1, 2))
    ex.observers.append(observer)

    @ex.main
    def main(_run):
        _run.log_scalar("loss", float("nan"))
        _run.log_scalar("loss", 0.5)
        _run.info["confusion_matrix"] = np.eye(2)
        _run.add_artifact(__file__, "note.txt")
        return np.float64(0.75)

    ex.run(options={"--capture": "sys"})


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    assert f"\n  python -m experiments {command}" in cli(f"{command} --help").out


def test_list_filters_sorts_and_skips_damage(cli):
    for n_trees in (1, 9, 3, 4):
        run("hr_forest", n_trees=n_trees, seed=1)
    cli("linear_regression with lr=9")
    record_with_stock_sacred(sacred.observers.FileStorageObserver("runs"))
    Path("runs/4/run.json").write_text('{"status": "COMP')

    def ids(options):
        return [row["id"] for row in cli(f"list --json {options}").json]

    assert ids("") == [1, 2, 3, 5, 6] and "run 4 is damaged" in cli("list").err
    assert ids("hr_forest --sort result") == ids("hr_forest --sort kappa") == [2, 3, 1]
    assert ids("--sort n_trees") == [1, 3, 2, 5, 6]
    assert (ids("n_trees=9"), ids("--status failed"), ids("stock")) == ([2], [5], [6])
    assert cli("list hr_forest").out.split()[:8] == [
        "id",
        "experiment",
        "status",
        "started",
        "seconds",
        "result",
        "n_trees",
        "1",
    ]
    assert "0.7500" in cli("list stock").out and "depth" in cli("show 6").out
    assert cli("report").status == cli("compare 1 6").status == 0


def test_users_text_stays_text(cli):
    for comment in ("[red]x[/red] \x1b[2J", "=1+1"):
        cli("boston_regression with pictures=False seed=-1 -c", comment)
    assert "[red]x[/red] \\x1b[2J" in cli("list").out and "[red]x[/red]" in cli("show 1").out
    assert list(csv.DictReader(io.StringIO(cli("list --csv").out)))[1]["comment"] == "'=1+1"


def test_show(cli):
    assert cli("show last").is_refusal("no runs")
    done = run("hr_forest", seed=1)
    assert all(
        text in cli("show last").out
        for text in ("n_trees", f"{done.result:.4f}", "actual \\ predicted", "model.npz")
    )
    assert len(cli("show 1 --json").json["metrics"]["fold.kappa"]["values"]) == 10
    assert cli("show 2").is_refusal("no run 2")


def test_the_corrected_t_test_by_hand():
    # Mean 0.03 and variance 0.00025; error = sqrt(0.00025 * (1/5 + 1/4)) = 0.0106066; t(0.975, 4) = 2.77645.
    test = corrected_t_test([0.01, 0.02, 0.03, 0.04, 0.05], test_to_train=1 / 4)
    assert tuple(test) == pytest.approx((0.03, 0.000551, 0.059449, 2.828427, 0.047421), abs=1e-6)


def test_compare_gives_scikit_learns_worked_example(cli):
    """ "Statistical comparison of models using grid search" gives t = 0.750 and a one-sided p of 0.227."""
    X, y = make_moons(noise=0.352, random_state=1, n_samples=100)
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    for run_id, kernel in enumerate(("linear", "rbf"), 1):
        values = cross_val_score(SVC(kernel=kernel), X, y, scoring="roc_auc", cv=folds).tolist()
        run("hr_forest", seed=1, n_trees=1, n_folds=10)
        points = {"steps": list(range(100)), "values": values, "timestamps": []}
        Path(f"runs/{run_id}/metrics.json").write_text(json.dumps({"fold.roc_auc": points}))
    (test,) = cli("compare 1 2 --metric roc_auc --json").json["comparisons"]
    assert (test["t"], test["p_value"] / 2) == pytest.approx((0.750, 0.227), abs=1e-3) and not test[
        "significant"
    ]


def test_compare(cli):
    run("hr_forest", seed=1)
    run("hr_forest", "published", seed=1)
    cli("rerun 1")
    run("hr_forest", seed=2)
    run("hr_forest", seed=1, features="all")
    run("boston_regression")
    published, rerun, *unpaired = cli("compare 1 2 3 4 5 6 --json").json["comparisons"]
    assert (
        published["significant"]
        and published["low"] < published["difference"] < published["high"] < -0.05
    )
    assert not rerun["significant"] and rerun["p_value"] == 1
    for comparison, cause in zip(
        unpaired, ("same seed", "data differ", "no cross-validation"), strict=True
    ):
        assert not comparison["paired"] and cause in comparison["reason"]
    assert list(cli("compare 1 2 --json").json["config_differences"]) == ["gini", "voting"]
    assert "kappa -0.6" in cli("compare 1 2 --metric kappa").out
    assert published["verdict"].endswith(": significant.") and rerun["verdict"].endswith(
        ": no difference."
    )


@pytest.mark.parametrize(
    ("file", "change", "said"),
    [
        (
            "metrics",
            lambda metrics: metrics["fold.accuracy"]["values"].__setitem__(0, 0.9),
            ": not significant.",
        ),
        (
            "metrics",
            lambda metrics: metrics["fold.accuracy"]["values"].pop(),
            "fewer than two folds",
        ),
        ("run", lambda run: run.update(status="INTERRUPTED"), "run 2 is INTERRUPTED"),
    ],
)
def test_compare_with_few_folds(cli, file, change, said):
    for _ in range(2):
        run("hr_forest", seed=1, n_folds=2)
    edit_json(f"runs/2/{file}.json", change)
    assert said in cli("compare 1 2").out


def test_rerun_checks_the_points_that_a_thinned_copy_has(cli):
    run("linear_regression", seed=1, epochs=4)
    edit_json(
        "runs/1/metrics.json",
        lambda metrics: [
            points.__delitem__(slice(1, 3)) for points in metrics["train.loss"].values()
        ],
    )
    assert "at step 2: was None" in cli("rerun 1").out and "1 more steps" in cli("rerun 1").out
    edit_json("runs/1/info.json", lambda info: info.update(copy_notes=["train.loss is thinned"]))
    assert cli("rerun 1").status == 0


@pytest.mark.parametrize("seed", [None, "Seed"])
@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("hr_forest", {}),
        ("hr_forest", {"backend": "sklearn", "n_folds": 2, "class_weight": {1: 3}}),
        ("forest", {"data": str(FOLDER / "boston.csv"), "target": "MEDV", "n_trees": 5}),
        ("linear_regression", {}),
        ("boston_regression", {}),
    ],
)
def test_rerun_is_identical(cli, name, keys, seed):
    run(name, seed=seed, **keys)
    done = cli("rerun last")
    assert done.status == 0 and done.out.startswith("Identical: run 2")


@pytest.mark.parametrize(
    ("file", "change", "said"),
    [
        ("run", lambda run: run.update(result=math.nextafter(run["result"], 0)), "result: was"),
        ("info", lambda info: info["scores"].update(kappa=0.5), "score kappa: was 0.5"),
        (
            "info",
            lambda info: info["confusion_matrix"]["counts"][0].reverse(),
            "the confusion matrix",
        ),
        ("info", lambda info: info["data"].update(sha256="0"), "the data's values"),
        ("metrics", lambda metrics: metrics.pop("fold.f1"), "metric fold.f1 is not in the record"),
        (
            "metrics",
            lambda metrics: metrics["fold.f1"]["values"].pop(),
            "fold.f1 at step 2: was None",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rerun_checks_each_part_of_the_record(cli, file, change, said):
    run("hr_forest", seed=1, n_folds=2)
    edit_json(f"runs/1/{file}.json", change)
    done = cli("rerun 1 --json")
    (difference,) = done.json["differences"]
    assert done.status == 1 and not done.json["identical"] and said in difference


def test_rerun_names_a_changed_metric_and_what_changed_since(cli):
    run("hr_forest", seed=1)
    edit_json(
        "runs/1/metrics.json", lambda metrics: metrics["fold.kappa"]["values"].__setitem__(3, 0.5)
    )
    done = cli("rerun 1")
    assert (
        done.status == 1
        and "fold.kappa at step 4: was 0.5" in done.out
        and "record was altered" in done.out
    )

    def age(record):
        record["experiment"]["dependencies"] = ["numpy==1.0"]
        record["experiment"]["sources"][0][1] = f"_sources/old_{'0' * 32}.py"
        record["host"]["python_version"] = "3.0"

    edit_json("runs/1/run.json", age)
    changes = " ".join(cli("rerun 1 --json").json["changes"])
    assert all(
        text in changes
        for text in ("source files: experiments/", "numpy: was '1.0'", "python_version")
    )


def test_rerun_follows_the_data_and_names_a_change_in_it(cli, monkeypatch):
    table = Path(shutil.copy(FOLDER / "boston.csv", "houses.csv")).resolve()
    run("forest", data="houses.csv", target="MEDV", n_trees=3)
    monkeypatch.chdir("runs")
    assert cli("rerun 1 -F .").status == 0
    table.write_text(table.read_text().replace("0.00632", "0.00633"))
    done = cli("rerun 1 -F .")
    assert done.status == 1 and "data: houses.csv holds other values" in done.out
    table.unlink()
    assert all(
        text in cli("rerun 1 -F .").out
        for text in ("no file houses.csv", "cannot be read as it was")
    )


def test_rerun_runs_only_installed_experiments(cli):
    run("boston_regression")
    edit_json("runs/1/run.json", lambda record: record["meta"].update(experiment="__main__"))
    assert cli("rerun 1").is_refusal("would run the code", "--trust")
    edit_json(
        "runs/1/run.json",
        lambda record: record["experiment"].update(mainfile="experiments/__main__.py"),
    )
    assert cli("rerun 1").is_refusal("unknown experiment")


@pytest.mark.parametrize(
    ("said", "order"),
    [
        ({}, [2, 1]),
        ({"result_name": "Brier"}, [1, 2]),
        ({"result_name": "days", "lower_is_better": True}, [1, 2]),
    ],
)
def test_a_result_sorts_in_its_own_direction(cli, said, order):
    ex = Experiment("mine")
    ex.main(lambda seed, _run: _run.info.update(said) or seed)
    for seed in (1, 2):
        ex.run(config_updates={"seed": seed})
    assert [row["id"] for row in cli("list --sort result --json").json] == order
