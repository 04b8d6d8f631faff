"""The names, parameters, config keys and options of the code that is imported, as JSON data."""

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


def surface():
    found = {
        "python": python_surface(),
        "configs": {name: configs_of(name) for name in EXPERIMENTS},
        "experiment options": dict.fromkeys(experiment("forest").get_default_options(), True),
        "options": {name: options_of(name) for name in commands.COMMANDS},
        "choices": {name: choices_of(name) for name in commands.COMMANDS},
        "random": {str(seed): random_numbers(seed) for seed in (42, "Seed")},
    }
    return json.loads(json.dumps(found))  # as a fixture reads back: keys as text, tuples as lists


def python_surface():
    """Return the parameters of each public callable, and under "names" all else that is public."""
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
    found["names"] = dict.fromkeys([*mlcore.__all__, *constants], True)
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
        if inspect.isclass(parameter.default) and parameter.default is not parameter.empty:
            default = parameter.default.__name__  # the class may move to another module
        found[position] = f"{parameter.name} {parameter.kind.name} {default}"
    return found


def experiment(name):
    return importlib.import_module(f"experiments.{name}").ex


def configs_of(name):
    """Return what each of an experiment's named configs sets, and under "" its defaults."""
    ex = experiment(name)
    required = {"seed": 1}
    if name in ("forest", "linear_model"):
        required["data"] = "t.csv"
    configs = {named: ex.named_values([named]) for named in ex.named_configs}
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
    """Return the words that each flag takes, as keys, so that a later release may add more."""
    return {
        flag: dict.fromkeys(action.choices, True)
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
