"""What a trial's working folder is made of: copies of the small files, and links to the rest.

That private tree of the project's files is called the trial's "view".
"""

import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from experiments.probe.view import View, belongs_to_a_tool, is_within
from experiments.store.digests import Stamp, stamp_of

# Every trial builds a working folder. These limits keep that to about a tenth of a second.
MOST_ENTRIES_PER_FOLDER = 1000  # a folder with more than this in its whole tree becomes a link
MOST_ENTRIES = 3000
MOST_BYTES_PER_COPY = 4 * 2**20
MOST_BYTES = 32 * 2**20

# Our own packages are linked, not copied: their code is recorded separately, and their compiled
# kernels must stay in place.
_ABOVE_OUR_PACKAGES = Path(__file__).resolve().parents[2]
OUR_FOLDERS = [str(_ABOVE_OUR_PACKAGES / name) for name in ("experiments", "mlcore")]


@dataclass(frozen=True)
class Layout:
    """The folders, copies and links of a trial's view, each by the path of its original."""

    project: str  # the folder that the command is started in
    folders: list[str] = field(default_factory=list)
    copies: dict[str, str] = field(default_factory=dict)  # original path -> file to copy from
    links: list[str] = field(default_factory=list)
    is_staged: bool = False  # if so, the view holds only the copies, and no links
    # Paths to remove from the view once it is built. A folder is removed only if it is empty.
    left_out: list[str] = field(default_factory=list)

    @classmethod
    def of_project(cls, project: str) -> "Layout":
        layout = cls(project, folders=[project])
        _Survey(layout).add_project()
        return layout

    @classmethod
    def staged(cls, project: str, copies: Mapping[str, str], folders: Iterable[str] = ()) -> Self:
        return cls(project, [project, *folders], dict(copies), is_staged=True)

    def frozen_in(self, folder: Path) -> Self:
        """Copy the small files into `folder`, and return a layout that uses those copies.

        Later edits to the originals then do not reach the trials.
        """
        copies = {}
        for number, (original, source) in enumerate(self.copies.items()):
            destination = folder / str(number)
            with suppress(OSError):  # the file has gone since the layout was made
                copies[original] = str(shutil.copy2(source, destination))
        return replace(self, copies=copies)

    def build(self, view: View) -> dict[str, Stamp | None]:
        """Lay the files out under the view's root. Returns each copy's stamp: its size and time."""
        for folder in self.folders:
            os.makedirs(view.inside(folder), exist_ok=True)
        for original in self.links:
            os.symlink(view.link_target(original), view.inside(original))
        stamps = {}
        for original, source in self.copies.items():
            with suppress(FileNotFoundError):
                stamps[original] = _copy_into(view, original, source)
        for original in sorted(self.left_out, reverse=True):  # so a folder comes after its files
            _leave_out(view, original)
            stamps.pop(original, None)
        return stamps


class _Survey:
    """Walks a project, and enters each path in the layout as a folder, a copy or a link."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._n_entries = 0
        self._n_bytes = 0

    def add_project(self) -> None:
        project = self._layout.project
        self._add_surroundings(Path(project))
        trees = [self._tree_of(entry) for entry in _entries_of(project)]
        # Files come first, then folders from the smallest up: code is likelier to be in small ones.
        for top, *under in sorted(trees, key=len):
            is_small = len(under) <= MOST_ENTRIES_PER_FOLDER
            has_room = self._n_entries + len(under) <= MOST_ENTRIES
            is_single_entry = not under
            if is_single_entry or (is_small and has_room):
                self._add([top, *under])
            else:
                self._layout.links.append(top.path)

    def _add_surroundings(self, project: Path) -> None:
        """Link what lies beside the project and above it, so that `../data` is found."""
        for place in [project, *project.parents]:
            if place == place.parent:  # the disk's root has nothing beside it
                break
            neighbours = _entries_of(str(place.parent))
            has_few_neighbours = len(neighbours) <= MOST_ENTRIES_PER_FOLDER
            if place == project or has_few_neighbours:
                others = [entry.path for entry in neighbours if entry.name != place.name]
                self._layout.links.extend(others)

    def _tree_of(self, top: os.DirEntry[str]) -> list[os.DirEntry[str]]:
        """The entry and all under it, parents first.

        The walk stops once it has found more than MOST_ENTRIES_PER_FOLDER entries.
        """
        under: list[os.DirEntry[str]] = []
        unopened = [top]
        while unopened and len(under) <= MOST_ENTRIES_PER_FOLDER:
            entry = unopened.pop()
            if _is_plain_folder(entry):
                children = _entries_of(entry.path)
                under += children
                unopened += children
        return [top, *under]

    def _add(self, entries: list[os.DirEntry[str]]) -> None:
        self._n_entries += len(entries)
        for entry in entries:
            if _is_plain_folder(entry):
                self._layout.folders.append(entry.path)
            elif self._take_room_for_copy(entry):
                self._layout.copies[entry.path] = entry.path
            else:
                self._layout.links.append(entry.path)

    def _take_room_for_copy(self, entry: os.DirEntry[str]) -> bool:
        """Whether the entry gets a copy. If it does, its size is counted towards MOST_BYTES.

        A hidden file gets no copy, since it may hold a secret.
        """
        if not entry.is_file(follow_symlinks=False) or entry.name.startswith("."):
            return False
        stamp = stamp_of(entry.path)
        if stamp is None or stamp.size > MOST_BYTES_PER_COPY or not os.access(entry, os.R_OK):
            return False
        is_code = entry.name.endswith(".py")
        is_full = self._n_bytes > MOST_BYTES or len(self._layout.copies) > MOST_ENTRIES
        if is_full and not is_code:
            return False
        self._n_bytes += stamp.size
        return True


def _entries_of(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def _is_plain_folder(entry: os.DirEntry[str]) -> bool:
    """Whether the entry is a folder, other than a link, a tool's folder or one of OUR_FOLDERS."""
    if not entry.is_dir(follow_symlinks=False):
        return False
    return not belongs_to_a_tool(entry.path) and entry.path not in OUR_FOLDERS


def _copy_into(view: View, original: str, source: str) -> Stamp | None:
    path = view.inside(original)
    if os.path.realpath(path) != path:  # copying would write through a link, so replace the link
        view.own_file(path, keeps_content=False)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    shutil.copy2(source, path)
    return stamp_of(path)


def _leave_out(view: View, original: str) -> None:
    path = view.inside(original)
    if not is_within(path, view.root) or not os.path.lexists(path):
        return
    view.own_parents(path)  # replaces the view's links on the way by real folders
    parent = os.path.dirname(path)
    if os.path.realpath(parent) != parent:
        return  # the path still goes through a link, so it may lead to one of the user's real files
    if not os.path.isdir(path):
        os.unlink(path)
    elif not os.path.islink(path):  # a link to a folder is kept
        for folder, _, _ in os.walk(path, topdown=False):
            with suppress(OSError):  # a folder that still holds files is kept
                os.rmdir(folder)
