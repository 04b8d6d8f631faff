"""The scores that suit a dataset's task. One of them, the "metric", is the run's result."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from experiments.config.names import unknown
from experiments.models.learner import Model
from experiments.store.score import Score
from experiments.tables.dataset import Dataset
from mlcore import metrics
from mlcore.arrays import Weights
from mlcore.errors import InputError

DEFAULT_POSITIVE = 1  # the second class: yes, True or 1 sorts after no, False or 0
_SCORES_THAT_NEED_PROBABILITIES = ("log_loss", "brier")


class Judged(NamedTuple):
    outputs: np.ndarray  # (n_rows, n_classes), or (n_rows, 1) in regression
    predicted: np.ndarray  # (n_rows,): class codes, or numbers
    scores: metrics.Scores


@dataclass(frozen=True)
class Scoring:
    names: tuple[str, ...]
    metric: str
    positive: int | None  # the position of the positive class; None in regression

    @classmethod
    def of(cls, data: Dataset, metric: str = "auto", positive: str | float | None = None) -> Self:
        """The scoring with this metric and this positive class. Both must suit the table's task.

        Here `positive` is the class's label, as the user gave it, and not its position.
        """
        names = metrics.CLASSIFICATION_SCORES if data.labels else metrics.REGRESSION_SCORES
        if metric == "auto":
            metric = names[0]
        if metric not in names:
            raise InputError(
                f"metric={metric} does not fit task={data.task}; change one of the two. "
                f"That task's metrics are {', '.join(names)}"
            )
        return cls(names, metric, _positive_position(positive, data.labels or []))

    def judge(self, model: Model, X: np.ndarray, actual: np.ndarray, weights: Weights) -> Judged:
        """The model's predictions for these rows, and their scores."""
        outputs = model.predict(X)
        is_regression = self.positive is None
        predicted = outputs[:, 0] if is_regression else model.classify(X, outputs)
        scores = self.scores(actual, outputs, predicted, weights, model.gives_probabilities)
        return Judged(outputs, predicted, scores)

    def scores(
        self,
        actual: np.ndarray,
        outputs: np.ndarray,
        predicted: np.ndarray,
        weights: Weights,
        are_probabilities: bool,
    ) -> metrics.Scores:
        if self.positive is None:
            return metrics.regression_scores(actual, predicted, weights)
        scores = metrics.classification_scores(actual, outputs, self.positive, predicted, weights)
        if not are_probabilities:
            for name in _SCORES_THAT_NEED_PROBABILITIES:
                scores[name] = None
        return scores

    def merit(self, model: Model, X: np.ndarray, actual: np.ndarray, weights: Weights) -> float:
        """The metric on these rows, signed so that higher is better; 0 where it is undefined."""
        scores = self.judge(model, X, actual, weights).scores
        value = scores[self.metric] or 0.0
        return -Score(self.metric).loss(value)


def _positive_position(given: str | float | None, labels: list[Any]) -> int | None:
    """The position among `labels` of the class that the user named; None in regression."""
    if given is None:
        return DEFAULT_POSITIVE if labels else None
    if len(labels) != 2:
        raise InputError("positive applies only to a target with two classes")
    for position, label in enumerate(labels):
        if given == label or str(given).lower() == str(label).lower():
            return position
    raise unknown("positive class", given, [str(label) for label in labels])
