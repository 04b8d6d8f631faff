"""Which of the files that two runs read have changed."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import PurePath

from experiments.analysis.grouping import grouped
from experiments.store.records import Record, digest_in


@dataclass(frozen=True)
class ChangedFile:
    name: str
    is_read_by_both: bool = True


def changed_files(old: Record, new: Record) -> list[ChangedFile]:
    old_digests = _digests_by_path(old)
    new_digests = _digests_by_path(new)
    old_names = _names_to_show(old, old_digests)
    new_names = _names_to_show(new, new_digests)
    new_path_of = paired_paths(old_digests, new_digests)

    edited = []
    for old_path, new_path in new_path_of.items():
        if old_digests[old_path] != new_digests[new_path]:
            edited.append(new_names[new_path])
    files = [ChangedFile(name) for name in sorted(edited)]

    # Only a footprint lists every file that a run read, and a failed run may have stopped early.
    are_lists_complete = old.footprint and new.footprint and not new.failure
    if are_lists_complete:
        only_old = old_digests.keys() - new_path_of.keys()
        only_new = new_digests.keys() - new_path_of.values()
        unpaired = [old_names[path] for path in only_old] + [new_names[path] for path in only_new]
        files += [ChangedFile(name, is_read_by_both=False) for name in sorted(unpaired)]
    return files


def paired_paths(old_paths: Collection[str], new_paths: Collection[str]) -> dict[str, str]:
    """For each old path, the new path that means the same file, if there is one.

    The project may have moved, so paths are paired by their endings, the longest endings first.
    So /old/train/data.csv is paired with /new/train/data.csv, and not with /new/test/data.csv.
    """
    unpaired_old = set(old_paths)
    unpaired_new = set(new_paths)
    most_parts = max((len(PurePath(path).parts) for path in old_paths), default=0)
    new_path_of = {}
    for n_parts in range(most_parts, 0, -1):
        old_by_ending = _by_unique_ending(unpaired_old, n_parts)
        new_by_ending = _by_unique_ending(unpaired_new, n_parts)
        for ending in old_by_ending.keys() & new_by_ending.keys():
            new_path_of[old_by_ending[ending]] = new_by_ending[ending]
        unpaired_old.difference_update(new_path_of.keys())
        unpaired_new.difference_update(new_path_of.values())
    return new_path_of


def _by_unique_ending(paths: Iterable[str], n_parts: int) -> dict[tuple[str, ...], str]:
    """Each path by its last `n_parts` parts. Paths that share that ending are left out."""
    by_ending = grouped(paths, lambda path: PurePath(path).parts[-n_parts:])
    return {ending: alike[0] for ending, alike in by_ending.items() if len(alike) == 1}


def _digests_by_path(record: Record) -> dict[str, str | None]:
    """The MD5 of each of the run's inputs and resources."""
    digests: dict[str, str | None] = dict(record.inputs)
    digests |= {path: digest_in(stored_as) for path, stored_as in record.resources}
    if record.footprint:
        digests |= record.footprint.inputs
    return digests


def _names_to_show(record: Record, paths: Collection[str]) -> dict[str, str]:
    """Each path's file name, with its folders only if the run read several files of that name."""
    n_files_named = Counter(os.path.basename(path) for path in paths)
    names = {}
    for path in paths:
        file_name = os.path.basename(path)
        if n_files_named[file_name] == 1:
            names[path] = file_name
        elif record.footprint:
            names[path] = record.footprint.short(path)
        else:
            names[path] = path
    return names
