"""Which runs belong to a sweep or a study.

A trial's record names the sweep that ran it. Other sweeps may reuse it, so each sweep that ends
lists its trials in a file.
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
    """Each sweep's runs, by its id. The latest sweep comes last.

    A reused run is a copy whose `sweep` names the sweep that reused it, not the one that ran it.
    """
    records_by_id = {record.id: record for record in records}
    trials: dict[str, list[Record]] = {}
    last_active: dict[str, float] = {}
    for record in records_by_id.values():
        if record.sweep:
            sweep_id = record.sweep.id
            trials.setdefault(sweep_id, []).append(record)
            last_active[sweep_id] = record.last_seen.timestamp() if record.last_seen else 0
    for nest, path in _list_paths(store, records_by_id):
        with suppress(OSError, ValueError, TypeError):  # a damaged list is passed over
            written = path.stat().st_mtime
            listed = _listed_trials(path, nest, records_by_id)
            # The same sweep may have been run into several nested stores.
            others = [trial for trial in trials.get(path.stem, []) if nest_of(trial.id) != nest]
            once_each = {trial.id: trial for trial in others + listed}
            trials[path.stem] = list(once_each.values())
            last_active[path.stem] = written
    oldest_first = sorted(trials, key=lambda sweep_id: last_active[sweep_id])
    return {sweep_id: trials[sweep_id] for sweep_id in oldest_first if trials[sweep_id]}


def _list_paths(store: Store, run_ids: Iterable[RunId]) -> Iterator[tuple[str, Path]]:
    """Each list of trials, after the path of the nested store that holds it."""
    if not isinstance(store, FolderStore):
        return
    top = ""  # always searched, since a sweep at the top may have reused only nested runs
    nests = {top, *by_nest(run_ids)}
    for nest in sorted(nests):
        for path in (store.path / nest).glob("_sweeps/*.json"):
            yield nest, path


def _listed_trials(path: Path, nest: str, records_by_id: Mapping[RunId, Record]) -> list[Record]:
    trials = []
    for own_id, as_listed in json.loads(path.read_bytes()):
        run_id = nested_id(nest, own_id)
        if run_id in records_by_id:
            record = copy.copy(records_by_id[run_id])
            record.sweep = read_field(SweepTrial, as_listed) or record.sweep
            trials.append(record)
    return trials
