"""A Dataset's rows in the form that a scikit-learn estimator takes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.models.nested_estimators import steps_of
from experiments.models.one_hot import expanded_widths, learn_expansion, one_hot
from experiments.tables.dataset import Dataset

MOST_NATIVE_CATEGORIES = 255  # scikit-learn's boosting takes no more

Encode = Callable[[np.ndarray], Any]


class Encoding(NamedTuple):
    encode: Encode
    owners: np.ndarray  # for each encoded column, the feature that it comes from


def learn_encoding(estimator: Any, data: Dataset, rows: np.ndarray) -> Encoding:
    """The encoding that suits this estimator, learnt from the training `rows` alone."""
    steps = list(steps_of(estimator))
    first_step = steps[0]
    if _takes_categories(first_step):
        return _learn_frame(data, rows, most_categories=MOST_NATIVE_CATEGORIES)
    if _is_encoder(first_step):
        return _learn_frame(data, rows, most_categories=None)
    return _learn_one_hot(data, rows, steps)


def _takes_categories(step: Any) -> bool:
    is_our_forest = type(step).__module__ == "mlcore.estimators.forests"
    return "categorical_features" in step.get_params() or is_our_forest


def _is_encoder(step: Any) -> bool:
    from sklearn.compose import ColumnTransformer

    return isinstance(step, ColumnTransformer) or type(step).__name__.endswith("Encoder")


def _takes_missing_values(steps: list[Any]) -> bool:
    from sklearn.utils import get_tags

    if any("Imputer" in type(step).__name__ for step in steps):
        return True
    return all(get_tags(step).input_tags.allow_nan for step in steps)


def _learn_one_hot(data: Dataset, rows: np.ndarray, steps: list[Any]) -> Encoding:
    """An encoding with a column for each number, and for each category in the training rows."""
    expansion = learn_expansion(data, rows)
    owners = np.repeat(np.arange(len(data.columns)), expanded_widths(data.columns))
    is_number_feature = np.array(data.n_categories) == 0
    is_number = is_number_feature[owners]
    is_seen = expansion.fills > 0  # a category's fill is its share of the training rows
    kept = np.flatnonzero(is_seen | is_number)
    keeps_missing = _takes_missing_values(steps)

    def encode(X: np.ndarray) -> np.ndarray:
        expanded = one_hot(data.columns, X) if keeps_missing else expansion.apply(X)
        return expanded[:, kept]

    return Encoding(encode, owners[kept])


def _learn_frame(data: Dataset, rows: np.ndarray, most_categories: int | None) -> Encoding:
    """An encoding as a DataFrame that keeps the training rows' commonest categories.

    Any other category becomes a missing value.
    """
    kept_codes = {}
    for feature in np.flatnonzero(data.n_categories):
        commonest_first = pd.Series(data.X[rows, feature]).value_counts().index
        kept_codes[feature] = np.sort(commonest_first[:most_categories])

    def encode(X: np.ndarray) -> pd.DataFrame:
        frame = pd.DataFrame(X, columns=data.names)
        for feature, codes in kept_codes.items():
            categories = np.array(data.columns[feature].categories, object)
            kept_categories = categories[codes.astype(int)]
            new_codes = pd.Index(codes).get_indexer(X[:, feature])
            frame.isetitem(feature, pd.Categorical.from_codes(new_codes, kept_categories))
        return frame

    return Encoding(encode, owners=np.arange(len(data.columns)))


def learn_ordinal_codes(data: Dataset, rows: np.ndarray) -> Encode:
    """A function that numbers the training rows' categories from 0; others become missing."""
    seen_codes = {}
    for feature in np.flatnonzero(data.n_categories):
        seen_codes[feature] = np.unique(data.X[rows, feature])

    def encode(X: np.ndarray) -> np.ndarray:
        encoded = X.copy()
        for feature, codes in seen_codes.items():
            values = X[:, feature]
            is_seen = np.isin(values, codes)
            encoded[:, feature] = np.where(is_seen, codes.searchsorted(values), np.nan)
        return encoded

    return encode
