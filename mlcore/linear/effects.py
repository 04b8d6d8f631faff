"""Why a linear model predicts what it does: each feature's part in the step from the mean row's prediction."""

import numpy as np

from mlcore.linear.logistic import LogisticModel
from mlcore.linear.model import LinearModel


def linear_effects(
    model: LinearModel | LogisticModel, mean_row: np.ndarray, X: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(bases (n_rows,), effects (n_rows, n_features)), which add up to each row's prediction in its `columns`.

    They are Shapley values. For classes they are those of the log odds, scaled to add up to the probability.
    """
    bases, shifts = model.predict(mean_row[None])[0], X - mean_row
    if isinstance(model, LinearModel):
        return np.full(len(X), bases), shifts * model.coefficients
    # With q the mean row's probabilities, p[c] - q[c] is the sum over the classes k of p[c] q[k] - q[c] p[k].
    # Each such term is the change in the log odds of c against k, times the logarithmic mean of its two products.
    p, moves, rows = (
        model.predict(X),
        np.einsum("ij,kj->ik", shifts, model.coefficients),
        np.arange(len(X)),
    )
    changes = np.abs(moves[rows, columns, None] - moves).clip(min=1e-300)
    scales = np.maximum(p[rows, columns, None] * bases, bases[columns, None] * p) * (
        -np.expm1(-changes) / changes
    )
    scales[rows, columns] = 0
    slopes = scales.sum(axis=1, keepdims=True) * model.coefficients[columns] - np.einsum(
        "ik,kj->ij", scales, model.coefficients
    )
    return bases[columns], shifts * slopes
