"""Any scikit-learn estimator as a Learner."""

from typing import Any

import numpy as np
import pandas as pd

from experiments.models.encoding import Encode, learn_encoding
from experiments.models.learner import Learner, Model, Progress, unwatched
from experiments.models.nested_estimators import parameters_named, weights_keyword
from experiments.tables.dataset import Dataset
from mlcore import seeding
from mlcore.errors import InputError


class EstimatorLearner(Learner):
    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.task = _task_of(estimator)
        self.reweighting = _reweighting(estimator)

    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> Model:
        if self.task != data.task:
            name = type(self.estimator).__name__
            raise InputError(f"{name} does {self.task}, but task={data.task}")
        estimator = _seeded_clone(self.estimator, seed)
        encoding = learn_encoding(estimator, data, rows)
        class_targets = _class_targets(estimator, data)
        y = data.y[rows]
        if class_targets is not None:
            y = class_targets[y]
        fit_keywords = {}
        if data.weights is not None:
            fit_keywords[weights_keyword(estimator)] = data.weights[rows]
        estimator.fit(encoding.encode(data.X[rows]), y, **fit_keywords)

        model = EstimatorModel(estimator, encoding.encode, class_targets)
        importances = getattr(estimator, "feature_importances_", ())
        if len(importances) == len(encoding.owners):
            n_features = len(data.columns)
            model.importances = np.bincount(encoding.owners, importances, minlength=n_features)
        return model


class EstimatorModel(Model):
    def __init__(self, fitted: Any, encode: Encode, class_targets: np.ndarray | None) -> None:
        """`class_targets` is what stood for each class in the fit; None in regression."""
        self.estimator = fitted
        self.encode = encode
        self.class_targets = class_targets
        self.gives_probabilities = hasattr(fitted, "predict_proba")

    def predict(self, X: np.ndarray) -> np.ndarray:
        estimator = self.estimator
        encoded = self.encode(X)
        if self.class_targets is None:
            estimates = estimator.predict(encoded)
            return np.reshape(estimates, (len(X), 1)).astype(float)
        outputs = np.zeros((len(X), len(self.class_targets)))
        seen_classes = self._codes(estimator.classes_)
        if self.gives_probabilities:
            outputs[:, seen_classes] = estimator.predict_proba(encoded)
        elif hasattr(estimator, "decision_function"):
            outputs[:, seen_classes] = _squashed(estimator.decision_function(encoded))
        else:
            predicted = self.classify(X, outputs)
            outputs[np.arange(len(X)), predicted] = 1
        return outputs

    def classify(self, X: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """The classes that the estimator itself predicts: it may have a threshold of its own."""
        return self._codes(self.estimator.predict(self.encode(X)))

    def _codes(self, targets: np.ndarray) -> np.ndarray:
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
    """An unfitted copy, in which every `random_state` that was left open derives from `seed`."""
    from sklearn.base import clone

    copy = clone(estimator)
    states = parameters_named(copy, "random_state")
    seeds = {key: seeding.integer(seed, key) for key, state in states.items() if state is None}
    copy.set_params(**seeds)
    return copy


def _class_targets(estimator: Any, data: Dataset) -> np.ndarray | None:
    """What stands for each class in the estimator's `y`; None in regression.

    Any estimator takes the classes' codes, but a dict of class weights names their labels.
    """
    if not data.labels:
        return None
    class_weights = parameters_named(estimator, "class_weight").values()
    if any(isinstance(weights, dict) for weights in class_weights):
        return np.array(data.labels)
    return np.arange(len(data.labels))


def _squashed(margins: np.ndarray) -> np.ndarray:
    """A decision function's margins as numbers from 0 to 1, (n_rows, n_classes).

    They are no probabilities: their order is all that counts.
    """
    if margins.ndim == 1:  # with two classes, only the second has a margin
        margins = np.column_stack([-margins, margins])
    return 0.5 + 0.5 * margins / (1 + np.abs(margins))
