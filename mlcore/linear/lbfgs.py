"""Minimising the log loss, by L-BFGS that starts from an estimate of the Hessian.

With no penalty, or on a sparse table, the Hessian is computed anew at every step, which makes this
Newton's method.
"""

from typing import NamedTuple

import numpy as np

from mlcore.linear.log_loss import MOST_HESSIAN_PARAMETERS, InverseHessian, LogLoss, Point

MOST_STEPS = 500
REMEMBERED_STEPS = 10
TOLERANCE = 1e-12  # a step is worth taking if it promises to lower the mean loss by more than this
# A search that stops while steps are still worth taking counts as converged if its last step
# promised to lower the mean loss by at most NEGLIGIBLE_LOSS.
NEGLIGIBLE_LOSS = 1e-7

# With a penalty, the Hessian is estimated from a sample of rows at the steps with these numbers.
SAMPLED_HESSIAN_STEPS = (0, 3)
# A fit that is still going after this many steps is slow, and gets exact Hessians at intervals.
SLOW_STEPS = 10
EXACT_HESSIAN_INTERVAL = 5

STEP_LENGTHS = 0.5 ** np.arange(40)  # tried in turn: 1, 1/2, 1/4, ...
SUFFICIENT_DECREASE = 1e-4  # Armijo's rule: the share of the promised fall that a step must give
LEAST_STEP_CURVATURE = 1e-300  # it prevents a division by 0
# At a true minimum Newton's step moves no logit. If the classes are separable, every step widens
# the gap between their logits by about 1. So they count as separable if the last step moves a logit
# by more than SEPARABLE_LOGIT_CHANGE.
SEPARABLE_LOGIT_CHANGE = 0.1


class Minimum(NamedTuple):
    theta: np.ndarray
    is_separable: bool
    has_converged: bool


class _Move(NamedTuple):
    """A step that was taken, and how it changed the gradient."""

    step: np.ndarray
    gradient_change: np.ndarray


def minimise(log_loss: LogLoss) -> Minimum:
    """The parameters of least loss; or, failing that, those at which the search stopped."""
    is_unpenalised = log_loss.l2 == 0
    n_rows = log_loss.Z.shape[0]
    point = log_loss.start()
    history: list[_Move] = []
    for n_steps in range(MOST_STEPS):
        needs_exact = _needs_exact_hessian(n_steps, n_parameters=point.theta.size)
        needs_estimate = n_steps in SAMPLED_HESSIAN_STEPS
        if log_loss.takes_newton_steps or needs_exact or needs_estimate:
            inverse_hessian = log_loss.inverse_hessian(point, may_sample=not needs_exact)
            history = []

        recent_moves = history[-REMEMBERED_STEPS:]
        step = -_bfgs(point.gradient, recent_moves, inverse_hessian)
        promised_fall = -(step * point.gradient).sum()
        is_worth_taking = promised_fall > TOLERANCE * n_rows
        if not is_worth_taking:
            break
        found = _line_search(log_loss, point, step, promised_fall)
        if found is None:
            break  # rounding hides any further fall
        point, move = found
        history.append(move)

    # `step` is now the last step that was proposed. Usually it was too small to be worth taking.
    if is_unpenalised:
        logit_changes = np.abs(step @ log_loss.Z.T)
        if logit_changes.max() > SEPARABLE_LOGIT_CHANGE:
            return Minimum(point.theta, is_separable=True, has_converged=False)
    is_within_tolerance = abs(promised_fall) <= TOLERANCE * n_rows
    if is_within_tolerance:
        return Minimum(point.theta + step, is_separable=False, has_converged=True)

    # The tolerance was not reached. Take the proposed step too, unless it clearly raises the loss.
    negligible = NEGLIGIBLE_LOSS * n_rows
    last_point = log_loss.at(point.theta + step)
    is_harmless = last_point.loss <= point.loss + negligible
    theta = last_point.theta if is_harmless else point.theta
    has_converged = abs(promised_fall) <= negligible
    return Minimum(theta, is_separable=False, has_converged=has_converged)


def _needs_exact_hessian(n_steps: int, n_parameters: int) -> bool:
    is_due = n_steps >= SLOW_STEPS and n_steps % EXACT_HESSIAN_INTERVAL == 0
    return is_due and n_parameters <= MOST_HESSIAN_PARAMETERS


def _line_search(
    log_loss: LogLoss, start: Point, step: np.ndarray, promised_fall: float
) -> tuple[Point, _Move] | None:
    """The farthest point along `step` whose loss is low enough, and the move to it; or None."""
    for length in STEP_LENGTHS:
        shortened = length * step
        point = log_loss.at(start.theta + shortened)
        required_fall = SUFFICIENT_DECREASE * length * promised_fall
        if point.loss <= start.loss - required_fall:
            return point, _Move(shortened, gradient_change=point.gradient - start.gradient)
    return None


def _bfgs(
    gradient: np.ndarray, history: list[_Move], inverse_hessian: InverseHessian
) -> np.ndarray:
    """The inverse Hessian times `gradient`, corrected by the curvature that the last steps met.

    This is L-BFGS's two-loop recursion, with alpha and beta as they are usually named.
    """
    if not history:
        return inverse_hessian(gradient)
    step, gradient_change = history[-1]
    curvature = max((step * gradient_change).sum(), LEAST_STEP_CURVATURE)
    alpha = (step * gradient).sum() / curvature
    direction = _bfgs(gradient - alpha * gradient_change, history[:-1], inverse_hessian)
    beta = (gradient_change * direction).sum() / curvature
    return direction + (alpha - beta) * step
