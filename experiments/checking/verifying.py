"""Repeating a bundle's runs from the files that it holds."""

from dataclasses import replace
from pathlib import Path

from experiments.checking.repeating import folder_of, job_for, script_of, stored_sources
from experiments.checking.verdicts import BundledFile, FileKind, Verdict, judge_rerun
from experiments.execution.job import Job
from experiments.execution.runner import run_jobs
from experiments.execution.workers import workers_for
from experiments.store.bundle import Bundle
from experiments.store.files import scratch_folder
from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.script_files import absolute, input_files
from experiments.terminal.progress import ProgressBar

_RECORD_FILES = ("run.json", "config.json", "info.json", "metrics.json")


def verify_runs(records: list[FolderRecord], bundle: Bundle, data_folder: Path) -> list[Verdict]:
    """A verdict on each run, in order. `data_folder` has any data that the bundle lacks."""
    records_by_id = {record.id: record for record in records}
    jobs = {record.id: job_for(record, script_of(record), folder_of(record)) for record in records}
    # A generator, so that only the running jobs' files are in memory.
    supplied_jobs = (
        (record.id, _with_files(jobs[record.id], record, bundle, data_folder)) for record in records
    )
    verdicts = {}
    with (
        scratch_folder() as scratch,
        workers_for(jobs.values()) as workers,
        ProgressBar("Runs", len(records)) as show_progress,
    ):
        for run_id, new in run_jobs(supplied_jobs, FolderStore(scratch), workers):
            old = records_by_id[run_id]
            verdicts[run_id] = judge_rerun(old, new, _altered_files(old, bundle))
            show_progress(len(verdicts))
    return [verdicts[record.id] for record in records]


def _with_files(job: Job, record: FolderRecord, bundle: Bundle, data_folder: Path) -> Job:
    in_bundle = bundle.copies_for(record.id)
    copies = {}
    for original, found in _data_in(data_folder, record, Path(job.cwd)).items():
        if original not in in_bundle:
            copies[original] = found.read_bytes()
    for original, name in in_bundle.items():
        copies[original] = bundle.read(name)
    if not record.installed_experiment:
        copies |= stored_sources(record)
    if not copies:
        # A job with copies runs in a scratch folder, not in the author's, which may exist here too.
        copies[str(Path(job.cwd, ".empty"))] = b""
    return replace(job, copies=copies)


def _data_in(folder: Path, record: FolderRecord, cwd: Path) -> dict[str, Path]:
    """The files in `folder` that the run's config names, by the paths at which it looks."""
    folder = folder.expanduser().absolute()
    found = {}
    for value in record.settings.values():
        if isinstance(value, str) and "." in value:
            matches = input_files({"": [value, Path(value).name]}, [], folder)
            if matches:
                found[str(absolute(value, cwd))] = matches[0]
    return found


def _altered_files(record: FolderRecord, bundle: Bundle) -> list[BundledFile]:
    files = {}  # by their names in the bundle
    for name in _RECORD_FILES:
        if f"{record.id}/{name}" in bundle.digests:
            files[f"{record.id}/{name}"] = BundledFile(FileKind.RECORD, name)
    for name, stored_as in record.sources:
        files[stored_as] = BundledFile(FileKind.SOURCE, name)
    for original, stored_as in bundle.copies_for(record.id).items():
        kind = FileKind.SOURCE if stored_as.startswith("_sources") else FileKind.DATA
        files[stored_as] = BundledFile(kind, Path(original).name)
    return [file for stored_as, file in files.items() if bundle.is_altered(stored_as)]
