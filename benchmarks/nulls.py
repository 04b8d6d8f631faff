"""Simulated runs for `benchmarks.significance`, on made-up tables split as in real runs.

A *setting* is one of the configurations that are compared, and is known by its number. In a *null*
learner all settings are equally good, so any difference that a test finds between them is false.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import signal

from experiments.evaluation.options import CrossValidation
from experiments.evaluation.splits import describe_splits, make_splits
from experiments.store.predictions import PREDICTIONS_FILE, Predictions
from experiments.store.records import Metrics, Record
from experiments.tables.dataset import Dataset
from mlcore.splits import Split

N_FEATURES = 4  # this also limits the number of settings, since each may need its own feature
SHARED_IN_GROUP = 0.5  # the share of each column's variance that a group's rows have in common
SIZE_SPREAD = 0.7  # the s.d. of the logarithm of a group's size, where sizes are uneven

# A function (X, y, split, setting, random) that returns predictions for the split's test rows.
Learner = Callable[[np.ndarray, np.ndarray, Split, int, np.random.Generator], np.ndarray]


@dataclass(frozen=True)
class Design:
    """A kind of table, and how its rows are split."""

    n_folds: int = 5
    repeats: int = 1
    n_seeds: int = 1
    holdout: float | None = None
    n_groups: int | None = None
    has_uneven_groups: bool = False
    # The correlation of each column with its own value a row earlier. If it is given, the rows are
    # split by time.
    autocorrelation: float | None = None
    n_rows: int = 241  # a prime, so that the folds differ in size


def own_feature(
    X: np.ndarray, y: np.ndarray, split: Split, setting: int, random: np.random.Generator
) -> np.ndarray:
    """A fit to the setting's own feature alone. Every feature predicts the target equally well."""
    return _least_squares(X[:, [setting]], y, split.train, split.test)


def random_rows(
    X: np.ndarray, y: np.ndarray, split: Split, setting: int, random: np.random.Generator
) -> np.ndarray:
    """A fit to a bootstrap sample, so that the settings differ only in their randomness."""
    drawn = random.choice(split.train, len(split.train))
    return _least_squares(X, y, drawn, split.test)


def own_errors(
    X: np.ndarray, y: np.ndarray, split: Split, setting: int, random: np.random.Generator
) -> np.ndarray:
    """The true target plus an error, which is the setting's own feature. Nothing is fitted."""
    return y[split.test] + X[split.test, setting]


def more_features(
    X: np.ndarray, y: np.ndarray, split: Split, setting: int, random: np.random.Generator
) -> np.ndarray:
    """A fit in which the settings really differ: setting 0 uses one feature, the others all."""
    features = X[:, :1] if setting == 0 else X
    return _least_squares(features, y, split.train, split.test)


# The learners whose settings are equally good.
NULLS = (own_feature, random_rows, own_errors)


