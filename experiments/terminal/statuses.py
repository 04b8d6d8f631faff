"""How a command ends: 0 done, 1 failed, 2 refused, and 128 + the signal if interrupted."""

import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from experiments.terminal.signals import signals_as_interrupts
from experiments.terminal.streams import discard_output, tell
from mlcore.errors import DivergenceError, Failure, InputError


@contextmanager
def exit_statuses() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with signals_as_interrupts() as received:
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
