"""On the client: the connection to a cluster, as the runner sees it."""

import asyncio
import logging
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from experiments.execution.cluster.following import Follower, Trial
from experiments.execution.cluster.receiving import IncomingRecord
from experiments.execution.workers import JOBS_PER_WORKER, AnyJob, Workers
from experiments.store.folders import FolderStore
from experiments.terminal.streams import tell
from mlcore.errors import Failure, InputError

CONNECT_SECONDS = 5
# Dask gives "distributed.client" a level of its own, so silencing "distributed" is not enough.
_LOGGERS = ("distributed", "distributed.client")


@contextmanager
def cluster_workers(scheduler: str) -> Iterator[Workers]:
    with ExitStack() as tidying:
        client = _connect(scheduler)
        # Dask would log a lost scheduler with tracebacks. We report it ourselves, in one line.
        for logger in map(logging.getLogger, _LOGGERS):
            original_level = logger.level
            tidying.callback(logger.setLevel, original_level)
            logger.setLevel(logging.CRITICAL)
        tidying.callback(client.close)
        threads_by_worker = client.nthreads()
        if not threads_by_worker:
            tell(f"Waiting for workers to join {scheduler}.")
        follower = Follower(client, scheduler, threads_by_worker)
        client.sync(follower.start)
        tidying.callback(client.sync, follower.close)
        yield _Cluster(follower, client.loop.asyncio_loop)


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        message = '--scheduler needs the dask extra: pip install "dask[distributed]"'
        raise InputError(message) from None
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError:
        message = f"--scheduler must be an address such as tcp://HOST:8786; got {scheduler}"
        raise InputError(message) from None
    except OSError:
        raise Failure(f"no Dask scheduler answers at {scheduler}") from None


class _Cluster(Workers):
    """A cluster's workers. The event loop does the talking, so no method waits for the network."""

    def __init__(self, follower: Follower, loop: asyncio.AbstractEventLoop) -> None:
        self._follower = follower
        self._loop = loop
        self._trials = WeakKeyDictionary[Future[None], Trial]()

    def capacity(self) -> int:
        n_threads = sum(self._follower.threads.values())
        return JOBS_PER_WORKER * max(1, n_threads)

    def submit_queued(self, job: AnyJob, store: FolderStore) -> Future[None]:
        trial = Trial(job, IncomingRecord(job, store, self._follower.paths_on_client))
        future = self._start(self._follower.run(trial))
        self._trials[future] = trial
        return future

    def run_id_of(self, future: Future[Any]) -> int | None:
        return self._trials[future].record.run_id

    def interrupt(self, job: AnyJob) -> bool:
        for trial in self._trials.values():
            if trial.job is job:
                self._start(self._follower.interrupt(trial))
        return True  # the caller should wait for the job's future

    def _start(self, coroutine: Coroutine[Any, Any, None]) -> Future[None]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)
