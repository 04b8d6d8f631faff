"""Digests of files and folders. A file's digest is cached until the file changes."""

import functools
import glob
import hashlib
import os
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from experiments.store.files import md5_of

# A folder above this size is digested from its files' sizes and times, not from their contents.
MOST_HASHED_BYTES = 2**31
MOST_CACHED_DIGESTS = 100_000

_hashing = threading.Lock()  # so that parallel trials do not all hash the same large file


class Stamp(NamedTuple):
    """A file's size and time of change, which show an edit without the file being read.

    Two different files, such as a file and its copy, can have the same stamp.
    """

    size: int
    modified_ns: int


def stamp_of(path: str | Path) -> Stamp | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return Stamp(status.st_size, status.st_mtime_ns)


def digest_of(path: str | Path) -> str | None:
    """The MD5 of a file, as Sacred keeps it, or one digest of all the files in a folder.

    None if the path cannot be read.
    """
    try:
        if os.path.isdir(path):
            return _digest_of_folder(Path(path))
        if os.path.isfile(path):
            return _digest_of_file(path)
        return None
    except OSError:
        return None


def files_in(folder: Path) -> Iterator[Path]:
    """The files under a folder, except hidden files and Python's caches. The order is fixed."""
    seen = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        real_parent = os.path.realpath(parent)
        if real_parent in seen:  # links have led back here
            subfolders.clear()
            continue
        seen.add(real_parent)
        subfolders[:] = sorted(filter(_is_visible, subfolders))  # os.walk enters only these
        visible_names = sorted(filter(_is_visible, names))
        paths = [Path(parent, name) for name in visible_names]
        yield from (path for path in paths if path.is_file())


def files_among(paths: Iterable[str | Path]) -> list[Path]:
    """The files at these paths. A folder stands for all the files under it."""
    files: list[Path] = []
    for path in map(Path, paths):
        if path.is_dir():
            files += files_in(path)
        elif path.is_file():
            files.append(path)
    return files


def digest_of_listing(pattern: str) -> str:
    """A digest of the names that match a pattern such as `FOLDER/*.csv` or `FOLDER/*/*.png`."""
    return _digest_of_lines(names_matching(pattern))


def names_matching(pattern: str) -> list[str]:
    """The paths that match, relative to the folder that comes before the first star."""
    folder, star, rest = pattern.partition("*")
    return sorted(glob.glob(star + rest, root_dir=folder))


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__pycache__"


def _digest_of_folder(folder: Path) -> str:
    stamps = {path: stamp_of(path) for path in files_in(folder)}
    n_bytes = sum(stamp.size for stamp in stamps.values() if stamp)
    lines = []
    for path, stamp in stamps.items():
        digest_or_stamp = _digest_of_file(path) if n_bytes <= MOST_HASHED_BYTES else stamp
        lines.append(f"{path.relative_to(folder).as_posix()} {digest_or_stamp}")
    return _digest_of_lines(lines)


def _digest_of_lines(lines: list[str]) -> str:
    return md5_of("\n".join(lines).encode(errors="backslashreplace"))


def _digest_of_file(path: str | Path) -> str:
    status = os.stat(path)
    version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    with _hashing:
        return _hash(os.path.realpath(path), version)


@functools.lru_cache(MOST_CACHED_DIGESTS)
def _hash(path: str, _version: tuple[int, ...]) -> str:
    """The file's MD5. `_version` is only a key of the cache, so a changed file is read again."""
    with open(path, "rb") as file:
        md5 = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    return md5.hexdigest()
