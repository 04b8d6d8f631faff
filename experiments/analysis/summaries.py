"""Runs in brief."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from experiments.store.records import Record


def summary(record: Record) -> dict[str, Any]:
    started, sweep = record.started and record.started.isoformat(), record.sweep and record.sweep.id
    plain = {
        name: getattr(record, name)
        for name in ("status", "seconds", "result", "comment", "config", "scores", "tags")
    }
    return {"id": record.id, "experiment": record.name, "started": started, "sweep": sweep, **plain}


def local_time(record: Record) -> str:
    return record.started.astimezone().isoformat(" ", "minutes")[:16] if record.started else "-"


def varying_keys(records: Sequence[Record], across_experiments: bool = False) -> list[str]:
    """The config keys that take more than one value among the runs of an experiment.

    With `across_experiments`, those that are not the same in all runs.
    """
    first: dict[str | None, dict[str, Any]] = {}
    varying: set[str] = set()
    for record in records:
        config = record.settings
        other = first.setdefault(None if across_experiments else record.name, config)
        varying.update(key for key in config.keys() & other.keys() if config[key] != other[key])
        varying.update(
            key for key in config.keys() ^ other.keys() if across_experiments or "." in key
        )
    return [
        key
        for key in dict.fromkeys(key for record in records for key in record.settings)
        if key in varying
    ]


def fold_scores(series: Mapping[str, dict[Any, float]]) -> dict[str, dict[Any, float]]:
    return {
        name.removeprefix("fold."): points
        for name, points in series.items()
        if name.startswith("fold.")
    }


def grouped(items: Iterable[Any], key: Callable[[Any], str]) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
