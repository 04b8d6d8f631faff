"""Simple models on the same splits, which say what a score is worth."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from experiments.evaluation.folds import Evaluation, evaluate
from experiments.models.learner import ConstantLearner, Learner
from experiments.models.linear import PenalisedLearner
from experiments.store.fields import Caution
from experiments.store.score import Score
from experiments.views.text import score
from mlcore.errors import InputError
from mlcore.significance import corrected_standard_error

FREE_SECONDS = 0.1  # a baseline that fits this quickly is never skipped for its cost
CLEAR_LEAD = 2  # in standard errors; chance could well give a smaller one


class Baselines(NamedTuple):
    evaluations: dict[str, Evaluation]  # by the baseline's name
    notes: list[str]  # a note on each baseline that was skipped


def evaluate_baselines(
    names: Sequence[str], evaluation: Evaluation, learner: Learner, seconds_a_fold: float
) -> Baselines:
    """The named baselines, scored on the splits of `evaluation`.

    `learner` made that evaluation, and `seconds_a_fold` is how long it took over each fold.
    """
    evaluations = {}
    notes = []
    for name in names:
        baseline = ConstantLearner() if name == "constant" else PenalisedLearner()
        try:
            evaluations[name] = _evaluate_baseline(baseline, evaluation, learner, seconds_a_fold)
        except InputError as error:
            notes.append(f"The {name} baseline is skipped: {error}.")
    return Baselines(evaluations, notes)


def _evaluate_baseline(
    baseline: Learner, evaluation: Evaluation, learner: Learner, seconds_a_fold: float
) -> Evaluation:
    data = evaluation.data
    baseline_seconds = baseline.seconds(data) or 0
    model_seconds = learner.seconds(data) or seconds_a_fold
    if baseline_seconds > max(FREE_SECONDS, model_seconds):
        raise InputError("it would cost more than the model; linear_model runs it alone")
    if baseline == learner:
        return evaluation
    splits = [fold.split for fold in evaluation.folds]
    seeds = [0] * len(splits)  # no baseline draws at random
    return evaluate(data, baseline, splits, seeds, evaluation.scoring)


def against_constant(
    evaluation: Evaluation, constant: Evaluation, test_to_train: float
) -> list[Caution]:
    """A warning, unless the model has a clear lead over the constant.

    The lead's standard error is corrected as in `compare`.
    """
    leads = _leads(evaluation, constant)
    if not leads:
        return []
    mean_lead = statistics.fmean(leads)
    standard_error = corrected_standard_error(leads, test_to_train) if len(leads) > 1 else 0
    if mean_lead > CLEAR_LEAD * standard_error:
        return []
    metric = evaluation.scoring.metric
    ours = score(evaluation.scores[metric])
    theirs = score(constant.scores[metric])
    verdict = "is not clearly" if mean_lead > 0 else "is no"
    message = f"{metric} {ours} {verdict} better than a constant answer's {theirs}"
    if metric == "accuracy":
        message += "; with a rare class, judge by metric=roc_auc"
    return [Caution("baseline", columns=[], message=message)]


def _leads(evaluation: Evaluation, constant: Evaluation) -> list[float]:
    """How much better the model scores than the constant, in each fold where both have a score."""
    metric = Score(evaluation.scoring.metric)
    leads = []
    for model_fold, constant_fold in zip(evaluation.folds, constant.folds, strict=True):
        ours = model_fold.scores[metric.name]
        theirs = constant_fold.scores[metric.name]
        if ours is not None and theirs is not None:
            leads.append(metric.loss(theirs) - metric.loss(ours))
    return leads
