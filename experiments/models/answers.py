"""A saved model's predictions for some rows."""

from typing import NamedTuple

import numpy as np


class Answers(NamedTuple):
    X: np.ndarray
    # Class probabilities or scores, (n_rows, n_classes). In regression, predictions, (n_rows, 1).
    outputs: np.ndarray
    predicted: np.ndarray  # class codes in classification; numbers in regression
    bounds: np.ndarray  # (n_rows, 2): low and high; (n_rows, 0) without an interval

    def take(self, rows: np.ndarray) -> "Answers":
        return Answers(self.X[rows], self.outputs[rows], self.predicted[rows], self.bounds[rows])
