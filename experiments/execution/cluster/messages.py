"""What a client and a worker say to each other about a trial."""

from dataclasses import dataclass
from typing import NamedTuple

from experiments.execution.relay import News, Seen

TOPIC = "mlcore-experiments"  # of Dask's events, by which a task says that it has a worker


class Position(NamedTuple):
    """A place in the files of a finished record, taken one after another."""

    n_files: int = 0
    n_bytes: int = 0  # of the next file


@dataclass(frozen=True)
class Order:
    """The first lets the trial start. Each says all, so that a lost order or reply does no harm."""

    run_id: int | None
    is_interrupted: bool
    seen: Seen | None  # None while the client wants no news
    received: Position
    has_shared: frozenset[str]  # places in the client's store, which need not be sent


class Piece(NamedTuple):
    place: str  # in the run's folder, or in the store if it is shared
    is_shared: bool
    offset: int
    content: bytes
    is_last: bool  # of its file


class Shipment(NamedTuple):
    pieces: list[Piece]
    following: Position | None  # None if the record is now whole


@dataclass(frozen=True)
class Reply:
    news: News | None
    sources: dict[str, bytes]  # that the news names, by their place in a store
    shipment: Shipment | None  # of a finished record; the last one is the task's result