def _least_squares(X: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    with_ones = np.column_stack([np.ones(len(y)), X])
    trained_on = with_ones[train]
    coefficients = np.linalg.solve(trained_on.T @ trained_on, trained_on.T @ y[train])
    return with_ones[test] @ coefficients


@dataclass
class SimulatedRun(Record):
    """A record that is held in memory."""

    held_out: Predictions
    by_fold: list[float]

    def metrics(self) -> Metrics:
        steps = list(range(len(self.by_fold)))
        return {f"fold.{self.result_name}": {"steps": steps, "values": self.by_fold}}

    def artifact(self, name: str) -> bytes:
        return self.held_out.to_bytes()

    def source(self, name: str) -> bytes:
        raise KeyError(name)

    def source_digests(self) -> dict[str, str]:
        return {}


def runs_on_a_new_table(
    design: Design, learner: Learner, metric: str, n_settings: int, random: np.random.Generator
) -> list[list[SimulatedRun]]:
    """Each setting's runs, one for each seed.

    `metric` is "mse" or "accuracy". With "accuracy", the task is to predict the target's sign.
    """
    data, y = _table(design, metric, random)
    options = CrossValidation(design.n_folds, design.holdout, design.repeats)
    runs: list[list[SimulatedRun]] = [[] for _ in range(n_settings)]
    for seed in random.integers(2**31, size=design.n_seeds).tolist():
        splits = make_splits(data, options, seed)
        info = {
            "result_name": metric,
            "data": {"sha256": data.sha256, "rows": design.n_rows},
            "folds": vars(describe_splits(data, splits)),
        }
        for setting in range(n_settings):
            outputs = [learner(data.X, y, split, setting, random) for split in splits]
            config = {
                "setting": setting,
                "seed": seed,
                "group": None if data.groups is None else "group",
                "time": None if data.times is None else "time",
            }
            held_out = _predictions(data, splits, outputs)
            runs[setting].append(_run(config, info, held_out))
    return runs


def _table(design: Design, metric: str, random: np.random.Generator) -> tuple[Dataset, np.ndarray]:
    """The table, and `y`: the sum of its features and some noise.

    The table's target is `y` itself, or with "accuracy", whether `y` is positive.
    """
    n_columns = N_FEATURES + 1  # the last column is the noise
    columns = random.normal(size=(design.n_rows, n_columns))
    times = None
    if design.autocorrelation is not None:
        times = np.arange(design.n_rows)
        columns = _autoregressive(columns, design.autocorrelation)
    groups = None
    if design.n_groups:
        groups = _groups(design.n_rows, design.n_groups, design.has_uneven_groups, random)
        group_effects = random.normal(size=(design.n_groups, n_columns))
        shared = np.sqrt(SHARED_IN_GROUP) * group_effects[groups]
        columns = shared + np.sqrt(1 - SHARED_IN_GROUP) * columns
    y = columns.sum(axis=1)
    labels = [0, 1] if metric == "accuracy" else None
    target = (y > 0).astype(int) if labels else y
    X = columns[:, :N_FEATURES]
    data = Dataset(
        source="made up",
        columns=[],
        X=X,
        target="y",
        y=target,
        labels=labels,
        groups=groups,
        times=times,
    )
    return data, y


def _autoregressive(shocks: np.ndarray, correlation: float) -> np.ndarray:
    """An AR(1) series in each column, with a variance of 1 from its first row on."""
    scaled = shocks * np.sqrt(1 - correlation**2)
    scaled[0] = shocks[0]  # the first row has no earlier one to supply the rest of its variance
    # The filter gives: series[t] = correlation * series[t - 1] + scaled[t]
    return signal.lfilter([1], [1, -correlation], scaled, axis=0)


def _groups(n_rows: int, n_groups: int, is_uneven: bool, random: np.random.Generator) -> np.ndarray:
    """Each row's group. The rows of a group are consecutive, and so are close in time."""
    spread = SIZE_SPREAD if is_uneven else 0
    sizes = random.lognormal(sigma=spread, size=n_groups)
    shares = sizes / sizes.sum()
    # Each group has one row for sure. The further rows are dealt out at random, by these shares.
    groups_of_further_rows = random.choice(n_groups, n_rows - n_groups, p=shares)
    groups_of_first_rows = np.arange(n_groups)
    return np.sort(np.concatenate([groups_of_first_rows, groups_of_further_rows]))


def _predictions(data: Dataset, splits: list[Split], outputs: list[np.ndarray]) -> Predictions:
    rows = np.concatenate([split.test for split in splits])
    sizes = [len(split.test) for split in splits]
    predicted = np.concatenate(outputs)
    probabilities = np.empty((len(rows), 0))
    if data.labels:
        predicted = (predicted > 0).astype(int)
        probabilities = np.eye(2)[predicted]  # 1 for the predicted class, and 0 for the other
    folds = np.repeat(np.arange(len(splits)), sizes)
    groups = np.empty(0, int) if data.groups is None else data.groups[rows]
    return Predictions(data.labels, rows, folds, data.y[rows], predicted, probabilities, groups)


def _run(config: dict[str, Any], info: dict[str, Any], held_out: Predictions) -> SimulatedRun:
    if held_out.labels:
        row_scores = held_out.predicted == held_out.actual
    else:
        row_scores = np.square(held_out.predicted - held_out.actual)
    fold_sizes = np.bincount(held_out.fold)
    by_fold = np.bincount(held_out.fold, weights=row_scores) / fold_sizes
    run = {
        "experiment": {"name": "null"},
        "status": "COMPLETED",
        "artifacts": [PREDICTIONS_FILE],
        "result": by_fold.mean(),
        "meta": {"sweep": {"id": "", "trial": "", "keys": ["setting"]}},
    }
    run_id = f"{config['setting']}/{config['seed']}"
    return SimulatedRun(run_id, run, config, info, held_out, by_fold.tolist())
