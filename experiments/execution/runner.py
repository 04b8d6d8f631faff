"""Running jobs so that each leaves exactly one record."""

import re
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from experiments.config.names import is_script
from experiments.config.plain import to_json
from experiments.execution.job import Job, TrialFiles
from experiments.execution.workers import Workers
from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.records import FORMAT
from mlcore.errors import Failure, InputError

TICK_SECONDS = 0.5
_EXIT_CODES = re.compile(r"exit codes of the workers are \{(.*?)\}")  # in loky's message


class _Task(NamedTuple):
    key: Hashable
    job: Job


def run_jobs(
    jobs: Iterable[tuple[Hashable, Job]],
    store: FolderStore,
    workers: Workers,
    tick: Callable[[], None] = lambda: None,
) -> Iterator[tuple[Any, FolderRecord]]:
    """Each job's key and record, as it ends. `tick` is called now and then meanwhile."""
    queue = _Queue(jobs, workers)
    queue.submit_more()
    while queue.running:
        ended, _ = wait(queue.running, timeout=TICK_SECONDS, return_when=FIRST_COMPLETED)
        for future in ended:
            task = queue.running.pop(future)
            files = queue.collect(task, future)
            if files:
                yield task.key, store.adopt(files.files, files.shared)
        tick()
        queue.submit_more()


class _Queue:
    """Submits a few jobs at a time, so that a huge plan takes little memory.

    A crash takes all running jobs with it. Each is then run alone, which shows whose fault it was.
    """

    def __init__(self, jobs: Iterable[tuple[Hashable, Job]], workers: Workers) -> None:
        self.running: dict[Future[TrialFiles], _Task] = {}
        self._workers = workers
        self._waiting = (_Task(key, job) for key, job in jobs)
        self._suspects: list[_Task] = []
        self._is_trying_a_suspect = False

    def submit_more(self) -> None:
        if not self.running:
            self._is_trying_a_suspect = bool(self._suspects)
            if self._suspects:
                self._submit(self._suspects.pop())
        if self._is_trying_a_suspect or self._suspects:
            return
        room = max(0, self._workers.capacity() - len(self.running))
        for task in islice(self._waiting, room):
            self._submit(task)

    def collect(self, task: _Task, future: "Future[TrialFiles]") -> TrialFiles | None:
        """The record of a job that has ended; None if it will be run again."""
        try:
            return future.result()
        except CancelledError:
            message = "the cluster has dropped the trials; the same command runs the rest"
            raise Failure(message) from None
        except Exception as error:
            if isinstance(error, BrokenExecutor) and not self._is_trying_a_suspect:
                self._suspects.append(task)
                return None
            return _record_of_failure(task.job, _cause(error))

    def _submit(self, task: _Task) -> None:
        future = self._workers.submit(task.job)
        self.running[future] = task


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    kind = type(error).__name__
    has_crashed = isinstance(error, BrokenExecutor) or kind == "KilledWorker"  # which is Dask's
    if not has_crashed:
        return f"{kind}: {error}"
    exit_codes = _EXIT_CODES.search(str(error))
    if exit_codes:
        return f"its process crashed or was killed: {exit_codes[1]}"
    return "its process crashed or was killed"


def _record_of_failure(job: Job, cause: str) -> TrialFiles:
    """The files for a job that left none itself."""
    if is_script(job.experiment):
        script = Path(job.experiment)
        name = script.stem
        place = {"base_dir": str(script.parent), "mainfile": script.name}
    else:
        name = job.experiment
        place = {"mainfile": f"experiments/{name}.py"}
    now = datetime.now(UTC).replace(tzinfo=None).isoformat()
    meta = {"uid": uuid.uuid4().hex, "experiment": name, "cwd": job.cwd, "format": FORMAT}
    run = {
        "experiment": {"name": name, "sources": [], **place},
        "start_time": now,
        "stop_time": now,
        "meta": meta | job.meta,
        "status": "FAILED",
        "fail_trace": [cause],
        "artifacts": [],
    }
    files = {
        "run.json": to_json(run).encode(),
        "config.json": to_json(job.config, indent=2).encode(),
    }
    return TrialFiles(files, shared={})
