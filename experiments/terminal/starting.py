"""Ctrl-C while one of our commands is still importing. There is nothing to save yet, so it just ends."""

import os
import signal
import sys


def quit_at_once_if_command() -> None:
    """Not for a program that only imports the package."""
    module = sys.orig_argv[len(sys.orig_argv) - len(sys.argv)] if sys.argv[:1] == ["-m"] else ""
    is_ours = module.removeprefix("-m").partition(".")[0] == "experiments"
    if is_ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _quit)


def stop_quitting_at_once() -> None:
    if signal.getsignal(signal.SIGINT) is _quit:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _quit(number: int, _frame: object) -> None:
    # An exception would not do: some libraries turn it into an ImportError.
    os.write(2, b"Interrupted.\n")
    os._exit(128 + number)
