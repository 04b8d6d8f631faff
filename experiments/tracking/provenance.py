"""What a result came from: sources, package versions, commit and machine."""

import functools
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from sacred import Ingredient
from sacred.host_info import get_host_info

import mlcore
from experiments.config.paths import files_named_in
from experiments.config.secrets import url_without_secrets
from experiments.config.table_keys import FILE_KEYS
from experiments.store.digests import digest_of
from experiments.store.files import md5_of

PACKAGE = Path(__file__).resolve().parent.parent
# A file over 256 MiB gets no digest, since reading it in full would delay the start of the run.
MOST_DIGESTED_BYTES = 2**28
GIT_TIMEOUT_SECONDS = 10

# The code and packages that can affect a result. They are listed here because Sacred's own search
# either misses mlcore or finds too much.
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

_sacred_host_info = functools.cache(get_host_info)  # cached, since it starts two processes


def host_info(gatherers: Iterable[Any]) -> dict[str, Any]:
    """Sacred's description of this machine, with what the experiment's own gatherers add."""
    return _sacred_host_info() | {gatherer.name: gatherer() for gatherer in gatherers}


def experiment_info(experiment: Ingredient, asks_git: bool) -> dict[str, Any]:
    """Sacred's description of an experiment, plus the sources and packages that Sacred misses."""
    found = Ingredient.get_experiment_info(experiment)
    base = Path(found["base_dir"]).resolve()
    main_file = (base / found["mainfile"]).resolve() if found["mainfile"] else None
    files = {(base / name).resolve() for name, _ in found["sources"]}
    files.update(_our_sources())
    versions = _versions_in(found["dependencies"]) | _our_versions()
    if main_file and is_installed(main_file):
        base = PACKAGE.parent
    elif main_file:
        files.update(_modules_loaded_from(main_file.parent))

    sources = [[_short_name(path, base), md5_of(path.read_bytes())] for path in sorted(files)]
    main_name = _short_name(main_file, base) if main_file else None
    dependencies = sorted(f"{name}=={version}" for name, version in versions.items())
    repositories = _repositories(main_file) if main_file and asks_git else []
    return {
        "name": found["name"],
        "base_dir": str(base),
        "mainfile": main_name,
        "sources": sources,
        "dependencies": dependencies,
        "repositories": repositories,
    }


def inputs_of(run: Any) -> dict[str, str | None]:
    """The digest of each file that a script's config names, by its path.

    Empty for our own experiments, which record a digest of the loaded data instead.
    """
    experiment = run.experiment_info
    if not experiment["mainfile"]:
        return {}
    main_file = Path(experiment["base_dir"]) / experiment["mainfile"]
    leaves_no_record = run.main_function.unobserved  # a command such as `print_config`
    if is_installed(main_file) or leaves_no_record:
        return {}
    files = files_named_in(run.config, Path.cwd())
    small = [path for path in files if path.stat().st_size <= MOST_DIGESTED_BYTES]
    return {str(path): digest_of(path) for path in small}


def tables_of(run: Any) -> dict[str, str | None]:
    """The digest of each table file in the config, by its path as the config spells it."""
    if run.main_function.unobserved:
        return {}
    digests = {}
    for key in FILE_KEYS:
        name = run.config.get(key)
        files = files_named_in(name, Path.cwd()) if isinstance(name, str) else []
        for path in files:
            if path.stat().st_size <= MOST_DIGESTED_BYTES:
                digests[name] = digest_of(path)
    return digests


def _modules_loaded_from(folder: Path) -> list[Path]:
    """The files of the modules imported from this folder, including those in its packages."""
    files = []
    for name, module in list(sys.modules.items()):
        attributes = getattr(module, "__dict__", {})  # module.__file__ might load a lazy module
        file_name = str(attributes.get("__file__"))
        if folder.name not in file_name:  # a quick look first, since there are thousands of modules
            continue
        file = Path(file_name)
        top_name, _, _ = name.partition(".")
        if top_name in ("experiments", "mlcore") or file.suffix != ".py":
            continue
        is_module_in_folder = file == folder / f"{top_name}.py"
        is_from_folder = is_module_in_folder or file.is_relative_to(folder / top_name)
        if is_from_folder and file.is_file():
            files.append(file)
    return files


def is_installed(main_file: Path) -> bool:
    """Whether the experiment is a module of this package, rather than a user's script."""
    return main_file.parent == PACKAGE


def _short_name(path: Path, base: Path) -> str:
    """The path relative to `base` if it is inside `base`; otherwise the whole path."""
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
    """The file's repository, as a list of one entry, since Sacred records a list.

    Empty if git is missing, if there is no commit, or if the file is not under version control.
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
    return [{"url": url_without_secrets(url), "commit": commit, "dirty": changes != ""}]


def _git(folder: Path, *arguments: str) -> str:
    """What git prints when run in this folder. Empty if it fails in any way."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=GIT_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.strip() if done.returncode == 0 else ""
