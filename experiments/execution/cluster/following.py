"""On the client: looking after the trials, from the event loop of Dask's own thread.

Each trial is submitted as a Dask task. Once the task has a worker, it waits until the client tells
it to start. So a trial gets no record before it runs. Nor can Dask restart a trial by itself: such
restarts could let one bad trial crash worker after worker.

Once a tick, the client sends each worker an order for each of its trials, and gets the replies.
A trial whose process has crashed is a "suspect": it is tried once more, alone on its worker.
"""

import asyncio
import time
import uuid
from collections.abc import Coroutine
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from experiments.execution.cluster.hosting import exchange, host_trial
from experiments.execution.cluster.messages import TOPIC, Order, Reply, Shipment
from experiments.execution.cluster.receiving import IncomingRecord
from experiments.execution.cluster.sending import SentFiles
from experiments.execution.process_tree import GRACE_SECONDS
from experiments.execution.program import CommandJob
from experiments.execution.runner import LIVE_AFTER_SECONDS
from experiments.execution.stopping import TrialCrash, TrialError, WorkersLost
from experiments.execution.workers import AnyJob
from experiments.terminal.streams import tell, warn

TICK_SECONDS = 1.0  # often enough, since a running trial saves its record only every two seconds
HANDOVER_SECONDS = 3  # time for an interrupted trial's record to arrive, on top of GRACE_SECONDS
MOST_FALSE_STARTS = 3  # a trial fails once this many of its attempts crash before their first reply
MOST_SILENT_TICKS = 3  # after this many ticks without a reply, we warn that a worker is silent
WORKER_DIED = "its process crashed or was killed, with its Dask worker"


@dataclass(eq=False)
class Trial:
    job: AnyJob
    record: IncomingRecord
    is_interrupted: bool = False
    is_suspect: bool = False  # it has been in a crash, so it gets a worker to itself
    attempt: "_Attempt | None" = None


@dataclass(eq=False)
class _Attempt:
    """One try at a trial, as one Dask task.

    The attempt fails if Dask restarts the task after the trial has started.
    """

    trial: Trial
    outcome: "asyncio.Future[Shipment]"
    key: str = field(default_factory=lambda: f"trial-{uuid.uuid4().hex}")
    worker: str | None = None
    ticket: str = ""  # the worker's name for this attempt
    started: float | None = None  # when the client let it start
    # Whether the task has ever replied. A crash before that is a "false start". It does not make
    # the trial a suspect, since the worker may have died before the trial began.
    has_answered: bool = False

    def fail(self, error: Exception) -> None:
        if not self.outcome.done():
            self.outcome.set_exception(error)


