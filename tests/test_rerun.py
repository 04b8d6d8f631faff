"""`rerun` on our own experiments: what is compared, and how a difference is explained."""

import math
import shutil
from pathlib import Path

import pytest
from conftest import edit_json, run

from experiments.articles.data import FOLDER


@pytest.fixture
def small_run():
    run("hr_forest", seed=1, n_folds=2)


@pytest.fixture
def houses(monkeypatch):
    """Make run 1 from houses.csv, change directory to runs/, and return the table's path."""
    table = Path(shutil.copy(FOLDER / "boston.csv", "houses.csv")).resolve()
    run("forest", data="houses.csv", target="MEDV", n_trees=3, n_folds=2)
    monkeypatch.chdir("runs")
    return table


@pytest.fixture
def without_steps_2_and_3():
    """Run 1, with two of the four points of its training loss taken out of the record."""

    def thin(metrics):
        for part in metrics["train.loss"].values():  # the steps, the values and the timestamps
            del part[1:3]

    run("linear_regression", seed=1, epochs=4)
    edit_json("runs/1/metrics.json", thin)


@pytest.mark.parametrize("seed", [None, "Seed"])  # a seed may also be text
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
    assert done.status == 0
    assert done.out.startswith("Identical: run 2")


def change_last_bit_of_result(record):
    record["result"] = math.nextafter(record["result"], 0)


@pytest.mark.parametrize(
    ("file", "change", "said"),
    [
        ("run", change_last_bit_of_result, "result: was"),
        ("info", lambda info: info["scores"].update(kappa=0.5), "score kappa: was 0.5"),
        ("info", lambda info: info["baselines"]["constant"].update(f1=1), "constant baseline's f1"),
        ("info", lambda info: info["confusion_matrix"]["counts"][0].reverse(), "confusion matrix"),
        ("info", lambda info: info["data"].update(sha256="0"), "the data's values"),
        ("metrics", lambda metrics: metrics.pop("fold.f1"), "metric fold.f1 is not in the record"),
        ("metrics", lambda metrics: metrics["fold.f1"]["values"].pop(), "f1 at step 2: was None"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rerun_checks_each_part_of_the_record(cli, small_run, file, change, said):
    edit_json(f"runs/1/{file}.json", change)
    done = cli("rerun 1 --json")
    (difference,) = done.json["differences"]
    assert said in difference
    assert not done.json["identical"]
    assert done.status == 1


def test_missing_points_are_a_difference(cli, without_steps_2_and_3):
    printed = cli("rerun 1").out
    assert "at step 2: was None" in printed
    assert "1 more step;" in printed  # step 3 differs too, but is only counted


def test_missing_points_are_no_difference_in_a_partial_copy_of_a_run(cli, without_steps_2_and_3):
    # `copy_notes` lists what was left out when a run was copied to MongoDB.
    edit_json("runs/1/info.json", lambda info: info.update(copy_notes=["train.loss is thinned"]))
    assert cli("rerun 1").status == 0


def test_a_difference_without_a_known_cause_suggests_an_altered_record(cli, small_run):
    def spoil(metrics):
        metrics["fold.kappa"]["values"][1] = 0.5

    edit_json("runs/1/metrics.json", spoil)
    printed = cli("rerun 1").out
    assert "fold.kappa at step 2: was 0.5" in printed
    assert "record was altered" in printed


def test_rerun_names_what_has_changed_since(cli, small_run):
    def make_outdated(record):
        record["experiment"]["dependencies"] = ["numpy==1.0"]
        name, _ = record["experiment"]["sources"][0]
        other_md5 = "0" * 32
        record["experiment"]["sources"][0] = [name, f"_sources/old_{other_md5}.py"]
        record["host"]["python_version"] = "3.0"

    edit_json("runs/1/run.json", make_outdated)
    sources, package, platform = cli("rerun 1 --json").json["changes"]
    assert sources.startswith("source files: experiments/")
    assert package.startswith("package numpy: was '1.0'")
    assert platform.startswith("platform python_version: was '3.0'")


def test_the_table_is_found_from_where_the_run_started(cli, houses):
    assert cli("rerun 1 -F .").status == 0


def test_a_changed_table_is_named(cli, houses):
    houses.write_text(houses.read_text().replace("0.00632", "0.00633"))  # the first cell
    done = cli("rerun 1 -F .")
    assert done.status == 1
    assert "data: houses.csv holds other values" in done.out


def test_a_lost_table_is_named(cli, houses):
    houses.unlink()
    printed = cli("rerun 1 -F .").out
    assert "no file houses.csv" in printed
    assert "can no longer be read the same way" in printed


def test_a_record_cannot_pass_another_module_off_as_an_experiment(cli):
    run("boston_regression")
    edit_json("runs/1/run.json", lambda record: record["meta"].update(experiment="__main__"))
    assert cli("rerun 1").is_refusal("would run the code", "--trust")

    # By also naming this main file, the record claims that __main__ is an installed experiment.
    mainfile = "experiments/__main__.py"
    edit_json("runs/1/run.json", lambda record: record["experiment"].update(mainfile=mainfile))
    assert cli("rerun 1").is_refusal("unknown experiment")
