"""The column that a score rests on most, and the score without it."""

import copy
from typing import NamedTuple

import numpy as np

from experiments.evaluation.folds import Evaluation, evaluate
from experiments.evaluation.traps.neighbours import comparable_target, neighbours_by
from experiments.models.learner import Learner
from experiments.store.score import Score
from experiments.views.text import format_score
from mlcore.errors import InputError
from mlcore.metrics import mean_of_defined, squared_errors
from mlcore.seeding import generator

SAMPLE_SIZE = 1000  # how many rows are used to find the main feature
# How many features are shuffled, for a model that has importances and for one that has none.
MOST_SHUFFLED_BY_IMPORTANCE = 5
MOST_SHUFFLED_WITHOUT_IMPORTANCES = 20
# The time allowed for refitting folds without the column. At least one fold is always refitted.
SECONDS_TO_SPEND = 0.15


class Reliance(NamedTuple):
    column: str
    score_without: float
    score_with: float  # on the same folds
    n_folds: int  # how many of the run's last folds the two scores are from

    def sentence(self, evaluation: Evaluation) -> str:
        metric = evaluation.scoring.metric
        as_loss = Score(metric).loss
        if as_loss(self.score_without) > as_loss(self.score_with):
            finding = f"The score rests most on {self.column}"
        else:
            finding = f"The model leans most on {self.column}, but does not need it"
        text = (
            f"{finding}: {metric} is {format_score(self.score_without)} without it, "
            f"and {format_score(self.score_with)} with it"
        )
        if self.n_folds == len(evaluation.folds):
            return f"{text}."
        folds = "fold" if self.n_folds == 1 else f"{self.n_folds} folds"
        return f"{text} (on the last {folds})."


def measure_reliance(evaluation: Evaluation, learner: Learner, seeds: list[str]) -> Reliance | None:
    """The learner's score with and without its main column; None if either cannot be measured."""
    data = evaluation.data
    feature_name = data.names[_main_feature(evaluation)]
    column = data.source_of(feature_name)
    reduced = data.without_columns([column])
    if not reduced.columns:
        return None
    seconds_per_fold = learner.seconds(data)
    n_affordable = int(SECONDS_TO_SPEND / seconds_per_fold) if seconds_per_fold else 0
    n_wanted = max(n_affordable, 1)
    n_folds = min(n_wanted, len(evaluation.folds))
    folds = evaluation.folds[-n_folds:]
    splits = [fold.split for fold in folds]
    # A learner caches its last table. Fit a copy, so that the original keeps its cache.
    fresh_learner = copy.copy(learner)
    try:
        refitted = evaluate(reduced, fresh_learner, splits, seeds[-n_folds:], evaluation.scoring)
    except InputError:  # as when `split_type` asks for more features than are left
        return None

    metric = evaluation.scoring.metric
    score_without = refitted.scores[metric]
    score_with = mean_of_defined(fold.scores[metric] for fold in folds)
    if score_without is None or score_with is None:
        return None
    return Reliance(column, score_without, score_with, n_folds)


def _main_feature(evaluation: Evaluation) -> int:
    """The feature whose shuffling adds most to the last model's error on its held-out rows."""
    data = evaluation.data
    random = generator(0, "reliance")
    held_out = random.permutation(evaluation.folds[-1].split.test)
    # A small fold's rows are repeated to fill the sample, which evens out the luck of the shuffle.
    rows = np.resize(held_out, SAMPLE_SIZE)
    X = data.X[rows]
    errors = {}
    for feature in _likely_features(evaluation):
        original = X[:, feature].copy()
        X[:, feature] = random.permutation(original)
        outputs = evaluation.last_model.predict(X)
        errors[feature] = squared_errors(data.y[rows], outputs).mean()
        X[:, feature] = original
    return max(errors, key=lambda feature: errors[feature])


def _likely_features(evaluation: Evaluation) -> list[int]:
    """The positions of the features that are worth shuffling.

    They are the features with the highest importances. If the model has no importances, a feature
    ranks high when rows that are close in that feature have similar targets.
    """
    importances = evaluation.last_model.importances
    if importances is not None:
        most_important_first = np.argsort(-importances)
        return most_important_first[:MOST_SHUFFLED_BY_IMPORTANCE].tolist()
    data = evaluation.data
    shuffled_rows = generator(0, "likely features").permutation(len(data.y))
    rows = shuffled_rows[:SAMPLE_SIZE]
    target = comparable_target(data, rows)
    mean_target_distances = []
    for values in data.X[rows].T:
        neighbours = neighbours_by(values, target, has_classes=bool(data.labels))
        mean_target_distances.append(neighbours.distances.mean())
    most_predictive_first = np.argsort(mean_target_distances)
    return most_predictive_first[:MOST_SHUFFLED_WITHOUT_IMPORTANCES].tolist()
