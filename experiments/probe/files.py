"""Noting which files the program reads and writes, through Python's audit events.

The program works in a "view": a private tree in which many files are links to the user's originals.
To "own" a path is to replace its link by a real file or folder, so that a write stays in the view.
"""

from __future__ import annotations

import os
import stat
import sys
import sysconfig
import threading
from typing import Any, Callable

from .channel import Channel
from .imports import pip_targets
from .view import View, belongs_to_a_tool, is_within

# A path with one of these in it belongs to an installed package, or to a tool.
_MARKS_OF_TOOLS = (
    "site-packages",
    "dist-packages",
    "__pycache__",
    ".egg-info",
    ".dist-info",
    f"{os.sep}.git{os.sep}",
)
_NO_DIR_FD = (-1, None)  # an event's `dir_fd` when its path is not relative to a descriptor
# These modules do not follow a link to a folder when they walk a tree.
_WALKERS = ("os", "pathlib")
# These modules list folders to find code to import, not to find the program's data.
_PACKAGE_FINDERS = ("importlib", "_frozen_importlib_external", "pkg_resources", "pkgutil")


class FileWatcher:
    """Reports the files that the program uses, and stops it from changing the user's originals."""

    def __init__(self, channel: Channel, view: View) -> None:
        self._channel = channel
        self._view = view
        self._run_folder = channel.orders["run_folder"]
        installed = [sysconfig.get_path("stdlib"), *pip_targets()]
        folders = [*installed, channel.folder, *channel.orders["our_folders"]]
        self._ignored = tuple(folder + os.sep for folder in folders)
        self._reported: set[tuple[str, str]] = set()
        self._busy = threading.local()  # set during a handler, whose own events are ignored
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "exec": self._on_exec,
            "import": self._on_import,
            "os.listdir": self._on_listing,
            "os.scandir": self._on_listing,
            "os.mkdir": self._on_mkdir,
            "os.remove": self._on_removal,
            "os.rmdir": self._on_removal,
            "shutil.rmtree": self._on_removal,
            "os.rename": self._on_rename,
            "os.link": self._on_link,
            "os.symlink": self._on_link,
            "os.truncate": self._on_change,
            "os.chmod": self._on_change,
            "os.utime": self._on_change,
            "sqlite3.connect": self._on_database,
        }

    def start(self) -> None:
        handlers = self._handlers
        busy = self._busy

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event not in handlers or getattr(busy, "is_set", False):
                return
            busy.is_set = True
            try:
                handlers[event](*arguments)
            finally:
                busy.is_set = False

        sys.addaudithook(hook)

    def before_writing(self, name: Any, keeps_content: bool = False) -> None:
        """Own the file if it is in the view, and report it as written."""
        path = self._path_of(name)
        if path is None:
            return
        if self._is_in_view(path):
            self._view.own_target(path, keeps_content)
        self._report("wrote", path)

    def _on_open(self, name: Any, _mode: Any, flags: int) -> None:
        is_emptied = bool(flags & os.O_TRUNC)
        is_write_only = bool(flags & os.O_WRONLY)
        if not is_write_only and not is_emptied:
            self._report_file("read", self._path_of(name))
        if flags & (os.O_WRONLY | os.O_RDWR):
            self.before_writing(name, keeps_content=not is_emptied)

    def _on_exec(self, code: Any) -> None:
        """Report a module's source file. If its .pyc is used, the source gets no "open" event."""
        name = getattr(code, "co_filename", "<unknown>")
        if not name.startswith("<"):  # a name such as <string> is no file
            self._report_file("module", self._path_of(name))

    def _on_import(self, _module: str, extension_file: Any, *_others: Any) -> None:
        """Report a compiled extension. For any other module, `extension_file` is None."""
        self._report_file("read", self._path_of(extension_file))

    def _on_listing(self, name: Any) -> None:
        folder = self._path_of("." if name is None else name)
        if folder is None:
            return
        caller = sys._getframe(2)  # past this method and the hook
        calling_module = caller.f_globals.get("__name__", "")
        package, _, _ = calling_module.partition(".")
        if package in _WALKERS and self._is_in_view(folder):
            self._own_subfolders(folder)
        if package not in _PACKAGE_FINDERS:
            self._report("listed", folder)

    def _on_mkdir(self, name: Any, _mode: int, dir_fd: Any = None) -> None:
        self._prepare_new_entry(self._path_of(name, dir_fd))

    def _on_removal(self, name: Any, dir_fd: Any = None) -> None:
        self._prepare_removal(self._path_of(name, dir_fd))

    def _prepare_new_entry(self, path: str | None) -> None:
        if path and self._is_in_view(path) and not os.path.exists(path):
            self._view.own_parents(path)

    def _prepare_removal(self, path: str | None) -> None:
        if path and self._is_in_view(path):
            self._view.own_parents(path)
            if not self._view.is_users_link(path):
                # If the path is our link to a folder, `rmdir` and `rmtree` would refuse it.
                self._view.own_folder(path)

    def _on_rename(self, source: Any, target: Any, *dir_fds: Any) -> None:
        if any(dir_fd not in _NO_DIR_FD for dir_fd in dir_fds):
            return
        old_path = self._path_of(source)
        new_path = self._path_of(target)
        self._report_file("read", old_path)
        self._prepare_removal(old_path)
        self._prepare_removal(new_path)
        if old_path and self._is_in_view(old_path):
            self._view.own_tree(old_path)
        self._report("wrote", new_path)

    def _on_link(self, _source: Any, link: Any, *dir_fds: Any) -> None:
        link_dir_fd = dir_fds[-1]  # for `os.link`, the source's dir_fd comes before it
        self._prepare_new_entry(self._path_of(link, link_dir_fd))

    def _on_change(self, name: Any, *_details: Any) -> None:
        path = self._path_of(name)
        if path and self._is_in_view(path):
            self._view.own_target(path)

    def _on_database(self, name: Any) -> None:
        """Treat the file as read and changed, since SQLite opens it without an "open" event."""
        self._report_file("read", self._path_of(name))
        self._on_change(name)

    def _own_subfolders(self, folder: str) -> None:
        """Replace our links to the folder's subfolders, so that a walk of the tree enters them."""
        is_reached_through_link = os.path.realpath(folder) != folder
        if is_reached_through_link or not os.path.isdir(folder):
            return
        for name in os.listdir(folder):
            path = os.path.join(folder, name)
            is_users_link = self._view.is_users_link(path)
            if os.path.isdir(path) and not is_users_link and not belongs_to_a_tool(path):
                self._view.own_folder(path)

    def _path_of(self, name: Any, dir_fd: Any = None) -> str | None:
        """The absolute path that an event names.

        None for a file descriptor, a name relative to a descriptor, or a path that is ignored.
        """
        if dir_fd not in _NO_DIR_FD or not isinstance(name, (str, bytes, os.PathLike)):
            return None
        try:
            path = os.path.abspath(os.fsdecode(name))
        except OSError:  # the working folder is gone
            return None
        if "\0" in path or path.startswith(self._ignored):
            return None
        if any(mark in path for mark in _MARKS_OF_TOOLS):
            return None
        return path

    def _is_in_view(self, path: str) -> bool:
        """Whether the path is under the view's root, and does not lead to the run's own folder."""
        if not is_within(path, self._view.root):
            return False
        return not is_within(self._view.original(path), self._run_folder)

    def _report_file(self, kind: str, path: str | None) -> None:
        """Report a regular file with its size and time, unless already reported or written."""
        if path is None or (kind, path) in self._reported or ("wrote", path) in self._reported:
            return
        try:
            status = os.stat(path)
        except OSError:
            return
        if stat.S_ISREG(status.st_mode):
            # A file is private if it is still in the view once all links are followed.
            is_private = is_within(os.path.realpath(path), self._view.root)
            stamp = [status.st_size, status.st_mtime_ns]
            self._report(kind, path, stamp=stamp, is_private=is_private)

    def _report(self, kind: str, path: str | None, **details: Any) -> None:
        if path is not None and (kind, path) not in self._reported:
            self._reported.add((kind, path))
            self._channel.send(kind, path=path, in_view=self._is_in_view(path), **details)
