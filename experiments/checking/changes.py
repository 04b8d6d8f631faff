"""What changed between two runs of one config: data, sources, packages or platform."""

import re
from dataclasses import dataclass, field
from typing import Any

from experiments.checking.changed_files import ChangedFile, changed_files
from experiments.checking.old_readings import possible_misreadings
from experiments.config.names import package_name
from experiments.store.fields import Data
from experiments.store.footprint import KEPT_VARIABLES
from experiments.store.records import Record

_PLATFORM_KEYS = ("python_version", "os", "cpu")
# Matches the install folder, such as /venv/lib/ in /venv/lib/mlcore/metrics.py.
_FOLDER_OF_OUR_PACKAGES = re.compile("^/.*/(?=(mlcore|experiments)/)")


@dataclass(frozen=True)
class ChangedTable:
    was: Data
    now: Data | None  # None if it could not be read


@dataclass(frozen=True)
class ChangedValue:
    name: str
    was: Any
    now: Any


@dataclass(frozen=True)
class Changes:
    """What changed between two runs. As a bool, it is True if anything has changed."""

    table: ChangedTable | None = None
    files: list[ChangedFile] = field(default_factory=list)  # a script's resources and inputs
    sources: list[str] = field(default_factory=list)
    packages: list[ChangedValue] = field(default_factory=list)
    platform: list[ChangedValue] = field(default_factory=list)
    # Known faults in how the earlier run's release read tables, which may explain a difference.
    misreadings: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())


def changes_between(old: Record, new: Record) -> Changes:
    table = _changed_table(old, new)
    files = changed_files(old, new)
    has_listed_sources = bool(new.source_digests())
    if not has_listed_sources:
        return Changes(table, files)
    sources = changed_sources(old, new)
    packages = _changed(_packages(old), _packages(new))
    if _failed_before_its_run(new):
        return Changes(table, files, sources, packages)
    platform = _changed(_platform(old), _platform(new))
    return Changes(table, files, sources, packages, platform, possible_misreadings(old, new))


def has_same_code(old: Record, new: Record) -> bool:
    """Whether the records prove that the same code wrote both.

    A run on a table is recorded by our evaluation code. If the sources do not list that code, it
    may have changed unseen, and the answer is False.
    """
    if changed_sources(old, new):
        return False
    shared = _source_digests(old).keys() & _source_digests(new).keys()
    lists_our_code = any(name.startswith("experiments/evaluation/") for name in shared)
    is_on_a_table = old.data is not None
    return lists_our_code or not is_on_a_table


def changed_sources(old: Record, new: Record) -> list[str]:
    """The names of the source files that were edited, added or removed."""
    then = _source_digests(old)
    now = _source_digests(new)
    # The script may have been renamed, so compare it under its old name.
    if old.mainfile in then and new.mainfile in now:
        now[old.mainfile] = now.pop(new.mainfile)
    # Each way of recording a run (see `_way_of_recording`) finds different sources. So a file
    # that only one record lists need not have been added or removed.
    way = _way_of_recording(old)
    if way != _way_of_recording(new) or _failed_before_its_run(new):
        names = then.keys() & now.keys()
    elif way == "stock":
        # Stock Sacred misses some sources, so a file that the old record lacks need not be new.
        names = set(then)
    else:
        names = then.keys() | now.keys()
    return sorted(name for name in names if then.get(name) != now.get(name))


def _failed_before_its_run(record: Record) -> bool:
    """Whether the program failed before it started its Sacred run.

    Such a record has only some of the sources, and does not name the platform.
    """
    return bool(record.failure) and "python_version" not in record.host


def _source_digests(record: Record) -> dict[str, str]:
    """Each source's MD5 by its name. Our own files are named without their install folder."""
    digests = record.source_digests()
    return {_FOLDER_OF_OUR_PACKAGES.sub("", name): md5 for name, md5 in digests.items()}


def _way_of_recording(record: Record) -> str:
    """Which code listed the record's sources.

    - "installed": one of this package's experiments
    - "probe": `experiments.probe`, which watched a user's command
    - "ours": this package, imported by a user's script
    - "stock": Sacred without this package
    """
    if record.installed_experiment:
        return "installed"
    if record.footprint:
        return "probe"
    return "ours" if "format" in record.meta else "stock"


def _changed_table(old: Record, new: Record) -> ChangedTable | None:
    if old.data is None:
        return None
    if new.data is None:
        return ChangedTable(old.data, now=None) if new.failure else None
    if old.data.sha256 == new.data.sha256:
        return None
    return ChangedTable(old.data, new.data)


def _packages(record: Record) -> dict[str, str]:
    return {package_name(name): version for name, version in record.versions.items()}


def _platform(record: Record) -> dict[str, Any]:
    platform = {key: record.host.get(key) for key in _PLATFORM_KEYS}
    if record.footprint:
        # PYTHONPATH is left out, since a re-run may add folders to it.
        variables = [name for name in KEPT_VARIABLES if name != "PYTHONPATH"]
        platform |= {name: record.footprint.environment.get(name) for name in variables}
    return platform


def _changed(then: dict[str, Any], now: dict[str, Any]) -> list[ChangedValue]:
    """A ChangedValue for each key that is in both dicts, with different values."""
    in_both = [name for name in then if name in now]
    changed = [name for name in in_both if then[name] != now[name]]
    return [ChangedValue(name, then[name], now[name]) for name in changed]
