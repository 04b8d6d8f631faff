"""Why a linear model predicts what it does.

A row's prediction differs from the prediction for the mean row. A feature's effect is the part of
that difference which is due to the feature.
"""

import numpy as np

from mlcore.linear.logistic import LogisticModel
from mlcore.linear.model import LinearModel

LEAST_CHANGE = 1e-300  # a floor on a change in log odds, so that dividing by it is safe


def linear_effects(
    model: LinearModel | LogisticModel, mean_row: np.ndarray, X: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Bases (n_rows,) and effects (n_rows, n_features), which add up to each row's prediction.

    A base is the prediction for the mean row, and the effects are Shapley values. For a logistic
    model, `columns` holds the index of the class to explain in each row. The effects are then
    computed on the log odds, and scaled to add up to the change in that class's probability.
    """
    (at_mean,) = model.predict(mean_row.reshape(1, -1))
    shifts = X - mean_row
    if isinstance(model, LinearModel):
        return np.full(len(X), at_mean), shifts * model.coefficients
    slopes = _probability_slopes(model, X, shifts, at_mean, columns)
    return at_mean[columns], shifts * slopes


def _probability_slopes(
    model: LogisticModel, X: np.ndarray, shifts: np.ndarray, q: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """(n_rows, n_features): how much the explained class's probability rises per unit of shift.

    Let c be that class, p a row's probabilities and q the mean row's. Since p and q each sum to 1,

        p[c] - q[c] = the sum over the classes k of (a - b), with a = p[c] q[k] and b = q[c] p[k].

    The logarithmic mean of a and b is (a - b) / log(a / b), and log(a / b) is the change in the
    log odds of c against k. So each term is that change times the logarithmic mean.
    """
    rows = np.arange(len(X))
    p = model.predict(X)
    p_explained = p[rows, columns, None]
    q_explained = q[columns, None]

    logit_changes = np.einsum("ij,kj->ik", shifts, model.coefficients)
    log_odds_changes = logit_changes[rows, columns, None] - logit_changes
    change_sizes = np.abs(log_odds_changes).clip(min=LEAST_CHANGE)

    # The logarithmic mean is max(a, b) * (1 - exp(-d)) / d, where d is |log(a / b)|.
    larger_products = np.maximum(p_explained * q, q_explained * p)
    shares_of_larger = -np.expm1(-change_sizes) / change_sizes
    logarithmic_means = larger_products * shares_of_larger
    logarithmic_means[rows, columns] = 0  # c has no odds against itself

    # A slope is the sum over k of: logarithmic mean * (coefficient for c - coefficient for k).
    sums_of_means = logarithmic_means.sum(axis=1, keepdims=True)
    explained_class_term = sums_of_means * model.coefficients[columns]
    other_classes_term = np.einsum("ik,kj->ij", logarithmic_means, model.coefficients)
    return explained_class_term - other_classes_term
