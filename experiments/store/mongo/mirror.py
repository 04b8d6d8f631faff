"""Keeping MongoDB up to date from a thread, so that no trouble there can slow or fail a run."""

import shlex
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from pymongo import monitoring
from pymongo.errors import ConnectionFailure, NotPrimaryError

from experiments.store.files import persistently
from experiments.store.folders import FolderStore
from experiments.store.ids import RunId
from experiments.store.mongo.address import Address, cause_of
from experiments.store.mongo.copier import FolderCopier
from experiments.store.mongo.series import Series
from experiments.store.records import Metrics
from experiments.terminal.spelling import our_program
from experiments.terminal.streams import warn

PATIENCE_SECONDS = 4.0  # how long to wait for a database that makes no progress
POLL_SECONDS = 0.02
MOST_NAMED_RUNS = 10  # if more are left uncopied, the warning advises pushing the whole store


class _Request(NamedTuple):
    run_id: RunId
    is_last_try: bool  # true once `Mirror.finish` has been called


class Mirror(monitoring.CommandListener):
    """Copies runs as they are requested.

    It is also pymongo's command listener. Each command that succeeds counts as progress, so a
    slow database is not mistaken for one that has stopped.
    """

    def __init__(self, address: Address, store: FolderStore) -> None:
        self.address = address
        self.store = store
        self._condition = threading.Condition()
        self._waiting: dict[RunId, None] = {}  # a queue that holds each run once
        self._behind: set[RunId] = set()  # the runs whose copy is not known to be up to date
        self._withdrawn_uids: dict[RunId, str] = {}
        # The next two dicts hold only the runs that are live in this process.
        self._new_points: dict[RunId, list[Metrics]] = {}
        self._series: dict[RunId, dict[str, Series]] = {}
        self._is_finishing = False
        self._cause = "no answer in time"  # why the last copy failed
        self._last_progress = 0.0
        self._thread = threading.Thread(target=self._copy_until_finished, daemon=True)

    def request(self, run_id: RunId, new_points: Metrics | None = None) -> None:
        """Have a run copied soon.

        For a run that is live in this process, always pass `new_points`: the points logged since
        the last request, even if there are none. Its metrics are built from these points, and are
        never read from its folder.
        """
        with self._condition:
            if new_points is not None:
                self._new_points.setdefault(run_id, []).append(new_points)
            has_started = self._thread.ident is not None
            if not has_started:
                self._thread.start()
            self._waiting[run_id] = None
            self._behind.add(run_id)
            self._condition.notify()

    def withdraw(self, run_id: RunId, uid: str) -> None:
        """Remove the copy of a run whose folder is gone."""
        self._withdrawn_uids[run_id] = uid
        self.request(run_id)

    def finish(self) -> None:
        """Wait for the remaining copies while they make progress. Warn once if any is missing."""
        with self._condition:
            self._is_finishing = True
            self._condition.notify()
        self._last_progress = time.monotonic()
        while self._behind and self._is_making_progress():
            self._thread.join(POLL_SECONDS)

        behind = self._behind.copy()  # the copying thread may still change it
        missing = behind - self._withdrawn_uids.keys()
        if missing:
            warn(
                f"MongoDB at {self.address} has no complete copy ({self._cause}). "
                f"The run folder is complete; copy it later with\n  {self._push_command(missing)}"
            )

    def _is_making_progress(self) -> bool:
        idle_seconds = time.monotonic() - self._last_progress
        return self._thread.is_alive() and idle_seconds < PATIENCE_SECONDS

    def _push_command(self, run_ids: set[RunId]) -> str:
        """The command line that copies these runs."""
        words = ["push"]
        if len(run_ids) <= MOST_NAMED_RUNS:
            words += sorted(str(run_id) for run_id in run_ids)
        words += ["-F", str(self.store)]
        if self.address.argument:
            words += ["-m", self.address.argument]
        return f"{our_program()} {shlex.join(words)}"

    def _copy_until_finished(self) -> None:
        copier = None
        for run_id, is_last_try in self._requests():
            try:
                if copier is None:
                    copier = FolderCopier(self.address, listener=self)
                copy = partial(self._copy, copier, run_id)
                persistently(copy, NotPrimaryError, seconds=PATIENCE_SECONDS)
            except Exception as error:  # whatever went wrong, the run is safe in its folder
                self._cause = cause_of(error)
                if is_last_try and isinstance(error, ConnectionFailure):
                    break  # the remaining runs would fail to connect too
            else:
                self._note_copied(run_id)
        if copier is not None:
            copier.close()

    def _requests(self) -> Iterator[_Request]:
        """Yields requests as they come, until `finish` is called and the queue is empty."""
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._waiting or self._is_finishing)
                if not self._waiting:
                    return
                oldest = next(iter(self._waiting))
                del self._waiting[oldest]
                request = _Request(oldest, is_last_try=self._is_finishing)
            yield request

    def _note_copied(self, run_id: RunId) -> None:
        with self._condition:
            is_requested_again = run_id in self._waiting
            if not is_requested_again:
                self._behind.discard(run_id)

    def _copy(self, copier: FolderCopier, run_id: RunId) -> None:
        if run_id in self._withdrawn_uids:
            copier.remove_matching({"meta.uid": self._withdrawn_uids[run_id]})
            return
        # Read the record before taking the new points, so that an ended run has all its points.
        record = self.store.read(run_id)
        if run_id in self._new_points:
            copier.copy(record, self._live_metrics(run_id))
        else:
            copier.copy(record)

    def _live_metrics(self, run_id: RunId) -> dict[str, Series]:
        """A live run's metrics, with all the points that it has handed over so far."""
        metrics = self._series.setdefault(run_id, defaultdict(Series))
        batches = self._new_points[run_id]
        while batches:  # the run may add more meanwhile
            batch = batches.pop(0)
            for name, points in batch.items():
                metrics[str(name)].add(points)
            self._last_progress = time.monotonic()
        return metrics

    # pymongo calls these three for each command.

    def started(self, event: Any) -> None:
        pass

    def succeeded(self, event: Any) -> None:
        self._last_progress = time.monotonic()

    def failed(self, event: Any) -> None:
        pass
