"""Corrections of a model's probabilities, learnt from its held-out predictions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, minimize
from scipy.special import expit, log_expit, logit

from experiments.analysis.decisions.parts import parts_of
from experiments.store.predictions import Predictions
from mlcore.metrics import squared_errors

# A forest often predicts 0 or 1, whose log odds are infinite. Before log odds are taken,
# probabilities are squeezed into the range from MARGIN to 1 - MARGIN.
MARGIN = 0.005
# This share of the uncorrected probability is added, to break the ties that a correction makes.
KEPT_SHARE = 1e-3

Correction = Callable[[np.ndarray], np.ndarray]  # corrects one class's probabilities
# Learns a correction from the probabilities, whether each row is of the class, and the weights.
Method = Callable[[np.ndarray, np.ndarray, np.ndarray], Correction]


class Calibrator(NamedTuple):
    method: str
    # One for each class against the rest. With two classes, only the second class has one.
    corrections: list[Correction]

    def correct(self, probabilities: np.ndarray) -> np.ndarray:
        """The corrected probabilities, (n_rows, n_classes)."""
        if len(self.corrections) == 1:
            of_second = self.corrections[0](probabilities[:, 1])
            columns = [1 - of_second, of_second]
        else:
            pairs = zip(self.corrections, probabilities.T, strict=True)
            columns = [correction(column) for correction, column in pairs]
        corrected = np.column_stack(columns) + KEPT_SHARE * probabilities
        return corrected / corrected.sum(axis=1, keepdims=True)


class Calibrated(NamedTuple):
    calibrator: Calibrator  # learnt from all held-out rows
    held_out: Predictions  # cross-validated: each row's correction was learnt from other rows


def calibrate(held_out: Predictions) -> Calibrated:
    """The sigmoid or isotonic correction, whichever has the better Brier score on unseen rows."""
    corrected = {method: _corrected_by_other_parts(held_out, method) for method in METHODS}
    brier_scores = {method: brier(corrected[method]) for method in METHODS}
    best_method = min(METHODS, key=lambda method: brier_scores[method])
    return Calibrated(_learn(held_out, best_method), corrected[best_method])


def brier(held_out: Predictions) -> float:
    """The Brier score as a run reports it: summed over the classes, and halved if there are two."""
    errors = squared_errors(held_out.actual, held_out.probabilities)
    score = float(np.average(errors, weights=held_out.row_weights))
    return score / 2 if held_out.n_classes == 2 else score


def _corrected_by_other_parts(held_out: Predictions, method: str) -> Predictions:
    corrected = np.empty_like(held_out.probabilities)
    for is_in_part in parts_of(held_out):
        calibrator = _learn(held_out.take(~is_in_part), method)
        corrected[is_in_part] = calibrator.correct(held_out.probabilities[is_in_part])
    return held_out._replace(probabilities=corrected, are_probabilities=True)


def _learn(held_out: Predictions, method: str) -> Calibrator:
    # With two classes, the first class's probability follows from that of the second.
    class_codes = [1] if held_out.n_classes == 2 else range(held_out.n_classes)
    weights = held_out.row_weights / held_out.row_weights.mean()
    corrections = [
        METHODS[method](held_out.probabilities[:, code], held_out.actual == code, weights)
        for code in class_codes
    ]
    return Calibrator(method, corrections)


def _learn_isotonic(
    probabilities: np.ndarray, is_class: np.ndarray, weights: np.ndarray
) -> Correction:
    """Centred isotonic regression: straight lines that join the middles of the isotonic steps."""
    distinct, positions = np.unique(probabilities, return_inverse=True)
    total_weights = np.bincount(positions, weights)  # one for each distinct probability
    observed_shares = np.bincount(positions, weights * is_class) / total_weights
    steps = isotonic_regression(observed_shares, weights=total_weights)
    starts = steps.blocks[:-1]  # `blocks` lists where each step starts, then where the last ends
    probability_sums = np.add.reduceat(total_weights * distinct, starts)  # a sum for each step
    middles = probability_sums / steps.weights
    heights = steps.x[starts]
    return lambda new: np.interp(new, middles, heights)


def _learn_sigmoid(
    probabilities: np.ndarray, is_class: np.ndarray, weights: np.ndarray
) -> Correction:
    """Platt's scaling: corrected log odds = slope * original log odds + intercept."""
    x = _log_odds(probabilities)
    # Platt's targets fall just short of 0 and 1, so that the fitted line stays finite.
    n_in_class = weights[is_class].sum()
    n_others = weights[~is_class].sum()
    target_in_class = (n_in_class + 1) / (n_in_class + 2)
    target_of_others = 1 / (n_others + 2)
    targets = np.where(is_class, target_in_class, target_of_others)
    shares = weights / weights.sum()

    def loss_and_gradient(line: np.ndarray) -> tuple[float, np.ndarray]:
        slope, intercept = line
        log_odds = slope * x + intercept
        losses = -targets * log_expit(log_odds) - (1 - targets) * log_expit(-log_odds)
        errors = shares * (expit(log_odds) - targets)
        gradient = np.array([errors @ x, errors.sum()])  # for the slope and the intercept
        return shares @ losses, gradient

    bounds = [(0, None), (None, None)]  # the slope may not be negative
    identity_line = [1, 0]
    slope, intercept = minimize(loss_and_gradient, x0=identity_line, jac=True, bounds=bounds).x
    return lambda new: expit(slope * _log_odds(new) + intercept)


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    # Scaled away from 0 and 1, since clipping would make the smallest probabilities equal.
    within_margins = MARGIN + (1 - 2 * MARGIN) * probabilities
    return logit(within_margins)


METHODS: dict[str, Method] = {"sigmoid": _learn_sigmoid, "isotonic": _learn_isotonic}
