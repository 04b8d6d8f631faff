"""Whether the store has a trial already."""

from collections import defaultdict
from contextlib import suppress

from experiments.analysis.account import NEW, WhyRun
from experiments.analysis.ranking import Outcome
from experiments.store.folders import FolderStore
from experiments.store.records import DamagedRecord, Record, RunId
from experiments.store.score import Score
from experiments.sweeps.limits import Limits
from experiments.sweeps.median_rule import is_still_pruned
from experiments.sweeps.trial import Trial, digest

_UNFINISHED = ("QUEUED", "RUNNING", "DEAD", "INTERRUPTED")


class StoredTrials:
    """The finished trials of this sweep or any other, by their keys."""

    def __init__(self, store: FolderStore, score: Score | None, limits: Limits) -> None:
        self._store = store
        self._score = score
        self._limits = limits
        self._by_key: dict[str, list[RunId]] = defaultdict(list)  # oldest first
        # A trial's basis holds digests of its config, code and so on.
        # The trial's key is the digest of the whole basis.
        self._latest_bases: dict[str, dict[str, str]] = {}  # by the digest of their config
        for run_id in store.ids():
            with suppress(DamagedRecord):
                self._add(store.read(run_id))

    def look_up(self, trial: Trial) -> Outcome | WhyRun:
        """The latest outcome for which nothing has changed, or else why the trial must be run."""
        changed_since_latest_run: list[str] = []
        was_pruned = False
        for run_id in reversed(self._by_key.get(trial.key, [])):
            try:
                record = self._store.read(run_id)
            except DamagedRecord:  # the run was deleted after `_add` saw it
                continue
            if record.status in _UNFINISHED:  # a SLURM task has changed the status since `_add`
                continue
            changed = changed_since(record, trial)
            if changed:
                if not changed_since_latest_run:
                    changed_since_latest_run = changed
            elif record.is_pruned:
                if is_still_pruned(record, trial.pruning):
                    return Outcome.of(record, self._score)
                was_pruned = True
            elif record.failure and self._limits.allow_another_try(record):
                return WhyRun(had_failed=True)
            else:
                return Outcome.of(record, self._score)
        if was_pruned:
            return WhyRun(was_pruned=True)
        if changed_since_latest_run:
            return WhyRun(changed=tuple(changed_since_latest_run))
        changed = self._changed_in_basis(trial)
        return WhyRun(changed=tuple(changed)) if changed else NEW

    def _add(self, record: Record) -> None:
        basis = record.sweep.basis if record.sweep else None
        if not basis or record.status in _UNFINISHED:
            return
        self._latest_bases[str(basis.get("config"))] = basis
        self._by_key[digest(basis)].append(record.id)

    def _changed_in_basis(self, trial: Trial) -> list[str]:
        """The parts of the basis that differ from the latest stored trial of the same config."""
        earlier = self._latest_bases.get(trial.basis["config"])
        if earlier is None:
            return []
        return [part for part in trial.basis if earlier.get(part) != trial.basis[part]]


def changed_since(record: Record, trial: Trial) -> list[str]:
    """What has changed since the stored run of this trial, such as "data"; empty if nothing."""
    if damaged_files := record.damaged_files():
        return [f"stored {name}" for name in damaged_files]
    # The trial's key leaves out the files that the run opened, so they are compared separately.
    has_opened_files = bool(record.resources or record.footprint)
    return trial.subject.changed_since(record) if has_opened_files else []
