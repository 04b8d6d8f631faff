"""The job that repeats a recorded run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.config.names import experiment_names, is_script, refuse_unknown
from experiments.execution.job import Job
from experiments.store.lenient import as_texts
from experiments.store.records import Record
from experiments.store.script_files import absolute
from mlcore.errors import InputError


def script_of(record: Record) -> Path | None:
    """Where its script was; None for an installed experiment."""
    if record.installed_experiment:
        refuse_unknown("experiment", [record.installed_experiment], experiment_names())
        return None
    if record.mainfile is None or not is_script(record.mainfile):
        raise InputError(
            f"run {record.id} names no script, as a notebook's run does not; name one with --script"
        )
    return absolute(record.mainfile, Path("/", record.base_dir))


def folder_of(record: Record) -> Path:
    """Where it was started. Stock Sacred does not say, so its script's folder is the best guess."""
    folder = record.meta.get("cwd") or record.base_dir or "."
    return absolute(str(folder), Path("/"))


def job_for(record: Record, script: Path | None, cwd: Path) -> Job:
    command = record.meta.get("command") or record.run.get("command")
    return Job(
        experiment=str(script or record.installed_experiment),
        config=record.config,
        meta={"rerun_of": record.uid},
        cwd=str(cwd),
        command=command if script else None,
        named_configs=as_texts(record.meta.get("named_configs")),
    )


def stored_sources(record: Record) -> dict[str, bytes]:
    """The record's copies of its script's own sources, by their original paths."""
    base = Path("/", record.base_dir)
    names = [name for name in record.source_digests() if not os.path.isabs(name)]
    return {str(absolute(name, base)): record.source(name) for name in names}


def best_folder(record: Record, script: Path | None) -> Path:
    """The folder to run it from: the one that has the most of the files that its config names."""
    if script is None:
        candidates = [Path.cwd(), folder_of(record)]
    elif "cwd" in record.meta:
        candidates = [folder_of(record), script.parent, Path.cwd()]
    else:
        candidates = [script.parent, Path.cwd()]
    names = [value for value in record.settings.values() if isinstance(value, str) and value]

    def n_files_in(folder: Path) -> int:
        found = [name for name in names if os.path.exists(absolute(name, folder))]
        return len(found)

    existing = [folder for folder in candidates if folder.is_dir()]
    return max(existing, key=n_files_in)


def with_moved_data(job: Job, places: Sequence[str]) -> Job:
    """The job, reading from these places: each is a file, or a folder with the old file names."""
    if not places:
        return job
    paths = [absolute(place, Path.cwd()) for place in places]
    config = job.config
    for path in paths:
        config = _reading_from(path, config)
    was_there_already = any(str(path) in str(config) for path in paths)
    if config == job.config and not was_there_already:
        raise InputError(f"--data: the run's config names no file that is in {', '.join(places)}")
    return replace(job, config=config)


def _reading_from(place: Path, config: dict[str, Any]) -> dict[str, Any]:
    if not place.exists():
        raise InputError(f"--data: there is no file or folder {place}")
    moved = _with_files_at(place, config)
    has_a_table = isinstance(config.get("data"), str)
    if moved == config and place.is_file() and has_a_table:  # so the table was renamed too
        return config | {"data": str(place)}
    return moved


def _with_files_at(place: Path, value: Any) -> Any:
    """A config value, in which each name of a file that is at `place` leads there."""
    if isinstance(value, Mapping):
        return {key: _with_files_at(place, item) for key, item in value.items()}
    if not isinstance(value, str) or "." not in value:
        return value
    name = Path(value).name
    candidate = place / name if place.is_dir() else place
    if candidate.name == name and os.path.isfile(candidate):
        return str(candidate)
    return value