class Follower:
    """Submits the trials and follows them. Only the event loop's thread may call its methods."""

    def __init__(self, client: Any, scheduler: str, threads: dict[str, int]) -> None:
        self.threads = threads  # the number of threads, by the worker's address
        # The sources and resources that our store already has.
        self.paths_on_client: set[str] = set()
        self._client = client
        self._scheduler = scheduler
        self._files = SentFiles(client)
        self._attempts: dict[str, _Attempt] = {}  # by their keys, oldest first
        # For each worker that is being followed, an event that wakes its loop before the next tick.
        self._wakeups: dict[str, asyncio.Event] = {}
        self._tasks: set[asyncio.Task[None]] = set()  # asyncio's tasks, not Dask's
        self._loss: WorkersLost | None = None  # why we have given up on the cluster, if we have

    async def start(self) -> None:
        self._client.subscribe_topic(TOPIC, self._note_arrival)
        self._spawn(self._watch_cluster())

    async def close(self) -> None:
        for attempt in self._attempts.values():
            attempt.fail(TrialError("the sweep has ended"))
        await asyncio.sleep(0)  # this lets the failed attempts tidy up
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def run(self, trial: Trial) -> None:
        """Bring the trial's finished record into the store. After a crash, try once more."""
        try:
            last_shipment = await self._until_it_has_run(trial)
            try:
                trial.record.take_shipment(last_shipment)
            except OSError as error:
                raise WorkersLost(str(error)) from None
        finally:
            trial.record.close()

    async def interrupt(self, trial: Trial) -> None:
        trial.is_interrupted = True
        attempt = trial.attempt
        if attempt is None:
            return
        error = TrialError("it was interrupted")
        if attempt.started is None:
            attempt.fail(error)
        else:
            loop = asyncio.get_running_loop()
            loop.call_later(GRACE_SECONDS + HANDOVER_SECONDS, attempt.fail, error)
        self._wake(attempt.worker)

    async def _until_it_has_run(self, trial: Trial) -> Shipment:
        """Run the trial, with a few retries if it crashes. Returns the last shipment."""
        n_false_starts = 0
        while True:
            attempt = _Attempt(trial, asyncio.get_running_loop().create_future())
            try:
                return await self._try(attempt)
            except TrialCrash:
                if not attempt.has_answered:
                    n_false_starts += 1
                    if n_false_starts >= MOST_FALSE_STARTS:
                        raise
                elif trial.is_suspect:  # this is its second crash
                    raise
                else:
                    trial.is_suspect = True
                    trial.record.start_anew()

    async def _try(self, attempt: _Attempt) -> Shipment:
        trial = attempt.trial
        if self._loss:
            raise self._loss
        if self._client.status != "running":
            raise self._lost_scheduler()
        if trial.is_interrupted:
            raise TrialError("it was interrupted")
        job = trial.job
        files = self._files.of(job)
        if isinstance(job, CommandJob):
            job = replace(job, layout=None)  # the worker makes its own layout from `files`
        task = self._client.submit(host_trial, job, files, attempt.key, key=attempt.key)
        trial.attempt = attempt
        self._attempts[attempt.key] = attempt
        waiting = self._spawn(self._await_result(attempt, task))
        try:
            return await attempt.outcome
        finally:
            waiting.cancel()
            task.release()  # if the task still runs, it notices the release and ends
            del self._attempts[attempt.key]
            self._wake(attempt.worker)  # another trial may be waiting for this worker

    async def _await_result(self, attempt: _Attempt, task: Any) -> None:
        from distributed import KilledWorker

        try:
            shipment = await task
        except KilledWorker:
            attempt.fail(TrialCrash(WORKER_DIED))
        except CancelledError:
            self._give_up(self._lost_scheduler())
        except Exception as error:
            was_raised_by_task = task.status == "error"
            attempt.fail(error if was_raised_by_task else self._lost_scheduler())
        else:
            if not attempt.outcome.done():
                attempt.outcome.set_result(shipment)

    def _note_arrival(self, event: tuple[float, dict[str, str]]) -> None:
        """Handle the event by which a task says that it has got a worker."""
        _timestamp, arrival = event
        attempt = self._attempts.get(arrival["task"])
        if attempt is None:  # the task is another client's
            return
        if attempt.started is not None:  # Dask has restarted the task, so its first worker is gone
            attempt.fail(TrialCrash(WORKER_DIED))
            return
        worker = arrival["at"]
        attempt.worker = worker
        attempt.ticket = arrival["ticket"]
        if worker not in self._wakeups:
            self._wakeups[worker] = asyncio.Event()
            self._spawn(self._follow_worker(worker))
        self._wake(worker)

    async def _follow_worker(self, worker: str) -> None:
        """Exchange orders and replies with one worker, once a tick, while it has trials of ours.

        Each worker has a loop of its own, so that a slow worker does not hold up the others.
        """
        wakeup = self._wakeups[worker]
        n_silent_ticks = 0
        try:
            while attempts := self._attempts_on(worker):
                wakeup.clear()
                self._let_start(attempts)
                running = [attempt for attempt in attempts if attempt.started is not None]
                replies = await self._exchange(worker, running)
                if replies is None:
                    n_silent_ticks += 1
                else:
                    n_silent_ticks = 0
                is_in_cluster = worker in self.threads
                if n_silent_ticks == MOST_SILENT_TICKS and is_in_cluster:
                    warn(f"the Dask worker at {worker} does not answer")
                has_more = _take_replies(running, replies or {})
                if not has_more:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(wakeup.wait(), TICK_SECONDS)
        except Exception as error:  # such as a full disk; unhandled, it would hang the trials
            self._give_up(WorkersLost(str(error)))
        finally:
            del self._wakeups[worker]

    def _attempts_on(self, worker: str) -> list[_Attempt]:
        attempts = self._attempts.values()
        return [each for each in attempts if each.worker == worker and not each.outcome.done()]

    def _let_start(self, attempts: list[_Attempt]) -> None:
        """Let one worker's waiting attempts start. A suspect must have the worker to itself."""
        running = [each for each in attempts if each.started is not None]
        waiting = [each for each in attempts if each.started is None]
        if any(each.trial.is_suspect for each in running):
            return
        suspects = [each for each in waiting if each.trial.is_suspect]
        if suspects and running:
            return
        starting = [suspects[0]] if suspects else waiting
        for attempt in starting:
            if attempt.trial.job.is_isolated:
                attempt.trial.record.reserve()
            attempt.started = time.monotonic()

    async def _exchange(self, worker: str, running: list[_Attempt]) -> dict[str, Reply] | None:
        """The replies, by their tickets. None if the worker could not be asked."""
        paths_on_client = frozenset(self.paths_on_client)
        orders = {attempt.ticket: _order(attempt, paths_on_client) for attempt in running}
        try:
            replies = await self._client.run(exchange, orders, workers=[worker])
        except Exception:  # `_watch_cluster` finds out whether the worker or the scheduler is gone
            return None
        return replies[worker]

    async def _watch_cluster(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            # Note each attempt's worker before asking which workers exist. Otherwise a worker that
            # joins in between would be missing from the answer, and would seem to have died.
            worker_of = {each: each.worker for each in self._attempts.values() if each.worker}
            try:
                threads = await self._client.nthreads()
            except Exception:
                self._give_up(self._lost_scheduler())
                return
            all_workers_just_left = bool(self.threads) and not threads
            if all_workers_just_left:
                tell(f"Waiting for workers to join {self._scheduler}.")
            self.threads = threads
            for attempt, worker in worker_of.items():
                if worker not in threads and attempt.started is not None:
                    attempt.fail(TrialCrash(WORKER_DIED))
            for attempt in self._attempts.values():
                attempt.trial.record.beat()

    def _lost_scheduler(self) -> WorkersLost:
        cause = f"the Dask scheduler at {self._scheduler} is gone, or has dropped the trials"
        return WorkersLost(f"{cause}; repeat the command to run the rest")

    def _give_up(self, loss: WorkersLost) -> None:
        if self._loss is None:
            self._loss = loss
        for attempt in self._attempts.values():
            attempt.fail(self._loss)

    def _wake(self, worker: str | None) -> None:
        if worker and worker in self._wakeups:
            self._wakeups[worker].set()

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _order(attempt: _Attempt, paths_on_client: frozenset[str]) -> Order:
    assert attempt.started is not None
    record = attempt.trial.record
    has_run_id = bool(record.run_id)
    has_run_long = time.monotonic() - attempt.started >= LIVE_AFTER_SECONDS
    wants_news = has_run_id or has_run_long
    return Order(
        run_id=record.run_id,
        is_interrupted=attempt.trial.is_interrupted,
        seen=record.seen if wants_news else None,
        received=record.received,
        paths_on_client=paths_on_client,
    )


def _take_replies(running: list[_Attempt], replies: dict[str, Reply]) -> bool:
    """Write the replies into the store. Returns whether more is waiting to be fetched."""
    has_more = False
    for attempt in running:
        reply = replies.get(attempt.ticket)
        if reply is None:
            continue
        attempt.has_answered = True
        if attempt.outcome.done():  # a late reply would undo the finished record
            continue
        attempt.trial.record.take(reply)
        has_more_output = reply.news is not None and reply.news.has_more_output
        if reply.shipment or has_more_output:
            has_more = True
    return has_more
