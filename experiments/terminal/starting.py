"""Make Ctrl-C end a command at once while it is still importing, and has nothing to save."""

import os
import signal
import sys

_STDERR = 2
SIGNAL_STATUS_BASE = 128  # a process killed by signal N has the shell status 128 + N


def make_ctrl_c_quit_if_command() -> None:
    """Make Ctrl-C end `python -m experiments...`, but not a program that only imports us."""
    package, _, _ = _module_being_started().partition(".")
    if package == "experiments":
        make_ctrl_c_quit()


def make_ctrl_c_quit() -> None:
    """Make Ctrl-C end this process, unless Ctrl-C is ignored or has a handler already."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _quit)


def restore_keyboard_interrupt() -> None:
    if signal.getsignal(signal.SIGINT) is _quit:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _module_being_started() -> str:
    """The MODULE of `python -m MODULE`, while Python is still looking for it; otherwise empty."""
    # During that search, Python sets sys.argv[0] to "-m".
    if sys.argv[:1] != ["-m"]:
        return ""
    # For `python -u -m MODULE a b`, sys.argv is ["-m", "a", "b"], so MODULE is third from the end.
    position = len(sys.orig_argv) - len(sys.argv)
    return sys.orig_argv[position].removeprefix("-m")  # it may be written -mMODULE


def _quit(number: int, _frame: object) -> None:
    # Exit without raising: some libraries turn an exception during import into an ImportError.
    os.write(_STDERR, b"Interrupted.\n")
    os._exit(SIGNAL_STATUS_BASE + number)
