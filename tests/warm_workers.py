"""Processes that start quickly, as forks of a server that has already imported `warm_start`."""

import functools
import multiprocessing
import os
import runpy
import sys
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

import numba

from experiments.tracking.catalog import load_experiment

STDOUT = 1
STDERR = 2


@functools.cache
def warm_context():
    """Return a multiprocessing context whose processes start warm."""
    forkserver.set_forkserver_preload(["warm_start"])
    # The server ignores our sys.path.
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
        forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def run_hr_with_others(line, barrier, err_path):
    """Run hr_forest once all processes have reached the barrier.

    This is not in its test's module, which each new process would have to import.
    """
    _redirect(STDERR, err_path)
    barrier.wait(timeout=60)
    load_experiment("hr_forest").run_commandline(line)


def start_script(words, env, out, err):
    """Return a process that acts as `python WORDS`, and prints to the files `out` and `err`."""
    process = warm_context().Process(target=_be_the_script, args=(words, dict(env), out, err))
    process.start()
    return process


def _redirect(descriptor, path):
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(file, descriptor)


def _be_the_script(words, env, out, err):
    _redirect(STDOUT, out)
    _redirect(STDERR, err)
    os.environ.clear()
    os.environ.update(env)
    numba.config.reload_config()  # numba read the environment when the server imported it

    script = Path(words[0]).absolute()
    sys.argv[:] = words
    sys.path.insert(0, str(script.parent))
    runpy.run_path(str(script), run_name="__main__")
