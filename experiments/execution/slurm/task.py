"""One task of a job array, on its node: it runs a trial, and records how that ended.

The task's "order" is the file that says what to run. To close the order is to remove that file,
which tells the client that the record is final.

python -m experiments.execution.slurm.task STORE ARRAY
"""

import os
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from experiments.config.names import listing
from experiments.execution.first_record import end_record, queued_record, starting_record
from experiments.execution.slurm.arrays import TICKET_FILE, Array, Ticket
from experiments.execution.slurm.commands import SlurmError, restart_count
from experiments.execution.slurm.endings import RERUN_ADVICE, notes_of, record_ending, state_in_log
from experiments.execution.slurm.orders import Order
from experiments.execution.stopping import Stop
from experiments.execution.supervising import supervise
from experiments.execution.workers import AnyJob
from experiments.store.folders import FolderStore
from experiments.store.footprint import THREAD_VARIABLES
from experiments.terminal.starting import SIGNAL_STATUS_BASE

# SLURM signals all of a job's processes, so the trial may end before this process is signalled.
SIGNAL_LAG_SECONDS = 1.0
# Without its run.json or config.json, a run would count as damaged.
_KEPT_FILES = (TICKET_FILE, "run.json", "config.json")
_FINAL_STATES = ("CANCELLED", "TIMEOUT")  # after any other, SLURM may start the task again


class _Task:
    def __init__(self, store: FolderStore, ticket: Ticket, order: Order) -> None:
        self._store = store
        self._ticket = ticket
        self._order = order
        self._interrupt = threading.Event()
        self._interrupted_at = float("inf")  # the time of the first signal, once there is one

    def run(self) -> int:
        """Run the trial. Returns the task's exit status, which is 0 only if its order is closed."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._note_signal)
        run_id = self._ticket.run_id
        job = self._job()
        self._start_anew(starting_record(job))
        changed = self._order.changed_before_run()
        if changed:
            cause = f"it was not run, since {listing(changed)} changed after it was submitted"
            end_record(self._store, run_id, Stop("INTERRUPTED", f"{cause}; {RERUN_ADVICE}"))
        else:
            supervise(job, self._store, run_id, self._interrupt)
            if self._was_cut_short():
                self._record_interruption()
                return SIGNAL_STATUS_BASE + signal.SIGTERM
            self._record_changed_dependencies()
        self._ticket.array.close_order(self._ticket.index)
        return 0

    def _note_signal(self, *_: object) -> None:
        self._interrupted_at = min(self._interrupted_at, time.time())
        self._interrupt.set()

    def _job(self) -> AnyJob:
        """The order's job, with the uid and tags from the run's record, and one thread per CPU."""
        record = self._store.read(self._ticket.run_id)
        job = self._order.job
        kept = {key: record.meta[key] for key in ("uid", "tags") if key in record.meta}
        notes = job.meta["slurm"] | {"job": self._ticket.task_id, "restarts": _restarts_at_launch()}
        job = replace(job, meta=job.meta | kept | {"slurm": notes})
        n_cpus = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ["SLURM_CPUS_ON_NODE"]
        return job.with_variables(dict.fromkeys(THREAD_VARIABLES, n_cpus))

    def _start_anew(self, files: dict[str, bytes]) -> None:
        """Remove what any earlier attempt left in the run's folder, and write these files."""
        for path in self._ticket.run_folder.iterdir():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path.name not in _KEPT_FILES:
                path.unlink()
        self._store.fill(self._ticket.run_id, files)

    def _was_cut_short(self) -> bool:
        """Whether SLURM ended the trial, even if its record shows a crash or a normal end."""
        self._interrupt.wait(SIGNAL_LAG_SECONDS)
        ended = self._store.read(self._ticket.run_id).ended
        ended_at = ended.timestamp() if ended else time.time()
        # A signal that came well after the trial's end cannot have caused that end.
        return self._interrupted_at < ended_at + SIGNAL_LAG_SECONDS

    def _record_interruption(self) -> None:
        state = state_in_log(self._ticket)
        record_ending(self._store, self._ticket, state)
        if state in _FINAL_STATES:
            self._ticket.array.close_order(self._ticket.index)
            return
        # If SLURM does not answer, the record stays INTERRUPTED until the task restarts.
        with suppress(SlurmError):
            restarts_now = restart_count(os.environ["SLURM_JOB_ID"])
            is_requeued = restarts_now > _restarts_at_launch()
            if is_requeued:
                self._start_anew(queued_record(self._job()))

    def _record_changed_dependencies(self) -> None:
        record = self._store.read(self._ticket.run_id)
        changed = self._order.changed_in(record)
        if changed:
            self._store.update_meta(record.id, slurm=notes_of(record) | {"changed": changed})


def _restarts_at_launch() -> int:
    return int(os.environ.get("SLURM_RESTART_COUNT", 0))


def _main() -> int:
    _, store_path, array_name = sys.argv
    store = FolderStore(store_path)
    array = Array(Path(store_path), array_name)
    index = int(os.environ["SLURM_ARRAY_TASK_ID"])
    is_our_array = array.claim(os.environ["SLURM_ARRAY_JOB_ID"])
    if not is_our_array or not array.order(index).exists():
        return 0
    order = Order.read(array, index)
    ticket = Ticket.of(store, order.run_id)
    if ticket is None:  # its run has been deleted
        array.close_order(index)
        return 0
    return _Task(store, ticket, order).run()


if __name__ == "__main__":
    sys.exit(_main())
