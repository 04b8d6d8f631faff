"""Saved models and the predict command."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from conftest import run
from small_tables import TABLES, predictions, run_least_squares

from experiments.articles.data import FOLDER
from experiments.models.saved import SavedModel
from mlcore import InputError

ADDED_COLUMNS = ["prediction", "probability_no", "probability_yes"]


class Scored(NamedTuple):
    rows: pd.DataFrame
    warnings: str


def label_or_exact_number(text):
    """Parse a cell. pandas' own parser of numbers may be off in the last bit."""
    return text if text.isalpha() else float(text)


def predict(cli, frame, **csv_options):
    """Save the frame as new.csv, and score it with the last run's model."""
    frame.to_csv("new.csv", index=False, **csv_options)
    done = cli("predict last new.csv")
    assert done.status == 0, done.err
    converters = dict.fromkeys(ADDED_COLUMNS, label_or_exact_number)
    rows = pd.read_csv(io.StringIO(done.out), dtype={"plan": str}, converters=converters)
    return Scored(rows, done.err)


@pytest.fixture
def customers():
    """A frame with the targets `churn` and `spend`, which is also saved as train.csv."""
    random = np.random.default_rng(0)
    ages = random.uniform(18, 80, size=300)
    plans = random.choice(["007", "basic", "plus"], size=300)
    frame = pd.DataFrame({"age": ages, "plan": plans})
    churns = np.logical_xor(ages > 50, plans == "007")
    frame["churn"] = np.where(churns, "yes", "no")
    frame["spend"] = ages + np.where(plans == "plus", 20, 0)
    frame.loc[::30, "age"] = np.nan
    frame.to_csv("train.csv", index=False)
    return frame


@pytest.fixture
def models_before_saving(monkeypatch):
    """A list that gains each model as a run saves it."""
    models = []
    to_bytes = SavedModel.to_bytes

    def remember_and_save(saved):
        models.append(saved.model)
        return to_bytes(saved)

    monkeypatch.setattr(SavedModel, "to_bytes", remember_and_save)
    return models


@pytest.mark.parametrize(
    ("name", "target", "other_target"),
    [
        ("forest", "churn", "spend"),
        ("forest", "spend", "churn"),
        ("linear_regression", "spend", "churn"),
    ],
)
def test_a_loaded_model_predicts_the_same_bits(
    cli, customers, models_before_saving, name, target, other_target
):
    run(name, data="train.csv", target=target, drop=[other_target], seed=0)
    X = np.column_stack([customers.age, pd.Categorical(customers.plan).codes])
    expected = models_before_saving[0].predict(X)

    rearranged = customers[["plan", "age"]].rename(columns={"age": "AGE"})
    batch = predict(cli, rearranged, sep=";", decimal=",").rows
    n_outputs = expected.shape[1]
    outputs = batch.iloc[:, -n_outputs:].to_numpy()
    assert (outputs == expected).all()
    assert (batch.plan == customers.plan).all()
    if target == "churn":
        assert (batch.prediction == customers.churn).mean() > 0.97
    else:
        assert batch.prediction.corr(customers.spend) > 0.95

    # In a file of its own, the category 007 looks like a number.
    complete_rows = customers.dropna()
    row = complete_rows.index[complete_rows.plan == "007"][0]
    alone = predict(cli, customers.loc[[row]]).rows
    assert alone.iloc[0, -1] == batch.iloc[row, -1]  # the last column is an output of the model


@pytest.fixture
def churn_forest(customers):
    run("forest", data="train.csv", target="churn", drop="spend", n_trees=2, n_folds=2)


def test_a_saved_forest_scores_odd_rows(cli, churn_forest):
    odd_rows = pd.DataFrame({"age": [-3, None], "plan": ["=1+1", "gold"]})
    rows, warnings = predict(cli, odd_rows)
    assert "=1+1, gold" in warnings  # as unseen categories
    assert rows.plan.tolist() == ["'=1+1", "gold"]  # a spreadsheet must not see a formula
    assert rows.age[0] == -3
    assert list(rows.columns[2:]) == ADDED_COLUMNS


def test_predict_writes_to_a_file_but_not_over_its_input(cli, churn_forest):
    Path("new.csv").write_text("age,plan\n30,basic\n60,plus\n")
    assert cli("predict last new.csv -o new.csv").is_refusal("overwrite")
    assert cli("predict last new.csv -o out.csv").status == 0
    assert len(pd.read_csv("out.csv")) == 2


def test_a_file_that_lacks_a_column_is_refused(cli, churn_forest):
    Path("no_plan.csv").write_text("age,tier\n1,a\n")
    assert cli("predict last no_plan.csv").is_refusal("plan", "age, tier")


def test_a_word_in_a_column_of_numbers_is_refused(cli, churn_forest):
    Path("word_for_age.csv").write_text("age,plan\nold,a\n")
    assert cli("predict last word_for_age.csv").is_refusal("line 2", "'old'")


