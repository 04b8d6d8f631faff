"""The end of a sweep: training each best setting again, so as to save its model."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

from experiments.commands.arguments import mirroring
from experiments.commands.driving import run_ordinary_jobs
from experiments.commands.written_files import settle_files
from experiments.models.files import has_model
from experiments.store.folders import FolderStore
from experiments.store.records import Record
from experiments.sweeps.refit import Refit, earlier_run
from experiments.sweeps.subjects import Subjects
from experiments.terminal.streams import tell, warn
from experiments.views.rankings import parameters_label
from experiments.views.saved_models import refitted_lines, why_no_model


@dataclass
class Winner:
    """A best setting of a sweep, and the run that trains its model."""

    refit: Refit
    record: Record | None = None  # None until the model is trained
    is_reused: bool = False  # whether `record` is an earlier run that the store had already

    @property
    def has_failed(self) -> bool:
        if self.record is None:
            return False
        return bool(self.record.failure) or not has_model(self.record)

    def as_json(self) -> dict[str, Any]:
        error = None
        if self.record and self.has_failed:
            error = why_no_model(self.record)
        return {
            "command": self.refit.command,
            "run": self.record.id if self.record else None,
            "error": error,
        }


def store_options(args: Namespace) -> list[str]:
    """The `-F DIR` that a suggested command needs to find the same store; empty if not given."""
    return ["-F", args.file_storage] if args.file_storage else []


def train(winners: list[Winner], args: Namespace, subjects: Subjects) -> None:
    """Set each winner's `record`: to a matching earlier run, or else to a new run."""
    store = FolderStore(args.file_storage)
    jobs = {}
    for position, winner in enumerate(winners):
        winner.record = earlier_run(winner.refit, store, n_refits=len(winners))
        winner.is_reused = winner.record is not None
        if not winner.is_reused:
            tell(f"Refitting {parameters_label(winner.refit.trial.parameters)}")
            jobs[position] = winner.refit.job()
    if not jobs:
        return
    new_ids = []
    with mirroring(args, store) as copy_to_mongo:
        ended = run_ordinary_jobs(args, subjects, jobs, on_interrupted=copy_to_mongo)
        for position, record in ended:
            winners[position].record = record
            new_ids.append(record.id)
            copy_to_mongo(record.id)
    if subjects.has_programs:
        for note in settle_files(store, new_ids, since=subjects.started):
            warn(note)


def trained_lines(winners: list[Winner], args: Namespace) -> list[str]:
    lines = []
    for winner in winners:
        if winner.record:
            parameters = winner.refit.trial.parameters
            options = store_options(args)
            lines += refitted_lines(parameters, winner.record, winner.is_reused, options)
    return lines
