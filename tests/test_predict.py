"""Saved models and the predict command."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import run

from experiments.articles.data import FOLDER
from experiments.models.saved import SavedModel
from mlcore import InputError

NUMBERS = ("prediction", "probability_no", "probability_yes")


def exactly(text):
    return text if text.isalpha() else float(text)


@pytest.fixture
def customers():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"age": random.uniform(18, 80, 300), "plan": random.choice(["007", "basic", "plus"], 300)}
    )
    frame["churn"] = np.where((frame.age > 50) ^ (frame.plan == "007"), "yes", "no")
    frame["spend"] = frame.age + 20 * (frame.plan == "plus")
    frame.loc[::30, "age"] = np.nan
    frame.to_csv("train.csv", index=False)
    return frame


def predict(cli, frame, **options):
    frame.to_csv("new.csv", index=False, **options)
    done = cli("predict last new.csv")
    assert done.status == 0, done.err
    return pd.read_csv(
        io.StringIO(done.out), dtype={"plan": str}, converters=dict.fromkeys(NUMBERS, exactly)
    ), done.err


@pytest.mark.parametrize(
    ("name", "target"), [("forest", "churn"), ("forest", "spend"), ("linear_regression", "spend")]
)
def test_a_loaded_model_predicts_the_same_bits(cli, customers, monkeypatch, name, target):
    saved, to_bytes = [], SavedModel.to_bytes
    monkeypatch.setattr(
        SavedModel, "to_bytes", lambda model: saved.append(model) or to_bytes(model)
    )
    run(
        name,
        data="train.csv",
        target=target,
        drop=[{"churn": "spend", "spend": "churn"}[target]],
        seed=0,
    )
    expected = saved[0].model.predict(
        np.column_stack([customers.age, pd.Categorical(customers.plan).codes])
    )

    batch, _ = predict(
        cli, customers[["plan", "age"]].rename(columns={"age": "AGE"}), sep=";", decimal=","
    )
    assert (batch.iloc[:, -expected.shape[1] :].to_numpy() == expected).all() and (
        batch.plan == customers.plan
    ).all()
    assert (
        (batch.prediction == customers.churn).mean() > 0.97
        if target == "churn"
        else batch.prediction.corr(customers.spend) > 0.95
    )
    row = customers.index[customers.plan == "007"][1]
    alone, _ = predict(cli, customers.loc[[row]])
    assert alone.iloc[0, -1] == batch.iloc[row, -1]


def test_unseen_categories_formulas_and_absent_columns(cli, customers):
    run("forest", data="train.csv", target="churn", drop="spend")
    scored, warnings = predict(cli, pd.DataFrame({"age": [-3, None], "plan": ["=1+1", "gold"]}))
    assert (
        "=1+1, gold" in warnings
        and scored.plan.tolist() == ["'=1+1", "gold"]
        and scored.age[0] == -3
    )
    assert list(scored.columns[2:]) == ["prediction", "probability_no", "probability_yes"]
    assert cli("predict last new.csv -o new.csv").is_refusal("overwrite")
    assert cli("predict last new.csv -o out.csv").status == 0 and len(pd.read_csv("out.csv")) == 2
    Path("new.csv").write_text("age,tier\n1,a\n")
    assert cli("predict last new.csv").is_refusal("plan", "age, tier")
    Path("new.csv").write_text("age,plan\nold,a\n")
    assert cli("predict last new.csv").is_refusal("line 2", "'old'")


def test_a_headerless_table_with_or_without_its_target(cli, customers):
    customers[["churn", "age", "plan"]].to_csv("train.csv", index=False, header=False)
    run("forest", data="train.csv", target=0, header=False)
    full, short = (
        predict(cli, customers[c], header=False)[0]
        for c in (["churn", "age", "plan"], ["age", "plan"])
    )
    assert (full.prediction == short.prediction).all() and (
        full.prediction == customers.churn
    ).mean() > 0.97


def test_the_articles_models(cli):
    run("hr_forest", "best", n_folds=2, n_trees=10)
    hr = pd.read_csv(FOLDER / "hr.csv").rename(columns={"sales": "Department"})
    assert (predict(cli, hr)[0].prediction == hr.left).mean() > 0.99
    run("boston_regression")
    assert predict(cli, pd.read_csv(FOLDER / "boston.csv"))[0].prediction[173] == pytest.approx(
        28.55, abs=0.005
    )
    run("boston_regression", save_model=False)
    assert cli("predict last new.csv").is_refusal("no saved model")


def test_thresholds_keep_every_bit_in_a_saved_model(cli):
    pd.DataFrame({"x": [1700000001, 1700000002] * 20, "y": [0, 1] * 20}).to_csv(
        "t.csv", index=False
    )
    run("forest", data="t.csv", target="y")
    assert predict(cli, pd.DataFrame({"x": [1700000001, 1700000002]}))[0].prediction.tolist() == [
        0,
        1,
    ]


def test_a_damaged_model_gives_an_error_never_a_crash(cli, customers):
    run("forest", data="train.csv", target="churn", n_trees=2, max_depth=3, seed=0)
    path = Path("runs/1/model.npz")
    content, random = path.read_bytes(), np.random.default_rng(0)
    with np.load(path) as file:
        arrays = dict(file)

    def resaved(**changed):
        output = io.BytesIO()
        np.savez(output, **{**arrays, **changed})
        return output.getvalue()

    n_refused = 0
    for _ in range(400):  # one byte of one array changed, inside a sound zip file
        name = random.choice(list(arrays))
        array = arrays[name].copy()
        raw = array.reshape(-1).view(np.uint8)
        raw[random.integers(len(raw))] = random.integers(256)
        try:
            model = SavedModel.from_bytes(resaved(**{name: array}))
        except InputError:
            n_refused += 1
        else:
            with np.errstate(all="ignore"):
                assert model.model.predict(random.uniform(0, 3, (50, 3))).shape == (50, 2)
    assert n_refused > 150

    looping = arrays["nodes"].copy()
    looping["link"][0] = 0
    newer = np.frombuffer(
        arrays["header"].tobytes().replace(b'"format": 2', b'"format": 3'), np.uint8
    )
    for damaged in (
        content[:500],
        b"",
        resaved(nodes=looping),
        resaved(nodes=np.array([print])),
        resaved(header=newer),
    ):
        path.write_bytes(damaged)
        assert cli("predict 1 train.csv").is_refusal("cannot load run 1's model.npz")
