"""A fitted linear model, and the penalty that it may be fitted with."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import as_floats, check_width
from mlcore.params import Params, param
from mlcore.rules import number


class LinearModel(NamedTuple):
    coefficients: np.ndarray  # (n_features,), in the data's units
    intercept: float

    def predict(self, X: ArrayLike) -> np.ndarray:
        """(n_rows,) predictions."""
        X = as_floats(X, "X", ndim=2)
        check_width(X, len(self.coefficients))
        # Not BLAS, whose last bits depend on its thread count and on the other rows in the batch.
        return np.einsum("ij,j->i", X, self.coefficients) + self.intercept


@dataclass(frozen=True)
class Penalty(Params):
    l2: float = param(
        1.0,
        number("from 0 up", lambda l2: l2 >= 0),
        "the penalty on standardised features; 0 is none",
    )
