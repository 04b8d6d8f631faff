"""What a sweep will try, from a command line or a file."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from experiments.config.files import CONFIG, SUFFIXES, beside, read_mapping
from experiments.config.names import listing, refuse_unknown
from experiments.config.table_keys import FILE_KEYS, as_list
from experiments.config.values import split_assignments
from experiments.execution.trust import Trust
from experiments.sweeps.axes import Axis, Range, axis_from_text, axis_from_value, ends_of
from experiments.sweeps.trial import Subject, Trial, short_digest
from experiments.terminal.streams import warn
from mlcore.errors import InputError
from mlcore.rules import TEXT, Rule, check, list_of, one_of, whole

SEARCHES = ("grid", "random", "tpe")
NAMED = "with"  # the axis whose values are named configs
MAX_TRIALS = 100_000  # whose outcomes fit in memory
DEFAULT_SETTINGS = 20
DEFAULT_SEED = 0  # fixed, so that trials share their folds and a repeated command finds its trials

_FILE_RULES = {
    "experiment": TEXT,
    "search": one_of(*SEARCHES),
    "trials": whole(1, MAX_TRIALS),
    "named_configs": list_of(TEXT, "a list of names"),
    "parameters": CONFIG,
}
_KEYS_THAT_CHANGE_THE_SCORE = (*FILE_KEYS, "target", "task", "metric")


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

    @property
    def first_setting(self) -> dict[str, Any]:
        return {key: ends_of(axis)[0] for key, axis in self.axes.items()}

    @cached_property
    def id(self) -> str:
        """A name for this plan, code and data. It stays when more `--trials` continue a search."""
        first = self.trial(self.first_setting, self.seeds[0])
        return short_digest([first.basis, self.axes, self.seeds, self.search])

    def trial(self, setting: dict[str, Any], seed: Any) -> Trial:
        updates = self.fixed | setting | {"seed": seed}
        swept_names = as_list(updates.pop(NAMED, None) or [])
        named_configs = self.named_configs + [str(name) for name in swept_names if name]
        return self.subject.trial(updates, named_configs, setting)


def read_plan(
    what: str, words: list[str], search: str | None, n_settings: int | None, trust: Trust
) -> Plan:
    """The plan for an experiment or a sweep file. The command line overrides the file."""
    spec = _read_spec(what, search, n_settings)
    if spec["experiment"] != what:  # to name a script on the command line is to trust it
        trust.check(what, [spec["experiment"]])
    subject = Subject(spec["experiment"])
    texts, more_named_configs = _split_words(words)
    named_configs = spec.get("named_configs", []) + more_named_configs

    rules = subject.experiment.rules
    given = {key: axis_from_value(key, value) for key, value in spec.get("parameters", {}).items()}
    given |= {key: axis_from_text(key, text, rules.get(key)) for key, text in texts.items()}
    _warn_of_new_entries(given, rules)
    if "seed" in given:
        seeds = _seeds_of(given.pop("seed"))
    else:
        named_values = subject.experiment.named_values(named_configs)
        seeds = _seeds_of([named_values.get("seed", DEFAULT_SEED)])
    fixed = {key: axis[0] for key, axis in given.items() if _is_one_value(axis)}
    axes = {key: axis for key, axis in given.items() if key not in fixed}

    search = _choose_search(spec, axes)
    if search == "grid":
        n_settings = math.prod(len(axis) for axis in axes.values())
    else:
        n_settings = int(spec.get("trials", DEFAULT_SETTINGS))
    plan = Plan(subject, named_configs, fixed, axes, seeds, search, n_settings)
    if plan.size > MAX_TRIALS:
        raise InputError(
            f"this plan has {plan.size:,} trials; the limit is {MAX_TRIALS:,}. Try --search random"
        )
    return plan


def _read_spec(what: str, search: str | None, n_settings: int | None) -> dict[str, Any]:
    is_a_file = Path(what).suffix.lower() in SUFFIXES
    spec = beside(what, read_mapping(what)) if is_a_file else {"experiment": what}
    if search is not None:
        spec["search"] = search
    if n_settings is not None:
        spec["trials"] = n_settings
    refuse_unknown("sweep key", spec, _FILE_RULES)
    check({"experiment": None} | spec, _FILE_RULES)  # so that its absence is refused too
    return spec


def _split_words(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The text that each key is given, and the named configs that all trials get."""
    spelt_out = []
    for word in words:
        if "," in word and "=" not in word:  # several named configs are an axis
            spelt_out.append(f"{NAMED}={word}")
        elif word != "with":
            spelt_out.append(word)
    texts, named_configs = split_assignments(spelt_out)
    keys = [word.partition("=")[0].strip() for word in spelt_out if "=" in word]
    for key, count in Counter(keys).items():
        if count > 1:
            raise InputError(f"{key} is given twice; list its values once, as {key}=A,B")
    return texts, named_configs


def _warn_of_new_entries(axes: dict[str, Axis], rules: Mapping[str, Rule]) -> None:
    """Sacred lets a mapping take new entries, misspelt or not."""
    for key in axes:
        mapping, dot, _ = key.rpartition(".")
        if key in rules or not dot:
            continue
        entries = [known for known in rules if known.startswith(f"{mapping}.")]
        if entries:
            warn(f"{key} is new to the config, which has {listing(entries)}")


def _seeds_of(axis: Axis) -> list[Any]:
    if isinstance(axis, Range):
        if not axis.is_whole or axis.high - axis.low >= MAX_TRIALS:
            allowed = f"a list, or a range of at most {MAX_TRIALS:,} whole numbers"
            raise InputError(f"seed must be {allowed}")
        return list(range(int(axis.low), int(axis.high) + 1))
    if None in axis:
        raise InputError(
            "a sweep needs fixed seeds, so that it can be resumed; seed=None is not one"
        )
    return axis


def _is_one_value(axis: Axis) -> bool:
    return isinstance(axis, list) and len(axis) == 1


def _choose_search(spec: dict[str, Any], axes: dict[str, Axis]) -> str:
    ranges = [key for key, axis in axes.items() if isinstance(axis, Range)]
    search = spec.get("search", "random" if ranges else "grid")
    if search == "grid" and ranges:
        raise InputError(f"the range of {ranges[0]} needs --search random or tpe")
    if search == "grid" and "trials" in spec:
        raise InputError("--trials needs --search random or tpe")
    unlike = [key for key in _KEYS_THAT_CHANGE_THE_SCORE if key in axes]
    if search == "tpe" and unlike:
        raise InputError(
            f"tpe would compare scores that are not alike, since {unlike[0]} varies; "
            "use --search random"
        )
    return search
