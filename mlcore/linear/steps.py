"""The compiled loops of gradient descent.

`theta` is the coefficients, then the intercept, in `scaling`'s units. Rows are scaled as they are read,
which costs less than making a scaled copy of the table. The rows' `weights` have a mean of 1.
"""

import numpy as np

from mlcore.arrays import Weights
from mlcore.compiling import hot_loop, summing_kernel
from mlcore.intrinsics import prefetch
from mlcore.linear.scaling import Scaling

ROWS_AHEAD = 16
_MARGIN = 64  # more values than a vector loop takes in one step


def row_scratch(size: int) -> np.ndarray:
    """With margins. If another array lay close by, the loop would add up without vectors, to other last bits."""
    return np.empty(size + 2 * _MARGIN)[_MARGIN:-_MARGIN]


@summing_kernel
def run_epoch(
    X: np.ndarray,
    y: np.ndarray,
    weights: Weights,
    scaling: Scaling,
    order: np.ndarray,
    batch_size: int,
    lr: float,
    theta: np.ndarray,
    gradient: np.ndarray,
    x: np.ndarray,
) -> None:
    """One pass over the rows in `order`. `gradient` starts as zeros like `theta`, and `x` is a `row_scratch`.

    Each batch takes a step of lr times its mean of error times x: the gradient of half the mean squared error.
    """
    n_features, n_in_batch = X.shape[1], 0
    least = (
        min(batch_size, len(order)) // 4
    )  # or a last batch of a few rows would take a full step on their noise
    for i in range(len(order)):
        row, soon = order[i], order[min(i + ROWS_AHEAD, len(order) - 1)]
        for j in range(0, n_features + 7, 8):  # shuffled rows are where the CPU cannot guess
            prefetch(X[soon], j)
        prefetch(y, soon)
        error = theta[n_features] - (y[row] - scaling.y_mean) / scaling.y_scale
        for j in range(n_features):
            x[j] = scaled = (X[row, j] - scaling.x_mean[j]) * scaling.x_factor[j]
            error += scaled * theta[j]
        if weights is not None:
            error *= weights[row]
        if batch_size == 1:
            _add_row(theta, -lr * error, x)
            continue
        _add_row(gradient, error, x)
        n_in_batch += 1
        if n_in_batch == batch_size or i == len(order) - 1:
            for j in range(n_features + 1):
                theta[j] -= lr / max(n_in_batch, least) * gradient[j]
                gradient[j] = 0.0
            n_in_batch = 0


@hot_loop
def _add_row(target: np.ndarray, factor: float, x: np.ndarray) -> None:
    for j in range(len(target) - 1):
        target[j] += factor * x[j]
    target[len(target) - 1] += factor  # the intercept's x is 1


@summing_kernel
def mean_squared_error(
    X: np.ndarray, y: np.ndarray, weights: Weights, scaling: Scaling, theta: np.ndarray
) -> float:
    """In the data's units."""
    n_features, total = X.shape[1], 0.0
    for row in range(len(y)):
        estimate = theta[n_features]
        for j in range(n_features):
            estimate += (X[row, j] - scaling.x_mean[j]) * scaling.x_factor[j] * theta[j]
        error = estimate * scaling.y_scale - (y[row] - scaling.y_mean)
        # Not ** 2, which numba compiles once a process, with the first caller's options.
        total += error * error if weights is None else error * error * weights[row]
    return total / len(y)
