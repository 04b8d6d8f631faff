"""What a result came from: sources, package versions, commit and machine."""

import functools
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from sacred import Ingredient
from sacred.host_info import get_host_info

import mlcore
from experiments.store.files import md5_of
from experiments.store.script_files import digest_of, imported_packages, input_files, local_sources

PACKAGE = Path(__file__).resolve().parent.parent
MOST_DIGESTED_BYTES = 2**28  # 256 MiB; each input is read in full before a run can start
GIT_SECONDS = 10

# The code and packages that can change a number. Sacred's own search misses mlcore, or finds
# too much.
_SOURCE_FOLDERS = (
    Path(mlcore.__file__).resolve().parent,
    PACKAGE / "tables",
    PACKAGE / "articles",
    PACKAGE / "models",
    PACKAGE / "evaluation",
)
_DISTRIBUTIONS = (
    "mlcore-experiments",
    "sacred",
    "numpy",
    "numba",
    "llvmlite",
    "pandas",
    "scipy",
    "scikit-learn",
)
# The parts of a URL that can hold a token: in https://me:token@host/a.git?key=token, the login
# and the query.
_LOGIN_OR_QUERY = re.compile(r"(?<=://).*@|\?.*")

_usual_host_info = functools.cache(get_host_info)  # it starts two processes


def host_info(gatherers: Iterable[Any]) -> dict[str, Any]:
    """Sacred's description of this machine, with what the experiment's own gatherers add."""
    return _usual_host_info() | {gatherer.name: gatherer() for gatherer in gatherers}


def experiment_info(experiment: Ingredient, asks_git: bool, uses_ours: bool) -> dict[str, Any]:
    """Sacred's description of an experiment, with the sources and packages that it misses.

    With `uses_ours`, those include the code of our models and the packages that they need.
    """
    found = Ingredient.get_experiment_info(experiment)
    base = Path(found["base_dir"]).resolve()
    main_file = (base / found["mainfile"]).resolve() if found["mainfile"] else None
    files = {(base / name).resolve() for name, _ in found["sources"]}
    versions = _versions_in(found["dependencies"])
    if uses_ours:
        files.update(_our_sources())
        versions.update(_our_versions())
    if main_file and _is_installed(main_file):
        base = PACKAGE.parent
    elif main_file:
        script_files = local_sources(main_file)
        files.update(script_files)
        if script_files:
            versions.update(imported_packages(script_files))

    sources = [[_short_name(path, base), md5_of(path.read_bytes())] for path in sorted(files)]
    return {
        "name": found["name"],
        "base_dir": str(base),
        "mainfile": _short_name(main_file, base) if main_file else None,
        "sources": sources,
        "dependencies": sorted(f"{name}=={version}" for name, version in versions.items()),
        "repositories": _repositories(main_file) if main_file and asks_git else [],
    }


def inputs_of(run: Any) -> dict[str, str]:
    """The digest of each file that a script's config or code names, by its path.

    Empty for our own experiments, which record their data's values.
    """
    experiment = run.experiment_info
    if not experiment["mainfile"]:
        return {}
    main_file = Path(experiment["base_dir"]) / experiment["mainfile"]
    if _is_installed(main_file) or run.main_function.unobserved:
        return {}
    digests = {}
    for path in input_files(run.config, local_sources(main_file), Path.cwd()):
        if path.stat().st_size <= MOST_DIGESTED_BYTES:
            digests[str(path)] = digest_of(path)
    return digests


def _is_installed(main_file: Path) -> bool:
    """Whether the experiment is a module of this package, rather than a user's script."""
    return main_file.parent == PACKAGE


def _short_name(path: Path, base: Path) -> str:
    """The path from `base`, if it is inside that; otherwise all of it."""
    if path.is_relative_to(base):
        return path.relative_to(base).as_posix()
    return path.as_posix()


def _our_sources() -> list[Path]:
    paths: list[Path] = []
    for folder in _SOURCE_FOLDERS:
        paths += folder.rglob("*.py")
    return paths


def _our_versions() -> dict[str, str]:
    versions = {}
    for name in _DISTRIBUTIONS:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _versions_in(dependencies: Iterable[str]) -> dict[str, str]:
    """Each package's version, from entries such as "numpy==2.0.1"."""
    versions = {}
    for entry in dependencies:
        name, _, version = entry.partition("==")
        versions[name] = version
    return versions


def _repositories(main_file: Path) -> list[dict[str, Any]]:
    """The file's repository, in a list as Sacred has it.

    Empty where there is no git, no commit, or the file is not under version control.
    """
    folder = main_file.parent
    is_tracked = _git(folder, "ls-files", "--", main_file.name) != ""
    if not is_tracked:
        return []
    commit = _git(folder, "rev-parse", "HEAD")
    if not commit:
        return []
    url = _git(folder, "remote", "get-url", "origin")
    changes = _git(folder, "status", "--porcelain", "--untracked-files=no")
    return [{"url": _LOGIN_OR_QUERY.sub("", url), "commit": commit, "dirty": changes != ""}]


def _git(folder: Path, *arguments: str) -> str:
    """What git prints when run in this folder. Empty if it fails in any way."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=GIT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.strip() if done.returncode == 0 else ""
