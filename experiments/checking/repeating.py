"""The job that repeats a recorded run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.config.names import experiment_names, refuse_unknown
from experiments.config.table_keys import FILE_KEYS
from experiments.execution.job import Job
from experiments.store.records import Record
from experiments.store.script_files import absolute
from mlcore.errors import InputError


def script_of(record: Record) -> Path | None:
    """Where its script was; None for an installed experiment."""
    if name := record.installed_experiment:
        refuse_unknown("experiment", [name], experiment_names())
        return None
    base = record.base_dir
    if not isinstance(base, str) or not str(record.mainfile).endswith(".py"):
        raise InputError(
            f"run {record.id} names no script, as a notebook's run does not; name one with --script"
        )
    return absolute(str(record.mainfile), Path("/", base))


def folder_of(record: Record) -> Path:
    """Where it was started. Stock Sacred does not say, so its script's folder is the best guess."""
    return absolute(str(record.meta.get("cwd") or record.base_dir or "."), Path("/"))


def job_for(record: Record, script: Path | None, cwd: Path) -> Job:
    named, command = (
        record.meta.get("named_configs"),
        record.meta.get("command") or record.run.get("command"),
    )
    named = [name for name in named if isinstance(name, str)] if isinstance(named, list) else []
    experiment = str(script or record.installed_experiment)
    return Job(
        experiment,
        record.config,
        {"rerun_of": record.uid},
        str(cwd),
        command if script else None,
        named,
    )


def stored_sources(record: Record) -> dict[str, bytes]:
    """The script's own, by their original paths."""
    base = Path("/", record.base_dir)
    names = [name for name in record.source_digests() if not os.path.isabs(name)]
    return {str(absolute(name, base)): record.source(name) for name in names}


def best_folder(record: Record, script: Path | None) -> Path:
    """Of the folders that it may be run from, the one that has the most of the files that its config names."""
    names = [value for value in record.settings.values() if isinstance(value, str) and value]
    then, here = folder_of(record), Path.cwd()
    folders = (
        [then if "cwd" in record.meta else script.parent, script.parent, here]
        if script
        else [here, then]
    )
    folders = [folder for folder in folders if folder.is_dir()]
    return max(
        folders, key=lambda folder: sum(os.path.exists(absolute(name, folder)) for name in names)
    )


def with_moved_data(job: Job, places: Sequence[str]) -> Job:
    """Each place is the file itself, or a folder that has the files under their old names."""
    config = job.config
    for place in (absolute(name, Path.cwd()) for name in places):
        if not place.exists():
            raise InputError(f"--data: there is no file or folder {place}")
        moved = _moved(config, place)
        if moved == config and place.is_file() and isinstance(config.get(FILE_KEYS[0]), str):
            moved = config | {FILE_KEYS[0]: str(place)}  # renamed too
        config = moved
    if (
        places
        and config == job.config
        and not any(str(absolute(p, Path.cwd())) in str(config) for p in places)
    ):
        raise InputError(f"--data: the run's config names no file that is in {', '.join(places)}")
    return replace(job, config=config)


def _moved(value: Any, place: Path) -> Any:
    if isinstance(value, Mapping):
        return {key: _moved(item, place) for key, item in value.items()}
    name = Path(value).name if isinstance(value, str) and "." in value else None
    found = (place / name if place.is_dir() else place) if name else None
    return str(found) if found and found.name == name and os.path.isfile(found) else value
