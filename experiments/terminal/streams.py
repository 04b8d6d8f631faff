"""Plain text for the terminal. No markup is ever interpreted, so users' text stays text."""

import io
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from experiments.config.plain import to_json

# Every control character but the line feed.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
# The same, but a CSV file also keeps its tabs and its \r\n line ends.
_CONTROL_IN_CSV = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # such as \x1b[1;31m, for bold red
# The login in mongodb://me:secret@host, or in me:secret@host.
_LOGIN = re.compile(
    r"""
    (?P<before_password>
        (?: :// | (?<![^\s=']) )  # after a scheme, or at the start of a word or value
        [^\s:/@]* :               # the user
    )
    (?!//)                        # do not mistake the scheme in mongodb:// for a user
    \S* @                         # the password
    """,
    re.VERBOSE,
)
# An option of a URL, such as tlsCertificateKeyFilePassword=secret or AWS_SESSION_TOKEN:secret.
_SECRET_OPTION = re.compile(r"(?P<name>(?:password|token)[=:])[^&\s]+", re.IGNORECASE)


def say(text: str = "") -> None:
    """Write a line to standard output."""
    _write(printable(text) + "\n")


def say_json(content: Any) -> None:
    _write(to_json(content) + "\n")


def write_data(text: str) -> None:
    """Write to standard output as UTF-8, with the text's own line ends, on any system.

    Control characters are escaped for a terminal or a pipe, and left as they are for a file.
    """
    is_file = _stdout_is_a_file()
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"  # None keeps the terminal's encoding
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace", newline="")
    _write(text if is_file else printable(text, _CONTROL_IN_CSV))


def tell(text: str) -> None:
    """Write a line to standard error. Any password in an address is left out."""
    text = _LOGIN.sub(r"\g<before_password>PASSWORD@", text)
    text = _SECRET_OPTION.sub(r"\g<name>***", text)
    print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    tell(f"warning: {text}")


def printable(text: str, controls: re.Pattern[str] = _CONTROL) -> str:
    """The text with its control characters escaped, as Python would write them."""
    return controls.sub(_escaped, text)


@contextmanager
def colours_only_on_a_terminal() -> Iterator[None]:
    """Strip colour codes from what the `with` block prints, unless it goes to a terminal."""
    if sys.stdout.isatty():
        yield
        return
    with redirect_stdout(io.StringIO()) as printed:
        yield
    print(_COLOUR.sub("", printed.getvalue()), end="")


def discard_output() -> None:
    """Send further output to the null device, so that a closed pipe (`| head`) causes no error."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, sys.stdout.fileno())


def _write(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        discard_output()


def _stdout_is_a_file() -> bool:
    try:
        status = os.fstat(sys.stdout.fileno())
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode)


def _escaped(control: re.Match[str]) -> str:
    return repr(control.group()).strip("'")
