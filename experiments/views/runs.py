"""Runs in brief, and lists of them."""

from collections.abc import Sequence
from typing import Any

from experiments.analysis.grouping import distinct, score_names_of, varying_keys
from experiments.store.filters import FIELDS, NOTES
from experiments.store.records import Record
from experiments.views.spreadsheet import to_csv
from experiments.views.text import cell, format_score, table

MOST_SCORES = 4  # shown for runs that have no one result; more would not fit a terminal


def run_as_json(record: Record) -> dict[str, Any]:
    return {
        "id": record.id,
        "experiment": record.name,
        "started": record.started.isoformat() if record.started else None,
        "sweep": record.sweep.id if record.sweep else None,
        "status": record.status,
        "seconds": record.seconds,
        "result": record.result,
        "comment": record.comment,
        "config": record.config,
        "scores": record.scores,
        "tags": record.tags,
    }


def local_time(record: Record) -> str:
    """When the run started, to the minute."""
    if record.started is None:
        return "-"
    local = record.started.astimezone().replace(tzinfo=None)
    return local.isoformat(" ", timespec="minutes")


def runs_as_table(records: Sequence[Record], sorted_by: str | None) -> str:
    """A line for each run, with the config keys that vary."""
    score_names = _scores_to_show(records, sorted_by)
    keys = [key for key in varying_keys(records) if key != "tags"]
    notes = [note for note in NOTES if _any_run_has(note, records)]
    rows: list[list[Any]] = [[*FIELDS, *score_names, *keys, *notes]]
    for record in records:
        seconds = "-" if record.seconds is None else f"{record.seconds:.1f}"
        row = [record.id, record.name, record.status, local_time(record), seconds]
        row.append(format_score(record.result))
        row += [format_score(record.scores.get(name)) for name in score_names]
        row += [record.settings.get(key, "") for key in keys]
        row += [getattr(record, note) or "" for note in notes]
        rows.append(row)
    return table(rows)


def runs_as_csv(records: Sequence[Record]) -> str:
    """A row for each run, with the config keys that vary and every score."""
    keys = varying_keys(records)
    score_names = score_names_of(records)
    rows: list[list[Any]] = [[*FIELDS, *keys, *score_names, "comment"]]
    for record in records:
        fields = run_as_json(record)
        row = [fields[name] for name in FIELDS]
        row += [_with_every_digit(record.settings.get(key, "")) for key in keys]
        row += [record.scores.get(name) for name in score_names]
        row.append(record.comment)
        rows.append(row)
    return to_csv(rows)


def _any_run_has(note: str, records: Sequence[Record]) -> bool:
    return any(getattr(record, note) for record in records)


def _scores_to_show(records: Sequence[Record], sorted_by: str | None) -> list[str]:
    without_result = [record for record in records if record.result is None]
    names = score_names_of(without_result)[:MOST_SCORES]
    if sorted_by and any(sorted_by in record.scores for record in records):
        return distinct([*names, sorted_by])
    return names


def _with_every_digit(value: Any) -> float | str:
    return value if isinstance(value, float) else cell(value)
