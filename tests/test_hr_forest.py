"""The forest on the HR table: the README's run, and the named configs."""

import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import Done, finish, read_json, run
from PIL import Image
from table_runs import in_new_folder

README_RUN = "-m experiments.hr_forest with n_trees=20 seed=42"


@pytest.fixture(scope="module")
def shared_run(tmp_path_factory):
    command = [sys.executable, "-X", "importtime", *README_RUN.split()]
    with in_new_folder(tmp_path_factory) as folder:
        process = subprocess.run(command, capture_output=True, text=True, timeout=240)
    return Done(process.returncode, process.stdout, process.stderr), folder


@pytest.fixture
def readme_run(shared_run):
    """The README's run, made by a new process, and copied into the test's folder as run 1."""
    done, folder = shared_run
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    return done


def test_the_readme_run_prints_its_scores_and_no_message(readme_run):
    lines = readme_run.err.splitlines()
    harmless_starts = ("import time", "Compiling")  # from -X importtime, and from a cold cache
    messages = [line for line in lines if not line.startswith(harmless_starts)]
    assert readme_run.status == 0
    assert messages == []
    for text in ("10,975 rows", "kappa", "±", "stayed", "runs/1"):
        assert text in readme_run.out


def test_the_readme_run_imports_no_slow_library(readme_run):
    lines = [line for line in readme_run.err.splitlines() if line.startswith("import time")]
    # Each line is like "import time:  310 |  2150 |   json".
    modules = [line.split("|")[-1].strip() for line in lines]
    assert "sklearn" not in modules
    assert "matplotlib" not in modules


def test_the_result_is_the_mean_accuracy_of_the_folds(readme_run):
    record = read_json("runs/1/run.json")
    accuracies = read_json("runs/1/metrics.json")["fold.accuracy"]["values"]
    assert record["status"] == "COMPLETED"
    assert record["result"] >= 0.955
    assert record["result"] == read_json("runs/1/info.json")["scores"]["accuracy"]
    assert record["result"] == statistics.fmean(accuracies)


def test_the_record_describes_the_table_and_the_forest(readme_run):
    info = read_json("runs/1/info.json")
    assert info["format"] == 1
    assert info["data"]["rows"] == 10975  # of 14,999, once duplicates are dropped
    assert info["confusion_matrix"]["labels"] == [0, 1]
    n_stayed, n_left = [sum(row) for row in info["confusion_matrix"]["counts"]]
    assert n_stayed == 9497
    assert n_left == 1478
    assert sum(info["importances"].values()) == pytest.approx(1)
    assert info["correlations"]["satisfaction_level"] == pytest.approx(-0.388, abs=5e-4)


def test_the_record_keeps_the_sources_the_output_and_the_pictures(readme_run):
    record = read_json("runs/1/run.json")
    copy_by_source = dict(record["experiment"]["sources"])
    stored_copy = Path("runs", copy_by_source["mlcore/tree/splitting.py"])
    assert "def best_cut" in stored_copy.read_text()
    assert "Mean ± s.d." in Path("runs/1/cout.txt").read_text()
    assert Image.open("runs/1/confusion_matrix.png").width > 400
    assert "mostly stayed" in Path("runs/1/tree.txt").read_text()


def test_a_second_process_on_one_thread_compiles_nothing_and_repeats_the_run(readme_run, spawn):
    again = finish(spawn(f"{README_RUN} n_jobs=1"))
    assert "Compiling" not in again.err
    assert Path("runs/2/model.npz").read_bytes() == Path("runs/1/model.npz").read_bytes()
    assert read_json("runs/2/info.json") == read_json("runs/1/info.json")


def test_another_seed_gives_other_scores(readme_run):
    other = run("hr_forest", n_trees=20, seed=43)
    assert other.info["scores"] != read_json("runs/1/info.json")["scores"]


def test_the_published_config_gives_the_articles_accuracy():
    accuracies = [run("hr_forest", "published", seed=seed).result for seed in range(10)]
    assert 0.878 <= statistics.fmean(accuracies) <= 0.888  # the article has 0.883


@pytest.mark.parametrize("remedy", ["balanced", "weighted"])
@pytest.mark.parametrize("seed", range(3))
def test_the_remedies_for_class_imbalance_raise_the_recall_of_those_who_left(remedy, seed):
    plain = run("hr_forest", seed=seed).info["scores"]
    remedied = run("hr_forest", remedy, seed=seed).info["scores"]
    assert remedied["recall"] > plain["recall"]


def test_the_best_config_has_a_high_kappa_without_duplicates():
    info = run("hr_forest", "best", seed=42).info
    assert info["data"]["rows"] == 11991  # the rows that are distinct with all nine features
    assert info["scores"]["kappa"] >= 0.93


@pytest.fixture(scope="module")
def run_with_options(tmp_path_factory):
    with in_new_folder(tmp_path_factory):
        return run(
            "hr_forest",
            features=["Satisfaction Level", "department"],
            metric="kappa",
            oob=True,
            permutation_importance=True,
            drop_duplicates=False,
            seed=1,
        )


def test_metric_chooses_the_result(run_with_options):
    assert run_with_options.result == run_with_options.info["scores"]["kappa"]


def test_the_out_of_bag_score_is_near_that_of_the_folds(run_with_options):
    scores = run_with_options.info["scores"]
    assert scores["kappa"] == pytest.approx(scores["oob_kappa"], abs=0.05)


def test_features_named_loosely_get_their_permutation_importances(run_with_options):
    importances = run_with_options.info["permutation_importances"]
    assert importances["satisfaction_level"] > 0.3
    assert abs(importances["sales"]) < 0.05  # the table's own name for the department
