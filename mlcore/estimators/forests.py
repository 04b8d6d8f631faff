"""The forests as estimators."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from mlcore.arrays import Weights
from mlcore.errors import InputError
from mlcore.estimators.base import Estimator, RandomState, encode_classes
from mlcore.estimators.names import UNSET, replaced_twins, translate
from mlcore.forest.effects import forest_effects
from mlcore.forest.fitting import Training
from mlcore.forest.params import ForestParams
from mlcore.forest.predicting import find_leaves, predict_forest
from mlcore.rules import N_JOBS, check, one_of
from mlcore.tree.ranks import rank_table


@dataclass(repr=False, eq=False)
class _Forest(Estimator):
    n_trees: int = ForestParams.n_trees
    max_depth: int | None = ForestParams.max_depth
    min_size: int = ForestParams.min_size
    sample_size: float = ForestParams.sample_size
    split_type: str | float = ForestParams.split_type
    _: KW_ONLY
    n_estimators: int | None = None
    max_features: str | float | None = UNSET
    min_samples_split: float | None = None
    min_samples_leaf: float = 1
    max_samples: float | None = None
    bootstrap: bool = True

    def set_params(self, **params: Any) -> Self:
        return super().set_params(**replaced_twins(params) | params)

    def apply(self, X: ArrayLike) -> np.ndarray:
        """(n_rows, n_trees): the index, in each tree, of the leaf that each row reaches."""
        X = self._validate_new(X)
        return find_leaves(self._forest, X, self._n_jobs())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate_training(
        self, X: Any, y: Any, weights: Any
    ) -> tuple[np.ndarray, np.ndarray, Weights]:
        self._categories: dict[int, pd.Index] = {}
        if not isinstance(X, pd.DataFrame):
            return super()._validate_training(X, y, weights)
        codes = {}
        for position, (name, column) in enumerate(X.items()):
            if column.dtype.kind in "mM":
                raise InputError(
                    f"column {name!r} holds dates or times; turn them into numbers first"
                )
            if isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype) or (
                pd.api.types.infer_dtype(column) == "string"
            ):
                found, seen = column.array.factorize()
                values = np.asarray(seen, object)
                order = np.array(
                    sorted(range(len(values)), key=lambda code: str(values[code])), int
                )
                self._categories[position] = pd.Index(values[order], object)
                codes[position] = np.append(order.argsort(), np.nan)[
                    found
                ]  # a missing value is found at -1
        return super()._validate_training(_with_codes(X, codes), y, weights)

    def _encode(self, X: Any) -> Any:
        if not self._categories:
            return X
        X, codes = pd.DataFrame(X), {}
        for position, categories in self._categories.items():
            if position >= X.shape[1]:
                break  # validate_data reports the width
            column = X.iloc[:, position]
            found = categories.get_indexer(column)
            if len(unseen := column[(found < 0) & column.notna()].unique()):
                message = f"column {column.name!r}: {list(unseen[:5])} not seen in training, so read as missing"
                warnings.warn(message, stacklevel=5)
            codes[position] = np.where(found < 0, np.nan, found)
        return _with_codes(X, codes)

    def _fit(
        self, X: np.ndarray, y: np.ndarray, weights: Weights, labels: list[Any] | None
    ) -> None:
        given = self._given()
        check(given, {"criterion": one_of(type(self).criterion)})
        by_class = given.get("class_weight")
        if labels and isinstance(by_class, Mapping) and all(label in by_class for label in labels):
            given["class_weight"] = [
                by_class[label] for label in labels
            ]  # it may name more, which this fold lacks
        params, rules = translate(given, *X.shape)
        n_categories = [len(self._categories.get(position, ())) for position in range(X.shape[1])]
        table = rank_table(X, n_categories, params.n_jobs)
        training = Training(table, y, labels, params, self._seed(), None, weights, rules)
        self._forest = training.fit()
        self.feature_importances_ = self._forest.importances
        for name in [name for name in vars(self) if name.startswith("oob_") and name.endswith("_")]:
            delattr(self, name)
        if self.oob_score:
            outputs = training.out_of_bag(self._forest)
            scores, self.oob_rows_left_out_ = training.out_of_bag_scores(outputs)
            self.oob_score_ = scores.get("accuracy" if labels else "r2")
            if labels:
                self.oob_decision_function_, predicted = outputs, outputs.argmax(axis=1)
            else:
                self.oob_prediction_ = predicted = outputs[:, 0]
            if callable(self.oob_score) and scores:
                voted = ~np.isnan(outputs[:, 0])
                self.oob_score_ = self.oob_score(y[voted], predicted[voted])

    def _n_jobs(self) -> int:
        """Checking every parameter would take as long as a small prediction."""
        n_jobs = 1 if self.n_jobs is None else self.n_jobs
        check({"n_jobs": n_jobs}, {"n_jobs": N_JOBS})
        return int(n_jobs)

    def _predict(self, X: ArrayLike) -> np.ndarray:
        return self._outputs(self._validate_new(X))

    def _outputs(self, rows: np.ndarray) -> np.ndarray:
        return predict_forest(self._forest, rows, self._n_jobs())

    def _effects(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return forest_effects(self._forest, rows, columns, n_jobs=self._n_jobs())


def _with_codes(X: pd.DataFrame, codes: dict[int, np.ndarray]) -> pd.DataFrame:
    """A copy, with these in place of the columns at their positions."""
    if not codes:
        return X
    columns = {
        position: codes[position] if position in codes else X.iloc[:, position].array
        for position in range(X.shape[1])
    }
    return pd.DataFrame(columns, copy=False).set_axis(X.columns, axis=1)


@dataclass(repr=False, eq=False)
class RandomForestClassifier(ClassifierMixin, _Forest):
    """A forest of exact Gini trees. NaN is a missing value; a DataFrame's text columns are categories.

    The parameters are the `forest` experiment's keys, and scikit-learn's. After `fit`: `classes_`,
    `feature_importances_` and, with `oob_score`, `oob_score_`, `oob_decision_function_` and `oob_rows_left_out_`.
    """

    balanced: bool = ForestParams.balanced
    class_weight: str | Sequence[float] | Mapping[Any, float] | None = ForestParams.class_weight
    n_jobs: int = ForestParams.n_jobs
    random_state: RandomState = None
    _: KW_ONLY
    gini: str = ForestParams.gini
    voting: str = ForestParams.voting
    oob_score: bool | Callable[..., float] = False
    criterion: str = "gini"

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X, y, weights = self._validate_training(X, y, sample_weight)
        codes, self.classes_ = encode_classes(y)
        self.n_classes_ = len(self.classes_)
        self._fit(X, codes, weights, self.classes_.tolist())
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(n_rows, n_classes), in the order of `classes_`."""
        return self._predict(X)

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self._predict(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        codes = self._predict(X).argmax(axis=1)
        return self.classes_[codes]


@dataclass(repr=False, eq=False)
class RandomForestRegressor(RegressorMixin, _Forest):
    """A forest of exact regression trees; see `RandomForestClassifier`. `oob_score_` is R²."""

    n_jobs: int = ForestParams.n_jobs
    random_state: RandomState = None
    _: KW_ONLY
    oob_score: bool | Callable[..., float] = False
    criterion: str = "squared_error"

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        self._fit(*self._validate_training(X, y, sample_weight), labels=None)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._predict(X)[:, 0]
