"""The forest's behaviour, and the inputs that other libraries got wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.datasets import make_classification, make_friedman1

from mlcore import InputError, RandomForestClassifier, RandomForestRegressor
from mlcore.forest.fitting import Training
from mlcore.forest.joining import Joined
from mlcore.forest.params import ForestParams
from mlcore.forest.predicting import predict_forest
from mlcore.tree.layout import OUTPUT
from mlcore.tree.ranks import rank_of, rank_table


@pytest.fixture(scope="module")
def noisy():
    return make_classification(2000, 8, n_informative=4, weights=[0.85], flip_y=0.1, random_state=0)


def classifier(**keys):
    return RandomForestClassifier(**{"n_trees": 20, "random_state": 0, **keys})


@pytest.mark.parametrize(
    "pair",
    [
        (0, 5e-8),
        (1700000001, 1700000002),
        (1.0, np.nextafter(1.0, 2)),
        (1e308, 1.7e308),
        (-1.7e308, 1.7e308),
        (0, 5e-324),
    ],
)
def test_close_and_huge_values_are_separated(pair):
    X, y = np.array(pair * 20, float)[:, None], np.array([0, 1] * 20)
    forest = Training(rank_table(X), y, [0, 1], ForestParams(n_trees=3), seed=0).fit()
    assert np.isfinite(forest.nodes["threshold"]).all()
    assert predict_forest(forest, X[:2]).tolist() == [[1, 0], [0, 1]]


def test_features_are_drawn_until_one_can_split():
    X, y = np.zeros((40, 3)), np.arange(40) % 2
    X[:, 1] = y
    for table in (X, np.hstack([X, np.ones((40, 7))])):
        assert classifier(split_type="log2").fit(table, y).predict_proba(table[:2]).tolist() == [
            [1, 0],
            [0, 1],
        ]


@pytest.mark.parametrize(("low", "high"), [(0, 1e-9), (1e9, 1e9 + 1), (0, 1e-200), (1e200, 3e200)])
def test_regression_splits_at_any_scale_or_offset(low, high):
    X, y = np.tile(np.arange(4.0), 10)[:, None], np.tile([low, low, high, high], 10)
    model = RandomForestRegressor(n_trees=1, max_depth=1, random_state=0).fit(X, y)
    assert model.predict(X[:4]).tolist() == [low, low, high, high]


@pytest.mark.parametrize("min_size", [1, 100])
def test_a_heavier_class_is_predicted_more(noisy, min_size):
    X, y = noisy
    shares = [
        classifier(class_weight={1: weight}, min_size=min_size)
        .fit(X[:1000], y[:1000])
        .predict(X[1000:])
        .mean()
        for weight in (1, 100)
    ]
    assert shares[1] > shares[0]


def test_weights_as_list_mapping_or_balanced_agree():
    X, y = np.random.default_rng(0).normal(size=(200, 3)), np.array(["a"] * 160 + ["b"] * 40)
    a, b, c = (
        classifier(class_weight=w, min_size=9).fit(X, y).predict_proba(X)
        for w in ([1, 4], {"b": 4}, "balanced")
    )
    assert (a == b).all() and (a == c).all()


@pytest.mark.parametrize("weights", [[1], {"c": 2}, [0, 0], [-1, 1], "heavy"])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="class_weight"):
        classifier(class_weight=weights).fit([[0], [1]], ["a", "b"])


def test_a_class_absent_from_training_keeps_its_column():
    X, y = np.arange(30.0)[:, None], np.arange(30) // 10
    params = ForestParams(n_trees=3, balanced=True, class_weight="balanced")
    forest = Training(rank_table(X), y, [0, 1, 2], params, 0, rows=np.flatnonzero(y != 1)).fit()
    assert predict_forest(forest, X[[0, 29]]).tolist() == [[1, 0, 0], [0, 0, 1]]


def test_a_shared_ranking_leaks_nothing(noisy):
    X, y = noisy
    rows, params = np.arange(0, len(y), 2), ForestParams(n_trees=5)
    shared = Training(rank_table(X), y, [0, 1], params, 0, rows).fit()
    alone = Training(rank_table(X[rows]), y[rows], [0, 1], params, 0).fit()
    assert shared.nodes.tobytes() == alone.nodes.tobytes()


def test_rows_never_out_of_bag_are_left_out_and_counted(noisy):
    X, y = noisy
    training = Training(rank_table(X), y, [0, 1], ForestParams(n_trees=1), seed=0)
    drawn = training.draw(0, training.workspace())
    model = classifier(n_trees=1, oob_score=True).fit(X, y)
    assert model.oob_rows_left_out_ == len(drawn)
    assert model.oob_score_ == model.score(np.delete(X, drawn, axis=0), np.delete(y, drawn))


def test_threads_change_no_bit_and_a_seed_does(noisy):
    X, y = noisy
    for kind in (RandomForestClassifier, RandomForestRegressor):
        one, three, other = (
            kind(20, n_jobs=jobs, random_state=seed).fit(X, y)
            for jobs, seed in [(1, 0), (3, 0), (1, 1)]
        )
        assert (
            one.predict(X + 0.3).tobytes()
            == three.predict(X + 0.3).tobytes()
            != other.predict(X + 0.3).tobytes()
        )
        assert one.feature_importances_.tobytes() == three.feature_importances_.tobytes()


def test_a_tree_depends_on_its_index_not_on_the_forest_size(noisy):
    X, y = noisy
    small, large = (
        Training(rank_table(X), y, [0, 1], ForestParams(n_trees=n), 0).fit() for n in (2, 9)
    )
    assert small.tree(1)[0].tobytes() == large.tree(1)[0].tobytes()


@pytest.mark.parametrize(
    ("balanced", "share", "expected"), [(False, 0.01, 1), (True, 0.01, 2), (True, 1, 6)]
)
def test_sample_sizes(balanced, share, expected):
    y = np.array([0] * 7 + [1] * 3)
    params = ForestParams(sample_size=share, balanced=balanced)
    training = Training(rank_table(np.arange(10)[:, None]), y, [0, 1], params, seed=0)
    work = training.workspace()
    training.draw(0, work)
    assert work.counts.sum() == expected
    assert not balanced or work.counts[y == 0].sum() == work.counts[y == 1].sum()


def test_hard_voting_counts_whole_votes(noisy):
    votes = (
        classifier(n_trees=4, voting="hard", min_size=200).fit(*noisy).predict_proba(noisy[0]) * 4
    )
    assert set(votes.ravel()) == {0, 1, 2, 3, 4}


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float16, np.float32, bool])
def test_any_numeric_type(dtype):
    X = np.random.default_rng(0).integers(2, size=(80, 2))
    y = np.where(X[:, 0] != X[:, 1], "odd", "even")
    assert (classifier().fit(np.asfortranarray(X, dtype), y).predict(X.astype(dtype)) == y).all()


def test_missing_values_go_the_way_that_was_learned():
    x = np.tile([0, 1, np.nan], 30)[:, None]
    for labels in ([0, 1, 0], [0, 1, 1], [0, 0, 1]):
        assert classifier(max_depth=1).fit(x, labels * 30).predict(x[:3]).tolist() == labels


def test_one_split_groups_many_categories():
    codes = np.arange(1200) % 40
    frame = pd.DataFrame({"town": [f"town {code:02}" for code in codes]})
    model = classifier(max_depth=1).fit(frame, codes % 2)
    assert model.score(frame, codes % 2) == 1
    assert (model.predict_proba(frame[7:8]) == model.predict_proba(frame)[7]).all()
    with pytest.warns(UserWarning, match="Atlantis"):
        model.predict(pd.DataFrame({"town": ["Atlantis"]}))


def test_categories_leak_nothing_into_the_out_of_bag_score():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"code": random.integers(500, size=2000).astype(str)})
    assert classifier(oob_score=True).fit(frame, random.integers(2, size=2000)).oob_score_ < 0.55


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_scores_and_importances_are_level_with_scikit_learn(task, noisy):
    X, y = noisy if task == "Classifier" else make_friedman1(2000, random_state=0)
    ours = {"Classifier": RandomForestClassifier, "Regressor": RandomForestRegressor}[task](
        random_state=0
    )
    theirs = getattr(ensemble, f"RandomForest{task}")(max_features="sqrt", random_state=0)
    scores = [model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) for model in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1], abs=0.015)
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_, abs=0.03)


@pytest.mark.parametrize("n_values", [3, 1000, 5000])
def test_ranks_follow_the_values_however_many_are_distinct(n_values):
    column = np.append(
        np.random.default_rng(0).integers(n_values, size=6000) / 7, [0.0, -0.0, -1, np.nan]
    )
    expected = np.unique(column[:-1], return_inverse=True)[1] + 1
    assert rank_table(column[:, None]).words[:, 0].tolist() == [*expected, 0]


@pytest.mark.parametrize("n_rows", [200, 3000])
def test_packed_columns_keep_their_own_ranks(n_rows):
    random = np.random.default_rng(0)
    X = random.integers(random.choice([1, 2, 4, 128, 10**6], 70), size=(n_rows, 70))
    table = rank_table(X)
    assert table.words.shape[1] < 20
    for feature, column in enumerate(X.T):
        ranks = [rank_of(table, None, row, feature) for row in range(200)]
        assert ranks == (np.unique(column, return_inverse=True)[1][:200] + 1).tolist()


def test_trees_that_finish_in_any_order_are_joined_in_their_own():
    joined, reused = Joined(OUTPUT, 4), np.zeros(50, OUTPUT)
    for index, size in [(2, 50), (0, 1), (3, 2), (1, 9)]:
        reused["value"] = index
        joined.add(index, reused[:size])
    assert joined.records()["value"].tolist() == [0] + [1] * 9 + [2] * 50 + [3] * 2


def test_a_fit_on_a_plain_array_forgets_the_columns_of_the_fit_before(noisy):
    X, y = noisy
    model = classifier().fit(pd.DataFrame(X).add_prefix("x"), y).fit(X[:, :3], y)
    assert (model.n_features_in_, hasattr(model, "feature_names_in_")) == (3, False)
    with pytest.raises(ValueError, match="8 features"):
        model.predict(X)


def test_split_type_takes_a_count_or_a_share():
    wanted = {1: 1, 7: 7, 0.29: 29, 0.001: 1, "log2": 6}
    assert {
        given: ForestParams(split_type=given).features_a_split(100) for given in wanted
    } == wanted
    assert ForestParams(split_type=1.0).features_a_split(100) == 100
    with pytest.raises(InputError, match="more than the 3 features"):
        ForestParams(split_type=4).features_a_split(3)
