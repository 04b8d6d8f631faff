"""A Dataset's rows in the form that a scikit-learn estimator takes.

A "reader" is an estimator that gets the encoded rows unchanged, such as a pipeline's first
step or a member of a voting ensemble.
A reader is "native" if it takes a DataFrame's categories and missing values as they are.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.models import estimator_inputs as inputs
from experiments.models.encoders import Encoder, FrameEncoder, OneHotEncoder, expanding_step
from experiments.models.nested_estimators import is_search
from experiments.models.one_hot import expanded_widths, learn_expansion
from experiments.tables.dataset import Dataset
from mlcore.errors import InputError

MOST_NATIVE_CATEGORIES = 255  # scikit-learn's boosting takes no more
_N_SAMPLE_ROWS = 200  # few enough that trying a transformer on them costs little
# LightGBM or XGBoost refuses these characters in a column's name: [ ] { } < , : "
_REFUSED_IN_NAMES = re.compile(r'[][{}<,:"]')

Encode = Callable[[np.ndarray], Any]


class Encoding(NamedTuple):
    encode: Encoder
    owners: np.ndarray  # for each encoded column, the feature that it comes from


def learn_encoding(estimator: Any, data: Dataset, rows: np.ndarray) -> Encoding:
    """The encoding that suits this estimator, learnt from the training `rows` alone.

    If only some members of an ensemble take a DataFrame, `estimator` is changed in place: each
    other member gains a one-hot step.
    """
    sample = _sample(data, rows)
    readers = inputs.innermost_readers(estimator)
    native = [reader for reader in readers if inputs.takes_categories(reader)]
    column_encoders = [reader for reader in readers if inputs.encodes_columns(reader, sample)]
    needs_frame = bool(column_encoders) or any(map(inputs.lists_its_categories, native))
    if not needs_frame and not _is_all_native(estimator):
        return _learn_one_hot(estimator, data, rows, sample)

    has_categories_or_nan = any(data.n_categories) or np.isnan(data.X).any()
    if has_categories_or_nan:
        _expand_for_other_members(estimator, [*native, *column_encoders], data, rows, sample)
    # The columns keep their exact names if the user's parameters may refer to them.
    may_list_columns = any("categorical_features" in model.get_params() for model in native)
    needs_exact_names = bool(column_encoders) or may_list_columns
    names = data.names if needs_exact_names else _plain_names(data.names)
    most_categories = MOST_NATIVE_CATEGORIES if native else None
    return _learn_frame(data, rows, names, most_categories)


def _is_all_native(estimator: Any) -> bool:
    """Whether every reader is native, in the estimator and in each candidate its search tries."""
    variants = [estimator, *inputs.candidates_in(estimator)]
    readers = [reader for variant in variants for reader in inputs.innermost_readers(variant)]
    if any(map(inputs.has_passthrough, variants)):  # stacking with `passthrough` needs numbers
        return False
    return all(map(inputs.takes_categories, readers))


def _sample(data: Dataset, rows: np.ndarray) -> inputs.Sample:
    spacing = max(1, len(rows) // _N_SAMPLE_ROWS)
    few_rows = rows[::spacing]
    X = data.X[few_rows]
    encoding = _learn_frame(data, few_rows, data.names, most_categories=None)
    return inputs.Sample(X, encoding.encode(X), data.y[few_rows])


def _plain_names(names: list[str]) -> list[str]:
    """The names without refused characters. A changed name gains its position, to tell it apart."""
    plain_names = []
    for position, name in enumerate(names):
        plain = _REFUSED_IN_NAMES.sub("_", name)
        plain_names.append(name if plain == name else f"{plain}_{position}")
    return plain_names


def _expand_for_other_members(
    estimator: Any, frame_readers: list[Any], data: Dataset, rows: np.ndarray, sample: inputs.Sample
) -> None:
    """Put a one-hot step before each member of the estimator that cannot read the DataFrame.

    `frame_readers` are the readers that can.
    """
    from sklearn.pipeline import make_pipeline

    for key, member in inputs.readers_in(estimator).items():
        readers = inputs.innermost_readers(member)
        others = [reader for reader in readers if reader not in frame_readers]
        if not others:
            continue
        if is_search(estimator):  # a new step would rename the parameters in the search's grid
            raise InputError(
                f"one member of the ensemble needs a DataFrame, but {type(others[0]).__name__} "
                "does not take its categories or missing values; put a ColumnTransformer before it"
            )
        if len(others) < len(readers):  # the member holds readers of both kinds
            _expand_for_other_members(member, frame_readers, data, rows, sample)
            continue
        encoding = _learn_one_hot(member, data, rows, sample)
        expander = expanding_step(encoding.encode)
        estimator.set_params(**{key: make_pipeline(expander, member)})


def _learn_one_hot(
    estimator: Any, data: Dataset, rows: np.ndarray, sample: inputs.Sample
) -> Encoding:
    """An encoding with a column for each numeric feature and each category in `rows`."""
    expansion = learn_expansion(data, rows)
    owners = np.repeat(np.arange(len(data.columns)), expanded_widths(data.columns))
    is_number_feature = np.array(data.n_categories) == 0
    is_number = is_number_feature[owners]
    training_means = expansion.fills
    is_seen = training_means > 0  # a category's column is all 0 if no training row has it
    kept = np.flatnonzero(is_seen | is_number)
    keeps_missing = False
    if np.isnan(data.X).any():
        expanded = expansion.apply(sample.X)
        keeps_missing = inputs.takes_missing_values(estimator, expanded[:, kept], sample.y)
    fills = None if keeps_missing else expansion.fills.tolist()
    return Encoding(OneHotEncoder(data.columns, fills, kept.tolist()), owners[kept])


def _learn_frame(
    data: Dataset, rows: np.ndarray, names: list[str], most_categories: int | None
) -> Encoding:
    """An encoding as a DataFrame that keeps the training rows' commonest categories.

    Any other category becomes a missing value.
    """
    kept_codes: list[list[int] | None] = [None] * len(data.columns)
    for feature in np.flatnonzero(data.n_categories):
        codes = pd.Series(data.X[rows, feature])
        commonest_first = codes.value_counts().index
        commonest = commonest_first[:most_categories]  # all of them, if there is no limit
        kept_codes[feature] = sorted(int(code) for code in commonest)
    encoder = FrameEncoder(data.columns, list(names), kept_codes)
    return Encoding(encoder, owners=np.arange(len(data.columns)))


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
