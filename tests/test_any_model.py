"""Cross-validating a user's scikit-learn estimator."""

from pathlib import Path

import pytest
from conftest import ROOT, read_json, run_script
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from table_runs import customer_table, run_estimator

import mlcore

BOOSTING_EXAMPLE = ROOT / "configs/boosting.py"
# This picks its columns by name, so it works only if it is given a DataFrame.
BY_NAME = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), ["plan"]),
    (SimpleImputer(), ["x"]),
)


@pytest.fixture
def frame():
    """The table in t.csv. Its column `spend` gives the class `y` away, so most tests drop it."""
    frame = customer_table()
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingClassifier(max_iter=20),
        ExtraTreesClassifier(n_estimators=20),
        KNeighborsClassifier(),
        SVC(class_weight={"yes": 2}),
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(BY_NAME, LogisticRegression()),
        GridSearchCV(make_pipeline(BY_NAME, SVC()), {"svc__C": [1, 2]}, cv=2),
        mlcore.RandomForestClassifier(n_trees=20),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_estimator_takes_categories_and_gaps_and_is_reproducible(frame, estimator):
    first = run_estimator(estimator, drop="spend")
    assert first.result > 0.83
    assert first.info["scores"]["roc_auc"] > 0.9
    has_log_loss = first.info["scores"]["log_loss"] is not None
    assert has_log_loss == hasattr(estimator, "predict_proba")

    second = run_estimator(estimator, drop="spend")
    assert second.info == first.info
    assert not hasattr(estimator, "classes_")  # only its clones were fitted


def test_for_a_regressor_a_target_of_few_whole_numbers_is_not_taken_for_classes(frame):
    frame.assign(y=frame.spend.round()).to_csv("whole.csv", index=False)
    done = run_estimator(LinearRegression(), data="whole.csv", drop="spend")
    assert done.info["result_name"] == "r2"


def test_an_estimator_keeps_its_own_threshold(frame):
    always_yes = FixedThresholdClassifier(LogisticRegression(), threshold=0.0)
    scores = run_estimator(always_yes, drop="spend").info["scores"]
    assert scores["recall"] == 1
    assert scores["specificity"] == 0


def test_an_estimators_importances_are_those_of_the_tables_columns(frame):
    done = run_estimator(ExtraTreesClassifier(n_estimators=5), drop="spend")
    assert done.info["importances"].keys() == {"x", "plan"}


def test_a_class_in_place_of_an_estimator_is_refused(frame):
    with pytest.raises(mlcore.InputError, match="takes a scikit-learn classifier"):
        run_estimator(SVC, drop="spend")


def test_a_classifier_is_refused_for_regression(frame):
    with pytest.raises(mlcore.InputError, match="does classification"):
        run_estimator(SVC(), task="regression", target="spend")


def test_an_estimator_sees_nothing_of_the_test_rows(frame):
    fitted_on = []

    class Spy(LinearRegression):
        def fit(self, X, y):
            fitted_on.append(X)
            return super().fit(X, y)

    Path("test.csv").write_text("x,plan,spend\n1000,new,1\n,a,2\n")
    run_estimator(Spy(), target="spend", drop="y", test_data="test.csv")
    X = fitted_on[0]
    # There is a column for x and one for each of t.csv's four plans, but none for the plan "new".
    assert X.shape == (300, 5)
    # The first row of t.csv lacks x. The mean that fills this gap leaves out test.csv's 1000.
    assert X[0, 0] == pytest.approx(frame.x.mean())


def test_the_boosting_example_is_compared_with_our_forest(cli, frame):
    words = "with data=t.csv target=y drop=spend seed=1 pictures=False"
    assert run_script(BOOSTING_EXAMPLE, *words.split(), "lr=0.2").status == 0
    assert cli(f"forest {words}").status == 0
    assert cli("compare 1 2 --json").json["comparisons"][0]["paired"]
    assert read_json("runs/1/info.json")["baselines"] == read_json("runs/2/info.json")["baselines"]


def test_a_script_that_uses_our_folds_can_be_swept_and_rerun(cli, frame):
    words = "data=t.csv target=y drop=spend n_folds=2 lr=0.1,0.2 --json"
    (conclusion,) = cli("sweep", BOOSTING_EXAMPLE, *words.split()).json["conclusions"]
    assert conclusion["corrected"]  # the best score, corrected for selection bias
    assert read_json("runs/1/run.json")["artifacts"] == ["predictions.npz"]
    # The rerun works although the script's default config, which names no table, would be refused.
    assert cli("rerun 1 --trust").status == 0
