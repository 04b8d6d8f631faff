"""On a Dask worker: the task that runs a trial in a scratch folder, and hands its record over.

The client sends orders, and each gets a reply. While the trial runs, a reply holds "news": what has
changed in its record. The finished record is sent in "shipments" of limited size.
A "ticket" names one start of a task. A "place" is a relative path in a run's folder or in a store.
"""

import json
import logging
import os
import threading
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from experiments.execution.cluster import resident
from experiments.execution.cluster.messages import TOPIC, Order, Piece, Position, Reply, Shipment
from experiments.execution.first_record import starting_record
from experiments.execution.job import FILES_WITH_PATHS, Job, with_original_paths
from experiments.execution.layout import Layout
from experiments.execution.process_tree import removed_if_killed
from experiments.execution.program import CommandJob
from experiments.execution.relay import News, news_in
from experiments.execution.stopping import TrialCrash
from experiments.execution.supervising import supervise
from experiments.execution.workers import AnyJob
from experiments.probe.view import is_within
from experiments.store.files import scratch_folder, write_atomically
from experiments.store.folders import FolderStore

MOST_SHIPPED_BYTES = 2**21  # per shipment, so that a large record takes little memory anywhere
POLL_SECONDS = 0.1

_hosted: dict[str, "HostedTrial"] = {}  # by their tickets


def host_trial(job: AnyJob, sent: Mapping[str, bytes], task_key: str) -> Shipment:
    """Run the job, and return the last shipment of its record.

    `sent` has the content of each file that the job needs, by the file's path on the client.
    """
    from distributed import get_worker

    worker = get_worker()
    logging.getLogger("distributed.worker").addFilter(_is_worth_logging)
    ticket = uuid.uuid4().hex  # Dask may start a task several times
    with scratch_folder() as scratch, removed_if_killed(scratch):
        trial = HostedTrial(job, scratch, _Interrupt(worker, task_key))
        _hosted[ticket] = trial
        try:
            worker.log_event(TOPIC, {"task": task_key, "ticket": ticket, "at": worker.address})
            return trial.run(sent)
        finally:
            del _hosted[ticket]


def exchange(orders: Mapping[str, Order]) -> dict[str, Reply]:
    """The reply of each trial that is still here. The client runs this outside any task."""
    replies = {}
    for ticket, order in orders.items():
        trial = _hosted.get(ticket)
        if trial:
            with suppress(OSError):  # its folder has just been removed
                replies[ticket] = trial.answer(order)
    return replies


def _is_worth_logging(entry: logging.LogRecord) -> bool:
    """False for the line that Dask would log at each call of `exchange`."""
    is_about_exchange = entry.args == (exchange.__name__,)
    return not is_about_exchange


class _Interrupt(threading.Event):
    """An event that also counts as set once the task's client is gone or its worker is closing."""

    def __init__(self, worker: Any, task_key: str) -> None:
        super().__init__()
        self._worker = worker
        self._task_key = task_key

    def is_set(self) -> bool:
        return super().is_set() or self.is_abandoned()

    def is_abandoned(self) -> bool:
        task = self._worker.state.tasks.get(self._task_key)
        is_closing = self._worker.status.name in ("closing", "closed")
        return is_closing or task is None or task.state == "cancelled"


class _File(NamedTuple):
    path: Path
    place: str
    is_shared: bool  # whether it is a source or a resource, which the runs of a store share


