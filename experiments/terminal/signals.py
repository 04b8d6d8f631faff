"""Signals that end a command do so as Ctrl-C does, so that its record is saved."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

GRACE_SECONDS = (
    15  # in which a second signal is ignored, so that it cannot cut short the saving of the record
)


@contextmanager
def signals_as_interrupts() -> Iterator[list[int]]:
    """SIGTERM and a closed terminal raise KeyboardInterrupt, as Ctrl-C does. Yields the signals received."""
    received: list[int] = []
    deaf_until = 0.0
    if threading.current_thread() is not threading.main_thread():
        yield received
        return

    def interrupt(number: int, _frame: Any) -> None:
        nonlocal deaf_until
        if not received or time.monotonic() > deaf_until:
            deaf_until = time.monotonic() + GRACE_SECONDS
            received.append(number)
            raise KeyboardInterrupt

    def send_again(unraisable: Any) -> None:
        # Python drops an exception that is raised in a callback from C, and numba makes many of those.
        if unraisable.exc_type is KeyboardInterrupt and received:
            threading.Timer(0.05, os.kill, (os.getpid(), received.pop())).start()
        else:
            old_hook(unraisable)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if (
        hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
    ):  # as under nohup
        numbers.append(signal.SIGHUP)
    old_handlers = {number: signal.signal(number, interrupt) for number in numbers}
    old_hook, sys.unraisablehook = sys.unraisablehook, send_again
    try:
        yield received
    finally:
        sys.unraisablehook = old_hook
        for number, handler in old_handlers.items():
            signal.signal(number, handler)
