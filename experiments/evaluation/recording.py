"""Printing and recording what all experiments have in common: the data, warnings and scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from experiments.config.names import counted
from experiments.evaluation.baselines import Baselines
from experiments.evaluation.folds import Evaluation
from experiments.evaluation.options import Outputs
from experiments.store.fields import Caution, Confusion, Data
from experiments.store.files import persistently, scratch_folder, write_from
from experiments.store.predictions import PREDICTIONS_FILE
from experiments.tables.dataset import Dataset
from experiments.terminal.streams import say, warn
from experiments.tracking import Run
from experiments.views.plain_words import class_names
from experiments.views.text import confusion_table, format_score, mean_and_sd, table
from mlcore import metrics

MOST_IMPORTANCES_SHOWN = 4  # on one line; the record has them all


def record_data(run: Run, data: Dataset) -> None:
    described = Data(
        sha256=data.sha256,
        source=data.source,
        rows=len(data.y),
        columns=data.names,
        target=data.target,
        task=data.task,
        notes=list(data.notes),
    )
    run.info["data"] = vars(described)
    features = counted(len(data.columns), "feature")
    say(f"Data: {data.source}, {len(data.y):,} rows, {features}, target {data.target}")
    for note in data.notes:
        say(f"  {note}")


def record_warnings(run: Run, cautions: list[Caution]) -> None:
    recorded = run.info.setdefault("warnings", [])
    recorded.extend(vars(caution) for caution in cautions)
    for caution in cautions:
        warn(caution.message)


def record_evaluation(
    run: Run,
    evaluation: Evaluation,
    baselines: Baselines,
    remarks: list[str],
    draws_score_pictures: bool,
) -> float | None:
    """Print and record a cross-validation, and return the mean of its metric."""
    baseline_scores = {name: each.scores for name, each in baselines.evaluations.items()}
    run.info["baselines"] = baseline_scores
    run.info["pooled"] = evaluation.pooled
    run.info["data"]["notes"] += remarks
    _print_scores(evaluation, baseline_scores, remarks)

    add_artifact(run, PREDICTIONS_FILE, evaluation.predictions.to_bytes())
    if evaluation.data.labels:
        _record_confusion(run, evaluation)
    _record_importances(run, evaluation, "importances")
    _record_importances(run, evaluation, "permutation_importances")
    if draws_score_pictures and Outputs.among(run.config).pictures:
        _add_score_pictures(run, evaluation)
    return record_scores(run, evaluation.scores, evaluation.scoring.metric)


def _print_scores(
    evaluation: Evaluation, baseline_scores: dict[str, metrics.Scores], notes: list[str]
) -> None:
    title = "Mean ± s.d. over folds" if len(evaluation.folds) > 1 else "On the test rows"
    rows = [[title, "model", *baseline_scores]]
    for name in evaluation.scoring.names:
        model_cell = mean_and_sd(evaluation.by_fold(name))
        baseline_cells = [format_score(scores[name]) for scores in baseline_scores.values()]
        rows.append([f"  {name}", model_cell, *baseline_cells])
    say("\n" + table(rows))
    for note in notes:
        say(f"  {note}")


def _record_confusion(run: Run, evaluation: Evaluation) -> None:
    data = evaluation.data
    labels = data.labels or []
    predictions = evaluation.predictions
    counts = metrics.confusion_matrix(predictions.actual, predictions.predicted, len(labels))
    confusion = Confusion(labels, counts.tolist())
    run.info["confusion_matrix"] = vars(confusion)
    if data.class_names:
        run.info["class_names"] = data.class_names
    if len(labels) == 2:
        run.info["positive_class"] = labels[predictions.positive]
        run.info["confusion_percent"] = (100 * counts / counts.sum()).tolist()
        say(f"  (the positive class is {data.shown_labels[predictions.positive]})")
    say("\n" + confusion_table(data.shown_labels, counts.tolist()))
    if data.weights is not None:
        say("  (the matrix counts rows, without their weights)")
    if Outputs.among(run.config).pictures:
        from experiments.views.confusion_picture import confusion_png

        add_artifact(run, "confusion_matrix.png", confusion_png(data.shown_labels, counts))


def _record_importances(run: Run, evaluation: Evaluation, key: str) -> None:
    """Record the mean and s.d. over the folds of one kind of importances, if any fold has them.

    `key` names both the field of a Fold and the entry in the record.
    """
    by_fold = [getattr(fold, key) for fold in evaluation.folds]
    by_fold = [values for values in by_fold if values is not None]
    if not by_fold:
        return
    names = evaluation.data.names
    ddof = 1 if len(by_fold) > 1 else 0  # so that one fold has an s.d. of 0, not NaN
    means = by_name(names, np.mean(by_fold, axis=0))
    run.info[key] = means
    run.info[f"{key}_sd"] = by_name(names, np.std(by_fold, axis=0, ddof=ddof))

    largest_first = sorted(means, key=lambda name: -means[name])
    top = [f"{name} {means[name]:.2g}" for name in largest_first[:MOST_IMPORTANCES_SHOWN]]
    title = key.replace("_", " ")
    say(f"Top {title}: {', '.join(top)}")


def _add_score_pictures(run: Run, evaluation: Evaluation) -> None:
    from experiments.views.score_pictures import importance_pictures, prediction_pictures

    unnamed_predictions = {"": evaluation.predictions}  # a single run's curves need no name
    data = evaluation.data
    shown_classes = class_names(data.target, data.labels or [], data.class_names)
    pictures = prediction_pictures(unnamed_predictions, data.target, shown_classes)

    def recorded_importances(key: str) -> Mapping[str, float]:
        return run.info.get(key, {})

    pictures |= importance_pictures(recorded_importances)
    for name, picture in pictures.items():
        add_artifact(run, f"{name}.png", picture)


def record_scores(run: Run, scores: Mapping[str, float | None], result_name: str) -> float | None:
    """Record the scores, and return the one that is the run's result."""
    run.info["scores"] = dict(scores)
    run.info["result_name"] = result_name
    return scores[result_name]


def add_artifact(run: Run, name: str, content: bytes) -> None:
    """Save the bytes with the run. Sacred takes only files, so they go through a scratch file."""
    with scratch_folder() as folder:
        path = folder / name
        persistently(lambda: write_from(path, offset=0, content=content))
        run.add_artifact(path)


def by_name(names: list[str], values: Any) -> dict[str, float]:
    """Each name with its value, as a plain float."""
    return {name: float(value) for name, value in zip(names, values, strict=True)}
