"""What a result came from: sources, package versions, commit and machine."""

import functools
import re
import subprocess
from collections.abc import Iterable
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path
from typing import Any

from sacred import Ingredient
from sacred.host_info import get_host_info

import mlcore
from experiments.store.files import md5_of
from experiments.store.script_files import digest_of, imported_packages, input_files, local_sources

PACKAGE = Path(__file__).resolve().parent.parent
# The code and packages that can change a number. Sacred's own search misses mlcore, or finds too much.
_SOURCE_FOLDERS = [Path(mlcore.__file__).resolve().parent]
_SOURCE_FOLDERS += [PACKAGE / name for name in ("tables", "articles", "models", "evaluation")]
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
MOST_DIGESTED_BYTES = 2**28

_usual_host_info = functools.cache(get_host_info)  # it starts two processes


def host_info(gatherers: Iterable[Any]) -> dict[str, Any]:
    return _usual_host_info() | {gatherer.name: gatherer() for gatherer in gatherers}


def experiment_info(experiment: Ingredient, asks_git: bool, uses_ours: bool) -> dict[str, Any]:
    """Sacred's description of an experiment, with the sources and packages that it misses."""
    found = Ingredient.get_experiment_info(experiment)
    base = Path(found["base_dir"]).resolve()
    main_file = found["mainfile"] and (base / found["mainfile"]).resolve()
    files = {(base / name).resolve() for name, _ in found["sources"]}
    is_installed = main_file and main_file.parent == PACKAGE
    local = local_sources(main_file) if main_file and not is_installed else []
    files |= {
        *local,
        *(path for folder in _SOURCE_FOLDERS * uses_ours for path in folder.rglob("*.py")),
    }
    base = PACKAGE.parent if is_installed else base
    versions = dict(entry.partition("==")[::2] for entry in found["dependencies"])
    versions |= {
        name: d.version
        for name in _DISTRIBUTIONS * uses_ours
        for d in islice(distributions(name=name), 1)
    }
    versions |= imported_packages(local) if local else {}

    def short(path: Path) -> str:
        return (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()

    return {
        "name": found["name"],
        "base_dir": str(base),
        "mainfile": main_file and short(main_file),
        "sources": [[short(path), md5_of(path.read_bytes())] for path in sorted(files)],
        "dependencies": sorted(f"{name}=={version}" for name, version in versions.items()),
        "repositories": _repositories(main_file) if main_file and asks_git else [],
    }


def inputs_of(run: Any) -> dict[str, str]:
    """The digests of the files that a script's config or code names. Our own experiments record their data's values."""
    base, main_file = Path(run.experiment_info["base_dir"]), run.experiment_info["mainfile"]
    if not main_file or (base / main_file).parent == PACKAGE or run.main_function.unobserved:
        return {}
    paths = input_files(run.config, local_sources(base / main_file), Path.cwd())
    return {
        str(path): digest_of(path) for path in paths if path.stat().st_size <= MOST_DIGESTED_BYTES
    }


def _repositories(main_file: Path) -> list[dict[str, Any]]:
    """Empty where there is no git, no commit, or the experiment is not under version control."""

    def git(*arguments: str) -> str:
        try:
            command = ["git", "--no-optional-locks", "-C", str(main_file.parent), *arguments]
            done = subprocess.run(
                command, capture_output=True, text=True, errors="replace", timeout=10
            )
        except (OSError, subprocess.TimeoutExpired):
            return ""
        return done.stdout.strip() if done.returncode == 0 else ""

    commit = git("ls-files", "--", main_file.name) and git("rev-parse", "HEAD")
    if not commit:
        return []
    url = re.sub(
        r"(?<=://).*@|\?.*", "", git("remote", "get-url", "origin")
    )  # either part can hold a token
    return [
        {
            "url": url,
            "commit": commit,
            "dirty": bool(git("status", "--porcelain", "--untracked-files=no")),
        }
    ]
