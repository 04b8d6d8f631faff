"""A metric's document. It grows by its new points, and is thinned so as to stay under MongoDB's 16 MB limit."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from pymongo.errors import DuplicateKeyError

from experiments.config.plain import plain
from experiments.store.mongo.documents import storable, time_of
from experiments.store.records import PARTS

MOST_POINTS = 250_000  # a point takes about 48 bytes


class Series:
    def __init__(self) -> None:
        self.n_logged, self._stride = 0, 1  # every `_stride`th point is kept
        self._kept: dict[str, list[Any]] = {part: [] for part in PARTS}
        self._last: dict[str, list[Any]] = {}
        self._n_sent = 0  # of `_kept`

    def add(self, points: dict[str, list[Any]]) -> None:
        count = min(len(points[part]) for part in PARTS)
        while -(-(self.n_logged + count) // self._stride) > MOST_POINTS:
            self._kept = {part: kept[::2] for part, kept in self._kept.items()}
            self._stride, self._n_sent = 2 * self._stride, 0
        for part in PARTS:
            self._kept[part] += _stored(
                part, points[part][-self.n_logged % self._stride : count : self._stride]
            )
            self._last[part] = _stored(part, points[part][count - 1 : count])
        self.n_logged += count

    def send(self, collection: Any, fields: dict[str, Any], is_final: bool) -> int:
        """Write the document that has these `fields`. Returns how many points it has."""
        lacks_last = is_final and (self.n_logged - 1) % self._stride
        points = (
            {part: kept + self._last[part] for part, kept in self._kept.items()}
            if lacks_last
            else self._kept
        )
        n_points, mine = len(points["steps"]), {"_id": fields["_id"]}
        if n_points == self._n_sent > 0 and not is_final:
            return n_points
        new = {part: {"$each": values[self._n_sent :]} for part, values in points.items()}
        as_sent = mine | {"steps": {"$size": self._n_sent}}
        if not self._n_sent or not collection.update_one(as_sent, {"$push": new}).matched_count:
            with suppress(DuplicateKeyError):
                collection.replace_one(
                    mine | ({} if is_final else self._not_ahead()), fields | points, upsert=True
                )
        self._n_sent = n_points
        return n_points

    def _not_ahead(self) -> dict[str, Any]:
        """Another process may have copied a later state of a running run; that must not be undone."""
        not_later = {
            "timestamps": {"$not": {"$gt": max(self._last["timestamps"], default=datetime.min)}}
        }
        return not_later | {f"steps.{self.n_logged}": {"$exists": False}}


def _stored(part: str, values: list[Any]) -> list[Any]:
    if part == "timestamps":
        return [value if isinstance(value, datetime) else time_of(value) for value in values]
    return storable(plain(values))
