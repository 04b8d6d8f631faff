"""Where trials run on this machine: in this process, or in warm ones beside it."""

import faulthandler
import gc
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from experiments.config.names import is_script
from experiments.execution.job import Job, TrialFiles, run_job
from experiments.store.files import scratch_folder
from mlcore.threads import thread_count

JOBS_A_WORKER = 2  # one running and one waiting, so that it is never idle
IDLE_SECONDS = 3600  # after which loky would end a worker; a search may think for a while
WATCH_SECONDS = 0.5
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_ALLOCATIONS_A_COLLECTION = 50_000  # with Python's 700, a worker keeps scanning what imports made


class Workers(NamedTuple):
    submit: Callable[[Job], "Future[TrialFiles]"]
    capacity: Callable[[], int]  # how many trials to keep submitted


def workers_for(jobs: Collection[Job]) -> AbstractContextManager[Workers]:
    """This process, which is quickest for a few jobs; but others if a script might crash it."""
    if any(is_script(job.experiment) for job in jobs):
        return local_workers(n_workers=None, n_trials=len(jobs))
    return nullcontext(Workers(_run_here, capacity=lambda: 1))


def _run_here(job: Job) -> "Future[TrialFiles]":
    future: Future[TrialFiles] = Future()
    try:
        future.set_result(run_job(job, sent={}))
    except Exception as error:
        future.set_exception(error)
    return future


@contextmanager
def local_workers(n_workers: int | None, n_trials: int) -> Iterator[Workers]:
    """Processes that share the cores; by default, one for each."""
    from joblib import cpu_count

    n_cores = min(cpu_count(), thread_count(-1))  # joblib knows of a container's quota
    n_workers = max(1, min(n_workers or n_cores, n_trials))
    # The scratch folder is the client's, since a worker is killed with no time to tidy up.
    with scratch_folder() as scratch:
        pool = _Pool(n_workers, n_threads=max(1, n_cores // n_workers), scratch=scratch)
        try:
            pool.start()
            yield Workers(pool.submit, capacity=lambda: JOBS_A_WORKER * n_workers)
        finally:
            pool.kill()


class _Pool:
    def __init__(self, n_workers: int, n_threads: int, scratch: Path) -> None:
        self._n_workers = n_workers
        self._environment = dict.fromkeys(_THREAD_VARIABLES, str(n_threads))
        self._initializer = partial(_follow_parent, os.getpid(), scratch)
        self._executor: Any = None

    def start(self) -> None:
        """Any task starts the processes. They then import while the client checks its plan."""
        self._working_executor().submit(int)

    def submit(self, job: Job) -> "Future[TrialFiles]":
        return self._working_executor().submit(run_job, job, {})

    def kill(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)

    def _working_executor(self) -> Any:
        """The same executor each time, unless a worker has died and broken it."""
        from joblib.externals.loky import get_reusable_executor

        self._executor = get_reusable_executor(
            self._n_workers,
            timeout=IDLE_SECONDS,
            initializer=self._initializer,
            env=self._environment,
        )
        return self._executor


def _follow_parent(client_id: int, scratch: Path) -> None:
    """Set up a worker. Ctrl-C is the client's to handle, and no worker may outlive the client."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)  # what a trial prints is in its record
    tempfile.tempdir = str(scratch)
    faulthandler.disable()  # the client reports a crash
    threading.Thread(target=_exit_with_client, args=(client_id, scratch), daemon=True).start()
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)


def _exit_with_client(client_id: int, scratch: Path) -> None:
    with suppress(psutil.Error):  # not by getppid, which on Windows never changes
        client = psutil.Process(client_id)
        while client.is_running() and client.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
