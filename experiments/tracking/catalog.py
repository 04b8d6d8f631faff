"""From the name of an installed experiment, or a script's path, to an Experiment."""

import copy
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
    """A script is run to get it, so the caller must have the user's word for that; see `Trust`."""
    if is_script(name):
        from experiments.tracking.scripts import load_script

        return load_script(Path(name).expanduser().resolve())
    name = str(name).removeprefix("experiments.")
    refuse_unknown("experiment", [name], experiment_names())
    return importlib.import_module(f"experiments.{name}").ex


def without_extras(experiment: Experiment) -> dict[str, Any]:
    """The keys that turn off what a run in a batch does not need."""
    extras = {"pictures": False, "save_model": False, "baselines": ["constant"]}
    return {key: value for key, value in extras.items() if key in experiment.declared_rules}


def updates_for(
    experiment: Experiment, command: str, stored: Mapping[str, Any], named: list[str]
) -> dict[str, Any]:
    """The updates that give a script its stored config again.

    JSON loses a function, a class or a number key. So a value that the script gives by itself is left to it.
    """
    wanted, updates = _leaves(unpickled(dict(stored))), {"seed": stored.get("seed")}
    sources = [resolution.named_config(experiment, name) for name in named]
    for _ in wanted:  # an update can change the keys that derive from it
        given = _given(experiment, command, updates, sources)
        differing = [
            key
            for key, value in wanted.items()
            if key not in updates and not _is_same(value, given, key)
        ]
        if not differing:
            break
        # Objects first get the chance to follow from the plain values.
        values = [key for key in differing if not str(wanted[key]).startswith("<")] or differing
        updates |= {key: wanted[key] for key in values}
    return updates


def _given(
    experiment: Experiment, command: str, updates: Mapping[str, Any], sources: list[Any]
) -> dict[str, Any]:
    """What the script gives by itself. Its hooks, or its config, may refuse to go on without some update."""
    unhooked = copy.copy(experiment)
    unhooked.config_hooks = []
    for each in (experiment, unhooked):
        with suppress(Exception):
            return _leaves(
                plain(
                    resolution.resolve(each, command, updates, sources).config, keeps_infinity=True
                )
            )
    return {}


def _leaves(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """As `flattened`, but a mapping whose keys are not names stays whole."""
    leaves: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict) and value and all(map(str.isidentifier, value)):
            leaves |= _leaves(value, f"{prefix}{key}.")
        elif key != "__doc__":
            leaves[f"{prefix}{key}"] = value
    return leaves


def _is_same(stored: Any, given: Mapping[str, Any], key: str) -> bool:
    if key not in given:
        return is_opaque(stored)
    is_same = stored == given[key] and type(stored) is type(given[key])
    return (
        is_same or is_opaque(stored) or stored == plain(given[key]) != given[key]
    )  # infinity was once null
