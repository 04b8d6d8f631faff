"""Runs' ids. A run in a nested store has its path for an id, such as `qmix/3m/1`."""

import re
from collections.abc import Iterable

RunId = int | str

_DIGITS = re.compile("[0-9]+")
_PADDED_DIGITS = 20  # enough for any 64-bit seed


def is_number(name: str) -> bool:
    """Whether it is a whole number as we write one, so not `007`."""
    return name.isascii() and name.isdecimal() and str(int(name)) == name


def nest_of(run_id: RunId) -> str:
    """The path of the run's nested store, such as `qmix/3m/`. Empty for a run at the top."""
    folders, slash, _ = str(run_id).rpartition("/")
    return folders + slash


def nested_id(nest: str, own_id: RunId) -> RunId:
    """The id, as seen from the top, of the run that its own store calls `own_id`."""
    return f"{nest}{own_id}" if nest else own_id


def by_nest(run_ids: Iterable[RunId]) -> dict[str, list[RunId]]:
    """The ids of each nested store, by its path."""
    groups: dict[str, list[RunId]] = {}
    for run_id in run_ids:
        groups.setdefault(nest_of(run_id), []).append(run_id)
    return groups


def in_order(ids: list[RunId]) -> list[RunId]:
    """Text ids, then the numbers, so that the last is the highest number."""
    texts = [run_id for run_id in ids if isinstance(run_id, str)]
    numbers = [run_id for run_id in ids if isinstance(run_id, int)]
    texts.sort(key=lambda text: (natural_key(text), text))
    return [*texts, *sorted(numbers)]


def natural_key(text: str) -> str:
    """A sort key by which `a/2` comes before `a/10`, and a store's runs stay together."""
    padded = _DIGITS.sub(lambda digits: digits.group().zfill(_PADDED_DIGITS), text)
    return padded.replace("/", "\0")
