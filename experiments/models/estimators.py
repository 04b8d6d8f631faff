"""Any scikit-learn estimator as a Learner."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from experiments.models.learner import Learner, Model, Progress, unwatched
from experiments.models.one_hot import learn_expansion, one_hot
from experiments.tables.dataset import Dataset
from mlcore import seeding
from mlcore.errors import InputError

MOST_NATIVE_CATEGORIES = 255  # scikit-learn's boosting takes no more

Encode = Callable[[np.ndarray], Any]


class EstimatorLearner(Learner):
    def __init__(self, estimator: Any) -> None:
        from sklearn.base import BaseEstimator, is_classifier, is_regressor

        if not isinstance(estimator, BaseEstimator) or not (
            is_classifier(estimator) or is_regressor(estimator)
        ):
            raise InputError(
                f"cross_validate takes a scikit-learn classifier or regressor; got {estimator!r}"
            )
        self.estimator, self.task = (
            estimator,
            "classification" if is_classifier(estimator) else "regression",
        )
        weights = [
            name
            for name in ("class_weight", "balanced")
            if any(_parameters(estimator, name).values())
        ]
        self.reweighting = weights[0] if weights else None

    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> Model:
        from sklearn.base import clone

        if self.task != data.task:
            raise InputError(
                f"{type(self.estimator).__name__} does {self.task}, but task={data.task}"
            )
        estimator = clone(self.estimator)
        unseeded = [
            name for name, state in _parameters(estimator, "random_state").items() if state is None
        ]
        estimator.set_params(**{name: seeding.integer(seed, name) for name in unseeded})
        encode, owners = _learn_encoding(estimator, data, rows)
        # Any estimator takes the classes' codes, but weights by class name the labels.
        by_label = any(
            isinstance(weights, dict) for weights in _parameters(estimator, "class_weight").values()
        )
        targets = (
            (np.array(data.labels) if by_label else np.arange(len(data.labels)))
            if data.labels
            else None
        )
        weighting = (
            {} if data.weights is None else {_weights_keyword(estimator): data.weights[rows]}
        )
        estimator.fit(
            encode(data.X[rows]),
            data.y[rows] if targets is None else targets[data.y[rows]],
            **weighting,
        )
        model = EstimatorModel(estimator, encode, targets)
        if len(importances := getattr(estimator, "feature_importances_", ())) == len(owners):
            model.importances = np.bincount(owners, importances, len(data.columns))
        return model


class EstimatorModel(Model):
    def __init__(self, fitted: Any, encode: Encode, targets: np.ndarray | None) -> None:
        """`targets` is what stood for each class when it was fitted; None in regression."""
        self.estimator, self.encode, self.targets = fitted, encode, targets
        self.gives_probabilities = hasattr(fitted, "predict_proba")

    def predict(self, X: np.ndarray) -> np.ndarray:
        estimator, encoded = self.estimator, self.encode(X)
        if self.targets is None:
            return np.reshape(estimator.predict(encoded), (len(X), 1)).astype(float)
        outputs, seen = np.zeros((len(X), len(self.targets))), self._codes(estimator.classes_)
        if self.gives_probabilities:
            outputs[:, seen] = estimator.predict_proba(encoded)
        elif hasattr(estimator, "decision_function"):
            margins = estimator.decision_function(encoded)
            margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
            outputs[:, seen] = 0.5 + 0.5 * margins / (
                1 + np.abs(margins)
            )  # their order is all that counts
        else:
            outputs[np.arange(len(X)), self.classify(X, outputs)] = 1
        return outputs

    def classify(self, X: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """It may have a threshold of its own."""
        return self._codes(self.estimator.predict(self.encode(X)))

    def _codes(self, targets: np.ndarray) -> np.ndarray:
        return pd.Index(self.targets).get_indexer(np.ravel(targets))


def _parameters(estimator: Any, name: str) -> dict[str, Any]:
    """Those of this name, also in the estimators inside it."""
    return {
        key: value
        for key, value in estimator.get_params().items()
        if key.rpartition("__")[2] == name
    }


def _weights_keyword(estimator: Any) -> str:
    """Of a pipeline, only the last step is weighted."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(estimator, Pipeline):
        return f"{estimator.steps[-1][0]}__{_weights_keyword(estimator.steps[-1][1])}"
    if type(estimator).__module__.startswith("sklearn.model_selection"):
        return _weights_keyword(estimator.estimator)
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"{type(estimator).__name__} takes no sample_weight, so it cannot be fitted with weights="
        )
    return "sample_weight"


def _steps(estimator: Any) -> Iterator[Any]:
    """The estimators that the rows pass through, in order."""
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            yield from _steps(step) if step not in (None, "passthrough") else ()
    elif type(estimator).__module__.startswith(("sklearn.model_selection", "sklearn.calibration")):
        yield from _steps(estimator.estimator) if estimator.estimator is not None else [estimator]
    else:
        yield estimator


def _learn_encoding(estimator: Any, data: Dataset, rows: np.ndarray) -> tuple[Encode, np.ndarray]:
    """What gives it rows in a form that it takes; and for each of their columns, the feature that it comes from."""
    from sklearn.compose import ColumnTransformer
    from sklearn.utils import get_tags

    steps = list(_steps(estimator))
    first, kind = steps[0], type(steps[0])
    is_native = (
        "categorical_features" in first.get_params()
        or kind.__module__ == "mlcore.estimators.forests"
    )
    if is_native or isinstance(first, ColumnTransformer) or kind.__name__.endswith("Encoder"):
        return _learn_frame(data, rows, MOST_NATIVE_CATEGORIES if is_native else None), np.arange(
            len(data.columns)
        )
    expansion = learn_expansion(data, rows)
    owners = np.repeat(np.arange(len(data.columns)), np.maximum(data.n_categories, 1))
    seen = np.flatnonzero((expansion.fills > 0) | (np.array(data.n_categories)[owners] == 0))
    imputes = any("Imputer" in type(step).__name__ for step in steps)
    if imputes or all(get_tags(step).input_tags.allow_nan for step in steps):
        return lambda X: one_hot(data.columns, X)[:, seen], owners[seen]
    return lambda X: expansion.apply(X)[:, seen], owners[seen]


def _learn_frame(data: Dataset, rows: np.ndarray, most: int | None) -> Encode:
    """A DataFrame whose categories are the commonest in the training rows; any other is missing."""
    kept = {
        p: np.sort(pd.Series(data.X[rows, p]).value_counts().index[:most])
        for p in np.flatnonzero(data.n_categories)
    }

    def encode(X: np.ndarray) -> pd.DataFrame:
        frame = pd.DataFrame(X, columns=data.names)
        for position, codes in kept.items():
            names = np.array(data.columns[position].categories, object)[codes.astype(int)]
            frame.isetitem(
                position,
                pd.Categorical.from_codes(pd.Index(codes).get_indexer(X[:, position]), names),
            )
        return frame

    return encode
