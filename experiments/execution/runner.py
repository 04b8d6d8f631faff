"""Running jobs so that each leaves exactly one record."""

import re
import time
import uuid
from collections.abc import Callable, Generator, Hashable, Iterable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from experiments.execution.first_record import end_record, starting_record
from experiments.execution.job import Job, TrialFiles
from experiments.execution.outputs import writers_of
from experiments.execution.process_tree import GRACE_SECONDS
from experiments.execution.relay import Seen, take_in
from experiments.execution.stopping import INTERRUPTION, Stop, WorkersLost, cause_of
from experiments.execution.workers import AnyJob, Workers
from experiments.store.files import persistently
from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.metrics_file import JOURNAL
from experiments.store.records import DamagedRecord

TICK_SECONDS = 0.5
LIVE_AFTER_SECONDS = 1.0  # a run that takes longer is copied into the store while it goes on
_EXIT_CODES = re.compile(r"exit codes of the workers are \{(.*?)\}")  # in loky's message


@dataclass
class Task:
    """A job that has been submitted."""

    key: Any
    job: AnyJob
    run_id: int | None = None  # set once the store has a record of it
    since: float = field(default_factory=time.monotonic)  # set on submission, reset when it begins
    seen: Seen = field(default_factory=Seen)  # how much of the worker's record has been copied

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.since


def run_jobs(
    jobs: Iterable[tuple[Hashable, AnyJob]],
    store: FolderStore,
    workers: Workers,
    tick: Callable[[list[Task]], None] = lambda running: None,
    on_interrupted: Callable[[int], None] = lambda run_id: None,
) -> Generator[tuple[Any, FolderRecord], None, None]:
    """Yields each job's key and record as the job ends.

    Now and then, `tick` is called with the running tasks that have a record in the store.

    If this generator is interrupted or closed, the running jobs are left INTERRUPTED, with what
    they logged. `on_interrupted` then gets the id of each record that was not yielded.
    """
    queue = _Queue(jobs, store, workers)
    try:
        queue.submit_more()
        while queue.running:
            ended, _ = wait(queue.running, timeout=TICK_SECONDS, return_when=FIRST_COMPLETED)
            for future in ended:
                task = queue.running[future]
                record = queue.collect(future)
                if record:
                    yield task.key, record
            queue.relay()
            queue.submit_more()
            tick([task for task in queue.running.values() if task.run_id])
    finally:
        for run_id in queue.interrupt():
            on_interrupted(run_id)


def run_one_job(job: AnyJob, store: FolderStore, workers: Workers) -> FolderRecord:
    records = dict(run_jobs([("only", job)], store, workers))
    return records["only"]


