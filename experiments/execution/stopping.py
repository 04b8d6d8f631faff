"""Why a trial is ended before its time, and when."""

import threading
import time
from dataclasses import dataclass

from mlcore.errors import Failure, InputError


@dataclass(frozen=True)
class Stop:
    status: str  # the status that the trial's record gets
    cause: str | None = None

    @property
    def fail_trace(self) -> list[str] | None:
        return [self.cause] if self.cause else None


INTERRUPTION = Stop("INTERRUPTED")


class TrialError(Exception):
    """A trial has ended without closing its record. The message says why."""


class TrialCrash(TrialError):
    """A trial's process has died, which may not be the trial's fault."""


class WorkersLost(Failure):
    """A problem outside the trials, such as a lost scheduler or a full disk, stops them all."""


def cause_of(error: Exception) -> str:
    if isinstance(error, InputError | TrialError):
        return str(error)
    return f"{type(error).__name__}: {error}"


class StopCheck:
    """Tells a supervisor when to end its trial."""

    def __init__(self, timeout: float | None, interrupt: threading.Event) -> None:
        self._timeout = timeout
        self._interrupt = interrupt
        self._started = time.monotonic()

    def restart_clock(self) -> None:
        self._started = time.monotonic()

    def due(self) -> Stop | None:
        """Why the trial must be ended now; None if it may go on."""
        if self._interrupt.is_set():
            return INTERRUPTION
        if self._timeout is None:
            return None
        elapsed = time.monotonic() - self._started
        if elapsed > self._timeout:
            return Stop("TIMEOUT", f"it was ended after {self._timeout:g} s, by --timeout")
        return None
