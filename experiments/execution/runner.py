"""Running jobs so that each leaves exactly one record."""

import re
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from experiments.config.names import is_script
from experiments.config.plain import to_json
from experiments.execution.job import Job, TrialFiles
from experiments.execution.workers import Workers
from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.records import FORMAT
from mlcore.errors import Failure, InputError


def run_jobs(
    jobs: Iterable[tuple[Hashable, Job]],
    store: FolderStore,
    workers: Workers,
    tick: Callable[[], None] = lambda: None,
) -> Iterator[tuple[Any, FolderRecord]]:
    """Yields each job's key and record as it ends. Few are submitted at a time, so a huge plan takes little memory."""
    unsent = iter(jobs)
    running: dict[Future[TrialFiles], tuple[Hashable, Job]] = {}
    suspects: list[
        tuple[Hashable, Job]
    ] = []  # a crash takes all running jobs with it; alone, each shows if it was it
    is_alone = False
    while True:
        if not running:
            is_alone = bool(suspects)
            running = (
                {workers.submit(job): (key, job) for key, job in [suspects.pop()]}
                if suspects
                else {}
            )
        for key, job in islice(
            unsent, 0 if is_alone or suspects else max(0, workers.capacity() - len(running))
        ):
            running[workers.submit(job)] = key, job
        if not running:
            return
        for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
            key, job = running.pop(future)
            try:
                files = future.result()
            except CancelledError:
                raise Failure(
                    "the cluster has dropped the trials; the same command runs the rest"
                ) from None
            except Exception as error:
                if isinstance(error, BrokenExecutor) and not is_alone:
                    suspects.append((key, job))
                    continue
                files = _failed(job, error)
            yield key, store.adopt(*files)
        tick()


def _failed(job: Job, error: Exception) -> TrialFiles:
    """The record of a job that left none itself."""
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    if isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker":
        status = re.search(r"exit codes of the workers are \{(.*?)\}", cause)
        cause = "its process crashed or was killed" + (f": {status[1]}" if status else "")
    path = Path(job.experiment if is_script(job.experiment) else f"experiments/{job.experiment}.py")
    place = (
        {"base_dir": str(path.parent), "mainfile": path.name}
        if path.is_absolute()
        else {"mainfile": path.as_posix()}
    )
    now = datetime.now(UTC).replace(tzinfo=None).isoformat()
    run: Any = {
        "experiment": {"name": path.stem, "sources": [], **place},
        "start_time": now,
        "stop_time": now,
    }
    run |= {
        "meta": {
            "uid": uuid.uuid4().hex,
            "experiment": path.stem,
            "cwd": job.cwd,
            "format": FORMAT,
            **job.meta,
        }
    }
    run |= {"status": "FAILED", "fail_trace": [cause], "artifacts": []}
    return TrialFiles(
        {"run.json": to_json(run).encode(), "config.json": to_json(job.config, 2).encode()}, {}
    )
