"""What the estimators share: checking parameters, seeds and new rows."""

from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mlcore.arrays import Weights, as_weights
from mlcore.errors import InputError
from mlcore.params import Params
from mlcore.rules import BOOLEAN, NONE, SHARE, TEXT, Rule, check, is_whole
from mlcore.seeding import Seed

Group = TypeVar("Group", bound=Params)
RandomState = Seed | np.random.RandomState

# The models refuse NaN and infinity themselves, where they must.
_AS_FLOATS = {"dtype": np.float64, "ensure_all_finite": False, "accept_sparse": "csr"}
MOST_DENSE_CELLS = 2**28  # of a sparse X, which the models make dense: 2 GiB
_RULES = {
    "oob_score": BOOLEAN | Rule("a function that scores", callable),
    "valid_size": SHARE,
    "random_state": Rule(
        "a whole number", lambda v: is_whole(v) or isinstance(v, np.random.RandomState)
    )
    | TEXT
    | NONE,
}


class Estimator(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def explain(self, X: Any) -> pd.DataFrame:
        """Each row's `base` and `effect_COLUMN`, its Shapley values, which add up to its prediction.

        With two classes that is the second's probability; with more, the predicted one's.
        """
        rows = self._validate_new(X)
        columns = np.full(len(rows), int(len(classes := getattr(self, "classes_", ())) == 2))
        if len(classes) > 2:
            columns = self._outputs(rows).argmax(axis=1)
        names = getattr(
            self, "feature_names_in_", [f"x{position}" for position in range(rows.shape[1])]
        )
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(
            np.column_stack(self._effects(rows, columns)),
            index,
            ["base", *(f"effect_{n}" for n in names)],
        )

    def _given(self) -> dict[str, Any]:
        """The parameters, with NumPy's scalars as Python's."""
        given = {
            name: v.item() if isinstance(v, np.generic) else v for name, v in vars(self).items()
        }
        check(given, _RULES)
        return given | (
            {"n_jobs": 1} if given.get("n_jobs", 1) is None else {}
        )  # as in scikit-learn

    def _params(self, kind: type[Group]) -> Group:
        return kind.among(self._given())

    def _seed(self) -> Seed:
        state = (
            check_random_state(None) if self.random_state is None else self.random_state
        )  # np.random's own
        return int(state.randint(2**31 - 1)) if isinstance(state, np.random.RandomState) else state

    def _encode(self, X: Any) -> Any:
        return X

    def _validate_training(
        self, X: Any, y: Any, weights: Any
    ) -> tuple[np.ndarray, np.ndarray, Weights]:
        y, checks = (_plain_labels(y), {}) if is_classifier(self) else (y, {"y_numeric": True})
        is_plain = (
            _is_plain(X)
            and type(y) is np.ndarray
            and y.shape == (len(X),)
            and y.dtype.kind in "biu"
        )
        X, y = validate_data(self, X, y, skip_check_array=is_plain, **_AS_FLOATS, **checks)
        return _dense(X), y, as_weights(weights, len(y))

    def _validate_new(self, X: Any) -> np.ndarray:
        """Rows to predict, with their columns in the fitted order."""
        if (
            _is_plain(X)
            and X.shape[1] == getattr(self, "n_features_in_", 0)
            and not hasattr(self, "feature_names_in_")
        ):
            return X
        check_is_fitted(self)
        names = list(getattr(self, "feature_names_in_", ()))
        if isinstance(X, pd.DataFrame) and set(X.columns) == set(names):
            X = X[names]
        elif isinstance(X, pd.DataFrame) and names:
            validate_data(
                self, X, reset=False, skip_check_array=True
            )  # says which columns are wrong
        return _dense(validate_data(self, self._encode(X), reset=False, **_AS_FLOATS))


def _is_plain(X: Any) -> bool:
    """Then scikit-learn has nothing to check or convert, and would take as long over it as a small prediction."""
    return type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and X.size > 0


def _dense(X: Any) -> np.ndarray:
    if sparse.issparse(X) and X.shape[0] * X.shape[1] > MOST_DENSE_CELLS:
        raise InputError(
            f"a sparse X is made dense, and {X.shape[0]:,} × {X.shape[1]:,} is more than {MOST_DENSE_CELLS:,} cells, "
            "the limit. Give it fewer rows at a time; or give a forest a DataFrame, whose text needs no one-hot columns"
        )
    return X.toarray() if sparse.issparse(X) else X


def _plain_labels(y: Any) -> Any:
    """pandas' nullable and categorical labels as an array of their own type; scikit-learn would make floats of them."""
    column = y.iloc[:, 0] if isinstance(y, pd.DataFrame) and y.shape[1] == 1 else y
    if not isinstance(getattr(column, "dtype", None), pd.api.extensions.ExtensionDtype):
        return y
    if pd.isna(column).any():
        raise InputError("y holds a missing value (NaN)")
    kind = (
        column.dtype.categories.dtype
        if isinstance(column.dtype, pd.CategoricalDtype)
        else column.dtype
    )
    return np.asarray(
        column, kind if isinstance(kind, np.dtype) else getattr(kind, "numpy_dtype", object)
    )


def encode_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(each row's position among the sorted classes, those classes)"""
    # These are always classes, and the check takes as long as a small fit. `pd.cut` makes intervals.
    if y.dtype.kind not in "biuU" and not isinstance(y[0], pd.Interval):
        check_classification_targets(y)
    codes, classes = pd.factorize(y, sort=True)
    return codes, classes.astype(y.dtype)
