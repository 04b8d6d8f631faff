"""Standard units for gradient descent, so that one learning rate suits data of any scale."""

from typing import NamedTuple

import numpy as np

from mlcore.errors import InputError
from mlcore.linear.model import LinearModel


class Scaling(NamedTuple):
    x_mean: np.ndarray
    x_scale: np.ndarray
    y_mean: float
    y_scale: float

    def apply(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = X - self.x_mean
        scaled /= self.x_scale
        return scaled, (y - self.y_mean) / self.y_scale

    def to_theta(self, model: LinearModel) -> np.ndarray:
        at_mean = model.intercept + (model.coefficients * self.x_mean).sum()
        return np.append(model.coefficients * self.x_scale, at_mean - self.y_mean) / self.y_scale

    def to_model(self, theta: np.ndarray) -> LinearModel:
        coefficients = theta[:-1] * self.y_scale / self.x_scale
        at_mean = theta[-1] * self.y_scale + self.y_mean
        return LinearModel(coefficients, float(at_mean - (coefficients * self.x_mean).sum()))


def no_scaling(n_features: int) -> Scaling:
    return Scaling(np.zeros(n_features), np.ones(n_features), 0.0, 1.0)


def standard_scaling(X: np.ndarray, y: np.ndarray) -> Scaling:
    (x_mean, x_scale), (y_mean, y_scale) = _mean_and_spread(X), _mean_and_spread(y[:, None])
    return Scaling(x_mean, x_scale, float(y_mean[0]), float(y_scale[0]))


def _mean_and_spread(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sums are taken from the first row, which keeps their digits, and a constant column's exactly 0."""
    sums, squares = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(X), 2048):  # blocks that stay in the CPU's cache
            shifted = X[start : start + 2048] - X[0]
            sums += np.einsum("ij->j", shifted)
            squares += np.einsum("ij,ij->j", shifted, shifted)
        variance = squares / len(X) - (sums / len(X)) ** 2
    if not np.isfinite(variance).all():
        raise InputError("the data's values are too large to square in floating point; rescale them")
    return X[0] + sums / len(X), np.sqrt(np.where(variance > 0, variance, 1))
