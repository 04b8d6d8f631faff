"""Warm worker processes, which import our experiments once and then run many trials.

The "client" is the process that starts the workers and sends them jobs.
"""

import faulthandler
import gc
import json
import os
import shutil
import signal
import tempfile
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil

from experiments.execution.job import Interrupted, Job, TrialFiles, folder_of_running, run_job

# loky ends a worker that is idle for this long. The limit is high, since workers wait while a
# search chooses its next trial.
IDLE_SECONDS = 3600
WATCH_SECONDS = 0.5  # how often a worker checks that its client is alive
_STDOUT = 1
_INTERRUPT = getattr(signal, "SIGUSR1", None)  # not SIGINT, which Ctrl-C sends to idle workers too
# At Python's default of 700, the garbage collector keeps scanning the imported modules.
_ALLOCATIONS_PER_COLLECTION = 50_000


class WarmPool:
    def __init__(self, n_workers: int, environment: dict[str, str], scratch: Path) -> None:
        self._n_workers = n_workers
        self._environment = environment
        self._initializer = partial(_set_up_worker, os.getpid(), scratch)
        self._scratch = scratch
        self._executor: Any = None

    def start(self) -> None:
        """Start the processes now, so that they import while the client checks its plan."""
        for _ in range(self._n_workers):
            self._working_executor().submit(_import_sacred)

    def submit(self, job: Job) -> "Future[TrialFiles]":
        return self._working_executor().submit(_run_interruptibly, job)

    def folder_of(self, job: Job) -> Path | None:
        return folder_of_running(job, self._scratch)

    def interrupt(self, job: Job) -> bool:
        """Have the worker end the job and send back its record. False if the job is not running."""
        folder = self.folder_of(job)
        if folder is None or _INTERRUPT is None:
            return False
        with suppress(OSError):
            run = json.loads((folder / "run.json").read_bytes())
            worker_pid = run["meta"]["process"]["pid"]
            os.kill(worker_pid, _INTERRUPT)
        return True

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


def _run_interruptibly(job: Job) -> TrialFiles:
    _set_interrupt_handler(_raise_interrupted)
    try:
        return run_job(job)
    finally:
        _set_interrupt_handler(signal.SIG_IGN)


def _set_interrupt_handler(handler: Any) -> None:
    if _INTERRUPT is not None:
        signal.signal(_INTERRUPT, handler)


def _raise_interrupted(_number: int, _frame: Any) -> None:
    raise Interrupted


def _import_sacred() -> None:
    import_module("experiments.tracking")  # this package imports Sacred, with our work-arounds


def _set_up_worker(client_pid: int, scratch: Path) -> None:
    """Prepare a new worker: it leaves Ctrl-C to the client, and exits when the client does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, _STDOUT)  # discard stdout, since a trial's record keeps what it prints
    tempfile.tempdir = str(scratch)
    faulthandler.disable()  # the client reports a crash
    threading.Thread(target=_exit_with_client, args=(client_pid, scratch), daemon=True).start()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def _exit_with_client(client_pid: int, scratch: Path) -> None:
    # Watching os.getppid() would not do: on Windows, it stays the same after the parent dies.
    with suppress(psutil.Error):
        client = psutil.Process(client_pid)
        while client.is_running() and client.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
