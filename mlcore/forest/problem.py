"""What a forest is to learn, in the forms that the kernels take."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlcore.arrays import Weights, weights_of
from mlcore.errors import InputError
from mlcore.forest.params import MIN_CLASS_WEIGHT, ForestParams, TreeRules
from mlcore.tree.sampling import plan_samples
from mlcore.tree.targets import (
    Targets,
    VectorTargets,
    class_targets,
    class_vectors,
    regression_targets,
    regression_vectors,
    unit_of,
)

BITS_PER_NAT = 1 / math.log(2)  # the kernel takes natural logarithms, but entropy is given in bits


class Problem:
    """The targets and weights of a table's rows, and how the trees sample those rows.

    The trees learn from `rows`, or from every row if `rows` is None.
    `y` holds positions in `labels`. In regression, `labels` is None and `y` holds numbers.
    With several targets, `y` has a column for each, and `labels` concatenates their classes.
    A row's weight is its chance of being drawn; with no bootstrap, it is how much the row counts.
    """

    def __init__(
        self,
        y: np.ndarray,
        labels: Sequence[Any] | None,
        params: ForestParams,
        rows: np.ndarray | None,
        weights: Weights,
        rules: TreeRules,
    ) -> None:
        self.y = y
        self.labels = labels
        self.params = params
        self.rules = rules
        self.rows = np.arange(len(y), dtype=np.uint32) if rows is None else rows
        self.n_targets = 1 if y.ndim == 1 else y.shape[1]
        self._weight_unit = 1.0 if weights is None else unit_of(weights)
        self.weights = None if weights is None else weights / self._weight_unit

        is_entropy_or_poisson = rules.is_entropy or rules.is_poisson
        needs_vectors = is_entropy_or_poisson or self.n_targets > 1 or rules.min_leaf_share > 0
        self.vector_targets = self._as_vectors() if needs_vectors else None
        self.targets = self._targets_of_all_rows()
        if self.weights is not None and not rules.bootstrap:
            self.targets = self.targets._replace(row_weight=self.weights)
        self.strata = plan_samples(
            self.rows,
            self.targets,
            self.weights,
            params.sample_size,
            params.balanced,
            rules.draws,
            rules.bootstrap,
        )

    @property
    def n_columns(self) -> int:
        """The number of columns in a prediction."""
        return len(self.labels) if self.labels else self.n_targets

    @property
    def leaf_weight_unit(self) -> float:
        """The factor that turns a leaf's weight back into the scale of the given row weights.

        With a bootstrap it is 1, because a leaf's weight then comes from the number of draws.
        """
        return 1.0 if self.rules.bootstrap else self._weight_unit

    @property
    def impurity_unit(self) -> float:
        """The factor that turns the kernel's impurities into scikit-learn's."""
        if self.labels:
            return BITS_PER_NAT if self.rules.is_entropy else 1.0
        unit = self.vector_targets.unit if self.vector_targets else self.targets.unit
        return unit if self.rules.is_poisson else unit * unit

    @property
    def balances_each_bootstrap(self) -> bool:
        """Whether each tree takes its class weights from its own sample."""
        if not self.labels or not self.rules.bootstrap:
            return False
        # `class_weight` may be an array, which without `str` would be compared entry by entry.
        return str(self.params.class_weight) == "balanced_subsample"

    @property
    def counts_only(self) -> bool:
        """Whether the kernel's sums are mere counts of classes."""
        if self.vector_targets or self.balances_each_bootstrap:
            return False
        return self.targets.are_unweighted_classes

    def targets_of_sample(self, counts: np.ndarray) -> Targets:
        """The targets, with the class weights that balance one tree's sample.

        `counts` (n_rows,) says how often the sample drew each row.
        """
        labels = self.labels or []
        cell_counts = counts.repeat(self.n_targets)  # one for each cell of y
        class_sizes = np.bincount(self.y.ravel(), cell_counts, minlength=len(labels))
        class_weight = self.params.class_weights(labels, class_sizes)
        if self.n_targets == 1:
            return class_targets(self.y, class_weight)

        # A row's weight is the product of its classes' weights, relative to the heaviest row drawn.
        # The product is taken as a sum of logs, so that it cannot overflow.
        log_weights = np.log(class_weight)[self.y].sum(axis=1)
        log_of_heaviest_drawn = log_weights[counts > 0].max()
        log_ratios = log_weights - log_of_heaviest_drawn
        log_ratios = log_ratios.clip(max=0)  # a row that was not drawn may be heavier still
        row_weight = np.exp(log_ratios).clip(min=MIN_CLASS_WEIGHT)
        return self.targets._replace(row_weight=row_weight)

    def _as_vectors(self) -> VectorTargets:
        self.params.check_for_vectors(self.n_targets)
        y = self.y.reshape(len(self.y), self.n_targets)
        if self.labels:
            return class_vectors(y, len(self.labels))
        vectors = regression_vectors(y)
        target_has_nonzero = vectors.values.any(axis=0)
        suits_poisson = vectors.values.min() >= 0 and target_has_nonzero.all()
        if self.rules.is_poisson and not suits_poisson:
            raise InputError("criterion='poisson' needs a y with no value below 0, and some above")
        return vectors

    def _targets_of_all_rows(self) -> Targets:
        if self.labels is None:
            self.params.check_for_regression()
        if self.vector_targets and not self.vector_targets.is_single_classification:
            # The vectors hold the targets. The kernel still reads the rows' weights from a Targets,
            # so return one in which every row has the same dummy class.
            return class_targets(np.zeros(len(self.y)), class_weight=np.ones(1))
        if self.labels is None:
            return regression_targets(self.y)

        n_classes = len(self.labels)
        if self.y.min() < 0 or self.y.max() >= n_classes:
            raise InputError(f"y must hold class codes from 0 to {n_classes - 1}")
        weights = weights_of(self.weights, self.rows)
        class_sizes = np.bincount(self.y[self.rows], weights, minlength=n_classes)
        return class_targets(self.y, self.params.class_weights(self.labels, class_sizes))
