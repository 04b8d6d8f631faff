"""How the runner and the probe talk: through the files of one folder.

Files are used because they work under any launcher, and what was written survives a kill.
"""

from __future__ import annotations

import json
import os
import threading
from contextlib import suppress
from itertools import takewhile
from typing import Any

from .plain import plain, to_json

FOLDER_VARIABLE = "EXPERIMENTS_PROBE"

# The runner writes these.
ORDERS = "orders.json"
QUESTIONS = "questions.jsonl"

# The probe writes these.
EVENTS_SUFFIX = ".events"  # one file for each process, with one JSON object a line
INFO = "info.json"
FILTERED_OUTPUT = "filtered.txt"
CLAIM = "claimed"  # a folder, made by the one process whose run is recorded


class LineReader:
    """Reads the lines of JSON that another process appends to a file."""

    BYTES_PER_READ = 2**20  # so that a backlog takes little memory

    def __init__(self, path: str) -> None:
        self._path = path
        self._offset = 0

    def read(self) -> list[str]:
        """The next batch of complete lines that have not been read yet. Empty if there are none."""
        if not os.path.exists(self._path) or os.path.getsize(self._path) == self._offset:
            return []
        with open(self._path, "rb") as file:
            file.seek(self._offset)
            lines = file.readlines(self.BYTES_PER_READ)
        # Stop at a half-written line. If the writer finished it during the read, its second half
        # follows as if it were a line of its own.
        whole = list(takewhile(lambda line: line.endswith(b"\n"), lines))
        self._offset += sum(map(len, whole))
        return [line.decode() for line in whole]


class Channel:
    """Used by the probe to read the runner's orders and to write events."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        with open(self.path(ORDERS), encoding="utf-8") as file:
            self.orders: dict[str, Any] = json.load(file)
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def send(self, kind: str, **fields: Any) -> bool:
        """Write an event, and return whether that worked.

        An event that a full disk refuses is kept, and is written with the next event.
        """
        event = {"kind": kind, **plain(fields, keeps_infinity=True)}
        line = to_json(event) + "\n"
        with self._lock:
            self._unsent += line.encode()
            return self.flush()

    def flush(self) -> bool:
        """Write the events that are still unsent, and return whether all were written."""
        # The file is opened each time, since a program may close all descriptors, as a daemon does.
        with self._lock, suppress(OSError), open(self._events_path, "ab", buffering=0) as file:
            while self._unsent:
                n_written = file.write(self._unsent)
                del self._unsent[:n_written]
        return not self._unsent

    def replace_file(self, name: str, text: str) -> None:
        """Write a file in one step, so that the runner never sees half of it."""
        partial = self.path(f"{name}.partial")
        with open(partial, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.write(text)
        os.replace(partial, self.path(name))

    def claim(self) -> bool:
        """Claim the trial's one run. False if any of the command's processes already has."""
        try:
            os.mkdir(self.path(CLAIM))
        except FileExistsError:
            return False
        return True

    def _reset(self) -> None:
        """Give this process its own file of events, buffer and lock."""
        self._events_path = self.path(f"{os.getpid()}{EVENTS_SUFFIX}")
        self._unsent = bytearray()
        self._lock = threading.RLock()
