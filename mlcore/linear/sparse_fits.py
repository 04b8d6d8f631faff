"""Ridge, least squares and logistic regression on a sparse table.

They fit the same models as `closed_forms` and `logistic`. Their time grows with the number of
columns before one-hot encoding, and hardly with the number of categories.

`Z` holds the standardised features, then a column of ones. `theta` holds a coefficient for each
column of `Z`, so the intercept comes last.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from mlcore.arrays import Weights
from mlcore.errors import InputError
from mlcore.linear.absorbing import Absorbed, GramInverse
from mlcore.linear.closed_forms import one_blas_thread
from mlcore.linear.log_loss import LEAST_CURVATURE, InverseHessian, LogLoss, Point
from mlcore.linear.logistic import LogisticModel, check_unpenalised_size, fit_standardised
from mlcore.linear.model import LinearModel
from mlcore.linear.sparse_table import SparseProduct, SparseTable

# Conjugate gradients stop when the residual's norm is this share of the right-hand side's norm.
RIDGE_TOLERANCE = 1e-14
NEWTON_TOLERANCE = 0.1  # a rough Newton step will do, since the next step corrects it
MOST_RIDGE_ITERATIONS = 20_000
MOST_NEWTON_ITERATIONS = 250
TRUSTED_LOGIT_CHANGE = 10  # about the most that a step moves a category's logit
REFINING_PASSES = 3  # each pass corrects the rounding errors of the pass before
LEAST_ENTRY = 1e-8  # in a direction of length 1, a smaller entry is a rounding error

LinearFunction = Callable[[np.ndarray], np.ndarray]


def sparse_ridge(table: SparseTable, y: np.ndarray, l2: float, weights: Weights) -> LinearModel:
    """The model that minimises: squared error + `l2` * the squared standardised coefficients."""
    row_weights = np.ones(len(y)) if weights is None else weights
    y_mean = np.average(y, weights=weights)
    with one_blas_thread():
        if l2 == 0:
            coefficients = _least_squares(table, y - y_mean, row_weights)
        else:
            coefficients = _ridge(table, y - y_mean, l2, row_weights)
        intercept = float(y_mean - table.x_mean @ coefficients)
        return LinearModel(coefficients, intercept)


def _ridge(table: SparseTable, y_centred: np.ndarray, l2: float, weights: np.ndarray) -> np.ndarray:
    Z = table.standardised(table.x_mean)
    transposed = Z.T

    def times_penalised_gram(theta: np.ndarray) -> np.ndarray:
        # This penalises the intercept too, which is harmless: it is 0 for a centred y.
        return transposed @ (weights * (Z @ theta)) + l2 * theta

    y_scale = np.abs(y_centred).max()  # so that no sum of squares overflows or underflows
    if y_scale == 0:
        y_scale = 1
    moments = transposed @ (weights * (y_centred / y_scale))
    gram = _operator(times_penalised_gram, moments.shape)
    theta, has_failed = cg(gram, moments, rtol=RIDGE_TOLERANCE, maxiter=MOST_RIDGE_ITERATIONS)
    if has_failed:
        raise InputError(f"the fit did not converge with l2={l2:g}; set a larger l2, or l2=0")
    return theta[:-1] * table.x_factor * y_scale


def _least_squares(table: SparseTable, y_centred: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The coefficients of least squared error. In a tie, those of least norm are chosen."""
    absorbed = Absorbed(table, weights)
    inverse = GramInverse(absorbed)
    Z = absorbed.Z
    theta = np.zeros(Z.shape[1])
    for _ in range(REFINING_PASSES):
        residuals = y_centred - Z @ theta
        weighted_residuals = (weights * residuals)[None]  # as a matrix of one row
        (correction,) = inverse.solve(weighted_residuals @ Z)
        theta += correction
    coefficients = theta[:-1] * table.x_factor

    # Each column of `inverse.unknown` is a direction in which `theta` can move without changing any
    # prediction. Its rounding errors are set to 0, because `x_factor` could magnify them.
    is_rounding_error = np.abs(inverse.unknown) < LEAST_ENTRY
    directions = np.where(is_rounding_error, 0, inverse.unknown)
    null_space = np.linalg.qr(directions[:-1] * table.x_factor[:, None]).Q
    part_in_null_space = null_space @ (coefficients @ null_space)
    return coefficients - part_in_null_space  # the solution of least norm


