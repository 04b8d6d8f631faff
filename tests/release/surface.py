"""The project's public names, parameters, config keys and options, as JSON data."""

import argparse
import importlib
import inspect
import json
import random

import numpy as np

import experiments
import mlcore
from experiments import commands, evaluation
from experiments.tracking import Experiment, Run
from mlcore import rules, seeding

EXPERIMENTS = ("hr_forest", "forest", "linear_model", "linear_regression", "boston_regression")
ESTIMATORS = [name for name in mlcore.__all__ if not name.endswith("Error")]
EXPERIMENT_METHODS = (
    "run",
    "run_commandline",
    "configure",
    "named_values",
    "config",
    "named_config",
    "config_hook",
    "main",
    "automain",
)
RUN_METHODS = ("log_scalar", "add_artifact", "open_resource")


def as_keys(names):
    """Return the names as a dict's keys, so that a later release may add names.

    The comparison with an earlier release accepts new keys in a dict, but no change to a list.
    """
    return dict.fromkeys(names, True)


def surface():
    found = {
        "python": python_surface(),
        "configs": {name: configs_of(name) for name in EXPERIMENTS},
        "experiment options": as_keys(experiment("forest").get_default_options()),
        "options": {name: options_of(name) for name in commands.COMMANDS},
        "choices": {name: choices_of(name) for name in commands.COMMANDS},
        "random": {str(seed): random_numbers(seed) for seed in (42, "Seed")},
    }
    # Match what is read from a fixture's JSON file: keys become text, and tuples become lists.
    return json.loads(json.dumps(found))


def python_surface():
    """Return each public callable's parameters. The key "names" holds exports and constants."""
    callables = {
        "rules.Rule": rules.Rule,
        "seeding.generator": seeding.generator,
        "experiments.load_runs": experiments.load_runs,
        "experiments.load_model": experiments.load_model,
        "evaluation.TableExperiment": evaluation.TableExperiment,
        "evaluation.cross_validate": evaluation.cross_validate,
        "Experiment": Experiment,
    }
    for name in EXPERIMENT_METHODS:
        callables[f"Experiment.{name}"] = getattr(Experiment, name)
    for name in RUN_METHODS:
        callables[f"Run.{name}"] = getattr(Run, name)
    for name, function in our_public_functions(rules).items():
        callables[f"rules.{name}"] = function
    for name in ESTIMATORS:
        estimator = getattr(mlcore, name)
        callables[f"mlcore.{name}"] = estimator
        for method, function in our_public_functions(estimator).items():
            callables[f"mlcore.{name}.{method}"] = function

    constants = [name for name in vars(rules) if name.isupper()]
    found = {name: parameters(function) for name, function in callables.items()}
    found["names"] = as_keys([*mlcore.__all__, *constants])
    return found


def our_public_functions(owner):
    """Return a module's or class's functions by name, without those of other packages."""
    return {
        name: function
        for name, function in inspect.getmembers(owner, inspect.isfunction)
        if not name.startswith("_") and function.__module__.startswith("mlcore")
    }


def parameters(function):
    """Return each parameter's name, kind and default, by its position."""
    found = {}
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        default = repr(parameter.default)
        has_default = parameter.default is not parameter.empty
        if has_default and inspect.isclass(parameter.default):
            default = parameter.default.__name__  # the class may move to another module
        found[position] = f"{parameter.name} {parameter.kind.name} {default}"
    return found


def experiment(name):
    return importlib.import_module(f"experiments.{name}").ex


def configs_of(name):
    """Return the values that each named config sets. The key "" holds the default config."""
    ex = experiment(name)
    required = {"seed": 1}
    if name in ("forest", "linear_model"):
        required["data"] = "t.csv"
    configs = {config_name: ex.named_values([config_name]) for config_name in ex.named_configs}
    configs[""] = ex.configure(required)
    return configs


def arguments_of(command):
    """Return argparse's action for each of a command's flags."""
    parser = argparse.ArgumentParser()
    importlib.import_module(f"experiments.commands.{command}_command").add_arguments(parser)
    return {flag: action for action in parser._actions for flag in action.option_strings}


def options_of(command):
    """Return for each flag whether it stands alone, without a value."""
    return {flag: action.nargs == 0 for flag, action in arguments_of(command).items()}


def choices_of(command):
    """Return the words that each flag takes, for the flags that have fixed choices."""
    return {
        flag: as_keys(action.choices)
        for flag, action in arguments_of(command).items()
        if action.choices
    }


def random_numbers(seed):
    """Return a draw from each source of randomness that a user's experiment has."""
    ex = Experiment("drawing", {"size": rules.whole(1)})

    @ex.main
    def main(_seed, _rnd, seed):
        return [
            _seed,
            _rnd.random(),
            random.random(),
            np.random.random(),
            seeding.generator(seed, "mine").random(),
        ]

    return ex.run(config_updates={"seed": seed}, options={"--unobserved": True}).result
