"""linear_model, and a user's scikit-learn estimator."""

import io
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, outside_file, read_json, run, run_script
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import mlcore
from experiments.evaluation import TableExperiment, cross_validate


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": random.normal(size=300), "plan": random.choice(["a", "b", "c"], 300)}
    )
    frame["spend"] = 5 + 2 * frame.x + 3 * (frame.plan == "b") + random.normal(size=300) / 2
    frame["y"] = np.where(frame.spend > 6, "yes", "no")
    frame.loc[::25, "x"], frame.loc[::31, "plan"], frame.loc[7, "plan"] = np.nan, None, "once"
    frame.to_csv("t.csv", index=False)
    return frame


def judged(estimator, **keys):
    ex = TableExperiment("mine")
    ex.main(lambda _run: cross_validate(_run, estimator))
    return ex.run(
        config_updates={
            "data": "t.csv",
            "target": "y",
            "drop": "spend",
            "pictures": False,
            "seed": 1,
            **keys,
        }
    )


BY_NAME = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), ["plan"]), (SimpleImputer(), ["x"])
)


@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingClassifier(max_iter=20),
        ExtraTreesClassifier(20),
        KNeighborsClassifier(),
        SVC(class_weight={"yes": 2}),
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(BY_NAME, LogisticRegression()),
        GridSearchCV(make_pipeline(BY_NAME, SVC()), {"svc__C": [1, 2]}, cv=2),
        mlcore.RandomForestClassifier(20),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_estimator_takes_categories_and_gaps_and_repeats_with_the_seed(frame, estimator):
    first, second = judged(estimator), judged(estimator)
    assert (
        first.result > 0.83 and first.info["scores"]["roc_auc"] > 0.9 and first.info == second.info
    )
    assert (first.info["scores"]["log_loss"] is None) == (not hasattr(estimator, "predict_proba"))
    assert not hasattr(estimator, "classes_")


def test_an_estimator_decides_the_task_and_its_own_threshold(frame):
    frame.assign(y=frame.spend.round()).to_csv("whole.csv", index=False)
    assert judged(LinearRegression(), data="whole.csv").info["result_name"] == "r2"
    eager = judged(FixedThresholdClassifier(LogisticRegression(), threshold=0.0)).info["scores"]
    assert (eager["recall"], eager["specificity"]) == (1, 0)
    assert judged(ExtraTreesClassifier(5)).info["importances"].keys() == {"x", "plan"}
    for estimator, keys in (
        (SVC, {}),
        (SVC(), {"task": "regression", "target": "spend", "drop": []}),
    ):
        with pytest.raises(mlcore.InputError, match="classifi"):
            judged(estimator, **keys)


def test_an_estimator_sees_nothing_of_the_test_rows(frame):
    class Spy(LinearRegression):
        seen = []

        def fit(self, X, y):
            self.seen.append(X)
            return super().fit(X, y)

    Path("test.csv").write_text("x,plan,spend\n1000,new,1\n,a,2\n")
    judged(Spy(), target="spend", drop="y", test_data="test.csv")
    assert Spy.seen[0].shape == (300, 5) and Spy.seen[0][0, 0] == pytest.approx(frame.x.mean())


def test_the_boosting_example_is_compared_with_our_forest(cli, frame):
    words = "with data=t.csv target=y drop=spend seed=1 pictures=False"
    assert run_script(ROOT / "configs/boosting.py", *words.split(), "lr=0.2").status == 0
    assert (
        cli(f"forest {words}").status == 0
        and cli("compare 1 2 --json").json["comparisons"][0]["paired"]
    )
    assert read_json("runs/1/info.json")["baselines"] == read_json("runs/2/info.json")["baselines"]
    assert cli("rerun 1 --trust").status == 0  # though its hook refuses the default config
    assert "save_model" not in runpy.run_path(str(ROOT / "configs/boosting.py"))["ex"].rules


@pytest.mark.parametrize("target", ["spend", "y", "plan"])
def test_linear_models_saved_model_is_fitted_on_all_rows(cli, frame, target):
    frame = frame.dropna().drop(index=7)
    frame.to_csv("t.csv", index=False)
    info = run(
        "linear_model",
        data="t.csv",
        target=target,
        features=["x", "spend" if target == "plan" else "plan"],
        l2=3,
    ).info
    X = pd.get_dummies(frame[info["data"]["columns"]], dtype=float)
    scored = pd.read_csv(io.StringIO(cli("predict 1 t.csv").out))
    if target == "spend":
        model = mlcore.Ridge(3).fit(X, frame.spend)
        assert [*info["coefficients"].values(), info["intercept"]] == pytest.approx(
            [*model.coef_, model.intercept_]
        )
        assert scored.prediction.tolist() == pytest.approx(model.predict(X))
    else:
        expected = mlcore.LogisticRegression(3).fit(X, frame[target]).predict_proba(X)
        assert scored.filter(like="probability").to_numpy() == pytest.approx(expected)
    assert (
        "standard_errors" not in info
        and cli("rerun 1").status == 0
        and "Coefficients" in cli("show 1").out
    )


def test_separable_classes_get_a_message(cli, frame):
    done = cli("linear_model with data=t.csv target=y features=spend l2=0 pictures=False")
    assert (
        done.status == 0
        and "separable" in done.err
        and "standard_errors" not in read_json("runs/1/info.json")
    )


def check_table(info, published, decimals):
    values = {"intercept": info["intercept"], **info["coefficients"]}
    assert values == pytest.approx({name: pair[0] for name, pair in published.items()}, abs=5.1e-4)
    errors = {name: pair[1] for name, pair in published.items()}
    assert info["standard_errors"] == pytest.approx(errors, abs=0.51 * 10**-decimals)


def test_table_3_2_of_the_elements_of_statistical_learning():
    frame = pd.read_csv(outside_file("prostate.csv"))
    is_train, inputs = frame.pop("train"), frame.columns.drop("lpsa")
    frame[inputs] = (frame[inputs] - frame[inputs].mean()) / frame[inputs].std()
    frame[is_train].to_csv("train.csv", index=False)
    frame[~is_train].to_csv("test.csv", index=False)
    done = run(
        "linear_model", data="train.csv", test_data="test.csv", target="lpsa", l2=0, metric="mse"
    )
    published = {
        "intercept": (2.465, 0.09),
        "lcavol": (0.680, 0.13),
        "lweight": (0.263, 0.10),
        "age": (-0.141, 0.10),
    }
    published |= {
        "lbph": (0.210, 0.10),
        "svi": (0.305, 0.12),
        "lcp": (-0.288, 0.15),
        "gleason": (-0.021, 0.15),
    }
    check_table(done.info, published | {"pgg45": (0.267, 0.15)}, 2)
    assert done.result == pytest.approx(0.521, abs=5e-4)


def test_table_4_2_of_the_elements_of_statistical_learning():
    done = run(
        "linear_model",
        data=str(outside_file("saheart.csv")),
        target="chd",
        drop=["adiposity", "typea"],
        l2=0,
    )
    published = {
        "intercept": (-4.130, 0.964),
        "sbp": (0.006, 0.006),
        "tobacco": (0.080, 0.026),
        "ldl": (0.185, 0.057),
    }
    published |= {
        "famhist=Present": (0.939, 0.225),
        "obesity": (-0.035, 0.029),
        "alcohol": (0.001, 0.004),
    }
    check_table(done.info, published | {"age": (0.043, 0.010)}, 3)