def sparse_logistic(
    table: SparseTable, y: np.ndarray, n_classes: int, l2: float, weights: Weights
) -> LogisticModel:
    """The model that minimises: summed log loss + `l2` / 2 * the squared standardised coefficients.

    `y` holds class codes.
    """
    if l2 == 0 and n_classes > 2:  # the standard errors of such a model need the whole Hessian
        check_unpenalised_size(y, n_features=int(np.count_nonzero(table.x_factor)))
    mean_weight = 1.0 if weights is None else weights.mean()
    scaled_weights = None if weights is None else weights / mean_weight

    def log_loss_of(codes: np.ndarray) -> LogLoss:
        return _SparseLogLoss(table, codes, l2 / mean_weight, scaled_weights)

    with one_blas_thread():
        return fit_standardised(log_loss_of, y, n_classes, table.x_mean, table.x_factor)


class _SparseLogLoss(LogLoss):
    """Takes Newton's steps by conjugate gradients, which need only products with the Hessian."""

    def __init__(self, table: SparseTable, y: np.ndarray, l2: float, weights: Weights) -> None:
        super().__init__(table.standardised(table.x_mean), y, l2, weights)
        # A rough estimate of Z's squared entries, for the preconditioner.
        self._squares = SparseProduct(self.Z.left.power(2), self.Z.right.power(2))
        # How far a category's logits move for a unit of its coefficient; 0 for other columns.
        self._logit_per_coefficient = np.append(table.x_factor * table.is_category, 0)

    @property
    def takes_newton_steps(self) -> bool:
        return True

    def inverse_hessian(self, point: Point, may_sample: bool) -> InverseHessian:
        p = point.p  # (n_classes - 1, n_rows): the probabilities of the classes after the first
        transposed = self.Z.T
        # A rare category's step would overshoot, and the line search would then shorten the steps
        # of all categories. The damping holds that step back, and vanishes at the minimum.
        scaled_gradient = np.abs(point.gradient) * self._logit_per_coefficient
        category_damping = scaled_gradient / TRUSTED_LOGIT_CHANGE
        damping = category_damping + LEAST_CURVATURE

        def times_hessian(step: np.ndarray) -> np.ndarray:
            logit_changes = np.ascontiguousarray(step @ transposed)
            mean_changes = (p * logit_changes).sum(axis=0)
            p_changes = p * (logit_changes - mean_changes)
            penalty_term = (self.class_centring @ step) * self.penalty
            return p_changes @ self.weighted_Z + penalty_term + damping * step

        hessian = _operator(times_hessian, point.theta.shape)
        rough_inverse = _operator(self._rough_inverse_hessian(p, damping), point.theta.shape)

        def solve(gradient: np.ndarray) -> np.ndarray:
            # A solution that is cut short still leads downhill.
            step, _ = cg(
                hessian,
                gradient.ravel(),
                M=rough_inverse,
                rtol=NEWTON_TOLERANCE,
                maxiter=MOST_NEWTON_ITERATIONS,
            )
            return step.reshape(gradient.shape)

        return solve

    def _rough_inverse_hessian(self, p: np.ndarray, damping: np.ndarray) -> InverseHessian:
        """A cheap preconditioner, from the Hessian's diagonal for every class, even the first."""
        p_first_class = (1 - p.sum(axis=0)).clip(min=0)
        p_all_classes = np.vstack([p_first_class, p])
        curvatures = p_all_classes * (1 - p_all_classes)
        if self.weights is not None:
            curvatures *= self.weights
        diagonal = curvatures @ self._squares + self.penalty
        other_classes_diagonal = diagonal[1:] + damping
        first_class_diagonal = diagonal[0] + damping.sum(axis=0)

        def solve(gradient: np.ndarray) -> np.ndarray:
            own_steps = gradient / other_classes_diagonal
            # The first class has no coefficients of its own. Lowering its logit is the same as
            # raising all the other logits, so all the other classes share its part of the step.
            shared_step = gradient.sum(axis=0) / first_class_diagonal
            return own_steps + shared_step

        return solve


def _operator(function: LinearFunction, shape: tuple[int, ...]) -> LinearOperator:
    """A linear function of arrays of this shape, as a square matrix."""
    size = int(np.prod(shape))
    return LinearOperator((size, size), lambda flat: function(flat.reshape(shape)), dtype=float)
