"""Keeping MongoDB up to date from a thread, so that no trouble there can slow or fail a run."""

import shlex
import threading
import time
from collections import defaultdict
from functools import partial
from typing import Any

from pymongo import monitoring
from pymongo.errors import ConnectionFailure, NotPrimaryError

from experiments.store.files import persistently
from experiments.store.folders import FolderStore
from experiments.store.mongo.address import Address, cause_of
from experiments.store.mongo.copier import FolderCopier
from experiments.store.mongo.series import Series
from experiments.store.records import Metrics
from experiments.terminal.streams import warn

PATIENCE_SECONDS = 4.0  # at the end, for a database that has stopped answering


class Mirror(monitoring.CommandListener):
    """Copies runs as they are requested; `finish` waits for the rest and warns once if any is missing."""

    def __init__(self, address: Address, store: FolderStore) -> None:
        self.address, self.store = address, store
        self._changed = threading.Condition()
        self._waiting: dict[int | str, None] = {}
        self._behind: set[int | str] = set()  # the runs whose copy is not known to be up to date
        self._new_points: dict[
            int | str, list[Metrics]
        ] = {}  # of the runs that are live in this process
        self._series: dict[int | str, dict[str, Series]] = {}
        self._withdrawn: dict[int | str, str] = {}
        self._finishing = False
        self._cause = "no answer in time"
        self._last_progress = 0.0
        self._thread = threading.Thread(target=self._copy_until_finished, daemon=True)

    def request(self, run_id: int | str, new_points: Metrics | None = None) -> None:
        """A live run hands over each point once, so that its metrics are never read back from the folder."""
        with self._changed:
            if new_points is not None:
                self._new_points.setdefault(run_id, []).append(new_points)
            if self._thread.ident is None:
                self._thread.start()
            self._waiting[run_id] = None
            self._behind.add(run_id)
            self._changed.notify()

    def withdraw(self, run_id: int | str, uid: str) -> None:
        """Remove the copy of a run whose folder is gone."""
        self._withdrawn[run_id] = uid
        self.request(run_id)

    def finish(self) -> None:
        with self._changed:
            self._finishing = True
            self._changed.notify()
        self._last_progress = time.monotonic()
        while (
            self._behind
            and self._thread.is_alive()
            and time.monotonic() - self._last_progress < PATIENCE_SECONDS
        ):
            self._thread.join(0.02)
        if behind := sorted(map(str, self._behind.copy() - self._withdrawn.keys())):
            command = [
                "python",
                "-m",
                "experiments",
                "push",
                *(behind if len(behind) <= 10 else []),
            ]
            command += ["-F", str(self.store)] + (
                ["-m", self.address.argument] if self.address.argument else []
            )
            warn(
                f"MongoDB at {self.address} has no complete copy ({self._cause}). The run folder is complete; "
                f"copy it later with\n  {shlex.join(command)}"
            )

    def _copy_until_finished(self) -> None:
        copier = None
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._finishing)
                if not self._waiting:
                    break
                run_id, is_last_try = next(iter(self._waiting)), self._finishing
                del self._waiting[run_id]
            try:
                copier = copier or FolderCopier(self.address, listener=self)
                persistently(partial(self._copy, copier, run_id), NotPrimaryError, PATIENCE_SECONDS)
            except Exception as error:  # whatever it is, the folder has the run
                self._cause = cause_of(error)
                if is_last_try and isinstance(error, ConnectionFailure):
                    break
                continue
            with self._changed:
                if run_id not in self._waiting:
                    self._behind.discard(run_id)
        if copier:
            copier.close()

    def _copy(self, copier: FolderCopier, run_id: int | str) -> None:
        if run_id in self._withdrawn:
            for copy in copier.runs.find({"meta.uid": self._withdrawn[run_id]}, {"_id": 1}):
                copier.remove(copy["_id"])
            return
        record = self.store.read(
            run_id
        )  # first: if it has ended, all its points have been handed over
        if run_id not in self._new_points:
            copier.copy(record)
            return
        metrics = self._series.setdefault(run_id, defaultdict(Series))
        while self._new_points[run_id]:
            for name, points in self._new_points[run_id].pop(0).items():
                metrics[str(name)].add(points)
            self._last_progress = time.monotonic()
        copier.copy(record, metrics)

    def succeeded(self, event: Any) -> None:
        self._last_progress = time.monotonic()

    started = failed = lambda self, event: None  # type: ignore[assignment]
