"""Preloaded by each Dask worker, so that its trials start quickly, as forks of a `warm_server`."""

import os

from warm_processes import trials_started_by, warm_popen

warm_trials_patch = trials_started_by(warm_popen)
warm_trials_patch.start()

# A forked trial is not a child of its worker, so it cannot find the worker with os.getppid().
os.environ["WORKER_PROCESS_ID"] = str(os.getpid())
