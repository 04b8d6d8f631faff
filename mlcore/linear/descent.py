"""Gradient descent: online, mini-batch and full batch are one loop with different batch sizes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import Weights, as_floats, check_width, weighed
from mlcore.errors import DivergenceError
from mlcore.linear.model import LinearModel
from mlcore.linear.scaling import Scaling, standard_scaling
from mlcore.linear.steps import mean_squared_error, row_scratch, run_epoch
from mlcore.metrics import mean, mse
from mlcore.params import Params, param
from mlcore.rules import BOOLEAN, NONE, number, one_of, whole
from mlcore.seeding import Seed, generator

METHODS = ("online", "minibatch", "batch")

# Descent has diverged when its loss is this many times worse than both the start's and a constant's:
# in any epoch, where one odd row can cause a passing spike, or in the last.
RUNAWAY, RUNAWAY_AT_END = 1e6, 10


@dataclass(frozen=True)
class DescentParams(Params):
    method: str = param("minibatch", one_of(*METHODS), "online, minibatch or batch")
    lr: float = param(0.1, number("above 0", lambda lr: lr > 0), "learning rate")
    epochs: int = param(100, whole(1), "passes over the training rows")
    batch_size: int = param(128, whole(1), "rows a step, for minibatch")
    shuffle: bool = param(True, BOOLEAN, "a new order of rows each epoch")
    scale: bool = param(
        True, BOOLEAN, "descend in standard units; coefficients come back in the data's"
    )
    patience: int | None = param(
        None, whole(1) | NONE, "stop after this many epochs without a lower loss"
    )


class Descent(NamedTuple):
    model: LinearModel  # of the best epoch by validation loss, or else of the last
    initial_loss: float
    best_epoch: int  # from 1
    train_loss: list[float]
    valid_loss: list[float]


def descend(
    X: ArrayLike,
    y: ArrayLike,
    params: DescentParams,
    seed: Seed,
    validation: tuple[ArrayLike, ArrayLike] | tuple[ArrayLike, ArrayLike, Weights] | None = None,
    start: LinearModel | None = None,
    on_epoch: Callable[[int, float, float | None], None] = lambda epoch, train_loss, valid_loss: (
        None
    ),
    weights: Weights = None,
) -> Descent:
    """Fit by gradient descent. `start`, the losses and the result are in the data's units.

    Without `start` it starts at zero: along collinear columns, no step would ever undo a random start.
    `validation` is X, y and any weights. `patience` watches its loss, or else the training loss.
    """
    X, y, weights, _ = weighed(X, as_floats(y, "y", ndim=1), weights)
    unscaled = Scaling(np.zeros(X.shape[1]), np.ones(X.shape[1]), 0.0, 1.0)
    scaling, train, valid = (
        standard_scaling(X, y, weights) if params.scale else unscaled,
        (X, y, weights),
        None,
    )
    if validation is not None:
        valid = weighed(validation[0], as_floats(validation[1], "y", ndim=1), *validation[2:])[:3]
        check_width(valid[0], X.shape[1])
    if start is None:
        theta = np.zeros(X.shape[1] + 1)
    else:
        check_width(X, len(start.coefficients))
        theta = scaling.to_theta(start)

    def loss(data: tuple[np.ndarray, np.ndarray, Weights]) -> float:
        return mean_squared_error(*data, scaling, theta)

    batch_size = {"online": 1, "minibatch": int(params.batch_size), "batch": len(y)}[params.method]
    order, random = np.arange(len(y), dtype=np.uint64), generator(seed, "order")
    gradient, scaled_row = np.zeros_like(theta), row_scratch(len(theta))
    initial_loss = loss(train)
    bad_loss = max(initial_loss, mse(y, mean(y, weights), weights))
    train_loss: list[float] = []
    valid_loss: list[float] = []
    lowest, lowest_epoch, lowest_theta = math.inf, 0, theta
    for epoch in range(1, params.epochs + 1):
        if params.shuffle and batch_size < len(y):
            random.shuffle(order)
        run_epoch(*train, scaling, order, batch_size, float(params.lr), theta, gradient, scaled_row)
        train_loss.append(loss(train))
        watched = loss(valid) if valid else train_loss[-1]
        if not (train_loss[-1] <= RUNAWAY * bad_loss and math.isfinite(watched)):
            raise _divergence(params, epoch)
        if valid:
            valid_loss.append(watched)
        on_epoch(epoch, train_loss[-1], watched if valid else None)
        if watched < lowest:
            lowest, lowest_epoch, lowest_theta = watched, epoch, theta.copy()
        if params.patience and epoch - lowest_epoch >= params.patience:
            break
    if train_loss[-1] > RUNAWAY_AT_END * bad_loss:
        raise _divergence(params, len(train_loss))
    kept, kept_epoch = (lowest_theta, lowest_epoch) if valid else (theta, len(train_loss))
    return Descent(scaling.to_model(kept), initial_loss, kept_epoch, train_loss, valid_loss)


def _divergence(params: DescentParams, epoch: int) -> DivergenceError:
    fix = "lower lr" if params.scale else "lower lr, or set scale=True"
    return DivergenceError(f"gradient descent diverged by epoch {epoch} with lr={params.lr}; {fix}")
