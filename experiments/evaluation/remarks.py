"""Sentences under the scores, on points that a reader could otherwise misunderstand."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from experiments.config.advice import setting
from experiments.evaluation.folds import Evaluation
from experiments.models.learner import Learner
from experiments.models.linear import PenalisedLearner
from experiments.store.score import Score
from experiments.views.text import format_score

# A pooled score is that of all held-out predictions together. It is printed if it differs from the
# mean over the folds by more than this.
POOLED_GAP = 0.05
_IN_THE_TARGETS_UNITS = ("mse", "rmse", "mae")  # for these, POOLED_GAP is a share of the mean

LEAST_MAJORITY = 2 / 3  # a positive class with a smaller share is not remarked on

# A forest with larger leaves averages out noise. But if the classes hardly overlap, larger leaves
# only blur the border between the classes, and so are not advised.
LARGER_LEAVES = 20  # the min_size to advise
CLEANLY_PARTED_AUC = 0.95  # with at least this ROC AUC, the classes hardly overlap


def on_pooled_scores(evaluation: Evaluation) -> list[str]:
    """A sentence if the run's metric, or R², is very different for all folds taken together."""
    names = [evaluation.scoring.metric]
    if not evaluation.data.labels:
        names.append("r2")
    figures = []
    for name in dict.fromkeys(names):
        mean = evaluation.scores[name]
        pooled = evaluation.pooled[name]
        if pooled is None:
            continue
        if mean is None or _differ_much(name, mean, pooled):
            figures.append(f"{name} {format_score(pooled)}")
    if not figures:
        return []
    return [
        f"Pooled, all held-out predictions give {' and '.join(figures)}. "
        "The mean over folds judges each fold by its own rows alone."
    ]


def _differ_much(name: str, mean: float, pooled: float) -> bool:
    unit = mean if name in _IN_THE_TARGETS_UNITS else 1
    return abs(pooled - mean) > POOLED_GAP * unit


def on_positive_class(evaluation: Evaluation, config: Mapping[str, Any]) -> list[str]:
    """A sentence if the positive class is the majority, and the user has not chosen it."""
    data = evaluation.data
    positive = evaluation.scoring.positive
    is_left_at_default = "positive" in config and config["positive"] is None
    if not is_left_at_default:
        return []
    if positive is None or not data.labels or len(data.labels) != 2:
        return []
    share = np.average(data.y == positive, weights=data.weights)
    if share < LEAST_MAJORITY:
        return []
    other = data.labels[1 - positive]
    return [
        f"Precision, recall and f1 are about {data.labels[positive]}, the majority with "
        f"{share:.0%} of the rows. For those of {other}, set {setting('positive', other)}"
    ]


def on_linear_baseline(
    evaluation: Evaluation, linear: Evaluation, learner: Learner, config: Mapping[str, Any]
) -> list[str]:
    """A sentence if the linear baseline beats the model in the run's metric, or in ROC AUC."""
    names = [evaluation.scoring.metric]
    if evaluation.data.labels:
        names.append("roc_auc")
    figures = []
    for name in dict.fromkeys(names):
        model_score = evaluation.scores[name]
        linear_score = linear.scores[name]
        if model_score is None or linear_score is None:
            continue
        if _is_better(name, linear_score, model_score):
            comparison = f"{format_score(linear_score)} against {format_score(model_score)}"
            figures.append(f"{name} {comparison}")
    if not figures:
        return []
    finding = f"The linear baseline beats this model on these folds: {', '.join(figures)}"
    return [f"{finding}. Try {_what_to_try(evaluation, learner, config)}"]


def _what_to_try(evaluation: Evaluation, learner: Learner, config: Mapping[str, Any]) -> str:
    if isinstance(learner, PenalisedLearner):  # the baseline is this model, with the default l2
        return setting("l2", PenalisedLearner().l2)
    roc_auc = evaluation.scores.get("roc_auc")
    classes_overlap = roc_auc is not None and roc_auc < CLEANLY_PARTED_AUC
    if classes_overlap and config.get("min_size") == 1:
        smoother = setting("min_size", LARGER_LEAVES)
        return f"experiments.linear_model, or a smoother forest with {smoother}"
    return "experiments.linear_model"


def _is_better(name: str, value: float, other: float) -> bool:
    """Whether `value` is the better score, by enough to show in print."""
    score = Score(name)
    return score.loss(value) < score.loss(other) and format_score(value) != format_score(other)
