"""A DataFrame's text and categorical columns, as the codes that a forest takes.

A code is a position among the column's categories. A missing value's code is NaN.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from mlcore.errors import InputError

MOST_UNSEEN_SHOWN = 5  # a warning lists at most this many values that training never saw
# Numbers held as text get a warning only if the column has more distinct ones than this.
FEW_NUMBERS = 10
_DATE_AND_TIME_KINDS = "Mm"  # NumPy's letters for datetime64 and timedelta64
# The `stacklevel` that makes a warning point at the user's own call of `predict` or `fit`.
_STACK_LEVEL_IN_PREDICT = 6
_STACK_LEVEL_IN_FIT = 7


def refuse_dates(name: object, column: pd.Series) -> None:
    if column.dtype.kind in _DATE_AND_TIME_KINDS:
        raise InputError(f"column {name!r} holds dates or times; turn them into numbers first")


def holds_categories(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
        return True
    return pd.api.types.infer_dtype(column) == "string"


def find_categories(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """A training column's categories, sorted as text, and each row's code."""
    positions, distinct = column.array.factorize()  # each row's position in `distinct`
    values = np.asarray(distinct, object)
    by_text = sorted(range(len(values)), key=lambda position: str(values[position]))
    order = np.array(by_text, int)
    categories = values[order]  # not an Index, which skops cannot save
    codes_of_values = order.argsort()  # where each of `values` went in `categories`
    # A missing value's position is -1, which picks the NaN at the end.
    code_at_position = np.append(codes_of_values, np.nan)
    return categories, code_at_position[positions]


def warn_of_numbers_as_text(column: pd.Series, categories: np.ndarray) -> None:
    """Warn if a text column holds many distinct numbers and nothing else.

    We read such text as categories, whereas scikit-learn would parse it as numbers.
    """
    is_declared_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if is_declared_categorical or len(categories) <= FEW_NUMBERS:
        return
    try:
        categories.astype(float)
    except ValueError:
        return
    warnings.warn(
        f"column {column.name!r} holds numbers as text, so they are read as categories with no "
        "order; use astype(float) for numbers, or astype('category') to confirm categories",
        stacklevel=_STACK_LEVEL_IN_FIT,
    )


def codes_among(categories: np.ndarray, column: pd.Series) -> np.ndarray:
    """Each new row's code. A value that training never saw counts as missing, with a warning."""
    codes = pd.Index(categories, dtype=object).get_indexer(column)
    has_no_code = codes < 0
    is_unseen = has_no_code & column.notna()
    unseen = column[is_unseen].unique()
    if len(unseen) > 0:
        shown = list(unseen[:MOST_UNSEEN_SHOWN])
        message = f"column {column.name!r}: {shown} not seen in training, so read as missing"
        warnings.warn(message, stacklevel=_STACK_LEVEL_IN_PREDICT)
    return np.where(has_no_code, np.nan, codes)


def with_codes(X: pd.DataFrame, codes: dict[int, np.ndarray]) -> np.ndarray:
    """X as a matrix of floats. `codes` maps a column's position to the codes that replace it."""
    matrix = np.empty(X.shape)
    for position, column in codes.items():
        matrix[:, position] = column
    others = [position for position in range(X.shape[1]) if position not in codes]
    if others:
        matrix[:, others] = check_array(X.iloc[:, others], dtype=float, ensure_all_finite=False)
    return matrix
