"""What a warm process has done before it is forked: the imports, loading the kernels, and slow look-ups."""

import gc
import inspect
from pathlib import Path

import numpy as np

from experiments.store.script_files import imported_packages
from experiments.tracking.provenance import host_info
from mlcore import RandomForestClassifier

RandomForestClassifier(1, n_jobs=1).fit(np.eye(2), [0, 1]).predict(np.eye(2))
imported_packages([Path(__file__)])
host_info([])
inspect.stack()  # as each Sacred experiment does; the first call looks at every module
gc.freeze()
