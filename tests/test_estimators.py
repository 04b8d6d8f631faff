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
    RandomForestClassifier(10),
    RandomForestRegressor(10),
    LinearRegression(),
    GradientDescentRegressor(),
    Ridge(),
    LogisticRegression(),
]


def beyond_a_bootstrap(estimator):
    """As with scikit-learn's own forests. test_weights.py checks that the two agree on average."""
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    reason = "a draw from weighted rows is not the same draw as from repeated rows in another order"
    return dict.fromkeys(names, reason) if hasattr(estimator, "bootstrap") else {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=beyond_a_bootstrap)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
@pytest.mark.parametrize("check", beyond_a_bootstrap(ESTIMATORS[0]))
def test_without_a_bootstrap_the_forests_pass_those_too(kind, check):
    getattr(estimator_checks, check)(kind.__name__, kind(10, bootstrap=False))


@pytest.fixture
def frame():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_columns_are_matched_by_name(estimator, frame):
    model = clone(estimator).fit(frame, frame.a > 0 if is_classifier(estimator) else frame.a)
    assert (model.predict(frame[["c", "a", "b"]]) == model.predict(frame)).all()
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["a", "b"]])


def test_grid_search_over_a_pipeline(frame):
    pipeline = Pipeline(
        [("scale", StandardScaler()), ("forest", RandomForestClassifier(20, random_state=0))]
    )
    search = GridSearchCV(pipeline, {"forest__max_depth": np.array([1, 8])}).fit(
        frame, frame.a * frame.b > 0
    )
    assert search.best_params_ == {"forest__max_depth": 8} and search.best_score_ > 0.85


def test_a_frame_that_does_not_fit_is_named_for_what_is_wrong(frame):
    model = RandomForestRegressor(3, n_jobs=None).fit(frame.assign(town="x"), frame.a)
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(ValueError, match="unseen at fit time"),
    ):
        model.predict(frame.assign(id=1, town="x"))
    with pytest.raises(ValueError, match="'day' holds dates"):
        model.fit(frame.assign(day=pd.Timestamp(0)), frame.a)


@pytest.mark.parametrize("kind", [RandomForestRegressor, GradientDescentRegressor])
def test_no_random_state_follows_numpys_seed(kind, frame):
    def fit(seed):
        np.random.seed(seed)
        return kind().fit(frame, frame.a * frame.b).predict(frame).tolist()

    assert fit(1) == fit(1) != fit(2)


@pytest.mark.parametrize("kind", [RandomForestClassifier, LogisticRegression])
@pytest.mark.parametrize(
    ("labels", "dtype"),
    [
        ([2**60 + 1, 2**60], "Int64"),
        ([True, False], "boolean"),
        ([7, 3], "category"),
        ([7, 3], pd.CategoricalDtype(pd.array([7, 5, 3], "UInt8"))),
        (["b", "a"], "string"),
        ([pd.Interval(1, 2), pd.Interval(0, 1)], "category"),
    ],
)
def test_labels_come_back_in_their_own_type(kind, labels, dtype):
    X, y = [[0], [1]] * 10, pd.Series(labels * 10, dtype=dtype)
    for given in (y, y.array, y.to_frame()):
        model = kind().fit(X, given)
        assert [(type(v), v) for v in model.predict(X[:2]).tolist()] == [
            (type(v), v) for v in labels
        ]
        assert model.classes_.tolist() == sorted(labels)
    with pytest.raises(ValueError, match="missing value"):
        kind().fit(X, y.mask(y.index == 3))


def test_numpys_booleans_are_booleans(frame):
    model = RandomForestClassifier(20, balanced=np.True_, oob_score=np.True_).fit(
        frame, frame.a > 0
    )
    assert model.oob_score_ > 0.9


def test_negative_jobs_count_back_from_all_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(8), raising=False)
    assert [thread_count(n) for n in (-1, -2, -99, 3)] == [8, 7, 1, 3]
    assert RandomForestRegressor(3, n_jobs=-2).fit([[0], [1]], [5, 5]).predict([[0]]) == 5


def test_a_background_fit_outlives_the_main_thread(spawn):
    script = """
import threading
from mlcore import RandomForestClassifier
def fit():
    threading.main_thread().join()
    print(RandomForestClassifier(n_jobs=2).fit([[0], [1]] * 20, [3, 4] * 20).predict([[1]] * 999).sum())
threading.Thread(target=fit).start()
"""
    assert finish(spawn("-c", script)) == (0, "3996\n", "")
