"""Any scikit-learn estimator as a Learner."""

import warnings
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from experiments.models.class_targets import choose_class_targets, consecutive_codes
from experiments.models.encoding import Encode, learn_encoding
from experiments.models.learner import Learner, Model, Progress, unwatched
from experiments.models.nested_estimators import is_estimator, parameters_named
from experiments.models.row_weights import fit_weighted
from experiments.tables.dataset import Dataset
from mlcore import seeding
from mlcore.arrays import Weights
from mlcore.errors import InputError

_N_CHECKED_ROWS = 50  # few enough that predicting them costs little


class EstimatorLearner(Learner):
    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.task = _task_of(estimator)
        self.reweighting = _reweighting(estimator)
        self._failed_on_labels = False

    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> "EstimatorModel":
        if self.task != data.task:
            name = type(self.estimator).__name__
            raise InputError(f"{name} does {self.task}, but task={data.task}")
        estimator = _seeded_clone(self.estimator, seed)
        encoding = learn_encoding(estimator, data, rows)
        X = encoding.encode(data.X[rows])
        y = data.y[rows]
        weights = data.weights_of(rows)
        if data.labels:
            estimator, class_targets = self._fit_classifier(estimator, X, y, weights, data.labels)
        else:
            estimator = _fitted_copy(estimator, X, y, weights)
            class_targets = None

        model = EstimatorModel(estimator, encoding.encode, class_targets)
        importances = getattr(estimator, "feature_importances_", ())
        n_encoded_columns = len(encoding.owners)
        if len(importances) == n_encoded_columns:
            # A feature's importance is the sum over the encoded columns that come from it.
            n_features = len(data.columns)
            model.importances = np.bincount(encoding.owners, importances, minlength=n_features)
        return model

    def _fit_classifier(
        self, estimator: Any, X: Any, y: np.ndarray, weights: Weights, labels: list[Any]
    ) -> tuple[Any, np.ndarray]:
        """A fitted copy of the classifier, and the value of y that each class had in the fit.

        That value is the class's label, or a code 0, 1, 2 and so on. Some classifiers, such as
        XGBoost, take only codes, but do not declare it. Codes are therefore tried if labels fail.
        There is no retry if a parameter names a class, as `class_weight={3: 2}` does: with new
        codes, that parameter would point at the wrong class.
        """
        from sklearn.exceptions import FitFailedWarning

        # `y` has a class index for each row. `targets` and `codes` each map a class index to a
        # value that the classifier could be fitted on.
        targets, param_naming_class = choose_class_targets(estimator, labels)
        codes = consecutive_codes(y, len(labels))
        if np.array_equal(targets[y], codes[y]):  # so there is nothing else to try
            return _fitted_copy(estimator, X, targets[y], weights), targets
        if param_naming_class:
            try:
                return _fitted_copy(estimator, X, targets[y], weights), targets
            except ValueError as error:
                error.add_note(
                    f"{param_naming_class} names a class, so the classes were not renumbered. "
                    "If the estimator takes only 0, 1, 2 and so on, relabel the target with those."
                )
                raise
        if not self._failed_on_labels:
            # A fit may overwrite X, so this attempt gets a copy. Unlike `deepcopy`, `X.copy()`
            # would change the memory layout, and with it the last digits of the results.
            spare_X = deepcopy(X)
            try:
                # When some candidates fail, a search such as GridSearchCV warns instead of raising.
                # That warning counts as a failure here.
                with warnings.catch_warnings(action="error", category=FitFailedWarning):
                    fitted = _fitted_copy(estimator, spare_X, targets[y], weights)
                if _keeps_to_labels(fitted, X, targets[y]):
                    return fitted, targets
            except Exception:  # if the labels were not the cause, the fit below fails too
                pass
            self._failed_on_labels = True
        return _fitted_copy(estimator, X, codes[y], weights), codes


