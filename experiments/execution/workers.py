"""Where trials run on this machine.

Our own experiments run in this process, or in "warm" processes, which run one job after another.
A user's command is "isolated": it gets a process of its own, and a thread watches over it. Any job
that may have to be stopped without stopping the others is isolated too.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from typing import Any

from experiments.execution.job import Job, TrialFiles, run_job
from experiments.execution.program import CommandJob
from experiments.execution.relay import News, Seen, news_in
from experiments.execution.supervising import supervise
from experiments.store.files import scratch_folder
from experiments.store.folders import FolderStore
from experiments.store.footprint import THREAD_VARIABLES

JOBS_PER_WORKER = 2  # one running and one waiting, so that a worker is never idle
GPU_VARIABLE = "CUDA_VISIBLE_DEVICES"

AnyJob = Job | CommandJob


class Workers(ABC):
    @abstractmethod
    def capacity(self) -> int:
        """How many jobs to keep submitted."""

    def submit(self, job: Job) -> Future[TrialFiles]:
        """Start a job that is not isolated. The future gives the record's files."""
        raise NotImplementedError

    def submit_isolated(self, job: AnyJob, store: FolderStore, run_id: int) -> Future[Any]:
        """The future gives the record's files, or None if they are already in the store."""
        raise NotImplementedError

    def submit_queued(self, job: AnyJob, store: FolderStore) -> Future[None] | None:
        """Queue the job. Only workers that create a job's record themselves do this.

        Other workers return None, and the caller then uses `submit` or `submit_isolated`.
        """
        return None

    def run_id_of(self, future: Future[Any]) -> int | None:
        """The run id of a job from `submit_queued`; None if it has none yet."""
        return None

    def news_of(self, job: AnyJob, seen: Seen) -> News | None:
        """What a running job has recorded beyond `seen`; None if it writes to the store itself."""
        return None

    def interrupt(self, job: AnyJob) -> bool:
        """Ask the job to stop and finish its record. Returns whether to wait for its future."""
        return False


class _LocalWorkers(Workers):
    def __init__(
        self, n_workers: int, thread_limits: dict[str, str], gpus: Sequence[str] = ()
    ) -> None:
        self.warm_pool: Any = None
        self.has_isolated = False
        self._n_workers = n_workers
        self._supervisors = ThreadPoolExecutor(n_workers)
        self._stop = threading.Event()
        # The environment variables of each worker that is free.
        self._free_environments: SimpleQueue[dict[str, str]] = SimpleQueue()
        for position in range(n_workers):
            own_gpu = {GPU_VARIABLE: gpus[position]} if gpus else {}
            self._free_environments.put(thread_limits | own_gpu)

    def capacity(self) -> int:
        """How many jobs to keep submitted.

        Isolated jobs must not wait for a worker: they are recorded as running once submitted.
        """
        if self.warm_pool is None or self.has_isolated:
            return self._n_workers
        return JOBS_PER_WORKER * self._n_workers

    def submit(self, job: Job) -> Future[TrialFiles]:
        if self.warm_pool:
            return self.warm_pool.submit(job)
        future: Future[TrialFiles] = Future()
        try:
            future.set_result(run_job(job))
        except Exception as error:
            future.set_exception(error)
        return future

    def submit_isolated(self, job: AnyJob, store: FolderStore, run_id: int) -> Future[Any]:
        # An experiment that runs in this process may change the working directory meanwhile.
        absolute_store = FolderStore(store.path.absolute())
        return self._supervisors.submit(self._supervise, job, absolute_store, run_id)

    def news_of(self, job: AnyJob, seen: Seen) -> News | None:
        if not self._is_warm(job):
            return None
        folder = self.warm_pool.folder_of(job)
        return news_in(folder, seen) if folder else None

    def interrupt(self, job: AnyJob) -> bool:
        if self._is_warm(job):
            return self.warm_pool.interrupt(job)
        self._stop.set()
        return True

    def _is_warm(self, job: AnyJob) -> bool:
        return self.warm_pool is not None and not job.is_isolated

    def _supervise(self, job: AnyJob, store: FolderStore, run_id: int) -> None:
        variables = self._free_environments.get()
        try:
            supervise(job.with_variables(variables), store, run_id, self._stop)
        finally:
            self._free_environments.put(variables)

    def stop_isolated(self) -> None:
        self._stop.set()
        self._supervisors.shutdown()


@contextmanager
def one_at_a_time() -> Iterator[Workers]:
    """A single worker, which runs our own experiments in this process: quickest for a few jobs."""
    workers = _LocalWorkers(n_workers=1, thread_limits={})
    try:
        yield workers
    finally:
        workers.stop_isolated()


@contextmanager
def local_workers(
    n_workers: int | None,
    n_trials: int,
    has_warm: bool,
    has_isolated: bool,
    gpus: Sequence[str] = (),
) -> Iterator[Workers]:
    """Workers that share the cores; by default, one worker for each GPU, or else each core."""
    from joblib import cpu_count

    from experiments.execution.warm import WarmPool
    from mlcore.threads import thread_count

    n_threads_allowed = thread_count(-1)  # -1 asks for all
    n_cores = min(cpu_count(), n_threads_allowed)  # joblib knows of a container's quota
    if gpus:
        n_wanted = len(gpus)
    else:
        n_wanted = n_workers or n_cores
    n_workers = max(1, min(n_wanted, n_trials))
    threads_per_worker = max(1, n_cores // n_workers)
    thread_limits = dict.fromkeys(THREAD_VARIABLES, str(threads_per_worker))
    workers = _LocalWorkers(n_workers, thread_limits, gpus)
    workers.has_isolated = has_isolated
    with ExitStack() as tidying:
        tidying.callback(workers.stop_isolated)
        if has_warm:
            # This process removes the scratch folder, since killed workers cannot tidy up.
            scratch = tidying.enter_context(scratch_folder())
            workers.warm_pool = WarmPool(n_workers, thread_limits, scratch)
            tidying.callback(workers.warm_pool.kill)
            workers.warm_pool.start()
        yield workers


@contextmanager
def workers_for(jobs: Collection[Job | CommandJob]) -> Iterator[Workers]:
    """Workers for jobs that run earlier trials again, to check their results.

    Running in parallel pays off only if several of the jobs are users' commands.
    """
    n_commands = sum(isinstance(job, CommandJob) for job in jobs)
    if n_commands > 1 and not any(map(_needs_all_threads, jobs)):
        has_own_experiments = n_commands < len(jobs)
        workers = local_workers(
            n_workers=None, n_trials=len(jobs), has_warm=has_own_experiments, has_isolated=True
        )
    else:
        workers = one_at_a_time()
    with workers as started:
        yield started


def _needs_all_threads(job: AnyJob) -> bool:
    """Whether the job repeats a run that had no thread limit.

    With fewer threads, its floating-point sums could round differently.
    """
    if isinstance(job, Job) or job.run_to_repeat is None:
        return False
    had_thread_limit = any(name in job.program.environment for name in THREAD_VARIABLES)
    return not had_thread_limit
