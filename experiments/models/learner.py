"""What an evaluation needs of any model."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from experiments.tables.dataset import Dataset

Progress = Callable[[float], None]  # takes the share of the work that is done
unwatched: Progress = lambda share: None  # noqa: E731


class Model(ABC):
    importances: np.ndarray | None = None  # (n_features,)
    gives_probabilities = True  # or only numbers from 0 to 1 that rank the rows

    @abstractmethod
    def predict(self, X: np.ndarray) -> np.ndarray:
        """From rows like a Dataset's to (n_rows, n_classes) probabilities, or (n_rows, 1) estimates."""

    def classify(self, X: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1)


class Learner(ABC):
    reweighting: str | None = None  # the parameter, if any, that makes it favour some classes

    @abstractmethod
    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> Model:
        """Learn from `rows` of `data`, and from no others."""

    def seconds(self, data: Dataset) -> float | None:
        """Roughly what a fit takes, if that is known beforehand. Unlike a clock, it is the same in every run."""
        return None


class ConstantLearner(Learner):
    """The classes' shares, or the mean."""

    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> Model:
        y, weights = data.y[rows], data.weights_of(rows)
        if not data.labels:
            return _Constant(np.average(y, weights=weights, keepdims=True))
        sizes = np.bincount(y, weights, len(data.labels))
        return _Constant(sizes / sizes.sum())


class _Constant(Model):
    def __init__(self, output: np.ndarray) -> None:
        self.output = output

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.tile(self.output, (len(X), 1))
