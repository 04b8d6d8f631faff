"""Effects, which are each feature's Shapley value for a prediction.

They are checked against Shapley's definition, and then in `explain`, `predict` and the report.
"""

from functools import partial
from pathlib import Path

import naive_tree
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

from experiments import load_model
from experiments.views.report import column_charts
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

N_ROWS = 400
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    RANDOM.normal(size=(N_ROWS, 3)), index=range(100, 500), columns=["up", "down", "noise"]
)
NUMBERS = 3 * FRAME.up - 2 * FRAME.down + RANDOM.normal(size=N_ROWS)
WEIGHTS = RANDOM.exponential(size=N_ROWS)


def small_forest_with_gaps(n_classes, depth):
    """A forest of two trees, and the X that it was fitted on. `n_classes=0` means regression.

    X has one categorical and four numeric features, with some values missing.
    """
    random = np.random.default_rng(n_classes)
    categories = random.integers(6, size=60)
    X = np.column_stack([categories, random.normal(size=(60, 4))])
    X[random.random(X.shape) < 0.1] = np.nan
    n_target_values = n_classes if n_classes > 0 else 99  # a regression target has many values
    y = random.integers(n_target_values, size=60)
    labels = list(range(n_classes)) if n_classes > 0 else None
    params = ForestParams(n_trees=2, max_depth=depth, min_size=2)
    table = rank_table(X, n_categories=[6, 0, 0, 0, 0])
    return Training(table, y, labels, params, seed=0).fit(), X


def expected_output(forest, row, column, players, known_players):
    """The forest's mean output in `column` when only the features of `known_players` are known.

    A player is a group of features that share one effect. `players` gives each feature's player.
    """
    known_features = np.flatnonzero(np.isin(players, list(known_players)))
    sums = naive_tree.expected_outputs(forest, row, known_features)
    return sums[column] / forest.n_trees


# `players` gives each feature's player. Features with the same player share one effect.
@pytest.mark.parametrize("players", [[0, 1, 2, 3, 4], [0, 1, 2, 3, 3], [0, 1, 0, 0, 0], [0] * 5])
@pytest.mark.parametrize(("n_classes", "depth"), [(0, None), (0, 1), (0, 3), (2, None), (3, 4)])
def test_effects_are_the_shapley_values_by_brute_force(n_classes, depth, players):
    forest, X = small_forest_with_gaps(n_classes, depth)
    rows = X[:4]
    columns = np.arange(len(rows)) % forest.n_columns  # which output to explain, for each row
    bases, effects = forest_effects(forest, rows, columns, np.array(players))
    for row, column, base, row_effects in zip(rows, columns, bases, effects, strict=True):
        output_given_known = partial(expected_output, forest, row, column, players)
        expected = naive_tree.shapley_values(output_given_known, n_players=max(players) + 1)
        assert base == pytest.approx(output_given_known([]), rel=1e-12)
        assert row_effects == pytest.approx(expected, abs=1e-11)


def explained_output(model, rows):
    """What the base and the effects should add up to, for each row."""
    if not is_classifier(model):
        return model.predict(rows)
    probabilities = model.predict_proba(rows)
    if probabilities.shape[1] == 2:
        return probabilities[:, 1]
    return probabilities.max(axis=1)


@pytest.mark.parametrize(
    "class_edges", [[], [2], [2, 3, 5]], ids=["one class", "two classes", "four classes"]
)
@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(n_trees=10),
        RandomForestClassifier(n_trees=10, class_weight="balanced", voting="hard"),
        RandomForestClassifier(n_trees=3, min_size=999),  # its trees never split
        RandomForestRegressor(n_trees=10),
        LogisticRegression(l2=1e-3),
        LinearRegression(),
        GradientDescentRegressor(),
    ],
    ids=repr,
)
def test_base_and_effects_add_up_to_the_prediction(model, class_edges):
    y = np.digitize(NUMBERS, class_edges)
    is_forest = isinstance(model, RandomForestClassifier | RandomForestRegressor)
    has_one_class = len(class_edges) == 0
    if has_one_class and not is_forest:
        y = NUMBERS > 0  # two classes instead, as the one-class case is only for the forests
    np.random.seed(0)
    model = clone(model).fit(FRAME, y)

    scales = np.geomspace(1e-3, 1e3, N_ROWS)
    rows = FRAME * scales[:, None]
    explained = model.explain(rows)
    assert list(explained) == ["base", "effect_up", "effect_down", "effect_noise"]
    assert explained.index[0] == 100  # FRAME's own index is kept
    assert explained.sum(axis=1).tolist() == pytest.approx(explained_output(model, rows), abs=1e-10)


def test_a_deep_tree_with_many_features_adds_up_with_one_thread_or_two():
    X = np.eye(150)  # a split can take off only one row, so the trees grow deep
    y = 1.1 ** np.arange(150)
    on_one_thread = RandomForestRegressor(n_trees=2, n_jobs=1, random_state=0).fit(X, y)
    on_two_threads = RandomForestRegressor(n_trees=2, n_jobs=2, random_state=0).fit(X, y)
    explained = on_one_thread.explain(X)
    assert explained.sum(axis=1).tolist() == pytest.approx(on_one_thread.predict(X), abs=1e-6)
    assert explained.equals(on_two_threads.explain(X))


def test_a_linear_models_effects_are_shapley_values_against_the_training_rows():
    X = FRAME.to_numpy()
    model = Ridge().fit(X, NUMBERS, WEIGHTS)

    def worth(known):
        """The mean prediction, once the `known` features are set to the first row's values."""
        is_known = np.isin(range(3), list(known))
        rows = np.where(is_known, X[0], X)
        return np.average(model.predict(rows), weights=WEIGHTS)

    base, *effects = model.explain(X[:1]).iloc[0]
    assert base == pytest.approx(worth([]))
    assert effects == pytest.approx(naive_tree.shapley_values(worth, n_players=3))


