"""A trial's view of the disk: the project's files under a root of its own.

`/home/me/project/train.py` is `ROOT/home/me/project/train.py` there. Small files are copies. The
rest are links to the originals, and each is replaced by a copy before the trial writes to it.
To "own" a path is to replace its link by a real file or folder.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from contextlib import suppress
from typing import Iterable

# A folder that holds one of these is an environment or a run store, and no part of the project.
_MARKS_OF_TOOL_FOLDERS = ("pyvenv.cfg", "conda-meta", "_highest_id", "_sources")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def is_within_any(path: str, folders: Iterable[str]) -> bool:
    return any(is_within(path, folder) for folder in folders)


def belongs_to_a_tool(folder: str) -> bool:
    """Whether a folder is hidden, a cache, an environment or a run store."""
    name = os.path.basename(folder)
    if name.startswith(".") or name in ("__pycache__", "node_modules"):
        return True
    return any(os.path.exists(os.path.join(folder, mark)) for mark in _MARKS_OF_TOOL_FOLDERS)


class View:
    def __init__(self, root: str, project: str, is_staged: bool = False) -> None:
        self.root = root
        self.project = project
        # A staged view holds only copies of files from elsewhere, and no links to this disk.
        self.is_staged = is_staged

    def inside(self, original: str) -> str:
        """The path in the view that stands for a path on the disk."""
        _, without_drive = os.path.splitdrive(original)
        return self.root + without_drive

    def original(self, path: str) -> str:
        """The path on the disk that a path in the view stands for. Other paths stay as they are."""
        if not is_within(path, self.root):
            return path
        drive, _ = os.path.splitdrive(self.project)
        without_root = path[len(self.root) :]
        if not without_root:
            return drive + os.sep
        return drive + without_root

    def redirected(self, text: str) -> str:
        """The matching path in the view, if the text is an absolute path into the project.

        A staged view also redirects a path outside the project if it holds a copy of that path,
        unless the path is a folder above the project. Any other text is returned as it is.
        """
        path = os.path.expanduser(text)
        if not os.path.isabs(path) or is_within(path, self.root):
            return text
        if is_within(path, self.project):
            return self.inside(path)
        is_above_project = is_within(self.project, path)
        if self.is_staged and not is_above_project and os.path.exists(self.inside(path)):
            return self.inside(path)
        return text

    def link_target(self, original: str) -> str:
        """The target for the view's link to `original`, which is usually `original` itself.

        If `original` is itself a link to a project file, the target is that project file's path in
        the view.
        """
        if os.path.islink(original) and is_within(os.path.realpath(original), self.project):
            return self.inside(os.path.realpath(original))
        return original

    def own_parents(self, path: str) -> None:
        """Make each folder on the way to a path in the view a real one."""
        folder = self.root
        *parent_names, _ = os.path.relpath(path, self.root).split(os.sep)
        for name in parent_names:
            folder = os.path.join(folder, name)
            self.own_folder(folder)

    def own_folder(self, folder: str) -> None:
        """Replace our link to a folder by a real folder, with a link to each of its entries."""
        if not self.is_our_link(folder) or not os.path.isdir(folder):
            return
        original = self.original(folder)
        replacement = tempfile.mkdtemp(dir=os.path.dirname(folder))
        for name in os.listdir(original):
            target = self.link_target(os.path.join(original, name))
            os.symlink(target, os.path.join(replacement, name))
        shutil.copymode(original, replacement)
        try:
            os.unlink(folder)
            os.rename(replacement, folder)
        except OSError:  # another of the trial's processes was quicker
            shutil.rmtree(replacement)

    def own_file(self, path: str, keeps_content: bool = True) -> None:
        """Replace our link to a file by a copy, so that writing cannot reach the original.

        If `keeps_content` is false, the link is only removed.
        """
        self.own_parents(path)
        if not self.is_our_link(path) or not os.path.isfile(path):
            return
        with suppress(FileNotFoundError):
            os.unlink(path)
        if keeps_content:
            shutil.copy2(self.original(path), path)

    def own_target(self, path: str, keeps_content: bool = True) -> None:
        """Own the file. If links still lead from it to an original in the project, own that too."""
        self.own_file(path, keeps_content)
        target = os.path.realpath(path)
        if is_within(target, self.project) and not is_within(target, self.root):
            self.own_file(self.inside(target), keeps_content)

    def own_tree(self, path: str) -> None:
        """Own a file, or a folder with everything in it, before it is renamed.

        `is_our_link` recognises a link by its path, so it would miss one that has been renamed.
        """
        if self.is_users_link(path):
            return
        self.own_file(path)
        self.own_folder(path)
        if os.path.isdir(path) and not os.path.islink(path):
            for name in os.listdir(path):
                self.own_tree(os.path.join(path, name))

    def is_our_link(self, path: str) -> bool:
        """Whether the path is a link that we made from the view to the same path on the disk."""
        return os.path.islink(path) and os.readlink(path) == self.original(path)

    def is_users_link(self, path: str) -> bool:
        """Whether the path stands for a link on the disk, which the user made."""
        return os.path.islink(self.original(path))
