"""Keeping what a run prints, from Python, from C and from subprocesses.

Sacred's own `fd` mode is not used, since it hides the terminal from Python, and waits two seconds
for a process pool that outlives the run.
"""

import codecs
import io
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from sacred.stdout_capturing import TeeingStreamProxy
from sacred.stdout_capturing import flush as flush_stdio

from experiments.store.files import scratch_folder

TEE_SECONDS = 0.1  # how long to wait for the last of a subprocess's output
_STDOUT = 1
_STDERR = 2


@contextmanager
def capturing(mode: str) -> Iterator[Callable[[], str]]:
    """Yields a function that gives the text printed so far.

    The modes are Sacred's: `fd` (everything), `sys` (Python's output only) and `no`.
    """
    if mode == "no":
        yield lambda: ""
        return
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        path = folder / "output"
        writer = stack.enter_context(open(path, "ab", buffering=0))
        reader = stack.enter_context(open(path, "rb"))
        copy = _Copy(writer, reader)
        flush_stdio()

        def start_copying(stream: TextIO, descriptor: int) -> TextIO:
            """A stream that writes both to `stream` and to the copy."""
            if mode == "fd" and shutil.which("tee"):
                stream = stack.enter_context(_teeing(descriptor, stream, path))
            return TeeingStreamProxy(stream, copy)

        stdout = start_copying(sys.stdout, _STDOUT)
        stack.enter_context(redirect_stdout(stdout))
        stderr = start_copying(sys.stderr, _STDERR)
        stack.enter_context(redirect_stderr(stderr))
        yield copy.text


class _Copy:
    """The captured text.

    Python's output goes through the file that `tee` writes to, so that the two stay in order.
    Text that cannot be written, as on a full disk, waits in memory.
    """

    def __init__(self, writer: BinaryIO, reader: BinaryIO) -> None:
        self._writer = writer
        self._reader = reader
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unwritten = bytearray()
        self._text = ""
        self._lock = threading.RLock()  # Sacred's heartbeat thread calls `text`

    def write(self, text: str) -> None:
        with self._lock:
            self._unwritten += text.encode(errors="backslashreplace")
            if "\n" in text:
                self.flush()

    def flush(self) -> None:
        with self._lock:
            # Empty the buffer first. Otherwise a Ctrl-C just after the write would leave the text
            # in the buffer, to be written twice.
            content = self._unwritten
            self._unwritten = bytearray()
            try:
                n_written = self._writer.write(content)
            except (OSError, ValueError):  # a full disk, or a logger that writes after the run
                n_written = 0
            self._unwritten += content[n_written:]

    def text(self) -> str:
        flush_stdio()
        with self._lock:
            new_bytes = self._reader.read() + self._unwritten
            self._text += self._decoder.decode(new_bytes)
            self._unwritten.clear()
            return self._text


@contextmanager
def _teeing(descriptor: int, stream: TextIO, path: Path) -> Iterator[TextIO]:
    """Send a file descriptor through `tee`, which appends to the file at `path`.

    Yields a stream for Python's own output, which bypasses `tee` and goes to the true terminal.
    """
    with ExitStack() as stack:
        original = os.dup(descriptor)
        stack.callback(os.close, original)
        tee: Any = subprocess.Popen(
            ["tee", "-a", path],
            stdin=subprocess.PIPE,
            stdout=original,
            start_new_session=True,  # so that `tee` survives Ctrl-C and copies the last output
        )
        if _descriptor_of(stream) == descriptor:
            # Unbuffered, so that closing has nothing to flush and cannot fail on a broken pipe.
            raw = stack.enter_context(open(original, "wb", buffering=0, closefd=False))
            stream = io.TextIOWrapper(raw, stream.encoding, stream.errors, write_through=True)
        with tee.stdin:
            os.dup2(tee.stdin.fileno(), descriptor)
        try:
            yield stream
        finally:
            flush_stdio()
            os.dup2(original, descriptor)
            with suppress(subprocess.TimeoutExpired):  # a lingering process holds the pipe open
                tee.wait(TEE_SECONDS)


def _descriptor_of(stream: TextIO) -> int | None:
    """The stream's file descriptor, or None if it lacks one, as in a notebook."""
    try:
        return stream.fileno()
    except (OSError, AttributeError):
        return None
