"""Standard units for gradient descent, so that one learning rate suits data of any scale."""

from typing import NamedTuple

import numpy as np

from mlcore.arrays import Weights
from mlcore.compiling import kernel
from mlcore.errors import InputError
from mlcore.linear.model import LinearModel


class Scaling(NamedTuple):
    x_mean: np.ndarray
    x_factor: np.ndarray  # 1 / standard deviation; 0 for a constant column, which so gets no weight
    y_mean: float
    y_scale: float

    def to_theta(self, model: LinearModel) -> np.ndarray:
        at_mean = model.intercept + (model.coefficients * self.x_mean).sum()
        return (
            np.append(model.coefficients * _inverse(self.x_factor), at_mean - self.y_mean)
            / self.y_scale
        )

    def to_model(self, theta: np.ndarray) -> LinearModel:
        coefficients = theta[:-1] * self.y_scale * self.x_factor
        at_mean = theta[-1] * self.y_scale + self.y_mean
        return LinearModel(coefficients, float(at_mean - (coefficients * self.x_mean).sum()))


def standard_scaling(X: np.ndarray, y: np.ndarray, weights: Weights) -> Scaling:
    (x_mean, x_spread), (y_mean, y_spread) = (
        _mean_and_spread(X, weights),
        _mean_and_spread(y[:, None], weights),
    )
    return Scaling(x_mean, _inverse(x_spread), float(y_mean[0]), float(y_spread[0]) or 1.0)


def _inverse(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def _mean_and_spread(X: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    sums, squares = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    _add_moments(X, weights, sums, squares)
    if not np.isfinite(squares).all():
        raise InputError(
            "the data's values are too large to square in floating point; rescale them"
        )
    variance = squares / len(X) - (sums / len(X)) ** 2
    return X[0] + sums / len(X), np.sqrt(variance.clip(min=0))


@kernel
def _add_moments(X: np.ndarray, weights: Weights, sums: np.ndarray, squares: np.ndarray) -> None:
    """Measured from the first row, which keeps their digits, and a constant column's exactly 0."""
    for row in range(len(X)):
        for j in range(X.shape[1]):
            shifted = X[row, j] - X[0, j]
            weighted = shifted if weights is None else shifted * weights[row]
            sums[j] += weighted
            squares[j] += weighted * shifted
