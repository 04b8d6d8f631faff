"""Effects against Shapley's definition, and as users meet them."""

from pathlib import Path

import naive_tree
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

from experiments import load_model
from experiments.analysis import pushes
from mlcore import (
    GradientDescentRegressor,
    InputError,
    LinearRegression,
    LogisticRegression,
    RandomForestClassifier,
    RandomForestRegressor,
    Ridge,
)
from mlcore.forest.effects import forest_effects
from mlcore.forest.fitting import Training
from mlcore.forest.model import check_forest
from mlcore.forest.params import ForestParams
from mlcore.tree.ranks import rank_table

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    RANDOM.normal(size=(400, 3)), index=range(100, 500), columns=["up", "down", "noise"]
)
NUMBERS = 3 * FRAME.up - 2 * FRAME.down + RANDOM.normal(size=400)


@pytest.mark.parametrize("players", [[0, 1, 2, 3, 4], [0, 1, 2, 3, 3], [0, 1, 0, 0, 0], [0] * 5])
@pytest.mark.parametrize(("n_classes", "depth"), [(0, None), (0, 1), (0, 3), (2, None), (3, 4)])
def test_effects_are_the_shapley_values_by_brute_force(n_classes, depth, players):
    random, players = np.random.default_rng(n_classes), np.array(players)
    X = np.column_stack([random.integers(6, size=60), random.normal(size=(60, 4))])
    X[random.random(X.shape) < 0.1] = np.nan
    y = random.integers(n_classes or 99, size=60)
    params, labels = (
        ForestParams(n_trees=2, max_depth=depth, min_size=2),
        list(range(n_classes)) or None,
    )
    forest = Training(rank_table(X, [6, 0, 0, 0, 0]), y, labels, params, 0).fit()
    columns = np.arange(4) % (n_classes or 1)
    for row, column, base, effects in zip(
        X[:4], columns, *forest_effects(forest, X[:4], columns, players), strict=True
    ):

        def worth(known, row=row, column=column):
            return (
                naive_tree.expected_outputs(
                    forest, row, np.flatnonzero(np.isin(players, [*known]))
                )[column]
                / 2
            )

        assert base == pytest.approx(worth([]), rel=1e-12)
        assert effects == pytest.approx(
            naive_tree.shapley_values(worth, players.max() + 1), abs=1e-11
        )


@pytest.mark.parametrize("n_classes", [1, 2, 4])
@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(10),
        RandomForestClassifier(10, class_weight="balanced", voting="hard"),
        RandomForestClassifier(3, min_size=999),
        RandomForestRegressor(10),
        LogisticRegression(1e-3),
        LinearRegression(),
        GradientDescentRegressor(),
    ],
    ids=repr,
)
def test_base_and_effects_add_up_to_the_prediction(model, n_classes):
    y = (
        np.digitize(NUMBERS, [2, 3, 5][: n_classes - 1])
        if n_classes > 1 or "Forest" in repr(model)
        else NUMBERS > 0
    )
    np.random.seed(0)
    model, rows = clone(model).fit(FRAME, y), FRAME * np.geomspace(1e-3, 1e3, 400)[:, None]
    explained, expected = model.explain(rows), model.predict(rows)
    if is_classifier(model):
        p = model.predict_proba(rows)
        expected = p[:, 1] if p.shape[1] == 2 else p.max(axis=1)
    assert (
        list(explained) == ["base", "effect_up", "effect_down", "effect_noise"]
        and explained.index[0] == 100
    )
    assert explained.sum(axis=1).tolist() == pytest.approx(expected, abs=1e-10)


def test_a_deep_tree_with_many_features_adds_up_on_any_threads():
    X, y = np.eye(150), 1.1 ** np.arange(150)
    one, two = (RandomForestRegressor(2, n_jobs=n, random_state=0).fit(X, y) for n in (1, 2))
    assert one.explain(X).sum(axis=1).tolist() == pytest.approx(one.predict(X), abs=1e-6)
    assert one.explain(X).equals(two.explain(X))


def test_a_linear_models_effects_are_shapley_values_against_the_training_rows():
    weights = RANDOM.exponential(size=400)
    model = Ridge().fit(X := FRAME.to_numpy(), NUMBERS, weights)

    def worth(known):
        return np.average(
            model.predict(np.where(np.isin(range(3), [*known]), X[0], X)), weights=weights
        )

    assert model.explain(X[:1]).iloc[0].tolist() == pytest.approx(
        [worth([]), *naive_tree.shapley_values(worth, 3)]
    )


