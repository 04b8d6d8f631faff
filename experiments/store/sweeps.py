"""Which runs belong to a sweep or a study.

A trial's record names the sweep that ran it. Others may reuse it, so each that ends lists its trials in a file.
"""

import copy
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from experiments.store.fields import SweepTrial, read_field
from experiments.store.files import write_json
from experiments.store.folders import FolderStore
from experiments.store.records import Record, Store


def list_path(store: FolderStore, sweep_id: str) -> Path:
    return store.path / "_sweeps" / f"{sweep_id}.json"


def write_list(store: FolderStore, sweep_id: str, trials: Mapping[int | str, SweepTrial]) -> None:
    """`trials` is by run id."""
    entries = [[run_id, vars(trial) | {"basis": None}] for run_id, trial in trials.items()]
    write_json(list_path(store, sweep_id), entries, keeps_infinity=True)


def sweeps_among(store: Store, records: Iterable[Record]) -> dict[str, list[Record]]:
    """Each sweep's runs, with `sweep` as that sweep sees them. The latest sweep comes last."""
    by_id, found, times = (
        {record.id: record for record in records},
        dict[str, list[Record]](),
        dict[str, float](),
    )
    for record in by_id.values():
        if record.sweep:
            found.setdefault(record.sweep.id, []).append(record)
            times[record.sweep.id] = record.last_seen.timestamp() if record.last_seen else 0
    for path in store.path.glob("_sweeps/*.json") if isinstance(store, FolderStore) else ():
        with suppress(OSError, ValueError, TypeError):  # then the records' own word stands
            listed = [
                (by_id[run_id], trial)
                for run_id, trial in json.loads(path.read_bytes())
                if run_id in by_id
            ]
            found[path.stem], times[path.stem] = (
                [_seen_as(*entry) for entry in listed],
                path.stat().st_mtime,
            )
    return {name: found[name] for name in sorted(found, key=times.__getitem__) if found[name]}


def _seen_as(record: Record, trial: object) -> Record:
    record = copy.copy(record)
    record.sweep = read_field(SweepTrial, trial) or record.sweep
    return record
