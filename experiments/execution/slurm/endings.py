"""Why SLURM ended a task, as the status and the cause of its record."""

import re
from contextlib import suppress

from experiments.execution.first_record import end_record
from experiments.execution.slurm.arrays import Ticket
from experiments.execution.stopping import Stop
from experiments.store.folders import FolderStore
from experiments.store.lenient import as_mapping
from experiments.store.records import Record

# SLURM logs this line before it signals a task. The log remains after the task leaves the queue.
# An example: *** JOB 7 ON node1 CANCELLED AT 2025-01-31T12:00:00 DUE TO TIME LIMIT ***
_CANCEL_LINE = re.compile(r"\*\*\* JOB \d+ ON \S+ CANCELLED AT \S+ (?:DUE TO (?P<reason>[A-Z ]+))?")
_STATES_BY_REASON = {
    "": "CANCELLED",
    "SIGNAL": "CANCELLED",
    "TIME LIMIT": "TIMEOUT",
    "PREEMPTION": "PREEMPTED",
    "NODE FAILURE": "NODE_FAIL",
    "JOB REQUEUE": "REQUEUED",
}
_WHAT_HAPPENED = {
    "CANCELLED": "was cancelled",
    "PREEMPTED": "was pre-empted",
    "NODE_FAIL": "lost its node",
    "BOOT_FAIL": "got a node that did not start",
    "DEADLINE": "missed its deadline",
    "REQUEUED": "was requeued, but did not run again",
}
RERUN_ADVICE = "repeat the command to run it again"


def notes_of(record: Record) -> dict[str, object]:
    """A record's `meta.slurm`."""
    return as_mapping(record.meta.get("slurm"))


def state_in_log(ticket: Ticket) -> str | None:
    """How SLURM ended the task, as one of squeue's state names. None if the log does not say."""
    match = _CANCEL_LINE.search(_log_of(ticket))
    if not match:
        return None
    reason = match["reason"] or ""
    return _STATES_BY_REASON.get(reason.strip())


def record_ending(store: FolderStore, ticket: Ticket, state: str | None) -> None:
    """Close the record of a task that SLURM has ended. `state` is None if it is not known."""
    record = store.read(ticket.run_id)
    notes = notes_of(record) | {"job": ticket.task_id, "state": state}
    store.update_meta(record.id, slurm=notes)
    has_started = record.run["status"] != "QUEUED"
    stop = _stop_for(ticket, state, has_started)
    end_record(store, ticket.run_id, stop)


def _stop_for(ticket: Ticket, state: str | None, has_started: bool) -> Stop:
    job = f"SLURM job {ticket.task_id}"
    if state == "TIMEOUT":
        advice = "to run it again, set a longer time in --slurm"
        return Stop("TIMEOUT", f"{job} ran out of time; {advice}")
    if state == "OUT_OF_MEMORY":
        return Stop("FAILED", f"{job} ran out of memory")
    log_lines = _log_of(ticket).strip().splitlines()
    if state in _WHAT_HAPPENED:
        what = _WHAT_HAPPENED[state]
    elif log_lines:
        what = f"ended for a reason outside the trial, and its log ends with: {log_lines[-1]}"
    elif has_started:
        what = "ended with an empty log, as when its node fails"
    elif state == "FAILED":
        what = "could not start, as when its node cannot reach the store"
    else:
        what = "left the queue before it started, as when it is cancelled"
    return Stop("INTERRUPTED", f"{job} {what}; {RERUN_ADVICE}")


def _log_of(ticket: Ticket) -> str:
    with suppress(OSError):
        return ticket.array.log(ticket.index).read_text(errors="replace")
    return ""
