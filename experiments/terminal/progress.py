"""A progress bar for work that turns out to take a while."""

import sys
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from experiments.terminal.streams import printable

DELAY_SECONDS = 0.4  # quicker work shows no bar


class ProgressBar(AbstractContextManager["ProgressBar"]):
    """A bar that is updated by calling it with the amount done so far, out of `total`.

    The bar goes straight to the terminal, if there is one, so it is not in a run's saved output.
    """

    def __init__(self, description: str, total: int = 1, shows_time_left: bool = True) -> None:
        self.description = description
        self.details: list[str] = []  # lines to show under the bar
        self._shows_time_left = shows_time_left
        self._total = total
        # A run's capture wraps standard error, and the bar must bypass the wrapper.
        self._terminal = getattr(sys.stderr, "__wrapped__", sys.stderr)
        self.has_terminal = self._terminal.isatty()
        self._bar: Any = None
        self._show_from = time.monotonic() + DELAY_SECONDS

    def __call__(self, done: float) -> None:
        if self._bar is None and self.has_terminal and time.monotonic() > self._show_from:
            self._show(done)
        if self._bar is not None:
            task = self._bar.task_ids[0]
            self._bar.update(task, completed=done)

    def _show(self, done: float) -> None:
        from rich.console import Console
        from rich.progress import Progress
        from rich.text import Text

        def detail_lines() -> list[Text]:
            return [Text(printable(line), no_wrap=True) for line in self.details]

        class WithDetails(Progress):
            def get_renderables(self) -> Iterable[Any]:
                return [*super().get_renderables(), *detail_lines()]

        *columns, time_left = Progress.get_default_columns()
        if self._shows_time_left:
            columns.append(time_left)
        self._bar = WithDetails(
            *columns,
            console=Console(file=self._terminal),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._bar.add_task(self.description, total=self._total, completed=done)
        self._bar.start()

    def hide(self) -> None:
        """Make room for a line of output. The bar comes back if the work goes on."""
        if self._bar is not None:
            self._bar.stop()
        self._bar = None
        self._show_from = time.monotonic() + DELAY_SECONDS

    def __exit__(self, *error: object) -> None:
        self.hide()
