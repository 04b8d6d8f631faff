"""A user's estimator as we fit it, to compare with scikit-learn's own fit on the same rows."""

import numpy as np
import pandas as pd

from experiments.models.estimators import EstimatorLearner
from experiments.tables.columns import Column
from experiments.tables.dataset import Dataset

N_ROWS = 240
TRAIN = np.arange(150)
TEST = np.arange(150, N_ROWS)
PLANS = ["a", "b", "c"]


def made_up_dataset(labels=None, plan_is_categorical=False, is_weighted=False, x_name="x"):
    """A Dataset whose target depends on both of its columns, `x` and `plan`.

    Without `labels`, the target is a number. Unless `plan_is_categorical`, the column `plan` holds
    its categories' codes as plain numbers.
    """
    random = np.random.default_rng(0)
    x = random.normal(size=N_ROWS)
    plan = random.integers(len(PLANS), size=N_ROWS)
    noise = random.normal(size=N_ROWS) / 2
    y = x + (plan == 1) + noise
    weights = np.where(y > 0.5, 5.0, 1.0) if is_weighted else None
    if labels:
        y = pd.qcut(y, len(labels), labels=False)  # the codes of classes of equal sizes
    columns = [Column(x_name), Column("plan", categories=PLANS if plan_is_categorical else None)]
    X = np.column_stack([x, plan])
    return Dataset("made up", columns, X, "y", y, labels, weights=weights)


def frame_of(data):
    frame = pd.DataFrame(data.X, columns=data.names)
    plan_column = data.columns[1]
    if plan_column.categories:
        frame["plan"] = pd.Categorical.from_codes(frame.plan.astype(int), PLANS)
    return frame


def our_fit(estimator, data, rows=TRAIN):
    return EstimatorLearner(estimator).fit(data, rows, seed=0)


def our_outputs(estimator, data):
    return our_fit(estimator, data).predict(data.X[TEST])


def direct_outputs(estimator, data, y=None, X=None, **fit_keywords):
    """The test rows' probabilities or estimates, from a fit by scikit-learn alone.

    `y` and `X`, if given, take the place of the target and the features of `data`.
    """
    X = frame_of(data) if X is None else X
    y = data.y if y is None else y
    estimator.fit(X.iloc[TRAIN], y[TRAIN], **fit_keywords)
    if data.labels:
        return estimator.predict_proba(X.iloc[TEST])
    return estimator.predict(X.iloc[TEST]).reshape(-1, 1)
