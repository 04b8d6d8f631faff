"""Timing contenders in turns, and printing the result."""

import gc
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

SETTLE_SECONDS = (
    0.05  # some peers' threads spin for a while after their work, taking the next one's cores
)


def median_seconds(
    contenders: Mapping[str, Callable[[], Any]], rounds: int, warm_up: bool = True
) -> dict[str, float]:
    """Taking turns spreads a shared machine's slow spells over all contenders."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + warm_up):
        for name, work in contenders.items():
            gc.collect()
            time.sleep(SETTLE_SECONDS)
            start = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[warm_up:]) for name, seconds in times.items()}


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{0 if seconds >= 0.1 else 1}f}"


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 3 else 1}f} ×"


def print_table(heading: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"\n| {' | '.join(heading)} |\n|{'---|' * len(heading)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
