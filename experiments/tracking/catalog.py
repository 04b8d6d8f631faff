"""From the name of an installed experiment to its Experiment."""

import importlib

from experiments.config.names import experiment_names, refuse_unknown
from experiments.tracking.experiment import Experiment


def load_experiment(name: str) -> Experiment:
    name = str(name).removeprefix("experiments.")
    refuse_unknown("experiment", [name], experiment_names())
    return importlib.import_module(f"experiments.{name}").ex
