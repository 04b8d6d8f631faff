"""A claims file: each published number, the runs that should give it, and where they record it."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from experiments.config.files import COMMAND, CONFIG, SEEDS, beside, read_mapping
from experiments.config.names import refuse_unknown
from mlcore.errors import InputError
from mlcore.params import Params, param
from mlcore.rules import NONE, NUMBER, TEXT, list_of, number, one_of, whole

SHIPPED_CLAIMS = Path(__file__).parent.parent / "articles" / "claims.yaml"
MOST_SEEDS = 1000  # limited because each seed needs a run of its own

_NUMBERS = list_of(NUMBER, "a list of numbers")
_NAMES = list_of(TEXT, "a list of names")
_TOLERANCE = number("from 0 up", lambda tolerance: tolerance >= 0)
_KEYS_THAT_NAME_FILES = ("experiment", "command", "config", "named_configs")


class AsPrinted(float):
    """A number that keeps its printed digits, since 0.90 is a more precise claim than 0.9."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


@dataclass(frozen=True)
class Claim(Params):
    source: str = param(None, TEXT, "where it was published")
    claim: str = param(None, TEXT, "the claim's name")
    experiment: str | None = param(None, TEXT | NONE, "the experiment that should give the value")
    published: Any = param(None, NUMBER | TEXT | _NUMBERS, "the value")
    path: str = param(None, TEXT, "a score such as loss:min, or a path such as info/scores/kappa")
    tolerance: float = param(
        None,
        _TOLERANCE,
        "the absolute difference allowed, or for a statistical claim, how many standard deviations",
    )
    reason: str = param(None, TEXT, "why the tolerance is needed, or why the value differs")
    expect: str = param("exact", one_of("exact", "statistical", "differs"), "the expected verdict")
    named_configs: Sequence[str] = param((), _NAMES, "the named configs of its runs")
    config: Any = param(None, CONFIG | NONE, "the config updates of its runs")
    seeds: int | Sequence[int | str] = param(
        1, whole(1, MOST_SEEDS) | SEEDS, "a list of seeds, or a count n for the seeds 0 to n-1"
    )
    command: Any = param(None, COMMAND | NONE, "a command to run in place of an experiment")

    @property
    def seed_list(self) -> Sequence[int | str]:
        return range(self.seeds) if isinstance(self.seeds, int) else self.seeds

    @property
    def is_text(self) -> bool:
        return isinstance(self.published, str)

    @property
    def is_statistical(self) -> bool:
        return self.expect == "statistical"

    @property
    def subject(self) -> str:
        """The experiment or the command that should give the published value."""
        return self.experiment or shlex.join(map(str, self.command))


def read_claims(path: str | Path) -> list[Claim]:
    entries = read_mapping(path).get("claims")
    are_mappings = isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)
    if not entries or not are_mappings:
        raise InputError(f"{path} must hold `claims:`, a list of claims")
    # A second reading keeps the digits of `published`. All other numbers stay plain floats.
    entries_as_printed = read_mapping(path, parse_float=AsPrinted)["claims"]
    for entry, as_printed in zip(entries, entries_as_printed, strict=True):
        if "published" in entry:
            entry["published"] = as_printed["published"]

    claims = []
    for position, entry in enumerate(entries, start=1):
        for key in entry.keys() & _KEYS_THAT_NAME_FILES:
            entry[key] = beside(path, entry[key])
        with located(path, position):
            claims.append(_checked(entry))
    return claims


@contextmanager
def located(path: str | Path, position: int) -> Iterator[None]:
    """Put the file's path and the claim's position before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}, claim {position}: {error}") from None


def _required_keys() -> list[str]:
    """The keys that a claim must give. These are the keys whose default is not a valid value."""
    rules = Claim.rules()
    return [key.name for key in fields(Claim) if not rules[key.name].accepts(key.default)]


def _checked(entry: dict[str, Any]) -> Claim:
    refuse_unknown("key", entry, Claim.rules())
    absent = [name for name in _required_keys() if name not in entry]
    if "experiment" not in entry and "command" not in entry:
        absent.append("experiment")
    if absent:
        raise InputError(f"it lacks {', '.join(absent)}")
    claim = Claim(**entry)
    if claim.published == []:
        raise InputError("published must hold a value")
    if claim.is_statistical:
        has_too_few_seeds = len(claim.seed_list) < 2
        if has_too_few_seeds or claim.is_text:
            raise InputError("a statistical claim needs numbers, and at least 2 seeds")
    return claim
