"""The values that --ignore names."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from experiments.checking.pairs import Part, Place, info_pairs, result_pairs
from experiments.checking.printed import numbers_in
from experiments.config.names import unknown
from experiments.store.records import Record

IGNORE_NOTHING = "none"  # `--ignore none` compares even the values that look like timings


def is_ignored(place: Place, patterns: Sequence[str]) -> bool:
    if not patterns:
        return False
    names = _names_of(place)
    return any(_matches(name, pattern) for name in names for pattern in patterns)


def refuse_unmatched(patterns: Sequence[str], records: Iterable[Record]) -> None:
    """Refuse a mistyped pattern now, and not after hours of training."""
    if not patterns:
        return
    places = [place for record in records for place in _places_in(record)]
    artifacts = [place.name for place in places if place.part is Part.ARTIFACT]
    for pattern in patterns:
        is_inside_an_artifact = any(pattern.startswith(f"{name}.") for name in artifacts)
        is_matched = any(is_ignored(place, [pattern]) for place in places)
        is_valid = is_matched or is_inside_an_artifact or pattern == IGNORE_NOTHING
        if not is_valid:
            known = dict.fromkeys(place.name for place in places)
            raise unknown("value to ignore", pattern, known)


def _names_of(place: Place) -> list[str]:
    """Every name by which a pattern may refer to the place: any consecutive keys of its path.

    For `info.a.b` these are `info`, `info.a`, `info.a.b`, `a`, `a.b` and `b`.
    """
    keys = [place.part.name.lower(), *place.keys]
    names = []
    for start in range(len(keys)):
        for stop in range(start + 1, len(keys) + 1):
            names.append(".".join(keys[start:stop]))
    return names


def _matches(name: str, pattern: str) -> bool:
    # A name such as `acc[0]` would not match itself as a pattern, so equality is tested too.
    return name == pattern or fnmatchcase(name, pattern)


def _places_in(record: Record) -> list[Place]:
    # Pairing the record with itself lists the places of its values.
    pairs = [*result_pairs(record, record), *info_pairs(record, record)]
    places = [pair.place for pair in pairs]
    places += [Place(Part.METRIC, (name,)) for name in record.metrics()]
    places += [Place(Part.ARTIFACT, (name,)) for name in record.artifacts]
    places += [Place(Part.OUTPUT, (name,)) for name in numbers_in(record.output())]
    return places
