"""Keeping what a run prints, from Python, from C and from subprocesses.

Sacred's own `fd` mode hides the terminal from Python, and waits two seconds for a process pool that outlives the run.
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

from sacred.stdout_capturing import TeeingStreamProxy, flush

from experiments.store.files import scratch_folder

TEE_SECONDS = 0.1  # for the last of a subprocess's output


@contextmanager
def capturing(mode: str) -> Iterator[Callable[[], str]]:
    """Yields a function that gives the text so far. The modes are Sacred's: `fd`, `sys` (Python only) and `no`."""
    if mode == "no":
        yield lambda: ""
        return
    with ExitStack() as stack:
        path = stack.enter_context(scratch_folder()) / "output"
        copy = _Copy(
            stack.enter_context(open(path, "ab", 0)), stack.enter_context(open(path, "rb"))
        )
        flush()
        stream: Any
        for descriptor, stream, redirect in (
            (1, sys.stdout, redirect_stdout),
            (2, sys.stderr, redirect_stderr),
        ):
            if mode == "fd" and shutil.which("tee"):
                stream = stack.enter_context(_teeing(descriptor, stream, path))
            stack.enter_context(redirect(TeeingStreamProxy(stream, copy)))
        yield copy.text


class _Copy:
    """Python's output goes through the file that `tee` writes to, to stay in order. A full disk only delays it."""

    def __init__(self, writer: BinaryIO, reader: BinaryIO) -> None:
        self._writer, self._reader, self._decoder = (
            writer,
            reader,
            codecs.getincrementaldecoder("utf-8")("replace"),
        )
        self._unwritten, self._text, self._lock = (
            bytearray(),
            "",
            threading.RLock(),
        )  # the heartbeat reads it

    def write(self, text: str) -> None:
        with self._lock:
            self._unwritten += text.encode(errors="backslashreplace")
            if "\n" in text:
                self.flush()

    def flush(self) -> None:
        with self._lock:
            # Taken out first: Ctrl-C can come right after the write, which must not then be repeated.
            content, self._unwritten, n_written = self._unwritten, bytearray(), 0
            with suppress(OSError, ValueError):  # a logger may keep the stream after the run
                n_written = self._writer.write(content)
            self._unwritten += content[n_written:]

    def text(self) -> str:
        flush()
        with self._lock:
            self._text += self._decoder.decode(self._reader.read() + self._unwritten)
            self._unwritten.clear()
            return self._text


@contextmanager
def _teeing(descriptor: int, stream: TextIO, path: Path) -> Iterator[TextIO]:
    """Send a file descriptor through `tee`. Yields a stream for Python that goes round it, to the true terminal."""
    with ExitStack() as stack:
        original = os.dup(descriptor)
        stack.callback(os.close, original)
        # Its own session, so that Ctrl-C does not end it before the run has said its last words.
        tee: Any = subprocess.Popen(
            ["tee", "-a", path], stdin=subprocess.PIPE, stdout=original, start_new_session=True
        )
        with suppress(OSError, AttributeError):  # a notebook's stream, say, has no descriptor
            if stream.fileno() == descriptor:
                # Unbuffered underneath, so that closing it cannot fail once the reader has gone.
                raw = stack.enter_context(open(original, "wb", 0, closefd=False))
                stream = io.TextIOWrapper(raw, stream.encoding, stream.errors, write_through=True)
        with tee.stdin:
            os.dup2(tee.stdin.fileno(), descriptor)
        try:
            yield stream
        finally:
            flush()
            os.dup2(original, descriptor)
            with suppress(subprocess.TimeoutExpired):  # a process that lives on still has it open
                tee.wait(TEE_SECONDS)