class _Queue:
    """Submits a few jobs at a time, so that a huge plan takes little memory.

    A worker's crash takes all running jobs with it. Those become "suspects": each is run again
    alone, which shows whose fault the crash was.
    """

    def __init__(
        self, jobs: Iterable[tuple[Hashable, AnyJob]], store: FolderStore, workers: Workers
    ) -> None:
        self.running: dict[Future[Any], Task] = {}
        self._store = store
        self._workers = workers
        self._waiting = (Task(key, _with_uid(job)) for key, job in jobs)
        self._suspects: list[Task] = []
        self._next_relay = 0.0
        self._is_trying_a_suspect = False

    def submit_more(self) -> None:
        """Keep the workers busy, unless there are suspects: each of those must run alone."""
        if not self.running:
            self._is_trying_a_suspect = bool(self._suspects)
            if self._suspects:
                self._submit(self._suspects.pop())
        if self._is_trying_a_suspect or self._suspects:
            return
        room = max(0, self._workers.capacity() - len(self.running))
        for task in islice(self._waiting, room):
            self._submit(task)

    def collect(self, future: Future[Any]) -> FolderRecord | None:
        """The record of a job that has ended; None if it will be run again."""
        task = self.running[future]
        self._note_id(future, task)
        if task.run_id is None:
            # Its record is added below. If the task still counted as running, an interrupt at that
            # moment would add the record a second time.
            del self.running[future]
        record: FolderRecord | None
        try:
            record = self._record_from(task, sent_back=future.result())
        except WorkersLost:
            raise
        except BrokenExecutor as error:
            record = self._after_a_crash(task, error)
        except Exception as error:
            if error is not future.exception():  # the store has failed, and not the job
                raise
            record = self._end(task, Stop("FAILED", _cause(error)))
        self.running.pop(future, None)
        return with_writers(self._store, record) if record else None

    def relay(self) -> None:
        """Copy long jobs' progress into the store, for workers that do not write to it."""
        if time.monotonic() < self._next_relay:
            return
        self._next_relay = time.monotonic() + TICK_SECONDS
        for future, task in self.running.items():
            self._note_id(future, task)
            if task.run_id or task.seconds > LIVE_AFTER_SECONDS:
                self._copy_progress(task)

    def interrupt(self) -> list[int]:
        """End the running jobs. Returns the ids of those that had begun, and so keep a record."""
        for task in self.running.values():
            self._copy_progress(task)
        ending_futures = []
        for future, task in self.running.items():
            is_worth_waiting_for = self._workers.interrupt(task.job)
            if is_worth_waiting_for:
                ending_futures.append(future)
        wait(ending_futures, timeout=2 * GRACE_SECONDS)
        for future, task in self.running.items():
            self._note_id(future, task)
            has_returned = future.done() and not future.cancelled() and not future.exception()
            with suppress(OSError, DamagedRecord):  # the other jobs' records must still be closed
                if has_returned:
                    record = self._record_from(task, sent_back=future.result())
                    task.run_id = int(record.id)
                elif task.run_id:
                    self._end(task, INTERRUPTION)
        self._close_suspects_records()
        tasks = [*self.running.values(), *self._suspects]
        return [task.run_id for task in tasks if task.run_id]

    def _note_id(self, future: Future[Any], task: Task) -> None:
        if task.run_id is None:
            task.run_id = self._workers.run_id_of(future)
            if task.run_id:  # the job has just begun; its wait for a worker does not count
                task.since = time.monotonic()

    def _copy_progress(self, task: Task) -> None:
        news = self._workers.news_of(task.job, task.seen)
        if news:
            if task.run_id is None:  # restart the clock, to leave out any wait for a worker
                task.since = time.monotonic()
            with suppress(OSError):  # the next relay makes up for it
                task.run_id = take_in(news, self._store, task.run_id)
                task.seen = news.seen

    def _record_from(self, task: Task, sent_back: TrialFiles | None) -> FolderRecord:
        if sent_back is None:  # the worker has written the record straight into the store
            assert task.run_id is not None
            return self._store.read(task.run_id)
        record = self._store.adopt(sent_back.files, sent_back.shared, into=task.run_id)
        if JOURNAL not in sent_back.files:  # the journal's points have all moved to metrics.json
            (record.folder / JOURNAL).unlink(missing_ok=True)
        return record

    def _after_a_crash(self, task: Task, error: Exception) -> FolderRecord | None:
        if self._is_trying_a_suspect:
            return self._end(task, Stop("FAILED", _cause(error)))
        self._suspects.append(task)
        return None

    def _close_suspects_records(self) -> None:
        for task in self._suspects:
            if task.run_id:
                self._end(task, INTERRUPTION)

    def _end(self, task: Task, stop: Stop) -> FolderRecord:
        """Close and return a record that its job left open. If the job has none, add it first."""
        if task.run_id is None or not self._has_folder(task.run_id):
            task.run_id = persistently(lambda: self._store.add(starting_record(task.job)))
        end_record(self._store, task.run_id, stop)
        return self._store.read(task.run_id)

    def _has_folder(self, run_id: int) -> bool:
        return (self._store.path / str(run_id)).is_dir()

    def _submit(self, task: Task) -> None:
        # The task may be a suspect that has run before. Reset its `since` and `seen`, not its id.
        task = Task(task.key, task.job, task.run_id)
        job = task.job
        queued_future = self._workers.submit_queued(job, self._store)
        if queued_future:  # None if these workers have no queue of their own
            self.running[queued_future] = task
            return
        if isinstance(job, Job) and not job.is_isolated:
            future = self._workers.submit(job)
            self.running[future] = task
            return
        if not task.run_id:
            task.run_id = self._store.add(starting_record(job))
        isolated_future = self._workers.submit_isolated(job, self._store, task.run_id)
        self.running[isolated_future] = task


def with_writers(store: FolderStore, record: FolderRecord) -> FolderRecord:
    """The record, updated to say which of its inputs another run wrote. No worker can know that."""
    if record.footprint is None:
        return record
    writers = writers_of(store, record.footprint.inputs)
    if not writers:
        return record
    footprint = replace(record.footprint, made_by=writers)
    store.update_meta(record.id, footprint=vars(footprint))
    return store.read(record.id)


def _with_uid(job: AnyJob) -> AnyJob:
    """The job with one uid for all its attempts, so that MongoDB sees them as a single run."""
    return replace(job, meta={"uid": uuid.uuid4().hex} | job.meta)


def _cause(error: Exception) -> str:
    if not isinstance(error, BrokenExecutor):
        return cause_of(error)
    exit_codes = _EXIT_CODES.search(str(error))
    if exit_codes:
        return f"its process crashed or was killed: {exit_codes[1]}"
    return "its process crashed or was killed"
