"""The compiled loops of gradient descent.

`theta` is the coefficients, then the intercept, in `scaling`'s units. Rows are scaled as they are
read, which costs less than making a scaled copy of the table. The rows' `weights` have a mean of 1.
"""

import numpy as np

from mlcore.arrays import Weights
from mlcore.compiling import hot_loop, summing_kernel
from mlcore.intrinsics import prefetch
from mlcore.linear.scaling import Scaling

# The CPU cannot guess which shuffled rows come next, so each row is prefetched this far ahead.
ROWS_AHEAD = 16
VALUES_PER_CACHE_LINE = 8
# A row of a short last batch moves `theta` at most this many times as far as it would in a full
# batch. Otherwise a batch of a few rows would take a full-sized step along a noisy gradient.
MAX_LAST_BATCH_BOOST = 4
_MARGIN = 64  # more values than a vector loop takes in one step


def row_scratch(size: int) -> np.ndarray:
    """A buffer of `size` values, with unused memory on either side.

    With another array close by, the compiled loop would fall back from vector to scalar code. The
    two round differently, so results would depend on where arrays lie in memory.
    """
    with_margins = np.empty(size + 2 * _MARGIN)
    return with_margins[_MARGIN:-_MARGIN]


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
    scaled_row: np.ndarray,
) -> None:
    """Move `theta` by one pass over the rows in `order`.

    Each batch subtracts `lr * mean(error * x)` from `theta`. That mean is the gradient of half the
    mean squared error. `gradient` starts as zeros shaped like `theta`, and `scaled_row` comes from
    `row_scratch`.
    """
    n_features = X.shape[1]
    n_rows = len(order)
    least_divisor = min(batch_size, n_rows) // MAX_LAST_BATCH_BOOST
    n_in_batch = 0
    for position in range(n_rows):
        row = order[position]
        coming_row = order[min(position + ROWS_AHEAD, n_rows - 1)]
        # A row that starts partway through a cache line can spill into one more. The range of `j`
        # is extended past the row's end to fetch that line too.
        for j in range(0, n_features + VALUES_PER_CACHE_LINE - 1, VALUES_PER_CACHE_LINE):
            prefetch(X[coming_row], j)
        prefetch(y, coming_row)

        scaled_target = (y[row] - scaling.y_mean) / scaling.y_scale
        intercept = theta[n_features]
        error = intercept - scaled_target  # the loop adds the rest of the estimate
        for j in range(n_features):
            scaled = (X[row, j] - scaling.x_mean[j]) * scaling.x_factor[j]
            scaled_row[j] = scaled
            error += scaled * theta[j]
        if weights is not None:
            error *= weights[row]

        if batch_size == 1:
            _add_row(theta, -lr * error, scaled_row)
            continue
        _add_row(gradient, error, scaled_row)
        n_in_batch += 1
        if n_in_batch == batch_size or position == n_rows - 1:
            divisor = max(n_in_batch, least_divisor)
            for j in range(n_features + 1):
                theta[j] -= lr / divisor * gradient[j]
                gradient[j] = 0.0
            n_in_batch = 0


@hot_loop
def _add_row(sums: np.ndarray, factor: float, scaled_row: np.ndarray) -> None:
    """Add `factor` times the row to `sums`, which is shaped like `theta`."""
    n_features = len(sums) - 1
    for j in range(n_features):
        sums[j] += factor * scaled_row[j]
    sums[n_features] += factor  # the intercept's x is 1


@summing_kernel
def mean_squared_error(
    X: np.ndarray, y: np.ndarray, weights: Weights, scaling: Scaling, theta: np.ndarray
) -> float:
    """The mean squared error of `theta` on these rows, in the data's units."""
    n_features = X.shape[1]
    total = 0.0
    for row in range(len(y)):
        estimate = theta[n_features]  # the intercept
        for j in range(n_features):
            scaled = (X[row, j] - scaling.x_mean[j]) * scaling.x_factor[j]
            estimate += scaled * theta[j]
        error = estimate * scaling.y_scale - (y[row] - scaling.y_mean)
        # Avoid `error ** 2`: numba compiles `**` once per process, with its first caller's compiler
        # options, so the result could depend on which kernel was compiled first.
        if weights is None:
            total += error * error
        else:
            total += error * error * weights[row]
    return total / len(y)
