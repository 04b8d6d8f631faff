"""The files that the store holds for a job array, and for its trials until they are collected.

_slurm/NAME/job            a link whose text is the array's id in SLURM
_slurm/NAME/orders/3.json  task 3's order: what it is to run; removed when its record is final
_slurm/NAME/project/       a snapshot of the project; it is removed with the last order
_slurm/NAME/3.log          task 3's output, including SLURM's messages
RUN/.slurm                 the run's ticket: which task of which array is to execute the run
"""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock

from experiments.store.files import as_json
from experiments.store.folders import FolderStore
from experiments.store.ids import is_number

ARRAYS = "_slurm"
TICKET_FILE = ".slurm"
WITHDRAWN = "withdrawn"  # stands in for the job id of an array that must never run
_ORIGIN = "origin.txt"  # holds the path of the store that the array was submitted from
_NAME_PREFIX = "experiments-"
_PRIVATE = 0o700  # a command line or a project's file may hold a secret


@dataclass(frozen=True)
class Array:
    store: Path
    name: str  # of its folder, and of its job in SLURM

    @classmethod
    def create(cls, store: FolderStore) -> Self:
        array = cls(store.path.absolute(), f"{_NAME_PREFIX}{uuid.uuid4().hex[:12]}")
        array.folder.mkdir(parents=True)
        (array.folder / _ORIGIN).write_bytes(os.fsencode(array.store))
        array.orders.mkdir(_PRIVATE)
        array.snapshot.mkdir(_PRIVATE)
        return array

    @property
    def folder(self) -> Path:
        return self.store / ARRAYS / self.name

    @property
    def orders(self) -> Path:
        return self.folder / "orders"

    @property
    def snapshot(self) -> Path:
        return self.folder / "project"

    @property
    def job_id(self) -> str | None:
        try:
            return os.readlink(self.folder / "job")
        except FileNotFoundError:
            return None

    @property
    def is_a_copy(self) -> bool:
        """Whether the store is a copy. If so, the array's job belongs to the original store."""
        try:
            original_store = (self.folder / _ORIGIN).read_bytes()
            return not os.path.samefile(original_store, self.store)
        except OSError:  # the original store cannot be found, so this is not it
            return True

    def claim(self, job_id: str) -> bool:
        """Claim the array for this job, and return whether it now belongs to the job.

        The first claim wins, also over NFS. The submitting process claims the array once sbatch
        returns, and each task claims it too. A later command that finds no job for the array
        calls `claim(WITHDRAWN)`, so that a job which turns up afterwards runs nothing.
        """
        with suppress(FileExistsError, FileNotFoundError):
            os.symlink(job_id, self.folder / "job")
        return self.job_id == job_id

    def order(self, index: int) -> Path:
        return self.orders / f"{index}.json"

    def log(self, index: int) -> Path:
        return self.folder / f"{index}.log"

    def close_order(self, index: int) -> None:
        self.order(index).unlink(missing_ok=True)
        with suppress(OSError):  # rmdir fails while other orders are open, so the snapshot stays
            self.orders.rmdir()
            shutil.rmtree(self.snapshot)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


@dataclass(frozen=True)
class Ticket:
    """Says that a run was submitted, and that no sweep has collected it yet."""

    run_id: int
    array: Array
    index: int
    key: str  # of its trial
    since: float  # the time of the project's snapshot

    @staticmethod
    def content(array: Array, index: int, key: str, since: float) -> bytes:
        return as_json({"array": array.name, "index": index, "key": key, "since": since})

    @classmethod
    def of(cls, store: FolderStore, run_id: int) -> Self | None:
        """The run's ticket; None if it has none, or the file is damaged."""
        try:
            file = store.path / str(run_id) / TICKET_FILE
            found = json.loads(file.read_bytes())
            array = Array(store.path.absolute(), found["array"])
            ticket = cls(run_id, array, int(found["index"]), found["key"], float(found["since"]))
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return ticket if _is_array_name(array.name) else None

    @property
    def task_id(self) -> str:
        return f"{self.array.job_id}_{self.index}"

    @property
    def is_open(self) -> bool:
        """Whether the task's order still exists, which means that the record is not final."""
        return self.array.order(self.index).exists()

    @property
    def run_folder(self) -> Path:
        return self.array.store / str(self.run_id)

    def remove(self) -> None:
        (self.run_folder / TICKET_FILE).unlink(missing_ok=True)


def arrays_in(store: FolderStore) -> list[Array]:
    folders = (store.path / ARRAYS).glob(f"{_NAME_PREFIX}*")
    return [Array(store.path.absolute(), folder.name) for folder in folders]


def tickets_in(store: FolderStore) -> list[Ticket]:
    """The tickets of all runs that have one, oldest first."""
    run_ids = sorted(int(name) for name in os.listdir(store.path) if is_number(name))
    tickets = [Ticket.of(store, run_id) for run_id in run_ids]
    return [ticket for ticket in tickets if ticket]


@contextmanager
def arrays_locked(store: FolderStore) -> Iterator[None]:
    """Lock the store's arrays, so that a half-submitted one is not mistaken for abandoned."""
    (store.path / ARRAYS).mkdir(exist_ok=True)
    with FileLock(store.path / ARRAYS / "lock"):
        yield


def _is_array_name(name: object) -> bool:
    """Whether the name looks like those from `Array.create`. This rules out paths like `../x`."""
    if not isinstance(name, str):
        return False
    return name.startswith(_NAME_PREFIX) and name.removeprefix(_NAME_PREFIX).isalnum()
