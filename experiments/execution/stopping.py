"""Why a trial is ended before its time, and how its supervisor is asked to end it."""

import json
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from experiments.store.files import write_json

STOP_FILE = ".stop"  # in the run's folder, so that the request can come from another machine


@dataclass(frozen=True)
class Stop:
    status: str  # that its record gets
    cause: str | None = None

    @property
    def fail_trace(self) -> list[str] | None:
        return [self.cause] if self.cause else None


INTERRUPTION = Stop("INTERRUPTED")


def request_stop(run_folder: Path, stop: Stop) -> None:
    write_json(run_folder / STOP_FILE, vars(stop))


class StopWatch:
    """Tells a supervisor when to end its trial."""

    def __init__(self, run_folder: Path, timeout: float | None, interrupt: threading.Event) -> None:
        self._request = run_folder / STOP_FILE
        self._timeout = timeout
        self._interrupt = interrupt
        self._started = time.monotonic()

    def restart_clock(self) -> None:
        self._started = time.monotonic()

    def due(self) -> Stop | None:
        if self._request.exists():
            return Stop(**json.loads(self._request.read_bytes()))
        if self._interrupt.is_set():
            return INTERRUPTION
        if self._timeout is not None and time.monotonic() - self._started > self._timeout:
            return Stop("TIMEOUT", f"it was ended after {self._timeout:g} s, by --timeout")
        return None

    def close(self) -> None:
        self._request.unlink(missing_ok=True)
