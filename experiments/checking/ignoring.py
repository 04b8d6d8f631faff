"""The values that --ignore names."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import combinations

from experiments.checking.pairs import Part, Place, info_pairs, result_pairs
from experiments.checking.printed import numbers_in
from experiments.config.names import unknown
from experiments.store.records import Record

NOTHING = "none"  # as a pattern: compare even what looks like a timing


def is_ignored(place: Place, patterns: Sequence[str]) -> bool:
    if not patterns:
        return False
    return any(_matches(name, pattern) for name in _names_of(place) for pattern in patterns)


def refuse_unmatched(patterns: Sequence[str], records: Iterable[Record]) -> None:
    """Refuse a mistyped pattern now, and not after hours of training."""
    if not patterns:
        return
    places = [place for record in records for place in _places_in(record)]
    artifacts = [place.name for place in places if place.part is Part.ARTIFACT]
    for pattern in patterns:
        is_inside_an_artifact = any(pattern.startswith(f"{name}.") for name in artifacts)
        is_matched = any(is_ignored(place, [pattern]) for place in places)
        if not (is_matched or is_inside_an_artifact or pattern == NOTHING):
            known = dict.fromkeys(place.name for place in places)
            raise unknown("value to ignore", pattern, known)


def _names_of(place: Place) -> list[str]:
    """Each stretch of its dotted path, so that `a.b`, `a` and `b` all name info.a.b."""
    keys = [place.part.name.lower(), *place.keys]
    stretches = combinations(range(len(keys) + 1), 2)
    return [".".join(keys[start:stop]) for start, stop in stretches]


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)  # a name may hold brackets


def _places_in(record: Record) -> list[Place]:
    pairs = [*result_pairs(record, record), *info_pairs(record, record)]
    places = [pair.place for pair in pairs]
    places += [Place(Part.METRIC, (name,)) for name in record.metrics()]
    places += [Place(Part.ARTIFACT, (name,)) for name in record.artifacts]
    places += [Place(Part.OUTPUT, (name,)) for name in numbers_in(record.output())]
    return places
