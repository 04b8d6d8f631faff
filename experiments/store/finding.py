"""Finding the run folders of a store, and of the stores that are nested in it.

pymarl, for example, keeps a store for each algorithm and map: `results/sacred/qmix/3m/1`. A "nest"
is a folder's path from the top store, with a final slash, such as `qmix/3m/`.
"""

import os
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from experiments.store.ids import RunId, in_order, is_number

HIGHEST_ID = "_highest_id"  # the name of a file in a store
# The search gives up after this many entries that are not runs, not counting the top folder's.
# That takes about a second. A folder with more is probably a home folder or a data set.
MOST_OTHER_ENTRIES = 100_000

_MARKS_OF_A_STORE = ("_sources", HIGHEST_ID)
_TOP = ""  # the nest of the store's own runs


@dataclass(frozen=True)
class Found:
    ids: list[RunId]
    is_complete: bool  # False if the search gave up


def find_runs(store: Path) -> Found:
    return _Search(store).run()


class _Search:
    """A breadth-first search, so that the runs nearest the top are found even if it gives up."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._ids: list[RunId] = []
        self._n_other_entries = 0
        self._stores: set[str] = set()  # the nests that hold a run, or one of _MARKS_OF_A_STORE
        # The (nest, name) of each folder that is named by a number but has no run.json.
        self._numbered_folders: list[tuple[str, str]] = []
        self._nests_to_search: deque[str] = deque()
        self._real_store = store.resolve()
        self._real_folders_seen: set[Path] = set()

    def run(self) -> Found:
        self._look_into(_TOP)
        while self._nests_to_search and not self._has_given_up:
            nest = self._nests_to_search.popleft()
            with suppress(OSError):  # for example, a folder that we may not read
                if self._mark_if_new(nest):
                    self._look_into(nest)
        # After an unfinished search, a numbered folder may hold runs that were not reached.
        if not self._has_given_up:
            self._add_damaged_runs()
        return Found(in_order(self._ids), is_complete=not self._has_given_up)

    @property
    def _has_given_up(self) -> bool:
        return self._n_other_entries > MOST_OTHER_ENTRIES

    def _mark_if_new(self, nest: str) -> bool:
        """Mark the folder as seen, and return whether it is new to the search.

        A link back to the top store, or to a folder that contains that store, is never new.
        """
        real_folder = (self._store / nest).resolve()
        if real_folder in self._real_folders_seen or self._real_store.is_relative_to(real_folder):
            return False
        self._real_folders_seen.add(real_folder)
        return True

    def _look_into(self, nest: str) -> None:
        others = []
        with os.scandir(self._store / nest) as entries:
            for entry in entries:
                if self._is_run(entry, nest):
                    self._add_run(nest, entry.name)
                    continue
                others.append(entry)
                if nest != _TOP:
                    self._n_other_entries += 1
                if self._has_given_up:
                    return
        # Sorted, so that of two links to the same folder, the same link is followed every time.
        others.sort(key=lambda entry: entry.name)
        for entry in others:
            self._note_other(entry, nest)

    def _is_run(self, entry: os.DirEntry[str], nest: str) -> bool:
        if not _may_be_or_hold_a_run(entry) or not _has_file(entry, "run.json"):
            return False
        if nest == _TOP:
            return True
        if self._is_link_within_store(entry):
            return False
        # Other programs write a run.json too, so a nested folder needs a second sign of a run.
        return is_number(entry.name) or _has_file(entry, "config.json")

    def _is_link_within_store(self, entry: os.DirEntry[str]) -> bool:
        """Whether it is a link, such as `latest`, to another folder of the store."""
        return entry.is_symlink() and Path(entry.path).resolve().is_relative_to(self._real_store)

    def _add_run(self, nest: str, name: str) -> None:
        self._stores.add(nest)
        if nest == _TOP and is_number(name):
            self._ids.append(int(name))
        else:
            self._ids.append(nest + name)

    def _note_other(self, entry: os.DirEntry[str], nest: str) -> None:
        if entry.name in _MARKS_OF_A_STORE:
            self._stores.add(nest)
        if not _may_be_or_hold_a_run(entry) or self._is_link_within_store(entry):
            return
        self._nests_to_search.append(f"{nest}{entry.name}/")
        if is_number(entry.name):
            self._numbered_folders.append((nest, entry.name))

    def _add_damaged_runs(self) -> None:
        """Count a store's numbered folders as damaged runs if they lack run.json.

        A numbered folder with a store in it is no run. It may be a seed's folder, as in
        `qmix/42/1`.
        """
        stores_and_parents = set()
        for nest in self._stores:
            path = PurePosixPath(nest)
            stores_and_parents.update([path, *path.parents])
        for nest, name in self._numbered_folders:
            is_in_a_store = nest == _TOP or nest in self._stores
            if is_in_a_store and PurePosixPath(nest, name) not in stores_and_parents:
                self._add_run(nest, name)


def _may_be_or_hold_a_run(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith((".", "_")):
        return False
    try:
        return entry.is_dir()
    except OSError:  # a link that leads to itself
        return False


def _has_file(folder: os.DirEntry[str], name: str) -> bool:
    return os.access(f"{folder.path}/{name}", os.F_OK)  # the quickest check, for large stores
