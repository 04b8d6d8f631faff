"""What the server for our own code has done before it forks: imports, and loading kernels.

Sacred is not imported, since the probe must see that happen.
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

trials_started_by(warm_popen).start()
assert "sacred" not in sys.modules
