"""What a client and a worker say to each other about a trial."""

from dataclasses import dataclass
from typing import NamedTuple

from experiments.execution.relay import News, Seen

TOPIC = "mlcore-experiments"  # the Dask event topic on which a task announces its worker's address


class Position(NamedTuple):
    """How far the sending of a finished record has come. Its files are sent one after another."""

    n_files: int = 0  # the files that have been sent whole
    n_bytes: int = 0  # the bytes that have been sent of the next file


@dataclass(frozen=True)
class Order:
    """From the client to a trial. The first order lets the trial start.

    Each order repeats the client's whole state, so that a lost order or reply does no harm.
    """

    run_id: int | None
    is_interrupted: bool
    seen: Seen | None  # how much of the running record the client has; None if it wants no news
    received: Position  # how much of the finished record the client has
    # The paths of the sources and resources that the client's store has, which need not be sent.
    paths_on_client: frozenset[str]


class Piece(NamedTuple):
    """Part of a file, or all of it."""

    place: str  # the file's path in the run's folder; for a shared file, its path in the store
    is_shared: bool  # whether the file is a source or a resource, which the runs of a store share
    offset: int
    content: bytes
    is_last: bool  # whether the file ends with this piece


class Shipment(NamedTuple):
    """Part of a finished record, or all of it."""

    pieces: list[Piece]
    next_start: Position | None  # where the next shipment starts; None if this is the last


@dataclass(frozen=True)
class Reply:
    """From a trial to the client, in answer to an order."""

    news: News | None  # what has changed in the record while the trial runs
    sources: dict[str, bytes]  # the source files that the news names, by their path in a store
    shipment: Shipment | None  # never the last shipment: the task returns that one as its result
