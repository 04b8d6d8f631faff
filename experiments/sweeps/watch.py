"""Showing a sweep while it goes on: what is running, the best so far, and the time left."""

import statistics
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from experiments.analysis.ranking import Outcome, rank
from experiments.execution.runner import Task
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import tell
from experiments.views.watching import RunningTrial, status_lines

REDRAW_SECONDS = 1.0
LOG_SECONDS = 300.0  # between reports where there is no terminal, as under nohup
# The largest share of the time to spend on reports. They can be slow, as each ranks all the trials.
MAX_REPORTING_SHARE = 0.02


class SweepWatch(AbstractContextManager["SweepWatch"]):
    def __init__(self, title: str, n_trials: int) -> None:
        self.n_skipped = 0  # trials that will not be run, which count as done
        self._title = title
        self._n_trials = n_trials
        self._bar = ProgressBar(title, n_trials, shows_time_left=False)
        self._outcomes: dict[str, Outcome] = {}  # by the trial's key
        self._durations: list[float] = []  # in seconds, of the trials that were run, not reused
        self._interval = REDRAW_SECONDS if self._bar.has_terminal else LOG_SECONDS
        self._next_report = time.monotonic() + self._interval

    def add(self, key: str, outcome: Outcome, seconds: float | None = None) -> None:
        self._outcomes[key] = outcome
        if seconds is not None:
            self._durations.append(seconds)

    def show(self, running: Sequence[Task], parameters: Mapping[str, dict[str, Any]]) -> None:
        """Update the display. `parameters` has each running trial's swept values, by its key."""
        n_done = min(len(self._outcomes) + self.n_skipped, self._n_trials)
        started = time.monotonic()
        if started >= self._next_report:
            trials = [
                RunningTrial(each.run_id, parameters[each.key], each.seconds) for each in running
            ]
            self._report(trials, n_done)
            report_seconds = time.monotonic() - started
            shortest_interval = report_seconds / MAX_REPORTING_SHARE
            self._next_report = started + max(self._interval, shortest_interval)
        self._bar(n_done)

    def _report(self, running: list[RunningTrial], n_done: int) -> None:
        rankings = rank(self._outcomes.values())
        best = None
        # Trials with different scores or data are ranked separately, and then have no single best.
        if len(rankings) == 1:
            (ranking,) = rankings
            best = ranking[0]
        elapsed = [trial.seconds for trial in running]
        left = seconds_left(self._durations, elapsed, self._n_trials - n_done)
        lines = status_lines(running, best, left)
        if self._bar.has_terminal:
            self._bar.details = lines
        else:
            tell("\n".join([f"{self._title}: {n_done:,} of {self._n_trials:,} done", *lines]))

    def __exit__(self, *error: object) -> None:
        self._bar.hide()


def seconds_left(durations: list[float], elapsed: list[float], n_left: int) -> float | None:
    """The time left, if each remaining trial takes the mean of the finished trials' `durations`.

    `elapsed` has the time so far of each running trial. Returns None if either list is empty.
    """
    if not durations or not elapsed:
        return None
    mean = statistics.fmean(durations)
    # The seconds until each worker is free.
    free_in = sorted(max(0.0, mean - seconds) for seconds in elapsed)
    n_waiting = max(0, n_left - len(elapsed))
    n_per_worker, n_extra = divmod(n_waiting, len(free_in))
    ends = [wait + n_per_worker * mean for wait in free_in]
    for worker in range(n_extra):  # the workers that are free first take one more trial
        ends[worker] += mean
    return max(ends)
