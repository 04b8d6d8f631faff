"""Linear regression by a closed form or by gradient descent, and ridge and logistic regression.

The models are fitted on the "expanded" table, which has a one-hot column for each category. Its
number of columns is its "width". A "line" is a model's coefficients and intercept.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from experiments.models.learner import Learner, Model, Progress, unwatched
from experiments.models.one_hot import (
    Expansion,
    expanded_widths,
    learn_expansion,
    refuse_too_many_categories,
)
from experiments.tables.dataset import Dataset
from mlcore import metrics, seeding
from mlcore.errors import InputError
from mlcore.linear.closed_forms import least_squares, one_blas_thread, ratio, ridge
from mlcore.linear.descent import METHODS, Descent, DescentParams, descend
from mlcore.linear.logistic import LogisticModel, logistic
from mlcore.linear.model import LinearModel, Penalty
from mlcore.params import param
from mlcore.rules import BOOLEAN, NONE, NUMBER, SHARE, list_of, one_of
from mlcore.splits import Split, hold_out

_NUMBERS = list_of(NUMBER, "a list of numbers")

# A rough model of a penalised fit's time, counted in passes over the expanded table.
SECONDS_PER_CELL = 3e-9  # in one pass
PASSES_TO_PREPARE = 12
RIDGE_RANK_PER_PASS = 80  # solving a ridge regression costs (the table's rank / 80) passes
LOGISTIC_PASSES = 12
LOGISTIC_PASSES_PER_CLASS = 4
LOGISTIC_DOUBLING_WIDTH = 600  # at this width, a logistic pass takes twice as long per cell

# A sparse fit's time is counted in passes over the table before expansion.
SPARSE_PASSES = 70
SPARSE_LOGISTIC_PASSES = 200  # multiplied by (n_classes - 1) ** 2
# The estimate assumes that this share of the rows are test rows. Predicting them needs their
# expanded form, and building that can take longer than the sparse fit itself.
TESTED_SHARE = 0.2

# A sparse fit is used if the expanded table reaches all three of these thresholds.
LEAST_SPARSE_WIDTH = 300
LEAST_SPARSE_CELLS = 300_000
LEAST_SPARSE_WIDENING = 5  # its width divided by the number of columns before expansion

BLOCK_CELLS = 2**20  # how many cells of the expanded table to predict from at a time
LEAST_BLOCK_ROWS = 256

Line = LinearModel | LogisticModel
OnEpoch = Callable[[int, float, float | None], None]


def _ignore_epoch(epoch: int, train_loss: float, valid_loss: float | None) -> None:
    pass


@dataclass
class LinearFit(Model):
    expansion: Expansion
    line: Line
    initial_loss: float | None = None
    descent: Descent | None = None

    @property
    def intercept(self) -> float | np.ndarray:
        """The line's intercept, or one for each class."""
        if isinstance(self.line, LogisticModel):
            return self.line.intercepts
        return self.line.intercept

    def predict(self, X: np.ndarray) -> np.ndarray:
        # With thousands of categories, expanding all rows at once could exhaust the memory.
        width = len(self.expansion.fills)
        block_rows = max(LEAST_BLOCK_ROWS, BLOCK_CELLS // width)
        cuts = range(block_rows, len(X), block_rows)
        blocks = np.split(X, cuts)
        outputs = [self.line.predict(self.expansion.apply(block)) for block in blocks]
        return np.concatenate(outputs).reshape(len(X), -1)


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
    starts_at_random: bool = False  # applies only if `options.start` is None
    sklearn_jobs: int | None = None  # if set, scikit-learn fits the line, with this `n_jobs`
    on_epoch: OnEpoch = _ignore_epoch

    def split(self, rows: np.ndarray, seed: int | str) -> Split:
        """The rows to fit and the validation rows. The split is the same for every method."""
        return hold_out(rows, self.options.valid_size, f"{seed}/valid")

    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> LinearFit:
        train, valid = self.split(rows, seed)
        expansion = learn_expansion(data, train)
        X, y, weights = _expanded_rows(data, train, expansion)
        width = X.shape[1]
        start = self._start(width, seed)
        if self.sklearn_jobs:
            return LinearFit(expansion, _sklearn_least_squares(X, y, self.sklearn_jobs))
        if self.options.method == "lstsq":
            return LinearFit(expansion, least_squares(X, y, weights))
        if self.options.method == "ratio":
            if start is None:
                start = LinearModel(np.zeros(width), intercept=0.0)
            line = ratio(X, y, start)
            return LinearFit(expansion, line, initial_loss=metrics.mse(y, start.predict(X)))

        def on_epoch(epoch: int, train_loss: float, valid_loss: float | None) -> None:
            self.on_epoch(epoch, train_loss, valid_loss)
            progress(epoch / self.options.epochs)

        validation = _expanded_rows(data, valid, expansion) if len(valid) else None
        descent = descend(X, y, self.options, seed, validation, start, on_epoch, weights)
        return LinearFit(expansion, descent.model, descent.initial_loss, descent)

    def _start(self, width: int, seed: int | str) -> LinearModel | None:
        """The line to start from; None to start at zero."""
        n_numbers = width + 1  # the coefficients, then the intercept
        if self.options.start is not None:
            numbers = np.array(self.options.start, float)
        elif self.starts_at_random:
            numbers = seeding.generator(seed, "start").standard_normal(n_numbers)
        else:
            return None
        if len(numbers) != n_numbers:
            raise InputError(
                f"start must hold {n_numbers} numbers, the weights and then the intercept"
            )
        return LinearModel(numbers[:-1], intercept=float(numbers[-1]))


@dataclass(frozen=True)
class PenalisedOptions(Penalty):
    sparse: bool = param(True, BOOLEAN, "with hundreds of categories, use a faster, sparse fit")


@dataclass(frozen=True)
class PenalisedLearner(Learner):
    """Ridge regression for a number, and logistic regression for classes."""

    l2: float = Penalty.l2
    sparse: bool = PenalisedOptions.sparse

    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> LinearFit:
        if self.fits_sparsely(data):
            return self._fit_sparsely(data, rows)
        expansion = learn_expansion(data, rows)
        X, y, weights = _expanded_rows(data, rows, expansion)
        is_free = self.free_columns(data)
        if not is_free.all():
            X = X[:, is_free]
        line: Line
        if data.labels:
            line = logistic(X, y, len(data.labels), self.l2, weights)
        else:
            line = ridge(X, y, self.l2, weights)
        return LinearFit(expansion, _with_all_columns(line, is_free))

    def fits_sparsely(self, data: Dataset) -> bool:
        width = sum(expanded_widths(data.columns))
        least_width = max(LEAST_SPARSE_WIDTH, LEAST_SPARSE_WIDENING * len(data.columns))
        is_wide = width >= least_width
        is_large = len(data.y) * width >= LEAST_SPARSE_CELLS
        return self.sparse and is_wide and is_large

    def _fit_sparsely(self, data: Dataset, rows: np.ndarray) -> LinearFit:
        # SciPy's sparse matrices are slow to import, and most runs do without them.
        from mlcore.linear.sparse_fits import sparse_logistic, sparse_ridge
        from mlcore.linear.sparse_table import sparse_table

        refuse_too_many_categories(data, is_sparse=True)
        y = data.y[rows]
        weights = data.weights_of(rows)
        table = sparse_table(data.X[rows], data.n_categories, weights)
        table = table.with_only(self.free_columns(data))
        line: Line
        if data.labels:
            line = sparse_logistic(table, y, len(data.labels), self.l2, weights)
        else:
            line = sparse_ridge(table, y, self.l2, weights)
        return LinearFit(Expansion(data.columns, table.x_mean), line)

    def free_columns(self, data: Dataset) -> np.ndarray:
        """For each expanded column, whether it gets a coefficient.

        With no penalty, each categorical feature's first category is the baseline and gets none.
        """
        is_free = []
        for width in expanded_widths(data.columns):
            is_first_free = self.l2 > 0 or width == 1  # a numeric feature has no baseline
            is_free.append(is_first_free)
            is_free.extend([True] * (width - 1))
        return np.array(is_free)

    def seconds(self, data: Dataset) -> float:
        n_rows = len(data.y)
        width = sum(expanded_widths(data.columns))
        if self.fits_sparsely(data):
            n_equations = len(data.labels) - 1 if data.labels else 0
            n_passes = SPARSE_PASSES + SPARSE_LOGISTIC_PASSES * n_equations**2
            cells_per_row = n_passes * len(data.columns) + TESTED_SHARE * width
            return SECONDS_PER_CELL * n_rows * cells_per_row
        if data.labels:
            n_passes = LOGISTIC_PASSES_PER_CLASS * len(data.labels) + LOGISTIC_PASSES
            passes_to_solve = n_passes * (1 + width / LOGISTIC_DOUBLING_WIDTH)
        else:
            rank = min(n_rows, width)
            passes_to_solve = rank / RIDGE_RANK_PER_PASS
        return SECONDS_PER_CELL * n_rows * width * (PASSES_TO_PREPARE + passes_to_solve)


def _expanded_rows(
    data: Dataset, rows: np.ndarray, expansion: Expansion
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The expanded X of these rows, their y, and any weights."""
    return expansion.apply(data.X[rows]), data.y[rows], data.weights_of(rows)


def _sklearn_least_squares(X: np.ndarray, y: np.ndarray, n_jobs: int) -> LinearModel:
    from sklearn.linear_model import LinearRegression

    with one_blas_thread():
        fitted = LinearRegression(n_jobs=n_jobs).fit(X, y)
    return LinearModel(fitted.coef_, float(fitted.intercept_))


def _with_all_columns(line: Line, is_free: np.ndarray) -> Line:
    """A line that was fitted on the free columns, with a coefficient of 0 for each other column."""
    class_shape = line.coefficients.shape[:-1]  # () in regression
    coefficients = np.zeros((*class_shape, len(is_free)))
    coefficients[..., is_free] = line.coefficients
    return line._replace(coefficients=coefficients)
