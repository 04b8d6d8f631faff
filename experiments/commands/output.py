"""Where a command writes what it has made."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from experiments.store.files import replacing
from experiments.terminal.streams import write_data
from mlcore.errors import InputError


@contextmanager
def output(name: str | None) -> Iterator[Callable[[str], object]]:
    """Yields a function that writes text to the file `name`, or to standard output for None."""
    if name is None:
        yield write_data
        return
    if not Path(name).name:
        raise InputError(f"cannot write {name}: it is not a file name")
    try:
        with replacing(Path(name).expanduser()) as file:
            yield lambda text: file.write(text.encode(errors="backslashreplace"))
    except OSError as error:
        raise InputError(f"cannot write {name}: {error.strerror}") from None
