"""Runs in brief, and lists of them."""

from collections.abc import Sequence
from typing import Any

from experiments.analysis.grouping import distinct, score_names_of, varying_keys
from experiments.store.filters import FIELDS, NOTES
from experiments.store.records import Record
from experiments.store.score import Score, by_likely_interest
from experiments.views.spreadsheet import to_csv
from experiments.views.text import format_score, format_value, table

MOST_SCORES = 4  # beside the result; more would not fit a terminal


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


def runs_as_json(records: Sequence[Record], sorted_by: str | None) -> list[dict[str, Any]]:
    rows = [run_as_json(record) for record in records]
    if sorted_by is None or not _names_a_score(sorted_by, records):
        return rows
    for row, record in zip(rows, records, strict=True):
        if record.has_score(Score(sorted_by)):
            value = _score_named(sorted_by, record, sorted_by=sorted_by)
            row["scores"] = row["scores"] | {sorted_by: value}
    return rows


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
    notes = [note for note in NOTES if _any_run_has(note, records)]  # "tags" and "comment"
    rows: list[list[Any]] = [[*FIELDS, *score_names, *keys, *notes]]
    for record in records:
        seconds = "-" if record.seconds is None else f"{record.seconds:.1f}"
        row = [record.id, record.name, record.status, local_time(record), seconds]
        row.append(format_score(record.result))
        row += [format_score(_score_named(name, record, sorted_by)) for name in score_names]
        row += [record.settings.get(key, "") for key in keys]
        row += [getattr(record, note) or "" for note in notes]
        rows.append(row)
    return table(rows)


def runs_as_csv(records: Sequence[Record], sorted_by: str | None) -> str:
    """A row for each run, with the config keys that vary and every score."""
    keys = varying_keys(records)
    score_names = _with_score_to_sort_by(score_names_of(records), sorted_by, records)
    rows: list[list[Any]] = [[*FIELDS, *keys, *score_names, "comment"]]
    for record in records:
        fields = run_as_json(record)
        row = [fields[name] for name in FIELDS]
        row += [_with_every_digit(record.settings.get(key, "")) for key in keys]
        row += [_score_named(name, record, sorted_by) for name in score_names]
        row.append(record.comment)
        rows.append(row)
    return to_csv(rows)


def _any_run_has(note: str, records: Sequence[Record]) -> bool:
    return any(getattr(record, note) for record in records)


def _scores_to_show(records: Sequence[Record], sorted_by: str | None) -> list[str]:
    """The names of the score columns: at most MOST_SCORES, and then any score to sort by.

    They come from the runs that have no single number as a result, and from scripts' curves.
    """
    # A user's script, unlike a built-in experiment, records no name for its result.
    script_runs = [record for record in records if not record.names_its_result]
    runs_without_result = [record for record in records if record.result is None]
    returned = [name for record in runs_without_result for name in record.returned_names]
    curve_names = [name for record in script_runs for name in record.curve_ends]
    other_names = distinct([*score_names_of(runs_without_result), *curve_names])
    others = by_likely_interest(other_names)
    names = distinct([*returned, *others])[:MOST_SCORES]
    return _with_score_to_sort_by(names, sorted_by, records)


def _with_score_to_sort_by(
    names: Sequence[str], sorted_by: str | None, records: Sequence[Record]
) -> list[str]:
    if sorted_by is not None and _names_a_score(sorted_by, records):
        return distinct([*names, sorted_by])
    return distinct(names)


def _names_a_score(name: str, records: Sequence[Record]) -> bool:
    """Whether `name` is a score of some run, and is not also a field or a config key."""
    if name in FIELDS:
        return False
    is_a_config_key = any(name in record.settings for record in records)
    if is_a_config_key:
        return False
    return any(record.has_score(Score(name)) for record in records)


def _score_named(name: str, record: Record, sorted_by: str | None) -> float | None:
    """The run's score of that name.

    A score that is not in `record.scores` may have to be read from a curve, which is slow.
    So such a score is looked up only if the runs are sorted by it.
    """
    if name in record.scores:
        return record.scores[name]
    if name == sorted_by:
        return record.score(Score(name))
    return None


def _with_every_digit(value: Any) -> float | str:
    """The value for a CSV cell. A float stays as it is, since `format_value` would round it."""
    return value if isinstance(value, float) else format_value(value)
