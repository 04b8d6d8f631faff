"""The compiled loops of gradient descent. `theta` is the weights, then the intercept."""

import numpy as np

from mlcore.compiling import summing_kernel


@summing_kernel
def run_epoch(
    X: np.ndarray,
    y: np.ndarray,
    order: np.ndarray,
    batch_size: int,
    lr: float,
    theta: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """One pass over the rows in `order`, a step for each batch. `gradient` is scratch and starts at zero.

    A step is lr times the batch's mean of error times x: the gradient of half the mean squared error.
    """
    n_features = X.shape[1]
    for start in range(0, len(order), batch_size):
        batch = order[start : start + batch_size]
        for row in batch:
            error = theta[n_features] - y[row]
            for j in range(n_features):
                error += X[row, j] * theta[j]
            for j in range(n_features):
                gradient[j] += error * X[row, j]
            gradient[n_features] += error
        step = lr / len(batch)
        for j in range(n_features + 1):
            theta[j] -= step * gradient[j]
            gradient[j] = 0.0


@summing_kernel
def mean_squared_error(X: np.ndarray, y: np.ndarray, theta: np.ndarray) -> float:
    n_features, total = X.shape[1], 0.0
    for row in range(len(y)):
        error = theta[n_features] - y[row]
        for j in range(n_features):
            error += X[row, j] * theta[j]
        total += error * error
    return total / len(y)
