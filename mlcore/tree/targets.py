"""The target in the one form that classification and regression trees share."""

import math
from typing import NamedTuple

import numpy as np

from mlcore.arrays import as_floats


class Targets(NamedTuple):
    # Its type tells the compiler the task, so that a run compiles only the half that it needs.
    y: np.ndarray  # (n_rows,) classes as uint32, or the regression target in `unit`s as float64
    class_weight: np.ndarray  # (n_classes,); regression has a single class
    unit: float  # for classification, the least weight above 0
    row_weight: np.ndarray = np.empty(
        0
    )  # (n_rows,), or empty where rows have no weights of their own

    @property
    def is_regression(self) -> bool:
        return self.y.dtype == float

    @property
    def are_only_counted(self) -> bool:
        return (
            not self.is_regression
            and not len(self.row_weight)
            and bool((self.class_weight == 1).all())
        )


def class_targets(y: np.ndarray, weights: np.ndarray) -> Targets:
    return Targets(y.astype(np.uint32), weights, float(weights[weights > 0].min()))


def regression_targets(y: np.ndarray) -> Targets:
    y = as_floats(y, "y", ndim=1)
    unit = unit_of(y)
    return Targets(y / unit, np.ones(1), unit)


def unit_of(values: np.ndarray) -> float:
    """A power of two near the largest value: dividing by it is exact, and keeps squares in range."""
    return math.ldexp(1.0, math.frexp(np.abs(values).max())[1] - 1)
