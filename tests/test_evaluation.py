"""Cross-validation's config keys do what they say, and nothing is learned from a test row."""

import numpy as np
import pandas as pd
import pytest
from conftest import read_json
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.tree import DecisionTreeRegressor
from table_runs import forest, run_estimator, run_on

from experiments.evaluation.folds import evaluate
from experiments.evaluation.options import CrossValidation
from experiments.evaluation.scoring import Scoring
from experiments.evaluation.splits import make_splits
from experiments.models.encoding import learn_ordinal_codes
from experiments.models.linear import LinearLearner, LinearOptions
from experiments.tables.columns import Column
from experiments.tables.dataset import Dataset
from mlcore import InputError
from mlcore.splits import hold_out, k_fold

N_ROWS = 200


@pytest.fixture
def frame():
    values = np.random.default_rng(0).normal(size=(N_ROWS, 2))
    errors = np.random.default_rng(1).normal(size=N_ROWS)
    frame = pd.DataFrame(values, columns=["signal", "noise"])
    return frame.assign(y=3 * frame.signal + errors)


@pytest.fixture
def two_classes(frame):
    return frame.assign(y=np.where(frame.y > 3, "yes", "no"))


def small_forest(frame, **keys):
    return forest(frame, n_trees=10, **keys)


def as_dataset(frame, groups=None, times=None):
    columns = [Column("signal"), Column("noise")]
    X = frame[["signal", "noise"]].to_numpy()
    y = frame.y.to_numpy()
    return Dataset(source="made", columns=columns, X=X, target="y", y=y, groups=groups, times=times)


@pytest.mark.parametrize("stratify", [True, False])
def test_only_stratified_folds_each_get_a_row_of_a_rare_class(frame, stratify):
    with_ten_rare_rows = frame.assign(y=frame.index < 10)
    small_forest(with_ten_rare_rows, n_folds=10, stratify=stratify)
    recalls = read_json("runs/1/metrics.json")["fold.recall"]["values"]
    # A fold with no rare row has no recall to log.
    is_defined_in_every_fold = len(recalls) == 10
    assert is_defined_in_every_fold == stratify


@pytest.mark.parametrize(
    ("holdout", "groups", "n_splits"),
    [
        pytest.param(None, None, 20, id="folds"),
        pytest.param(0.3, None, 4, id="hold-out"),
        pytest.param(None, np.arange(N_ROWS) // 2, 20, id="folds of groups"),
        pytest.param(0.3, np.arange(N_ROWS) // 2, 4, id="hold-out of groups"),
    ],
)
def test_every_repeat_draws_splits_of_its_own(frame, holdout, groups, n_splits):
    options = CrossValidation(n_folds=5, holdout=holdout, repeats=4)
    splits = make_splits(as_dataset(frame, groups), options, seed=0)
    different_test_sets = {frozenset(split.test) for split in splits}
    assert len(splits) == n_splits
    assert len(different_test_sets) == n_splits


def test_a_split_by_time_tests_only_groups_that_are_not_in_training(frame):
    times = np.arange(N_ROWS)
    groups = times // 30  # rows 90 to 119 are one group, which straddles the cut at row 100
    data = as_dataset(frame, groups, times)
    (split,) = make_splits(data, CrossValidation(holdout=0.5), seed=0)
    assert split.train.tolist() == list(range(100))
    assert split.test.tolist() == list(range(120, N_ROWS))


def test_every_fold_of_every_repeat_fits_with_a_seed_of_its_own(frame):
    seeds = []

    class Spy(DecisionTreeRegressor):
        def fit(self, X, y):
            seeds.append(self.random_state)
            return super().fit(X, y)

    frame.to_csv("t.csv", index=False)
    run_estimator(Spy(), n_folds=2, repeats=3, baselines=[])
    assert len(seeds) == 6  # two folds, three times
    assert len(set(seeds)) == 6


def test_by_default_the_second_class_is_positive_and_accuracy_is_the_result(two_classes):
    info = small_forest(two_classes).info
    assert info == small_forest(two_classes, positive="yes").info
    assert info["result_name"] == "accuracy"
    assert "permutation_importances" not in info


def assert_are_about_opposite_classes(about_yes, about_no):
    assert about_no["recall"] == about_yes["specificity"]
    assert about_no["specificity"] == about_yes["recall"]
    assert about_no["recall"] > about_yes["recall"]  # "no" is the commoner class


def test_positive_chooses_the_class_that_scores_are_about(two_classes):
    yes = small_forest(two_classes, positive="yes").info
    no = small_forest(two_classes, positive="No").info  # the case need not match
    assert yes["positive_class"] == "yes"
    assert no["positive_class"] == "no"
    assert_are_about_opposite_classes(yes["scores"], no["scores"])
    assert_are_about_opposite_classes(yes["oob"]["scores"], no["oob"]["scores"])


def test_an_unknown_positive_class_is_refused(two_classes):
    with pytest.raises(InputError, match="positive class"):
        small_forest(two_classes, positive="maybe")


def test_a_positive_class_is_refused_in_regression(two_classes):
    numeric_target = "noise"
    with pytest.raises(InputError, match="two classes"):
        small_forest(two_classes, positive=1, target=numeric_target)


@pytest.mark.parametrize("metric", ["r2", "mse"])
def test_a_useful_column_has_a_positive_permutation_importance(frame, metric):
    done = small_forest(frame, metric=metric, permutation_importance=True)
    importances = done.info["permutation_importances"]
    assert importances["signal"] > 1
    assert importances["signal"] > 10 * abs(importances["noise"])


def test_missing_values_are_filled_from_the_training_rows_alone(frame):
    frame.loc[::7, "signal"] = np.nan
    # The splits that `linear_regression` makes with the seed 0.
    rest, test = hold_out(np.arange(N_ROWS), share=1 / 3, seed="0/test")
    _, valid = hold_out(rest, share=1 / 4, seed="0/valid")

    before = run_on(frame, "linear_regression", method="lstsq").info
    frame.loc[[*test, *valid], "signal"] += 1000
    after = run_on(frame, "linear_regression", method="lstsq").info
    assert after["coefficients"] == before["coefficients"]
    assert after["scores"] != before["scores"]


def test_a_category_outside_the_training_rows_gets_no_ordinal_code():
    towns = Column("town", categories=["Ayr", "Bath", "Cork"])
    X = np.array([[0.0], [1.0], [2.0]])
    data = Dataset(source="made", columns=[towns], X=X, target="y", y=np.zeros(3))
    encode = learn_ordinal_codes(data, rows=np.array([0, 2]))  # Ayr and Cork
    np.testing.assert_array_equal(encode(X), [[0], [np.nan], [1]])


@pytest.mark.parametrize("method", ["lstsq", "batch"])
def test_a_linear_model_cross_validates_as_in_scikit_learn(frame, method):
    learner = LinearLearner(LinearOptions(method, epochs=500, valid_size=0))
    data = as_dataset(frame)
    splits = k_fold(N_ROWS, n_folds=4, seed=0)
    evaluation = evaluate(data, learner, splits, seeds=range(4), scoring=Scoring.of(data))

    scores = cross_val_score(LinearRegression(), data.X, data.y, cv=splits)
    predicted = cross_val_predict(LinearRegression(), data.X, data.y, cv=splits)
    assert evaluation.by_fold("r2") == pytest.approx(scores)
    assert evaluation.predictions.predicted == pytest.approx(predicted[evaluation.rows])
