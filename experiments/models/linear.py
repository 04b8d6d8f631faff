"""Linear models: by any of the article's methods, and ridge and logistic regression."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from experiments.models.learner import Learner, Model, Progress, unwatched
from experiments.models.one_hot import Expansion, learn_expansion
from experiments.tables.dataset import Dataset
from mlcore import metrics, seeding
from mlcore.errors import InputError
from mlcore.linear.closed_forms import least_squares, one_blas_thread, ratio, ridge
from mlcore.linear.descent import METHODS, Descent, DescentParams, descend
from mlcore.linear.logistic import LogisticModel, logistic
from mlcore.linear.model import LinearModel, Penalty
from mlcore.params import param
from mlcore.rules import NONE, NUMBER, SHARE, list_of, one_of
from mlcore.splits import hold_out

_NUMBERS = list_of(NUMBER, "a list of numbers")


@dataclass
class LinearFit(Model):
    expansion: Expansion
    line: LinearModel | LogisticModel
    initial_loss: float | None = None
    descent: Descent | None = None

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.line.predict(self.expansion.apply(X)).reshape(len(X), -1)


@dataclass(frozen=True)
class LinearOptions(DescentParams):
    method: str = param(
        "minibatch", one_of("ratio", "lstsq", *METHODS), "ratio, lstsq, online, minibatch or batch"
    )
    start: Sequence[float] | None = param(
        None, _NUMBERS | NONE, "the weights, then the intercept, to start from"
    )
    test_size: float = param(1 / 3, SHARE, "share of the rows held out to test")
    valid_size: float = param(1 / 4, SHARE, "share of the rest held out to choose the best epoch")


@dataclass(frozen=True)
class LinearLearner(Learner):
    options: LinearOptions
    starts_at_random: bool = False  # without a `start`
    sklearn_jobs: int | None = None  # if scikit-learn is to solve it
    on_epoch: Callable[[int, float, float | None], None] = lambda epoch, train_loss, valid_loss: (
        None
    )

    def split(self, rows: np.ndarray, seed: int | str) -> tuple[np.ndarray, np.ndarray]:
        """The rows to fit, and those that choose the best epoch. Every method gets the same."""
        return hold_out(rows, self.options.valid_size, f"{seed}/valid")

    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> LinearFit:
        train, valid = self.split(rows, seed)
        expansion = learn_expansion(data, train)
        X, y, weights = expansion.apply(data.X[train]), data.y[train], data.weights_of(train)
        options, size = self.options, X.shape[1] + 1
        if options.start is not None and len(options.start) != size:
            raise InputError(f"start must hold {size} numbers, the weights and then the intercept")
        theta = np.array(
            options.start or seeding.generator(seed, "start").standard_normal(size), float
        )
        start = (
            LinearModel(theta[:-1], float(theta[-1]))
            if options.start or self.starts_at_random
            else None
        )
        if self.sklearn_jobs:
            from sklearn.linear_model import LinearRegression

            with one_blas_thread():
                peer = LinearRegression(n_jobs=self.sklearn_jobs).fit(X, y)
            return LinearFit(expansion, LinearModel(peer.coef_, float(peer.intercept_)))
        if options.method == "lstsq":
            return LinearFit(expansion, least_squares(X, y, weights))
        if options.method == "ratio":
            start = start or LinearModel(np.zeros(X.shape[1]), 0.0)
            return LinearFit(expansion, ratio(X, y, start), metrics.mse(y, start.predict(X)))

        def on_epoch(epoch: int, train_loss: float, valid_loss: float | None) -> None:
            self.on_epoch(epoch, train_loss, valid_loss)
            progress(epoch / options.epochs)

        validation = (
            (expansion.apply(data.X[valid]), data.y[valid], data.weights_of(valid))
            if len(valid)
            else None
        )
        descent = descend(X, y, options, seed, validation, start, on_epoch, weights)
        return LinearFit(expansion, descent.model, descent.initial_loss, descent)


@dataclass(frozen=True)
class PenalisedLearner(Learner):
    """Ridge regression for a number, and logistic regression for classes."""

    l2: float = Penalty.l2

    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> LinearFit:
        expansion = learn_expansion(data, rows)
        is_free = self.free_columns(expansion)
        X, y, weights = expansion.apply(data.X[rows]), data.y[rows], data.weights_of(rows)
        X = X if is_free.all() else X[:, is_free]
        line = (
            logistic(X, y, len(data.labels), self.l2, weights)
            if data.labels
            else ridge(X, y, self.l2, weights)
        )
        coefficients = np.zeros((*line.coefficients.shape[:-1], len(is_free)))
        coefficients[..., is_free] = line.coefficients
        return LinearFit(expansion, line._replace(coefficients=coefficients))

    def free_columns(self, expansion: Expansion) -> np.ndarray:
        """With no penalty, a column's first category gets no coefficient: the others are measured from it."""
        sizes = [len(column.categories or [None]) for column in expansion.columns]
        return np.array(
            [self.l2 > 0 or size == 1 or place > 0 for size in sizes for place in range(size)]
        )

    def seconds(self, data: Dataset) -> float:
        n_rows, width = len(data.y), sum(n or 1 for n in data.n_categories)
        passes = 4 * len(data.labels) + 12 if data.labels else min(n_rows, width) / 80
        return 3e-9 * n_rows * width * (12 + passes * (1 + width / 600 if data.labels else 1))
