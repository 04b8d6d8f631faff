"""Which inputs a user's estimator accepts: column names, categories, missing values.

scikit-learn's tags are asked first, and then the estimator's parameters. No tag says what a
transformer makes of its input, so a copy of the transformer is tried on a few rows.

An estimator's "readers" are the estimators inside it that get its rows unchanged, such as a
pipeline's first step or an ensemble's members.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.models.nested_estimators import (
    grids_of,
    is_estimator,
    is_predictor,
    is_search,
    members_of,
    steps_of,
    tried_values,
    votes_or_stacks,
)


class Sample(NamedTuple):
    """A few training rows."""

    X: np.ndarray  # as in the Dataset
    frame: pd.DataFrame
    y: np.ndarray


def readers_in(estimator: Any) -> dict[str, Any]:
    """The estimators that get this one's rows unchanged, keyed by their names in `set_params`."""
    from sklearn import model_selection
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline):
        first_step = steps_of(estimator)[0]
        return {name: step for name, step in estimator.steps if step is first_step}
    # These wrappers pass a DataFrame on unchanged. They must be listed, since no tag sets them
    # apart from wrappers such as bagging, which turn it into an array.
    frame_wrappers = (
        CalibratedClassifierCV,
        OneVsRestClassifier,
        TransformedTargetRegressor,
        model_selection.FixedThresholdClassifier,
        model_selection.TunedThresholdClassifierCV,
    )
    is_a_wrapper = isinstance(estimator, frame_wrappers) or is_search(estimator)
    if not is_a_wrapper and not votes_or_stacks(estimator):
        return {}
    members = members_of(estimator)
    members.pop("final_estimator", None)  # it reads the other members' predictions
    return members


def innermost_readers(estimator: Any) -> list[Any]:
    """The innermost estimators that get the rows as they are given."""
    readers = readers_in(estimator).values()
    if not readers:
        return [estimator]
    return [inner for reader in readers for inner in innermost_readers(reader)]


def candidates_in(estimator: Any) -> list[Any]:
    """The variants that a search in this estimator tries, if its grid lists estimators.

    A search over a pipeline with the grid {"model": [SVC(), Ridge()]} gives two pipelines.
    """
    from sklearn.base import clone

    candidates = []
    for grids in grids_of(estimator):
        keys = estimator.estimator.get_params()
        for key, tried in tried_values(grids):
            if is_estimator(tried) and key in keys:
                candidate = clone(estimator.estimator).set_params(**{key: tried})
                candidates.append(candidate)
    for reader in readers_in(estimator).values():
        candidates += candidates_in(reader)
    return candidates


def has_passthrough(estimator: Any) -> bool:
    """Whether a stacking ensemble at any depth has `passthrough`, which needs rows of numbers."""
    if estimator.get_params(deep=False).get("passthrough"):
        return True
    return any(has_passthrough(reader) for reader in readers_in(estimator).values())


def takes_categories(model: Any) -> bool:
    """Whether a classifier or regressor takes a DataFrame's categories and missing values."""
    from sklearn.utils import get_tags
    from sklearn.utils.validation import has_fit_parameter

    if not is_predictor(model):
        return False
    # scikit-learn's boosting and LightGBM lack the `categorical` tag, so look for their parameters.
    if "categorical_features" in model.get_params():
        return True
    if has_fit_parameter(model, "categorical_feature"):
        return True
    tags = get_tags(model).input_tags
    # The `categorical` tag is not enough: CategoricalNB has it, but takes only integer codes.
    return tags.categorical and tags.allow_nan


def lists_its_categories(model: Any) -> bool:
    """Whether a model is told which of the table's columns are categories."""
    listed = model.get_params().get("categorical_features")
    is_automatic = isinstance(listed, str)  # the only valid string is "from_dtype"
    return listed is not None and not is_automatic


def encodes_columns(step: Any, sample: Sample) -> bool:
    """Whether the step is a transformer that picks columns by name or turns text into numbers."""
    from sklearn.compose import ColumnTransformer
    from sklearn.utils import get_tags

    if is_predictor(step):
        return False
    if isinstance(step, ColumnTransformer):
        return True
    if hasattr(step, "__sklearn_tags__") and get_tags(step).input_tags.categorical:
        return True
    if _trial_output(step, sample.frame, sample.y) is None:
        return False
    if _trial_output(step, np.nan_to_num(sample.X), sample.y) is None:
        return True  # it needs a DataFrame, since it fails on an array
    # A feature selector encodes nothing, though it may happen to drop every column of text.
    if hasattr(step, "get_support"):
        return False
    # Categories such as 1 and 2 pass for numbers, so try the step again with them renamed to words.
    worded = sample.frame.copy()
    categorical_names = worded.select_dtypes("category").columns
    if len(categorical_names) == 0:
        return False
    for name in categorical_names:
        worded[name] = worded[name].cat.rename_categories("category {}".format)
    return _trial_output(step, worded, sample.y) is not None


def takes_missing_values(estimator: Any, X: np.ndarray, y: np.ndarray) -> bool:
    """Whether every model in the estimator takes NaN, or comes after a step that fills it.

    X and y are a few encoded rows to try the steps on.
    """
    from sklearn.pipeline import Pipeline
    from sklearn.utils import get_tags

    if isinstance(estimator, Pipeline):
        steps = steps_of(estimator)
        if any(_imputes(step, X, y) for step in steps[:-1]):
            return True
        return all(takes_missing_values(step, X, y) for step in steps)
    readers = list(readers_in(estimator).values())
    if not readers:
        return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.allow_nan
    if estimator.get_params(deep=False).get("passthrough"):
        readers.append(estimator.final_estimator)  # with `passthrough`, it gets the rows too
    if is_search(estimator):
        readers += candidates_in(estimator)
    return all(is_predictor(reader) and takes_missing_values(reader, X, y) for reader in readers)


def _imputes(step: Any, X: np.ndarray, y: np.ndarray) -> bool:
    """Whether the step fills in missing values, as shown by a trial on rows that have some."""
    with_gaps = X.copy()
    columns = np.arange(with_gaps.shape[1])
    rows = columns % len(with_gaps)  # one gap in each column, along a diagonal that wraps around
    with_gaps[rows, columns] = np.nan
    output = _trial_output(step, with_gaps, y)
    return output is not None and not np.isnan(output).any()


def _trial_output(step: Any, X: Any, y: np.ndarray) -> np.ndarray | None:
    """The numbers that a copy of the transformer makes of X; None if it fails or leaves text."""
    from scipy import sparse
    from sklearn.base import clone

    try:
        with warnings.catch_warnings(action="ignore"):
            copy = clone(step)
            copy.fit(X.copy(), y)
            output = copy.transform(X.copy())
        if sparse.issparse(output):
            return output.data  # its stored entries, which include any NaN
        return np.asarray(output, float)
    except Exception:  # a user's transformer may raise anything
        return None
