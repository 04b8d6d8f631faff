"""The linear models as estimators."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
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
    """The base of the linear models. It keeps the mean training row as `explain`'s baseline."""

    def _validate_training(
        self, X: Any, y: Any, weights: Any
    ) -> tuple[np.ndarray, np.ndarray, Weights]:
        X, y, weights = super()._validate_training(X, y, weights)
        row_weights = np.ones(len(X)) if weights is None else weights
        # NaN and infinity need no warning here, since the fit raises an error for them later.
        with np.errstate(all="ignore"):
            weighted_sums = np.einsum("i,ij->j", row_weights, X)
            self._mean_row = weighted_sums / row_weights.sum()
        return X, y, weights

    def _effects(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X = as_floats(rows, "X", ndim=2)
        return linear_effects(self._model, self._mean_row, X, columns)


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
    """Least squares that stays accurate on ill-conditioned data.

    After `fit`: `coef_` and `intercept_`.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X, y, weights = self._validate_training(X, y, sample_weight)
        self.coef_, self.intercept_ = least_squares(X, y, weights)
        return self


@dataclass(repr=False, eq=False)
class Ridge(_LinearRegressor):
    """Least squares with a penalty on the standardised features' coefficients.

    `coef_` is in the data's units.
    """

    l2: float = Penalty.l2

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        l2 = self._params(Penalty).l2
        X, y, weights = self._validate_training(X, y, sample_weight)
        self.coef_, self.intercept_ = ridge(X, y, l2, weights)
        return self


@dataclass(repr=False, eq=False)
class LogisticRegression(ClassifierMixin, _Linear):
    """Logistic regression with `Ridge`'s penalty.

    `coef_` has a row for each class. With two classes, it has only the second class's row.

    There is no `decision_function`. If there were, scikit-learn's calibration and wrappers would
    call it instead of `predict_proba`, which would change the results of existing programs.
    """

    l2: float = Penalty.l2

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        l2 = self._params(Penalty).l2
        features, labels, weights = self._validate_training(X, y, sample_weight)
        codes, self.classes_ = encode_classes(labels)
        n_classes = len(self.classes_)
        if n_classes < 2:
            raise InputError("y holds only one class; it needs at least two")
        self._model = logistic(features, codes, n_classes, l2, weights)
        coefficients, intercepts, is_separable, has_converged = self._model
        if is_separable:
            warnings.warn(
                "the classes are separable, so the coefficients are arbitrary; set l2 above 0",
                stacklevel=2,
            )
        elif not has_converged:
            warnings.warn(
                "the fit did not converge, so the coefficients are rough; set a larger l2",
                stacklevel=2,
            )
        if n_classes == 2:
            self.coef_ = coefficients[1:]
            self.intercept_ = intercepts[1:]
        else:
            # Our model measures each class against the first class. scikit-learn measures each
            # against the mean of all classes.
            self.coef_ = coefficients - coefficients.mean(axis=0)
            self.intercept_ = intercepts - intercepts.mean()
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(n_rows, n_classes), in the order of `classes_`."""
        return self._prediction_columns(self._validate_new(X))

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        rows = self._validate_new(X)
        return log_softmax(self._model.logits(rows), axis=1)

    def _prediction_columns(self, rows: np.ndarray) -> np.ndarray:
        return self._model.predict(rows)

    def predict(self, X: ArrayLike) -> np.ndarray:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]


@dataclass(repr=False, eq=False)
class GradientDescentRegressor(_LinearRegressor):
    """Linear regression by gradient descent.

    The parameters are named after the config keys of the `linear_regression` experiment.
    `fit` sets `coef_`, `intercept_` and `best_epoch_`. It also sets `train_loss_` and
    `valid_loss_`, which hold the losses by epoch.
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
        params = self._params(DescentParams)
        seed = self._seed()
        X, y, weights = self._validate_training(X, y, sample_weight)
        validation = None
        if self.valid_size:
            train, valid = hold_out(np.arange(len(y)), self.valid_size, seed)
            validation = (X[valid], y[valid], weights_of(weights, valid))
            X = X[train]
            y = y[train]
            weights = weights_of(weights, train)
        descent = descend(X, y, params, seed, validation, weights=weights)
        self.coef_, self.intercept_ = descent.model
        self.train_loss_ = descent.train_loss
        self.valid_loss_ = descent.valid_loss
        self.best_epoch_ = descent.best_epoch
        return self
