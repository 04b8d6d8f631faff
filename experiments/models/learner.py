"""What an evaluation needs of any model."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from experiments.tables.dataset import Dataset

Progress = Callable[[float], None]  # takes the share of the work that is done


def unwatched(share: float) -> None:
    """A Progress callback that does nothing."""


class Model(ABC):
    importances: np.ndarray | None = None  # (n_features,)
    gives_probabilities = True  # False if its outputs are scores from 0 to 1 that only rank rows

    @abstractmethod
    def predict(self, X: np.ndarray) -> np.ndarray:
        """Probabilities (n_rows, n_classes) or estimates (n_rows, 1), for rows like a Dataset's."""

    def classify(self, X: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Each row's class code, (n_rows,). `outputs` is what `predict` gave for `X`."""
        return outputs.argmax(axis=1)

    def spread(self, X: np.ndarray) -> np.ndarray | None:
        """How unsure the model is of each row's estimate, (n_rows,); None if it cannot tell."""
        return None


class Learner(ABC):
    # The name of the parameter, if any, that makes this learner favour some classes.
    reweighting: str | None = None

    @abstractmethod
    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> Model:
        """A model that has learnt from `rows` of `data`, and from no others."""

    def seconds(self, data: Dataset) -> float | None:
        """Roughly how long a fit takes, if that is known beforehand.

        Unlike a clock's reading, this estimate is the same in every run.
        """
        return None


class ConstantLearner(Learner):
    """Predicts the same for every row: each class's share, or in regression the mean target."""

    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> Model:
        y = data.y[rows]
        weights = data.weights_of(rows)
        if not data.labels:
            return _Constant(np.average(y, weights=weights, keepdims=True))
        class_sizes = np.bincount(y, weights, minlength=len(data.labels))
        return _Constant(class_sizes / class_sizes.sum())


class _Constant(Model):
    def __init__(self, output: np.ndarray) -> None:
        self.output = output

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.tile(self.output, (len(X), 1))
