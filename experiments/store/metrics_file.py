"""metrics.json, kept at a cost in proportion to what is new.

A file in Sacred's layout cannot be appended to. So once it is large, new points go to a journal beside it, which
readers add on, and the whole is written only now and then, and at the run's end.
"""

import json
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from experiments.store.files import as_json, write_atomically, write_from
from experiments.store.records import PARTS, Metrics

JOURNAL = "metrics.new.jsonl"  # a line is [name, how many points came before, {part: [...]}]
SMALL_BYTES, LARGE_BYTES = (
    2**18,
    2**24,
)  # between these, the whole is written each time that it has doubled


class MetricsWriter:
    """Each point is turned into text once. After an error, the next `save` takes up where this one failed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._texts: dict[
            str, dict[str, list[bytes]]
        ] = {}  # by name and part: the inside of the list, in pieces
        self._counts: dict[str, int] = {}
        self._unsaved: list[bytes] = []
        self._size = self._size_in_file = self._journal_size = 0

    def add(self, metrics: Metrics) -> None:
        for name, new in metrics.items():
            lists, count = {part: _as_list(new[part]) for part in PARTS}, self._counts.get(name, 0)
            for part, pieces in self._texts.setdefault(name, {part: [] for part in PARTS}).items():
                pieces.append(b", " * bool(pieces) + lists[part][1:-1])
            members = b", ".join(
                b'"%b": %b' % (part.encode(), text) for part, text in lists.items()
            )
            self._unsaved.append(b"[%b, %d, {%b}]\n" % (as_json(str(name)), count, members))
            self._counts[name], self._size = count + len(new["steps"]), self._size + len(members)

    def save(self, is_last: bool) -> None:
        if self._size == self._size_in_file:
            return
        if (
            is_last
            or self._size <= SMALL_BYTES
            or 2 * self._size_in_file <= self._size <= LARGE_BYTES
        ):
            self._write_whole()
        elif self._unsaved:
            write_from(self._folder / JOURNAL, self._journal_size, lines := b"".join(self._unsaved))
            self._journal_size += len(lines)
        self._unsaved.clear()

    def _write_whole(self) -> None:
        pieces = [b"{"]
        for name, parts in self._texts.items():
            pieces.append(b", " * (len(pieces) > 1) + as_json(str(name)) + b": {")
            for part, texts in parts.items():
                pieces += [
                    b'"%b": [' % part.encode(),
                    *texts,
                    b"]}" if part == PARTS[-1] else b"], ",
                ]
        write_atomically(self._folder / "metrics.json", *pieces, b"}")
        (self._folder / JOURNAL).unlink(missing_ok=True)
        self._size_in_file, self._journal_size = self._size, 0


def _as_list(values: list[Any]) -> bytes:
    with suppress(
        TypeError, ValueError
    ):  # plain finite numbers and times go straight through the encoder
        is_times = isinstance(values[0], datetime)
        return json.dumps(
            [*map(datetime.isoformat, values)] if is_times else values, allow_nan=False
        ).encode()
    return as_json(values)


def add_journal(metrics: Metrics, journal: bytes) -> None:
    """Read the journal before metrics.json: what has moved there since is then skipped, not missed."""
    for line in journal.splitlines():
        with suppress(ValueError, TypeError, KeyError):  # the last line may be unfinished
            name, count, new = json.loads(line)
            if count == len(metrics.setdefault(name, {part: [] for part in PARTS})["steps"]):
                for part in PARTS:
                    metrics[name][part] += new[part]
