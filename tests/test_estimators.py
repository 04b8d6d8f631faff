"""The estimators keep to scikit-learn's conventions."""

import warnings

import numpy as np
import pandas as pd
import pytest
from conftest import finish
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from mlcore import (
    GradientDescentRegressor,
    LinearRegression,
    LogisticRegression,
    RandomForestClassifier,
    RandomForestRegressor,
    Ridge,
)
from mlcore.threads import thread_count

ESTIMATORS = [
    RandomForestClassifier(n_trees=10),
    RandomForestRegressor(n_trees=10),
    LinearRegression(),
    GradientDescentRegressor(),
    Ridge(),
    LogisticRegression(),
]

# A forest with a bootstrap fails these checks, as scikit-learn's own forests do.
# test_weighted_fits.py checks that weighted and repeated rows agree on average.
WEIGHT_EQUIVALENCE_CHECKS = [
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
]
# Two labels, and a pandas type to hold them.
TYPED_LABELS = [
    ([2**60 + 1, 2**60], "Int64"),  # as floats, these two would be equal
    ([True, False], "boolean"),
    ([7, 3], "category"),
    ([7, 3], pd.CategoricalDtype(pd.array([7, 5, 3], "UInt8"))),
    (["b", "a"], "string"),
    ([pd.Interval(1, 2), pd.Interval(0, 1)], "category"),
]
FIT_IN_BACKGROUND = """
import threading

from mlcore import RandomForestClassifier

def fit():
    threading.main_thread().join()
    model = RandomForestClassifier(n_jobs=2).fit([[0], [1]] * 20, [3, 4] * 20)
    print(model.predict([[1]] * 999).sum())

threading.Thread(target=fit).start()
"""


def expected_failures(estimator):
    if not hasattr(estimator, "bootstrap"):
        return {}
    reason = "the bootstrap draws different samples from weighted rows and from repeated rows"
    return dict.fromkeys(WEIGHT_EQUIVALENCE_CHECKS, reason)


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
@pytest.mark.parametrize("check_name", WEIGHT_EQUIVALENCE_CHECKS)
def test_without_a_bootstrap_weights_equal_repeated_rows(kind, check_name):
    check = getattr(estimator_checks, check_name)
    check(kind.__name__, kind(n_trees=10, bootstrap=False))


@pytest.fixture
def frame():
    values = np.random.default_rng(0).normal(size=(300, 3))
    return pd.DataFrame(values, columns=["a", "b", "c"])


def fitted_to_column_a(estimator, frame):
    y = frame.a > 0 if is_classifier(estimator) else frame.a
    return clone(estimator).fit(frame, y)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_columns_are_matched_by_name(estimator, frame):
    model = fitted_to_column_a(estimator, frame)
    reordered = frame[["c", "a", "b"]]
    assert model.predict(reordered).tolist() == model.predict(frame).tolist()


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_missing_column_is_refused(estimator, frame):
    model = fitted_to_column_a(estimator, frame)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["a", "b"]])


def test_grid_search_over_a_pipeline(frame):
    forest = RandomForestClassifier(n_trees=20, random_state=0)
    pipeline = Pipeline([("scale", StandardScaler()), ("forest", forest)])
    search = GridSearchCV(pipeline, {"forest__max_depth": np.array([1, 8])})
    have_same_sign = frame.a * frame.b > 0  # a tree of depth 1 cannot learn this
    search.fit(frame, have_same_sign)
    assert search.best_params_ == {"forest__max_depth": 8}
    assert search.best_score_ > 0.85


def test_an_extra_column_is_refused_without_a_warning_about_categories(frame):
    with_category = frame.assign(town="x")
    model = RandomForestRegressor(n_trees=3, n_jobs=None).fit(with_category, frame.a)
    with_extra_column = frame.assign(id=1, town="x")
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(ValueError, match="unseen at fit time"),
    ):
        model.predict(with_extra_column)


def test_a_column_of_dates_is_refused_by_name(frame):
    with_dates = frame.assign(day=pd.Timestamp(0))
    with pytest.raises(ValueError, match="'day' holds dates"):
        RandomForestRegressor(n_trees=3).fit(with_dates, frame.a)


@pytest.mark.parametrize("kind", [RandomForestRegressor, GradientDescentRegressor])
def test_without_a_random_state_a_fit_follows_numpys_seed(kind, frame):
    def predictions(seed):
        np.random.seed(seed)
        model = kind().fit(frame, frame.a * frame.b)
        return model.predict(frame).tolist()

    first = predictions(seed=1)
    assert predictions(seed=1) == first
    assert predictions(seed=2) != first


@pytest.mark.parametrize("kind", [RandomForestClassifier, LogisticRegression])
@pytest.mark.parametrize(("labels", "dtype"), TYPED_LABELS)
def test_labels_come_back_in_their_own_type(kind, labels, dtype):
    X = [[0], [1]] * 10
    series = pd.Series(labels * 10, dtype=dtype)
    for y in (series, series.array, series.to_frame()):
        model = kind().fit(X, y)
        predicted = model.predict([[0], [1]]).tolist()
        assert predicted == labels
        assert [type(label) for label in predicted] == [type(label) for label in labels]
        assert model.classes_.tolist() == sorted(labels)


@pytest.mark.parametrize("kind", [RandomForestClassifier, LogisticRegression])
@pytest.mark.parametrize(("labels", "dtype"), TYPED_LABELS)
def test_a_missing_label_is_refused(kind, labels, dtype):
    X = [[0], [1]] * 10
    y = pd.Series(labels * 10, dtype=dtype)
    with_a_gap = y.mask(y.index == 3)
    with pytest.raises(ValueError, match="missing value"):
        kind().fit(X, with_a_gap)


def test_a_boolean_parameter_takes_numpys_true(frame):
    model = RandomForestClassifier(n_trees=20, balanced=np.True_, oob_score=np.True_)
    model.fit(frame, frame.a > 0)
    assert model.oob_score_ > 0.9


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(8), raising=False)


@pytest.mark.parametrize(("n_jobs", "n_threads"), [(-1, 8), (-2, 7), (-99, 1), (3, 3)])
def test_negative_jobs_count_back_from_all_cores(eight_cores, n_jobs, n_threads):
    assert thread_count(n_jobs) == n_threads


# "4,2" is OpenMP's form for nested threads. A limit in that form is ignored.
@pytest.mark.parametrize(("limit", "n_threads"), [("3", 3), ("99", 8), ("4,2", 8)])
def test_omp_num_threads_may_lower_the_number_of_cores(eight_cores, monkeypatch, limit, n_threads):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert thread_count(n_jobs=-1) == n_threads


def test_no_more_than_four_threads_per_core_are_started(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    assert thread_count(n_jobs=1000) == 8


def test_a_forest_takes_negative_jobs(eight_cores):
    model = RandomForestRegressor(n_trees=3, n_jobs=-2).fit([[0], [1]], [5, 5])
    assert model.predict([[0]]) == 5


def test_a_background_fit_outlives_the_main_thread(spawn):
    done = finish(spawn("-c", FIT_IN_BACKGROUND))
    assert done.status == 0
    assert done.out == f"{999 * 4}\n"  # the label 4, for each of 999 rows
    assert done.err == ""
