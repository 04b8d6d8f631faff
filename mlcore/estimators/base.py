"""What the estimators share: checking parameters, seeds and new rows."""

from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, MultiOutputMixin, is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from mlcore.arrays import Weights, as_weights
from mlcore.errors import InputError
from mlcore.params import Params
from mlcore.rules import BOOLEAN, NONE, SHARE, TEXT, Rule, check, is_whole, whole
from mlcore.seeding import Seed

ParamsT = TypeVar("ParamsT", bound=Params)
RandomState = Seed | np.random.RandomState

# Options for scikit-learn's input checks. NaN and infinity are left for each model to check.
_AS_FLOATS = {"dtype": np.float64, "ensure_all_finite": False, "accept_sparse": "csr"}
MOST_DENSE_CELLS = 2**28  # the models make a sparse X dense, and this many cells take 2 GiB
_SEED_LIMIT = 2**31 - 1  # a seed that is drawn at random is below this
_WHOLE_KINDS = "biu"  # NumPy's letters for booleans, and for signed and unsigned integers
_TEXT_KIND = "U"

_NUMBER_OR_GENERATOR = Rule(
    "a whole number", lambda seed: is_whole(seed) or isinstance(seed, np.random.RandomState)
)
_RULES = {
    "oob_score": BOOLEAN | Rule("a function that scores", callable),
    "warm_start": BOOLEAN,
    "verbose": whole(0) | BOOLEAN,
    "valid_size": SHARE,
    "random_state": _NUMBER_OR_GENERATOR | TEXT | NONE,
}


class Estimator(BaseEstimator):
    """The base of all our estimators.

    A subclass supplies the method `_effects`, which gives the Shapley values. A classifier also
    supplies `_prediction_columns`, which gives the probabilities.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def explain(self, X: Any) -> pd.DataFrame:
        """Each row's `base` and Shapley values, `effect_COLUMN`, which add up to its prediction.

        With two classes, the prediction is the second class's probability. With more, it is the
        predicted class's probability.
        """
        rows = self._validate_new(X)
        bases, effects = self._effects(rows, self._columns_to_explain(rows))
        effect_names = [f"effect_{name}" for name in self._feature_names()]
        return pd.DataFrame(
            np.column_stack([bases, effects]),
            index=X.index if isinstance(X, pd.DataFrame) else None,
            columns=["base", *effect_names],
        )

    def _feature_names(self) -> list[str]:
        """The fitted columns' names, or else x0, x1 and so on."""
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return [f"x{position}" for position in range(self.n_features_in_)]

    def _columns_to_explain(self, rows: np.ndarray) -> np.ndarray:
        """(n_rows,): which column of each row's prediction is explained. A regressor's is 0."""
        n_classes = len(getattr(self, "classes_", ()))
        if n_classes > 2:
            return self._prediction_columns(rows).argmax(axis=1)
        column = 1 if n_classes == 2 else 0
        return np.full(len(rows), column)

    def _checked_attributes(self) -> dict[str, Any]:
        """All attributes by name, checked against `_RULES`. NumPy scalars become Python scalars."""
        given = {name: _as_python(value) for name, value in vars(self).items()}
        check(given, _RULES)
        if "n_jobs" in given and given["n_jobs"] is None:
            given["n_jobs"] = 1  # as in scikit-learn
        return given

    def _params(self, kind: type[ParamsT]) -> ParamsT:
        return kind.among(self._checked_attributes())

    def _seed(self) -> Seed:
        """The seed that `random_state` gives. A generator, or None, gives a new seed each time."""
        state = self.random_state
        if state is None:
            state = check_random_state(None)  # NumPy's global generator
        if isinstance(state, np.random.RandomState):
            return int(state.randint(_SEED_LIMIT))
        return state

    def _encode_training(self, X: Any) -> Any:
        """X unchanged. A model that takes categories overrides this to learn and encode them."""
        return X

    def _encode(self, X: Any) -> Any:
        """X unchanged. A model that takes categories overrides this to encode them."""
        return X

    def _validate_training(
        self, X: Any, y: Any, weights: Any
    ) -> tuple[np.ndarray, np.ndarray, Weights]:
        """X, y and the weights as checked arrays. The columns' number and names are recorded."""
        arrays = self._as_arrays(self._encode_training(X), y, weights)
        validate_data(self, X, skip_check_array=True)
        return arrays

    def _as_arrays(self, X: Any, y: Any, weights: Any) -> tuple[np.ndarray, np.ndarray, Weights]:
        """X, y and the weights as checked arrays. y has two dimensions only for several outputs."""
        if sparse.issparse(y):
            raise InputError("y must not be sparse; give y.toarray()")
        if is_classifier(self):
            y = _numpy_labels(y)
        is_plain = _is_plain(X) and _is_plain_target(y, n_rows=len(X))
        if not is_plain:
            has_several_outputs = isinstance(self, MultiOutputMixin) and _has_several_columns(y)
            X, y = check_X_y(
                X,
                y,
                multi_output=has_several_outputs,
                y_numeric=not is_classifier(self),
                estimator=self,
                **_AS_FLOATS,
            )
        return _dense(X), y, as_weights(weights, len(y))

    def _validate_new(self, X: Any) -> np.ndarray:
        """Rows to predict, with their columns in the fitted order."""
        fitted_width = getattr(self, "n_features_in_", 0)  # 0 before `fit`
        is_plain_with_fitted_width = _is_plain(X) and X.shape[1] == fitted_width
        has_names_to_check = hasattr(self, "feature_names_in_")
        if is_plain_with_fitted_width and not has_names_to_check:
            return X  # scikit-learn's slow checks would find nothing
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame):
            X = self._in_fitted_order(X)
        X = validate_data(self, self._encode(X), reset=False, **_AS_FLOATS)
        return _dense(X)

    def _in_fitted_order(self, X: pd.DataFrame) -> pd.DataFrame:
        names = list(getattr(self, "feature_names_in_", ()))
        if set(X.columns) == set(names):
            return X[names]
        if names:
            # This raises scikit-learn's own error, which says which columns are wrong.
            validate_data(self, X, reset=False, skip_check_array=True)
        return X


