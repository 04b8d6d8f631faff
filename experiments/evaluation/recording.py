"""What every experiment records, in the same places."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from experiments.evaluation.folds import Evaluation
from experiments.evaluation.options import Outputs
from experiments.store.fields import Caution, Confusion, Data
from experiments.store.files import persistently, scratch_folder, write_from
from experiments.store.predictions import PREDICTIONS_FILE
from experiments.tables.dataset import Dataset
from experiments.terminal.streams import say, warn
from experiments.tracking import Run
from experiments.views.text import confusion_table, mean_and_sd, score, table
from mlcore import metrics


def record_data(run: Run, data: Dataset) -> None:
    described = Data(
        data.sha256, data.source, len(data.y), data.names, data.target, data.task, [*data.notes]
    )
    run.info["data"] = vars(described)
    features = f"{len(data.columns):,} feature{'s' * (len(data.columns) > 1)}"
    say(f"Data: {data.source}, {len(data.y):,} rows, {features}, target {data.target}")
    for note in data.notes:
        say(f"  {note}")


def duplicates_in(data: Dataset, consequence: str) -> list[Caution]:
    count = int(data.is_duplicate.sum())
    return (
        [Caution("duplicates", [], f"{count:,} duplicate rows can leak {consequence}")]
        if count
        else []
    )


def record_warnings(run: Run, cautions: list[Caution]) -> None:
    run.info.setdefault("warnings", []).extend(map(vars, cautions))
    for caution in cautions:
        warn(caution.message)


def record_evaluation(
    run: Run,
    evaluation: Evaluation,
    baselines: dict[str, Evaluation],
    notes: list[str],
    draws_curves: bool,
) -> float | None:
    run.info["baselines"] = {name: baseline.scores for name, baseline in baselines.items()}
    run.info["data"]["notes"] += notes
    rows = [
        [
            "Mean ± s.d. over folds" if len(evaluation.folds) > 1 else "On the test rows",
            "model",
            *baselines,
        ]
    ]
    for name in evaluation.scoring.names:
        others = (score(scores[name]) for scores in run.info["baselines"].values())
        rows.append([f"  {name}", mean_and_sd(evaluation.by_fold(name)), *others])
    say("\n  ".join(["\n" + table(rows), *notes]))
    predictions = evaluation.predictions
    add_artifact(run, PREDICTIONS_FILE, predictions.to_bytes())
    if evaluation.data.labels:
        _record_confusion(run, evaluation)
    for key in ("importances", "permutation_importances"):
        if by_fold := [
            values for fold in evaluation.folds if (values := getattr(fold, key)) is not None
        ]:
            run.info[key] = means = by_name(evaluation.data.names, np.mean(by_fold, axis=0))
            run.info[f"{key}_sd"] = by_name(
                evaluation.data.names, np.std(by_fold, axis=0, ddof=int(len(by_fold) > 1))
            )
            top = sorted(means, key=lambda name: -means[name])[:4]
            say(
                f"Top {key.replace('_', ' ')}: "
                + ", ".join(f"{name} {means[name]:.2g}" for name in top)
            )
    if draws_curves and Outputs.among(run.config).pictures:
        from experiments.views.score_pictures import importance_pictures, prediction_pictures

        pictures = prediction_pictures({"": predictions}, evaluation.data.target)
        for name, picture in (
            pictures | importance_pictures(lambda key: run.info.get(key, {}))
        ).items():
            add_artifact(run, f"{name}.png", picture)
    return record_scores(run, evaluation.scores, evaluation.scoring.metric)


def _record_confusion(run: Run, evaluation: Evaluation) -> None:
    data, positive = evaluation.data, evaluation.scoring.positive or 0
    labels, names = data.labels or [], data.shown_labels
    counts = metrics.confusion_matrix(
        evaluation.predictions.actual, evaluation.predictions.predicted, len(labels)
    )
    run.info["confusion_matrix"] = vars(Confusion(labels, counts.tolist()))
    if data.class_names:
        run.info["class_names"] = data.class_names
    if len(labels) == 2:
        run.info["positive_class"] = labels[positive]
        run.info["confusion_percent"] = (100 * counts / counts.sum()).tolist()
        say(f"  (the positive class is {names[positive]})")
    say("\n" + confusion_table(names, counts.tolist()))
    if data.weights is not None:
        say("  (the matrix counts rows, without their weights)")
    if Outputs.among(run.config).pictures:
        from experiments.views.confusion_picture import confusion_png

        add_artifact(run, "confusion_matrix.png", confusion_png(names, counts))


def record_scores(run: Run, scores: Mapping[str, float | None], result: str) -> float | None:
    """Returns the score named `result`, for the main function to return."""
    run.info["scores"] = dict(scores)
    run.info["result_name"] = result
    return scores[result]


def add_artifact(run: Run, name: str, content: bytes) -> None:
    with scratch_folder() as folder:
        persistently(partial(write_from, path := folder / name, 0, content))
        run.add_artifact(path)


def by_name(names: list[str], values: Any) -> dict[str, float]:
    return dict(zip(names, map(float, values), strict=True))
