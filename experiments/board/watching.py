"""Copying run folders to MongoDB as they appear and change, newest first.

A "look" is one scan of the store for new, changed and deleted runs. A "stray" is a copy whose
folder was deleted or renumbered while no board was running.
"""

import heapq
import math
import time
from collections.abc import Iterator

from pymongo.errors import ConnectionFailure

from experiments.board.strays import Strays
from experiments.store.digests import Stamp, stamp_of
from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.ids import RunId
from experiments.store.mongo.address import cause_of
from experiments.store.mongo.copier import COPY_ERRORS, SPARE_IDS_ABOVE, FolderCopier
from experiments.terminal.streams import warn

LEAST_SECONDS_BETWEEN_LOOKS = 1.0
# The share of a core that looks may use. A large store is therefore looked at less often.
SHARE_FOR_LOOKING = 0.03
# After each look, up to this many changed runs are copied, however long that takes. Under a time
# limit, one slow run could use up the time after every look, and the others would never be copied.
# If more runs have changed, as when the whole store is tagged, the rest wait in the backlog.
MAX_URGENT_RUNS = 100


class Watcher:
    """Keeps a database's copies in step with a store's run folders."""

    def __init__(self, store: FolderStore, copier: FolderCopier) -> None:
        self.store = store
        self.copier = copier
        self.seconds_between_looks = LEAST_SECONDS_BETWEEN_LOOKS
        # A stamp of each run's run.json, which changes whenever a heartbeat rewrites that file.
        self._stamps: dict[RunId, Stamp] = {}
        # The runs that wait to be copied, as an ordered set. The run added last is copied next.
        self._backlog: dict[RunId, None] = {}
        self._deleted_ids: set[RunId] = set()  # deleted runs whose copies are yet to be removed
        self._spare_ids: dict[RunId, int] = {}  # database ids for runs whose own id is not a number
        # The runs that have not changed since the board started. They may already have a copy.
        self._unchanged_ids: set[RunId] = set()
        self._is_reachable = True
        self._look()
        self._unchanged_ids.update(self._stamps)
        self._strays = Strays(store, copier)

    @property
    def n_waiting(self) -> int:
        return len(self._backlog)

    def push_changes(self, backlog_seconds: float = math.inf) -> None:
        """Copy the runs that have changed since the last call, and then the backlog for a while.

        A failure to copy gives a warning, and raises no error.
        """
        n_changed = self._look()
        try:
            self._remove_deleted()
            for _ in range(min(n_changed, MAX_URGENT_RUNS)):
                self._push_next()
        except ConnectionFailure as error:
            self._note_outage(error)
            return
        self.push_backlog(backlog_seconds)

    def push_backlog(self, seconds: float) -> None:
        """Copy the waiting runs, newest first, until the time is up."""
        deadline = time.monotonic() + seconds
        try:
            while self._backlog and time.monotonic() < deadline:
                self._push_next()
            if not self._backlog:
                self._remove_strays()
        except ConnectionFailure as error:
            self._note_outage(error)

    def _look(self) -> int:
        """Queue the new and changed runs to be copied next. Returns how many there are."""
        start = time.thread_time()
        ids = self.store.ids()
        changed = {}
        for run_id in ids:
            stamp = self._stamp_of(run_id)  # None while the run is just starting
            if stamp and stamp != self._stamps.get(run_id):
                changed[run_id] = stamp
        vanished_ids = self._stamps.keys() - set(ids)
        for run_id in vanished_ids:
            del self._stamps[run_id]
            self._backlog.pop(run_id, None)
            self._deleted_ids.add(run_id)
        cpu_seconds = time.thread_time() - start
        affordable_seconds = cpu_seconds / SHARE_FOR_LOOKING
        self.seconds_between_looks = max(LEAST_SECONDS_BETWEEN_LOOKS, affordable_seconds)

        self._stamps |= changed
        self._unchanged_ids.difference_update(changed)
        for run_id in _oldest_first(changed):
            self._queue_as_next(run_id)
            self._reserve_spare_id(run_id)
        return len(changed)

    def _stamp_of(self, run_id: RunId) -> Stamp | None:
        return stamp_of(f"{self.store}/{run_id}/run.json")  # as text, which is quicker than a Path

    def _queue_as_next(self, run_id: RunId) -> None:
        self._backlog.pop(run_id, None)
        self._backlog[run_id] = None

    def _reserve_spare_id(self, run_id: RunId) -> None:
        """Reserve a database id for a run whose own id is not a number.

        A newer run gets a higher id, since Omniboard sorts by id.
        """
        if self.copier.is_private and isinstance(run_id, str):
            next_id = SPARE_IDS_ABOVE + len(self._spare_ids) + 1
            self._spare_ids.setdefault(run_id, next_id)

    def _remove_strays(self) -> None:
        ids_left_without_copy = self._strays.remove()
        for run_id in ids_left_without_copy:
            self._queue_as_next(run_id)

    def _remove_deleted(self) -> None:
        if self.copier.is_private and self._deleted_ids:
            self.copier.remove_matching({"meta.folder_id": {"$in": list(self._deleted_ids)}})
        self._deleted_ids.clear()

    def _note_outage(self, error: ConnectionFailure) -> None:
        """Warn once for each outage."""
        if self._is_reachable:
            warn(f"MongoDB does not answer ({cause_of(error)}); runs will be copied when it does")
        self._is_reachable = False

    def _push_next(self) -> None:
        """Copy the next run of the backlog. After a ConnectionFailure, the run is still next."""
        run_id, _ = self._backlog.popitem()
        try:
            self._push(self.store.read(run_id))
        except ConnectionFailure:
            self._queue_as_next(run_id)
            raise
        except COPY_ERRORS as error:
            is_deleted = self._stamp_of(run_id) is None
            if not is_deleted:
                warn(f"run {run_id} was not copied: {cause_of(error)}")

    def _push(self, record: FolderRecord) -> None:
        self._strays.note_folder(record)
        if self._strays.conflicts_with(record):
            self._remove_strays()
            self._backlog.pop(record.id, None)  # removing the strays may have queued this run again
        is_copied = record.id in self._unchanged_ids and self.copier.has_finished_copy(record)
        if not is_copied:
            copy_id = self.copier.copy(record, wanted_id=self._spare_ids.get(record.id))
            self._strays.restore_edits(record, copy_id)
        self._is_reachable = True


def _oldest_first(stamps: dict[RunId, Stamp]) -> Iterator[RunId]:
    """The runs, oldest first. Numbered runs are ordered by number, the others by last change."""

    def last_change(run_id: RunId) -> int:
        return stamps[run_id].modified_ns

    numbered: list[RunId] = [run_id for run_id in stamps if isinstance(run_id, int)]
    others: list[RunId] = [run_id for run_id in stamps if isinstance(run_id, str)]
    numbered.sort()
    others.sort(key=last_change)
    return heapq.merge(numbered, others, key=last_change)
