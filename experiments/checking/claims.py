"""A claims file: published numbers, the runs that should give them, and where in the record."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from experiments.config.files import CONFIG, SEEDS, beside, read_mapping
from experiments.config.names import is_script, refuse_unknown
from experiments.config.plain import plain
from experiments.execution.job import Job
from experiments.execution.trust import Trust
from experiments.store.records import ASIDE_COMMENT
from experiments.tracking.catalog import load_experiment, without_extras
from mlcore.errors import InputError
from mlcore.params import Params, param
from mlcore.rules import NONE, NUMBER, TEXT, list_of, number, one_of, whole

SHIPPED_CLAIMS = Path(__file__).parent.parent / "articles" / "claims.yaml"
MOST_SEEDS = 1000  # each is a run

_NUMBERS = list_of(NUMBER, "a list of numbers")
_NAMES = list_of(TEXT, "a list of names")
_TOLERANCE = number("from 0 up", lambda tolerance: tolerance >= 0)
_KEYS_THAT_NAME_FILES = ("experiment", "config", "named_configs")


@dataclass(frozen=True)
class Claim(Params):
    source: str = param(None, TEXT, "where it was published")
    claim: str = param(None, TEXT, "its name")
    experiment: str = param(None, TEXT, "what gives it")
    published: Any = param(None, NUMBER | TEXT | _NUMBERS, "the value")
    path: str = param(None, TEXT, "into the record, such as metrics/train.loss/-1")
    tolerance: float = param(None, _TOLERANCE, "absolute, or in s.d. over seeds")
    reason: str = param(None, TEXT, "for the tolerance, or for the difference")
    expect: str = param("exact", one_of("exact", "statistical", "differs"), "the verdict")
    named_configs: Sequence[str] = param((), _NAMES, "of its runs")
    config: Any = param(None, CONFIG | NONE, "of its runs")
    seeds: int | Sequence[int | str] = param(
        1, whole(1, MOST_SEEDS) | SEEDS, "a list, or how many from 0"
    )

    @property
    def seed_list(self) -> Sequence[int | str]:
        return range(self.seeds) if isinstance(self.seeds, int) else self.seeds

    @property
    def is_text(self) -> bool:
        return isinstance(self.published, str)

    @property
    def is_statistical(self) -> bool:
        return self.expect == "statistical"

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """Its runs, each under a key that claims about the same run share."""
        experiment = load_experiment(self.experiment)
        name = os.path.abspath(self.experiment) if is_script(self.experiment) else self.experiment
        updates = without_extras(experiment) | (self.config or {})
        meta = {"comment": ASIDE_COMMENT}
        jobs = {}
        for seed in self.seed_list:
            resolved = experiment.configure({"seed": seed} | updates, self.named_configs)
            config = plain(resolved, keeps_infinity=True)
            key = json.dumps([name, config])
            jobs[key] = Job(name, config, meta, named_configs=self.named_configs)
        return jobs


def read_claims(path: str | Path, trust: Trust) -> list[Claim]:
    """The file's claims. Each, with its config, is checked before anything is run."""
    entries = read_mapping(path).get("claims")
    is_a_list = isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)
    if not entries or not is_a_list:
        raise InputError(f"{path} must hold `claims:`, a list of claims")
    for entry in entries:
        for key in entry.keys() & _KEYS_THAT_NAME_FILES:
            entry[key] = beside(path, entry[key])
    trust.check(str(path), [str(entry.get("experiment")) for entry in entries])
    claims = []
    for position, entry in enumerate(entries, start=1):
        try:
            claims.append(_checked(entry))
        except InputError as error:
            raise InputError(f"{path}, claim {position}: {error}") from None
    return claims


def _checked(entry: dict[str, Any]) -> Claim:
    rules = Claim.rules()
    refuse_unknown("key", entry, rules)
    required = [key.name for key in fields(Claim) if not rules[key.name].accepts(key.default)]
    absent = [name for name in required if name not in entry]
    if absent:
        raise InputError(f"it lacks {', '.join(absent)}")
    claim = Claim(**entry)
    if claim.published == []:
        raise InputError("published must hold a value")
    if len(claim.jobs) < len(claim.seed_list):
        raise InputError("give either different seeds, or a seed in config")
    if claim.is_statistical and (len(claim.seed_list) < 2 or claim.is_text):
        raise InputError("a statistical claim needs numbers, and seeds: 2 or more")
    return claim
