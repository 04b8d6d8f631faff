"""Work that the fork server does once for all its forks: imports, kernels and slow look-ups."""

import gc
import inspect
from importlib import import_module

import numpy as np

from experiments.config.names import experiment_names
from experiments.tracking.catalog import load_experiment
from experiments.tracking.provenance import host_info
from mlcore import RandomForestClassifier

for name in experiment_names():
    load_experiment(name)
import_module("experiments.execution.warm")
import_module("experiments.store.mongo.mirror")

# Fitting and predicting load the compiled kernels.
forest = RandomForestClassifier(n_trees=1, n_jobs=1)
forest.fit(np.eye(2), [0, 1])
forest.predict(np.eye(2))

# These calls cache what they find, so a forked process need not look again.
host_info(gatherers=[])
inspect.stack()  # as each Sacred experiment does; the first call looks at every module

gc.freeze()  # so that no forked process's garbage collector goes through all these objects
