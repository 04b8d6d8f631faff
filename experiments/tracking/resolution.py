"""Sacred resolves a config. We hand it plain data, in a form that it takes."""

import copy
import functools
import importlib.util
import logging
import os
import secrets
from collections import UserDict
from collections.abc import Mapping, Sequence
from typing import Any

import sacred
from sacred.config import ConfigDict
from sacred.config.utils import assert_is_valid_key
from sacred.randomness import create_rnd
from sacred.utils import convert_to_nested_dict

from experiments.config.files import SUFFIXES, read_mapping
from experiments.config.names import unknown
from experiments.tracking import provenance
from experiments.tracking.run import Run
from mlcore import seeding
from mlcore.errors import InputError
from mlcore.rules import is_number, is_whole


class _Labels(UserDict[str, Any]):
    """A mapping that Sacred would refuse or take apart, for keys such as `<=50K` or `a.b`. It takes this one whole."""


@functools.cache
def _initializer() -> Any:
    """Sacred's `initialize` module, loaded anew, so that these changes reach no other experiment."""
    spec: Any = importlib.util.find_spec("sacred.initialize")
    module: Any = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.Run, module.get_host_info = Run, provenance.host_info
    module.create_rnd = lambda seed: create_rnd(
        seed if is_whole(seed) and seed >= 0 else seeding.integer(seed, "text")
    )
    # Left to `connect`, so that a config can be resolved while another run is under way.
    module.Scaffold.connect = module.Scaffold.finalize_initialization
    module.Scaffold.finalize_initialization = lambda each, run: setattr(
        run, "scaffolds", (*run.scaffolds, each)
    )
    return module


def resolve(
    experiment: sacred.Experiment, command: str, updates: Mapping[str, Any], sources: Sequence[Any]
) -> Run:
    """A run with its config, unchecked. `sources` come from `named_config`."""
    stand_in = copy.copy(experiment)
    stand_in.get_experiment_info = experiment.get_experiment_info
    stand_in.logger = experiment.logger or logging.getLogger(experiment.path)
    # Sacred would draw the seed from the generator that the last run seeded.
    scopes = [ConfigDict({"seed": secrets.randbelow(10**9)}), *experiment.configurations]
    stand_in.configurations = [functools.partial(_evaluate, scope) for scope in scopes]
    # Sacred unpickles a name that is also a file's, so ours are names that no file can have.
    names = [source if isinstance(source, str) else f"\0{i}" for i, source in enumerate(sources)]
    stand_in.named_configs = dict(zip(names, sources, strict=True))
    run = _initializer().create_run(stand_in, command, prepared(updates), names, force=True)
    seed = run.config.pop("seed")
    run.config = unprotected(run.config) | {"seed": seed}
    return run


def connect(run: Run) -> None:
    """Give the captured functions this run's config."""
    for scaffold in run.scaffolds:
        scaffold.config = unprotected(scaffold.config)
    for scaffold in run.scaffolds:
        scaffold.connect(run)


def named_config(experiment: sacred.Experiment, name: str) -> Any:
    """An ingredient's named config by its name; the experiment's own, or a file's, as itself."""
    known = dict(experiment.gather_named_configs())
    if name in experiment.named_configs:
        return known[name]
    if name.lower().endswith(SUFFIXES) or os.path.isfile(name):
        return ConfigDict(convert_to_nested_dict(prepared(read_mapping(name))))
    if name not in known:
        raise (
            InputError(f"there is no config file {name}")
            if "/" in name
            else unknown("named config", name, known)
        )
    return name


def _evaluate(scope: Any, fixed: Any, **layers: Any) -> Any:
    summary = scope(fixed, **layers)
    if isinstance(
        scope, ConfigDict
    ):  # it takes any key that an earlier scope passed on for its own
        summary.added = scope(fixed).added
    return summary


def prepared(values: Mapping[str, Any]) -> dict[str, Any]:
    values = {
        key: _protected(value)
        for key, value in values.items()
        if key != "seed" or value is not None
    }
    if is_number(seed := values.get("seed", "")) and not (is_whole(seed) and abs(seed) < 2**63):
        values["seed"] = str(seed)  # the same randomness, in a form that MongoDB can hold
    for key in values:
        if not _are_valid_keys(key.split(".")):
            raise InputError(f"{key!r} cannot be a config key")
    return values


def _protected(value: Any) -> Any:
    if isinstance(value, Mapping):
        mapping = {str(key): _protected(item) for key, item in value.items()}
        return mapping if _are_valid_keys(list(mapping)) else _Labels(mapping)
    if isinstance(value, list | tuple):
        return [_protected(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def unprotected(value: Any) -> Any:
    if isinstance(value, dict | _Labels):
        return {key: unprotected(item) for key, item in value.items() if key != "__doc__"}
    return [unprotected(item) for item in value] if isinstance(value, list) else value


def _are_valid_keys(keys: list[str]) -> bool:
    try:
        return not any(map(assert_is_valid_key, keys))
    except LookupError:
        return False
