"""Imports our modules and loads compiled kernels, so that a `warm_server`'s forks need not.

Sacred is left for each fork to import, because `experiments.probe` hooks into that import.
"""

import sys
from importlib import import_module

import numpy as np
from warm_processes import trials_started_by, warm_popen

from mlcore import RandomForestClassifier, RandomForestRegressor

MODULES = [
    "distributed",
    "skops.io",
    "experiments.models.saved",
    "experiments.store.mongo.mirror",
    "experiments.tables.training_table",
    "experiments.views.score_pictures",
]

for module in MODULES:
    import_module(module)

for forest_class in (RandomForestClassifier, RandomForestRegressor):
    forest = forest_class(n_trees=1, n_jobs=1)
    forest.fit(np.eye(2), [0, 1])
    forest.predict(np.eye(2))

# Forks inherit this patch, so the trials that they start are also forked from a warm server.
warm_trials_patch = trials_started_by(warm_popen)
warm_trials_patch.start()
assert "sacred" not in sys.modules
