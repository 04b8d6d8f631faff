"""Setting the probe up, in each Python process that the command starts."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from .channel import FOLDER_VARIABLE, ORDERS, Channel
from .files import FileWatcher
from .imports import ImportHook
from .view import View, is_within


def start() -> None:
    folder = os.environ.get(FOLDER_VARIABLE, "")
    if not folder or not os.path.exists(os.path.join(folder, ORDERS)):
        return  # this process has outlived its trial
    channel = Channel(folder)
    view = View(**channel.orders["view"])
    sys.path[:] = [_import_path(entry, view) for entry in sys.path]
    watcher = FileWatcher(channel, view)

    def take_over_sacred(_sacred: Any) -> None:
        from .runs import RunTaker

        RunTaker(channel, view).install()

    ImportHook("sacred", after=take_over_sacred, before=_make_sacred_importable).install()
    ImportHook("torch", after=lambda torch: _watch_saving(torch, watcher)).install()
    watcher.start()


def _import_path(entry: str, view: View) -> str:
    """An entry of `sys.path`, changed to lead into the view if it holds the project's code.

    The view is the trial's private tree of the project's files. The program must import its code
    from there, even after an editable install.
    """
    is_under_prefix = is_within(entry, sys.prefix) or is_within(entry, sys.base_prefix)
    # The project itself may lie under Python's prefix, as /usr/src/app lies under /usr.
    prefix_holds_project = is_within(view.project, sys.prefix)
    is_library_folder = is_under_prefix and not prefix_holds_project
    if is_library_folder:
        return entry
    if view.is_staged and os.path.isabs(entry):
        # A staged view holds files copied from elsewhere. Imports must lead into it even for a
        # folder above the project, which `redirected` would leave unchanged.
        staged_folder = view.inside(entry)
        if os.path.isdir(staged_folder):
            return staged_folder
    return view.redirected(entry)


def _make_sacred_importable() -> None:
    """Restore `pkgutil.find_loader`, which Sacred calls and Python 3.14 removed."""
    import importlib.util
    import pkgutil

    if not hasattr(pkgutil, "find_loader"):
        vars(pkgutil)["find_loader"] = importlib.util.find_spec


def _watch_saving(torch: Any, watcher: FileWatcher) -> None:
    """Make `torch.save` tell the watcher before it writes.

    Torch opens the file from C, unseen by the watcher. If the file is a link, saving would
    otherwise overwrite the project's original.
    """
    if not hasattr(torch, "save"):
        return
    save = torch.save

    @functools.wraps(save)
    def watched_save(obj: Any, f: Any, *arguments: Any, **keywords: Any) -> Any:
        watcher.before_writing(f)
        return save(obj, f, *arguments, **keywords)

    torch.save = watched_save
