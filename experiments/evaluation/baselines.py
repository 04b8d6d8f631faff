"""Simple models on the same splits, which say what a score is worth."""

import statistics
from collections.abc import Sequence

from experiments.evaluation.folds import Evaluation, evaluate
from experiments.models.learner import ConstantLearner, Learner
from experiments.models.linear import PenalisedLearner
from experiments.store.fields import Caution
from experiments.views.text import score
from mlcore.errors import InputError
from mlcore.metrics import lower_is_better
from mlcore.significance import corrected_standard_error

FREE_SECONDS = 0.1  # a fit this quick is always worth it


def evaluate_baselines(
    names: Sequence[str], evaluation: Evaluation, learner: Learner, seconds: float
) -> tuple[dict[str, Evaluation], list[str]]:
    """Also gives a note on each that was skipped. `seconds` is what one of the model's own fits took."""
    data, splits = evaluation.data, [fold.split for fold in evaluation.folds]
    found, notes = {}, []
    for name in names:
        baseline = ConstantLearner() if name == "constant" else PenalisedLearner()
        try:
            if (baseline.seconds(data) or 0) > max(FREE_SECONDS, learner.seconds(data) or seconds):
                raise InputError("it would cost more than the model; linear_model runs it alone")
            is_the_model = baseline == learner
            found[name] = (
                evaluation
                if is_the_model
                else evaluate(data, baseline, splits, [0] * len(splits), evaluation.scoring)
            )
        except InputError as error:
            notes.append(f"The {name} baseline is skipped: {error}.")
    return found, notes


def against_constant(
    evaluation: Evaluation, constant: Evaluation, test_to_train: float
) -> list[Caution]:
    """A lead within two standard errors, corrected as `compare` does, is none."""
    metric = evaluation.scoring.metric
    pairs = [
        (a.scores[metric], b.scores[metric])
        for a, b in zip(evaluation.folds, constant.folds, strict=True)
    ]
    leads = [
        b - a if lower_is_better(metric) else a - b
        for a, b in pairs
        if a is not None and b is not None
    ]
    error = corrected_standard_error(leads, test_to_train) if len(leads) > 1 else 0
    if not leads or statistics.fmean(leads) > 2 * error:
        return []
    ours, theirs = score(evaluation.scores[metric]), score(constant.scores[metric])
    verdict = "is not clearly" if statistics.fmean(leads) > 0 else "is no"
    fix = "; with a rare class, judge by metric=roc_auc" if metric == "accuracy" else ""
    return [
        Caution(
            "baseline",
            [],
            f"{metric} {ours} {verdict} better than a constant answer's {theirs}{fix}",
        )
    ]
