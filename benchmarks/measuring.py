"""Timing contenders in turns, and printing the result."""

import gc
import os
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

# A pause before each timing. Some libraries' threads keep spinning for a while after their work,
# and would slow the next contender.
SETTLE_SECONDS = 0.05


def median_seconds(
    contenders: Mapping[str, Callable[[], Any]], rounds: int, warm_up: bool = True
) -> dict[str, float]:
    """Each contender's median time, by name. With `warm_up`, an uncounted round comes first.

    The contenders take turns, which spreads a shared machine's slow spells over all of them.
    """
    if warm_up:
        for work in contenders.values():
            _seconds(work)
    taken: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            taken[name].append(_seconds(work))
    return {name: statistics.median(seconds) for name, seconds in taken.items()}


def _seconds(work: Callable[[], Any]) -> float:
    gc.collect()
    time.sleep(SETTLE_SECONDS)
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def child_environment() -> dict[str, str]:
    """The environment for a timed process. It lets Python cache bytecode, as it does for users."""
    environment = dict(os.environ)
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return environment


def milliseconds(seconds: float) -> str:
    """A time as a table shows it, such as "12.3" or "1,234"."""
    decimals = 0 if seconds >= 0.1 else 1
    return f"{seconds * 1000:,.{decimals}f}"


def format_ratio(ratio: float) -> str:
    """A ratio as a table shows it, such as "1.23 ×" or "12.3 ×"."""
    decimals = 2 if ratio < 3 else 1
    return f"{ratio:.{decimals}f} ×"


def print_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print()
    _print_row(heading)
    print("|" + "---|" * len(heading), flush=True)
    for row in rows:
        _print_row(row)


def _print_row(cells: Sequence[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
