"""Splits, held-out predictions, baselines and warnings, as a user meets them."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, edit_json, outside_file, read_json, run
from PIL import Image
from scipy import stats
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def frame(random):
    frame = pd.DataFrame(random.normal(size=(300, 3)), columns=list("abc"))
    return frame.assign(y=np.where(frame.a + random.normal(size=300) > 0.5, "yes", "no"))


def forest(frame, name="forest", **keys):
    frame.to_csv("t.csv", index=False)
    return run(
        name,
        **{
            "data": "t.csv",
            "target": "y",
            "seed": 0,
            **({"n_trees": 20} if name == "forest" else {}),
            **keys,
        },
    )


def warned(done):
    return {warning["kind"]: warning["columns"] for warning in done.info["warnings"]}


def held_out(cli, run_id="last"):
    return pd.read_csv(io.StringIO(cli(f"show {run_id} --predictions").out))


@pytest.mark.parametrize(
    ("name", "keys"), [("patient_id", {"drop": ["patient_id", "acres"]}), ("farm", {})]
)
def test_rows_that_belong_together_warn_and_group_gives_the_honest_score(random, name, keys):
    who = np.repeat(np.arange(40), 10)
    traits = random.normal(size=(40, 3))[who]
    frame = pd.DataFrame(
        {name: who, "acres": traits[:, 0], "voice": traits[:, 1] + random.normal(size=400) / 200}
    )
    frame["y"] = traits[:, 2] + random.normal(size=400) / 2
    flattered, honest = forest(frame, **keys), forest(frame, group=name, **keys)
    assert (
        warned(flattered) == {"group": [name]}
        and f"group={name!r}" in flattered.info["warnings"][0]["message"]
    )
    assert flattered.result > 0.4 > 0 > honest.result and list(warned(honest)) == ["baseline"]
    assert (
        "oob" in flattered.info
        and "oob" not in honest.info
        and name not in honest.info["data"]["columns"]
    )
    assert "group" not in warned(forest(frame.assign(y=random.normal(size=400)), **keys))


def test_dates_warn_and_time_tests_on_the_future(cli, random):
    days = pd.date_range("2020-01-01", periods=150).repeat(2)
    frame = pd.DataFrame(
        {"day": days.strftime("%d/%m/%Y"), "x": np.arange(300) + random.normal(size=300)}
    )
    frame = frame.assign(y=frame.x + 20 * random.normal(size=300)).sample(frac=1, random_state=0)
    assert warned(forest(frame, drop="day")) == {"time": ["day"]}
    honest = forest(frame, time="day")
    assert "time" not in warned(honest) and honest.result < 0.3 and "oob" not in honest.info
    tested = held_out(cli)
    assert (np.array(days)[frame.index][tested.row - 1] >= days[50]).all() and len(tested) == 250
    assert cli("rerun last").status == 0


@pytest.mark.parametrize(
    ("added", "columns"),
    [
        (lambda f: {"left_on": np.where(f.y == "yes", f.b, np.nan)}, ["left_on"]),
        (
            lambda f: {"reason": np.where(f.y == "yes", np.where(f.b > 0, "pay", "move"), "none")},
            ["reason"],
        ),
        (lambda f: {"y": np.exp(3 * f.b)}, ["b"]),
        (lambda f: {"y": f.a - 100 * (f.c / 100).round(4)}, ["a", "c"]),
        (
            lambda f: {"a": (f.a > 0) * 1, "b": (f.b > 0) * 2, "y": (f.a > 0) + (f.b > 0) * 2},
            ["a", "b"],
        ),
    ],
)
def test_what_gives_the_target_away(frame, added, columns):
    done = forest(frame.assign(**added(frame)))
    assert (
        warned(done)["leak"] == columns
        and f"drop=[{','.join(columns)}]" in done.info["warnings"][0]["message"]
    )


def test_an_ordinary_table_has_no_warning_even_sorted_by_its_target(frame):
    assert (
        warned(forest(frame.assign(c=(frame.c > 0) * 1).sort_values("y"), metric="roc_auc")) == {}
    )
    assert (
        warned(run("hr_forest", features="all", seed=0)) == warned(run("hr_forest", seed=0)) == {}
    )


@pytest.mark.parametrize("metric", ["accuracy", "log_loss"])
def test_noise_is_no_better_than_the_constant(frame, metric):
    assert list(warned(forest(frame, drop="a", metric=metric))) == ["baseline"]


def test_shifted_probabilities_warn_in_the_run_and_in_predict(cli, frame):
    assert "probabilities" in warned(forest(frame, class_weight="balanced"))
    assert (
        "class_weight shifts" in cli("predict last t.csv").err
        and "Warning: class_weight" in cli("show last").out
    )


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("adult", {"target": "income"}),
        ("spambase", {"target": "spam"}),
        ("mammography", {"target": -1, "header": False}),
        ("winequality-red", {"target": "quality"}),
        ("winequality-red", {"target": "quality", "task": "regression"}),
        ("letter", {"target": "lettr"}),
        ("diamonds", {"target": "price"}),
        ("california", {"target": "median_house_value"}),
        ("credit_g", {"target": "class"}),
        ("penguins", {"target": "species"}),
        ("auto-mpg", {"target": "mpg"}),
    ],
)
def test_no_wolf_is_cried_on_public_tables(name, keys):
    done = run(
        "forest", data=str(outside_file(f"{name}.csv")), n_trees=1, n_folds=2, baselines=[], **keys
    )
    assert not warned(done).keys() & {"leak", "group", "time"}


def test_the_two_public_tables_that_flatter():
    quick = {"n_trees": 30, "seed": 0, "save_model": False, "oob": False}
    keys = {
        "data": str(outside_file("parkinsons.csv")),
        "target": "total_UPDRS",
        "drop": ["motor_UPDRS", "subject#"],
    }
    flattered, honest = (
        run("forest", **keys, **quick),
        run("forest", group="subject#", **keys, **quick),
    )
    assert warned(flattered)["group"] == ["subject#"] and flattered.result > 0.7 > 0 > honest.result
    keys = {"data": str(outside_file("bike_hour.csv")), "target": "count"}
    assert warned(run("forest", **keys, **quick)) == {
        "leak": ["casual", "registered"],
        "time": ["dateday"],
    }
    assert (
        0.5
        < run("forest", time="dateday", drop=["casual", "registered"], **keys, **quick).result
        < 0.75
    )


def test_held_out_predictions_give_the_scores_and_the_baselines_equal_scikit_learns(cli, frame):
    frame.loc[[3, 4], "y"] = None
    frame.iloc[9] = frame.iloc[8]
    done = forest(frame, drop_duplicates=True, repeats=2)
    table = held_out(cli)
    assert list(table) == [
        "row",
        "fold",
        "actual",
        "prediction",
        "probability_no",
        "probability_yes",
    ]
    assert table.row.tolist() == sorted([row for row in range(1, 301) if row not in (4, 5, 10)] * 2)
    assert table.actual.tolist() == frame.y[table.row - 1].tolist()
    folds = [fold for _, fold in table.groupby("fold")]
    assert np.mean(
        [metrics.accuracy_score(f.actual, f.prediction) for f in folds]
    ) == pytest.approx(done.result)
    briers = [metrics.brier_score_loss(f.actual == "yes", f.probability_yes) for f in folds]
    assert np.mean(briers) == pytest.approx(done.info["scores"]["brier"]) and set(
        folds[0].row
    ) != set(folds[5].row)
    splits = [(np.setdiff1d(table.row, fold.row) - 1, fold.row - 1) for fold in folds]
    peers = {
        "constant": DummyClassifier(),
        "linear": make_pipeline(StandardScaler(), LogisticRegression(tol=1e-9)),
    }
    for name, peer in peers.items():
        losses = -cross_val_score(
            peer, frame[list("abc")], frame.y == "yes", cv=splits, scoring="neg_log_loss"
        )
        assert done.info["baselines"][name]["log_loss"] == pytest.approx(losses.mean())
    edit_json("runs/1/info.json", lambda info: info["baselines"]["linear"].update(kappa=0))
    assert "linear baseline's kappa" in cli("rerun 1").out
    Path("runs/1/predictions.npz").write_bytes(b"PK")
    assert cli("show 1 --predictions").is_refusal("damaged") and cli("report 1").status == 0


def test_a_costly_linear_baseline_is_skipped_with_a_note(cli, random):
    frame = pd.DataFrame(
        {"town": random.integers(900, size=4000), "y": random.integers(15, size=4000)}
    )
    done = forest(frame, categorical="town", n_folds=2)
    assert (
        list(done.info["baselines"]) == ["constant"] and "baseline is skipped" in cli("show 1").out
    )
    cli("sweep forest data=t.csv target=y n_trees=1")
    assert read_json("runs/2/config.json")["baselines"] == ["constant"]


def test_a_second_file_is_tested_and_never_learnt_from(cli, frame):
    frame[200:][::-1].rename(columns=str.upper).to_csv(
        "test.csv", index=False, sep=";", decimal=","
    )
    done = forest(frame[:200], test_data="test.csv")
    table = held_out(cli)
    assert table.actual.tolist() == frame.y[200:][::-1].tolist() and table.row.tolist() == list(
        range(1, 101)
    )
    assert done.result == (table.actual == table.prediction).mean() < 0.9
    assert (
        "trained on" not in cli("predict 1 test.csv").err
        and "trained on 200" in cli("predict 1 t.csv").err
    )
    Path("test.csv").write_text("a,b,c,y\n1,2,3,maybe\n")
    assert cli("forest with data=t.csv target=y test_data=test.csv").is_refusal("line 2", "'maybe'")
    scored = cli("predict 1 test.csv")
    assert scored.status == 0 and "no scores" in scored.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("test_data=t.csv holdout=0.2", "holdout"),
        ("time=a repeats=2", "repeats"),
        ("group=y", "target"),
        ("group=gaps", "line 3"),
        ("time=word", "not a date"),
        ("group=word", "2 groups"),
        ("holdout=1", "below 1"),
        ("baselines=[tree]", "constant and linear"),
    ],
)
def test_splits_that_cannot_be_made(cli, frame, words, cause):
    frame.assign(gaps=[1, None, 2] * 100, word=["p", "q"] * 150).to_csv("t.csv", index=False)
    assert cli(f"forest with data=t.csv target=y {words}").is_refusal(cause)


def test_an_ablation_is_paired_with_the_true_ratio(cli, frame):
    for drop in ([], ["a"]):
        forest(frame, holdout=0.2, repeats=12, drop=drop)
    (test,) = cli("compare 1 2 --json").json["comparisons"]
    plain = stats.ttest_rel(
        *(read_json(f"runs/{i}/metrics.json")["fold.accuracy"]["values"] for i in (2, 1))
    )
    assert test["paired"] and test["t"] == pytest.approx(
        plain.statistic / 2
    )  # √(1 + 12 × 60 / 240)
    forest(frame.assign(y=frame.y[::-1].tolist()), holdout=0.2, repeats=12, stratify=False)
    forest(frame, holdout=0.2, repeats=12, stratify=False)
    assert (
        "differ in rows or target" in cli("compare 3 4").out
        and "the same stratify" in cli("compare 1 4").out
    )


@pytest.mark.parametrize("name", ["forest", "linear_model"])
def test_predict_points_to_held_out_predictions_and_scores_new_rows(cli, frame, name):
    frame["y"] = frame.a + frame.pop("b") + 1e9
    forest(frame[:200], name)
    frame[200:].to_csv("new.csv", index=False)
    assert (
        "trained on 200 of these 200 rows" in (old := cli("predict 1 t.csv").err)
        and "show 1 --predictions" in old
    )
    new = cli("predict 1 new.csv")
    r2 = metrics.r2_score(frame.y[200:], pd.read_csv(io.StringIO(new.out)).prediction)
    assert "trained on" not in new.err and f"100 rows with a target: r2 {r2:.4f}" in new.err


def test_new_rows_that_happen_to_equal_old_ones_bring_no_warning(cli, frame):
    frame = frame.round().drop(columns="c")
    forest(frame[:200], positive="no")
    frame[200:].to_csv("new.csv", index=False)
    done = cli("predict 1 new.csv")
    recall = metrics.recall_score(
        frame.y[200:], pd.read_csv(io.StringIO(done.out)).prediction, pos_label="no"
    )
    assert "trained on" not in done.err and f"recall {recall:.4f}" in done.err
    assert "trained on" in cli("predict 1 t.csv").err


@pytest.mark.parametrize(
    ("target", "pictures"),
    [("y", {"confusion_matrix", "roc", "precision_recall", "calibration"}), ("a", {"fit"})],
)
def test_pictures(cli, frame, target, pictures):
    forest(frame, target=target, pictures=True)
    saved = {path.stem: Image.open(path).width for path in Path("runs/1").glob("*.png")}
    assert saved.keys() == pictures | {"importances"} and min(saved.values()) > 400
    forest(frame, target=target)
    cli("report 2")
    assert all(
        f"Chart of {name}" in Path("report.html").read_text()
        for name in saved.keys() - {"confusion_matrix"}
    )
    assert "Importances" in cli("show 2").out


def test_an_older_run_reruns_but_for_its_corrected_precision(cli):
    shutil.copytree(ROOT / "tests/fixtures/release-7754d73/precision", "runs/1")
    shutil.copy(ROOT / "tests/fixtures/format-1/table.csv", "table.csv")
    done = cli("rerun 1")
    assert done.status == 0 and "Not compared: precision was" in done.out
