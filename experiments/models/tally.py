"""What can be said of a model's predictions for a table, added up a block at a time."""

import math

import numpy as np

from experiments.models.saved import SavedModel
from mlcore import metrics
from mlcore.arrays import row_hashes


class Tally:
    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved
        self.n_rows = self.n_trained_on = self.n_scored = 0
        self._confusion = np.zeros((len(saved.labels or ()),) * 2, int)
        self._sums, self._origin = np.zeros(4), 0.0  # of y, y², and the errors' squares and sizes

    def add(self, X: np.ndarray, y: np.ndarray | None, outputs: np.ndarray) -> None:
        self.n_rows += len(X)
        if len(known := self._saved.trained_on):
            hashes = np.sort(row_hashes(X))
            self.n_trained_on += int(
                (known.take(known.searchsorted(hashes), mode="clip") == hashes).sum()
            )
        if y is None or np.isnan(y).all():
            return
        outputs, y = outputs[~np.isnan(y)], y[~np.isnan(y)]
        if self._saved.labels:
            self._confusion += metrics.confusion_matrix(
                y, outputs.argmax(axis=1), len(self._confusion)
            )
        else:
            self._origin = (
                self._origin if self.n_scored else y.mean()
            )  # so that a large offset costs no digits
            shifted, errors = y - self._origin, np.abs(outputs[:, 0] - y)
            self._sums += [
                shifted.sum(),
                np.square(shifted).sum(),
                np.square(errors).sum(),
                errors.sum(),
            ]
        self.n_scored += len(y)

    @property
    def was_trained_on(self) -> bool:
        """Whether more rows match than by chance. New rows match about as often as a training row has a twin."""
        _, counts = np.unique(known := self._saved.trained_on, return_counts=True)
        if not self.n_trained_on or self.n_trained_on == self.n_rows == len(known):
            return self.n_trained_on > 0
        chance = counts[counts > 1].sum() / len(known)
        error = math.sqrt(chance * (1 - chance) * (1 / self.n_rows + 2 / len(known)))
        return bool(self.n_trained_on / self.n_rows > chance + 4 * error)

    @property
    def scores(self) -> metrics.Scores:
        if self._saved.labels:
            return metrics.confusion_scores(self._confusion, self._saved.positive)
        mean, square, mse, mae = self._sums / self.n_scored
        return {
            "r2": 1 - mse / (square - mean**2) if square > mean**2 else None,
            "rmse": math.sqrt(mse),
            "mae": mae,
        }
