"""The forests as estimators."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from mlcore.errors import InputError
from mlcore.estimators.base import AS_FLOATS, Estimator, RandomState, encode_classes, plain_labels
from mlcore.forest.fitting import Training
from mlcore.forest.params import ForestParams
from mlcore.forest.predicting import predict_forest
from mlcore.tree.ranks import rank_table


@dataclass(repr=False, eq=False)
class _Forest(Estimator):
    n_trees: int = ForestParams.n_trees
    max_depth: int | None = ForestParams.max_depth
    min_size: int = ForestParams.min_size
    sample_size: float = ForestParams.sample_size
    split_type: str | float = ForestParams.split_type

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
        return validate_data(self, self._encode(X), y, **AS_FLOATS, **checks)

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


@dataclass(repr=False, eq=False)
class RandomForestClassifier(ClassifierMixin, _Forest):
    """A forest of exact Gini trees. NaN is a missing value; a DataFrame's text columns are categories.

    The parameters are the `forest` experiment's keys. After `fit`: `classes_`, `feature_importances_`
    and, with `oob_score`, `oob_score_` (accuracy) and `oob_rows_left_out_`.
    """

    balanced: bool = ForestParams.balanced
    class_weight: str | Sequence[float] | Mapping[Any, float] | None = ForestParams.class_weight
    n_jobs: int = ForestParams.n_jobs
    random_state: RandomState = None
    _: KW_ONLY
    gini: str = ForestParams.gini
    voting: str = ForestParams.voting
    oob_score: bool = False

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = self._validate_training(X, plain_labels(y))
        codes, self.classes_ = encode_classes(y)
        self._fit(X, codes, self.classes_.tolist())
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(n_rows, n_classes), in the order of `classes_`."""
        return self._predict(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        codes = self._predict(X).argmax(axis=1)
        return self.classes_[codes]


@dataclass(repr=False, eq=False)
class RandomForestRegressor(RegressorMixin, _Forest):
    """A forest of exact regression trees; see `RandomForestClassifier`. `oob_score_` is R²."""

    n_jobs: int = ForestParams.n_jobs
    random_state: RandomState = None
    _: KW_ONLY
    oob_score: bool = False

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._fit(*self._validate_training(X, y, y_numeric=True), labels=None)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._predict(X)[:, 0]
