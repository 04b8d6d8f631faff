"""Running trials: only those that the store lacks, each recorded once."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from experiments.analysis.account import NEW, Account, WhyRun
from experiments.analysis.ranking import Outcome
from experiments.execution.job import Job
from experiments.execution.runner import run_jobs
from experiments.execution.workers import Workers
from experiments.store.fields import SweepTrial
from experiments.store.folders import FolderStore
from experiments.store.records import DamagedRecord, Record, RunId, digest_in
from experiments.store.script_files import digest_of
from experiments.store.sweeps import list_path, write_list
from experiments.sweeps.trial import Trial, digest
from experiments.terminal.progress import ProgressBar
from mlcore.errors import InputError


@dataclass
class Driver:
    """Trials are known by their keys, which stand for all that their results depend on."""

    sweep: SweepTrial  # what its trials have in common
    size: int
    store: FolderStore
    workers: Workers
    on_run: Callable[[RunId], None]
    retries_failed: bool = False

    def __post_init__(self) -> None:
        self._asked_for: dict[str, Outcome] = {}  # in the order asked for
        self._known: dict[str, Outcome] = {}  # in the store, from this sweep or any other
        self._why_run = Counter[WhyRun]()
        self._latest_bases: dict[str, dict[str, str]] = {}  # by the digest of their config
        self._n_done = 0

    @property
    def account(self) -> Account:
        return Account(list(self._asked_for.values()), self._why_run)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Call `run` inside this. If that ends well, the sweep's list of trials is written."""
        kind = "study" if self.sweep.is_study else "sweep"
        self.store.create()
        path = list_path(self.store, self.sweep.id)
        path.parent.mkdir(exist_ok=True)
        lock = FileLock(path.with_suffix(".lock"), timeout=0)
        self._bar = ProgressBar(f"{kind.capitalize()} {self.sweep.id}", self.size)
        try:
            with lock, self._bar:
                path.unlink(missing_ok=True)
                self._read_store()
                yield
                self._write_list()
        except Timeout:
            raise InputError(f"{kind} {self.sweep.id} is already running in {self.store}") from None

    def run(self, trials: Sequence[Trial]) -> list[Outcome]:
        """Each trial's outcome, from the store or from running it now."""
        missing = {trial.key: trial for trial in trials if self._is_missing(trial.key)}
        self._why_run.update(self._reason_to_run(trial) for trial in missing.values())
        all_keys = self._asked_for.keys() | {trial.key for trial in trials}
        self._n_done = len(all_keys) - len(missing)

        jobs = ((key, self._job(trial)) for key, trial in missing.items())
        for key, record in run_jobs(jobs, self.store, self.workers, self._show_progress):
            self._known[key] = Outcome.of(record, self.sweep.score)
            self.on_run(record.id)
            self._n_done += 1

        outcomes = []
        for trial in trials:
            # A reused trial may have been swept over other keys.
            outcome = replace(self._known[trial.key], parameters=trial.parameters)
            self._asked_for.setdefault(trial.key, outcome)
            outcomes.append(outcome)
        return outcomes

    def _show_progress(self) -> None:
        self._bar(min(self._n_done, self.size))

    def _is_missing(self, key: str) -> bool:
        if key not in self._known:
            return True
        is_retried_already = key in self._asked_for
        return self.retries_failed and self._known[key].has_failed and not is_retried_already

    def _reason_to_run(self, trial: Trial) -> WhyRun:
        if trial.key in self._known:
            return WhyRun(had_failed=True)
        earlier = self._latest_bases.get(trial.basis["config"])
        if earlier is None:
            return NEW
        changed = [part for part in trial.basis if earlier.get(part) != trial.basis[part]]
        if not changed:  # so it was one of its resources
            changed = ["data"]
        return WhyRun(changed=tuple(changed))

    def _as_trial(self, key: str, parameters: dict[str, Any]) -> SweepTrial:
        return replace(self.sweep, trial=key, parameters=parameters)

    def _job(self, trial: Trial) -> Job:
        in_sweep = replace(self._as_trial(trial.key, trial.parameters), basis=trial.basis)
        return Job(
            trial.experiment,
            trial.config,
            meta={"sweep": vars(in_sweep)},
            named_configs=trial.named_configs,
            needs=trial.needs,
        )

    def _write_list(self) -> None:
        trials = {}
        for key, outcome in self._asked_for.items():
            trials[outcome.run_id] = self._as_trial(key, outcome.parameters)
        write_list(self.store, self.sweep.id, trials)

    def _read_store(self) -> None:
        digest_once = cache(digest_of)
        for run_id in self.store.ids():
            try:
                record = self.store.read(run_id)
            except DamagedRecord:
                continue
            basis = record.sweep.basis if record.sweep else None
            if not basis:
                continue
            self._latest_bases[str(basis.get("config"))] = basis
            if _has_same_resources(record, digest_once):
                self._known[digest(basis)] = Outcome.of(record, self.sweep.score)


def _has_same_resources(record: Record, digest_now: Callable[[Path], str]) -> bool:
    """Only a run knows the files that it opens as resources, so its basis cannot cover them."""
    for path, stored_as in record.resources:
        is_here = os.path.isfile(path)  # if not, it was a worker's own
        if is_here and digest_now(Path(path)) != digest_in(stored_as):
            return False
    return True
