"""Writing files atomically, so that none is seen half written, and writing strict JSON."""

import functools
import hashlib
import os
import platform
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from experiments.config.plain import plain, to_json

# How long a failed write is retried. It is less than `signals.GRACE_SECONDS`, the time for which an
# interrupted run ignores further signals while it saves its record.
PATIENCE_SECONDS = 8.0
RETRY_SECONDS = 0.1

T = TypeVar("T")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` in one step if no error is raised."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with open(partial, "wb") as file:
            yield file
        os.replace(partial, path)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, *pieces: bytes) -> None:
    with _errors_naming(path), replacing(path) as file:
        file.writelines(pieces)


def copy_atomically(source: str | Path, path: Path) -> None:
    with _errors_naming(path), replacing(path) as copy, open(source, "rb") as original:
        shutil.copyfileobj(original, copy)


def write_from(path: Path, offset: int, content: bytes) -> None:
    """Write `content` at byte `offset` of the file, and drop all that stood from there on.

    Unlike a plain append, this is safe to retry: it overwrites what a failed attempt has left.
    """
    with _errors_naming(path), open(path, "ab") as file:
        file.truncate(offset)
        file.write(content)


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    """Re-raise any OSError with `path` as its file name.

    A full disk's error names no file, and other errors name the temporary `.partial` file.
    """
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def persistently(
    action: Callable[[], T], error: type[Exception] = OSError, seconds: float | None = None
) -> T:
    """Call `action` and return its result. While it raises `error`, retry for up to `seconds`.

    This outlasts a disk that is full for a moment, a short network fault, or a reader that holds a
    file on Windows.
    """
    if seconds is None:
        seconds = PATIENCE_SECONDS
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(error):
            return action()
        time.sleep(RETRY_SECONDS)
    return action()


@contextmanager
def scratch_folder(parent: Path | None = None, label: str | None = None) -> Iterator[Path]:
    """A new folder in `parent`, or among the temporary files, that is removed afterwards.

    Its name identifies the machine and the process, so that if the process is killed, a later one
    can remove the folder. The name ends with `label`, if one is given, so that other code can find
    the folder.
    """
    system_temp_folder = Path(tempfile.gettempdir())
    parent = parent or system_temp_folder
    hostname_digest = md5_of(platform.node().encode())
    prefix = f".experiments-{hostname_digest[:6]}-"
    _remove_abandoned(parent, prefix)
    label = label or uuid.uuid4().hex[:8]
    folder = parent / f"{prefix}{os.getpid()}-{label}"
    # A scratch folder in a store may become a run's folder, which others may need to read.
    mode = 0o700 if parent == system_temp_folder else 0o777
    try:
        folder.mkdir(mode)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@functools.cache  # once in each process is enough
def _remove_abandoned(parent: Path, prefix: str) -> None:
    """Remove the scratch folders, named `<prefix><pid>-<label>`, whose process has ended."""
    for folder in parent.glob(f"{prefix}*"):
        import psutil  # imported here, since it is seldom needed and slow to import

        process_id, _, _ = folder.name.removeprefix(prefix).partition("-")
        if process_id.isdecimal() and not psutil.pid_exists(int(process_id)):
            shutil.rmtree(folder, ignore_errors=True)


def md5_of(content: bytes) -> str:
    """The digest by which Sacred knows a file."""
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def as_json(content: Any, indent: int | None = None, keeps_infinity: bool = False) -> bytes:
    return to_json(plain(content, keeps_infinity), indent).encode()


def write_json(path: Path, content: Any, keeps_infinity: bool = False) -> None:
    write_atomically(path, as_json(content, keeps_infinity=keeps_infinity))
