"""Keeping metrics.json up to date, without writing it all again for each new point.

A file in Sacred's layout cannot be appended to. So once it is large, new points go to a journal
file beside it, and readers add the journal's points to those of metrics.json. All of metrics.json
is then rewritten only now and then, and at the run's end.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from experiments.store.files import as_json, write_atomically, write_from
from experiments.store.records import METRIC_FIELDS, Metrics

# Each line is [a metric's name, the number of its earlier points, its new points].
JOURNAL = "metrics.new.jsonl"
SMALL_BYTES = 2**18  # up to this size, rewriting metrics.json at every heartbeat costs little
LARGE_BYTES = 2**24  # beyond this size, a rewrite is slow, so it waits for the run's end

Pieces = list[bytes]  # JSON text in pieces, since joining them would copy it all


class MetricsWriter:
    """Writes a run's metrics. Each point is turned into JSON text only once.

    If `save` fails, no point is lost: the next `save` writes them.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # Maps a metric's name, then a field such as "steps", to a JSON list without its brackets.
        self._items: dict[str, dict[str, Pieces]] = {}
        self._n_points: dict[str, int] = {}
        self._unsaved_lines: list[bytes] = []
        self._size = 0  # of all points so far, in bytes
        self._size_in_file = 0  # of the points in metrics.json, in bytes
        self._journal_size = 0

    def add(self, metrics: Metrics) -> None:
        for name, new_points in metrics.items():
            self._add_points(name, new_points)

    def save(self, is_last: bool) -> None:
        if self._size == self._size_in_file:
            return
        has_doubled = self._size >= 2 * self._size_in_file
        is_rewrite_due = has_doubled and self._size <= LARGE_BYTES
        is_small = self._size <= SMALL_BYTES
        if is_last or is_small or is_rewrite_due:
            self._write_whole()
        elif self._unsaved_lines:
            self._append_to_journal()
        self._unsaved_lines.clear()

    def _add_points(self, name: str, new_points: dict[str, list[Any]]) -> None:
        new_items = {field: [_items_as_json(new_points[field])] for field in METRIC_FIELDS}
        items = self._items.setdefault(name, {field: [] for field in METRIC_FIELDS})
        for field in METRIC_FIELDS:
            if items[field]:
                items[field].append(b", ")
            items[field] += new_items[field]

        n_before = self._n_points.get(name, 0)
        points = b"".join(_metric_as_json(new_items))
        journal_line = b"[%b, %d, %b]\n" % (as_json(str(name)), n_before, points)
        self._unsaved_lines.append(journal_line)
        self._n_points[name] = n_before + len(new_points["steps"])
        self._size += len(points)

    def _append_to_journal(self) -> None:
        lines = b"".join(self._unsaved_lines)
        write_from(self._folder / JOURNAL, self._journal_size, lines)
        self._journal_size += len(lines)

    def _write_whole(self) -> None:
        metrics = [(str(name), _metric_as_json(items)) for name, items in self._items.items()]
        write_atomically(self._folder / "metrics.json", *_object_as_json(metrics))
        (self._folder / JOURNAL).unlink(missing_ok=True)
        self._size_in_file = self._size
        self._journal_size = 0


def _metric_as_json(items: dict[str, Pieces]) -> Pieces:
    """One metric as JSON: `{"steps": [...], "values": [...], "timestamps": [...]}`."""
    lists = [(field, [b"[", *items[field], b"]"]) for field in METRIC_FIELDS]
    return _object_as_json(lists)


def _object_as_json(members: Iterable[tuple[str, Pieces]]) -> Pieces:
    """A JSON object, from each member's key and the JSON text of its value."""
    pieces: Pieces = []
    for key, value in members:
        if pieces:
            pieces.append(b", ")
        pieces += [as_json(key), b": ", *value]
    return [b"{", *pieces, b"}"]


def _items_as_json(values: list[Any]) -> bytes:
    """A JSON list without its brackets."""
    try:
        text = _plain_list_as_json(values)
    except (TypeError, ValueError):
        text = as_json(values)
    return text[1:-1]


def _plain_list_as_json(values: list[Any]) -> bytes:
    """A list of plain values, or of datetimes, as JSON. This is quicker than `as_json`.

    Raises TypeError or ValueError for any other value, such as NaN or an array.
    """
    if isinstance(values[0], datetime):
        values = [datetime.isoformat(value) for value in values]
    return json.dumps(values, allow_nan=False).encode()


def add_journal(metrics: Metrics, journal: bytes) -> None:
    """Append the journal's points to `metrics`, except the points that `metrics` has already."""
    for line in journal.splitlines():
        with suppress(ValueError, TypeError, KeyError):  # the last line may be unfinished
            name, n_before, new_points = json.loads(line)
            metric = metrics.setdefault(name, {field: [] for field in METRIC_FIELDS})
            if n_before == len(metric["steps"]):
                for field in METRIC_FIELDS:
                    metric[field] += new_points[field]
