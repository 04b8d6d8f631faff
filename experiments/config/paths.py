"""The paths that a config names."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def absolute(name: str, cwd: str | Path) -> Path:
    """The absolute path that `name` means when the working folder is `cwd`.

    Symbolic links are not resolved.
    """
    expanded = os.path.expanduser(name.replace("\0", ""))  # no path can hold NUL
    return Path(os.path.normpath(Path(cwd, expanded)))


def paths_named_in(config: Any, cwd: str | Path) -> list[Path]:
    """Each text in a config, read as a path, without duplicates. Most such paths do not exist."""
    paths = [absolute(text, cwd) for text in texts_in(config)]
    return list(dict.fromkeys(paths))


def files_named_in(config: Any, cwd: str | Path) -> list[Path]:
    return [path for path in paths_named_in(config, cwd) if os.path.isfile(path)]


def texts_in(value: Any) -> Iterator[str]:
    """Yields each non-empty text in a config value, however deeply it is nested."""
    if isinstance(value, str) and value:
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            if key != "__doc__":  # Sacred puts a config function's docstring there
                yield from texts_in(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item)
