"""The final fit of `linear_model`: its saved model, its coefficients and their standard errors."""

import pandas as pd
import pytest
from conftest import outside_file, read_json, run
from table_runs import customer_table, printed_table, run_on, warnings_of

import mlcore
from mlcore.linear import lbfgs


@pytest.fixture
def frame():
    """The customers, without the rows that have a missing value or a plan that occurs once."""
    complete = customer_table().dropna()
    return complete[complete.plan != "once"]


def assert_reruns_and_is_shown(cli):
    assert cli("rerun 1").status == 0
    assert "Coefficients" in cli("show 1").out


def test_the_saved_ridge_model_is_fitted_on_all_rows(cli, frame):
    info = run_on(frame, "linear_model", target="spend", features=["x", "plan"], l2=3).info
    columns = info["data"]["columns"]
    X = pd.get_dummies(frame[columns], dtype=float)
    ridge = mlcore.Ridge(l2=3).fit(X, frame.spend)
    scored = printed_table(cli("predict 1 t.csv"))
    assert list(info["coefficients"].values()) == pytest.approx(ridge.coef_)
    assert info["intercept"] == pytest.approx(ridge.intercept_)
    assert scored.prediction.tolist() == pytest.approx(ridge.predict(X))
    assert "standard_errors" not in info  # a penalised fit has none
    assert_reruns_and_is_shown(cli)


@pytest.mark.parametrize(("target", "features"), [("y", ["x", "plan"]), ("plan", ["x", "spend"])])
def test_the_saved_logistic_model_is_fitted_on_all_rows(cli, frame, target, features):
    info = run_on(frame, "linear_model", target=target, features=features, l2=3).info
    columns = info["data"]["columns"]
    X = pd.get_dummies(frame[columns], dtype=float)
    logistic = mlcore.LogisticRegression(l2=3).fit(X, frame[target])
    probabilities = printed_table(cli("predict 1 t.csv")).filter(like="probability")
    assert probabilities.to_numpy() == pytest.approx(logistic.predict_proba(X))
    assert "standard_errors" not in info  # a penalised fit has none
    assert_reruns_and_is_shown(cli)


def test_separable_classes_get_a_message_and_no_standard_errors(cli):
    customer_table().to_csv("t.csv", index=False)  # `y` is "yes" exactly where `spend` > 6
    done = cli("linear_model with data=t.csv target=y features=spend l2=0 pictures=False")
    assert done.status == 0
    assert "separable" in done.err
    assert "standard_errors" not in read_json("runs/1/info.json")


@pytest.mark.parametrize(("most_steps", "is_warned"), [(1, True), (lbfgs.MOST_STEPS, False)])
def test_only_a_fit_that_is_cut_short_gets_a_warning(frame, monkeypatch, most_steps, is_warned):
    monkeypatch.setattr(lbfgs, "MOST_STEPS", most_steps)
    done = run_on(frame, "linear_model", features=["x", "plan"], pictures=False)
    assert ("convergence" in warnings_of(done)) == is_warned


def assert_equals_published(info, published, error_decimals):
    """`published` has each term's coefficient, to three decimals, and its standard error."""
    coefficients = {term: coefficient for term, (coefficient, _) in published.items()}
    errors = {term: error for term, (_, error) in published.items()}
    ours = {"intercept": info["intercept"], **info["coefficients"]}
    assert ours == approx_to_decimals(coefficients, decimals=3)
    assert info["standard_errors"] == approx_to_decimals(errors, error_decimals)


def approx_to_decimals(rounded, decimals):
    """A match for the numbers that round to `rounded`, with a little slack."""
    last_decimal_unit = 10**-decimals
    return pytest.approx(rounded, abs=0.51 * last_decimal_unit)


def test_table_3_2_of_the_elements_of_statistical_learning():
    frame = pd.read_csv(outside_file("prostate.csv"))
    is_train = frame.pop("train")
    inputs = frame.columns.drop("lpsa")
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
        "lbph": (0.210, 0.10),
        "svi": (0.305, 0.12),
        "lcp": (-0.288, 0.15),
        "gleason": (-0.021, 0.15),
        "pgg45": (0.267, 0.15),
    }
    assert_equals_published(done.info, published, error_decimals=2)
    assert done.result == pytest.approx(0.521, abs=5e-4)  # the book's test error


def test_table_4_2_of_the_elements_of_statistical_learning():
    path = str(outside_file("saheart.csv"))
    done = run("linear_model", data=path, target="chd", drop=["adiposity", "typea"], l2=0)
    published = {
        "intercept": (-4.130, 0.964),
        "sbp": (0.006, 0.006),
        "tobacco": (0.080, 0.026),
        "ldl": (0.185, 0.057),
        "famhist=Present": (0.939, 0.225),
        "obesity": (-0.035, 0.029),
        "alcohol": (0.001, 0.004),
        "age": (0.043, 0.010),
    }
    assert_equals_published(done.info, published, error_decimals=3)
