"""The packages of a user's interpreter, read from its folders without running it.

A "site" is a folder of installed packages, such as site-packages.
"""

import functools
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from experiments.config.names import package_name

# As in numpy-1.26.4.dist-info, or docopt-0.6.2-py3.9.egg-info.
_METADATA_FOLDER = re.compile(r"(?P<name>[^-]+)-(?P<version>[^-]+?)(-py.*)?\.(dist|egg)-info")
_FIRST_NAME_OF_PATH = re.compile(r"^\w+", re.MULTILINE)  # `numpy` in a line `numpy/linalg/a.py`


class _Package(NamedTuple):
    name: str
    version: str
    metadata: Path


def installed_versions(sites: Iterable[str]) -> dict[str, str]:
    """Each package's version. As on Python's path, the first folder that has it wins."""
    versions: dict[str, str] = {}
    for site in sites:
        for package in _packages_in(site):
            versions.setdefault(package.name, package.version)
    return versions


def versions_of_modules(sites: Iterable[str], folders: Mapping[str, str]) -> dict[str, str]:
    """The version of each package that holds an imported module.

    `folders` maps each top-level module's name to the folder that it was imported from.
    """
    versions = {}
    for site in sites:
        modules = {module for module, folder in folders.items() if folder == site}
        if not modules:
            continue
        for package in _packages_in(site):
            if _holds_any(package, modules):
                versions[package.name] = package.version
    return versions


def _holds_any(package: _Package, modules: set[str]) -> bool:
    name_as_module = package.name.replace("-", "_")
    if name_as_module in modules:
        return True
    return any(module in modules for module in _modules_of(package.metadata))


def _packages_in(site: str) -> list[_Package]:
    if not os.path.isdir(site):
        return []
    packages = []
    for folder in os.listdir(site):
        match = _METADATA_FOLDER.fullmatch(folder)
        if match:
            name = package_name(match["name"])
            packages.append(_Package(name, match["version"], Path(site, folder)))
    return packages


@functools.cache
def _modules_of(metadata: Path) -> frozenset[str]:
    """The top-level modules that a package installs, from the files in its metadata folder."""
    for name in ("top_level.txt", "RECORD"):
        with suppress(OSError):
            text = (metadata / name).read_text(errors="replace")
            return frozenset(_FIRST_NAME_OF_PATH.findall(text))
    return frozenset()
