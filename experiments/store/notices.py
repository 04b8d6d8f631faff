"""Warnings to the user about a store's unreadable files."""

from collections.abc import Callable

from experiments.terminal.streams import warn

# Only this many damaged files are named, so that the command's own output stays on the screen.
MOST_NAMED = 5


class Notices:
    """Gives each warning once, however often the store is read."""

    def __init__(self, warn: Callable[[str], None] = warn) -> None:
        self._warn = warn
        self._given: set[str] = set()
        self._damaged_files: set[str] = set()

    def warn_once(self, text: str) -> None:
        if text not in self._given:
            self._given.add(text)
            self._warn(text)

    def warn_of_damaged_file(self, description: str) -> None:
        self._damaged_files.add(description)
        if description in self._given:
            return
        if len(self._damaged_files) <= MOST_NAMED:
            self.warn_once(description)
        else:
            self.warn_once("more runs have damaged files; use `show ID` to see which files")
