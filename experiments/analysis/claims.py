"""A claims file: published numbers, the runs that should give them, and where in the record."""

import json
from dataclasses import MISSING, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from experiments.config.files import read_mapping
from experiments.config.names import refuse_unknown
from experiments.tracking.catalog import load_experiment, without_extras
from mlcore.errors import InputError
from mlcore.rules import NUMBER, TEXT, Rule, check, list_of, number, one_of, whole

SHIPPED_CLAIMS = Path(__file__).with_name("claims.yaml")

_RULES = {
    **dict.fromkeys(["source", "claim", "experiment", "path", "reason"], TEXT),
    "published": NUMBER | TEXT | list_of(NUMBER, "a list of numbers"),
    "expect": one_of("exact", "statistical", "differs"),
    "tolerance": number("from 0 up", lambda tolerance: tolerance >= 0),
    "named_configs": list_of(TEXT, "a list of names"),
    "config": Rule("a mapping of config keys", lambda v: isinstance(v, dict)),
    "seeds": whole(1, 1000),
}


@dataclass(frozen=True)
class Claim:
    source: str
    claim: str
    experiment: str
    published: Any
    path: str  # into the record, such as info/scores/kappa or metrics/train.loss/-1
    tolerance: float  # absolute; for a statistical claim, in standard deviations over the seeds
    reason: str  # for the tolerance, or for the difference
    expect: str = "exact"
    named_configs: list[str] = field(default_factory=list)
    config: dict[str, Any] = field(default_factory=dict)
    seeds: int = 1  # the runs take seeds 0, 1, ..., unless `config` gives the seed of a single run

    @cached_property
    def configs(self) -> dict[str, dict[str, Any]]:
        """Each run's whole config, under a key that claims about the same run share."""
        experiment = load_experiment(self.experiment)
        updates = [{"seed": seed, **without_extras(experiment), **self.config} for seed in range(self.seeds)]
        configs = [experiment.configure(update, self.named_configs) for update in updates]
        return {json.dumps([self.experiment, config]): config for config in configs}


def read_claims(path: str | Path) -> list[Claim]:
    """Every claim and its config is checked before anything is run."""
    entries = read_mapping(path).get("claims")
    if not entries or not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{path} must hold `claims:`, a list of claims")
    claims = []
    for position, entry in enumerate(entries, 1):
        try:
            claims.append(_checked(entry))
        except InputError as error:
            raise InputError(f"{path}, claim {position}: {error}") from None
    return claims


def _checked(entry: dict[str, Any]) -> Claim:
    refuse_unknown("key", entry, _RULES)
    check(entry, _RULES)
    required = [f.name for f in fields(Claim) if f.default is MISSING and f.default_factory is MISSING]
    if absent := [name for name in required if name not in entry]:
        raise InputError(f"it lacks {', '.join(absent)}")
    claim = Claim(**entry)
    if claim.published == []:
        raise InputError("published must hold a value")
    if len(claim.configs) < claim.seeds:
        raise InputError("give either seeds or a seed in config")
    if claim.expect == "statistical" and (claim.seeds < 2 or isinstance(claim.published, str)):
        raise InputError("a statistical claim needs numbers, and seeds: 2 or more")
    return claim
