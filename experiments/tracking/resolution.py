"""Converting config values to a form that Sacred accepts, and having Sacred resolve the config.

A "scaffold" is Sacred's state of one ingredient. A mapping is "protected" by wrapping it in
`_Labels`, so that Sacred leaves its keys alone.
"""

import copy
import functools
import importlib.util
import logging
import os
import secrets
from collections import UserDict
from collections.abc import Iterable, Mapping, Sequence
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

RANDOM_SEED_LIMIT = 10**9  # as for the seeds that Sacred draws
INT64_LIMIT = 2**63  # MongoDB holds no larger integer


class _Labels(UserDict[str, Any]):
    """A mapping with keys such as `<=50K` or `a.b`, which Sacred would refuse or take apart.

    This is not a subclass of dict, so Sacred treats it as a single value.
    """


def resolve(
    experiment: sacred.Experiment, command: str, updates: Mapping[str, Any], sources: Sequence[Any]
) -> Run:
    """A run whose config is resolved but not yet checked.

    `sources` are the named configs, each as `named_config()` returns it.
    """
    stand_in = copy.copy(experiment)
    # The stand-in asks the original for its source files and packages, which are found only once.
    stand_in.get_experiment_info = experiment.get_experiment_info
    stand_in.logger = experiment.logger or logging.getLogger(experiment.path)
    # Left to itself, Sacred would draw the default seed from a generator that the last run seeded.
    random_seed = ConfigDict({"seed": secrets.randbelow(RANDOM_SEED_LIMIT)})
    scopes = [random_seed, *experiment.configurations]
    stand_in.configurations = [functools.partial(_evaluate, scope) for scope in scopes]
    names = [_safe_name(source, position) for position, source in enumerate(sources)]
    stand_in.named_configs = dict(zip(names, sources, strict=True))

    # With `force`, Sacred skips its own checks of the keys. Ours are in `config_checks`.
    run = _patched_module().create_run(stand_in, command, prepared(updates), names, force=True)
    seed = run.config.pop("seed")
    run.config = unprotected(run.config)
    run.config["seed"] = seed  # so that it comes last
    return run


def connect(run: Run) -> None:
    """Give the captured functions this run's config."""
    for scaffold in run.scaffolds:
        scaffold.config = unprotected(scaffold.config)
    for scaffold in run.scaffolds:
        scaffold.connect(run)


def without_hooks(experiment: sacred.Experiment) -> Any:
    """A copy of the experiment that has no config hooks."""
    unhooked = copy.copy(experiment)
    unhooked.config_hooks = []
    return unhooked


def named_config(experiment: sacred.Experiment, name: str) -> Any:
    """The source of config values for `name`, as in `with name` on the command line.

    For a file, or one of the experiment's own named configs, the source is a callable. For an
    ingredient's named config, the source is the name itself, which Sacred looks up.
    """
    known = dict(experiment.gather_named_configs())
    if name in experiment.named_configs:
        return known[name]
    if name.lower().endswith(SUFFIXES) or os.path.isfile(name):
        values = prepared(read_mapping(name))
        return ConfigDict(convert_to_nested_dict(values))
    if name in known:
        return name
    if "/" in name:
        raise InputError(f"there is no config file {name}")
    raise unknown("named config", name, known)


def prepared(values: Mapping[str, Any]) -> dict[str, Any]:
    """Config values in a form that Sacred takes. Raises InputError for a key that is not valid."""
    protected = {key: _protected(value) for key, value in values.items()}
    seed = protected.get("seed")
    if seed is None:
        protected.pop("seed", None)  # so that a random seed is drawn
    elif is_number(seed) and not _is_int64(seed):
        # MongoDB can hold the text, and `seeding` treats it the same as the number.
        protected["seed"] = str(seed)
    for key in protected:
        if not _are_valid_keys(key.split(".")):
            raise InputError(f"{key!r} cannot be a config key")
    return protected


def unprotected(value: Any) -> Any:
    """A value that has been through Sacred, in plain dicts and lists, without any `__doc__`."""
    if isinstance(value, dict | _Labels):
        return {key: unprotected(item) for key, item in value.items() if key != "__doc__"}
    if isinstance(value, list):
        return [unprotected(item) for item in value]
    return value


def _protected(value: Any) -> Any:
    """The value as plain data. A mapping is wrapped in `_Labels` if Sacred would refuse a key."""
    if isinstance(value, Mapping):
        mapping = {str(key): _protected(item) for key, item in value.items()}
        return mapping if _are_valid_keys(mapping) else _Labels(mapping)
    if isinstance(value, list | tuple):
        return [_protected(item) for item in value]
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        return value.tolist()
    return value


def _are_valid_keys(keys: Iterable[str]) -> bool:
    try:
        for key in keys:
            assert_is_valid_key(key)
    except LookupError:
        return False
    return True


def _is_int64(number: Any) -> bool:
    return is_whole(number) and abs(number) < INT64_LIMIT


def _safe_name(source: Any, position: int) -> str:
    """The name by which Sacred is to know a source from `named_config`.

    If a named config has the same name as a file, Sacred loads the file, and may unpickle it. So
    the names that we make up start with NUL, which no file name can hold.
    """
    if isinstance(source, str):
        return source
    return f"\0{position}"


def _evaluate(scope: Any, fixed: Any, **layers: Any) -> Any:
    """Sacred's summary of what a config function or dict gives.

    `fixed` holds the updates. The summary's `added` lists the updated keys that this scope does
    not define.
    """
    summary = scope(fixed, **layers)
    if isinstance(scope, ConfigDict):
        # A ConfigDict counts the keys of earlier scopes (in `layers`) as its own, so `added` is
        # taken from a second call without them.
        summary.added = scope(fixed).added
    return summary


@functools.cache
def _patched_module() -> Any:
    """A private copy of Sacred's `initialize` module, so that our changes affect no other code."""
    spec: Any = importlib.util.find_spec("sacred.initialize")
    module: Any = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.Run = Run
    module.get_host_info = provenance.host_info
    module.create_rnd = _create_rnd_from_any_seed
    # Sacred's last step hands the config to the captured functions. It is put off until `connect`,
    # so that a config can be resolved during another run.
    module.Scaffold.connect = module.Scaffold.finalize_initialization
    module.Scaffold.finalize_initialization = _keep_for_connecting
    return module


def _create_rnd_from_any_seed(seed: Any) -> Any:
    if is_whole(seed) and seed >= 0:
        return create_rnd(seed)
    return create_rnd(seeding.integer(seed, "text"))


def _keep_for_connecting(scaffold: Any, run: Run) -> None:
    run.scaffolds = (*run.scaffolds, scaffold)
