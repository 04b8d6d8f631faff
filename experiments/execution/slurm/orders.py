"""A job as JSON, its "order", for the SLURM task that will run it.

The project's small files are copied at submission, as the "snapshot". For other files and for
packages, the order notes their versions, so that the task can tell whether they have changed.
"""

import functools
import json
import os
import platform
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from experiments.config.names import package_name
from experiments.config.paths import absolute
from experiments.execution.job import Job
from experiments.execution.layout import Layout
from experiments.execution.packages import installed_versions
from experiments.execution.program import CommandJob, Program
from experiments.execution.slurm.arrays import Array
from experiments.execution.workers import AnyJob
from experiments.store.digests import digest_of
from experiments.store.files import write_atomically
from experiments.store.records import Record

_LAYOUT_FILE = "layout.json"  # in the snapshot's folder, whose other files have numbers for names
_RUN_TO_REPEAT_KEY = "repeats"  # in an order's JSON, which may wait in the queue during an upgrade

Versions = dict[str, str | None]  # a file's digest by its path, or a package's version by its name


@dataclass(frozen=True)
class Order:
    run_id: int
    job: AnyJob
    # The versions of the files and packages that the job is known to need, outside the snapshot.
    known: Versions
    packages: dict[str, str]  # for a command, the version of each package of its interpreter
    written_ns: int = 0  # when the order was written, by the disk's clock

    @classmethod
    def of(cls, run_id: int, job: AnyJob) -> Self:
        return cls(run_id, job, _known_versions(job), _packages_of(job))

    def write(self, array: Array, index: int) -> None:
        content = vars(self) | {"job": _as_plain(self.job)}
        write_atomically(array.order(index), json.dumps(content).encode())

    @classmethod
    def read(cls, array: Array, index: int) -> Self:
        path = array.order(index)
        content = json.loads(path.read_bytes())
        job = _from_plain(content["job"], array)
        content |= {"job": job, "written_ns": path.stat().st_mtime_ns}
        return cls(**content)

    def changed_before_run(self) -> list[str]:
        """The files and packages that the job needs, and that are not as they were submitted."""
        submitted = self.known
        current = _known_versions(self.job)
        names = (submitted | current).keys()
        return [name for name in names if submitted.get(name) != current.get(name)]

    def changed_in(self, record: Record) -> list[str]:
        """The files and packages that a command used, and that changed after it was submitted."""
        footprint = record.footprint
        if isinstance(self.job, Job) or footprint is None:  # only commands are checked afterwards
            return []
        sources = [str(absolute(name, record.base_dir)) for name, _ in record.sources]
        used = {*footprint.modules, *footprint.inputs, *sources}
        only_read = used - set(footprint.written_in_place)
        outside = _outside_snapshot(sorted(only_read), self.job)
        changed = [path for path in outside if _changed_at_ns(path) > self.written_ns]
        for name, used_version in record.versions.items():
            package = package_name(name)
            if package in self.packages and self.packages[package] != used_version:
                changed.append(name)
        return changed


def write_snapshot(array: Array, layout: Layout) -> None:
    frozen = layout.frozen_in(array.snapshot)
    layout_json = json.dumps(vars(frozen))
    write_atomically(array.snapshot / _LAYOUT_FILE, layout_json.encode())


def _as_plain(job: AnyJob) -> dict[str, Any]:
    fields = vars(job) | {"needs": [str(path) for path in job.needs]}
    if isinstance(job, CommandJob):
        fields[_RUN_TO_REPEAT_KEY] = fields.pop("run_to_repeat")
        # The layout is left out, since `write_snapshot` stores it once for the whole array.
        return fields | {"program": vars(job.program), "layout": None}
    return fields


def _from_plain(fields: dict[str, Any], array: Array) -> AnyJob:
    fields["needs"] = [Path(path) for path in fields["needs"]]
    if "program" not in fields:
        return replace(Job(**fields), is_isolated=True)
    fields["run_to_repeat"] = fields.pop(_RUN_TO_REPEAT_KEY)
    fields["program"] = Program(**fields["program"])
    layout_json = (array.snapshot / _LAYOUT_FILE).read_bytes()
    fields["layout"] = Layout(**json.loads(layout_json))
    return CommandJob(**fields)


def _known_versions(job: AnyJob) -> Versions:
    paths = [str(path) for path in job.needs]
    if isinstance(job, Job):  # an installed experiment: all that it needs is known beforehand
        return _experiment_versions(job.experiment) | {path: digest_of(path) for path in paths}
    # For a command, only modules count. Other files, such as checkpoints, may be meant to change.
    modules = [path for path in _outside_snapshot(paths, job) if path.endswith(".py")]
    return {path: digest_of(path) for path in modules}


@functools.cache
def _experiment_versions(experiment: str) -> Versions:
    """The versions of an installed experiment's sources and packages, and of Python."""
    from experiments.tracking.catalog import load_experiment  # Sacred is slow to import

    info = load_experiment(experiment).get_experiment_info()
    versions: Versions = {"Python": platform.python_version(), **dict(info["sources"])}
    for pin in info["dependencies"]:
        package, _, version = pin.partition("==")
        versions[package] = version
    return versions


def _packages_of(job: AnyJob) -> dict[str, str]:
    return {} if isinstance(job, Job) else _cached_installed_versions(tuple(job.sites))


# Every trial of a sweep needs the same versions.
_cached_installed_versions = functools.cache(installed_versions)


def _outside_snapshot(paths: Iterable[str], job: CommandJob) -> list[str]:
    copies = job.layout.copies if job.layout else {}
    return [path for path in paths if path not in copies]


def _changed_at_ns(path: str) -> int:
    """When a file last changed, even if its old mtime was restored. 0 if the path is no file."""
    return os.stat(path).st_ctime_ns if os.path.isfile(path) else 0
