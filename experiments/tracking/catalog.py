"""From the name of an installed experiment, or a script's path, to an Experiment."""

import importlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from experiments.config.names import experiment_names, is_script, refuse_unknown
from experiments.config.plain import is_opaque, plain, unpickled
from experiments.tracking import resolution
from experiments.tracking.experiment import Experiment


def load_experiment(name: str) -> Experiment:
    """The installed experiment of this name, or the one in the script at this path.

    A script is run to get it, so the caller must have the user's word for that; see `Trust`.
    """
    if is_script(name):
        from experiments.tracking.scripts import load_script

        return load_script(Path(name).expanduser().resolve())
    name = str(name).removeprefix("experiments.")
    refuse_unknown("experiment", [name], experiment_names())
    return importlib.import_module(f"experiments.{name}").ex


def without_extras(experiment: Experiment) -> dict[str, Any]:
    """The config updates that turn off what a run in a batch does not need."""
    extras = {"pictures": False, "save_model": False, "baselines": ["constant"]}
    return {key: value for key, value in extras.items() if key in experiment.declared_rules}


def updates_for(
    experiment: Experiment, command: str, stored: Mapping[str, Any], named: list[str]
) -> dict[str, Any]:
    """The updates that give a script its stored config again.

    JSON loses a function, a class or a number key. So a value that the script gives by itself is
    left to it.
    """
    wanted = _leaves(unpickled(dict(stored)))
    updates = {"seed": stored.get("seed")}
    sources = [resolution.named_config(experiment, name) for name in named]
    # An update can change the keys that derive from it, so this takes up to a round for each key.
    for _ in range(len(wanted)):
        given = _given_by_script(experiment, command, updates, sources)
        unset = [key for key in wanted if key not in updates]
        differing = [key for key in unset if not _is_reproduced(wanted[key], given, key)]
        if not differing:
            break
        # Plain values go first, so that objects get the chance to follow from them.
        plain_keys = [key for key in differing if not _stands_for_an_object(wanted[key])]
        for key in plain_keys or differing:
            updates[key] = wanted[key]
    return updates


def _given_by_script(
    experiment: Experiment, command: str, updates: Mapping[str, Any], sources: list[Any]
) -> dict[str, Any]:
    """The config that the script gives with these updates, by dotted key.

    Its hooks may refuse to go on without some update, so it is tried without them too. If its
    config functions refuse as well, the result is empty.
    """
    for variant in (experiment, resolution.without_hooks(experiment)):
        with suppress(Exception):
            run = resolution.resolve(variant, command, updates, sources)
            return _leaves(plain(run.config, keeps_infinity=True))
    return {}


def _leaves(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested keys as dotted ones. A mapping whose keys are not all names stays whole."""
    leaves: dict[str, Any] = {}
    for key, value in config.items():
        if _is_branch(value):
            leaves |= _leaves(value, f"{prefix}{key}.")
        elif key != "__doc__":
            leaves[f"{prefix}{key}"] = value
    return leaves


def _is_branch(value: Any) -> bool:
    if not isinstance(value, dict) or not value:
        return False
    return all(str.isidentifier(key) for key in value)


def _stands_for_an_object(stored: Any) -> bool:
    """Whether a record has only an object's description here, such as "<function relu>"."""
    return str(stored).startswith("<")


def _is_reproduced(stored: Any, given: Mapping[str, Any], key: str) -> bool:
    """Whether the config that the script has `given` needs no update to this key."""
    if is_opaque(stored):
        return True  # only the script can make it
    if key not in given:
        return False
    value = given[key]
    if stored == value and type(stored) is type(value):
        return True
    # Older records have null for infinity.
    without_infinity = plain(value)
    has_infinity = without_infinity != value
    return has_infinity and stored == without_infinity
