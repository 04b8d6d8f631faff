"""What a sweep will try, from a command line or a file.

An "axis" is the values that one key takes. A "setting" is one value for each axis, and a "trial" is
a setting with a seed. The "subject" is the experiment or program that the trials run.
"""

import json
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from experiments.config.files import COMMAND, CONFIG, SUFFIXES, beside, read_mapping
from experiments.config.names import listing, refuse_unknown
from experiments.config.table_keys import FILE_KEYS, as_list
from experiments.config.values import flattened, split_assignments
from experiments.execution.trust import Trust
from experiments.sweeps.axes import (
    Axis,
    Range,
    axis_from_text,
    axis_from_value,
    ends_or_values,
    is_a_list_or_range,
)
from experiments.sweeps.median_rule import FEWEST_CURVES
from experiments.sweeps.subjects import Subjects, runnable_in
from experiments.sweeps.trial import Subject, Trial, short_digest
from experiments.terminal.streams import warn
from mlcore.errors import InputError
from mlcore.rules import BOOLEAN, TEXT, Rule, check, list_of, one_of, whole

SEARCHES = ("grid", "random", "tpe")
NAMED_CONFIG_AXIS = "with"  # the axis whose values are named configs
MAX_TRIALS = 100_000  # few enough for all their outcomes to fit in memory
DEFAULT_N_SETTINGS = 20

