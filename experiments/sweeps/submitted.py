"""A sweep's trials on SLURM: those that an earlier command has submitted, and the new ones.

A submitted trial has a "ticket", which is "open" while its SLURM task may still change the trial's
record. The ticket is kept, even once closed, until a sweep that includes the trial finishes. That
way, the command that prints the ranking also reports the trial, and puts the trial's output files
where the program meant to write them.
"""

import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress

from experiments.config.names import counted, listing
from experiments.execution.runner import Task, with_writers
from experiments.execution.slurm.arrays import Ticket
from experiments.execution.slurm.commands import SlurmError
from experiments.execution.slurm.endings import notes_of
from experiments.execution.slurm.following import Queue, follow
from experiments.execution.slurm.submitting import open_tickets, submit
from experiments.execution.workers import AnyJob
from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.lenient import as_texts
from experiments.store.records import DamagedRecord
from experiments.sweeps.limits import Limits
from experiments.sweeps.median_rule import is_still_pruned
from experiments.sweeps.reuse import changed_since
from experiments.sweeps.trial import Trial
from experiments.terminal.streams import tell, warn
from experiments.views.cautions import runs_label
from mlcore.errors import Failure, InputError


class SubmittedTrials:
    """Submits trials, takes over those of an earlier command, and collects their records.

    Trials are known by their keys. `since` is the time of this command's snapshot of the project.
    """

    def __init__(
        self, store: FolderStore, limits: Limits, since: float, on_given_up: Callable[[int], None]
    ) -> None:
        self.since = since  # lowered to the time of the oldest snapshot of a collected trial
        self._own_since = since  # never lowered; for the trials that this command submits
        self._store = store
        self._limits = limits
        self._on_given_up = on_given_up  # gets the id of each run that will never be collected
        self._tickets: dict[str, Ticket] = {}
        self._earlier: set[str] = set()  # the keys of the trials that an earlier command submitted
        # For each outdated earlier trial, by key: which of its data, sources and versions changed.
        self._outdated: dict[str, list[str]] = {}
        self._interrupted: list[int] = []  # run ids
        self._has_fresh_trials = False  # whether any trial runs on the project as it is now
        self._modules: dict[str, str | None] = {}  # the digest of each module of the earlier trials
        self._earlier_trials_differ_in_code = False

    def __contains__(self, key: str) -> bool:
        """Whether this trial was taken over from an earlier command."""
        return key in self._earlier

    def find(self, trials: Sequence[Trial]) -> None:
        """Take over each trial that an earlier command submitted, unless it must be run again."""
        if not trials:
            return
        if self._interrupted:  # a search would mistake interrupted trials for bad settings
            runs = runs_label(self._interrupted)
            cause = self._store.read(self._interrupted[0]).failure
            raise Failure(f"the search cannot go on without {runs}: {cause}")
        by_key = {trial.key: trial for trial in trials}
        tickets = [ticket for ticket in open_tickets(self._store) if ticket.key in by_key]
        self._update(tickets)
        usable = {ticket for ticket in tickets if self._is_usable(ticket, by_key[ticket.key])}
        usable_keys = {ticket.key for ticket in usable}
        if any(key not in usable_keys for key in by_key):
            self._has_fresh_trials = True
        if self._has_fresh_trials and self._outdated:
            self._refuse_two_versions()
        for ticket in tickets:
            trial = by_key[ticket.key]
            is_kept = ticket in usable
            if is_kept and self._has_fresh_trials:  # all trials must be of one version
                is_kept = not self._changes(ticket, trial)
            if is_kept:
                self._tickets[ticket.key] = ticket
                self._earlier.add(ticket.key)
            else:
                self._give_up(ticket)

    def run(
        self,
        trials: Mapping[str, Trial],
        jobs: Mapping[str, AnyJob],
        tick: Callable[[list[Task]], None],
    ) -> Generator[tuple[str, FolderRecord | int], None, None]:
        """As each job ends, yield its key and its record (just the id, if the run was deleted)."""
        if not jobs:
            return

        def show(running: list[Ticket]) -> None:
            tasks = [self._as_task(ticket, jobs) for ticket in running]
            tick([task for task in tasks if task])

        try:
            uncollected = dict(jobs)
            while uncollected:
                unsubmitted = {
                    key: job for key, job in uncollected.items() if key not in self._tickets
                }
                self._submit(unsubmitted)
                tickets = [self._tickets[key] for key in uncollected]
                for ticket in follow(tickets, self._store, show):
                    trial = trials[ticket.key]
                    if self._was_pruned_by_an_old_rule(ticket, trial):
                        self._give_up(ticket)
                        self._has_fresh_trials = True
                    else:
                        del uncollected[ticket.key]
                        yield ticket.key, self._collect(ticket, trial)
        finally:
            waiting = [ticket for ticket in self._tickets.values() if ticket.is_open]
            if waiting:
                advice = f"Type the same command to collect them, or: scancel {_job_ids(waiting)}"
                tell(f"SLURM goes on with {counted(len(waiting), 'trial')}. {advice}")
        if self._outdated and (self._has_fresh_trials or self._earlier_trials_differ_in_code):
            self._refuse_two_versions()

    def is_outdated(self, key: str) -> bool:
        return key in self._outdated

    def finish(self) -> None:
        """Mark the trials as collected."""
        if self._outdated:
            warn(
                f"the trials' {self._what_changed} changed after they were submitted. These are "
                "the results as submitted. To run the trials anew, type the same command again"
            )
        self._release()

    def _update(self, tickets: list[Ticket]) -> None:
        """Find out which tickets have left the queue. If any have not, --slurm must be given."""
        with suppress(SlurmError):  # if SLURM cannot be asked, assume they are still queued
            Queue(self._store).update(tickets)
        waiting = [ticket for ticket in tickets if ticket.is_open]
        if not waiting:
            return
        ids = _job_ids(waiting)
        if self._limits.slurm is None:
            raise InputError(
                f"SLURM has {len(waiting):,} of these trials already. Add --slurm to wait for "
                f"them, or cancel them first: scancel {ids}"
            )
        tell(f"Waiting for {counted(len(waiting), 'trial')}, submitted earlier as SLURM job {ids}.")

    def _is_usable(self, ticket: Ticket, trial: Trial) -> bool:
        """Whether the ticket's run is still to come, or has ended with no need to be run again."""
        if ticket.is_open:
            return True
        try:
            record = self._store.read(ticket.run_id)
        except DamagedRecord:
            return False
        if record.run["status"] in ("QUEUED", "RUNNING", "INTERRUPTED") or record.damaged_files():
            return False
        if record.is_pruned:
            return is_still_pruned(record, trial.pruning)
        if record.failure:
            return not self._limits.allow_another_try(record)
        return True

    def _was_pruned_by_an_old_rule(self, ticket: Ticket, trial: Trial) -> bool:
        """Whether an earlier command's trial was pruned, but would not be by the present rule.

        A job in the queue keeps the rule that it was submitted with.
        """
        if ticket.key not in self._earlier or not ticket.run_folder.is_dir():
            return False
        record = self._store.read(ticket.run_id)
        return record.is_pruned and not is_still_pruned(record, trial.pruning)

    def _give_up(self, ticket: Ticket) -> None:
        """Remove the ticket. Its run stays as an ordinary run, and its trial is submitted anew."""
        ticket.remove()
        self._on_given_up(ticket.run_id)
        if self._tickets.get(ticket.key) == ticket:
            del self._tickets[ticket.key]
            self._earlier.discard(ticket.key)

    def _changes(self, ticket: Ticket, trial: Trial) -> list[str]:
        """What has changed since the ticket's run; empty if that run has not ended."""
        return [] if ticket.is_open else changed_since(self._store.read(ticket.run_id), trial)

    def _submit(self, jobs: Mapping[str, AnyJob]) -> None:
        if not jobs:
            return
        assert self._limits.slurm is not None
        for tickets in submit(jobs, self._store, self._limits.slurm, self._own_since):
            self._tickets |= {ticket.key: ticket for ticket in tickets}
            tell(f"Submitted {counted(len(tickets), 'trial')} as SLURM job {_job_ids(tickets)}.")

    def _as_task(self, ticket: Ticket, jobs: Mapping[str, AnyJob]) -> Task | None:
        try:
            started = self._store.read(ticket.run_id).started
        except DamagedRecord:
            return None
        if started is None:
            return None
        seconds = time.time() - started.timestamp()
        return Task(ticket.key, jobs[ticket.key], ticket.run_id, since=time.monotonic() - seconds)

    def _collect(self, ticket: Ticket, trial: Trial) -> FolderRecord | int:
        """The ended trial's record, or just the run's id if the run has been deleted.

        Also notes whether the trial was interrupted or is outdated.
        """
        if not ticket.run_folder.is_dir():
            return ticket.run_id
        record = with_writers(self._store, self._store.read(ticket.run_id))
        self.since = min(self.since, ticket.since)
        if record.status == "INTERRUPTED":
            self._interrupted.append(ticket.run_id)
        newer_items = as_texts(notes_of(record).get("changed"))  # files and packages
        if newer_items:
            names = listing(newer_items)
            warn(f"run {record.id} used {names}, which changed after the run was submitted")
        if ticket.key in self._earlier and record.footprint:
            changed = changed_since(record, trial)
            if changed:
                self._outdated[ticket.key] = changed
            for path, md5 in record.footprint.modules.items():
                first_seen = self._modules.setdefault(path, md5)
                if md5 != first_seen:
                    self._earlier_trials_differ_in_code = True
        return record

    @property
    def _what_changed(self) -> str:
        parts = {part for changed in self._outdated.values() for part in changed}
        return " and ".join(sorted(parts))

    def _refuse_two_versions(self) -> None:
        self._release()
        raise Failure(
            f"the {self._what_changed} changed during the sweep, so its trials are not of one "
            "version.\nRepeat the command to redo the outdated trials"
        )

    def _release(self) -> None:
        for ticket in self._tickets.values():
            ticket.remove()
        open_tickets(self._store)  # called for its side effect: it removes ticketless job arrays


def _job_ids(tickets: Sequence[Ticket]) -> str:
    arrays = dict.fromkeys(ticket.array for ticket in tickets)
    return " ".join(str(array.job_id) for array in arrays)
