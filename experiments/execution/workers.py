"""Where trials run: warm processes on this machine, or a Dask cluster."""

import faulthandler
import gc
import os
import shutil
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from experiments.config.names import is_script
from experiments.execution.job import Job, TrialFiles, run_job
from experiments.store.files import scratch_folder
from experiments.terminal.streams import tell
from mlcore.errors import Failure, InputError
from mlcore.threads import thread_count


class Workers(NamedTuple):
    submit: Callable[[Job], "Future[TrialFiles]"]
    capacity: Callable[[], int]  # how many trials to keep submitted


def workers_for(jobs: Collection[Job]) -> AbstractContextManager[Workers]:
    """Our own experiments run here, which is quickest for a few. A script may crash, so it gets another process."""
    if any(is_script(job.experiment) for job in jobs):
        return local_workers(None, len(jobs))

    def submit(job: Job) -> "Future[TrialFiles]":
        future: Future[TrialFiles] = Future()
        try:
            future.set_result(run_job(job, {}))
        except Exception as error:
            future.set_exception(error)
        return future

    return nullcontext(Workers(submit, lambda: 1))


@contextmanager
def local_workers(n_workers: int | None, n_trials: int) -> Iterator[Workers]:
    from joblib import cpu_count
    from joblib.externals.loky import get_reusable_executor

    cores = min(cpu_count(), thread_count(-1))  # joblib knows of a container's quota
    count = max(1, min(n_workers or cores, n_trials))
    limits = dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(max(1, cores // count))
    )
    scratch = (cleanup := ExitStack()).enter_context(
        scratch_folder()
    )  # a worker is killed with no time to tidy up
    executor, follow = None, partial(_follow_parent, os.getpid(), scratch)

    def submit(*call: Any) -> "Future[TrialFiles]":
        nonlocal executor
        # The same executor each time, unless a worker has died and broken it.
        executor = get_reusable_executor(count, timeout=3600, initializer=follow, env=limits)
        return executor.submit(*call)

    try:
        submit(int)  # they start now, while the client checks its plan
        yield Workers(lambda job: submit(run_job, job, {}), lambda: 2 * count)
    finally:
        if executor:
            executor.shutdown(kill_workers=True)
        cleanup.close()


def _follow_parent(client_id: int, scratch: Path) -> None:
    """Ctrl-C is the client's to handle; and if the client is killed, its workers must not linger."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what a trial prints is in its record
    tempfile.tempdir = str(scratch)
    faulthandler.disable()  # the client reports a crash

    def watch() -> None:
        with suppress(psutil.Error):  # not by getppid, which on Windows never changes
            client = psutil.Process(client_id)
            while client.is_running() and client.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    gc.set_threshold(50_000)  # or it spends its time collecting what its imports made


@contextmanager
def cluster_workers(scheduler: str) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs the dask extra: pip install "dask[distributed]"'
        ) from None
    try:
        client = Client(scheduler, timeout=5, set_as_default=False)
    except ValueError:
        raise InputError(
            f"--scheduler must be an address such as tcp://HOST:8786; got {scheduler}"
        ) from None
    except OSError:
        raise Failure(f"no Dask scheduler answers at {scheduler}") from None
    sent: dict[Path, Any] = {}

    def submit(job: Job) -> "Future[TrialFiles]":
        for path in {*job.needs} - sent.keys():
            # As a task, not scattered: the scheduler can make it again if the worker that holds it dies.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                sent[path] = client.submit(bytes, path.read_bytes())
        return executor.submit(run_job, job, {str(path): sent[path] for path in job.needs})

    with client:
        executor = client.get_executor(pure=False)
        if not client.nthreads():
            tell(f"Waiting for workers to join {scheduler}.")
        yield Workers(submit, lambda: 2 * max(1, len(client.nthreads())))