_FILE_RULES = {
    "experiment": TEXT,
    "command": COMMAND,
    "search": one_of(*SEARCHES),
    "trials": whole(1, MAX_TRIALS),
    "named_configs": list_of(TEXT, "a list of names"),
    "parameters": CONFIG,
    "metric": TEXT,
    "prune": BOOLEAN,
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
    metric: str | None = None  # the score to rank by
    prunes: bool = False

    @property
    def size(self) -> int:
        return self.n_settings * len(self.seeds)

    @property
    def first_setting(self) -> dict[str, Any]:
        return {key: ends_or_values(axis)[0] for key, axis in self.axes.items()}

    @cached_property
    def id(self) -> str:
        """A digest of the plan and of the code and data it uses. `--trials` is no part of it."""
        first_trial = self.trial(self.first_setting, self.seeds[0])
        identity = [first_trial.basis, self.axes, self.seeds, self.search]
        if self.prunes:
            identity.append("pruned")
        return short_digest(identity + self.subject.versions_seen)

    def trial(self, setting: dict[str, Any], seed: Any) -> Trial:
        updates, named_configs = self.request_for(setting, seed)
        return self.subject.trial(updates, named_configs, setting)

    def request_for(self, setting: dict[str, Any], seed: Any) -> tuple[dict[str, Any], list[str]]:
        """The config updates and the named configs of one trial."""
        updates = self.fixed | setting | {"seed": seed}
        swept = updates.pop(NAMED_CONFIG_AXIS, None)  # one named config, several, or none
        swept_names = as_list(swept or [])
        named_configs = self.named_configs + [str(name) for name in swept_names if name]
        return updates, named_configs


@dataclass(frozen=True)
class Request:
    """What the command line says. It overrides a sweep file."""

    # The name of an experiment, script or sweep file, and then config values. If `command` is
    # given, the words are an optional sweep file and then config values.
    words: list[str]
    command: list[str] | None = None
    search: str | None = None
    n_settings: int | None = None
    metric: str | None = None
    prunes: bool = False


def read_plan(request: Request, trust: Trust, subjects: Subjects) -> Plan:
    spec, config_words = _read_spec(request, trust)
    subject = subjects.get(runnable_in(spec))
    axis_texts, more_named_configs = _split_words(config_words)
    named_configs = spec.get("named_configs", []) + more_named_configs
    given = _given_axes(spec.get("parameters", {}), axis_texts, subject.rules)
    if "seed" in given:
        seeds = _seeds_of(given.pop("seed"))
    else:
        seeds = _seeds_of([subject.default_seed(named_configs)])
    fixed = {key: axis[0] for key, axis in given.items() if _is_one_value(axis)}
    axes = {key: axis for key, axis in given.items() if key not in fixed}
    search = _choose_search(spec, axes)
    n_settings = _n_settings(spec, axes, search)
    metric = request.metric or spec.get("metric")
    prunes = request.prunes or spec.get("prune", False)
    if prunes:
        _check_pruning(axes, n_settings)
    plan = Plan(subject, named_configs, fixed, axes, seeds, search, n_settings, metric, prunes)
    if plan.size > MAX_TRIALS:
        raise InputError(
            f"this plan has {plan.size:,} trials; the limit is {MAX_TRIALS:,}. Try --search random"
        )
    return plan


def _read_spec(request: Request, trust: Trust) -> tuple[dict[str, Any], list[str]]:
    """The plan as a sweep file would give it, and the words of the request that set the config."""
    if not request.words and request.command is None:
        raise InputError("name an experiment, a script or a sweep file, or a command after --")
    first_word = request.words[0] if request.words else ""
    config_words = request.words[1:]
    is_a_file = _is_a_sweep_file(first_word, has_command=request.command is not None)
    if is_a_file:
        spec = beside(first_word, read_mapping(first_word))  # paths are relative to the file
    elif request.command is None:
        spec = {"experiment": first_word}
    else:
        spec = {}
        config_words = request.words
    if request.search is not None:
        spec["search"] = request.search
    if request.n_settings is not None:
        spec["trials"] = request.n_settings
    refuse_unknown("sweep key", spec, _FILE_RULES)
    check(spec, _FILE_RULES)
    # What the user typed is trusted. Only a script or command from a sweep file needs a check.
    if request.command is not None:
        spec |= {"experiment": None, "command": request.command}
    elif is_a_file:
        trust.check(first_word, [runnable_in(spec)])
    return spec, config_words


def _is_a_sweep_file(word: str, has_command: bool) -> bool:
    """Whether the word names a sweep file, rather than a config file to pass to the command."""
    if Path(word).suffix.lower() not in SUFFIXES:
        return False
    if not has_command:
        return True
    if "=" in word or "," in word:  # an assignment, or a list of named configs
        return False
    keys = read_mapping(word).keys()
    return "parameters" in keys and all(key in _FILE_RULES for key in keys)


def _given_axes(
    in_file: dict[str, Any], texts: dict[str, str], rules: Mapping[str, Rule]
) -> dict[str, Axis]:
    axes = {key: axis_from_value(key, value) for key, value in in_file.items()}
    axes |= {key: axis_from_text(key, text, rules.get(key)) for key, text in texts.items()}
    _warn_of_new_entries(axes, rules)
    _warn_of_nested_lists(in_file)
    return axes


def _n_settings(spec: dict[str, Any], axes: dict[str, Axis], search: str) -> int:
    if search == "grid":
        return math.prod(len(axis) for axis in axes.values())
    return spec.get("trials", DEFAULT_N_SETTINGS)


def _split_words(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The words `key=text` as {key: text}, and the named configs that all trials get."""
    spelt_out = []
    for word in words:
        if "," in word and "=" not in word:  # several named configs are an axis
            spelt_out.append(f"{NAMED_CONFIG_AXIS}={word}")
        elif word != "with":  # Sacred's keyword `with` is allowed, and is ignored
            spelt_out.append(word)
    texts, named_configs = split_assignments(spelt_out)
    assignments = [word.partition("=") for word in spelt_out if "=" in word]
    keys = [key.strip() for key, _, _ in assignments]
    for key, count in Counter(keys).items():
        if count > 1:
            raise InputError(f"{key} is given twice; list its values once, as {key}=A,B")
    return texts, named_configs


def _warn_of_new_entries(axes: dict[str, Axis], rules: Mapping[str, Rule]) -> None:
    """Warn of a key such as `a.b` where the config's `a` has no `b`. Sacred would accept it."""
    for key in axes:
        parent, dot, _ = key.rpartition(".")
        if key in rules or not dot:
            continue
        entries = [known for known in rules if known.startswith(f"{parent}.")]
        if entries:
            warn(f"{key} is new to the config, which has {listing(entries)}")


def _warn_of_nested_lists(in_file: dict[str, Any]) -> None:
    """Warn of a list or a range inside a nested mapping: it counts as one value, not an axis."""
    mappings = {key: value for key, value in in_file.items() if isinstance(value, dict)}
    nested = flattened(mappings)
    keys = [key for key, value in nested.items() if is_a_list_or_range(value)]
    if keys:
        example = keys[0]
        warn(
            f"{listing(keys)}: what a nested key holds is taken as one value, and is not swept.\n"
            f"To sweep it, write a dotted key, as in `{example}: {json.dumps(nested[example])}`"
        )


def _seeds_of(axis: Axis) -> list[Any]:
    if isinstance(axis, Range):
        if not axis.has_whole_ends or axis.high - axis.low >= MAX_TRIALS:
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


def _check_pruning(axes: dict[str, Axis], n_settings: int) -> None:
    score_keys = [key for key in _KEYS_THAT_CHANGE_THE_SCORE if key in axes]
    if score_keys:
        raise InputError(
            f"--prune would compare curves that are not alike, since {score_keys[0]} varies"
        )
    if n_settings <= FEWEST_CURVES:
        warn(
            f"--prune can stop nothing here: the first {FEWEST_CURVES} settings always run in full"
        )


def _choose_search(spec: dict[str, Any], axes: dict[str, Axis]) -> str:
    ranges = [key for key, axis in axes.items() if isinstance(axis, Range)]
    search = spec.get("search", "random" if ranges else "grid")
    if search == "grid" and ranges:
        raise InputError(f"the range of {ranges[0]} needs --search random or tpe")
    if search == "grid" and "trials" in spec:
        raise InputError("--trials needs --search random or tpe")
    score_keys = [key for key in _KEYS_THAT_CHANGE_THE_SCORE if key in axes]
    if search == "tpe" and score_keys:
        raise InputError(
            f"tpe would compare scores that are not alike, since {score_keys[0]} varies; "
            "use --search random"
        )
    return search
