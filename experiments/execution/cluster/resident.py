"""A "resident": a process beside a Dask worker, which runs our own experiments one after another.

With it, a trial can be ended, or can crash, without taking the worker along. It is started as a
plain subprocess: a worker under a Dask nanny is a daemon, and `multiprocessing` does not let a
daemon start children.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from experiments.execution.first_record import end_record
from experiments.execution.job import Job, record_job
from experiments.execution.process_tree import crash_cause, process_tree
from experiments.execution.stopping import Stop, StopCheck, TrialCrash, TrialError, cause_of
from experiments.store.folders import FolderStore, stored_name
from experiments.terminal.statuses import exit_statuses

RUN_ID = 1  # in the scratch store
POLL_SECONDS = 0.05
# How long an idle resident is kept: long enough for a search to choose its next trial.
IDLE_SECONDS = 10
_STDOUT = 1

_idle: dict["_Resident", threading.Timer] = {}  # each with the timer that will end it
_idle_lock = threading.Lock()


def run_resident(
    job: Job, store: FolderStore, paths_on_client: frozenset[str], interrupt: threading.Event
) -> None:
    """Run the job in a resident, and record it in `store`, a scratch store.

    The job's temporary files go in the folder above the store. `paths_on_client` holds the store
    paths of the sources and resources that the client already has.
    """
    folder = store.path / str(RUN_ID)
    stop_check = StopCheck(job.timeout, interrupt)
    resident = _take_resident()
    with ExitStack() as closing:
        closing.callback(resident.close)
        resident.send((job, store.path, paths_on_client))
        stop = resident.follow(folder, stop_check)
        if not stop:
            # The job has ended by itself, so cancel the closing and keep the resident for reuse.
            closing.pop_all()
            _set_aside(resident)
            return
    if not folder.is_dir():
        raise TrialError("it was stopped before it began")
    # Being stopped can leave the run with any of these statuses. Record why it was stopped.
    status = store.read(RUN_ID).run["status"]
    if status in ("RUNNING", "INTERRUPTED", "FAILED"):
        end_record(store, RUN_ID, stop)


class _Resident:
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-m", __name__]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}  # as in the worker
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._tidying = ExitStack()
        self.tree = self._tidying.enter_context(process_tree(command, environment, **streams))
        # For each job, the resident answers with an error's text, or with None if all went well.
        self._errors: SimpleQueue[str | None] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message: object) -> None:
        assert self.tree.process.stdin
        with suppress(BrokenPipeError):  # the resident has died, which `follow` will report
            pickle.dump(message, self.tree.process.stdin)
            self.tree.process.stdin.flush()

    def follow(self, run_folder: Path, stop_check: StopCheck) -> Stop | None:
        """Wait for the job to end. Returns what cut it short, or None if it ended by itself."""
        while True:
            with suppress(Empty):
                error = self._errors.get(timeout=POLL_SECONDS)
                if error:
                    raise TrialError(error)
                return None
            if self.tree.has_ended():
                raise TrialCrash(crash_cause(self.tree.process.returncode))
            has_run_begun = run_folder.is_dir()
            if not has_run_begun:  # the resident's imports do not count towards the timeout
                stop_check.restart_clock()
            stop = stop_check.due()
            if stop:
                self.tree.stop()
                return stop

    def close(self) -> None:
        assert self.tree.process.stdin
        self._tidying.close()
        with suppress(BrokenPipeError):
            self.tree.process.stdin.close()

    def _listen(self) -> None:
        assert self.tree.process.stdout
        with self.tree.process.stdout as answers, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._errors.put(pickle.load(answers))


def _take_resident() -> _Resident:
    with _idle_lock:
        while _idle:
            resident, timer = _idle.popitem()
            timer.cancel()
            if not resident.tree.has_ended():
                return resident
            resident.close()
    return _Resident()


def _set_aside(resident: _Resident) -> None:
    timer = threading.Timer(IDLE_SECONDS, _end_if_idle, [resident])
    timer.daemon = True
    with _idle_lock:
        _idle[resident] = timer
        timer.start()


def _end_if_idle(resident: _Resident) -> None:
    with _idle_lock:
        if resident in _idle:
            del _idle[resident]
            resident.close()


class _SourceSkippingStore(FolderStore):
    """Skips the source files that the client has. That saves a quarter of a small trial's time."""

    def __init__(self, path: Path, paths_on_client: frozenset[str]) -> None:
        super().__init__(path)
        self._paths_on_client = paths_on_client  # the store paths of the files that the client has

    def keep_sources(self, base: Path, sources: Iterable[Sequence[str]]) -> list[list[str]]:
        self.create()
        kept = []
        for name, md5 in sources:
            stored_as = f"_sources/{stored_name(name, md5)}"
            if stored_as in self._paths_on_client:
                kept.append([name, stored_as])
            else:
                kept += super().keep_sources(base, [(name, md5)])
        return kept


def _main() -> None:
    # Keep the pipe to the worker for the answers alone, and send stdout to the null device.
    answers = os.fdopen(os.dup(_STDOUT), "wb", buffering=0)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, _STDOUT)  # a trial's output is still kept in its record
    with exit_statuses(), suppress(EOFError):
        while True:
            job, store_path, paths_on_client = pickle.load(sys.stdin.buffer)
            scratch = store_path.parent
            tempfile.tempdir = str(scratch)
            cause = None
            try:
                record_job(job, scratch, _SourceSkippingStore(store_path, paths_on_client))
            except Exception as error:
                cause = cause_of(error)
            answers.write(pickle.dumps(cause))


if __name__ == "__main__":
    _main()
