"""A user's estimator as we fit it, to compare with scikit-learn's own fit on the same rows."""

import numpy as np
import pandas as pd

from experiments.models.estimators import EstimatorLearner
from experiments.tables.columns import Column
from experiments.tables.dataset import Dataset

TRAIN = np.arange(150)
TEST = np.arange(150, 240)
PLANS = ["a", "b", "c"]


def made_up(labels=None, has_plan=False, is_weighted=False, x_name="x"):
    """240 rows whose target follows both columns. Without `labels`, the target is a number."""
    random = np.random.default_rng(0)
    x = random.normal(size=240)
    plan = random.integers(len(PLANS), size=240)
    y = x + (plan == 1) + random.normal(size=240) / 2
    weights = np.where(y > 0.5, 5.0, 1.0) if is_weighted else None
    if labels:
        y = pd.qcut(y, len(labels), labels=False)
    columns = [Column(x_name), Column("plan", categories=PLANS if has_plan else None)]
    X = np.column_stack([x, plan])
    return Dataset("made up", columns, X, "y", y, labels, weights=weights)


def frame_of(data):
    frame = pd.DataFrame(data.X, columns=data.names)
    if data.columns[1].categories:
        frame["plan"] = pd.Categorical.from_codes(frame.plan.astype(int), PLANS)
    return frame


def our_fit(estimator, data, rows=TRAIN):
    return EstimatorLearner(estimator).fit(data, rows, seed=0)


def our_outputs(estimator, data):
    return our_fit(estimator, data).predict(data.X[TEST])


def direct_outputs(estimator, data, y=None, X=None, **fit_keywords):
    """The test rows' probabilities or estimates. By default, `y` is the codes and `X` a frame."""
    X = frame_of(data) if X is None else X
    y = data.y if y is None else y
    estimator.fit(X.iloc[TRAIN], y[TRAIN], **fit_keywords)
    if data.labels:
        return estimator.predict_proba(X.iloc[TEST])
    return estimator.predict(X.iloc[TEST]).reshape(-1, 1)
