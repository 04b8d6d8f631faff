"""Saving a user's own estimator, and predicting with it."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import finish, in_a_shell, read_json, run_script
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from skops.io import get_untrusted_types
from table_runs import customer_table, printed_table, run_estimator

import mlcore
from experiments import load_model

# A step that picks its columns by name.
BY_NAME = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), ["plan"]), (SimpleImputer(), ["x"])
)
KEYS = ["data=t.csv", "target=y", "drop=spend", "n_folds=2", "pictures=False", "seed=1"]
N_ROWS = 300  # in `customer_table`
# Importing this code creates a file named `imported`.
# `X * 1` is there for a test to replace, so that the class predicts differently.
OWN_CLASS = """
from pathlib import Path
from sklearn.linear_model import LogisticRegression

Path("imported").touch()

class Mine(LogisticRegression):
    def predict_proba(self, X):
        return super().predict_proba(X * 1)
"""
EXPERIMENT = """
from experiments.evaluation import TableExperiment, cross_validate

ex = TableExperiment()
ex.add_config(C=1.0)

@ex.automain
def main(C, _run):
    return cross_validate(_run, Mine(C=C))
"""


@pytest.fixture(autouse=True)
def frame(empty_folder):
    customer_table().to_csv("t.csv", index=False)
    return pd.read_csv("t.csv")


def save(estimator, **keys):
    """Cross-validate the estimator on t.csv and save it. Return the run."""
    defaults = {"drop": "spend", "n_folds": 2, "save_model": True, "diagnose": False}
    return run_estimator(estimator, **(defaults | keys))


def run_own_script():
    """Make run 1 with code/train.py, a script that saves an estimator of its own class, Mine."""
    Path("code").mkdir()
    Path("code/train.py").write_text(OWN_CLASS + EXPERIMENT)
    done = run_script("code/train.py", "with", *KEYS)
    assert "not saved" not in done.out
    assert done.status == 0, done.err
    Path("imported").unlink()


def says_yes(scored):
    return scored.prediction == "yes"


def boosting_of(library):
    module = pytest.importorskip(library)
    if library == "lightgbm":
        return module.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1)
    return module.XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(BY_NAME, LogisticRegression()),
        GridSearchCV(make_pipeline(BY_NAME, LogisticRegression()), {"logisticregression__C": [1]}),
        HistGradientBoostingClassifier(max_iter=20),
        VotingClassifier(
            [
                ("by name", make_pipeline(BY_NAME, LogisticRegression())),
                ("not by name", LogisticRegression()),
            ],
            voting="soft",
        ),
        mlcore.RandomForestClassifier(10),
        # These two libraries may not be installed, so their estimators are made inside the test.
        "lightgbm",
        "xgboost",
    ],
    ids=lambda estimator: estimator if isinstance(estimator, str) else type(estimator).__name__,
)
def test_a_saved_estimator_predicts_from_columns_in_any_order(cli, capsys, frame, estimator):
    save(boosting_of(estimator) if isinstance(estimator, str) else estimator)
    assert "not saved" not in capsys.readouterr().out
    backwards = frame[::-1]
    backwards[["plan", "x"]].to_csv("new.csv", index=False)  # in t.csv, x comes first
    scored = printed_table(cli("predict last new.csv --trust"))
    accuracy = (scored.prediction == backwards.y.to_numpy()).mean()
    assert accuracy > 0.83
    assert says_yes(scored).tolist() == (scored.probability_yes > 0.5).tolist()


def test_it_predicts_like_an_estimator_fitted_directly_on_all_rows(cli, frame):
    save(Ridge(), target="spend", drop="y")
    expanded = pd.get_dummies(frame.plan).astype(float)
    expanded[frame.plan.isna()] = np.nan
    expanded["x"] = frame.x
    filled = expanded.fillna(expanded.mean())
    expected = Ridge().fit(filled, frame.spend).predict(filled)
    scored = printed_table(cli("predict last t.csv --interval 0.9"))  # needs no --trust
    assert scored.prediction.to_numpy() == pytest.approx(expected)
    is_in_interval = scored.spend.between(scored.low, scored.high)
    assert is_in_interval.mean() == pytest.approx(0.9, abs=0.05)


def test_it_keeps_its_own_threshold(cli, frame):
    save(FixedThresholdClassifier(LogisticRegression(), threshold=0.0))
    scored = printed_table(cli("predict last t.csv"))
    assert set(scored.prediction) == {"yes"}
    assert set(load_model("last").predict(frame)) == {"yes"}


def test_it_takes_a_threshold_a_cost_and_calibration(cli):
    save(LogisticRegression(class_weight={"yes": 10}))  # this inflates the probability of yes
    plain = printed_table(cli("predict last t.csv --threshold 0.9"))
    assert says_yes(plain).tolist() == (plain.probability_yes >= 0.9).tolist()

    costly = printed_table(cli("predict last t.csv --cost 20"))
    assert says_yes(costly).sum() > says_yes(plain).sum()

    calibrated = printed_table(cli("predict last t.csv --calibrate"))
    share_of_yes = (plain.y == "yes").mean()
    assert calibrated.probability_yes.mean() == pytest.approx(share_of_yes, abs=0.03)
    assert plain.probability_yes.mean() > share_of_yes + 0.1


@pytest.mark.parametrize("save_model", [True, False])
def test_show_advises_calibration_only_if_the_model_was_saved(cli, save_model):
    save(LogisticRegression(class_weight={"yes": 50}), save_model=save_model)
    shown = cli("show last").out
    assert "Of the rows given about" in shown  # the report of poor calibration
    assert ("predict --calibrate" in shown) == save_model


def test_margins_are_not_passed_off_as_probabilities(cli):
    save(SVC())
    scored = printed_table(cli("predict last t.csv --cost 5"))
    assert scored.columns[-1] == "score_yes"
    assert cli("predict last t.csv --threshold 0.3").is_refusal("--calibrate")
    calibrated = printed_table(cli("predict last t.csv --threshold 0.3 --calibrate"))
    assert says_yes(calibrated).tolist() == (calibrated.probability_yes >= 0.3).tolist()


@pytest.mark.parametrize("option", ["--explain", "--reasons 2"])
def test_a_refusal_to_explain_names_the_option_and_the_estimator(cli, option):
    save(LogisticRegression())
    option_name = option.split()[0]
    assert cli(f"predict last t.csv {option}").is_refusal(option_name, "LogisticRegression")


def test_rows_that_the_estimator_refuses_give_a_short_error(cli, frame):
    frame.dropna().to_csv("no_gaps.csv", index=False)
    scaled = make_column_transformer((StandardScaler(), ["x"]))
    save(make_pipeline(scaled, LogisticRegression()), data="no_gaps.csv")
    assert cli("predict last t.csv --trust").is_refusal("the saved Pipeline fails", "NaN")


def test_untrusted_types_are_named_and_need_trust(cli, frame):
    save(HistGradientBoostingClassifier(max_iter=5))
    assert cli("predict last t.csv").is_refusal("TreePredictor", "--trust")
    with pytest.raises(mlcore.InputError, match="TreePredictor"):
        load_model("last")
    assert len(load_model("last", trust=True).predict(frame)) == N_ROWS


def test_predict_trusts_our_one_hot_step_in_an_ensemble_though_skops_does_not(cli):
    by_name = make_pipeline(BY_NAME, LogisticRegression())
    members = [("by name", by_name), ("not by name", LogisticRegression())]
    save(VotingClassifier(members, voting="soft"))
    with np.load("runs/1/estimator.npz") as file:
        untrusted_by_skops = get_untrusted_types(data=file["skops"].tobytes())
    one_hot_step = "expand_frame"
    assert any(one_hot_step in name for name in untrusted_by_skops)
    assert one_hot_step not in cli("predict last t.csv").err


def test_the_file_holds_no_row_of_the_table():
    values = np.random.default_rng(0).normal(size=(100, 5)).round(3)
    table = pd.DataFrame(values).add_prefix("x")
    table.assign(y=table.x0 > 0).to_csv("t.csv", index=False)
    save(LogisticRegression(), drop=[])
    with np.load("runs/1/estimator.npz") as file:
        check_rows = file["check_rows"]  # loading tests the estimator on these rows
    for check_row in check_rows:
        is_same_row = np.isclose(check_row, values).all(axis=1)
        assert not is_same_row.any()


@pytest.mark.usefixtures("unrendered")
def test_a_class_in_the_script_is_imported_only_with_trust(cli):
    run_own_script()
    assert cli("predict last t.csv").is_refusal("__main__.Mine")
    for line in ("show 1", "report", "report 1", "export -o all.zip"):
        assert cli(line).status == 0
    assert not Path("imported").exists()

    main_module_before = sys.modules["__main__"]
    assert len(printed_table(cli("predict last t.csv --trust"))) == N_ROWS
    assert Path("imported").exists()
    assert not Path("runs/2").exists()  # importing the script did not run its experiment
    assert sys.modules["__main__"] is main_module_before


def test_a_class_that_was_changed_or_removed_after_the_run_is_noticed(cli):
    run_own_script()
    assert "predicts differently" not in cli("predict last t.csv --trust").err
    Path("code/train.py").write_text(OWN_CLASS.replace("X * 1", "X * 20") + EXPERIMENT)
    assert "predicts differently" in cli("predict last t.csv --trust").err
    with pytest.warns(UserWarning, match="predicts differently"):
        load_model("last", trust=True)
    shutil.rmtree("code")
    assert cli("predict last t.csv --trust").is_refusal("Mine", "train.py")


def test_a_scripts_run_is_repeated_and_verified(cli):
    run_own_script()
    rerun = cli("rerun 1 --trust")
    assert rerun.status == 0, rerun
    assert "the saved estimator" in rerun.out
    assert cli("export 1 -o one.zip").status == 0
    assert cli("verify one.zip --trust").status == 0


def test_a_rerun_compares_the_outputs_of_the_old_and_the_new_estimator(cli):
    run_own_script()
    with np.load("runs/1/estimator.npz") as file:
        arrays = dict(file)
    arrays["check_outputs"] = 1 - arrays["check_outputs"]
    np.savez("runs/1/estimator.npz", **arrays)
    rerun = cli("rerun 1 --trust")
    assert rerun.status == 1
    assert "check_outputs" in rerun.out


@pytest.mark.parametrize(
    "sweep", ["sweep code/train.py {words}", "sweep {words} -- python code/train.py"]
)
def test_a_sweeps_refit_command_saves_an_estimator_of_an_imported_class(
    cli, spawn_warm, sweep, monkeypatch
):
    # As in an activated environment, `python` is the one that has our packages.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    Path("code").mkdir()
    Path("code/own_models.py").write_text(OWN_CLASS.replace('Path("imported").touch()', ""))
    Path("code/train.py").write_text("from own_models import Mine" + EXPERIMENT)
    words = " ".join([*KEYS, "C=0.0001,1.0", "--json"])
    [conclusion] = cli(sweep.format(words=words)).json["conclusions"]
    in_a_shell(conclusion["refit"]["command"])
    refit_config = read_json("runs/3/config.json")  # runs 1 and 2 are the sweep's
    assert refit_config["C"] == 1
    predicting = finish(spawn_warm("-m experiments predict last t.csv --trust -o scored.csv"))
    assert predicting.status == 0, predicting.err
    assert len(pd.read_csv("scored.csv")) == N_ROWS


class Forgetful(LogisticRegression):
    """An estimator whose coefficients are saved as zeros."""

    def __getstate__(self):
        state = super().__getstate__()
        return state | {"coef_": 0 * self.coef_}


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (make_pipeline(FunctionTransformer(lambda X: X), LogisticRegression()), "lambda"),
        (Forgetful(), "other predictions"),
    ],
)
def test_a_run_completes_though_its_estimator_cannot_be_saved(cli, capsys, estimator, cause):
    assert save(estimator).status == "COMPLETED"
    last_line = capsys.readouterr().out.splitlines()[-1]
    assert last_line.startswith("The model is not saved")
    assert cause in last_line
    assert cli("predict last t.csv").is_refusal("no saved model", cause)


def test_without_skops_a_run_completes_and_says_so(cli, capsys, monkeypatch):
    save(LogisticRegression())  # run 1 is saved while skops is still available
    monkeypatch.setitem(sys.modules, "skops", None)  # so that importing it fails
    assert save(LogisticRegression()).status == "COMPLETED"
    assert capsys.readouterr().out.count("pip install skops") == 1
    assert cli("predict 1 t.csv").is_refusal("pip install skops")


def test_a_rerun_without_skops_does_not_count_the_unsaved_estimator_as_a_difference(cli):
    run_own_script()
    script = Path("code/train.py")
    script.write_text("import sys; sys.modules['skops'] = None" + script.read_text())
    rerun = cli("rerun 1 --trust")
    assert rerun.status == 0, rerun
    assert "saved no estimator" in rerun.out


class UsesGlobalRandom(DummyClassifier):
    """An estimator whose every fit draws from NumPy's global generator, which each run seeds."""

    def fit(self, X, y):
        np.random.random()
        return super().fit(X, y)


def test_saving_does_not_change_the_next_number_from_numpys_global_generator():
    save(UsesGlobalRandom(), save_model=False)
    next_without_saving = np.random.random()
    save(UsesGlobalRandom())
    assert np.random.random() == next_without_saving


def test_a_damaged_estimator_is_refused(cli):
    save(LogisticRegression())
    with np.load("runs/1/estimator.npz") as file:
        arrays = dict(file)
    arrays["skops"] = arrays["skops"][:100]  # the estimator's bytes, cut short
    np.savez("runs/1/estimator.npz", **arrays)
    assert cli("predict 1 t.csv").is_refusal("estimator.npz", "damaged")
