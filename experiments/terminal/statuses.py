"""A command's exit status: 0 done, 1 failed, 2 input refused, 128 + N if stopped by signal N."""

import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from experiments.terminal.signals import signals_as_interrupts
from experiments.terminal.starting import SIGNAL_STATUS_BASE
from experiments.terminal.streams import discard_output, tell
from mlcore.errors import DivergenceError, Failure, InputError

FAILED = 1
REFUSED = 2
BROKEN_PIPE = 141  # as if by SIGPIPE


@contextmanager
def exit_statuses() -> Iterator[None]:
    """Turn a signal, or an error that is no bug, into a short message and an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with signals_as_interrupts() as received_signals:
        try:
            yield
        except MemoryError as error:
            detail = f" ({error})" if str(error) else ""
            tell(f"error: out of memory{detail}; try fewer rows, trees or threads")
            sys.exit(FAILED)
        except (InputError, DivergenceError, Failure, OSError) as error:
            _exit_on_error(error)
        except BaseException:
            if not received_signals:
                raise
            _exit_on_signal(received_signals[0])


def _exit_on_error(error: Exception) -> NoReturn:
    if isinstance(error, BrokenPipeError) and _stdout_has_lost_its_reader():
        discard_output()
        sys.exit(BROKEN_PIPE)
    cause = str(error) or type(error).__name__
    tell(f"error: {cause}")
    sys.exit(REFUSED if isinstance(error, InputError) else FAILED)


def _exit_on_signal(number: int) -> NoReturn:
    tell("Interrupted.")
    status = SIGNAL_STATUS_BASE + number
    if _has_mlcore_threads():
        # A plain exit would wait for mlcore's threads to finish their compiled loops.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    sys.exit(status)


def _has_mlcore_threads() -> bool:
    """Whether any of the threads that run mlcore's compiled loops exist."""
    return any(thread.name.startswith("mlcore") for thread in threading.enumerate())


def _stdout_has_lost_its_reader() -> bool:
    try:
        print(flush=True)
    except BrokenPipeError:
        return True
    return False
