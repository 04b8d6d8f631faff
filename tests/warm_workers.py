"""Processes for `multiprocessing` that start quickly.

They are forked from a server that has already done the slow imports, in `forkserver_preload`.
"""

import functools
import multiprocessing
import os
import sys
from multiprocessing import forkserver
from unittest import mock

from experiments.tracking.catalog import load_experiment

STDERR = 2


@functools.cache
def warm_context():
    """Return a multiprocessing context whose processes start warm."""
    forkserver.set_forkserver_preload(["forkserver_preload"])
    # The fork server ignores our sys.path, so pass it on as PYTHONPATH.
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
        forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def run_hr_forest_after_barrier(line, barrier, err_path):
    """Run hr_forest once all processes have reached the barrier.

    Each new process must import the module that defines this function. Keeping it out of
    test_mongo.py spares the processes the import of that file.
    """
    errors = os.open(err_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(errors, STDERR)
    barrier.wait(timeout=60)
    load_experiment("hr_forest").run_commandline(line)
