"""Pairing each value of an old record with the value at the same place in a new record.

The records are walked whole, so nothing here has to change when runs record a new value.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Self

from experiments.config.plain import plain
from experiments.config.unpickling import attributes_of, is_opaque, is_pickled, unpickled
from experiments.store.lenient import as_mapping, as_sequence
from experiments.store.records import FORMAT, Record

_FRAME_KEYS = {"index", "columns", "data"}  # as a record keeps a DataFrame


class Part(Enum):
    RESULT = auto()
    INFO = auto()
    METRIC = auto()
    ARTIFACT = auto()
    OUTPUT = auto()  # what the run printed


@dataclass(frozen=True)
class Place:
    """Where in a record a value stands."""

    part: Part
    path: tuple[str | int, ...] = ()  # dict keys and list positions

    def at(self, key: str | int) -> Self:
        return replace(self, path=(*self.path, key))

    @property
    def keys(self) -> list[str]:
        """Its path without the positions."""
        return [key for key in self.path if isinstance(key, str)]

    @property
    def name(self) -> str:
        """The name that a user sees. It has no positions: `folds[0].loss` is "folds.loss"."""
        return ".".join(self.keys) or self.part.name.lower()


class Lack(Enum):
    """Stands in for a value that a record cannot give."""

    ABSENT = auto()
    UNREADABLE = auto()


@dataclass(frozen=True)
class Curve:
    # A step may be logged several times. So a key is (step, number of earlier values at that step).
    points: dict[tuple[Any, int], Any]

    @classmethod
    def of(cls, steps: list[Any], values: list[Any]) -> Self:
        n_seen: Counter[Any] = Counter()
        points = {}
        for step, value in zip(steps, values, strict=False):
            points[step, n_seen[step]] = value
            n_seen[step] += 1
        return cls(points)


@dataclass(frozen=True)
class Digest:
    """Stands in for content that is compared only as a whole, such as a binary file."""

    md5: str | None


@dataclass(frozen=True)
class Pair:
    """The old and the new value at one place.

    Each is plain data, a NumPy array, a Curve, a Digest or a Lack.
    """

    place: Place
    was: Any
    now: Any


def result_pairs(old: Record, new: Record) -> Iterator[Pair]:
    return pairs_in(Place(Part.RESULT), _result(old), _result(new))


def info_pairs(old: Record, new: Record) -> Iterator[Pair]:
    bookkeeping = _bookkeeping_keys(old.info) | _bookkeeping_keys(new.info)

    def without_bookkeeping(record: Record) -> dict[str, Any]:
        info = {key: value for key, value in record.info.items() if key not in bookkeeping}
        return as_data(info)

    return _pairs_by_key(Place(Part.INFO), without_bookkeeping(old), without_bookkeeping(new))


def metric_pairs(old: Record, new: Record) -> Iterator[Pair]:
    old_curves = _curves(old)
    new_curves = _curves(new)
    for pair in _pairs_by_key(Place(Part.METRIC), old_curves, new_curves):
        are_curves = isinstance(pair.was, Curve) and isinstance(pair.now, Curve)
        if are_curves and is_partial_copy(old):
            # The old curve may have been thinned, so only the steps that it has are compared.
            kept = {key: pair.now.points.get(key, Lack.ABSENT) for key in pair.was.points}
            pair = replace(pair, now=Curve(kept))
        yield pair


def is_partial_copy(record: Record) -> bool:
    """Whether the record is a MongoDB copy that lacks something, such as steps of a long metric."""
    return "copy_notes" in record.info


def as_data(stored: Any) -> Any:
    return plain(unpickled(stored))


def pairs_in(place: Place, was: Any, now: Any) -> Iterator[Pair]:
    """A pair for each single value and each list of plain values, however deep it lies."""
    if is_pickled(was) and isinstance(now, dict) and not is_pickled(now):
        # Stock Sacred pickles a dataclass, while our own records keep it as a mapping.
        attributes = attributes_of(was)
        if attributes:
            was = attributes
    if _is_mapping(was) and _is_mapping(now):
        yield from _pairs_by_key(place, _by_column(was), _by_column(now))
    elif _holds_mappings(was) and len(was) == len(as_sequence(now)):
        for position, (old_item, new_item) in enumerate(zip(was, now, strict=True)):
            yield from pairs_in(place.at(position), old_item, new_item)
    else:
        yield Pair(place, was, now)


def _pairs_by_key(place: Place, was: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[Pair]:
    for key in {**was, **now}:
        yield from pairs_in(place.at(key), was.get(key, Lack.ABSENT), now.get(key, Lack.ABSENT))


def _is_mapping(value: Any) -> bool:
    return isinstance(value, dict) and not is_opaque(value)


def _holds_mappings(value: Any) -> bool:
    return any(isinstance(item, dict) or _holds_mappings(item) for item in as_sequence(value))


def _by_column(mapping: dict[str, Any]) -> dict[str, Any]:
    """A stored DataFrame as {"index": [...], COLUMN: [...], ...}. Other mappings are unchanged."""
    if mapping.keys() != _FRAME_KEYS:
        return mapping
    column_names = [str(name) for name in as_sequence(mapping["columns"])]
    names = ["index", *column_names]
    rows = as_sequence(mapping["data"])
    is_a_table = all(len(as_sequence(row)) == len(column_names) for row in rows)
    has_repeated_names = len(set(names)) < len(names)
    if not rows or not is_a_table or has_repeated_names:
        return mapping
    columns = [list(column) for column in zip(*rows, strict=True)]
    return dict(zip(names, [mapping["index"], *columns], strict=True))


def _result(record: Record) -> Any:
    return as_data(record.run.get("result"))


def _bookkeeping_keys(info: dict[str, Any]) -> set[str]:
    """The keys of `info` that a store added, and that are therefore not compared.

    A script may use `format` or `metrics` for its own values, so these two keys count as
    bookkeeping only if they hold what a store would put there.
    """
    keys = {"copy_notes"}
    if info.get("format") == FORMAT:
        keys.add("format")
    links = as_sequence(info.get("metrics"))  # a MongoDB run links to each metric's document here
    if links and all(as_mapping(link).keys() == {"id", "name"} for link in links):
        keys.add("metrics")
    return keys


def _curves(record: Record) -> dict[str, Curve]:
    curves = {}
    for name, metric in record.metrics().items():
        curves[name] = Curve.of(metric["steps"], as_data(metric["values"]))
    return curves
