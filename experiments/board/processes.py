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
from typing import Any

from mlcore.errors import Failure, InputError
from mlcore.rules import check, whole

LOOPBACK = "127.0.0.1"


class Server:
    def __init__(self, name: str, command: list[str], env: Mapping[str, str] | None = None) -> None:
        self.name = name
        # Its own session: Ctrl-C reaches the board alone, which then stops its servers in order.
        pipes: Any = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        command = [sys.executable, "-P", str(Path(__file__).with_name("keeper.py")), *command]
        self._process = subprocess.Popen(
            command, env=env, text=True, errors="replace", start_new_session=True, **pipes
        )
        self._last_lines: collections.deque[str] = collections.deque(maxlen=8)
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()

    def _read_output(self) -> None:
        for line in self._process.stdout or ():
            if (
                '"s":"I"' not in line and '"s":"W"' not in line
            ):  # mongod's chatter would bury its errors
                self._last_lines.append(line.rstrip()[:400])

    def check(self) -> None:
        if self._process.poll() is not None:
            self._reader.join(1)
            status = f"{self.name} stopped with status {self._process.returncode}"
            raise Failure("\n  ".join([status, *self._last_lines]))

    def wait_until(self, is_ready: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not is_ready():
            self.check()
            if time.monotonic() > deadline:
                raise Failure(f"{self.name} did not start within {seconds:g} s")
            time.sleep(0.1)

    def close(self) -> None:
        if self._process.stdin:
            self._process.stdin.close()
        self._process.wait()


def choose_port(wanted: int | None = None, preferred: int = 0) -> int:
    """`wanted` or a refusal; without it, `preferred` if that is free, or any that is."""
    if wanted is not None:
        check({"--port": wanted}, {"--port": whole(1, 65535)})
    for port in [wanted] if wanted else [preferred, 0]:
        with suppress(OSError), socket.create_server((LOOPBACK, port)) as probe:
            return probe.getsockname()[1]
    raise InputError(f"port {wanted} is in use; choose another with --port")
