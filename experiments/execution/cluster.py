"""Trials on a Dask cluster."""

import functools
import os
import threading
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.config.secrets import looks_secret
from experiments.execution.first_record import starting_record
from experiments.execution.job import Job, TrialFiles, files_of_run, run_job
from experiments.execution.layout import Layout
from experiments.execution.program import CommandJob
from experiments.execution.supervising import supervise
from experiments.execution.workers import JOBS_PER_WORKER, AnyJob, Workers
from experiments.probe.view import is_within
from experiments.store.digests import files_among
from experiments.store.files import scratch_folder
from experiments.store.folders import FolderStore
from experiments.terminal.streams import tell
from mlcore.errors import Failure, InputError

CONNECT_SECONDS = 5


@contextmanager
def cluster_workers(scheduler: str) -> Iterator[Workers]:
    with _connect(scheduler) as client:
        cluster = _Cluster(client)
        if cluster.n_workers() == 0:
            tell(f"Waiting for workers to join {scheduler}.")
        yield cluster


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
    def __init__(self, client: Any) -> None:
        self._client = client
        self._executor = client.get_executor(pure=False)
        self._sent: dict[Path, Any] = {}  # each file's content, as a future

    def n_workers(self) -> int:
        return len(self._client.nthreads())

    def capacity(self) -> int:
        return JOBS_PER_WORKER * max(1, self.n_workers())

    def submit(self, job: Job) -> "Future[TrialFiles]":
        files = {str(path): self._send_once(path) for path in job.needs}
        return self._executor.submit(run_job, job, files)

    def submit_isolated(self, job: AnyJob, store: FolderStore, run_id: int) -> "Future[TrialFiles]":
        """Send the command with the files it is known to read, and the project's small files."""
        if isinstance(job, Job):
            return self.submit(job)
        snapshot = job.layout.copies if job.layout else {}
        paths = [path for path, copy in snapshot.items() if not _looks_secret(path, copy)]
        paths += map(str, files_among(job.needs))
        files = {}
        for path in paths:
            source = Path(snapshot.get(path, path))
            files[path] = self._send_once(source)
        return self._executor.submit(run_sent_command, replace(job, layout=None), run_id, files)

    def _send_once(self, path: Path) -> Any:
        if path not in self._sent:
            # As a task, not scattered: the scheduler can make it again if its worker dies.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                self._sent[path] = self._client.submit(bytes, path.read_bytes())
        return self._sent[path]


@functools.cache
def _looks_secret(original: str, copy: str) -> bool:
    return looks_secret(os.path.basename(original), Path(copy))


def run_sent_command(job: CommandJob, run_id: int, sent: Mapping[str, bytes]) -> TrialFiles:
    """On a worker: the record of a command, run on the files that were sent with it."""
    with scratch_folder() as scratch:
        copies = {}
        for number, (original, content) in enumerate(sent.items()):
            copy = scratch / str(number)
            copy.write_bytes(content)
            copies[original] = str(copy)
        job = replace(job, layout=_layout_on_worker(job.program.cwd, copies))
        store = FolderStore(scratch / "runs")
        store.add(starting_record(job), wanted=run_id)
        supervise(job, store, run_id, interrupt=threading.Event())
        return files_of_run(store, run_id)


def _layout_on_worker(project: str, copies: dict[str, str]) -> Layout:
    """The sent copies, with the rest of the project if the worker shares the client's disk."""
    if not os.path.isdir(project):
        return Layout.staged(project, copies)
    layout = Layout.of_project(project)
    in_project = {path: copy for path, copy in copies.items() if is_within(path, project)}
    return replace(layout, copies=layout.copies | in_project)
