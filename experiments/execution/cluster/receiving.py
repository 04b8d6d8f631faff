"""On the client: writing a trial's record into the store, as it comes from a worker.

While the trial runs, the worker sends "news" of its record. The finished record comes in
"shipments". "Shared" files are the sources and resources, which the runs of a store share.
"""

import functools
import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from experiments.execution.cluster.messages import Piece, Position, Reply, Shipment
from experiments.execution.first_record import starting_record
from experiments.execution.relay import Seen, keep_alive, take_in
from experiments.execution.workers import AnyJob
from experiments.store.files import persistently, scratch_folder, write_from
from experiments.store.folders import FolderStore
from experiments.store.metrics_file import JOURNAL

# Heartbeats must come often enough that no other machine takes the run for dead.
HEARTBEAT_SECONDS = 30


class IncomingRecord:
    def __init__(self, job: AnyJob, store: FolderStore, paths_on_client: set[str]) -> None:
        self.run_id: int | None = None
        self.seen = Seen()  # how much of the news we have
        self.received = Position()  # how much of the finished record we have
        self._job = job
        self._store = store
        # The paths of the shared files that the store already has.
        self._paths_on_client = paths_on_client
        self._tidying = ExitStack()
        self._staging: Path | None = None
        self._next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS

    def reserve(self) -> None:
        """Give the trial a run id and a first record, unless it has them already."""
        if self.run_id is None:
            self.run_id = persistently(lambda: self._store.add(starting_record(self._job)))

    def start_anew(self) -> None:
        """Forget what has been received, so that the trial can be tried again under the same id."""
        self.seen = Seen()
        self.received = Position()

    def take(self, reply: Reply) -> None:
        if reply.news:
            with suppress(OSError):  # `seen` then stays as it is, so the news is sent again
                self._store.create()
                for place, content in reply.sources.items():
                    self._store.keep_file(_shared_place(place), content)
                    self._paths_on_client.add(place)
                self.run_id = take_in(reply.news, self._store, self.run_id)
                self.seen = reply.news.seen
        if reply.shipment:
            self.take_shipment(reply.shipment)

    def take_shipment(self, shipment: Shipment) -> None:
        is_last_shipment = shipment.next_start is None
        if self.run_id is None and is_last_shipment:
            self._add_as_new_run(shipment.pieces)  # the whole record came in this one shipment
            return
        self.reserve()
        is_first_shipment = self.received == Position()
        if is_first_shipment:
            # The finished record has all the metrics, so drop the journal that came as news.
            (self._folder / JOURNAL).unlink(missing_ok=True)
        for piece in shipment.pieces:
            persistently(functools.partial(self._write, piece))
        if shipment.next_start:
            self.received = shipment.next_start

    def beat(self) -> None:
        """Renew the record's heartbeat, if that is due."""
        if self.run_id and time.monotonic() > self._next_heartbeat:
            self._next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
            with suppress(OSError):
                keep_alive(self._store, self.run_id)

    def close(self) -> None:
        self._tidying.close()

    @property
    def _folder(self) -> Path:
        return self._store.path / str(self.run_id)

    def _add_as_new_run(self, pieces: list[Piece]) -> None:
        own = {piece.place: piece.content for piece in pieces if not piece.is_shared}
        shared = {piece.place: piece.content for piece in pieces if piece.is_shared}
        self.run_id = int(self._store.adopt(own, shared).id)
        self._paths_on_client.update(shared)

    def _write(self, piece: Piece) -> None:
        """Add the piece to a staged file, and move that file into place once it is whole."""
        if self._staging is None:
            self._staging = self._tidying.enter_context(scratch_folder(self._store.path))
        staged = self._staging / "file"
        write_from(staged, piece.offset, piece.content)
        if not piece.is_last:
            return
        if piece.is_shared:
            target = self._store.path / _shared_place(piece.place)
        elif ".." in Path(piece.place).parts or Path(piece.place).is_absolute():
            return  # a worker must not make us write outside the run's folder
        else:
            target = self._folder / piece.place
        target.parent.mkdir(parents=True, exist_ok=True)
        os.replace(staged, target)
        if piece.is_shared:
            self._paths_on_client.add(piece.place)


def _shared_place(place: str) -> str:
    """The shared file's path in the store, rebuilt so that it cannot lead out of the store."""
    folder = "_sources" if place.startswith("_sources") else "_resources"
    return f"{folder}/{Path(place).name}"
