"""A metric's document. It grows by its new points, and is thinned to fit MongoDB's 16 MB limit."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from pymongo.errors import DuplicateKeyError

from experiments.config.plain import plain
from experiments.store.mongo.documents import storable, time_of
from experiments.store.records import METRIC_FIELDS

MOST_POINTS = 250_000  # a point takes about 48 bytes

Points = dict[str, list[Any]]  # a list for each of METRIC_FIELDS: steps, values and timestamps


class Series:
    """One metric's points, on their way to the metric's document.

    Whenever there would be more than MOST_POINTS, every second point is dropped.
    """

    def __init__(self) -> None:
        self.n_logged = 0
        self._stride = 1  # a logged point is kept if its index is a multiple of the stride
        self._kept: Points = {part: [] for part in METRIC_FIELDS}
        self._last: Points = {}  # the latest point, kept or not
        self._n_sent = 0  # how many of the kept points the document has

    def add(self, points: Points) -> None:
        n_new = min(len(points[part]) for part in METRIC_FIELDS)
        while self.n_logged + n_new > MOST_POINTS * self._stride:
            self._thin_by_half()
        # Skip ahead to the first new point whose overall index is a multiple of the stride.
        n_to_skip = -self.n_logged % self._stride
        for part in METRIC_FIELDS:
            new_values = points[part][:n_new]
            self._kept[part] += _in_mongo_form(part, new_values[n_to_skip :: self._stride])
            self._last[part] = _in_mongo_form(part, new_values[-1:])
        self.n_logged += n_new

    def _thin_by_half(self) -> None:
        self._kept = {part: values[::2] for part, values in self._kept.items()}
        self._stride *= 2
        self._n_sent = 0  # the document must be written anew

    def send(self, collection: Any, fields: dict[str, Any], is_final: bool) -> int:
        """Bring the metric's document up to date, and return how many points it has.

        `fields` holds the document's `_id`, `name` and `run_id`.
        """
        points = self._ending_with_last_point() if is_final else self._kept
        n_points = len(points["steps"])
        has_sent_any = self._n_sent > 0
        is_up_to_date = has_sent_any and n_points == self._n_sent
        if is_up_to_date and not is_final:
            return n_points

        is_written = False
        if has_sent_any:
            is_written = self._append(collection, fields["_id"], points)
        if not is_written:
            self._replace(collection, fields | points, is_final)
        self._n_sent = n_points
        return n_points

    def _ending_with_last_point(self) -> Points:
        """The kept points, and the last one even if thinning has left it out."""
        is_last_kept = (self.n_logged - 1) % self._stride == 0
        if is_last_kept:
            return self._kept
        return {part: values + self._last[part] for part, values in self._kept.items()}

    def _append(self, collection: Any, metric_id: Any, points: Points) -> bool:
        """Send only the new points. Returns False if the document is not as we left it."""
        as_we_left_it = {"_id": metric_id, "steps": {"$size": self._n_sent}}
        new_points = {part: {"$each": values[self._n_sent :]} for part, values in points.items()}
        outcome = collection.update_one(as_we_left_it, {"$push": new_points})
        return outcome.matched_count > 0

    def _replace(self, collection: Any, document: dict[str, Any], is_final: bool) -> None:
        query = {"_id": document["_id"]}
        if not is_final:
            # Another process may have written a later state of this metric. Do not overwrite it.
            query |= self._not_ahead_of_us()
        # If the stored document is ahead of ours, the upsert clashes with its id and does nothing.
        with suppress(DuplicateKeyError):
            collection.replace_one(query, document, upsert=True)

    def _not_ahead_of_us(self) -> dict[str, Any]:
        """A query for a document with at most `n_logged` points, none later than our last one."""
        latest = max(self._last["timestamps"], default=datetime.min)
        step_after_our_last = f"steps.{self.n_logged}"  # MongoDB's spelling of steps[n_logged]
        return {
            "timestamps": {"$not": {"$gt": latest}},
            step_after_our_last: {"$exists": False},
        }


def _in_mongo_form(part: str, values: list[Any]) -> list[Any]:
    """The steps, values or timestamps, as MongoDB holds them."""
    if part == "timestamps":
        return [value if isinstance(value, datetime) else time_of(value) for value in values]
    return storable(plain(values))
