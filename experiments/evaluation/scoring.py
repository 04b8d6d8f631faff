"""The scores that fit a dataset's task, and the one among them that is the result."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from experiments.config.names import unknown
from experiments.models.learner import Model
from experiments.tables.dataset import Dataset
from mlcore import metrics
from mlcore.arrays import Weights
from mlcore.errors import InputError


@dataclass(frozen=True)
class Scoring:
    names: tuple[str, ...]
    metric: str
    positive: int | None  # the position of the positive class; None in regression

    @classmethod
    def of(cls, data: Dataset, metric: str = "auto", positive: str | float | None = None) -> Self:
        names = metrics.CLASSIFICATION_SCORES if data.labels else metrics.REGRESSION_SCORES
        if metric not in ("auto", *names):
            choices = ", ".join(names)
            raise InputError(
                f"metric={metric} does not fit task={data.task}; change one. Its metrics are {choices}"
            )
        position = 1 if positive is None else _position(positive, data.labels or [])
        return cls(
            names, names[0] if metric == "auto" else metric, position if data.labels else None
        )

    def judge(
        self, model: Model, X: np.ndarray, actual: np.ndarray, weights: Weights
    ) -> tuple[np.ndarray, np.ndarray, metrics.Scores]:
        """(the model's outputs, its predictions, their scores)"""
        outputs = model.predict(X)
        if self.positive is None:
            return outputs, outputs[:, 0], metrics.regression_scores(actual, outputs[:, 0], weights)
        predicted = model.classify(X, outputs)
        scores = metrics.classification_scores(actual, outputs, self.positive, predicted, weights)
        return (
            outputs,
            predicted,
            scores if model.gives_probabilities else scores | {"log_loss": None, "brier": None},
        )

    def merit(self, model: Model, actual: np.ndarray, weights: Weights, X: np.ndarray) -> float:
        """The metric, signed so that higher is better."""
        value = self.judge(model, X, actual, weights)[2][self.metric] or 0.0
        return -value if metrics.lower_is_better(self.metric) else value


def _position(given: str | float, labels: list[Any]) -> int:
    if len(labels) != 2:
        raise InputError("positive applies only to a target with two classes")
    for position, label in enumerate(labels):
        if given == label or str(given).lower() == str(label).lower():
            return position
    raise unknown("positive class", given, map(str, labels))
