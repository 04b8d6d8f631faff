"""Running trials: only those that the store lacks, each recorded once."""

import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from filelock import FileLock, Timeout

from experiments.analysis.account import SUBMITTED, Account, WhyRun
from experiments.analysis.ranking import Outcome, scored_alike
from experiments.execution.runner import Task, run_jobs
from experiments.execution.workers import AnyJob, Workers
from experiments.store.fields import SweepTrial
from experiments.store.filters import unknown_score
from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.records import RESULT, RunId
from experiments.store.score import Score
from experiments.store.sweeps import list_path, write_list
from experiments.sweeps.limits import Limits
from experiments.sweeps.reuse import StoredTrials
from experiments.sweeps.submitted import SubmittedTrials
from experiments.sweeps.trial import Trial
from experiments.sweeps.watch import SweepWatch
from experiments.terminal.streams import warn
from experiments.views.cautions import runs_label
from mlcore.errors import InputError

MIRROR_SECONDS = 10.0  # how often a running trial is copied to MongoDB, as by Sacred's heartbeat


@dataclass
class Driver:
    """Runs a sweep's trials, or finds them in the store, and keeps account of them.

    A trial's key is a digest of all that is known to decide its result.
    """

    sweep: SweepTrial  # what its trials have in common
    size: int  # the number of trials planned
    store: FolderStore
    workers: Workers
    on_run: Callable[[RunId], None]  # called when a run ends, and now and then while it runs
    submitted: SubmittedTrials  # the trials that are SLURM's jobs
    limits: Limits = Limits()

    def __post_init__(self) -> None:
        self._asked_for: dict[str, Outcome] = {}  # by key, for every trial given to `run`, in order
        self._why_run = Counter[WhyRun]()
        self._skipped: set[str] = set()
        self._has_seen_score = False
        self._next_mirroring = 0.0

    @property
    def account(self) -> Account:
        return Account(scored_alike(self._asked_for.values()), self._why_run, len(self._skipped))

    @contextmanager
    def running(self) -> Iterator[None]:
        """The context in which to call `run`. If all goes well, the list of trials is saved."""
        kind = "study" if self.sweep.is_study else "sweep"
        self.store.create()
        path = list_path(self.store, self.sweep.id)
        path.parent.mkdir(exist_ok=True)
        lock = FileLock(path.with_suffix(".lock"), timeout=0)
        self._watch = SweepWatch(f"{kind.capitalize()} {self.sweep.id}", self.size)
        try:
            with lock, self._watch:
                self._stored = StoredTrials(self.store, self.sweep.score, self.limits)
                yield
                self._mark_deleted_runs()
                self._write_list()
                self.submitted.finish()
        except Timeout:
            raise InputError(f"{kind} {self.sweep.id} is already running in {self.store}") from None

    def run(self, trials: Sequence[Trial]) -> list[Outcome]:
        """Each trial's outcome, from the store or from running it now."""
        found = dict(self._asked_for)
        missing: dict[str, Trial] = {}
        new_trials = [trial for trial in trials if trial.key not in found]
        self.submitted.find(new_trials)
        for trial in trials:
            if trial.key in found or trial.key in missing:
                continue
            is_submitted = trial.key in self.submitted
            outcome_or_reason = SUBMITTED if is_submitted else self._stored.look_up(trial)
            if isinstance(outcome_or_reason, WhyRun):
                self._why_run[outcome_or_reason] += 1
                missing[trial.key] = trial
            else:
                found[trial.key] = outcome_or_reason
                self._watch.add(trial.key, replace(outcome_or_reason, parameters=trial.parameters))
        self._refuse_unknown_score(found.values())
        if missing:
            # Delete the sweep's saved list of trials, which would wrongly pass for complete.
            list_path(self.store, self.sweep.id).unlink(missing_ok=True)
        found |= self._run_now(missing)

        for trial in trials:
            # A reused run may come from a sweep that varied other parameters.
            outcome = replace(found[trial.key], parameters=trial.parameters)
            self._asked_for.setdefault(trial.key, outcome)
        # If the user named no score, the account chooses one in view of all the trials so far.
        scored_by_key = dict(zip(self._asked_for, self.account.outcomes, strict=True))
        return [replace(scored_by_key[trial.key], parameters=trial.parameters) for trial in trials]

    def skip(self, trials: Iterable[Trial]) -> None:
        """Account for trials that will not be run, because their setting is pruned."""
        self._skipped |= {trial.key for trial in trials}
        self._watch.n_skipped = len(self._skipped)

    def _refuse_unknown_score(self, outcomes: Iterable[Outcome]) -> None:
        """Raise InputError if every trial that has completed so far lacks the sweep's score."""
        completed = [outcome for outcome in outcomes if not outcome.failure]
        if self._has_seen_score or not completed:
            return
        # An outcome lists `other_scores` only if it lacks the score that was asked for.
        self._has_seen_score = any(outcome.other_scores is None for outcome in completed)
        if not self._has_seen_score:
            first = completed[0]
            error = unknown_score(first.score, first.other_scores or [])
            raise InputError(f"stopped at run {first.run_id}, which is kept: {error}")

    def _run_now(self, trials: dict[str, Trial]) -> dict[str, Outcome]:
        outcomes = {}
        parameters = {key: trial.parameters for key, trial in trials.items()}

        def tick(running: list[Task]) -> None:
            self._watch.show(running, parameters)
            self._mirror_now_and_then([task.run_id for task in running if task.run_id])

        with closing(self._records(trials, tick)) as ended:
            for key, record in ended:
                if isinstance(record, int):  # only an id: the run was deleted while it waited
                    empty = Outcome(parameters={}, run_id=record, score=Score(RESULT), result=None)
                    outcomes[key] = empty.as_deleted()
                    continue
                outcomes[key] = Outcome.of(record, self.sweep.score)
                self.on_run(record.id)
                self._watch.add(key, outcomes[key], record.seconds)
                if not self.submitted.is_outdated(key):
                    trials[key].subject.note_result(record)
                self._refuse_unknown_score([outcomes[key]])
        return outcomes

    def _records(
        self, trials: dict[str, Trial], tick: Callable[[list[Task]], None]
    ) -> Generator[tuple[str, FolderRecord | int], None, None]:
        """Run the trials, and yield each one's key and record as it ends.

        For a run that was deleted, its id takes the place of the record.
        """
        on_slurm = [key for key in trials if self.limits.slurm or key in self.submitted]
        slurm_jobs = {key: self._job(trials[key]) for key in on_slurm}
        yield from self.submitted.run(trials, slurm_jobs, tick)
        local_jobs = ((key, self._job(trials[key])) for key in trials if key not in slurm_jobs)
        yield from run_jobs(local_jobs, self.store, self.workers, tick, on_interrupted=self.on_run)

    def _mirror_now_and_then(self, running_ids: list[int]) -> None:
        if running_ids and time.monotonic() >= self._next_mirroring:
            self._next_mirroring = time.monotonic() + MIRROR_SECONDS
            for run_id in running_ids:
                self.on_run(run_id)

    def _mark_deleted_runs(self) -> None:
        present = set(self.store.ids())
        deleted = [key for key, outcome in self._asked_for.items() if outcome.run_id not in present]
        if deleted:
            runs = runs_label([self._asked_for[key].run_id for key in deleted])
            warn(f"{runs}: deleted meanwhile, so not ranked. Repeat the command to fill the gap")
        for key in deleted:
            # The trial stays, with no result. Removing it would rank its setting on fewer seeds.
            self._asked_for[key] = self._asked_for[key].as_deleted()

    def _sweep_entry(self, key: str, parameters: dict[str, Any]) -> SweepTrial:
        return replace(self.sweep, trial=key, parameters=parameters)

    def _job(self, trial: Trial) -> AnyJob:
        entry = self._sweep_entry(trial.key, trial.parameters)
        entry_with_basis = replace(entry, basis=trial.basis)
        job = trial.job(meta={"sweep": vars(entry_with_basis)})
        return self.limits.applied_to(job)

    def _write_list(self) -> None:
        trials = {}
        for key, outcome in self._asked_for.items():
            trials[outcome.run_id] = self._sweep_entry(key, outcome.parameters)
        write_list(self.store, self.sweep.id, trials)
