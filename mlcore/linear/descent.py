"""Gradient descent: online, mini-batch and full batch are one loop with different batch sizes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import WeightedRows, Weights, check_width, regression_rows
from mlcore.errors import DivergenceError
from mlcore.linear.model import LinearModel
from mlcore.linear.scaling import no_scaling, standard_scaling
from mlcore.linear.steps import mean_squared_error, row_scratch, run_epoch
from mlcore.metrics import mean, mse
from mlcore.params import Params, param
from mlcore.rules import BOOLEAN, NONE, number, one_of, whole
from mlcore.seeding import Seed, generator

METHODS = ("online", "minibatch", "batch")

# Descent has diverged when its training loss, divided by a reference loss, is above a limit.
# The reference is the starting loss or the loss of predicting the mean, whichever is higher.
RUNAWAY = 1e6  # the limit in any epoch; it is high because one odd row can cause a passing spike
RUNAWAY_AT_END = 10  # the limit in the last epoch

# X and y, with or without weights.
Validation = tuple[ArrayLike, ArrayLike] | tuple[ArrayLike, ArrayLike, Weights]
# Called after each epoch with its number, its training loss, and its validation loss or None.
OnEpoch = Callable[[int, float, float | None], None]


@dataclass(frozen=True)
class DescentParams(Params):
    method: str = param("minibatch", one_of(*METHODS), "online, minibatch or batch")
    lr: float = param(0.1, number("above 0", lambda lr: lr > 0), "learning rate")
    epochs: int = param(100, whole(1), "passes over the training rows")
    batch_size: int = param(128, whole(1), "rows per step, for minibatch")
    shuffle: bool = param(True, BOOLEAN, "a new order of rows each epoch")
    scale: bool = param(
        True, BOOLEAN, "descend in standard units; coefficients come back in the data's units"
    )
    patience: int | None = param(
        None, whole(1) | NONE, "stop after this many epochs without a lower loss"
    )


class Descent(NamedTuple):
    model: LinearModel  # from the epoch of least validation loss; without validation, the last
    initial_loss: float
    best_epoch: int  # the epoch that `model` is from, counting from 1
    train_loss: list[float]
    valid_loss: list[float]


class _Checkpoint(NamedTuple):
    loss: float
    epoch: int
    theta: np.ndarray


class _Optimiser:
    """The state of a descent. `theta` is the coefficients, then the intercept, in scaled units."""

    def __init__(self, train: WeightedRows, params: DescentParams, seed: Seed) -> None:
        n_rows, n_features = train.X.shape
        self.train = train
        self.scaling = standard_scaling(train) if params.scale else no_scaling(n_features)
        self.theta = np.zeros(n_features + 1)
        self.lr = float(params.lr)
        self.batch_size = _batch_size(params, n_rows)
        self.shuffles = params.shuffle and self.batch_size < n_rows
        self.random = generator(seed, "order")
        self.order = np.arange(n_rows, dtype=np.uint64)
        self.gradient = np.zeros(n_features + 1)
        self.scaled_row = row_scratch(n_features + 1)

    def start_at(self, model: LinearModel) -> None:
        check_width(self.train.X, len(model.coefficients))
        self.theta = self.scaling.to_theta(model)

    def train_one_epoch(self) -> None:
        if self.shuffles:
            self.random.shuffle(self.order)
        run_epoch(
            self.train.X,
            self.train.y,
            self.train.weights,
            self.scaling,
            self.order,
            self.batch_size,
            self.lr,
            self.theta,
            self.gradient,
            self.scaled_row,
        )

    def loss(self, rows: WeightedRows) -> float:
        return mean_squared_error(rows.X, rows.y, rows.weights, self.scaling, self.theta)


def descend(
    X: ArrayLike,
    y: ArrayLike,
    params: DescentParams,
    seed: Seed,
    validation: Validation | None = None,
    start: LinearModel | None = None,
    on_epoch: OnEpoch = lambda epoch, train_loss, valid_loss: None,
    weights: Weights = None,
) -> Descent:
    """A model fitted by gradient descent, and its losses.

    The model, the losses and `start` are all in the data's units. Without `start`, descent starts
    at zero, not at random: with collinear columns, part of a random start would stay in the model.
    `patience` watches the loss on `validation`, or else the training loss.
    """
    train = regression_rows(X, y, weights)
    optimiser = _Optimiser(train, params, seed)
    valid = None
    if validation is not None:
        valid = regression_rows(*validation)
        check_width(valid.X, train.X.shape[1])
    if start is not None:
        optimiser.start_at(start)
    return _run_epochs(optimiser, params, valid, on_epoch)


def _run_epochs(
    optimiser: _Optimiser, params: DescentParams, valid: WeightedRows | None, on_epoch: OnEpoch
) -> Descent:
    train = optimiser.train
    initial_loss = optimiser.loss(train)
    y_mean = mean(train.y, train.weights)
    loss_of_constant = mse(train.y, y_mean, train.weights)
    reference_loss = max(initial_loss, loss_of_constant)

    train_losses: list[float] = []
    valid_losses: list[float] = []
    best = _Checkpoint(loss=math.inf, epoch=0, theta=optimiser.theta)
    for epoch in range(1, params.epochs + 1):
        optimiser.train_one_epoch()
        train_loss = optimiser.loss(train)
        valid_loss = None if valid is None else optimiser.loss(valid)
        watched_loss = train_loss if valid_loss is None else valid_loss
        is_stable = train_loss <= RUNAWAY * reference_loss and math.isfinite(watched_loss)
        if not is_stable:
            raise _divergence(params, epoch)

        train_losses.append(train_loss)
        if valid_loss is not None:
            valid_losses.append(valid_loss)
        on_epoch(epoch, train_loss, valid_loss)

        if watched_loss < best.loss:
            best = _Checkpoint(watched_loss, epoch, optimiser.theta.copy())
        epochs_since_best = epoch - best.epoch
        if params.patience is not None and epochs_since_best >= params.patience:
            break

    last = _Checkpoint(loss=train_losses[-1], epoch=len(train_losses), theta=optimiser.theta)
    if last.loss > RUNAWAY_AT_END * reference_loss:
        raise _divergence(params, last.epoch)
    kept = last if valid is None else best
    model = optimiser.scaling.to_model(kept.theta)
    return Descent(model, initial_loss, kept.epoch, train_losses, valid_losses)


def _batch_size(params: DescentParams, n_rows: int) -> int:
    if params.method == "online":
        return 1
    if params.method == "batch":
        return n_rows
    return int(params.batch_size)


def _divergence(params: DescentParams, epoch: int) -> DivergenceError:
    fix = "lower lr" if params.scale else "lower lr, or set scale=True"
    return DivergenceError(f"gradient descent diverged by epoch {epoch} with lr={params.lr}; {fix}")
