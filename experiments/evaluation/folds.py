"""Fitting on some rows and scoring on others. Nothing here prints or records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from experiments.evaluation.scoring import Scoring
from experiments.models.learner import Learner, Model, Progress, unwatched
from experiments.store.predictions import Predictions
from experiments.tables.dataset import Dataset
from mlcore import metrics
from mlcore.forest.importances import permutation_importances
from mlcore.splits import Split


class Fold(NamedTuple):
    split: Split
    outputs: np.ndarray  # (n_test_rows, n_classes), or (n_test_rows, 1) in regression
    predicted: np.ndarray  # (n_test_rows,): class codes, or numbers
    scores: metrics.Scores
    importances: np.ndarray | None  # (n_features,)
    permutation_importances: np.ndarray | None  # (n_features,)
    spread: np.ndarray | None = None  # (n_test_rows,): how unsure the model is of each estimate


@dataclass(frozen=True)
class Evaluation:
    data: Dataset
    scoring: Scoring
    folds: list[Fold]
    last_model: Any  # the earlier folds' models are not kept, since a forest can be large

    def by_fold(self, name: str) -> list[float]:
        """A score's values in the folds where it is defined."""
        values = [fold.scores[name] for fold in self.folds]
        return [value for value in values if value is not None]

    @property
    def scores(self) -> metrics.Scores:
        """Each score's mean over the folds."""
        return {name: metrics.mean_of_defined(self.by_fold(name)) for name in self.scoring.names}

    @cached_property
    def pooled(self) -> metrics.Scores:
        """Each score of all the held-out predictions taken together."""
        if len(self.folds) == 1:
            return self.scores
        held_out = self.predictions
        return self.scoring.scores(
            held_out.actual,
            held_out.probabilities,
            held_out.predicted,
            held_out.weight,
            held_out.are_probabilities,
        )

    @property
    def rows(self) -> np.ndarray:
        """The rows that were tested, fold after fold."""
        return np.concatenate([fold.split.test for fold in self.folds])

    @cached_property
    def predictions(self) -> Predictions:
        data = self.data
        rows = self.rows
        fold_numbers = np.arange(1, len(self.folds) + 1)
        fold_sizes = [len(fold.predicted) for fold in self.folds]
        outputs = np.concatenate([fold.outputs for fold in self.folds])
        spreads = [fold.spread for fold in self.folds if fold.spread is not None]
        n_classes = len(data.labels) if data.labels else 0
        positive = self.scoring.positive
        return Predictions(
            labels=data.labels,
            row=data.row_numbers_of(rows),
            fold=np.repeat(fold_numbers, fold_sizes),
            actual=data.y[rows],
            predicted=np.concatenate([fold.predicted for fold in self.folds]),
            probabilities=outputs[:, :n_classes],  # no column in regression
            group=_group_codes(data, rows),
            positive=0 if positive is None else positive,  # regression has no positive class
            are_probabilities=self.last_model.gives_probabilities,
            weight=data.weights_of(rows),
            spread=np.concatenate(spreads) if spreads else None,
        )


def _group_codes(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """These rows' groups, numbered from 0; empty if the table has no groups."""
    if data.groups is None:
        return np.empty(0, rows.dtype)
    _, codes = np.unique(data.groups, return_inverse=True)
    return codes[rows]


def evaluate(
    data: Dataset,
    learner: Learner,
    splits: Sequence[Split],
    seeds: Sequence[int | str],
    scoring: Scoring,
    permute: bool = False,
    keeps_spread: bool = False,
    on_fold: Callable[[Fold], None] = lambda fold: None,
    progress: Progress = unwatched,
) -> Evaluation:
    """The held-out outputs and scores of one fit for each split, made with that split's seed.

    `permute` and `keeps_spread` fill in each Fold's `permutation_importances` and `spread`.
    `progress` is told how far each fit has got.
    """
    folds = []
    for split, seed in zip(splits, seeds, strict=True):
        model = learner.fit(data, split.train, seed, progress)
        fold = _test_fold(model, data, split, seed, scoring, permute)
        if keeps_spread:
            fold = fold._replace(spread=model.spread(data.X[split.test]))
        folds.append(fold)
        on_fold(fold)
    return Evaluation(data, scoring, folds, last_model=model)


def _test_fold(
    model: Model, data: Dataset, split: Split, seed: int | str, scoring: Scoring, permute: bool
) -> Fold:
    X = data.X[split.test]
    actual = data.y[split.test]
    weights = data.weights_of(split.test)
    judged = scoring.judge(model, X, actual, weights)

    def merit(shuffled: np.ndarray) -> float:
        return scoring.merit(model, shuffled, actual, weights)

    score_drops = None
    if permute and judged.scores[scoring.metric] is not None:
        score_drops = permutation_importances(merit, X, seed)
    return Fold(
        split,
        judged.outputs,
        judged.predicted,
        judged.scores,
        importances=model.importances,
        permutation_importances=score_drops,
    )
