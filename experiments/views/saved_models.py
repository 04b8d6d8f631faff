"""Messages on a run's saved model: why there is none, and how to train and save one."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from experiments.models.files import asks_for_sklearn_forest, has_model
from experiments.store.folders import FolderRecord
from experiments.store.records import Record
from experiments.terminal.spelling import experiment_program, our_program
from experiments.views.rankings import parameters_label
from mlcore.errors import InputError

NOT_SAVED = "The model is not saved: "  # starts the line of a run's output that gives the reason


def how_to_refit_line(parameters: Mapping[str, Any], command: str) -> str:
    return f"To train and save {parameters_label(parameters)}, add --refit, or run: {command}"


def refitted_lines(
    parameters: Mapping[str, Any], record: Record, is_reused: bool, store_options: Sequence[str]
) -> list[str]:
    label = f"{parameters_label(parameters)} (seed {record.config.get('seed')})"
    if not has_model(record) or record.failure:
        return [f"Run {record.id}, the refit of {label}, saved no model: {why_no_model(record)}"]
    verb = "already has" if is_reused else "has"
    predict = shlex.join(["predict", str(record.id), "FILE", *store_options])
    return [
        f"Run {record.id} {verb} the saved model of {label}.",
        f"To use it: {our_program()} {predict}",
    ]


def why_no_model(record: Record) -> str:
    """Why the run has no saved model, and what to do, as the end of a sentence about the run."""
    if record.failure:
        return f"it is {record.status}: {record.failure}"
    if record.installed_experiment and asks_for_sklearn_forest(record.config):
        return "backend=sklearn saves none; use backend=mlcore"
    for line in record.output().splitlines():
        if line.startswith(NOT_SAVED):
            return line.removeprefix(NOT_SAVED)
    if record.data is None:
        return "only our experiments and cross_validate(_run, estimator) save one"
    if "save_model" not in record.config:
        return "it had no save_model key. A new run of a TableExperiment saves its estimator"
    if record.config["save_model"]:
        return "it gave cross_validate no scikit-learn estimator, or its file was removed"
    return _how_to_train(record)


def _how_to_train(record: Record) -> str:
    if record.sweep is None or record.sweep.is_study:
        advice = "run it again with save_model=True"
    else:
        advice = "a sweep's trials save none. Run the sweep again with --refit to save its winner"
    if not record.installed_experiment or not isinstance(record, FolderRecord):
        return advice
    config_file = record.folder / "config.json"
    words = ["with", str(config_file), "save_model=True", "-F", str(record.folder.parent)]
    command = f"{experiment_program(record.installed_experiment)} {shlex.join(words)}"
    return f"{advice}.\nTo train and save this run's setting: {command}"


def refuse_without_model(record: Record) -> None:
    if not has_model(record):
        raise InputError(
            f"run {record.id} ({record.name}) has no saved model: {why_no_model(record)}"
        )


def changed_model_warning(record: Record) -> str:
    return (
        f"run {record.id}'s estimator predicts differently than when it was saved, so the run's "
        "scores may not hold. Its code or a package has changed; train it again"
    )