def test_a_logistic_models_effects_keep_the_proportions_of_the_log_odds():
    model = LogisticRegression().fit(FRAME, NUMBERS > 0)
    effects = model.explain(FRAME).drop(columns="base").to_numpy()
    centred = (FRAME - FRAME.mean()).to_numpy()
    effects_on_log_odds = centred * model.coef_
    ratios = effects / effects_on_log_odds
    assert ratios.min() > 0
    assert ratios.max() <= 0.25  # the logistic curve's steepest slope
    spread_within_rows = np.ptp(ratios, axis=1)
    assert spread_within_rows.max() < 1e-9


@pytest.fixture
def table():
    """FRAME with gaps, a town and a date, saved as table.csv.

    It has three targets: `number` is numeric, `two` has two classes, and `three` has three.
    """
    random = np.random.default_rng(1)
    frame = FRAME.copy()
    frame["up"] = FRAME.up.mask(FRAME.noise > 1)
    frame["town"] = random.choice(["Ayr", "Bath", "Cork", None], N_ROWS)
    days_later = pd.to_timedelta(random.integers(900, size=N_ROWS), "D")
    frame["day"] = pd.Timestamp("2020-01-01") + days_later
    frame["number"] = NUMBERS + np.where(frame.town == "Cork", 4, 0)
    frame["two"] = np.where(frame.number > 1, "yes", "no")
    frame["three"] = np.digitize(frame.number, [0, 3])
    frame.to_csv("table.csv", index=False)
    return frame


KEYS = "data=table.csv features=[up,down,noise,town] dates=day n_folds=2 seed=1 pictures=False"
HEADINGS = ["base", "effect_up", "effect_down", "effect_noise", "effect_town", "effect_day"]

for_each_experiment = pytest.mark.parametrize("experiment", ["forest", "linear_model"])


def run_and_explain(cli, experiment, extra_keys):
    """Run the experiment as run 1, and return that run's `predict --explain` for the table."""
    assert cli(f"{experiment} with {KEYS} {extra_keys}").status == 0
    assert cli("predict 1 table.csv --explain -o out.csv").status == 0
    out = pd.read_csv("out.csv")
    from_base_onwards = out.loc[:, "base":]
    assert list(from_base_onwards) == HEADINGS
    return out


def assert_effects_add_up(out, expected):
    totals = out[HEADINGS].sum(axis=1)
    assert totals.tolist() == pytest.approx(expected.tolist(), abs=1e-10)


def assert_python_and_json_give_the_same(cli, table, out):
    from_python = load_model(1).explain(table)
    assert from_python.to_numpy() == pytest.approx(out[HEADINGS].to_numpy())
    from_json = cli("predict 1 table.csv --explain --json").json
    any_row = 7
    assert from_json[any_row]["effect_town"] == pytest.approx(out.effect_town[any_row])


@for_each_experiment
@pytest.mark.parametrize(
    ("extra_keys", "explained_column", "sign"),
    [
        ("target=number", "prediction", 1),
        ("target=two", "probability_yes", 1),
        ("target=two positive=no", "probability_no", -1),  # each effect points the other way
    ],
)
def test_predict_explains_by_the_tables_own_columns(
    cli, table, experiment, extra_keys, explained_column, sign
):
    out = run_and_explain(cli, experiment, extra_keys)
    assert_effects_add_up(out, out[explained_column])
    assert sign * out.effect_up.corr(out.up) > 0.7
    assert sign * out.effect_down.corr(out.down) < -0.7
    effect_by_town = sign * out.groupby("town").effect_town.mean()
    assert effect_by_town.idxmax() == "Cork"
    assert_python_and_json_give_the_same(cli, table, out)


@for_each_experiment
def test_predict_explains_the_likeliest_of_three_classes(cli, table, experiment):
    out = run_and_explain(cli, experiment, "target=three")
    assert_effects_add_up(out, out.filter(like="probability").max(axis=1))
    assert_python_and_json_give_the_same(cli, table, out)


def test_the_report_draws_which_way_each_column_pushes(cli, table, monkeypatch):
    cli(f"forest with {KEYS} target=two n_trees=20")
    calls = []
    draw = column_charts.effects_picture

    def note_and_draw(*arguments):
        calls.append(arguments)
        return draw(*arguments)

    monkeypatch.setattr(column_charts, "effects_picture", note_and_draw)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert cli("report -F ../runs -o report.html").err == ""
    assert "Chart of effects in run 1" in Path("report.html").read_text()

    by_column, subject = calls[0]
    (down,) = [column for column in by_column if column.name == "down"]
    assert np.corrcoef(down.values, down.effects)[0, 1] < -0.7
    assert subject == "the probability of “two = yes”"


def test_the_report_says_why_it_draws_no_effects(cli, table):
    cli(f"forest with {KEYS} target=two n_trees=2")
    Path("table.csv").unlink()
    assert "effects are not drawn: there is no file table.csv" in cli("report").err


def regression_forest(**params):
    y = NUMBERS.to_numpy()
    training = Training(rank_table(FRAME), y, labels=None, params=ForestParams(**params), seed=0)
    return training.fit()


def test_progress_rises_to_one():
    forest = regression_forest(n_trees=2)
    shares = []
    forest_effects(forest, FRAME, columns=np.zeros(N_ROWS, int), progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_forest_whose_branches_meet_is_refused():
    forest = regression_forest(n_trees=1, max_depth=2)
    links = forest.nodes["link"]
    links[1] = links[2]  # the root's two children now have the same children
    with pytest.raises(InputError, match="branches"):
        check_forest(forest)
