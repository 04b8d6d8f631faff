"""Trials on a Dask cluster."""

import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from experiments.execution.job import Job, TrialFiles, run_job
from experiments.execution.workers import JOBS_A_WORKER, Workers
from experiments.terminal.streams import tell
from mlcore.errors import Failure, InputError

CONNECT_SECONDS = 5


@contextmanager
def cluster_workers(scheduler: str) -> Iterator[Workers]:
    with _connect(scheduler) as client:
        cluster = _Cluster(client)
        if cluster.n_workers() == 0:
            tell(f"Waiting for workers to join {scheduler}.")
        yield Workers(cluster.submit, cluster.capacity)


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


class _Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._executor = client.get_executor(pure=False)
        self._sent: dict[Path, Any] = {}  # each file's content, as a future

    def n_workers(self) -> int:
        return len(self._client.nthreads())

    def capacity(self) -> int:
        return JOBS_A_WORKER * max(1, self.n_workers())

    def submit(self, job: Job) -> "Future[TrialFiles]":
        files = {str(path): self._send_once(path) for path in job.needs}
        return self._executor.submit(run_job, job, files)

    def _send_once(self, path: Path) -> Any:
        if path not in self._sent:
            # As a task, not scattered: the scheduler can make it again if its worker dies.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                self._sent[path] = self._client.submit(bytes, path.read_bytes())
        return self._sent[path]
