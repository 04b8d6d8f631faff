"""`compare`: which runs it pairs, its test of their difference, and what else it remarks on."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
from conftest import edit_json, run
from made_up_runs import write_run
from sklearn.datasets import make_moons
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC
from table_runs import in_new_folder

from mlcore.significance import corrected_t_test, holm


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    with in_new_folder(tmp_path_factory) as folder:
        run("hr_forest", seed=1)  # run 1, with which the others are compared
        run("hr_forest", "published", seed=1)  # run 2 is worse
        run("hr_forest", seed=1)  # run 3 is the same
        run("hr_forest", seed=2)  # run 4 has other folds
        run("hr_forest", seed=1, features="all")  # run 5 has other data
        run("boston_regression")  # run 6 has no folds
    return folder / "runs"


@pytest.fixture
def runs(recorded):
    """The test's own copy of the six runs above."""
    shutil.copytree(recorded, "runs")


def comparisons(cli, arguments):
    return cli(f"compare {arguments} --json").json["comparisons"]


def test_the_corrected_t_test_by_hand():
    # The mean is 0.03 and the variance 0.00025, so the standard error is
    # sqrt(0.00025 * (1/5 + 1/4)) = 0.0106066. t(0.975, 4) = 2.77645.
    test = corrected_t_test([0.01, 0.02, 0.03, 0.04, 0.05], test_to_train=1 / 4)
    expected = {
        "difference": 0.03,
        "low": 0.000551,
        "high": 0.059449,
        "t": 2.828427,
        "p_value": 0.047421,
    }
    assert asdict(test) == pytest.approx(expected, abs=1e-6)


def test_holms_correction_gives_the_usual_example():
    # In ascending order, the p-values are multiplied by 4, 3, 2 and 1, which gives 0.02, 0.03,
    # 0.06 and 0.04. The results may not decrease, so the last is raised to 0.06.
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_compare_gives_scikit_learns_worked_example(cli, runs):
    # "Statistical comparison of models using grid search" has t = 0.750, and p = 0.227 one-sided.
    X, y = make_moons(noise=0.352, random_state=1, n_samples=100)
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    # Replace the fold scores of runs 1 and 2 with those of the example's two models.
    for run_id, kernel in ((1, "linear"), (2, "rbf")):
        scores = cross_val_score(SVC(kernel=kernel), X, y, scoring="roc_auc", cv=folds)
        points = {"steps": list(range(100)), "values": scores.tolist(), "timestamps": []}
        Path(f"runs/{run_id}/metrics.json").write_text(json.dumps({"fold.roc_auc": points}))
    (test,) = comparisons(cli, "1 2 --metric roc_auc")
    assert test["t"] == pytest.approx(0.750, abs=1e-3)
    assert test["p_value"] / 2 == pytest.approx(0.227, abs=1e-3)
    assert test["verdict"].endswith(": not significant.")


def test_a_clear_difference_is_significant(cli, runs):
    (test,) = comparisons(cli, "1 2")
    assert test["significant"]
    assert test["low"] < test["difference"] < test["high"] < -0.05
    assert test["verdict"].endswith(": significant.")


def test_equal_runs_have_no_difference(cli, runs):
    (test,) = comparisons(cli, "1 3")
    assert not test["significant"]
    assert test["p_value"] == 1
    assert test["verdict"].endswith(": no difference.")


def test_only_the_tested_comparisons_count_in_the_correction(cli, runs):
    unpaired, worse, _ = comparisons(cli, "1 4 2 3")  # only runs 2 and 3 can be tested
    assert "p_adjusted" not in unpaired
    assert worse["p_adjusted"] == 2 * worse["p_value"]
    assert "after correcting for 2 comparisons" in worse["verdict"]


@pytest.mark.parametrize(
    ("run_id", "cause"), [(4, "same seed"), (5, "data differ"), (6, "run 6 has no cross-val")]
)
def test_runs_that_cannot_be_paired_say_why(cli, runs, run_id, cause):
    (comparison,) = comparisons(cli, f"1 {run_id}")
    assert not comparison["paired"]
    assert cause in comparison["reason"]


def test_the_keys_that_differ_are_listed(cli, runs):
    differences = cli("compare 1 2 --json").json["config_differences"]
    assert list(differences) == ["gini", "voting"]  # the keys that run 2's "published" config sets


def test_another_score_can_be_tested(cli, runs):
    assert "kappa -0.6" in cli("compare 1 2 --metric kappa").out


def test_one_shared_fold_is_too_few(cli, runs):
    def keep_one_fold(metrics):
        metrics["fold.accuracy"]["steps"] = [1]

    edit_json("runs/3/metrics.json", keep_one_fold)
    assert "fewer than two folds" in cli("compare 1 3").out


def test_an_unfinished_run_is_not_tested(cli, runs):
    edit_json("runs/3/run.json", lambda record: record.update(status="INTERRUPTED"))
    assert "run 3 is INTERRUPTED" in cli("compare 1 3").out


def test_changes_explained_by_a_different_config_or_experiment_are_not_remarked_on(cli, runs):
    assert cli("compare 1 5 6 --json").json["changes"] == {}


def test_other_data_under_the_same_config_is_remarked_on(cli, runs):
    edit_json("runs/3/info.json", lambda info: info["data"].update(sha256="0"))
    changes_by_run = cli("compare 1 3 --json").json["changes"]
    (change,) = changes_by_run["3"]
    assert "holds other values" in change


def test_a_group_of_unlike_runs_is_refused(cli, runs):
    assert cli("compare 1,6 2").is_refusal("mixes")  # "1,6" makes runs 1 and 6 one group


def test_a_scores_row_keeps_its_value_when_the_result_has_the_same_name(cli):
    info = {"result_name": "mse", "scores": {"mse": 0.45}}
    write_run(1, result=0.4, info=info)
    write_run(2, result=0.4, info=info)
    rows = [line.split() for line in cli("compare 1 2").out.splitlines()]
    assert ["mse", "0.4500", "0.4500"] in rows
