"""What a forest prints while it is fitted with `verbose`."""

import sys
import time

SECONDS_BETWEEN_LINES = 1.0


class ProgressLines:
    """Prints to standard error how many trees are grown: once a second, and at the end."""

    def __init__(self, n_trees: int, is_verbose: bool) -> None:
        self._n_trees = n_trees
        self._is_verbose = is_verbose
        self._started = time.monotonic()
        self._last_printed = self._started

    def update(self, n_grown: int) -> None:
        is_due = time.monotonic() - self._last_printed >= SECONDS_BETWEEN_LINES
        if is_due and n_grown < self._n_trees:
            self._print(n_grown)

    def finish(self) -> None:
        self._print(self._n_trees)

    def _print(self, n_grown: int) -> None:
        self._last_printed = time.monotonic()
        if self._is_verbose:
            seconds = self._last_printed - self._started
            print(f"Grew {n_grown} of {self._n_trees} trees in {seconds:.1f} s", file=sys.stderr)
