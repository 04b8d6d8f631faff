"""Run ids. In a store nested within another, a run's id is its path, such as `qmix/3m/1`.

That run's "nest" is the path of its store, `qmix/3m/`.
"""

import re
from collections.abc import Iterable

RunId = int | str
ID_LIMIT = 2**31  # a run's copy in MongoDB can have the same id only if the id is below this

_DIGITS = re.compile("[0-9]+")
_PADDED_DIGITS = 20  # enough for any 64-bit seed


def is_number(name: str) -> bool:
    """Whether the name is a whole number in ASCII digits with no leading zero: `7`, not `007`."""
    return name.isascii() and name.isdecimal() and str(int(name)) == name


def nest_of(run_id: RunId) -> str:
    """The path of the run's nested store, such as `qmix/3m/`. Empty for a run at the top."""
    folders, slash, _ = str(run_id).rpartition("/")
    return folders + slash


def nested_id(nest: str, own_id: RunId) -> RunId:
    """The full id of a run in a nested store: `qmix/3m/` and 1 give `qmix/3m/1`."""
    return f"{nest}{own_id}" if nest else own_id


def by_nest(run_ids: Iterable[RunId]) -> dict[str, list[RunId]]:
    """The run ids, grouped by the path of their nested store."""
    groups: dict[str, list[RunId]] = {}
    for run_id in run_ids:
        groups.setdefault(nest_of(run_id), []).append(run_id)
    return groups


def in_order(ids: list[RunId]) -> list[RunId]:
    """The ids sorted, with the text ids first, so that the list ends with the highest number."""
    texts = [run_id for run_id in ids if isinstance(run_id, str)]
    numbers = [run_id for run_id in ids if isinstance(run_id, int)]
    texts.sort(key=lambda text: (natural_key(text), text))
    return [*texts, *sorted(numbers)]


def natural_key(text: str) -> str:
    """A sort key by which `a/2` comes before `a/10`, and a store's runs stay together."""
    padded = _DIGITS.sub(lambda digits: digits.group().zfill(_PADDED_DIGITS), text)
    return padded.replace("/", "\0")  # NUL sorts first, so `a/1` comes before `a-b/1`
