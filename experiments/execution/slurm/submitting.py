"""Putting trials into SLURM's queue, and taking them out.

No trial is lost or submitted twice, no matter when this process is killed. A "ticket" ties a run to
its task in a job array. An array is "claimed" once the id of its SLURM job is noted in the store.
"""

import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from experiments.execution.first_record import queued_record
from experiments.execution.program import CommandJob
from experiments.execution.slurm.arrays import (
    TICKET_FILE,
    WITHDRAWN,
    Array,
    Ticket,
    arrays_in,
    arrays_locked,
    tickets_in,
)
from experiments.execution.slurm.commands import (
    SlurmError,
    cancel_array,
    cancel_tasks,
    max_array_size,
    sbatch,
    squeue,
)
from experiments.execution.slurm.options import SlurmOptions
from experiments.execution.slurm.orders import Order, write_snapshot
from experiments.execution.workers import AnyJob
from experiments.store.folders import FolderStore
from experiments.store.records import RunId
from experiments.terminal.streams import warn
from mlcore.errors import InputError


def submit(
    jobs: Mapping[str, AnyJob], store: FolderStore, options: SlurmOptions, since: float
) -> Iterator[list[Ticket]]:
    """Submit the jobs as arrays, and yield each array's tickets once it is in the queue.

    `jobs` maps each trial's key to its job. `since` is when the project's files were copied.
    """
    batch_size = max_array_size()
    waiting = iter(jobs.items())
    sbatch_args = options.words
    while batch := dict(islice(waiting, batch_size)):
        with arrays_locked(store):
            array = Array.create(store)
            try:
                tickets = _reserve(batch, store, array, options, since)
                job_id = _start(array, len(batch), sbatch_args, options.max_concurrent)
                array.claim(job_id)
            finally:
                # After a successful submission the array is claimed, and this does nothing.
                is_withdrawn = _withdraw_if_unclaimed(store, array)
                if is_withdrawn:
                    # sbatch may have queued the job even though it failed. If cancelling fails too,
                    # no harm is done: the job of a withdrawn array runs nothing.
                    with suppress(SlurmError):
                        cancel_array(array.name)
        yield tickets
        if options.max_concurrent:  # the limit is per array, so the next array waits for this one
            sbatch_args = [*options.words, f"--dependency=afterany:{array.job_id}"]


def open_tickets(store: FolderStore) -> list[Ticket]:
    """The tickets of all runs that are yet to be collected. Arrays with no ticket are removed."""
    if not arrays_in(store):
        return []
    with arrays_locked(store):
        for array in arrays_in(store):
            if array.job_id in (None, WITHDRAWN):
                _finish_submitting(store, array)
        tickets = tickets_in(store)
        in_use = {ticket.array for ticket in tickets}
        for array in set(arrays_in(store)) - in_use:
            array.remove()
    return tickets


def cancel_jobs_of(store: FolderStore, run_ids: Iterable[RunId]) -> None:
    """Take any of these runs out of the queue, since they are about to be deleted."""
    tickets = [Ticket.of(store, run_id) for run_id in run_ids if isinstance(run_id, int)]
    unfinished = [ticket for ticket in tickets if ticket and ticket.is_open]
    for array in {ticket.array for ticket in unfinished}:
        if array.job_id is None or array.is_a_copy:
            continue
        indexes = [ticket.index for ticket in unfinished if ticket.array == array]
        try:
            cancel_tasks(array.name, indexes)
        except SlurmError as error:
            warn(f"SLURM job {array.job_id} may stay queued, but runs no deleted trial. {error}")
    for ticket in unfinished:
        ticket.array.close_order(ticket.index)


def _reserve(
    jobs: Mapping[str, AnyJob],
    store: FolderStore,
    array: Array,
    options: SlurmOptions,
    since: float,
) -> list[Ticket]:
    """Write a queued record and an order for each job. Returns their tickets."""
    layouts = [job.layout for job in jobs.values() if isinstance(job, CommandJob) and job.layout]
    if layouts:
        write_snapshot(array, layouts[0])  # all of a sweep's commands share their snapshot
    tickets = []
    for index, (key, job) in enumerate(jobs.items()):
        job = replace(job, meta=job.meta | {"slurm": {"time": options.time}})
        ticket_file = {TICKET_FILE: Ticket.content(array, index, key, since)}
        run_id = store.add(queued_record(job) | ticket_file)
        Order.of(run_id, job).write(array, index)
        tickets.append(Ticket(run_id, array, index, key, since))
    return tickets


def _start(array: Array, size: int, sbatch_args: list[str], max_concurrent: int | None) -> str:
    """Submit the array to SLURM, and return the id of its job."""
    module = "experiments.execution.slurm.task"
    task = [sys.executable, "-P", "-m", module, str(array.store), array.name]
    script = f"#!/bin/sh\nexec {shlex.join(task)}\n"
    throttle = f"%{max_concurrent}" if max_concurrent else ""
    escaped_folder = str(array.folder).replace("%", "%%")
    log = f"{escaped_folder}/%a.log"  # sbatch replaces %a with the task's index
    our_args = [f"--array=0-{size - 1}{throttle}", f"--job-name={array.name}", "--export=ALL"]
    our_args += [f"--output={log}", f"--error={log}", "--open-mode=truncate"]
    try:
        return sbatch([*sbatch_args, *our_args], script)
    except SlurmError as error:
        raise InputError(f"the trials could not be submitted with --slurm: {error}") from None


def _finish_submitting(store: FolderStore, array: Array) -> None:
    """Settle an array whose submitting process was killed before it noted the job's id.

    If SLURM has the job, that job gets the array. Otherwise the array is withdrawn.
    """
    with suppress(SlurmError):  # if squeue fails, withdrawing is safe: the job then runs nothing
        for entry in squeue([array.name]):
            array.claim(entry.job_id)
    _withdraw_if_unclaimed(store, array)


def _withdraw_if_unclaimed(store: FolderStore, array: Array) -> bool:
    """Remove an array and its records, unless a job has claimed it. Returns whether it is gone."""
    # WITHDRAWN takes the place of a job id. Only the first claim counts, so later jobs are refused.
    is_withdrawn = array.claim(WITHDRAWN)
    if not is_withdrawn:
        return False
    run_ids = [ticket.run_id for ticket in tickets_in(store) if ticket.array == array]
    store.discard(*run_ids)
    array.remove()
    return True
