"""What a warm process has done before it is forked: the imports, and loading the kernels."""

import gc

import numpy as np

import experiments.forest
import experiments.hr_forest
import experiments.store.mongo.mirror
import experiments.tracking.scripts
import experiments.trials.workers  # noqa: F401
from mlcore import RandomForestClassifier

RandomForestClassifier(1, n_jobs=1).fit(np.eye(2), [0, 1]).predict(np.eye(2))
gc.freeze()