@pytest.mark.parametrize(
    "content",
    [
        pytest.param((TABLES / "one_col_new.csv").read_text(), id="one_col_new.csv"),
        pytest.param("x\n1\n\n2\n\n", id="with one column, an inner blank line is a row"),
        pytest.param(
            "x,z\n1,a\n\n,\n2,b\n", id="with two columns, ',' is a row but a blank line is not"
        ),
    ],
)
def test_predict_keeps_a_row_whose_cells_are_all_missing(cli, content):
    run_least_squares("one_col.csv", target="y")
    Path("new.csv").write_text(content)
    y_at_1, _y_at_missing_x, y_at_2 = predictions(cli, "new.csv")
    assert [y_at_1, y_at_2] == pytest.approx([2, 4], abs=0.01)  # the fitted line is about y = 2x
    scored = pd.read_csv(io.StringIO(cli("predict last new.csv").out))
    assert len(scored.prediction.dropna()) == 3


def test_a_headerless_table_may_come_with_or_without_its_target(cli, customers):
    table = customers[["churn", "age", "plan"]]
    table.to_csv("train.csv", index=False, header=False)
    run("forest", data="train.csv", target=0, header=False)
    with_target = predict(cli, table, header=False).rows
    without_target = predict(cli, table.drop(columns="churn"), header=False).rows
    assert (with_target.prediction == without_target.prediction).all()
    assert (with_target.prediction == customers.churn).mean() > 0.97


def test_the_hr_model_accepts_department_as_a_name_for_its_sales_column(cli):
    run("hr_forest", "best", n_folds=2, n_trees=10)
    hr = pd.read_csv(FOLDER / "hr.csv").rename(columns={"sales": "Department"})
    rows = predict(cli, hr).rows
    assert (rows.prediction == hr.left).mean() > 0.99


def test_the_boston_model_predicts_its_known_value(cli):
    run("boston_regression")
    rows = predict(cli, pd.read_csv(FOLDER / "boston.csv")).rows
    first_test_row = 173  # in the article's split; the article prints 28.55 for it
    assert rows.prediction[first_test_row] == pytest.approx(28.55, abs=0.005)


def test_a_run_without_a_saved_model_is_refused(cli):
    run("boston_regression", save_model=False)
    assert cli("predict last", FOLDER / "boston.csv").is_refusal("no saved model")


def test_a_saved_forest_still_splits_between_very_close_values(cli):
    neighbours = [1700000001, 1700000002]  # float32 cannot tell them apart
    pd.DataFrame({"x": neighbours * 20, "y": [0, 1] * 20}).to_csv("t.csv", index=False)
    run("forest", data="t.csv", target="y")
    rows = predict(cli, pd.DataFrame({"x": neighbours})).rows
    assert rows.prediction.tolist() == [0, 1]


MODEL_PATH = Path("runs/1/model.npz")


@pytest.fixture
def model_arrays(customers):
    """The arrays of a small forest, which is saved at MODEL_PATH."""
    run("forest", data="train.csv", target="churn", n_trees=2, max_depth=3, seed=0)
    with np.load(MODEL_PATH) as file:
        return dict(file)


def as_npz(arrays):
    output = io.BytesIO()
    np.savez(output, **arrays)
    return output.getvalue()


def with_one_byte_changed(arrays, random):
    name = random.choice(list(arrays))
    changed = arrays[name].copy()
    its_bytes = changed.reshape(-1).view(np.uint8)
    new_byte = random.integers(256)
    position = random.integers(len(its_bytes))
    its_bytes[position] = new_byte
    return arrays | {name: changed}


def test_a_changed_byte_gives_an_error_or_a_working_model_never_a_crash(model_arrays):
    random = np.random.default_rng(0)
    n_refused = 0
    for _ in range(400):
        content = as_npz(with_one_byte_changed(model_arrays, random))
        try:
            saved = SavedModel.from_bytes(content)
        except InputError:
            n_refused += 1
            continue
        X = random.uniform(0, 3, size=(50, 3))  # columns for age, plan and spend
        with np.errstate(all="ignore"):
            assert saved.model.predict(X).shape == (50, 2)
    assert n_refused > 150


def test_predict_refuses_a_damaged_model(cli, model_arrays):
    looping_nodes = model_arrays["nodes"].copy()
    looping_nodes["link"][0] = 0  # the root becomes its own child
    header = model_arrays["header"].tobytes()
    newer_header = header.replace(b'"format": 2', b'"format": 3')
    damaged = {
        "cut short": MODEL_PATH.read_bytes()[:500],
        "empty": b"",
        "looping": as_npz(model_arrays | {"nodes": looping_nodes}),
        "pickled": as_npz(model_arrays | {"nodes": np.array([print])}),
        "newer": as_npz(model_arrays | {"header": np.frombuffer(newer_header, np.uint8)}),
    }
    for content in damaged.values():
        MODEL_PATH.write_bytes(content)
        assert cli("predict 1 train.csv").is_refusal("cannot load run 1's model.npz")
