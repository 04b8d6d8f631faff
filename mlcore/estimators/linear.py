"""The linear models as estimators."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin

from mlcore.arrays import Weights, as_floats, weights_of
from mlcore.errors import InputError
from mlcore.estimators.base import Estimator, RandomState, encode_classes
from mlcore.linear.closed_forms import least_squares, ridge
from mlcore.linear.descent import DescentParams, descend
from mlcore.linear.effects import linear_effects
from mlcore.linear.logistic import logistic
from mlcore.linear.model import LinearModel, Penalty
from mlcore.splits import hold_out


class _Linear(Estimator):
    def _validate_training(
        self, X: Any, y: Any, weights: Any
    ) -> tuple[np.ndarray, np.ndarray, Weights]:
        X, y, weights = super()._validate_training(X, y, weights)
        counted = np.ones(len(X)) if weights is None else weights
        with np.errstate(all="ignore"):  # the fit refuses such values
            self._mean_row = np.einsum("i,ij->j", counted, X) / counted.sum()
        return X, y, weights

    def _effects(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return linear_effects(self._model, self._mean_row, as_floats(rows, "X", ndim=2), columns)


class _LinearRegressor(RegressorMixin, _Linear):
    coef_: np.ndarray
    intercept_: float

    @property
    def _model(self) -> LinearModel:
        return LinearModel(self.coef_, self.intercept_)

    def predict(self, X: ArrayLike) -> np.ndarray:
        X = self._validate_new(X)
        return self._model.predict(X)


class LinearRegression(_LinearRegressor):
    """Least squares that keeps its digits on ill-conditioned data. After `fit`: `coef_`, `intercept_`."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        self.coef_, self.intercept_ = least_squares(*self._validate_training(X, y, sample_weight))
        return self


@dataclass(repr=False, eq=False)
class Ridge(_LinearRegressor):
    """Least squares with a penalty on the standardised features' weights. `coef_` is in the data's units."""

    l2: float = Penalty.l2

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        l2 = self._params(Penalty).l2
        X, y, weights = self._validate_training(X, y, sample_weight)
        self.coef_, self.intercept_ = ridge(X, y, l2, weights)
        return self


@dataclass(repr=False, eq=False)
class LogisticRegression(ClassifierMixin, _Linear):
    """With `Ridge`'s penalty. `coef_` has a row for each class, or with two classes one, for the second."""

    l2: float = Penalty.l2

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        l2 = self._params(Penalty).l2
        features, labels, weights = self._validate_training(X, y, sample_weight)
        codes, self.classes_ = encode_classes(labels)
        if len(self.classes_) < 2:
            raise InputError("y holds only one class; it needs at least two")
        self._model = logistic(features, codes, len(self.classes_), l2, weights)
        coefficients, intercepts, is_separable = self._model
        if is_separable:
            warnings.warn(
                "the classes are separable, so the coefficients are arbitrary; set l2 above 0",
                stacklevel=2,
            )
        if len(self.classes_) == 2:
            self.coef_, self.intercept_ = coefficients[1:], intercepts[1:]
        else:
            self.coef_, self.intercept_ = (
                coefficients - coefficients.mean(axis=0),
                intercepts - intercepts.mean(),
            )
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return self._outputs(self._validate_new(X))

    def _outputs(self, rows: np.ndarray) -> np.ndarray:
        return self._model.predict(rows)

    def predict(self, X: ArrayLike) -> np.ndarray:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]


@dataclass(repr=False, eq=False)
class GradientDescentRegressor(_LinearRegressor):
    """Linear regression by gradient descent. The parameters are the `linear_regression` experiment's keys.

    After `fit`: `coef_`, `intercept_`, `train_loss_` and `valid_loss_` by epoch, and `best_epoch_`.
    """

    method: str = DescentParams.method
    lr: float = DescentParams.lr
    epochs: int = DescentParams.epochs
    batch_size: int = DescentParams.batch_size
    shuffle: bool = DescentParams.shuffle
    random_state: RandomState = None
    _: KW_ONLY
    scale: bool = DescentParams.scale
    valid_size: float = 0.0
    patience: int | None = DescentParams.patience

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        params, seed, validation = self._params(DescentParams), self._seed(), None
        features, target, weights = self._validate_training(X, y, sample_weight)
        if self.valid_size:
            parts = hold_out(np.arange(len(target)), self.valid_size, seed)
            (features, target, weights), validation = [
                (features[p], target[p], weights_of(weights, p)) for p in parts
            ]
        descent = descend(features, target, params, seed, validation, weights=weights)
        self.coef_, self.intercept_ = descent.model
        self.train_loss_, self.valid_loss_ = descent.train_loss, descent.valid_loss
        self.best_epoch_ = descent.best_epoch
        return self
