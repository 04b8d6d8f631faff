"""Ending a run at the point where its curve falls behind.

The rule comes with the job, as plain data: a list of "bars", the values that the curve must reach.
The run can therefore judge itself without asking another process, and the verdict does not depend
on how fast it logs. Our own experiments use this module too.
"""

from __future__ import annotations

import math
import os
from typing import Any, Callable, TypedDict

from .plain import plain

PRUNED = "PRUNED"  # the status of a run that was ended in this way


class Bar(TypedDict):
    """A curve must have reached `value` by the time that it has `n_points` and is at `step`."""

    n_points: int
    step: float | None  # None if the steps are not numbers
    value: float


class Rule(TypedDict):
    curve: str
    lower_is_better: bool
    bars: list[Bar]  # by increasing `n_points`


class Pruned(SystemExit, KeyboardInterrupt):
    """Ends a run that has fallen behind.

    It is a KeyboardInterrupt, so that Sacred takes the run's status from `STATUS`. It is also a
    SystemExit, so that Python prints no traceback.
    """

    STATUS = PRUNED


class Judge:
    """Follows one curve, point by point, and notes when the curve misses a bar."""

    def __init__(self, rule: Rule) -> None:
        self.cause: str | None = None  # why the run is pruned; None until the curve misses a bar
        self.n_points = 0
        self.best_loss = math.inf  # the best finite value, signed so that lower is better
        self._rule = rule
        self._sign = 1 if rule["lower_is_better"] else -1
        self._n_bars_checked = 0

    def note(self, step: Any, value: Any) -> None:
        self.n_points += 1
        if _is_number(value):
            self.best_loss = min(self.best_loss, self._sign * value)
        bars = self._rule["bars"]
        while not self.cause and self._n_bars_checked < len(bars):
            bar = bars[self._n_bars_checked]
            if not self._is_due(bar, step):
                return
            loss_at_bar = self._sign * bar["value"]
            if self.best_loss > loss_at_bar:
                self.cause = self._why_pruned(bar, step)
            self._n_bars_checked += 1

    def _is_due(self, bar: Bar, step: Any) -> bool:
        """Whether the curve is long enough to be judged by this bar, in both points and steps.

        By points alone, a trial that logs more often would be judged too early. By steps alone,
        a trial with more steps in an epoch would be judged too early.
        """
        if self.n_points < bar["n_points"]:
            return False
        if bar["step"] is None or not _is_number(step):  # the steps cannot be compared
            return True
        return step >= bar["step"]

    def _why_pruned(self, bar: Bar, step: Any) -> str:
        curve = self._rule["curve"]
        if math.isinf(self.best_loss):
            return f"by step {step}, {curve} had no finite value"
        best = self._sign * self.best_loss
        median = f"the median of earlier settings was {bar['value']:.6g}"
        return f"by step {step}, its best {curve} was {best:.6g}, and {median}"


def prune_by(rule: Rule, run: Any, on_pruned: Callable[[str], Any]) -> None:
    """Make the run's `log_scalar` raise `Pruned` when the curve misses a bar.

    `on_pruned` is called once with the cause, before the first `Pruned` is raised.
    """
    logger = run._metrics
    logger._logged_metrics = _JudgedQueue(logger._logged_metrics, rule, on_pruned)


class _JudgedQueue:
    """Wraps the queue into which Sacred puts each point, and shows the points to a judge."""

    def __init__(self, queue: Any, rule: Rule, on_pruned: Callable[[str], Any]) -> None:
        self._queue = queue
        self._curve = rule["curve"]
        self._judge = Judge(rule)
        self._on_pruned = on_pruned
        self._process_id = os.getpid()

    def put(self, point: Any) -> None:
        judge = self._judge
        is_already_pruned = bool(judge.cause)  # true if the program caught `Pruned` and went on
        if not is_already_pruned:
            self._queue.put(point)
            # A forked child's points never reach the run's record, so they are not judged.
            is_forked_child = os.getpid() != self._process_id
            if not is_forked_child and str(point.name) == self._curve:
                judge.note(plain(point.step), plain(point.value))
            if judge.cause:
                self._on_pruned(judge.cause)
        if judge.cause:
            raise Pruned(f"Pruned: {judge.cause}")

    def qsize(self) -> int:
        return self._queue.qsize()

    def get_nowait(self) -> Any:
        return self._queue.get_nowait()


def _is_number(value: Any) -> bool:
    is_numeric = isinstance(value, (int, float)) and not isinstance(value, bool)
    return is_numeric and math.isfinite(value)
