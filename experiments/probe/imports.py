"""Acting on a module when the program imports it, and saying what the program has imported."""

from __future__ import annotations

import functools
import glob
import os
import sys
from types import ModuleType
from typing import Any, Callable

_SITE_NAMES = ("site-packages", "dist-packages")  # a folder with such a name is a "site"
# Setuptools keeps copies of other packages in this folder, which pkg_resources puts on sys.path.
_COPIES_IN_SETUPTOOLS = os.path.join("setuptools", "_vendor")


class ImportHook:
    """Calls `before()` and `after(module)` around the import of one top-level module."""

    def __init__(
        self,
        name: str,
        after: Callable[[Any], None],
        before: Callable[[], None] = lambda: None,
    ) -> None:
        self._name = name
        self._after = after
        self._before = before

    def install(self) -> None:
        if self._name in sys.modules:  # it was imported before the probe started
            self._after(sys.modules[self._name])
        else:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Find the module as Python would, and wrap its loader to call `before` and `after`."""
        if name != self._name:
            return None
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec is not None:
                    self._wrap(spec.loader)
                    return spec
        return None

    def _wrap(self, loader: Any) -> None:
        if loader is None:  # a plain folder has the module's name, so there is no code to run
            return
        execute = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            if module.__name__ != self._name:  # one loader may serve several modules
                return execute(module)
            self._before()
            execute(module)
            self._after(module)

        loader.exec_module = exec_module


@functools.lru_cache(maxsize=None)
def pip_targets() -> list[str]:
    """The folders of `pip install --target` that were on sys.path when this was first called."""
    folders = [os.path.abspath(entry) for entry in sys.path]
    return [folder for folder in folders if _is_a_pip_target(folder)]


def what_is_imported() -> dict[str, Any]:
    """The interpreter, its folders of packages, and the folder of each top-level module."""
    folders = {}
    for name, module in list(sys.modules.items()):
        if "." not in name and not name.startswith("__"):
            folder = _folder_holding(module)
            if folder:
                folders[name] = folder
    return {
        "interpreter": sys.executable,
        "version": sys.version,
        "prefixes": [sys.prefix, sys.base_prefix],
        "sites": _package_folders(),
        "folders": folders,
    }


def _package_folders() -> list[str]:
    """The folders of installed packages, in the order in which Python searches them."""
    on_path = [os.path.normpath(entry) for entry in sys.path]
    folders = [folder for folder in on_path if _is_a_site(folder) or folder in pip_targets()]
    taken_off_path = [folder for folder in pip_targets() if folder not in on_path]
    return folders + taken_off_path


def _is_a_pip_target(folder: str) -> bool:
    if _is_a_site(folder) or folder.endswith(_COPIES_IN_SETUPTOOLS) or folder == os.getcwd():
        return False
    pattern = os.path.join(glob.escape(folder), "*.dist-info")
    return bool(glob.glob(pattern))


def _is_a_site(folder: str) -> bool:
    return os.path.basename(folder) in _SITE_NAMES


def _folder_holding(module: Any) -> str | None:
    """The folder that a module or package was imported from; None if it has none."""
    if not issubclass(type(module), ModuleType):
        return None
    attributes = object.__getattribute__(module, "__dict__")  # `getattr` would load a lazy module
    submodule_folders = list(attributes.get("__path__") or [])  # only a package has these
    place = submodule_folders[0] if submodule_folders else attributes.get("__file__")
    if not isinstance(place, str):
        return None
    return os.path.dirname(os.path.abspath(place))
