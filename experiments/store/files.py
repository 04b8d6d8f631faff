"""Writing files that are whole or absent, and JSON that is strict and plain."""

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
from experiments.terminal.streams import write_data
from mlcore.errors import InputError

PATIENCE_SECONDS = 8.0

T = TypeVar("T")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with open(partial, "wb") as file:
            yield file
        os.replace(partial, path)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, *pieces: bytes) -> None:
    with _naming(path), replacing(path) as file:
        file.writelines(pieces)


def write_from(path: Path, offset: int, content: bytes) -> None:
    """Append to a file that should be `offset` long, over whatever an attempt that failed has left."""
    with _naming(path), open(path, "ab") as file:
        file.truncate(offset)
        file.write(content)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """A full disk's error names no file, and others name the partial one."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def persistently(
    action: Callable[[], T], error: type[Exception] = OSError, seconds: float | None = None
) -> T:
    """Outlast a disk that is full for a moment, a network's hiccup, or a reader that holds a file on Windows."""
    deadline = time.monotonic() + (PATIENCE_SECONDS if seconds is None else seconds)
    while time.monotonic() < deadline:
        with suppress(error):
            return action()
        time.sleep(0.1)
    return action()


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """In `parent`, or among the temporary files. Those there that killed processes have left are removed."""
    parent, prefix = (
        parent or Path(tempfile.gettempdir()),
        f".experiments-{md5_of(platform.node().encode())[:6]}-",
    )
    _remove_abandoned(parent, prefix)
    folder = parent / f"{prefix}{os.getpid()}-{uuid.uuid4().hex[:8]}"
    try:
        folder.mkdir(0o700 if parent == Path(tempfile.gettempdir()) else 0o777)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@functools.cache
def _remove_abandoned(parent: Path, prefix: str) -> None:
    for folder in parent.glob(f"{prefix}*"):
        import psutil  # seldom needed, and its import is not free

        owner = folder.name.removeprefix(prefix).partition("-")[0]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(folder, ignore_errors=True)


def md5_of(content: bytes) -> str:
    """The digest by which Sacred knows a file."""
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


@contextmanager
def output(name: str | None) -> Iterator[Callable[[str], object]]:
    """Yields what writes to the file that the user named with -o, or else to standard output."""
    if name is None:
        yield write_data
        return
    if not Path(name).name:
        raise InputError(f"cannot write {name}: it is not a file name")
    try:
        with replacing(Path(name).expanduser()) as file:
            yield lambda text: file.write(text.encode(errors="backslashreplace"))
    except OSError as error:
        raise InputError(f"cannot write {name}: {error.strerror}") from None


def as_json(content: Any, indent: int | None = None, keeps_infinity: bool = False) -> bytes:
    return to_json(plain(content, keeps_infinity), indent).encode()


def write_json(path: Path, content: Any, keeps_infinity: bool = False) -> None:
    write_atomically(path, as_json(content, None, keeps_infinity))
