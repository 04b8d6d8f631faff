"""The loss of logistic regression, with its gradient and its Hessian.

The first class's logit is 0, so the arrays here leave that class out:

    Z      (n_rows, n_features + 1)         the standardised features, then a column of ones
    theta  (n_classes - 1, n_features + 1)  each class's coefficients, then its intercept
    p      (n_classes - 1, n_rows)          each class's probabilities

With more than two classes, the penalty applies to each class's coefficients minus the mean
coefficients of all classes. In this way the first class is penalised like the others.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlcore.arrays import Weights
from mlcore.linear.centring import root_weighted, row_blocks

# A penalised fit with more parameters than this uses only the Hessian's diagonal.
MOST_HESSIAN_PARAMETERS = 600
HESSIAN_BLOCK_ROWS = 1024  # rows are taken in blocks, since each row is copied for every class
# The sample of rows that the Hessian is estimated from meets both of these minimums.
LEAST_SAMPLE_ROWS = 4000
SAMPLE_ROWS_PER_COLUMN = 25
# A standardised column has a mean square of 1. If its mean square in a sample is below this, the
# sample has missed the column's rare values.
UNSEEN_MEAN_SQUARE = 0.25
LEAST_CURVATURE = 1e-9  # added to the Hessian's diagonal, so that it can always be inverted
PSEUDO_INVERSE_CUTOFF = 1e-14  # an eigenvalue below this share of the largest counts as 0

# Multiplies a gradient by the inverse of the Hessian, or of an estimate of it.
InverseHessian = Callable[[np.ndarray], np.ndarray]


class Point(NamedTuple):
    """A value of the parameters, and what the loss is like there."""

    theta: np.ndarray
    loss: float
    gradient: np.ndarray  # shaped like theta
    p: np.ndarray


class LogLoss:
    """The penalised log loss of one table, as a function of `theta`. Every class occurs in `y`.

    `Z` is an array. Every method but `inverse_hessian` also works if `Z` is a SparseProduct.
    """

    def __init__(self, Z: Any, y: np.ndarray, l2: float, weights: Weights) -> None:
        self.Z = Z
        self.l2 = l2
        self.weights = weights
        self.weighted_Z = Z if weights is None else Z * weights[:, None]
        self.class_sizes = np.bincount(y, weights)

        n_classes = len(self.class_sizes)
        classes_after_first = np.arange(1, n_classes)
        is_class = y == classes_after_first[:, None]  # shaped like p
        self.class_sums = is_class @ self.weighted_Z  # each class's sum of rows; shaped like theta

        n_features = Z.shape[1] - 1
        self.penalty = np.append(np.full(n_features, l2), 0)  # 0 for the intercept
        # `class_centring @ theta` is what the penalty applies to: see the top of this file.
        self.class_centring = np.eye(n_classes - 1)
        if n_classes > 2:
            self.class_centring -= 1 / n_classes

    @property
    def takes_newton_steps(self) -> bool:
        """Whether the Hessian is taken anew at every step."""
        return self.l2 == 0

    def start(self) -> Point:
        """The best point that has only intercepts."""
        theta = np.zeros_like(self.class_sums)
        ratios_to_first_class = self.class_sizes[1:] / self.class_sizes[0]
        theta[:, -1] = np.log(ratios_to_first_class)
        return self.at(theta)

    def at(self, theta: np.ndarray) -> Point:
        p, log_normalisers = _softmax_in_place(theta @ self.Z.T)
        if self.weights is not None:
            log_normalisers *= self.weights
        penalty_gradient = (self.class_centring @ theta) * self.penalty
        # A row's loss is its log normaliser minus the logit of its own class. The next line
        # subtracts the second of these totals from the first:
        #     the penalty                = sum(theta * penalty_gradient / 2)
        #     the rows' own-class logits = sum(theta * class_sums)
        penalty_minus_logits = (theta * (penalty_gradient / 2 - self.class_sums)).sum()
        loss = log_normalisers.sum() + penalty_minus_logits
        gradient = p @ self.weighted_Z - self.class_sums + penalty_gradient
        return Point(theta, loss, gradient, p)

    def inverse_hessian(self, point: Point, may_sample: bool) -> InverseHessian:
        """The inverse Hessian at `point`: exact with no penalty, and otherwise an estimate."""
        p = point.p
        if self.l2 != 0 and point.theta.size > MOST_HESSIAN_PARAMETERS:
            diagonal = _typical_column_curvature(p) + self.penalty + LEAST_CURVATURE
            return lambda gradient: gradient / diagonal

        Z = root_weighted(self.Z, self.weights)
        if self.l2 == 0:
            inverse = np.linalg.pinv(hessian(Z, p), rcond=PSEUDO_INVERSE_CUTOFF, hermitian=True)
        else:
            stride = _sample_stride(Z) if may_sample else 1
            inverse = np.linalg.inv(self._estimate_hessian(Z, p, stride))
        return lambda gradient: (inverse @ gradient.ravel()).reshape(gradient.shape)

    def _estimate_hessian(self, Z: np.ndarray, p: np.ndarray, stride: int) -> np.ndarray:
        """The penalised loss's Hessian, estimated from one row in every `stride`."""
        sample = Z[::stride]
        loss_hessian = stride * hessian(sample, p[:, ::stride])
        penalty_hessian = np.kron(self.class_centring, np.diag(self.penalty))
        # The sample may miss the few rows that a rare category has. That category's column then
        # gets the curvature of a typical column.
        is_unseen = np.square(sample).mean(axis=0) < UNSEEN_MEAN_SQUARE
        unseen_curvature = np.where(is_unseen, _typical_column_curvature(p), 0.0)
        extra_diagonal = unseen_curvature.ravel() + LEAST_CURVATURE
        return loss_hessian + penalty_hessian + np.diag(extra_diagonal)


