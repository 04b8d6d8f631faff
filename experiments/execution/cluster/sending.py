"""On the client: the files that a job takes to its worker."""

import functools
import os
import warnings
from pathlib import Path
from typing import Any

from experiments.config.secrets import looks_secret
from experiments.execution.job import Job
from experiments.execution.workers import AnyJob
from experiments.store.digests import files_among


class SentFiles:
    """Sends the jobs' files to the cluster, each file only once."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._contents: dict[Path, Any] = {}

    def of(self, job: AnyJob) -> dict[str, Any]:
        """Maps each path that the job needs to a Dask future of that file's content."""
        return {path: self._send_once(source) for path, source in _sources(job).items()}

    def _send_once(self, path: Path) -> Any:
        needs_sending = path not in self._contents or self._contents[path].status == "error"
        if needs_sending:
            # Sent as a task, not by `scatter`, so that the scheduler can redo it if a worker dies.
            # Dask's warning about a large task is silenced.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                self._contents[path] = self._client.submit(bytes, path.read_bytes(), pure=False)
        return self._contents[path]


def _sources(job: AnyJob) -> dict[str, Path]:
    """The file to send for each path that the job needs.

    A job that runs a user's command needs the files that the command is known to read, and the
    snapshot of the project's small files.
    """
    if isinstance(job, Job):
        return {str(path): path for path in job.needs}
    snapshot = job.layout.copies if job.layout else {}
    paths = [path for path, copy in snapshot.items() if not _looks_secret(path, copy)]
    paths += [str(path) for path in files_among(job.needs)]
    # Send a file's snapshot copy if it has one, or else the file itself.
    return {path: Path(snapshot.get(path, path)) for path in paths}


@functools.cache
def _looks_secret(original: str, copy: str) -> bool:
    return looks_secret(os.path.basename(original), Path(copy))
