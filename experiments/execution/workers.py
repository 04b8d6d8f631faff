"""Where trials run on this machine.

Our own experiments run in this process, or in warm ones beside it. A user's command is a process
of its own anyway, so a thread watches over it.
"""

import threading
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, Protocol

from experiments.execution.job import Job, TrialFiles, run_job
from experiments.execution.program import CommandJob
from experiments.execution.supervising import supervise
from experiments.store.files import scratch_folder
from experiments.store.folders import FolderStore
from experiments.store.footprint import THREAD_VARIABLES

JOBS_PER_WORKER = 2  # one running and one waiting, so that it is never idle


class Workers(Protocol):
    def capacity(self) -> int:
        """How many jobs to keep submitted."""

    def submit(self, job: Job) -> Future[TrialFiles]: ...

    def submit_command(self, job: CommandJob, store: FolderStore, run_id: int) -> Future[Any]:
        """The future gives the record's files, or None if they are already in the store."""


class _LocalWorkers:
    def __init__(self, n_workers: int, thread_limits: dict[str, str]) -> None:
        self.warm_pool: Any = None
        self.has_commands = False
        self._n_workers = n_workers
        self._thread_limits = thread_limits
        self._supervisors = ThreadPoolExecutor(n_workers)
        self._stop = threading.Event()

    def capacity(self) -> int:
        """A command is on record as running once it is submitted, so none may wait."""
        if self.warm_pool is None or self.has_commands:
            return self._n_workers
        return JOBS_PER_WORKER * self._n_workers

    def submit(self, job: Job) -> Future[TrialFiles]:
        if self.warm_pool:
            return self.warm_pool.submit(job)
        future: Future[TrialFiles] = Future()
        try:
            future.set_result(run_job(job, sent={}))
        except Exception as error:
            future.set_exception(error)
        return future

    def submit_command(self, job: CommandJob, store: FolderStore, run_id: int) -> Future[Any]:
        environment = {**self._thread_limits, **job.program.environment}
        job = replace(job, program=replace(job.program, environment=environment))
        absolute_store = FolderStore(store.path.absolute())  # our experiments change the directory
        return self._supervisors.submit(supervise, job, absolute_store, run_id, self._stop)

    def stop_commands(self) -> None:
        self._stop.set()
        self._supervisors.shutdown()


@contextmanager
def one_at_a_time() -> Iterator[Workers]:
    """For a few jobs. Our own experiments run in this process, which is quickest then."""
    workers = _LocalWorkers(n_workers=1, thread_limits={})
    try:
        yield workers
    finally:
        workers.stop_commands()


@contextmanager
def local_workers(
    n_workers: int | None, n_trials: int, has_ours: bool, has_commands: bool
) -> Iterator[Workers]:
    """Workers that share the cores; by default, one worker for each core."""
    from joblib import cpu_count

    from experiments.execution.warm import WarmPool
    from mlcore.threads import thread_count

    n_cores = min(cpu_count(), thread_count(-1))  # joblib knows of a container's quota
    n_workers = max(1, min(n_workers or n_cores, n_trials))
    threads_per_worker = max(1, n_cores // n_workers)
    thread_limits = dict.fromkeys(THREAD_VARIABLES, str(threads_per_worker))
    workers = _LocalWorkers(n_workers, thread_limits)
    workers.has_commands = has_commands
    with ExitStack() as tidying:
        tidying.callback(workers.stop_commands)
        if has_ours:
            # The scratch folder is the client's, since a worker is killed with no time to tidy up.
            scratch = tidying.enter_context(scratch_folder())
            workers.warm_pool = WarmPool(n_workers, thread_limits, scratch)
            tidying.callback(workers.warm_pool.kill)
            workers.warm_pool.start()
        yield workers


@contextmanager
def workers_for(jobs: Collection[Job | CommandJob]) -> Iterator[Workers]:
    """For the runs of a check. Only commands are worth running side by side."""
    n_commands = len([job for job in jobs if isinstance(job, CommandJob)])
    if n_commands > 1:
        has_ours = n_commands < len(jobs)
        workers = local_workers(None, len(jobs), has_ours, has_commands=True)
    else:
        workers = one_at_a_time()
    with workers as started:
        yield started
