"""Plain text for the terminal. No markup is ever interpreted, so users' text stays text."""

import io
import os
import re
import stat
import sys
from typing import Any

from experiments.config.plain import to_json

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_CONTROL_IN_CSV = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
_CREDENTIALS = re.compile(r"((?:://|(?<![^\s=']))[^\s:/@]*:)(?!//)\S*@")
_SECRET_OPTION = re.compile(r"((?:password|token)[=:])[^&\s]+", re.IGNORECASE)


def say(text: str = "") -> None:
    _write(printable(text) + "\n")


def write_data(text: str) -> None:
    """As UTF-8 with its own line ends, on any system. Only a file gets control characters, not even a pipe."""
    try:
        is_file = stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:
        is_file = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace", newline=""
        )
    _write(text if is_file else printable(text, _CONTROL_IN_CSV))


def _write(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        discard_output()


def discard_output() -> None:
    """`| head` has seen enough; that is no reason to fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say_json(content: Any) -> None:
    _write(to_json(content) + "\n")


def tell(text: str) -> None:
    """A message for standard error. Any password in an address is left out."""
    text = _SECRET_OPTION.sub(r"\1***", _CREDENTIALS.sub(r"\1PASSWORD@", text))
    print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    tell(f"warning: {text}")


def printable(text: str, controls: re.Pattern[str] = _CONTROL) -> str:
    return controls.sub(lambda match: repr(match[0])[1:-1], text)
