"""What changed between two runs of one config: data, sources, packages or platform."""

import re
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from experiments.store.fields import Data
from experiments.store.records import Record, digest_in

_PLATFORM_KEYS = ("python_version", "os", "cpu")
_FOLDER_OF_OUR_PACKAGES = re.compile("^/.*/(?=(mlcore|experiments)/)")


@dataclass(frozen=True)
class ChangedTable:
    was: Data
    now: Data | None  # None if it could not be read


@dataclass(frozen=True)
class ChangedVersion:
    name: str
    was: Any
    now: Any


@dataclass(frozen=True)
class Changes:
    """True if anything has changed."""

    table: ChangedTable | None = None
    files: list[str] = field(default_factory=list)  # a script's resources and inputs
    sources: list[str] = field(default_factory=list)
    packages: list[ChangedVersion] = field(default_factory=list)
    platform: list[ChangedVersion] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())


def changes_between(old: Record, new: Record) -> Changes:
    table = _changed_table(old, new)
    files = [change.name for change in _changed(_file_digests(old), _file_digests(new))]
    has_started = bool(new.source_digests())
    if not has_started:
        return Changes(table, files)
    return Changes(
        table,
        files,
        sources=changed_sources(old, new),
        packages=_changed(old.versions, new.versions),
        platform=_changed(_platform(old), _platform(new)),
    )


def changed_sources(old: Record, new: Record) -> list[str]:
    """The names of the source files that were edited, added or removed."""
    then = _source_digests(old)
    now = _source_digests(new)
    if old.mainfile in then and new.mainfile in now:  # a script may be renamed
        now[old.mainfile] = now.pop(new.mainfile)
    names = set(then)
    # Stock Sacred misses some sources, so one that its record lacks need not be new.
    if _lists_all_sources(old) and _lists_all_sources(new):
        names |= set(now)
    return sorted(name for name in names if then.get(name) != now.get(name))


def _source_digests(record: Record) -> dict[str, str]:
    """Our own files go by their place in the package, wherever it is installed."""
    digests = record.source_digests()
    return {_FOLDER_OF_OUR_PACKAGES.sub("", name): md5 for name, md5 in digests.items()}


def _lists_all_sources(record: Record) -> bool:
    return "format" in record.meta or record.installed_experiment is not None


def _changed_table(old: Record, new: Record) -> ChangedTable | None:
    if old.data is None:
        return None
    if new.data is None:
        return ChangedTable(old.data, now=None) if new.failure else None
    if old.data.sha256 == new.data.sha256:
        return None
    return ChangedTable(old.data, new.data)


def _file_digests(record: Record) -> dict[str, str]:
    """The MD5s of a script's input files and resources, by their names without folders."""
    digests = {PurePath(path).name: md5 for path, md5 in record.inputs.items()}
    for path, stored_as in record.resources:
        digests[PurePath(path).name] = digest_in(stored_as)
    return digests


def _platform(record: Record) -> dict[str, Any]:
    return {key: record.host.get(key) for key in _PLATFORM_KEYS}


def _changed(then: dict[str, Any], now: dict[str, Any]) -> list[ChangedVersion]:
    """What both have, with different values."""
    in_both = [name for name in then if name in now]
    changed = [name for name in in_both if then[name] != now[name]]
    return [ChangedVersion(name, then[name], now[name]) for name in changed]
