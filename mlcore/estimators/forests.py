"""The forests as estimators."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import ensemble
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_sample_weight

from mlcore.arrays import Weights, as_weights
from mlcore.errors import InputError
from mlcore.estimators.base import RandomState, encode_classes
from mlcore.estimators.forest_base import ForestEstimator, Task
from mlcore.estimators.sklearn_trees import by_output
from mlcore.forest.params import ForestParams
from mlcore.rules import Rule, check, list_of, one_of

ClassWeight = str | Sequence[float] | Mapping[Any, float] | Sequence[Mapping[Any, float]] | None

_MAPPING = Rule("a mapping", lambda value: isinstance(value, Mapping))
_MULTI_OUTPUT_CLASS_WEIGHT = one_of(None, "balanced", "balanced_subsample") | list_of(
    _MAPPING, "a list with a mapping from class to weight for each output"
)


@dataclass(repr=False, eq=False)
class RandomForestClassifier(MultiOutputMixin, ClassifierMixin, ForestEstimator):
    """A forest of exact classification trees.

    NaN is a missing value, and a DataFrame's text columns are categories. The parameters are the
    `forest` experiment's keys, and scikit-learn's.

    After `fit`: `classes_`, `feature_importances_`, `estimators_` and, with `oob_score`, also
    `oob_score_`, `oob_decision_function_` and `oob_rows_left_out_`.
    """

    balanced: bool = ForestParams.balanced
    class_weight: ClassWeight = ForestParams.class_weight
    n_jobs: int = ForestParams.n_jobs
    random_state: RandomState = None
    _: KW_ONLY
    gini: str = ForestParams.gini
    voting: str = ForestParams.voting
    oob_score: bool | Callable[..., float] = False
    criterion: str = "gini"

    _CRITERIA = ("gini", "entropy", "log_loss")

    def predict_proba(self, X: ArrayLike) -> Any:
        """(n_rows, n_classes), in the order of `classes_`; for several outputs, a list of those."""
        probabilities = self._by_output(self._predict(X))
        return self._one_or_all(probabilities)

    def predict_log_proba(self, X: ArrayLike) -> Any:
        with np.errstate(divide="ignore"):
            logs = np.log(self._predict(X))
        return self._one_or_all(self._by_output(logs))

    def predict(self, X: ArrayLike) -> np.ndarray:
        probabilities = self._by_output(self._predict(X))
        pairs = zip(self._classes_by_output(), probabilities, strict=True)
        labels = [classes[shares.argmax(axis=1)] for classes, shares in pairs]
        return _as_y(labels)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _encode_targets(self, y: np.ndarray, is_warm: bool) -> np.ndarray:
        """Each label's position among its output's classes. A first fit also sets `classes_`."""
        columns = [y] if y.ndim == 1 else list(y.T)
        if is_warm:
            pairs = zip(self._classes_by_output(), columns, strict=True)
            return _as_y([_codes_of_known(classes, column) for classes, column in pairs])

        encoded = [encode_classes(column) for column in columns]
        self.classes_ = self._one_or_all([classes for _, classes in encoded])
        self.n_classes_ = self._one_or_all(self._n_classes_by_output())
        return _as_y([codes for codes, _ in encoded])

    def _task(self, y: np.ndarray, weights: Weights) -> Task:
        labels = []
        for classes in self._classes_by_output():
            labels.extend(classes.tolist())
        if self.n_outputs_ == 1:
            return Task(y, labels, weights, _weights_for(labels, self.class_weight))
        check(vars(self), {"class_weight": _MULTI_OUTPUT_CLASS_WEIGHT})
        # Number the classes of all outputs in one sequence, as `labels` lists them.
        output_offsets = np.cumsum([0, *self.n_classes_[:-1]])
        label_positions = y + output_offsets
        if self.class_weight == "balanced_subsample" and self.bootstrap:
            # Each tree will take the class weights from its own sample.
            return Task(label_positions, labels, weights, self.class_weight)
        row_weights = self._with_class_weights(y, weights)
        return Task(label_positions, labels, row_weights, class_weight=None)

    def _with_class_weights(self, codes: np.ndarray, weights: Weights) -> Weights:
        """Each row's weight, times the weights of its classes in all outputs."""
        if self.class_weight is None:
            return weights
        # With no bootstrap, a tree's sample is all rows, so "balanced_subsample" is "balanced".
        is_per_sample = self.class_weight == "balanced_subsample"
        class_weight = "balanced" if is_per_sample else self.class_weight
        pairs = zip(self.classes_, codes.T, strict=True)
        y = _as_y([classes[own_codes] for classes, own_codes in pairs])
        row_factors = compute_sample_weight(class_weight, y)
        combined = row_factors if weights is None else row_factors * weights
        return as_weights(combined, len(y))

    def _store_oob_predictions(self, predictions: np.ndarray) -> np.ndarray:
        if self.n_outputs_ == 1:
            self.oob_decision_function_ = predictions
        else:
            padded = by_output(predictions, self.n_classes_)  # (n_rows, n_outputs, n_classes)
            # scikit-learn's shape is (n_rows, n_classes, n_outputs).
            self.oob_decision_function_ = padded.transpose(0, 2, 1)
        predicted_codes = [shares.argmax(axis=1) for shares in self._by_output(predictions)]
        return _as_y(predicted_codes)

    def _multi_output_score(self, y: np.ndarray, predicted: np.ndarray, weights: Weights) -> float:
        """The share of the rows that are right in every output."""
        is_right = (predicted == y).all(axis=1)
        return float(np.average(is_right, weights=weights))

    def _classes_by_output(self) -> list[np.ndarray]:
        return [self.classes_] if self.n_outputs_ == 1 else self.classes_

    def _n_classes_by_output(self) -> list[int]:
        return [len(classes) for classes in self._classes_by_output()]

    def _by_output(self, probabilities: np.ndarray) -> list[np.ndarray]:
        """The forest's probabilities, split into an array (n_rows, n_classes) for each output."""
        if self.n_outputs_ == 1:
            return [probabilities]
        boundaries = np.cumsum(self.n_classes_[:-1])
        return np.hsplit(probabilities, boundaries)

    def _one_or_all(self, per_output: list[Any]) -> Any:
        """The whole list for several outputs, or else its only entry, as in scikit-learn."""
        return per_output[0] if self.n_outputs_ == 1 else per_output