class EstimatorModel(Model):
    def __init__(self, fitted: Any, encode: Encode, class_targets: np.ndarray | None) -> None:
        """`class_targets` is the value of y that each class had in the fit; None in regression."""
        self.estimator = fitted
        self.encode = encode
        self.class_targets = class_targets
        self.gives_probabilities = hasattr(fitted, "predict_proba")
        if class_targets is not None and not self.gives_probabilities:
            _ask_for_margins_by_class(fitted)

    def predict(self, X: np.ndarray) -> np.ndarray:
        estimator = self.estimator
        encoded = self.encode(X)
        if self.class_targets is None:
            estimates = estimator.predict(encoded)
            return np.reshape(estimates, (len(X), 1)).astype(float)
        outputs = np.zeros((len(X), len(self.class_targets)))
        seen_classes = self._class_indexes(estimator.classes_)
        if self.gives_probabilities:
            outputs[:, seen_classes] = estimator.predict_proba(encoded)
        elif hasattr(estimator, "decision_function"):
            outputs[:, seen_classes] = _squashed(_margins(estimator, encoded))
        else:
            predicted = self.classify(X, outputs)  # `classify` ignores the values in `outputs`
            outputs[np.arange(len(X)), predicted] = 1
        return outputs

    def classify(self, X: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """The classes that the estimator itself predicts: it may have a threshold of its own."""
        return self._class_indexes(self.estimator.predict(self.encode(X)))

    def margins(self, X: np.ndarray) -> np.ndarray:
        """The decision function's values, (n_rows, n_classes).

        An estimator that has no such function gives 1 for the predicted class, and -1 for the rest.
        """
        if self.class_targets is None or not hasattr(self.estimator, "decision_function"):
            return 2 * self.predict(X) - 1
        margins = np.full((len(X), len(self.class_targets)), -np.inf)
        seen_classes = self._class_indexes(self.estimator.classes_)
        margins[:, seen_classes] = _margins(self.estimator, self.encode(X))
        return margins

    def _class_indexes(self, targets: np.ndarray) -> np.ndarray:
        """The index in the Dataset's labels for each of these values of the estimator's y."""
        return pd.Index(self.class_targets).get_indexer(np.ravel(targets))


def _task_of(estimator: Any) -> str:
    from sklearn.base import BaseEstimator, is_classifier, is_regressor

    if isinstance(estimator, BaseEstimator):
        if is_classifier(estimator):
            return "classification"
        if is_regressor(estimator):
            return "regression"
    raise InputError(
        f"cross_validate takes a scikit-learn classifier or regressor; got {estimator!r}"
    )


def _reweighting(estimator: Any) -> str | None:
    """The parameter, if any, that makes the estimator favour some classes."""
    for name in ("class_weight", "balanced"):
        if any(parameters_named(estimator, name).values()):
            return name
    return None


def _seeded_clone(estimator: Any, seed: int | str) -> Any:
    """An unfitted copy, in which every `random_state` that was None derives from `seed`."""
    from sklearn.base import clone

    copy = clone(estimator)
    states = parameters_named(copy, "random_state")
    seeds = {key: seeding.integer(seed, key) for key, state in states.items() if state is None}
    copy.set_params(**seeds)
    return copy


def _fitted_copy(estimator: Any, X: Any, y: np.ndarray, weights: Weights) -> Any:
    from sklearn.base import clone

    copy = clone(estimator)
    if weights is None:
        copy.fit(X, y)
    else:
        fit_weighted(copy, X, y, weights)
    return copy


def _keeps_to_labels(fitted: Any, X: Any, y: np.ndarray) -> bool:
    """Whether a classifier knows every label in `y`, and predicts known labels for a few rows.

    Either check can fail after a successful fit. A semi-supervised model reads the label -1 as
    "unlabelled", and a custom estimator may predict indexes into `classes_` instead of labels.
    """
    known = set(fitted.classes_)
    spacing = max(1, len(y) // _N_CHECKED_ROWS)
    few_rows = deepcopy(X[::spacing])
    predicted = np.ravel(fitted.predict(few_rows))
    return known.issuperset(np.unique(y)) and known.issuperset(predicted)


def _ask_for_margins_by_class(fitted: Any) -> None:
    """Make `decision_function` give a margin for each class, and not for each pair of classes.

    No prediction changes. Pairwise margins are recognised by `decision_function_shape`. Counting
    the margins would not work, since three classes also make three pairs.
    """
    from sklearn.pipeline import Pipeline

    attributes = vars(fitted)
    if attributes.get("decision_function_shape") == "ovo":
        fitted.set_params(decision_function_shape="ovr")
    elif isinstance(fitted, Pipeline):
        _ask_for_margins_by_class(fitted[-1])
    elif "final_estimator_" in attributes:
        # In a stacking ensemble, the base estimators must stay as they are, since the final
        # estimator was fitted on their margins.
        _ask_for_margins_by_class(fitted.final_estimator_)
    else:
        for value in attributes.values():
            if is_estimator(value):
                _ask_for_margins_by_class(value)


def _margins(fitted: Any, X: Any) -> np.ndarray:
    """The decision function's margins, (n_rows, n_classes)."""
    margins = fitted.decision_function(X)
    if margins.ndim == 1:  # with two classes, only the second has a margin
        return np.column_stack([-margins, margins])
    n_classes = len(fitted.classes_)
    if margins.shape[1] != n_classes:
        raise InputError(
            f"{type(fitted).__name__}'s decision_function gives {margins.shape[1]} columns for "
            f"{n_classes} classes; scoring needs one for each class"
        )
    return margins


def _squashed(margins: np.ndarray) -> np.ndarray:
    """A decision function's margins as numbers from 0 to 1, (n_rows, n_classes).

    These numbers are not probabilities. Only their order has a meaning.
    """
    centred = 0.5 * margins / (1 + np.abs(margins))  # from -0.5 to 0.5
    return 0.5 + centred
