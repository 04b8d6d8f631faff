"""Turn the signals that end a command into KeyboardInterrupt, so that its record is saved."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# For this long, a second signal is ignored, so that it cannot cut short the saving of the record.
GRACE_SECONDS = 15
# Python drops a KeyboardInterrupt raised in a callback from C. The signal is then sent again after
# this delay, which gives the callback time to return.
RESEND_SECONDS = 0.05


@contextmanager
def signals_as_interrupts() -> Iterator[list[int]]:
    """Make SIGTERM and a closed terminal raise KeyboardInterrupt, as Ctrl-C does.

    Yields a list that gains the number of each signal received.
    """
    received: list[int] = []
    ignore_until = 0.0
    if threading.current_thread() is not threading.main_thread():
        yield received  # only the main thread may set handlers
        return

    def interrupt(number: int, _frame: Any) -> None:
        nonlocal ignore_until
        # A resent signal counts as the first: `resend_dropped_signal` took it off `received`.
        is_second_signal = bool(received)
        if is_second_signal and time.monotonic() <= ignore_until:
            return
        ignore_until = time.monotonic() + GRACE_SECONDS
        received.append(number)
        raise KeyboardInterrupt

    def resend_dropped_signal(unraisable: Any) -> None:
        """Send a signal again if its KeyboardInterrupt was lost.

        Python drops an exception raised in a callback from C, and numba uses many such callbacks.
        """
        if unraisable.exc_type is KeyboardInterrupt and received:
            number = received.pop()
            threading.Timer(RESEND_SECONDS, os.kill, args=(os.getpid(), number)).start()
        else:
            old_hook(unraisable)

    old_handlers = {}
    for number in _ending_signals():
        old_handlers[number] = signal.signal(number, interrupt)
    old_hook = sys.unraisablehook
    sys.unraisablehook = resend_dropped_signal
    try:
        yield received
    finally:
        sys.unraisablehook = old_hook
        for number, handler in old_handlers.items():
            signal.signal(number, handler)


def _ending_signals() -> list[signal.Signals]:
    """The signals that should end a command. SIGHUP is left out on Windows and under nohup."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    return numbers
