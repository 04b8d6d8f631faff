"""Which of a bundle's files are not as they were exported."""

import re
from collections import defaultdict
from pathlib import Path

from experiments.checking.verdicts import BundledFile, FileKind
from experiments.store.bundle import MANIFEST, REQUIRED_FILES, Bundle
from experiments.store.digests import files_in
from experiments.store.folders import FolderRecord
from experiments.store.ids import nest_of
from experiments.store.records import RunId

_ADDED_BY_PUSH = "mongo.json"  # the `push` command writes this into a run's folder


def altered_files(bundle: Bundle, records: list[FolderRecord]) -> dict[RunId, list[BundledFile]]:
    """The altered files by run id. Each list ends with the altered files that belong to no run."""
    exported = _names_by_folder(bundle)
    files_by_run = {}
    for record in records:
        files_by_run[record.id] = _files_of(record, bundle, exported[str(record.id)])
    owned = {name for files in files_by_run.values() for name in files}
    names = {*bundle.digests, *REQUIRED_FILES, *owned}
    altered = {name for name in names if bundle.is_altered(name)}
    if not bundle.is_manifest_intact:
        altered.add(MANIFEST)

    unowned_files = [BundledFile(FileKind.BUNDLE, name) for name in sorted(altered - owned)]
    by_run = {}
    for run_id, files in files_by_run.items():
        own_files = [file for name, file in files.items() if name in altered]
        by_run[run_id] = own_files + unowned_files
    return by_run


def _names_by_folder(bundle: Bundle) -> defaultdict[str, list[str]]:
    """For each folder in the bundle, the exported files at any depth below it.

    The file `a/b/c.txt` is listed as `b/c.txt` under `a`, and as `c.txt` under `a/b`.
    """
    names = defaultdict(list)
    for name in bundle.digests:
        for slash in re.finditer("/", name):
            folder = name[: slash.start()]
            names[folder].append(name[slash.end() :])
    return names


def _files_of(record: FolderRecord, bundle: Bundle, exported: list[str]) -> dict[str, BundledFile]:
    """The run's record files, sources and data, by their names in the bundle.

    `exported` names the files that were exported into the run's folder. A file that was added to
    that folder later is included too.
    """
    prefix = f"{record.id}/"
    present = [path.relative_to(record.folder).as_posix() for path in files_in(record.folder)]
    files = {}
    for name in exported + present:
        if name != _ADDED_BY_PUSH:
            files[prefix + name] = BundledFile(FileKind.RECORD, name)
    for name, stored_as in record.sources:
        files[nest_of(record.id) + stored_as] = BundledFile(FileKind.SOURCE, name)
    for original, stored_as in bundle.copies_for(record.id).items():
        kind = FileKind.SOURCE if stored_as.startswith("_sources") else FileKind.DATA
        files[stored_as] = BundledFile(kind, Path(original).name)
    return files
