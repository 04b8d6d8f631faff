"""Runs in brief."""

from collections.abc import Mapping, Sequence
from typing import Any

from experiments.tracking.records import Record


def summary(record: Record) -> dict[str, Any]:
    return {
        "id": record.id,
        "experiment": record.name,
        "status": record.status,
        "started": record.started.isoformat() if record.started else None,
        "seconds": record.seconds,
        "result": record.result,
        "sweep": record.sweep.get("id"),
        "comment": record.meta.get("comment"),
        "config": record.config,
        "scores": record.scores,
    }


def local_time(record: Record) -> str:
    return record.started.astimezone().isoformat(" ", "minutes")[:16] if record.started else "-"


def varying_keys(records: Sequence[Record], absence_counts: bool = False) -> list[str]:
    """The config keys that take more than one value among the runs that have them."""
    first: dict[str, Any] = {}
    varying = set()
    for record in records:
        for key, value in record.config.items():
            if first.setdefault(key, value) != value:
                varying.add(key)
    if absence_counts:
        varying |= {key for key in first if any(key not in record.config for record in records)}
    return [key for key in first if key in varying]


def fold_scores(series: Mapping[str, dict[Any, float]]) -> dict[str, dict[Any, float]]:
    return {name.removeprefix("fold."): points for name, points in series.items() if name.startswith("fold.")}
