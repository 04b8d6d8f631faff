"""Fitting on some rows and scoring on others. Nothing here prints or records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from experiments.evaluation.scoring import Scoring
from experiments.models.learner import Learner, Progress, unwatched
from experiments.store.predictions import Predictions
from experiments.tables.dataset import Dataset
from mlcore import metrics
from mlcore.forest.importances import permutation_importances
from mlcore.splits import Split


class Fold(NamedTuple):
    split: Split
    outputs: np.ndarray  # of the test rows
    predicted: np.ndarray  # their classes, or numbers
    scores: metrics.Scores
    importances: np.ndarray | None
    permutation_importances: np.ndarray | None


@dataclass(frozen=True)
class Evaluation:
    data: Dataset
    scoring: Scoring
    folds: list[Fold]
    last_model: Any  # the others are let go, since a forest can be large

    def by_fold(self, name: str) -> list[float]:
        """A score in the folds where it is defined."""
        return [score for fold in self.folds if (score := fold.scores[name]) is not None]

    @property
    def scores(self) -> metrics.Scores:
        return {name: metrics.mean_of_defined(self.by_fold(name)) for name in self.scoring.names}

    @property
    def rows(self) -> np.ndarray:
        """The rows that were tested, fold after fold."""
        return np.concatenate([fold.split.test for fold in self.folds])

    @cached_property
    def predictions(self) -> Predictions:
        data, rows, folds = self.data, self.rows, self.folds
        return Predictions(
            data.labels,
            data.numbers_of(rows),
            np.repeat(np.arange(1, len(folds) + 1), [len(fold.predicted) for fold in folds]),
            data.y[rows],
            np.concatenate([fold.predicted for fold in folds]),
            np.concatenate([fold.outputs for fold in folds])[:, : len(data.labels or ())],
            rows[:0]
            if data.groups is None
            else np.unique(data.groups, return_inverse=True)[1][rows],
            self.scoring.positive or 0,
            self.last_model.gives_probabilities,
            data.weights_of(rows),
        )


def evaluate(
    data: Dataset,
    learner: Learner,
    splits: Sequence[Split],
    seeds: Sequence[int | str],
    scoring: Scoring,
    permute: bool = False,
    on_fold: Callable[[Fold], None] = lambda fold: None,
    progress: Progress = unwatched,
) -> Evaluation:
    """Each split is fitted with its seed. `progress` follows each fit in turn."""
    folds = []
    for split, seed in zip(splits, seeds, strict=True):
        model = learner.fit(data, split.train, seed, progress)
        X, y, weights = data.X[split.test], data.y[split.test], data.weights_of(split.test)
        (outputs, predicted, scores), falls = scoring.judge(model, X, y, weights), None
        if permute and scores[scoring.metric] is not None:
            falls = permutation_importances(partial(scoring.merit, model, y, weights), X, seed)
        folds.append(Fold(split, outputs, predicted, scores, model.importances, falls))
        on_fold(folds[-1])
    return Evaluation(data, scoring, folds, model)
