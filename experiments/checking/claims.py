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
from experiments.tracking.catalog import load_experiment, without_extras
from mlcore.errors import InputError
from mlcore.params import Params, param
from mlcore.rules import NONE, NUMBER, TEXT, list_of, number, one_of, whole

SHIPPED_CLAIMS = Path(__file__).parent.parent / "articles" / "claims.yaml"

_NUMBERS, _NAMES = list_of(NUMBER, "a list of numbers"), list_of(TEXT, "a list of names")


@dataclass(frozen=True)
class Claim(Params):
    source: str = param(None, TEXT, "where it was published")
    claim: str = param(None, TEXT, "its name")
    experiment: str = param(None, TEXT, "what gives it")
    published: Any = param(None, NUMBER | TEXT | _NUMBERS, "the value")
    path: str = param(
        None, TEXT, "into the record, such as info/scores/kappa or metrics/train.loss/-1"
    )
    tolerance: float = param(
        None, number("from 0 up", lambda t: t >= 0), "absolute, or in s.d. over seeds"
    )
    reason: str = param(None, TEXT, "for the tolerance, or for the difference")
    expect: str = param("exact", one_of("exact", "statistical", "differs"), "the verdict")
    named_configs: Sequence[str] = param((), _NAMES, "of its runs")
    config: Any = param(None, CONFIG | NONE, "of its runs")
    seeds: int | Sequence[int | str] = param(
        1, whole(1, 1000) | SEEDS, "a list, or how many from 0"
    )

    @property
    def seed_list(self) -> Sequence[int | str]:
        return range(self.seeds) if isinstance(self.seeds, int) else self.seeds

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """Its runs, each under a key that claims about the same run share."""
        experiment = load_experiment(self.experiment)
        updates = [
            {"seed": seed, **without_extras(experiment), **(self.config or {})}
            for seed in self.seed_list
        ]
        configs = [
            plain(experiment.configure(update, self.named_configs), keeps_infinity=True)
            for update in updates
        ]
        name = os.path.abspath(self.experiment) if is_script(self.experiment) else self.experiment
        meta = {"comment": "reproduce"}
        return {
            json.dumps([name, c]): Job(name, c, meta, named_configs=self.named_configs)
            for c in configs
        }


def read_claims(path: str | Path, trust: Trust) -> list[Claim]:
    """Every claim and its config is checked before anything is run."""
    entries = read_mapping(path).get("claims")
    if (
        not entries
        or not isinstance(entries, list)
        or not all(isinstance(entry, dict) for entry in entries)
    ):
        raise InputError(f"{path} must hold `claims:`, a list of claims")
    for entry in entries:
        entry |= {
            key: beside(path, entry[key])
            for key in ("experiment", "config", "named_configs")
            if key in entry
        }
    trust.check(str(path), [str(entry.get("experiment")) for entry in entries])
    claims = []
    for position, entry in enumerate(entries, 1):
        try:
            claims.append(_checked(entry))
        except InputError as error:
            raise InputError(f"{path}, claim {position}: {error}") from None
    return claims


def _checked(entry: dict[str, Any]) -> Claim:
    refuse_unknown("key", entry, Claim.rules())
    if absent := [
        f.name
        for f in fields(Claim)
        if f.name not in entry and not f.metadata["rule"].accepts(f.default)
    ]:
        raise InputError(f"it lacks {', '.join(absent)}")
    claim = Claim(**entry)
    if claim.published == []:
        raise InputError("published must hold a value")
    if len(claim.jobs) < len(claim.seed_list):
        raise InputError("give either different seeds, or a seed in config")
    if claim.expect == "statistical" and (
        len(claim.seed_list) < 2 or isinstance(claim.published, str)
    ):
        raise InputError("a statistical claim needs numbers, and seeds: 2 or more")
    return claim
