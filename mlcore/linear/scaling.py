"""Standard units for gradient descent, so that one learning rate suits data of any scale."""

from typing import NamedTuple

import numpy as np

from mlcore.arrays import WeightedRows, Weights
from mlcore.compiling import kernel
from mlcore.linear.centring import check_no_overflow
from mlcore.linear.model import LinearModel


class Scaling(NamedTuple):
    x_mean: np.ndarray
    x_factor: np.ndarray  # 1 / standard deviation; 0 for a constant column, so that it is ignored
    y_mean: float
    y_scale: float

    def to_theta(self, model: LinearModel) -> np.ndarray:
        """(n_features + 1,): the model's coefficients, then its intercept, in these units."""
        x_spread = _inverse(self.x_factor)
        slopes = model.coefficients * x_spread
        y_at_x_mean = model.intercept + (model.coefficients * self.x_mean).sum()
        return np.append(slopes, y_at_x_mean - self.y_mean) / self.y_scale

    def to_model(self, theta: np.ndarray) -> LinearModel:
        """The model, in the data's units, that `theta` stands for."""
        coefficients = theta[:-1] * self.y_scale * self.x_factor
        y_at_x_mean = theta[-1] * self.y_scale + self.y_mean
        intercept = y_at_x_mean - (coefficients * self.x_mean).sum()
        return LinearModel(coefficients, float(intercept))


def no_scaling(n_features: int) -> Scaling:
    """The data's own units."""
    return Scaling(
        x_mean=np.zeros(n_features), x_factor=np.ones(n_features), y_mean=0.0, y_scale=1.0
    )


def standard_scaling(rows: WeightedRows) -> Scaling:
    """The units in which the features and the target have a mean of 0 and a spread of 1."""
    x_mean, x_spread = _mean_and_spread(rows.X, rows.weights)
    y_mean, y_spread = _mean_and_spread(rows.y[:, None], rows.weights)
    y_scale = y_spread.item()
    if y_scale == 0:
        y_scale = 1.0  # a constant target keeps its units
    return Scaling(x_mean, _inverse(x_spread), y_mean.item(), y_scale)


def _inverse(values: np.ndarray) -> np.ndarray:
    """1 / each value, or 0 for 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def _mean_and_spread(X: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation. `weights`, if given, must average 1."""
    n_rows, n_columns = X.shape
    sums = np.zeros(n_columns)
    squares = np.zeros(n_columns)
    _add_moments(X, weights, sums, squares)
    check_no_overflow(squares)
    # The sums are of differences from the first row, X[0]. That shift leaves the variance as it is.
    mean_difference = sums / n_rows
    variance = squares / n_rows - mean_difference**2
    return X[0] + mean_difference, np.sqrt(variance.clip(min=0))


@kernel
def _add_moments(X: np.ndarray, weights: Weights, sums: np.ndarray, squares: np.ndarray) -> None:
    """Add up each column's differences from the first row, and their squares.

    Differences lose fewer digits than the values would, and are exactly 0 in a constant column.
    """
    for row in range(len(X)):
        for j in range(X.shape[1]):
            shifted = X[row, j] - X[0, j]
            weighted = shifted if weights is None else shifted * weights[row]
            sums[j] += weighted
            squares[j] += weighted * shifted
