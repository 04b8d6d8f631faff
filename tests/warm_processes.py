"""Processes forked from one that has imported `warm_start`. A new one would spend seconds on that."""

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


@functools.cache
def warm_context():
    forkserver.set_forkserver_preload(["warm_start"])
    with mock.patch.dict(
        os.environ, PYTHONPATH=os.pathsep.join(sys.path)
    ):  # the server ignores our sys.path
        forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def run_hr_with_others(line, start, err):
    """Not in its test's module, which each new process would have to import."""
    _redirect(2, err)
    start.wait(60)
    load_experiment("hr_forest").run_commandline(line)


def start_script(words, env, out, err):
    process = warm_context().Process(target=_be_the_script, args=(words, dict(env), out, err))
    process.start()
    return process


def _redirect(descriptor, path):
    os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)


def _be_the_script(words, env, out, err):
    _redirect(1, out)
    _redirect(2, err)
    os.environ.clear()
    os.environ.update(env)
    numba.config.reload_config()
    script = Path(words[0]).absolute()
    sys.argv[:], sys.path[:0] = words, [str(script.parent)]
    runpy.run_path(str(script), run_name="__main__")
