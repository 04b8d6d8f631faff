"""The forests as estimators."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from mlcore.arrays import Weights
from mlcore.estimators.base import Estimator, RandomState, encode_classes
from mlcore.estimators.categories import (
    codes_among,
    find_categories,
    holds_categories,
    refuse_dates,
    with_codes,
)
from mlcore.estimators.names import UNSET, replaced_twins, translate
from mlcore.forest.effects import forest_effects
from mlcore.forest.fitting import Training
from mlcore.forest.out_of_bag import predict_out_of_bag, score_out_of_bag
from mlcore.forest.params import ForestParams
from mlcore.forest.predicting import find_leaves, predict_forest
from mlcore.rules import N_JOBS, check, one_of
from mlcore.tree.ranks import rank_table


@dataclass(repr=False, eq=False)
class _Forest(Estimator):
    """What the two forests share. The keyword-only parameters are scikit-learn's."""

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
        changes = replaced_twins(params) | params
        return super().set_params(**changes)

    def apply(self, X: ArrayLike) -> np.ndarray:
        """(n_rows, n_trees): the index, in each tree, of the leaf that each row reaches."""
        X = self._validate_new(X)
        return find_leaves(self._forest, X, self._n_jobs())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True
        return tags

    def _validate_training(
        self, X: Any, y: Any, weights: Any
    ) -> tuple[np.ndarray, np.ndarray, Weights]:
        self._categories: dict[int, np.ndarray] = {}  # by the column's position
        if not isinstance(X, pd.DataFrame):
            return super()._validate_training(X, y, weights)
        codes = {}
        for position, (name, column) in enumerate(X.items()):
            refuse_dates(name, column)
            if holds_categories(column):
                self._categories[position], codes[position] = find_categories(column)
        if not codes:
            return super()._validate_training(X, y, weights)
        checked = super()._validate_training(with_codes(X, codes), y, weights)
        validate_data(self, X, skip_check_array=True)  # records the names, which the matrix lacks
        return checked

    def _encode(self, X: Any) -> Any:
        if not self._categories:
            return X
        frame = pd.DataFrame(X)
        codes = {}
        for position, categories in self._categories.items():
            if position >= frame.shape[1]:
                break  # validate_data reports the width
            codes[position] = codes_among(categories, frame.iloc[:, position])
        return pd.DataFrame(with_codes(frame, codes), columns=frame.columns)

    def _fit(
        self, X: np.ndarray, y: np.ndarray, weights: Weights, labels: list[Any] | None
    ) -> None:
        """Grow the forest. `y` holds positions in `labels`; with no `labels` it holds numbers."""
        given = self._given()
        only_criterion = type(self).criterion  # the class's default
        check(given, {"criterion": one_of(only_criterion)})
        if labels:
            given["class_weight"] = _weights_for(labels, given["class_weight"])
        n_rows, n_features = X.shape
        params, rules = translate(given, n_rows, n_features)

        n_categories = [len(self._categories.get(position, ())) for position in range(n_features)]
        table = rank_table(X, n_categories, params.n_jobs)
        training = Training(table, y, labels, params, self._seed(), weights=weights, rules=rules)
        self._forest = training.fit()
        self.feature_importances_ = self._forest.importances

        self._forget_out_of_bag()
        if self.oob_score:
            self._score_out_of_bag(training, y, has_classes=bool(labels))

    def _forget_out_of_bag(self) -> None:
        """Delete the out-of-bag results of any earlier fit."""
        for name in list(vars(self)):
            if name.startswith("oob_") and name.endswith("_"):
                delattr(self, name)

    def _score_out_of_bag(self, training: Training, y: np.ndarray, has_classes: bool) -> None:
        outputs = predict_out_of_bag(training, self._forest)
        scores, self.oob_rows_left_out_ = score_out_of_bag(training, outputs)
        if has_classes:
            predicted = outputs.argmax(axis=1)
            self.oob_score_ = scores.get("accuracy")
            self.oob_decision_function_ = outputs
        else:
            predicted = outputs[:, 0]
            self.oob_score_ = scores.get("r2")
            self.oob_prediction_ = predicted
        has_rows_to_score = bool(scores)
        if callable(self.oob_score) and has_rows_to_score:
            has_votes = ~np.isnan(outputs[:, 0])
            self.oob_score_ = self.oob_score(y[has_votes], predicted[has_votes])

    def _n_jobs(self) -> int:
        """`n_jobs`, checked alone: checking all parameters takes as long as a small prediction."""
        n_jobs = 1 if self.n_jobs is None else self.n_jobs
        check({"n_jobs": n_jobs}, {"n_jobs": N_JOBS})
        return int(n_jobs)

    def _predict(self, X: ArrayLike) -> np.ndarray:
        return self._outputs(self._validate_new(X))

    def _outputs(self, rows: np.ndarray) -> np.ndarray:
        return predict_forest(self._forest, rows, self._n_jobs())

    def _effects(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return forest_effects(self._forest, rows, columns, n_jobs=self._n_jobs())


def _weights_for(labels: list[Any], class_weight: Any) -> Any:
    """`class_weight` as a list if it maps every label to a weight; otherwise as it is.

    A mapping that names a class outside `labels` would be refused, yet a fold may lack a class.
    The list leaves such classes out.
    """
    if isinstance(class_weight, Mapping) and all(label in class_weight for label in labels):
        return [class_weight[label] for label in labels]
    return class_weight


@dataclass(repr=False, eq=False)
class RandomForestClassifier(ClassifierMixin, _Forest):
    """A forest of exact Gini trees.

    NaN is a missing value, and a DataFrame's text columns are categories. The parameters are the
    `forest` experiment's keys, and scikit-learn's.

    After `fit`: `classes_`, `feature_importances_` and, with `oob_score`, also `oob_score_`,
    `oob_decision_function_` and `oob_rows_left_out_`.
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
        X, y, weights = self._validate_training(X, y, sample_weight)
        self._fit(X, y, weights, labels=None)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._predict(X)[:, 0]