@dataclass(repr=False, eq=False)
class RandomForestRegressor(MultiOutputMixin, RegressorMixin, ForestEstimator):
    """A forest of exact regression trees; see `RandomForestClassifier`. `oob_score_` is R²."""

    n_jobs: int = ForestParams.n_jobs
    random_state: RandomState = None
    _: KW_ONLY
    oob_score: bool | Callable[..., float] = False
    criterion: str = "squared_error"

    _CRITERIA = ("squared_error", "friedman_mse", "poisson")  # the first two give the same splits

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._estimates(self._predict(X))

    def _encode_targets(self, y: np.ndarray, is_warm: bool) -> np.ndarray:
        return y

    def _task(self, y: np.ndarray, weights: Weights) -> Task:
        return Task(y, labels=None, weights=weights, class_weight=None)

    def _store_oob_predictions(self, predictions: np.ndarray) -> np.ndarray:
        self.oob_prediction_ = self._estimates(predictions)
        return self.oob_prediction_

    def _multi_output_score(self, y: np.ndarray, predicted: np.ndarray, weights: Weights) -> float:
        return r2_score(y, predicted, sample_weight=weights)

    def _n_classes_by_output(self) -> list[int]:
        return []

    def _estimates(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[:, 0] if self.n_outputs_ == 1 else predictions


# shap reads `estimators_` only from an instance of one of scikit-learn's forests, so ours are
# registered as virtual subclasses. The regressor registers as ExtraTreesRegressor, because for a
# RandomForestRegressor `partial_dependence` would give only an approximation.
ensemble.RandomForestClassifier.register(RandomForestClassifier)
ensemble.ExtraTreesRegressor.register(RandomForestRegressor)


def _as_y(columns: list[np.ndarray]) -> np.ndarray:
    """(n_rows, n_outputs), or (n_rows,) for a single output."""
    return columns[0] if len(columns) == 1 else np.column_stack(columns)


def _codes_of_known(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    codes = pd.Index(classes, dtype=object).get_indexer(labels.astype(object))
    new_labels = labels[codes < 0].tolist()
    if new_labels:
        raise InputError(
            f"warm_start=True cannot add the class {new_labels[0]!r}: the earlier trees lack it"
        )
    return codes


def _weights_for(labels: list[Any], class_weight: Any) -> Any:
    """`class_weight` as a list if it maps every label to a weight; otherwise as it is.

    A cross-validation fold may lack a class that the mapping names. The forest would refuse that
    mapping, but it accepts the list, which holds only the weights of `labels`.
    """
    if isinstance(class_weight, Mapping) and all(label in class_weight for label in labels):
        return [class_weight[label] for label in labels]
    return class_weight
