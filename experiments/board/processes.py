"""Servers that run as long as the board does."""

import collections
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from mlcore.errors import Failure, InputError
from mlcore.rules import check, whole

LOOPBACK = "127.0.0.1"
ANY_PORT = 0  # the system then picks a free one
HIGHEST_PORT = 65535
KEEPER = Path(__file__).with_name("keeper.py")
POLL_SECONDS = 0.1

# How much output is shown when a server stops, and how long we wait for its last lines.
MOST_LINES = 8
MOST_LINE_CHARACTERS = 400
LAST_OUTPUT_SECONDS = 1
# These mark the information and warning lines in mongod's log, which would bury its errors.
_CHATTER_MARKS = ('"s":"I"', '"s":"W"')


class Server:
    """A program that keeper.py runs until `close` is called, or this process ends."""

    def __init__(self, name: str, command: list[str], env: Mapping[str, str] | None = None) -> None:
        self.name = name
        self._keeper = subprocess.Popen(
            [sys.executable, "-P", str(KEEPER), *command],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            # Ctrl-C reaches the board alone, which then stops its servers in order.
            start_new_session=True,
        )
        self._last_lines: collections.deque[str] = collections.deque(maxlen=MOST_LINES)
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()

    def _read_output(self) -> None:
        for line in self._keeper.stdout or ():
            is_chatter = any(mark in line for mark in _CHATTER_MARKS)
            if not is_chatter:
                self._last_lines.append(line.rstrip()[:MOST_LINE_CHARACTERS])

    def check(self) -> None:
        """Raise Failure, with the last of its output, if the server has stopped."""
        if self._keeper.poll() is None:
            return
        self._reader.join(LAST_OUTPUT_SECONDS)
        headline = f"{self.name} stopped with status {self._keeper.returncode}"
        raise Failure("\n  ".join([headline, *self._last_lines]))

    def wait_until(self, is_ready: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not is_ready():
            self.check()
            if time.monotonic() > deadline:
                raise Failure(f"{self.name} did not start within {seconds:g} s")
            time.sleep(POLL_SECONDS)

    def close(self) -> None:
        if self._keeper.stdin:
            self._keeper.stdin.close()  # the keeper then stops the server
        self._keeper.wait()


def choose_port(wanted: int | None = None, preferred: int = ANY_PORT) -> int:
    """A free port. It must be `wanted`, if that is given; otherwise `preferred` is tried first."""
    if wanted is None:
        candidates = [preferred, ANY_PORT]
    else:
        check({"--port": wanted}, {"--port": whole(1, HIGHEST_PORT)})
        candidates = [wanted]
    for candidate in candidates:
        with suppress(OSError), socket.create_server((LOOPBACK, candidate)) as probe:
            _, port = probe.getsockname()
            return port
    raise InputError(f"port {wanted} is in use; choose another with --port")
