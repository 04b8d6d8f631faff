"""Simple models that are scored on the same splits, to compare a model's score with.

A model's "lead" is how much better it scores than the constant baseline.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from experiments.analysis.drawn_scores import scores_by_draw
from experiments.evaluation.folds import Evaluation, evaluate
from experiments.models.learner import ConstantLearner, Learner
from experiments.models.linear import PenalisedLearner
from experiments.store.fields import Caution
from experiments.store.score import Score
from experiments.tables.dataset import Dataset
from experiments.views.text import format_score
from mlcore.errors import InputError
from mlcore.seeding import generator
from mlcore.significance import corrected_standard_error, has_spread

FREE_SECONDS = 0.1  # a baseline that fits this quickly is never skipped for its cost
CLEAR_LEAD = 2  # in standard errors; a smaller lead could well be due to chance
LOPSIDED_SHARE = 0.75  # if one class has this share of the rows, the others are called rare
# If the lead does not vary between folds, its standard error comes from blocks of held-out rows.
N_BLOCKS = 20  # enough for a steady standard error; each costs a pass over the rows
N_PERIODS = 5  # the blocks for data with times: fewer, since rows close in time are alike


class Baselines(NamedTuple):
    evaluations: dict[str, Evaluation]  # by the baseline's name
    notes: list[str]  # a note on each baseline that was skipped


def evaluate_baselines(
    names: Sequence[str], evaluation: Evaluation, learner: Learner, seconds_per_fold: float
) -> Baselines:
    """The named baselines, scored on the splits of `evaluation`.

    `learner` made that evaluation, and spent `seconds_per_fold` on each fold.
    """
    evaluations = {}
    notes = []
    for name in names:
        if name == "constant":
            baseline: Learner = ConstantLearner()
        else:
            baseline = _linear_baseline(learner, evaluation.data)
        try:
            evaluations[name] = _evaluate_baseline(baseline, evaluation, learner, seconds_per_fold)
        except InputError as error:
            notes.append(f"The {name} baseline is skipped: {error}.")
    return Baselines(evaluations, notes)


def _linear_baseline(learner: Learner, data: Dataset) -> PenalisedLearner:
    """The linear model to compare the learner with.

    A sparse fit rounds differently from a dense fit. Recorded baselines must repeat exactly, so the
    sparse fit is chosen only where the dense fit would be skipped as too slow.
    """
    if isinstance(learner, PenalisedLearner):
        return PenalisedLearner(sparse=learner.sparse)
    # A model whose time is unknown counts as infinitely slow, so the baseline stays dense.
    model_seconds = learner.seconds(data) or math.inf
    dense_seconds = PenalisedLearner(sparse=False).seconds(data)
    dense_is_too_slow = dense_seconds > max(FREE_SECONDS, model_seconds)
    return PenalisedLearner(sparse=dense_is_too_slow)


def _evaluate_baseline(
    baseline: Learner, evaluation: Evaluation, learner: Learner, seconds_per_fold: float
) -> Evaluation:
    data = evaluation.data
    baseline_seconds = baseline.seconds(data) or 0
    model_seconds = learner.seconds(data) or seconds_per_fold  # estimated, or else measured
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

    The lead's standard error is corrected as in `compare`. Where there is one split, or the lead is
    the same in every fold, the standard error comes from the held-out rows.
    """
    leads = _leads(evaluation, constant)
    if not leads:
        return []
    mean_lead = statistics.fmean(leads)
    if has_spread(leads):
        standard_error = corrected_standard_error(leads, test_to_train)
    else:
        standard_error = _jackknife_standard_error(evaluation, constant)
    if mean_lead > CLEAR_LEAD * standard_error:
        return []
    metric = evaluation.scoring.metric
    model_score = format_score(evaluation.scores[metric])
    constant_score = format_score(constant.scores[metric])
    verdict = "is not clearly better" if mean_lead > 0 else "is no better"
    message = f"{metric} {model_score} {verdict} than a constant answer's {constant_score}"
    if metric == "accuracy":
        majority_share = constant.scores[metric]  # the constant always answers the largest class
        if majority_share is not None and majority_share >= LOPSIDED_SHARE:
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


def _jackknife_standard_error(evaluation: Evaluation, constant: Evaluation) -> float:
    """The lead's standard error, from leaving out each block of held-out rows in turn.

    It is infinite if there is a single block, or if leaving out some block makes the score
    undefined, as when that block has all rows of a class.
    """
    blocks = _blocks(evaluation)
    n_blocks = blocks.max() + 1
    if n_blocks < 2:
        return math.inf
    is_kept = ~np.eye(n_blocks, dtype=bool)  # row i keeps every block but block i
    metric = evaluation.scoring.metric
    ours = scores_by_draw(evaluation.predictions, metric, blocks, is_kept)
    theirs = scores_by_draw(constant.predictions, metric, blocks, is_kept)
    leads = ours - theirs
    if not np.isfinite(leads).all():
        return math.inf
    jackknife_variance = (n_blocks - 1) * leads.var()
    return math.sqrt(jackknife_variance)


def _blocks(evaluation: Evaluation) -> np.ndarray:
    """Each held-out row's block, numbered from 0.

    Rows with the same time share a block. In data without times, so do the rows of a group.
    """
    data = evaluation.data
    rows = evaluation.rows
    if data.times is not None:
        distinct_times, time_ranks = np.unique(data.times[rows], return_inverse=True)
        n_periods = min(N_PERIODS, len(distinct_times))
        return time_ranks * n_periods // len(distinct_times)
    units = rows if data.groups is None else data.groups[rows]
    _, unit_ranks = np.unique(units, return_inverse=True)
    # The rows or groups go to the blocks at random, since a file's order may follow a pattern.
    n_units = unit_ranks.max() + 1
    shuffled_ranks = generator(0, "jackknife").permutation(n_units)
    return shuffled_ranks[unit_ranks] % N_BLOCKS