class HostedTrial:
    """`run` is called in the task's thread, and `answer` in another."""

    _order: Order  # the latest from the client; set by `answer`

    def __init__(self, job: AnyJob, scratch: Path, interrupt: _Interrupt) -> None:
        self._job = job
        self._scratch = scratch
        self._store = FolderStore(scratch / "runs")
        self._interrupt = interrupt
        self._may_start = threading.Event()
        self._files: list[_File] | None = None  # once the record is finished
        self._last_shipment = Shipment(pieces=[], next_start=None)
        self._only_last_shipment_left = threading.Event()

    def run(self, sent: Mapping[str, bytes]) -> Shipment:
        self._wait_for(self._may_start)
        copies = _write_copies(self._scratch, sent)
        try:
            if isinstance(self._job, Job):
                self._run_installed_experiment(self._job, copies)
            else:
                self._run_command(self._job, copies)
        finally:
            self._raise_if_abandoned()
        files = self._finished_files()
        first_shipment = _shipment(files, start=Position())
        if first_shipment.next_start is None:  # the whole record fits into it
            return first_shipment
        self._files = files
        self._wait_for(self._only_last_shipment_left)
        return self._last_shipment

    def answer(self, order: Order) -> Reply:
        self._order = order
        self._may_start.set()
        if order.is_interrupted:
            self._interrupt.set()

        news = self._news(order)
        sources = self._sources_named_in(news, order) if news else {}
        shipment = _shipment(self._files, order.received) if self._files else None
        if shipment and shipment.next_start is None:  # the last shipment goes as the task's result
            self._last_shipment = shipment
            self._only_last_shipment_left.set()
            shipment = None
        return Reply(news, sources, shipment)

    @property
    def _run_id(self) -> int:
        """The run's id in the scratch store."""
        if isinstance(self._job, Job):
            return resident.RUN_ID
        # A user's command may read its run's id, so it gets the id from the client's store.
        assert self._order.run_id is not None
        return self._order.run_id

    @property
    def _folder(self) -> Path:
        return self._store.path / str(self._run_id)

    def _wait_for(self, event: threading.Event) -> None:
        while not event.wait(POLL_SECONDS):
            self._raise_if_abandoned()

    def _raise_if_abandoned(self) -> None:
        """Raise TrialCrash if the task is abandoned.

        If the worker is closing, this makes the client retry the trial instead of keeping its
        interrupted record.
        """
        if self._interrupt.is_abandoned():
            raise TrialCrash("its Dask worker was closed")

    def _run_installed_experiment(self, job: Job, copies: dict[str, str]) -> None:
        if copies:
            copy_paths = {original: Path(copy) for original, copy in copies.items()}
            job = replace(job, copies=copy_paths)
        resident.run_resident(job, self._store, self._order.paths_on_client, self._interrupt)
        files = {name: (self._folder / name).read_bytes() for name in FILES_WITH_PATHS}
        for name, content in with_original_paths(files, self._scratch).items():
            if content != files[name]:
                write_atomically(self._folder / name, content)

    def _run_command(self, job: CommandJob, copies: dict[str, str]) -> None:
        job = replace(job, layout=_layout_on_worker(job.program.cwd, copies))
        self._store.add(starting_record(job), wanted=self._run_id)
        supervise(job, self._store, self._run_id, self._interrupt)

    def _news(self, order: Order) -> News | None:
        has_shipping_begun = order.received != Position()
        if order.seen is None or has_shipping_begun:  # `seen` is None if no news is wanted
            return None
        news = news_in(self._folder, order.seen)
        if news is None:
            return None
        return replace(news, files=with_original_paths(news.files, self._scratch))

    def _sources_named_in(self, news: News, order: Order) -> dict[str, bytes]:
        if "run.json" not in news.files:
            return {}
        run = json.loads(news.files["run.json"])
        places = {stored_as for _, stored_as in run["experiment"]["sources"]}
        new_to_client = places - order.paths_on_client
        return {place: (self._store.path / place).read_bytes() for place in new_to_client}

    def _finished_files(self) -> list[_File]:
        """The record's files, with run.json last: its arrival marks the record as complete."""
        files = []
        sources = self._store.path.glob("_sources/*")
        resources = self._store.path.glob("_resources/*")
        for path in [*sources, *resources]:
            place = path.relative_to(self._store.path).as_posix()
            is_new_to_client = place not in self._order.paths_on_client
            if is_new_to_client:
                files.append(_File(path, place, is_shared=True))
        for path in self._folder.rglob("*"):
            place = path.relative_to(self._folder).as_posix()
            if path.is_file() and not path.is_symlink() and not _is_half_written(place):
                files.append(_File(path, place, is_shared=False))
        return sorted(files, key=lambda file: file.place == "run.json")  # False sorts before True


def _is_half_written(place: str) -> bool:
    """Whether the file is the remains of an atomic write that a kill has cut short."""
    return place.startswith(".") and place.endswith(".partial")


def _shipment(files: list[_File], start: Position) -> Shipment:
    """As much of the files' content, from `start` on, as fits into one shipment."""
    pieces = []
    room = MOST_SHIPPED_BYTES
    offset = start.n_bytes
    for number in range(start.n_files, len(files)):
        file = files[number]
        with open(file.path, "rb") as opened:
            opened.seek(offset)
            content = opened.read(room)
            is_at_end = opened.read(1) == b""
        pieces.append(Piece(file.place, file.is_shared, offset, content, is_at_end))
        if not is_at_end:
            next_start = Position(n_files=number, n_bytes=offset + len(content))
            return Shipment(pieces, next_start)
        room -= len(content)
        offset = 0
    return Shipment(pieces, next_start=None)


def _write_copies(scratch: Path, sent: Mapping[str, bytes]) -> dict[str, str]:
    """Write the sent files into `scratch`. Returns each copy's path, by its original's path."""
    copies = {}
    for number, (original, content) in enumerate(sent.items()):
        copy = scratch / str(number)
        copy.write_bytes(content)
        copies[original] = str(copy)
    return copies


def _layout_on_worker(project: str, copies: dict[str, str]) -> Layout:
    """The layout of the sent copies.

    If the worker shares the client's disk, the layout also holds the rest of the project.
    """
    if not os.path.isdir(project):
        return Layout.staged(project, copies)
    layout = Layout.of_project(project)
    in_project = {path: copy for path, copy in copies.items() if is_within(path, project)}
    return replace(layout, copies=layout.copies | in_project)
