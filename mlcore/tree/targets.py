"""The target in the one form that classification and regression trees share."""

import math
from typing import NamedTuple

import numpy as np

from mlcore.arrays import as_floats


class Targets(NamedTuple):
    is_regression: bool
    classes: np.ndarray  # (n_rows,) uint32; regression has the single class 0
    class_weight: np.ndarray  # (n_classes,)
    response: np.ndarray  # (n_rows,) the regression target in `unit`s; empty for classification
    unit: float  # for classification, the least weight above 0
    row_weight: np.ndarray = np.empty(0)  # (n_rows,), or empty where rows have no weights of their own


def class_targets(y: np.ndarray, weights: np.ndarray) -> Targets:
    return Targets(False, y.astype(np.uint32), weights, np.empty(0), float(weights[weights > 0].min()))


def regression_targets(y: np.ndarray) -> Targets:
    y = as_floats(y, "y", ndim=1)
    unit = unit_of(y)
    return Targets(True, np.zeros(len(y), np.uint32), np.ones(1), y / unit, unit)


def unit_of(values: np.ndarray) -> float:
    """A power of two near the largest value: dividing by it is exact, and keeps squares in range."""
    return math.ldexp(1.0, math.frexp(np.abs(values).max())[1] - 1)