def test_a_logistic_models_effects_keep_the_proportions_of_the_log_odds():
    model = LogisticRegression().fit(FRAME, NUMBERS > 0)
    ratios = model.explain(FRAME).to_numpy()[:, 1:] / (
        (FRAME - FRAME.mean()).to_numpy() * model.coef_
    )
    assert ratios.min() > 0 and ratios.max() <= 0.25 and np.ptp(ratios, axis=1).max() < 1e-9


@pytest.fixture
def table():
    random = np.random.default_rng(1)
    frame = FRAME.assign(
        town=random.choice(["Ayr", "Bath", "Cork", None], 400), up=FRAME.up.mask(FRAME.noise > 1)
    )
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=400), "D")
    frame["number"] = NUMBERS + 4 * (frame.town == "Cork")
    frame["two"], frame["three"] = (
        np.where(frame.number > 1, "yes", "no"),
        np.digitize(frame.number, [0, 3]),
    )
    frame.to_csv("table.csv", index=False)
    return frame


KEYS = "data=table.csv features=[up,down,noise,town] dates=day n_folds=2 seed=1 pictures=False"


@pytest.mark.parametrize("experiment", ["forest", "linear_model"])
@pytest.mark.parametrize(
    ("target", "explained"),
    [
        ("number", "prediction"),
        ("two", "probability_yes"),
        ("two positive=no", "probability_no"),
        ("three", None),
    ],
)
def test_predict_explains_by_the_tables_own_columns(cli, table, experiment, target, explained):
    assert cli(f"{experiment} with {KEYS} target={target}").status == 0
    assert cli("predict 1 table.csv --explain -o out.csv").status == 0
    out = pd.read_csv("out.csv")
    effects = out.loc[:, "base":]
    assert list(effects) == [
        "base",
        *(f"effect_{name}" for name in ("up", "down", "noise", "town", "day")),
    ]
    expected = out[explained] if explained else out.filter(like="probability").max(axis=1)
    assert effects.sum(axis=1).tolist() == pytest.approx(expected.tolist(), abs=1e-10)
    if explained:
        sign = -1 if explained.endswith("no") else 1
        assert (
            sign * out.effect_up.corr(out.up) > 0.7 and sign * out.effect_down.corr(out.down) < -0.7
        )
        assert (sign * out.effect_town).groupby(out.town).mean().idxmax() == "Cork"
    assert load_model(1).explain(table).to_numpy() == pytest.approx(effects.to_numpy())
    assert cli("predict 1 table.csv --explain --json").json[7]["effect_town"] == pytest.approx(
        out.effect_town[7]
    )


def test_the_report_draws_which_way_each_column_pushes(cli, table, monkeypatch):
    cli(f"forest with {KEYS} target=two n_trees=20")
    drawn, draw = [], pushes.effects_picture
    monkeypatch.setattr(
        pushes, "effects_picture", lambda *given: drawn.extend(given) or draw(*given)
    )
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert cli("report -F ../runs -o report.html").err == ""
    assert "Chart of effects in run 1" in Path("report.html").read_text()
    down = next(push for push in drawn[0] if push.name == "down")
    assert (
        np.corrcoef(down.values, down.effects)[0, 1] < -0.7 and drawn[1] == "the probability of yes"
    )
    Path("../table.csv").unlink()
    assert (
        "effects are not drawn: there is no file table.csv"
        in cli("report -F ../runs -o report.html").err
    )


def test_progress_goes_up_to_the_whole():
    forest, shares = (
        Training(rank_table(FRAME), NUMBERS.to_numpy(), None, ForestParams(n_trees=2), 0).fit(),
        [],
    )
    forest_effects(forest, FRAME, np.zeros(400, int), progress=shares.append)
    assert shares == sorted(shares) and shares[-1] == 1


def test_a_forest_whose_branches_meet_is_refused():
    forest = Training(
        rank_table(FRAME), NUMBERS.to_numpy(), None, ForestParams(n_trees=1, max_depth=2), 0
    ).fit()
    forest.nodes["link"][1] = forest.nodes["link"][2]
    with pytest.raises(InputError, match="branches"):
        check_forest(forest)
