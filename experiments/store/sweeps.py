"""Which runs belong to a sweep or a study.

A trial's record names only the sweep that ran it, though later sweeps may reuse the trial. So when
a sweep ends, it lists all its trials in `_sweeps/ID.json`.

A store may hold other stores in its subfolders. A "nest" is the path of one, such as `qmix/3m/`.
"""

import copy
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from experiments.store.fields import SweepTrial, read_field
from experiments.store.files import write_json
from experiments.store.folders import FolderStore
from experiments.store.ids import by_nest, nest_of, nested_id
from experiments.store.records import Record, RunId, Store


def list_path(store: FolderStore, sweep_id: str) -> Path:
    return store.path / "_sweeps" / f"{sweep_id}.json"


def write_list(store: FolderStore, sweep_id: str, trials: Mapping[RunId, SweepTrial]) -> None:
    entries = []
    for run_id, trial in trials.items():
        without_basis = replace(trial, basis=None)
        entries.append([run_id, vars(without_basis)])
    write_json(list_path(store, sweep_id), entries, keeps_infinity=True)


def sweeps_among(store: Store, records: Iterable[Record]) -> dict[str, list[Record]]:
    """Each sweep's runs, by the sweep's id. The latest sweep comes last.

    A run that a later sweep reused is returned under that sweep too, as a copy of the record whose
    `sweep` names the later sweep.
    """
    records_by_id = {record.id: record for record in records}
    trials: dict[str, list[Record]] = {}
    last_active: dict[str, float] = {}
    for record in records_by_id.values():
        if record.sweep:
            sweep_id = record.sweep.id
            trials.setdefault(sweep_id, []).append(record)
            last_active[sweep_id] = record.last_seen.timestamp() if record.last_seen else 0
    for nest, path in _find_trial_lists(store, records_by_id):
        with suppress(OSError, ValueError, TypeError):  # a damaged list is passed over
            sweep_id = path.stem
            written_at = path.stat().st_mtime
            listed = _listed_trials(path, nest, records_by_id)
            # The list is complete only for its own nest, so keep the sweep's trials in other nests.
            known = trials.get(sweep_id, [])
            in_other_nests = [trial for trial in known if nest_of(trial.id) != nest]
            once_each = {trial.id: trial for trial in in_other_nests + listed}
            trials[sweep_id] = list(once_each.values())
            last_active[sweep_id] = written_at
    oldest_first = sorted(trials, key=lambda sweep_id: last_active[sweep_id])
    return {sweep_id: trials[sweep_id] for sweep_id in oldest_first if trials[sweep_id]}


def _find_trial_lists(store: Store, run_ids: Iterable[RunId]) -> Iterator[tuple[str, Path]]:
    """Yields each file that lists a sweep's trials, as (its store's nest, its path)."""
    if not isinstance(store, FolderStore):
        return
    top = ""  # always searched, since a sweep at the top may have reused only nested runs
    nests = {top, *by_nest(run_ids)}
    for nest in sorted(nests):
        for path in (store.path / nest).glob("_sweeps/*.json"):
            yield nest, path


def _listed_trials(path: Path, nest: str, records_by_id: Mapping[RunId, Record]) -> list[Record]:
    trials = []
    for own_id, trial_fields in json.loads(path.read_bytes()):
        run_id = nested_id(nest, own_id)
        if run_id in records_by_id:
            record = copy.copy(records_by_id[run_id])
            listed_trial = read_field(SweepTrial, trial_fields)
            if listed_trial:
                record.sweep = listed_trial
            trials.append(record)
    return trials
