"""Repeating a bundle's runs from the files that it holds."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from experiments.checking import unobserved
from experiments.checking.alterations import altered_files
from experiments.checking.repeating import installed_job, staged_job, stored_sources
from experiments.checking.verdicts import RerunCriteria, Verdict, judge_reruns
from experiments.config.paths import absolute
from experiments.execution.program import CommandJob, is_python
from experiments.execution.runner import run_jobs
from experiments.execution.workers import AnyJob, workers_for
from experiments.store.bundle import Bundle
from experiments.store.digests import files_in
from experiments.store.files import scratch_folder
from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.records import RunId
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import warn


@dataclass(frozen=True)
class Supplies:
    """What the user provides, besides the bundle, to repeat its runs."""

    data_folder: Path | None  # holds any data that the bundle lacks
    python: str | None  # the interpreter to run the bundle's programs with


def verify_runs(
    records: list[FolderRecord], bundle: Bundle, supplies: Supplies, criteria: RerunCriteria
) -> list[Verdict]:
    """A verdict on each run, in order."""
    # Look for altered files before any rerun starts, since a rerun may write to the bundle.
    altered = altered_files(bundle, records)
    reruns: dict[RunId, list[FolderRecord]] = {record.id: [] for record in records}
    verdicts = []
    with scratch_folder() as scratch:
        jobs = {record.id: _job(record, bundle, supplies, scratch) for record in records}
        repeated_jobs = list(jobs.items()) * criteria.times
        ended = _run_all(repeated_jobs, FolderStore(scratch / "runs"))
        for run_id, new in ended:
            reruns[run_id].append(new)
        for old in records:
            first_rerun = reruns[old.id][0]
            for path in _inputs_from_elsewhere(first_rerun, jobs[old.id]):
                warn(f"run {old.id} read {path}, which is not from the bundle")
            verdict = judge_reruns(old, reruns[old.id], criteria)
            verdicts.append(replace(verdict, altered=altered[old.id]))
    return verdicts


def _run_all(
    jobs: list[tuple[RunId, AnyJob]], store: FolderStore
) -> list[tuple[RunId, FolderRecord]]:
    """Run the jobs. Returns each new record, with the id of the run that it repeats."""
    ended = []
    with (
        workers_for([job for _, job in jobs]) as workers,
        ProgressBar("Runs", len(jobs)) as show_progress,
    ):
        for run_id, new in run_jobs(jobs, store, workers):
            ended.append((run_id, new))
            show_progress(len(ended))
    return ended


def _job(record: FolderRecord, bundle: Bundle, supplies: Supplies, scratch: Path) -> AnyJob:
    names_in_bundle = bundle.copies_for(record.id)
    copies = {original: bundle.path_of(name) for original, name in names_in_bundle.items()}
    if supplies.data_folder:
        for original, file in _data_in(supplies.data_folder, record).items():
            if original not in copies:
                warn(f"run {record.id} is given {file}, which is not from the bundle")
                copies[original] = file
    if record.installed_experiment:
        return installed_job(record, record.config, unobserved.folder_of(record), copies)
    sources_folder = scratch / f"sources of {record.id}"
    sources_folder.mkdir(parents=True)  # a nested run's id has slashes
    sources = stored_sources(record, sources_folder)
    job = staged_job(record, record.config, copies | sources)
    return _with_python(job, supplies.python) if supplies.python else job


def _inputs_from_elsewhere(new: FolderRecord, job: AnyJob) -> list[str]:
    """The files that the rerun read, other than the copies that it was given."""
    if not isinstance(job, CommandJob) or job.layout is None or new.footprint is None:
        return []
    copies = job.layout.copies
    files = [path for path in new.footprint.inputs if os.path.isfile(path)]
    return [path for path in files if path not in copies]


def _with_python(job: CommandJob, python: str) -> CommandJob:
    """The job, changed to use this interpreter.

    The interpreter's folder goes first on PATH, so that a launcher such as a shell script finds
    the same interpreter.
    """
    program = job.program
    path = os.pathsep.join([os.path.dirname(python), os.environ.get("PATH", "")])
    program = replace(program, environment={**program.environment, "PATH": path})
    if is_python(program.words[0]):
        program = replace(program, interpreter=python)
    return replace(job, program=program)


def _data_in(folder: Path, record: FolderRecord) -> dict[str, Path]:
    """The run's input files found in `folder`, each keyed by the path that the run will open."""
    cwd = unobserved.folder_of(record)
    if record.footprint:
        names = [record.footprint.short(path) for path in record.footprint.inputs]
    else:
        texts = [value for value in record.settings.values() if isinstance(value, str)]
        names = [text for text in texts if "." in text]  # those that may be file names
    found = {}
    for name in names:
        original = absolute(name, cwd)
        place = _place_in(folder, name)
        if place is None or _may_be_output_of_run(place, record):
            continue
        if place.is_file():
            found[str(original)] = place
        elif record.footprint:  # a folder is taken only if the footprint lists it as an input
            for file in files_in(place):
                original_file = original / file.relative_to(place)
                found[str(original_file)] = file
    return found


def _may_be_output_of_run(file: Path, record: FolderRecord) -> bool:
    """Whether the run may have written this file, which then must not be given to the rerun.

    The data folder may hold the author's checkpoint, and a rerun that resumed from it would prove
    nothing.
    """
    # A footprint lists the inputs, and the configs of our own experiments name no outputs.
    has_known_inputs = bool(record.footprint or record.installed_experiment)
    if has_known_inputs:
        return False
    return bool(unobserved.files_made_by(record, [file]))


def _place_in(folder: Path, name: str) -> Path | None:
    """`folder/name` if that exists, or else the file of the same base name directly in `folder`.

    Returns None if neither exists. A path outside `folder` is never returned.
    """
    for candidate in (name, Path(name).name):
        path = absolute(candidate, folder)
        is_inside = path != folder and path.is_relative_to(folder)
        if is_inside and os.path.exists(path):
            return path
    return None
