"""A run of an installed experiment in its own process, so that stopping it stops nothing else.

The process writes its record directly into the store, and reads its job from standard input.
It is started as:
python -m experiments.execution.isolated STORE RUN_ID
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from experiments.config.plain import to_json
from experiments.execution.first_record import end_record
from experiments.execution.job import Job, make_run
from experiments.execution.process_tree import ProcessTree, crash_cause, process_tree
from experiments.execution.stopping import Stop, StopCheck
from experiments.probe.pruning import PRUNED
from experiments.store.folders import FolderStore
from experiments.terminal.statuses import exit_statuses

POLL_SECONDS = 0.05
_JOB_FIELDS_TO_SEND = ("experiment", "config", "meta", "cwd", "pruning")


def supervise_isolated(job: Job, store: FolderStore, run_id: int, stop_check: StopCheck) -> None:
    """Run the job, and complete the record that is reserved for it under `run_id`."""
    words = [
        sys.executable,
        "-P",
        "-m",
        "experiments.execution.isolated",
        str(store.path.absolute()),
        str(run_id),
    ]
    job_fields = {name: getattr(job, name) for name in _JOB_FIELDS_TO_SEND}
    with tempfile.TemporaryFile() as job_file, tempfile.TemporaryFile() as errors:
        job_file.write(to_json(job_fields).encode())
        job_file.seek(0)
        environment = {**os.environ, **job.environment}
        streams = {"stdin": job_file, "stdout": subprocess.DEVNULL, "stderr": errors}
        with process_tree(words, environment, **streams) as tree:
            stop = _follow(tree, store, run_id, stop_check)
        errors.seek(0)
        error_lines = errors.read().decode(errors="replace").splitlines()

    status = store.read(run_id).run["status"]
    if stop and status not in ("COMPLETED", PRUNED):
        end_record(store, run_id, stop)
    elif status == "RUNNING":
        exit_status = tree.process.returncode
        # A negative status means that a signal killed the process. Then stderr has only warnings.
        exited_with_error = exit_status > 0
        if error_lines and exited_with_error:
            cause = error_lines[-1]
        else:
            cause = crash_cause(exit_status)
        end_record(store, run_id, Stop("FAILED", cause))


def _follow(
    tree: ProcessTree, store: FolderStore, run_id: int, stop_check: StopCheck
) -> Stop | None:
    """Wait for the process to end. Returns what cut it short, or None if it ended by itself."""
    has_begun = False
    while not tree.has_ended(within_seconds=POLL_SECONDS):
        if not has_begun:  # the time that the process spends on imports is not part of the timeout
            stop_check.restart_clock()
            # The reserved record lists no sources until the run begins.
            has_begun = bool(store.read(run_id).sources)
        stop = stop_check.due()
        if stop:
            tree.stop()
            return stop
    return None


class _ReservedStore(FolderStore):
    """A store whose next run goes into a folder that is reserved for it."""

    def __init__(self, path: Path, run_id: int) -> None:
        super().__init__(path)
        self._run_id = run_id

    def add(self, files: Mapping[str, bytes], wanted: int | None = None) -> int:
        self.fill(self._run_id, files)
        return self._run_id


def _main() -> None:
    _, store_path, run_id = sys.argv
    job = Job(**json.load(sys.stdin))
    with exit_statuses():
        make_run(job, job.config, job.cwd, _ReservedStore(Path(store_path), int(run_id)))


if __name__ == "__main__":
    _main()