def hessian(Z: np.ndarray, p: np.ndarray) -> np.ndarray:
    """(theta.size, theta.size): the second derivatives of the log loss, without a penalty."""
    has_two_classes = len(p) == 1
    if has_two_classes:
        curvature = p * (1 - p)  # (1, n_rows)
        scaled = Z * np.sqrt(curvature).T
        return scaled.T @ scaled

    # The block of classes j and k is -Z.T @ diag(p[j] * p[k]) @ Z. Where j is k, it also gains
    # Z.T @ diag(p[k]) @ Z.
    n_rows, width = Z.shape
    n_parameters = len(p) * width
    total = np.zeros((n_parameters, n_parameters))
    for rows in row_blocks(n_rows, HESSIAN_BLOCK_ROWS):
        p_times_Z = p.T[rows, :, None] * Z[rows, None, :]  # by row, class and column of Z
        p_times_Z = p_times_Z.reshape(-1, n_parameters)
        total -= p_times_Z.T @ p_times_Z
        diagonal_blocks = (p_times_Z.T @ Z[rows]).reshape(-1, width, width)
        for k, block in enumerate(diagonal_blocks):
            of_class = slice(k * width, (k + 1) * width)
            total[of_class, of_class] += block
    return total


def _softmax_in_place(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities `p`, which overwrite `logits`, and each row's log normaliser.

    A row's log normaliser is log(sum(exp(logit))), over all classes.
    """
    largest = logits.max(axis=0).clip(min=0)  # 0 is the first class's logit
    logits -= largest  # so that exp cannot overflow
    odds = np.exp(logits, out=logits)
    odds_of_first_class = np.exp(-largest)
    total = odds.sum(axis=0) + odds_of_first_class
    p = np.divide(odds, total, out=odds)
    return p, np.log(total) + largest


def _typical_column_curvature(p: np.ndarray) -> np.ndarray:
    """(n_classes - 1, 1): the Hessian's diagonal for a column whose square is 1 in every row."""
    return (p * (1 - p)).sum(axis=1, keepdims=True)


def _sample_stride(Z: np.ndarray) -> int:
    n_rows, n_columns = Z.shape
    n_wanted = max(LEAST_SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN * n_columns)
    return max(1, n_rows // n_wanted)
