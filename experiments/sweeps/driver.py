"""Running trials: only those that the store lacks, each recorded once."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from experiments.analysis.ranking import Outcome
from experiments.execution.job import Job
from experiments.execution.runner import run_jobs
from experiments.execution.workers import Workers
from experiments.store.fields import SweepTrial
from experiments.store.folders import FolderStore
from experiments.store.records import DamagedRecord, Record
from experiments.store.script_files import digest_of
from experiments.store.sweeps import list_path, write_list
from experiments.sweeps.trial import Trial, digest
from experiments.terminal.progress import ProgressBar
from mlcore.errors import InputError


@dataclass
class Driver:
    sweep: SweepTrial  # what its trials have in common
    size: int
    store: FolderStore
    workers: Workers
    on_run: Callable[[int | str], None]
    retries: bool = False

    def __post_init__(self) -> None:
        self.outcomes: dict[str, Outcome] = {}  # in the order asked for
        self.reasons = Counter[str]()  # why trials were run now
        self._known: dict[str, Outcome] = {}
        self._earlier: dict[str, dict[str, str]] = {}  # the latest basis of each config

    @property
    def account(self) -> str:
        n_run, n_failed = (
            self.reasons.total(),
            sum(bool(outcome.error) for outcome in self.outcomes.values()),
        )
        why = ", ".join(f"{count:,} {reason}" for reason, count in self.reasons.items())
        run_now = f"{n_run:,} run now" + (
            f" ({why})" if self.reasons.keys() - {"new"} or 0 < n_run < len(self.outcomes) else ""
        )
        return f"{len(self.outcomes):,} trials, {run_now}, {len(self.outcomes) - n_run:,} reused, {n_failed:,} failed"

    @contextmanager
    def running(self) -> Iterator[None]:
        self.store.create()
        kind, path = (
            "Study" if self.sweep.is_study else "Sweep",
            list_path(self.store, self.sweep.id),
        )
        path.parent.mkdir(exist_ok=True)
        try:
            with (
                FileLock(path.with_suffix(".lock"), timeout=0),
                ProgressBar(f"{kind} {self.sweep.id}", self.size) as bar,
            ):
                self._bar = bar
                path.unlink(missing_ok=True)
                self._read_store()
                yield
                listed = {
                    o.run_id: self._field(key, o.parameters) for key, o in self.outcomes.items()
                }
                write_list(self.store, self.sweep.id, listed)
        except Timeout:
            raise InputError(
                f"{kind.lower()} {self.sweep.id} is already running in {self.store}"
            ) from None

    def run(self, trials: Sequence[Trial]) -> list[Outcome]:
        keys = [trial.key for trial in trials]
        missing = {
            key: trial for key, trial in zip(keys, trials, strict=True) if self._is_missing(key)
        }
        self.reasons.update(self._reason(key, trial) for key, trial in missing.items())
        self._n_done = len(self.outcomes.keys() | keys) - len(missing)
        jobs = ((key, self._job(key, trial)) for key, trial in missing.items())
        for key, record in run_jobs(
            jobs, self.store, self.workers, lambda: self._bar(min(self._n_done, self.size))
        ):
            self._known[key] = Outcome.of(record, self.sweep.metric)
            self.on_run(record.id)
            self._n_done += 1
        outcomes = [
            self._known[key]._replace(parameters=t.parameters)
            for key, t in zip(keys, trials, strict=True)
        ]
        self.outcomes |= {
            key: outcome
            for key, outcome in zip(keys, outcomes, strict=True)
            if key not in self.outcomes
        }
        return outcomes

    def _is_missing(self, key: str) -> bool:
        return key not in self._known or (
            self.retries and bool(self._known[key].error) and key not in self.outcomes
        )

    def _reason(self, key: str, trial: Trial) -> str:
        if key in self._known:
            return "that had failed"
        if not (earlier := self._earlier.get(trial.basis["config"])):
            return "new"
        return f"whose {' and '.join(k for k, v in trial.basis.items() if earlier.get(k) != v) or 'data'} changed"

    def _field(self, key: str, parameters: dict[str, object]) -> SweepTrial:
        return replace(self.sweep, trial=key, parameters=parameters)

    def _job(self, key: str, trial: Trial) -> Job:
        meta = {"sweep": vars(self._field(key, trial.parameters)) | {"basis": trial.basis}}
        return Job(
            trial.experiment,
            trial.config,
            meta,
            named_configs=trial.named_configs,
            needs=trial.needs,
        )

    def _read_store(self) -> None:
        digests: dict[str, str] = {}
        for run_id in self.store.ids():
            with suppress(DamagedRecord):
                record = self.store.read(run_id)
                if record.sweep and (basis := record.sweep.basis):
                    self._earlier[str(basis.get("config"))] = basis
                    if _has_same_resources(record, digests):
                        self._known[digest(basis)] = Outcome.of(record, self.sweep.metric)


def _has_same_resources(record: Record, digests: dict[str, str]) -> bool:
    """Only a run knows the files that it opens as resources. One that is not here was a worker's own."""
    resources = [(name, stored) for name, stored in record.resources if os.path.isfile(name)]
    digests |= {name: digest_of(Path(name)) for name, _ in resources if name not in digests}
    return all(digests[name] in stored for name, stored in resources)
