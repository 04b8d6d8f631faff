"""Guessing the script, folder and files of a run that has no footprint.

A footprint is the probe's list of what a run read and wrote. A run of plain Sacred has none.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from experiments.config.names import is_script
from experiments.config.paths import absolute, paths_named_in, texts_in
from experiments.store.digests import files_among, stamp_of
from experiments.store.records import Record
from mlcore.errors import InputError

# Source code such as `@ex.automain`, `ex.run_commandline()` or `ex.run(`.
_STARTS_A_RUN = re.compile(rb"\.(automain|run_commandline)\b|\.run\(")
_CLOCK_TICK_SECONDS = 0.01  # a file's time of change can lag behind the clock by this much
_SAVING_SECONDS = 1  # a program may still write files for this long after its run has ended
_OUR_PACKAGES = ("experiments", "mlcore")


def main_file_of(record: Record) -> Path:
    """The path, at the time of the run, of the file that created the Sacred experiment."""
    if record.mainfile is None or not is_script(record.mainfile):
        raise InputError(
            f"run {record.id} names no script (it may be from a notebook); name one with --script"
        )
    return absolute(record.mainfile, Path("/", record.base_dir))


def script_of(record: Record, copies: Mapping[str, Path] | None = None) -> Path:
    """The script to start, which is usually the main file.

    If the main file starts no run, and exactly one script beside it both imports it and starts a
    run, that script is chosen instead.

    `copies` maps a source file's original path to the path of a copy. If it is given, these copies
    are read instead of the files in the main file's folder.
    """
    main_file = main_file_of(record)
    if copies is None:
        copies = {str(path): path for path in main_file.parent.glob("*.py")}
    texts = {}
    for original, copy in copies.items():
        if Path(original).parent == main_file.parent and is_script(original):
            with suppress(OSError):
                texts[Path(original)] = copy.read_bytes()
    starters = [path for path, text in texts.items() if _STARTS_A_RUN.search(text)]
    if main_file in starters or main_file not in texts:
        return main_file
    importers = [path for path in starters if main_file.stem in _names_imported(texts[path])]
    return importers[0] if len(importers) == 1 else main_file


def folder_of(record: Record) -> Path:
    """Where the run was started. Plain Sacred does not say, so we guess the script's folder."""
    folder = record.meta.get("cwd") or record.base_dir or "."
    return absolute(str(folder), Path("/"))


def best_folder(record: Record, script: Path | None) -> Path:
    """The folder to repeat the run from.

    Of a few likely folders, it is the one that holds the most files named in the run's config.

    `script` is None for a run of one of this package's own experiments.
    """
    if script is None:
        candidates = [Path.cwd(), folder_of(record)]
    elif "cwd" in record.meta:
        candidates = [folder_of(record), script.parent, Path.cwd()]
    else:
        candidates = [script.parent, Path.cwd()]

    def n_files_in(folder: Path) -> int:
        found = [path for path in paths_named_in(record.config, folder) if os.path.exists(path)]
        return len(found)

    existing = [folder for folder in candidates if folder.is_dir()]
    return max(existing, key=n_files_in)


def files_named_by(record: Record, config: dict[str, Any]) -> dict[str, Path]:
    """The files that are named in the run's config or record.

    The result maps the path at which the run looked for each file to the file's current path.
    """
    # `script_of` is slow. The main file will do, since only the script's folder matters here.
    script = None if record.installed_experiment else main_file_of(record)
    folder_then = folder_of(record)
    folder_now = best_folder(record, script)
    files = {str(path): path for path in files_among(record.inputs)}
    for text in texts_in(config):
        file = absolute(text, folder_now)
        if os.path.isfile(file):
            files[str(absolute(text, folder_then))] = file
    return files


def files_made_by(record: Record, paths: Iterable[str | Path]) -> list[str]:
    """The given files that were written during the run.

    A file that was written later counts too, if it has the name of one of the run's artifacts.
    """
    if record.started is None or record.ended is None:
        return []
    start = record.started.timestamp() - _CLOCK_TICK_SECONDS
    end = record.ended.timestamp() + _SAVING_SECONDS
    made = []
    for path in map(Path, paths):
        stamp = stamp_of(path)
        if stamp is None or is_script(path.name) or not path.is_file():
            continue
        modified = stamp.modified_ns / 1e9
        is_from_the_run = start <= modified <= end
        is_a_late_artifact = modified > end and path.name in record.artifacts
        if is_from_the_run or is_a_late_artifact:
            made.append(str(path))
    return made


def modules_beside(script: Path) -> list[Path]:
    """The script, and the modules in its folder or package that it imports, however indirectly."""
    found = [script]
    for path in found:  # the loop also visits the paths that it appends
        for candidate in _files_imported(path, script.parent):
            if candidate not in found and candidate.is_file():
                found.append(candidate)
    return found


def _files_imported(path: Path, script_folder: Path) -> Iterator[Path]:
    """The files that a module's imports could load. Some of them may not exist."""
    for module, level in _imports(_content_of(path)):
        parts = module.split(".")
        if level == 0 and parts[0] in _OUR_PACKAGES:
            continue
        folder = script_folder
        if level > 0:
            levels_up = min(level, len(path.parents))
            folder = path.parents[levels_up - 1]  # one dot means the module's own folder
            yield folder / "__init__.py"
        for part in parts:
            yield folder / f"{part}.py"
            folder = folder / part
            yield folder / "__init__.py"


def _content_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _names_imported(source: bytes) -> set[str]:
    return {part for module, _ in _imports(source) for part in module.split(".")}


def _imports(source: bytes) -> Iterator[tuple[str, int]]:
    """Yields each imported name that may be a module, with its number of leading dots.

    `from ..a import b` gives ("a.b", 2).
    """
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name, 0
        elif isinstance(node, ast.ImportFrom):
            package = f"{node.module}." if node.module else ""
            for alias in node.names:
                yield package + alias.name, node.level
