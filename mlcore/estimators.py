"""The models as scikit-learn estimators. This is the only module here that imports scikit-learn."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mlcore.errors import InputError
from mlcore.forest.fitting import Training
from mlcore.forest.params import ForestParams
from mlcore.forest.predicting import predict_forest
from mlcore.forest.ranks import rank_table
from mlcore.linear.closed_forms import least_squares
from mlcore.linear.descent import DescentParams, descend
from mlcore.linear.model import LinearModel
from mlcore.rules import BOOLEAN, NONE, SHARE, TEXT, Rule, check, is_whole
from mlcore.seeding import Seed
from mlcore.validation import hold_out

RandomState = Seed | np.random.RandomState

# The models refuse NaN and infinity themselves, where they must.
_AS_FLOATS = {"dtype": np.float64, "ensure_all_finite": False}
_RULES = {
    "oob_score": BOOLEAN,
    "valid_size": SHARE,
    "random_state": Rule("a whole number", lambda v: is_whole(v) or isinstance(v, np.random.RandomState)) | TEXT | NONE,
}


class _Estimator(BaseEstimator):
    def _params(self, kind: type) -> Any:
        given = vars(self) | ({"n_jobs": 1} if getattr(self, "n_jobs", 1) is None else {})  # as in scikit-learn
        check(given, _RULES)
        return kind(**{field.name: given[field.name] for field in fields(kind) if field.name in given})

    def _seed(self) -> Seed:
        state = self.random_state
        return int(state.randint(2**31 - 1)) if isinstance(state, np.random.RandomState) else state

    def _encode(self, X: Any) -> Any:
        return X

    def _validate_new(self, X: Any) -> np.ndarray:
        """Rows to predict, with their columns in the fitted order."""
        check_is_fitted(self)
        names = list(getattr(self, "feature_names_in_", ()))
        if isinstance(X, pd.DataFrame) and set(X.columns) == set(names):
            X = X[names]
        elif isinstance(X, pd.DataFrame) and names:
            validate_data(self, X, reset=False, skip_check_array=True)  # says which columns are wrong
        elif type(X) is np.ndarray and X.dtype == float and X.shape[1:] == (self.n_features_in_,) and not names:
            return X  # nothing is left to check, and checking takes as long as a small prediction
        return validate_data(self, self._encode(X), reset=False, **_AS_FLOATS)


class _Forest(_Estimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate_training(self, X: Any, y: ArrayLike, **checks: bool) -> tuple[np.ndarray, np.ndarray]:
        self._categories: dict[int, pd.Index] = {}
        if isinstance(X, pd.DataFrame):
            for position, (_, column) in enumerate(X.items()):
                if column.dtype.kind in "mM":
                    raise InputError(f"column {column.name!r} holds dates or times; turn them into numbers first")
                if isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype) or (
                    pd.api.types.infer_dtype(column) == "string"
                ):
                    self._categories[position] = pd.Index(sorted(column.dropna().unique(), key=str))
        return validate_data(self, self._encode(X), y, **_AS_FLOATS, **checks)

    def _encode(self, X: Any) -> Any:
        if not self._categories:
            return X
        X = pd.DataFrame(X).copy(deep=False)
        for position, categories in self._categories.items():
            if position >= X.shape[1]:
                break  # validate_data reports the width
            column = X.iloc[:, position]
            codes = categories.get_indexer(column)
            if len(unseen := column[(codes < 0) & column.notna()].unique()):
                message = f"column {column.name!r}: {list(unseen[:5])} not seen in training, so read as missing"
                warnings.warn(message, stacklevel=5)
            X.isetitem(position, np.where(codes < 0, np.nan, codes))
        return X

    def _fit(self, X: np.ndarray, y: np.ndarray, labels: list[Any] | None) -> None:
        params = self._params(ForestParams)
        n_categories = [len(self._categories.get(position, ())) for position in range(X.shape[1])]
        training = Training(rank_table(X, n_categories, params.n_jobs), y, labels, params, self._seed())
        self._forest = training.fit()
        self.feature_importances_ = self._forest.importances
        if self.oob_score:
            scores, self.oob_rows_left_out_ = training.out_of_bag_scores(self._forest)
            self.oob_score_ = scores.get("accuracy" if labels else "r2")

    def _predict(self, X: ArrayLike) -> np.ndarray:
        X = self._validate_new(X)
        return predict_forest(self._forest, X, self._params(ForestParams).n_jobs)


class RandomForestClassifier(ClassifierMixin, _Forest):
    """A forest of exact Gini trees. NaN is a missing value; a DataFrame's text columns are categories.

    The parameters are the `forest` experiment's keys. After `fit`: `classes_`, `feature_importances_`
    and, with `oob_score`, `oob_score_` (accuracy) and `oob_rows_left_out_`.
    """

    def __init__(
        self,
        n_trees: int = 100,
        max_depth: int | None = None,
        min_size: int = 1,
        sample_size: float = 1.0,
        split_type: str = "sqrt",
        balanced: bool = False,
        class_weight: str | Sequence[float] | Mapping[Any, float] | None = None,
        n_jobs: int = -1,
        random_state: RandomState = None,
        *,
        gini: str = "weighted",
        voting: str = "soft",
        oob_score: bool = False,
    ) -> None:
        self.n_trees = n_trees
        self.max_depth = max_depth
        self.min_size = min_size
        self.sample_size = sample_size
        self.split_type = split_type
        self.balanced = balanced
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.gini = gini
        self.voting = voting
        self.oob_score = oob_score

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = self._validate_training(X, y)
        if y.dtype.kind not in "biuU":  # these are always classes, and the check takes as long as a small fit
            check_classification_targets(y)
        codes, classes = pd.factorize(y, sort=True)
        self.classes_ = classes.astype(y.dtype)
        self._fit(X, codes, self.classes_.tolist())
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(n_rows, n_classes), in the order of `classes_`."""
        return self._predict(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        codes = self._predict(X).argmax(axis=1)
        return self.classes_[codes]


class RandomForestRegressor(RegressorMixin, _Forest):
    """A forest of exact regression trees; see `RandomForestClassifier`. `oob_score_` is R²."""

    def __init__(
        self,
        n_trees: int = 100,
        max_depth: int | None = None,
        min_size: int = 1,
        sample_size: float = 1.0,
        split_type: str = "sqrt",
        n_jobs: int = -1,
        random_state: RandomState = None,
        *,
        oob_score: bool = False,
    ) -> None:
        self.n_trees, self.max_depth, self.min_size = n_trees, max_depth, min_size
        self.sample_size, self.split_type = sample_size, split_type
        self.n_jobs, self.random_state, self.oob_score = n_jobs, random_state, oob_score

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._fit(*self._validate_training(X, y, y_numeric=True), labels=None)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._predict(X)[:, 0]


class _Linear(RegressorMixin, _Estimator):
    coef_: np.ndarray
    intercept_: float

    def predict(self, X: ArrayLike) -> np.ndarray:
        X = self._validate_new(X)
        return LinearModel(self.coef_, self.intercept_).predict(X)


class LinearRegression(_Linear):
    """Least squares that keeps its digits on ill-conditioned data. After `fit`: `coef_`, `intercept_`."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.coef_, self.intercept_ = least_squares(*validate_data(self, X, y, y_numeric=True, **_AS_FLOATS))
        return self


class GradientDescentRegressor(_Linear):
    """Linear regression by gradient descent. The parameters are the `linear_regression` experiment's keys.

    After `fit`: `coef_`, `intercept_`, `train_loss_` and `valid_loss_` by epoch, and `best_epoch_`.
    """

    def __init__(
        self,
        method: str = "minibatch",
        lr: float = 0.1,
        epochs: int = 100,
        batch_size: int = 128,
        shuffle: bool = True,
        random_state: RandomState = None,
        *,
        scale: bool = True,
        valid_size: float = 0.0,
        patience: int | None = None,
    ) -> None:
        self.method, self.lr, self.epochs, self.batch_size = method, lr, epochs, batch_size
        self.shuffle, self.random_state, self.scale = shuffle, random_state, scale
        self.valid_size, self.patience = valid_size, patience

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        params, seed, validation = self._params(DescentParams), self._seed(), None
        features, target = validate_data(self, X, y, y_numeric=True, **_AS_FLOATS)
        if self.valid_size:
            train, valid = hold_out(np.arange(len(target)), self.valid_size, seed)
            features, target, validation = features[train], target[train], (features[valid], target[valid])
        descent = descend(features, target, params, seed, validation)
        self.coef_, self.intercept_ = descent.model
        self.train_loss_, self.valid_loss_ = descent.train_loss, descent.valid_loss
        self.best_epoch_ = descent.best_epoch
        return self
