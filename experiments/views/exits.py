"""How a command ends: 0 done, 1 failed, 2 refused, and 128 + the signal if interrupted."""

import io
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from experiments.views.terminal import discard_output, tell
from mlcore.errors import DivergenceError, Failure, InputError

GRACE_SECONDS = (
    15  # in which a second signal is ignored, so that it cannot cut short the saving of the record
)


@contextmanager
def exit_statuses() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with _signals_as_interrupts() as received:
        try:
            yield
        except MemoryError as error:
            tell(
                f"error: out of memory{f' ({error})' * bool(str(error))}; try fewer rows, trees or threads"
            )
            sys.exit(1)
        except (InputError, DivergenceError, Failure, OSError) as error:
            if isinstance(error, BrokenPipeError) and _has_lost_its_reader():
                discard_output()
                sys.exit(141)  # as if by SIGPIPE
            tell(f"error: {str(error) or type(error).__name__}")
            sys.exit(2 if isinstance(error, InputError) else 1)
        except BaseException:
            if not received:
                raise
            tell("Interrupted.")
            if any(thread.name.startswith("mlcore") for thread in threading.enumerate()):
                with suppress(OSError):
                    sys.stdout.flush()
                os._exit(
                    128 + received[0]
                )  # a plain exit would wait for a thread that is deep in a kernel
            sys.exit(128 + received[0])


def _has_lost_its_reader() -> bool:
    try:
        print(flush=True)
    except BrokenPipeError:
        return True
    return False


@contextmanager
def _signals_as_interrupts() -> Iterator[list[int]]:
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
