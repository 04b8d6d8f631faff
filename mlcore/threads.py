"""Spreading independent pieces of work over threads."""

import functools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, SimpleQueue

BRIEF_VALUES = 2_000_000  # a piece of work on this many values takes well under a second


def thread_count(n_jobs: int) -> int:
    """`n_jobs`, where -1 is every core this process may use, or OMP_NUM_THREADS if that is fewer; -2 is one less."""
    if n_jobs > 0:
        return min(n_jobs, 4 * (os.cpu_count() or 1))  # more would only take memory
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, (min(cores, int(limit)) if limit.isdecimal() else cores) + 1 + n_jobs)


def share_out(
    work: Callable[[Iterator[int]], None],
    n_pieces: int,
    n_jobs: int,
    is_brief: bool,
    tick: Callable[[], None] = lambda: None,
) -> None:
    """Call `work(pieces)` on each thread; between them, the threads get each of range(n_pieces) once.

    If each piece `is_brief`, the calling thread is one of them. Otherwise it only waits, so that Ctrl-C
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
        helpers = _start(lambda: work(pieces()), min(thread_count(n_jobs), n_pieces) - is_brief)
        if is_brief or not helpers:
            work(pieces(tick))
            helpers = {
                helper for helper in helpers if not helper.cancel()
            }  # some may not have woken yet
        while helpers:
            finished, helpers = wait(helpers, timeout=0.1, return_when=FIRST_EXCEPTION)
            for helper in finished:
                helper.result()
            tick()
    finally:
        list(pieces())  # after an error or an interrupt, leave the threads nothing to start


def _start(task: Callable[[], None], n_threads: int) -> set[Future[None]]:
    """As many as can be had: none once the main thread has returned, when Python closes its pools."""

    def run(future: Future[None]) -> None:
        # A future of our own, because the pool keeps a task for later even when it cannot start its thread.
        if future.set_running_or_notify_cancel():
            try:
                task()
                future.set_result(None)
            except BaseException as error:
                future.set_exception(error)

    started: set[Future[None]] = set()
    for future in (Future[None]() for _ in range(n_threads)):
        started.add(future)
        try:
            _pool(os.getpid()).submit(run, future)
        except RuntimeError:
            return started - {future} if future.cancel() else started
    return started


@functools.cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """Starting a thread can take as long as a small fit. A forked process has none of them, so gets its own pool."""
    return ThreadPoolExecutor(1024, "mlcore")  # it starts a thread only when none is idle
