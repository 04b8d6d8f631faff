"""Spreading independent pieces of work over threads."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from queue import Empty, SimpleQueue


def thread_count(n_jobs: int) -> int:
    """`n_jobs`, where -1 is every core this process may use, or OMP_NUM_THREADS if that is fewer."""
    if n_jobs != -1:
        return n_jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdecimal() else cores


def share_out(
    work: Callable[[Iterator[int]], None],
    n_pieces: int,
    n_jobs: int,
    while_waiting: Callable[[], None] = lambda: None,
) -> None:
    """Call `work(pieces)` on each thread; between them, the threads get each of range(n_pieces) once.

    The calling thread only waits, so Ctrl-C reaches it at once, even in the middle of a kernel.
    """
    queue: SimpleQueue[int] = SimpleQueue()
    for piece in range(n_pieces):
        queue.put(piece)

    def pieces() -> Iterator[int]:
        try:
            while True:
                yield queue.get_nowait()
        except Empty:
            return

    n_threads = min(thread_count(n_jobs), n_pieces)
    pool = ThreadPoolExecutor(n_threads)
    try:
        running = {pool.submit(work, pieces()) for _ in range(n_threads)}
        while running:
            finished, running = wait(running, timeout=0.1, return_when=FIRST_EXCEPTION)
            for future in finished:
                future.result()
            while_waiting()
    finally:
        list(pieces())  # after an error or an interrupt, leave the threads nothing to start
        pool.shutdown(wait=False)
