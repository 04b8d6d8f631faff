"""What a sweep will try, from a command line or a file."""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from experiments.config.files import CONFIG, SUFFIXES, beside, read_mapping
from experiments.config.names import listing, refuse_unknown
from experiments.config.table_keys import FILE_KEYS, as_list
from experiments.config.values import (
    parse_scalar,
    parse_value,
    split_assignments,
    split_outside_brackets,
)
from experiments.execution.trust import Trust
from experiments.sweeps.trial import Subject, Trial, digest
from experiments.terminal.streams import warn
from mlcore.errors import InputError
from mlcore.rules import TEXT, Rule, check, is_number, is_whole, list_of, one_of, whole

SEARCHES = ("grid", "random", "tpe")
NAMED = "with"  # the axis whose values are named configs
MAX_TRIALS = 100_000
DEFAULT_SETTINGS = 20
DEFAULT_SEED = 0  # fixed, so that trials share their folds and a repeated command finds its trials

_FILE_RULES = {
    "experiment": TEXT,
    "search": one_of(*SEARCHES),
    "trials": whole(1, MAX_TRIALS),
    "named_configs": list_of(TEXT, "a list of names"),
    "parameters": CONFIG,
}


class Range(NamedTuple):
    low: float
    high: float
    log: bool

    @property
    def is_whole(self) -> bool:
        return is_whole(self.low) and is_whole(self.high)


Axis = list[Any] | Range


@dataclass(frozen=True)
class Plan:
    subject: Subject
    named_configs: list[str]
    fixed: dict[str, Any]
    axes: dict[str, Axis]
    seeds: list[Any]
    search: str
    n_settings: int

    @property
    def size(self) -> int:
        return self.n_settings * len(self.seeds)

    def trial(self, setting: dict[str, Any], seed: Any) -> Trial:
        updates = {**self.fixed, **setting, "seed": seed}
        named = [name for name in as_list(updates.pop(NAMED, None) or []) if name]
        return self.subject.trial(updates, [*self.named_configs, *map(str, named)], setting)

    @cached_property
    def id(self) -> str:
        """The same for the same plan, code and data. More `--trials` continue a search."""
        first = self.trial({key: axis[0] for key, axis in self.axes.items()}, self.seeds[0])
        return digest([first.basis, self.axes, self.seeds, self.search])[:8]


def read_plan(
    what: str, words: list[str], search: str | None, n_settings: int | None, trust: Trust
) -> Plan:
    """Words and options on the command line override a file's."""
    spec: dict[str, Any] = (
        beside(what, read_mapping(what))
        if Path(what).suffix.lower() in SUFFIXES
        else {"experiment": what}
    )
    spec |= {
        key: value
        for key, value in (("search", search), ("trials", n_settings))
        if value is not None
    }
    refuse_unknown("sweep key", spec, _FILE_RULES)
    check({"experiment": None} | spec, _FILE_RULES)
    name = spec["experiment"]
    trust.check(what, [name] if name != what else [])
    experiment = (subject := Subject(name)).experiment
    words = [
        f"{NAMED}={word}" if "," in word and "=" not in word else word
        for word in words
        if word != "with"
    ]
    texts, named_configs = split_assignments(words)
    given = Counter(word.partition("=")[0].strip() for word in words if "=" in word)
    if twice := [key for key, count in given.items() if count > 1]:
        raise InputError(f"{twice[0]} is given twice; list its values once, as {twice[0]}=A,B")
    named_configs = spec.get("named_configs", []) + named_configs
    listed = spec.get("parameters", {}).items()
    axes = {
        key: v if isinstance(v, list) else (isinstance(v, str) and _range(key, v)) or [v]
        for key, v in listed
    }
    axes |= {key: _from_text(key, text, experiment.rules.get(key)) for key, text in texts.items()}
    axes = {
        key: axis if isinstance(axis, Range) else _distinct(key, axis) for key, axis in axes.items()
    }

    for key in (
        axes.keys() - experiment.rules.keys()
    ):  # Sacred lets a mapping take new entries, misspelt or not
        if "." in key and (
            known := [k for k in experiment.rules if k.startswith(key.rpartition(".")[0] + ".")]
        ):
            warn(f"{key} is new to the config, which has {listing(known)}")
    seeds = axes.pop("seed", None) or [
        experiment.named_values(named_configs).get("seed", DEFAULT_SEED)
    ]
    if isinstance(seeds, Range):
        if not seeds.is_whole or seeds.high - seeds.low >= MAX_TRIALS:
            raise InputError(
                f"seed must be a list, or a range of at most {MAX_TRIALS:,} whole numbers"
            )
        seeds = list(range(int(seeds.low), int(seeds.high) + 1))
    if None in seeds:
        raise InputError(
            "a sweep needs fixed seeds, so that it can be resumed; seed=None is not one"
        )
    fixed = {key: axis[0] for key, axis in axes.items() if len(axis) == 1}
    axes = {key: axis for key, axis in axes.items() if key not in fixed}
    ranges = [key for key, axis in axes.items() if isinstance(axis, Range)]
    search = spec.get("search", "random" if ranges else "grid")
    if search == "grid" and (ranges or "trials" in spec):
        raise InputError(
            f"{f'the range of {ranges[0]}' if ranges else '--trials'} needs --search random or tpe"
        )
    count = (
        math.prod(map(len, axes.values()))
        if search == "grid"
        else spec.get("trials", DEFAULT_SETTINGS)
    )
    if search == "tpe" and (
        unlike := [key for key in (*FILE_KEYS, "target", "task", "metric") if key in axes]
    ):
        raise InputError(
            f"tpe would compare scores that are not alike, since {unlike[0]} varies; use --search random"
        )
    plan = Plan(subject, named_configs, fixed, axes, seeds, search, count)
    if plan.size > MAX_TRIALS:
        raise InputError(
            f"this plan has {plan.size:,} trials; the limit is {MAX_TRIALS:,}. Try --search random"
        )
    return plan


def _from_text(key: str, text: str, rule: Rule | None) -> Axis:
    items = split_outside_brackets(text, ",")
    return _range(key, text) or [
        parse_value(item, rule) for item in (items if any(items) else [text])
    ]


def _range(key: str, text: str) -> Range | None:
    match = re.fullmatch(r"(log:)?(.+?)\.\.(.+)", text)
    if not match or not all(is_number(parse_scalar(end)) for end in match.groups()[1:]):
        return None
    axis = Range(parse_scalar(match[2]), parse_scalar(match[3]), bool(match[1]))
    if axis.low >= axis.high or (axis.log and axis.low <= 0):
        raise InputError(f"the range of {key} must rise, and from above 0 if it is log; got {text}")
    return axis


def _distinct(key: str, values: list[Any]) -> list[Any]:
    if not values:
        raise InputError(f"{key} lists no values; to give it an empty list, write [[]]")
    return list({json.dumps(value): value for value in values}.values())
