"""Spreading independent pieces of work over threads."""

import functools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, SimpleQueue

BRIEF_VALUES = 2_000_000  # a piece of work on this many values takes well under a second
MAX_THREADS_PER_CORE = 4  # more would only take memory
POOL_SIZE = 1024  # only a limit: the pool starts a thread when none is idle
TICK_SECONDS = 0.1  # how often `share_out` calls its `tick` callback while it waits


def thread_count(n_jobs: int) -> int:
    """The number of threads that `n_jobs` asks for.

    -1 asks for every core that this process may use, or for OMP_NUM_THREADS if that is fewer.
    -2 asks for one thread fewer than -1 does, and so on.
    """
    if n_jobs > 0:
        n_cores = os.cpu_count() or 1
        return min(n_jobs, MAX_THREADS_PER_CORE * n_cores)
    n_spared = -1 - n_jobs  # 0 for -1, 1 for -2, and so on
    return max(1, _usable_cores() - n_spared)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        n_cores = len(os.sched_getaffinity(0))
    else:
        n_cores = os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(n_cores, int(limit)) if limit.isdecimal() else n_cores


def share_out(
    work: Callable[[Iterator[int]], None],
    n_pieces: int,
    n_jobs: int,
    is_brief: bool,
    tick: Callable[[], None] = lambda: None,
) -> None:
    """Call `work(pieces)` on each thread, where `pieces` yields the indexes of pieces of work.

    Each index in range(n_pieces) goes to exactly one thread.

    If each piece `is_brief`, the calling thread works too. Otherwise it only waits, so that Ctrl-C
    reaches it even in the middle of a kernel. Either way it calls `tick` now and then.
    """
    queue: SimpleQueue[int] = SimpleQueue()
    for piece in range(n_pieces):
        queue.put(piece)

    def pieces(after_each: Callable[[], None] = lambda: None) -> Iterator[int]:
        with suppress(Empty):
            while True:
                yield queue.get_nowait()
                after_each()

    try:
        n_threads = min(thread_count(n_jobs), n_pieces)
        n_workers = n_threads - 1 if is_brief else n_threads
        workers = _start_workers(lambda: work(pieces()), n_workers)
        if is_brief or not workers:
            work(pieces(after_each=tick))
            workers = _cancel_unstarted(workers)
        _wait_for(workers, tick)
    finally:
        # After an error or an interrupt, empty the queue so that the threads start no more pieces.
        for _ in pieces():
            pass


def _start_workers(task: Callable[[], None], n_workers: int) -> set[Future[None]]:
    """Start `task` on up to `n_workers` threads. Returns the futures of the started tasks.

    The set is empty once the main thread has returned, since Python then closes its pools.
    """
    workers: set[Future[None]] = set()
    for _ in range(n_workers):
        # If the pool cannot start a thread, `submit` raises an error but leaves the task queued.
        # So we make our own future, which lets us cancel the task even then.
        future: Future[None] = Future()
        workers.add(future)
        try:
            _pool(os.getpid()).submit(_run_unless_cancelled, task, future)
        except RuntimeError:  # the pool is closed, or cannot start a thread
            was_cancelled = future.cancel()  # False if one of the pool's threads has taken the task
            if was_cancelled:
                workers.remove(future)
            break
    return workers


def _run_unless_cancelled(task: Callable[[], None], future: Future[None]) -> None:
    may_run = future.set_running_or_notify_cancel()
    if not may_run:
        return
    try:
        task()
        future.set_result(None)
    except BaseException as error:
        future.set_exception(error)


def _cancel_unstarted(workers: set[Future[None]]) -> set[Future[None]]:
    """Cancel the workers whose threads have not woken yet. Returns the others."""
    started = set()
    for worker in workers:
        was_cancelled = worker.cancel()
        if not was_cancelled:
            started.add(worker)
    return started


def _wait_for(workers: set[Future[None]], tick: Callable[[], None]) -> None:
    """Wait until all the workers have finished, or raise the first error of any."""
    while workers:
        finished, workers = wait(workers, timeout=TICK_SECONDS, return_when=FIRST_EXCEPTION)
        for worker in finished:
            worker.result()  # raises its error, if it had one
        tick()


@functools.cache
def _pool(_process_id: int) -> ThreadPoolExecutor:
    """This process's threads, which are kept because starting one can take as long as a small fit.

    The process id is only the cache's key. A forked process has none of its parent's threads, so
    it needs a pool of its own.
    """
    return ThreadPoolExecutor(POOL_SIZE, thread_name_prefix="mlcore")