def _as_python(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _is_plain(X: Any) -> bool:
    """Whether X is a matrix of floats, in which scikit-learn has nothing to check or convert.

    scikit-learn's own checks would take as long as a small prediction.
    """
    return type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and X.size > 0


def _is_plain_target(y: Any, n_rows: int) -> bool:
    """Whether y is an array with a whole number for each row, which needs no checking either."""
    return type(y) is np.ndarray and y.shape == (n_rows,) and y.dtype.kind in _WHOLE_KINDS


def _has_several_columns(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


def _dense(X: Any) -> np.ndarray:
    if not sparse.issparse(X):
        return X
    n_rows, n_columns = X.shape
    if n_rows * n_columns > MOST_DENSE_CELLS:
        raise InputError(
            f"a sparse X is made dense, and {n_rows:,} × {n_columns:,} is more than "
            f"{MOST_DENSE_CELLS:,} cells, the limit. Give it fewer rows at a time; "
            "or give a forest a DataFrame, whose text needs no one-hot columns"
        )
    return X.toarray()


def _numpy_labels(y: Any) -> Any:
    """The labels as a NumPy array if pandas holds them as nullable or categorical; otherwise y.

    The array keeps the labels' own type, whereas scikit-learn would turn them into floats.
    """
    is_one_column_frame = isinstance(y, pd.DataFrame) and y.shape[1] == 1
    column = y.iloc[:, 0] if is_one_column_frame else y
    dtype = getattr(column, "dtype", None)
    if not isinstance(dtype, pd.api.extensions.ExtensionDtype):
        return y
    if pd.isna(column).any():
        raise InputError("y holds a missing value (NaN)")
    return np.asarray(column, _numpy_dtype(dtype))


def _numpy_dtype(dtype: Any) -> Any:
    """The NumPy type that holds the values of one of pandas' types."""
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = dtype.categories.dtype
    if isinstance(dtype, np.dtype):
        return dtype
    return getattr(dtype, "numpy_dtype", object)


def encode_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position among the sorted classes, and those classes."""
    is_whole_or_text = y.dtype.kind in _WHOLE_KINDS + _TEXT_KIND
    holds_intervals = isinstance(y[0], pd.Interval)  # as `pd.cut` makes them
    if not is_whole_or_text and not holds_intervals:
        # This check takes as long as a small fit, so it runs only where it is needed.
        check_classification_targets(y)
    codes, classes = pd.factorize(y, sort=True)
    return codes, classes.astype(y.dtype)
