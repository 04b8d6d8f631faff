"""Splits and held-out predictions, as a user meets them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, edit_json, read_json
from PIL import Image
from scipy import stats
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from table_runs import forest, held_out, in_new_folder, printed_table, run_on, yes_or_no_table

DROPPED_ROWS = (4, 5, 10)  # of `untidy_table`, numbered from 1


@pytest.fixture
def frame():
    return yes_or_no_table()


def untidy_table():
    """A table in which two rows lack their target, and one is a duplicate."""
    frame = yes_or_no_table()
    frame.loc[[3, 4], "y"] = None
    frame.iloc[9] = frame.iloc[8]
    return frame


@pytest.fixture(scope="module")
def shared_run(tmp_path_factory):
    with in_new_folder(tmp_path_factory) as folder:
        done = forest(untidy_table(), drop_duplicates=True, repeats=2)
    return done, folder


@pytest.fixture
def repeated_run(shared_run):
    """A run on the untidy table, with two repeats of five folds, copied here as run 1."""
    done, folder = shared_run
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    return done


def by_fold(predictions):
    return [fold for _, fold in predictions.groupby("fold")]


def test_held_out_predictions_list_each_kept_row_once_per_repeat(cli, repeated_run):
    table = held_out(cli)
    kept_rows = [row for row in range(1, 301) if row not in DROPPED_ROWS]
    assert list(table) == [
        "row",
        "fold",
        "actual",
        "prediction",
        "probability_no",
        "probability_yes",
    ]
    assert table.row.tolist() == sorted(kept_rows * 2)
    positions = table.row - 1  # the table numbers its rows from 1
    assert table.actual.tolist() == untidy_table().y[positions].tolist()


def test_the_two_repeats_have_different_first_folds(cli, repeated_run):
    folds = by_fold(held_out(cli))
    assert set(folds[0].row) != set(folds[5].row)  # a repeat has five folds


def test_held_out_predictions_give_the_scores(cli, repeated_run):
    accuracies = []
    briers = []
    for fold in by_fold(held_out(cli)):
        accuracies.append(metrics.accuracy_score(fold.actual, fold.prediction))
        briers.append(metrics.brier_score_loss(fold.actual == "yes", fold.probability_yes))
    assert np.mean(accuracies) == pytest.approx(repeated_run.result)
    assert np.mean(briers) == pytest.approx(repeated_run.info["scores"]["brier"])


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("constant", DummyClassifier()),
        ("linear", make_pipeline(StandardScaler(), LogisticRegression(tol=1e-9))),
    ],
)
def test_a_baseline_equals_scikit_learns_on_the_same_splits(cli, repeated_run, name, peer):
    table = held_out(cli)
    splits = []
    for fold in by_fold(table):
        train = np.setdiff1d(table.row, fold.row)
        splits.append((train - 1, fold.row - 1))  # the table numbers its rows from 1
    frame = untidy_table()
    X = frame[["a", "b", "c"]]
    losses = -cross_val_score(peer, X, frame.y == "yes", cv=splits, scoring="neg_log_loss")
    assert repeated_run.info["baselines"][name]["log_loss"] == pytest.approx(losses.mean())


def test_rerun_compares_the_baselines(cli, repeated_run):
    edit_json("runs/1/info.json", lambda info: info["baselines"]["linear"].update(kappa=0))
    assert "linear baseline's kappa" in cli("rerun 1").out


def test_damaged_predictions_are_refused_by_show_but_do_not_stop_a_report(cli, repeated_run):
    Path("runs/1/predictions.npz").write_bytes(b"PK")  # only the first two bytes of a zip file
    assert cli("show 1 --predictions").is_refusal("damaged")
    assert cli("report 1").status == 0


def test_a_second_file_is_tested_and_never_learnt_from(cli, frame):
    test_rows = frame[200:][::-1]
    # The test file need not be written in the same style as the training file, t.csv.
    test_rows.rename(columns=str.upper).to_csv("test.csv", index=False, sep=";", decimal=",")
    done = forest(frame[:200], test_data="test.csv")

    table = held_out(cli)
    assert table.actual.tolist() == test_rows.y.tolist()
    assert table.row.tolist() == list(range(1, 101))
    assert done.result == (table.actual == table.prediction).mean()
    assert done.result < 0.9  # a forest that had learnt these rows would get nearly all right
    assert "trained on" not in cli("predict 1 test.csv").err
    assert "trained on 200" in cli("predict 1 t.csv").err


@pytest.fixture
def file_with_a_new_class():
    Path("test.csv").write_text("a,b,c,y\n1,2,3,maybe\n")


def test_a_second_file_with_a_new_class_is_refused(cli, frame, file_with_a_new_class):
    frame[:200].to_csv("t.csv", index=False)
    done = cli("forest with data=t.csv target=y test_data=test.csv")
    assert done.is_refusal("line 2", "'maybe'")


def test_predict_takes_a_new_class_but_gives_no_scores(cli, repeated_run, file_with_a_new_class):
    done = cli("predict 1 test.csv")
    assert done.status == 0
    assert "no scores" in done.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("test_data=t.csv holdout=0.2", "holdout"),
        ("time=a repeats=2", "repeats"),
        ("group=y", "target"),
        ("group=gaps", "line 3"),  # the first line on which `gaps` is empty
        ("time=word", "not a date"),
        ("group=word", "2 groups"),
        ("holdout=1", "below 1"),
        ("baselines=[tree]", "constant or linear"),
    ],
)
def test_splits_that_cannot_be_made_are_refused(cli, frame, words, cause):
    frame["gaps"] = [1, None, 2] * 100
    frame["word"] = ["p", "q"] * 150
    frame.to_csv("t.csv", index=False)
    assert cli(f"forest with data=t.csv target=y {words}").is_refusal(cause)


def fold_accuracies(run_id):
    return read_json(f"runs/{run_id}/metrics.json")["fold.accuracy"]["values"]


def test_an_ablation_gets_a_paired_t_test_corrected_for_the_sizes_of_its_splits(cli, frame):
    forest(frame, holdout=0.2, repeats=12)
    forest(frame, holdout=0.2, repeats=12, drop=["a"])
    (comparison,) = cli("compare 1 2 --json").json["comparisons"]
    uncorrected = stats.ttest_rel(fold_accuracies(2), fold_accuracies(1))
    assert comparison["paired"]
    # 12 splits each test 60 rows and train on 240, so t is divided by √(1 + 12 × 60 / 240) = 2.
    assert comparison["t"] == pytest.approx(uncorrected.statistic / 2)


def test_compare_says_why_runs_are_not_paired(cli, frame):
    with_other_target = frame.assign(y=frame.y[::-1].tolist())
    forest(frame, holdout=0.2, repeats=2, stratify=False)
    forest(with_other_target, holdout=0.2, repeats=2, stratify=False)
    forest(frame, holdout=0.2, repeats=2, stratify=True)
    assert "differ in rows or target" in cli("compare 2 1").out
    assert "the same stratify" in cli("compare 3 1").out  # part of the advice on how to pair them


@pytest.mark.parametrize(("name", "keys"), [("forest", {"n_trees": 20}), ("linear_model", {})])
def test_predict_points_to_held_out_predictions_and_scores_new_rows(cli, frame, name, keys):
    frame["y"] = frame.a + frame.b + 1e9  # an offset that would ruin a plain sum of squares
    frame = frame.drop(columns="b")  # so that the fit is not perfect
    run_on(frame[:200], name, **keys)

    on_training_rows = cli("predict 1 t.csv")
    assert "trained on 200 of these 200 rows" in on_training_rows.err
    assert "show 1 --predictions" in on_training_rows.err

    frame[200:].to_csv("new.csv", index=False)
    on_new_rows = cli("predict 1 new.csv")
    r2 = metrics.r2_score(frame.y[200:], printed_table(on_new_rows).prediction)
    assert "trained on" not in on_new_rows.err
    assert f"100 rows with a target: r2 {r2:.4f}" in on_new_rows.err


def test_new_rows_that_happen_to_equal_old_ones_bring_no_warning(cli, frame):
    frame = frame.round().drop(columns="c")  # two features of small whole numbers, so rows repeat
    forest(frame[:200], positive="no")
    frame[200:].to_csv("new.csv", index=False)
    done = cli("predict 1 new.csv")
    recall = metrics.recall_score(frame.y[200:], printed_table(done).prediction, pos_label="no")
    assert "trained on" not in done.err
    assert f"recall {recall:.4f}" in done.err
    assert "trained on" in cli("predict 1 t.csv").err


CLASS_CHARTS = {"roc", "precision_recall", "calibration", "importances"}  # for the target `y`
NUMBER_CHARTS = {"fit", "importances"}  # for the target `a`


@pytest.mark.parametrize(
    ("target", "pictures"), [("y", {"confusion_matrix", *CLASS_CHARTS}), ("a", NUMBER_CHARTS)]
)
def test_a_run_saves_the_pictures_that_fit_its_task(frame, target, pictures):
    forest(frame, target=target, pictures=True)
    widths = {path.stem: Image.open(path).width for path in Path("runs/1").glob("*.png")}
    assert widths.keys() == pictures
    assert min(widths.values()) > 400


@pytest.mark.parametrize(("target", "charts"), [("y", CLASS_CHARTS), ("a", NUMBER_CHARTS)])
def test_a_run_without_pictures_is_still_charted_and_shown(cli, frame, target, charts):
    forest(frame, target=target, pictures=False)
    cli("report 1")
    report = Path("report.html").read_text()
    for name in charts:
        assert f"Chart of {name}" in report
    assert "Importances" in cli("show 1").out


def test_a_rerun_does_not_compare_an_older_releases_precision(cli):
    """In the old run, one class is never predicted. Precision now treats that case differently."""
    shutil.copytree(ROOT / "tests/fixtures/release-7754d73/precision", "runs/1")
    shutil.copy(ROOT / "tests/fixtures/format-1/table.csv", "table.csv")
    done = cli("rerun 1")
    assert done.status == 0
    assert "Not compared: precision was" in done.out
