"""Waiting for submitted trials. The client may come and go, since the tasks do not need it.

A "ticket" ties a run to its task in SLURM. It is open while the task's "order", the file that says
what to run, still exists.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from experiments.execution.slurm.arrays import Ticket
from experiments.execution.slurm.commands import QueueEntry, SlurmError, squeue
from experiments.execution.slurm.endings import record_ending, state_in_log
from experiments.store.folders import FolderStore
from experiments.store.records import DamagedRecord
from experiments.terminal.streams import warn

TICK_SECONDS = 0.5
# One SLURM controller serves the whole cluster, so the longer we wait, the less often we poll it.
FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 30.0
PAUSE_PER_SECOND_WAITED = 0.1
DISK_LAG_SECONDS = 90.0  # NFS may show a folder as it was a minute ago

_UNFINISHED = ("QUEUED", "RUNNING")


class Queue:
    """Watches SLURM's queue, and closes any record that an ended task has left unfinished."""

    def __init__(self, store: FolderStore) -> None:
        self.running: list[Ticket] = []
        self._store = store
        self._completed_at: dict[Ticket, float] = {}

    def update(self, tickets: Sequence[Ticket]) -> None:
        """Ask SLURM about these tickets: note which are running, and close those that have ended.

        Raises SlurmError if squeue fails, which says nothing about the jobs.
        """
        open_tickets = [ticket for ticket in tickets if ticket.is_open]
        names = {ticket.array.name for ticket in open_tickets}
        entries = squeue(sorted(names)) if names else []
        by_task = {(entry.name, entry.task): entry for entry in entries}
        self.running = []
        for ticket in open_tickets:
            name = ticket.array.name
            entry = by_task.get((name, str(ticket.index)))
            if entry is None:
                # Tasks that were cancelled before they started share an entry with no index.
                shared_entry = by_task.get((name, "N/A"))
                if shared_entry is None or shared_entry.has_ended:
                    self._close(ticket, shared_entry)
            elif entry.has_ended:
                self._close(ticket, entry)
            elif entry.state == "RUNNING":
                self.running.append(ticket)

    def _close(self, ticket: Ticket, entry: QueueEntry | None) -> None:
        state = entry.state if entry else None
        if not ticket.is_open:  # the task has closed it while squeue was running
            return
        if state == "COMPLETED" and self._disk_may_lag(ticket):
            return  # a completed task removes its own order, but the disk may not show that yet
        # A task that SLURM stopped can show as FAILED; its log then gives the real reason.
        if state in (None, "FAILED"):
            state = state_in_log(ticket) or state
        with suppress(DamagedRecord):  # the run has been deleted
            status = self._store.read(ticket.run_id).run["status"]
            completed_without_slurm_stopping_it = status == "COMPLETED" and not state_in_log(ticket)
            if not completed_without_slurm_stopping_it:
                record_ending(self._store, ticket, state)
        ticket.array.close_order(ticket.index)

    def _disk_may_lag(self, ticket: Ticket) -> bool:
        """Whether the task was first seen COMPLETED so recently that the disk may be behind."""
        first_seen = self._completed_at.setdefault(ticket, time.monotonic())
        return time.monotonic() < first_seen + DISK_LAG_SECONDS


def follow(
    tickets: Sequence[Ticket], store: FolderStore, tick: Callable[[list[Ticket]], None]
) -> Iterator[Ticket]:
    """Yields each ticket once its record is final. Meanwhile, `tick` gets the running tickets."""
    queue = Queue(store)
    waiting = dict.fromkeys(tickets)  # a set that keeps its order
    started = time.monotonic()
    did_last_update_work = True
    while waiting:
        try:
            queue.update(list(waiting))
            did_last_update_work = True
        except SlurmError as error:
            if did_last_update_work:  # warn only once for a series of failures
                warn(f"still waiting, but the queue could not be read: {error}")
            did_last_update_work = False
        ended = [ticket for ticket in waiting if not ticket.is_open]
        for ticket in ended:
            del waiting[ticket]
            _close_if_abandoned(store, ticket)
            yield ticket

        growth = (time.monotonic() - started) * PAUSE_PER_SECOND_WAITED
        pause = min(FIRST_PAUSE_SECONDS + growth, LONGEST_PAUSE_SECONDS)
        next_poll = time.monotonic() + pause
        while waiting and time.monotonic() < next_poll:
            tick([ticket for ticket in queue.running if ticket in waiting])
            time.sleep(TICK_SECONDS)


def _close_if_abandoned(store: FolderStore, ticket: Ticket) -> None:
    """Close a record that no task will finish, because its array's folder was removed by hand."""
    with suppress(DamagedRecord):
        if store.read(ticket.run_id).run["status"] in _UNFINISHED:
            record_ending(store, ticket, state=None)
