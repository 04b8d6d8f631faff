"""The target in the one form that classification and regression trees share."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlcore.arrays import as_floats
from mlcore.errors import InputError
from mlcore.forest.params import ForestParams


class Targets(NamedTuple):
    is_regression: bool
    classes: np.ndarray  # (n_rows,) uint32; regression has the single class 0
    class_weight: np.ndarray  # (n_classes,)
    response: np.ndarray  # (n_rows,) the regression target in `unit`s; empty for classification
    unit: float


def class_targets(y: np.ndarray, labels: Sequence[Any], rows: np.ndarray, params: ForestParams) -> Targets:
    if y.min() < 0 or y.max() >= len(labels):
        raise InputError(f"y must hold class codes from 0 to {len(labels) - 1}")
    weights = params.class_weights(labels, np.bincount(y[rows], minlength=len(labels)))
    weights = weights / _unit(weights) if len(labels) > 1 else np.ones(1)
    return Targets(False, y.astype(np.uint32), weights, np.empty(0), 1.0)


def regression_targets(y: np.ndarray, params: ForestParams) -> Targets:
    params.check_for_regression()
    y = as_floats(y, "y", ndim=1)
    unit = _unit(y)
    return Targets(True, np.zeros(len(y), np.uint32), np.ones(1), y / unit, unit)


def _unit(values: np.ndarray) -> float:
    """A power of two near the largest value: dividing by it is exact, and keeps squares in range."""
    return math.ldexp(1.0, math.frexp(np.abs(values).max())[1] - 1)
