"""Logistic regression, by L-BFGS that starts from an estimate of the Hessian.

`theta` has a row for each class but the first, whose logit is 0: its weights on the standardised features, then its
intercept. With more than two classes, the penalty is on all classes' weights as measured from their mean, so it
treats the first like the others.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import Weights, as_floats, check_width, weighed
from mlcore.errors import InputError
from mlcore.linear.closed_forms import one_blas_thread, rooted, standardised

MOST_STEPS, REMEMBERED_STEPS = 500, 10
TOLERANCE = 1e-12  # of the fall in loss, for each row, that a further step promises
ROWS_A_PARAMETER = 25  # that the Hessian is estimated from
MOST_HESSIAN_PARAMETERS, MOST_UNPENALISED = 600, 4000
ABSENT = -1e4  # the intercept of a class with no training row


class LogisticModel(NamedTuple):
    coefficients: (
        np.ndarray
    )  # (n_classes, n_features), in the data's units; the first class's are 0
    intercepts: np.ndarray  # (n_classes,)
    is_separable: bool = (
        False  # then, with no penalty, the best coefficients are infinite and these are arbitrary
    )

    def predict(self, X: ArrayLike) -> np.ndarray:
        """(n_rows, n_classes) probabilities."""
        X = as_floats(X, "X", ndim=2)
        check_width(X, self.coefficients.shape[1])
        logits = (
            np.einsum("ij,kj->ik", X, self.coefficients) + self.intercepts
        )  # not BLAS: see LinearModel
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def logistic(
    X: ArrayLike, y: np.ndarray, n_classes: int, l2: float, weights: ArrayLike | None = None
) -> LogisticModel:
    """Least log loss, summed over the rows, plus `l2` / 2 times the squared coefficients. `y` holds class codes."""
    X, y, weights, mean_weight = weighed(X, y, weights)
    present = np.flatnonzero(np.bincount(y))
    if not l2 and (len(present) - 1) * (X.shape[1] + 1) > MOST_UNPENALISED:
        raise InputError(f"l2=0 allows at most {MOST_UNPENALISED:,} coefficients; set l2 above 0")
    coefficients, intercepts, is_separable = (
        np.zeros((n_classes, X.shape[1])),
        np.full(n_classes, ABSENT),
        False,
    )
    intercepts[present[0]] = 0
    if len(present) > 1:
        with one_blas_thread():
            Z, mean, factor = standardised(X, weights)
            theta, is_separable = _minimise(Z, present.searchsorted(y), l2 / mean_weight, weights)
        coefficients[present[1:]] = slopes = theta[:, :-1] * factor
        intercepts[present[1:]] = theta[:, -1] - (slopes * mean).sum(axis=1)
    return LogisticModel(coefficients, intercepts, is_separable)


def hessian(Z: np.ndarray, p: np.ndarray) -> np.ndarray:
    """Of the log loss, given the probabilities (n_classes - 1, n_rows) of all classes but the first."""
    if len(p) == 1:
        weighted = Z * np.sqrt(p * (1 - p)).T
        return weighted.T @ weighted
    width, total = Z.shape[1], np.zeros((len(p) * Z.shape[1],) * 2)
    for rows in (slice(start, start + 1024) for start in range(0, len(Z), 1024)):
        by_class = (p.T[rows, :, None] * Z[rows, None, :]).reshape(-1, len(total))
        total -= by_class.T @ by_class
        for k, block in enumerate((by_class.T @ Z[rows]).reshape(-1, width, width)):
            total[k * width : (k + 1) * width, k * width : (k + 1) * width] += block
    return total


def _minimise(Z: np.ndarray, y: np.ndarray, l2: float, weights: Weights) -> tuple[np.ndarray, bool]:
    sizes, weighted = np.bincount(y, weights), Z if weights is None else Z * weights[:, None]
    is_class = y == np.arange(1, len(sizes))[:, None]
    targets, theta = is_class @ weighted, np.zeros((len(sizes) - 1, Z.shape[1]))
    theta[:, -1] = np.log(sizes[1:] / sizes[0])
    between_classes = np.eye(len(theta)) - (len(sizes) > 2) / len(sizes)
    penalty = np.append(np.full(Z.shape[1] - 1, l2), 0)

    def measure(theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """(the loss, its gradient, the probabilities)"""
        p = theta @ Z.T
        top = p.max(axis=0).clip(min=0)
        np.exp(np.subtract(p, top, out=p), out=p)
        p /= (total := p.sum(axis=0) + np.exp(-top))
        pull = between_classes @ theta * penalty
        loss = ((np.log(total) + top) * (1 if weights is None else weights)).sum()
        return loss + (theta * (pull / 2 - targets)).sum(), p @ weighted - targets + pull, p

    loss, gradient, p = measure(theta)
    history: list[tuple[np.ndarray, np.ndarray]] = []  # each step, and how it changed the gradient
    for n_steps in range(MOST_STEPS):
        # With no penalty, this is Newton's method. With one, a sample serves for the Hessian unless progress is slow.
        is_slow = n_steps >= 10 and n_steps % 5 == 0 and theta.size <= MOST_HESSIAN_PARAMETERS
        if not l2 or n_steps in (0, 3) or is_slow:
            solve, history = (
                _inverse_hessian(rooted(Z, weights), p, between_classes, penalty, not is_slow),
                [],
            )
        step = -_bfgs(gradient, history[-REMEMBERED_STEPS:], solve)
        if not -(slope := (step * gradient).sum()) > TOLERANCE * len(Z):
            break
        for length in 0.5 ** np.arange(40):
            new_loss, new_gradient, new_p = measure(theta + length * step)
            if new_loss <= loss + 1e-4 * length * slope:
                break
        else:
            break  # rounding hides any further fall
        history.append((length * step, new_gradient - gradient))
        theta, loss, gradient, p = theta + length * step, new_loss, new_gradient, new_p
    # At a true minimum Newton's step is nothing. Between separable classes it always widens the gap by about 1.
    is_separable = not l2 and np.abs(step @ Z.T).max() > 0.1
    return theta if is_separable else theta + step, bool(is_separable)


def _inverse_hessian(
    Z: np.ndarray, p: np.ndarray, between_classes: np.ndarray, penalty: np.ndarray, may_sample: bool
) -> Callable[[np.ndarray], np.ndarray]:
    """What multiplies a gradient by it."""
    n_parameters = len(p) * Z.shape[1]
    if not penalty.any():
        inverse = np.linalg.pinv(hessian(Z, p), 1e-14, hermitian=True)
    elif n_parameters <= MOST_HESSIAN_PARAMETERS:
        every = max(1, len(Z) // max(4000, ROWS_A_PARAMETER * Z.shape[1])) if may_sample else 1
        estimate = every * hessian(Z[::every], p[:, ::every]) + np.kron(
            between_classes, np.diag(penalty)
        )
        # The sample may miss the few rows that a rare category has, which then count as much as an average row.
        unseen = (np.square(Z[::every]).mean(axis=0) < 0.25) * (p * (1 - p)).sum(
            axis=1, keepdims=True
        )
        inverse = np.linalg.inv(estimate + np.diag(unseen.ravel() + 1e-9))
    else:
        curvature = (p * (1 - p)).sum(axis=1, keepdims=True) + penalty + 1e-9
        return lambda gradient: gradient / curvature
    return lambda gradient: (inverse @ gradient.ravel()).reshape(gradient.shape)


def _bfgs(
    gradient: np.ndarray,
    history: list[tuple[np.ndarray, np.ndarray]],
    solve: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """`solve(gradient)`, corrected by the curvature that the last steps met."""
    if not history:
        return solve(gradient)
    step, change = history[-1]
    curvature = max((step * change).sum(), 1e-300)
    along = (step * gradient).sum() / curvature
    rest = _bfgs(gradient - along * change, history[:-1], solve)
    return rest + (along - (change * rest).sum() / curvature) * step
