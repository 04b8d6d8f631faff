"""The target in the one form that classification and regression trees share."""

import math
from typing import NamedTuple

import numpy as np

from mlcore.arrays import as_floats


class Targets(NamedTuple):
    # The dtype of `y` tells the compiler the task, so a run compiles only classification or only
    # regression.
    y: np.ndarray  # (n_rows,) classes as uint32, or the regression target in `unit`s as float64
    class_weight: np.ndarray  # (n_classes,); regression has a single class
    # In regression, what `y` was divided by. In classification, the least class weight above 0.
    unit: float
    row_weight: np.ndarray = np.empty(0)  # (n_rows,), or empty where rows have no weights

    @property
    def is_regression(self) -> bool:
        return self.y.dtype == float

    @property
    def are_unweighted_classes(self) -> bool:
        """Whether these are classes with no weights of any kind."""
        if self.is_regression or len(self.row_weight) > 0:
            return False
        return bool((self.class_weight == 1).all())


class VectorTargets(NamedTuple):
    """Each row's targets as one sparse vector, as the module `vectors` describes."""

    columns: np.ndarray  # (n_rows, n_targets) uint32: where each row's vector is not 0
    values: np.ndarray  # (n_rows, n_targets): the vector's values in those columns, in `unit`s
    n_columns: int
    unit: float
    is_regression: bool
    is_single_classification: bool  # whether this is classification with only one target


def class_vectors(y: np.ndarray, n_classes: int) -> VectorTargets:
    """The vectors of the class codes `y`, which is (n_rows, n_targets).

    The codes run on from one target to the next: if the first target has the classes 0 and 1, the
    second target's classes start at 2.
    """
    return VectorTargets(
        columns=y.astype(np.uint32, order="C"),
        values=np.ones(y.shape),
        n_columns=n_classes,
        unit=1.0,
        is_regression=False,
        is_single_classification=y.shape[1] == 1,
    )


def regression_vectors(y: np.ndarray) -> VectorTargets:
    y = as_floats(y, "y", ndim=2)
    n_rows, n_targets = y.shape
    unit = unit_of(y)
    return VectorTargets(
        columns=np.tile(np.arange(n_targets, dtype=np.uint32), (n_rows, 1)),
        values=y / unit,
        n_columns=n_targets,
        unit=unit,
        is_regression=True,
        is_single_classification=False,
    )


def class_targets(y: np.ndarray, class_weight: np.ndarray) -> Targets:
    positive_weights = class_weight[class_weight > 0]
    lightest = float(positive_weights.min())
    return Targets(y.astype(np.uint32), class_weight, unit=lightest)


def regression_targets(y: np.ndarray) -> Targets:
    y = as_floats(y, "y", ndim=1)
    unit = unit_of(y)
    return Targets(y / unit, class_weight=np.ones(1), unit=unit)


def unit_of(values: np.ndarray) -> float:
    """A power of two near the largest value. Dividing by it is exact, and keeps squares finite."""
    _, exponent = math.frexp(np.abs(values).max())
    return math.ldexp(1.0, exponent - 1)
