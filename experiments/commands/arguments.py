"""The arguments that commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from experiments.store.folders import FolderStore
from experiments.store.opening import mirror_of, open_store
from experiments.store.records import Record, Store
from experiments.store.sweeps import sweeps_among
from experiments.terminal.streams import warn
from mlcore.errors import InputError

READ_FROM_MONGO = "read from this MongoDB instead of the folder"
COPY_TO_MONGO = "also copy the runs to this MongoDB (default: $EXPERIMENTS_MONGO_URL)"


def add_store(
    parser: ArgumentParser, mongo_help: str | None = READ_FROM_MONGO, json: bool = True
) -> None:
    parser.add_argument(
        "-F",
        "--file_storage",
        metavar="DIR",
        help="the run store; else $EXPERIMENTS_RUNS, or ./runs",
    )
    if mongo_help:
        parser.add_argument(
            "-m", "--mongo_db", metavar="DB", help=f"HOST:PORT:DB or a URL: {mongo_help}"
        )
    if json:
        parser.add_argument("--json", action="store_true", help="print JSON")


def add_trust(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--script", action="append", default=[], metavar="FILE", help="a script that may be run"
    )
    parser.add_argument(
        "--trust", action="store_true", help="run whatever scripts the file or record names"
    )


def store_to_read(args: Namespace) -> Store:
    return open_store(args.file_storage, args.mongo_db)


def readable_runs(store: Store, sweep: str | None = None) -> list[Record]:
    """All runs, or those of a sweep, which may be `last`. Damaged ones are named and skipped."""
    records, problems = store.read_all()
    for problem in problems:
        warn(f"{problem}; skipped")
    if sweep is None:
        return records
    sweeps = sweeps_among(store, records)
    wanted = [*sweeps][-1] if sweep == "last" and sweeps else sweep
    if wanted not in sweeps:
        raise InputError(
            f"there is no sweep {sweep} in {store}; it has: {', '.join(sweeps) or 'none'}"
        )
    return sweeps[wanted]


def add_workers(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--workers", type=int, metavar="N", help="local processes (default: one a core)"
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run the trials on this Dask cluster"
    )
    parser.add_argument(
        "--retry-failed", action="store_true", help="run the trials that failed again"
    )


@contextmanager
def mirroring(args: Namespace, store: FolderStore) -> Iterator[Callable[[int | str], None]]:
    """Yields `copy(run_id)`, which sends a new run to the configured MongoDB, if there is one."""
    mirror = mirror_of(FolderStore(store.path.absolute()), args.mongo_db)
    try:
        yield mirror.request if mirror else lambda run_id: None
    finally:
        if mirror:
            mirror.finish()
