"""Logistic regression: the model, and fitting it in the data's units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import as_floats, check_width, weighted_rows
from mlcore.errors import InputError
from mlcore.linear.centring import standardised
from mlcore.linear.closed_forms import one_blas_thread
from mlcore.linear.lbfgs import minimise
from mlcore.linear.log_loss import LogLoss

# The most parameters that a fit with no penalty may have. It inverts the Hessian at every step.
MOST_UNPENALISED = 4000
# A class with no training row gets this intercept, so that its probability rounds to 0.
ABSENT_INTERCEPT = -1e4


class LogisticModel(NamedTuple):
    # (n_classes, n_features), in the data's units. The first class's are 0.
    coefficients: np.ndarray
    intercepts: np.ndarray  # (n_classes,)
    # With separable classes and no penalty, the best coefficients are infinite, so the fitted
    # ones are arbitrary.
    is_separable: bool = False
    has_converged: bool = True

    def logits(self, X: ArrayLike) -> np.ndarray:
        """(n_rows, n_classes): the log of each class's odds against the first class."""
        X = as_floats(X, "X", ndim=2)
        check_width(X, self.coefficients.shape[1])
        # Not BLAS, whose last bits depend on its thread count and on the other rows in the batch.
        return np.einsum("ij,kj->ik", X, self.coefficients) + self.intercepts

    def predict(self, X: ArrayLike) -> np.ndarray:
        """(n_rows, n_classes) probabilities."""
        logits = self.logits(X)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def logistic(
    X: ArrayLike, y: np.ndarray, n_classes: int, l2: float, weights: ArrayLike | None = None
) -> LogisticModel:
    """The model that minimises: summed log loss + `l2` / 2 * the squared standardised coefficients.

    `y` holds class codes.
    """
    X, y, weights, mean_weight = weighted_rows(X, y, weights)
    if l2 == 0:
        check_unpenalised_size(y, n_features=X.shape[1])
    with one_blas_thread():
        Z, x_mean, x_factor = standardised(X, weights)

        def log_loss_of(codes: np.ndarray) -> LogLoss:
            return LogLoss(Z, codes, l2 / mean_weight, weights)

        return fit_standardised(log_loss_of, y, n_classes, x_mean, x_factor)


def check_unpenalised_size(y: np.ndarray, n_features: int) -> None:
    n_present_classes = np.count_nonzero(np.bincount(y))
    n_parameters = (n_present_classes - 1) * (n_features + 1)
    if n_parameters > MOST_UNPENALISED:
        raise InputError(f"l2=0 allows at most {MOST_UNPENALISED:,} coefficients; set l2 above 0")


def fit_standardised(
    log_loss_of: Callable[[np.ndarray], LogLoss],
    y: np.ndarray,
    n_classes: int,
    x_mean: np.ndarray,
    x_factor: np.ndarray,
) -> LogisticModel:
    """The model of least loss, in the data's units.

    `log_loss_of(codes)` gives the loss on the standardised features, `(X - x_mean) * x_factor`.
    `codes` is `y` renumbered from 0, without the classes that never occur.
    """
    present_classes = np.flatnonzero(np.bincount(y))
    reference_class = present_classes[0]
    other_classes = present_classes[1:]
    coefficients = np.zeros((n_classes, len(x_mean)))
    intercepts = np.full(n_classes, ABSENT_INTERCEPT)
    intercepts[reference_class] = 0
    if len(other_classes) == 0:
        return LogisticModel(coefficients, intercepts)

    codes_among_present = present_classes.searchsorted(y)
    theta, is_separable, has_converged = minimise(log_loss_of(codes_among_present))
    # Each row of `theta` holds a class's standardised coefficients, then its intercept.
    slopes = theta[:, :-1] * x_factor
    coefficients[other_classes] = slopes
    logits_at_mean = theta[:, -1]
    intercepts[other_classes] = logits_at_mean - (slopes * x_mean).sum(axis=1)
    return LogisticModel(coefficients, intercepts, is_separable, has_converged)
