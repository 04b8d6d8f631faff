"""Running jobs so that each leaves exactly one record."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from experiments.execution.first_record import failed_record, starting_record
from experiments.execution.job import Job, TrialFiles
from experiments.execution.outputs import writers_of
from experiments.execution.program import CommandJob
from experiments.execution.workers import Workers
from experiments.store.folders import FolderRecord, FolderStore
from mlcore.errors import Failure, InputError

TICK_SECONDS = 0.5
_EXIT_CODES = re.compile(r"exit codes of the workers are \{(.*?)\}")  # in loky's message

AnyJob = Job | CommandJob


class _Task(NamedTuple):
    key: Hashable
    job: AnyJob
    run_id: int | None = None  # a command has its id from the start


def run_jobs(
    jobs: Iterable[tuple[Hashable, AnyJob]],
    store: FolderStore,
    workers: Workers,
    tick: Callable[[], None] = lambda: None,
) -> Iterator[tuple[Any, FolderRecord]]:
    """Each job's key and record, as it ends. `tick` is called now and then meanwhile."""
    queue = _Queue(jobs, store, workers)
    queue.submit_more()
    while queue.running:
        ended, _ = wait(queue.running, timeout=TICK_SECONDS, return_when=FIRST_COMPLETED)
        for future in ended:
            task = queue.running.pop(future)
            record = queue.collect(task, future)
            if record:
                yield task.key, record
        tick()
        queue.submit_more()


def run_one_job(job: AnyJob, store: FolderStore, workers: Workers) -> FolderRecord:
    records = dict(run_jobs([("only", job)], store, workers))
    return records["only"]


class _Queue:
    """Submits a few jobs at a time, so that a huge plan takes little memory.

    A worker's crash takes all running jobs with it. Each is then run alone, which shows whose
    fault it was.
    """

    def __init__(
        self, jobs: Iterable[tuple[Hashable, AnyJob]], store: FolderStore, workers: Workers
    ) -> None:
        self.running: dict[Future[Any], _Task] = {}
        self._store = store
        self._workers = workers
        self._waiting = (_Task(key, job) for key, job in jobs)
        self._suspects: list[_Task] = []
        self._is_trying_a_suspect = False

    def submit_more(self) -> None:
        """Fill the workers. But suspects run one at a time, once all else has ended."""
        if not self.running:
            self._is_trying_a_suspect = bool(self._suspects)
            if self._suspects:
                self._submit(self._suspects.pop())
        if self._is_trying_a_suspect or self._suspects:
            return
        room = max(0, self._workers.capacity() - len(self.running))
        for task in islice(self._waiting, room):
            self._submit(task)

    def collect(self, task: _Task, future: Future[Any]) -> FolderRecord | None:
        """The record of a job that has ended; None if it will be run again."""
        try:
            sent_back: TrialFiles | None = future.result()
        except CancelledError:
            message = "the cluster has dropped the trials; the same command runs the rest"
            raise Failure(message) from None
        except Exception as error:
            if isinstance(error, BrokenExecutor) and not self._is_trying_a_suspect:
                self._suspects.append(task)
                return None
            sent_back = TrialFiles(failed_record(task.job, _cause(error)), shared={})
        if sent_back:
            record = self._store.adopt(sent_back.files, sent_back.shared, into=task.run_id)
        else:  # it has written its record in place
            assert task.run_id is not None
            record = self._store.read(task.run_id)
        return self._with_writers(record)

    def _submit(self, task: _Task) -> None:
        if isinstance(task.job, Job):
            self.running[self._workers.submit(task.job)] = task
            return
        run_id = task.run_id or self._store.add(starting_record(task.job))
        future = self._workers.submit_command(task.job, self._store, run_id)
        self.running[future] = task._replace(run_id=run_id)

    def _with_writers(self, record: FolderRecord) -> FolderRecord:
        """The record, saying which of its inputs another run wrote. Only the client can know."""
        if record.footprint is None:
            return record
        writers = writers_of(self._store, record.footprint.inputs)
        if not writers:
            return record
        footprint = replace(record.footprint, made_by=writers)
        self._store.update_meta(record.id, footprint=vars(footprint))
        return self._store.read(record.id)


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    kind = type(error).__name__
    has_crashed = isinstance(error, BrokenExecutor) or kind == "KilledWorker"  # Dask's error
    if not has_crashed:
        return f"{kind}: {error}"
    exit_codes = _EXIT_CODES.search(str(error))
    if exit_codes:
        return f"its process crashed or was killed: {exit_codes[1]}"
    return "its process crashed or was killed"
