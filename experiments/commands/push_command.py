"""Copy run folders into MongoDB, with their metrics, artifacts, sources and output.

A push can be repeated or interrupted: it completes partial copies, makes no duplicates, and keeps
the tags and notes edited in Omniboard. Folders written by stock Sacred work too.

example:
  python -m experiments push 3 4 -m localhost:27017:sacred
"""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from functools import partial
from typing import Any

from pymongo.errors import AutoReconnect, ConnectionFailure

from experiments.commands.arguments import add_json, add_selection, add_store
from experiments.config.names import counted
from experiments.store.files import persistently
from experiments.store.folders import FolderStore
from experiments.store.mongo.address import Address, cause_of, configured_address
from experiments.store.mongo.copier import COPY_ERRORS, FolderCopier
from experiments.store.mongo.store import failing_clearly
from experiments.store.records import RunId
from experiments.store.selection import select_runs
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import say, say_json, warn
from mlcore.errors import InputError

ELECTION_SECONDS = 20  # how long to retry while a replica set elects a new primary


def add_arguments(parser: ArgumentParser) -> None:
    add_selection(parser)
    add_store(parser, "the database (default: $EXPERIMENTS_MONGO_URL)")
    add_json(parser)


def run(args: Namespace) -> int:
    address = configured_address(args.mongo_db)
    if address is None:
        raise InputError("name the database with -m HOST:PORT:DB, -m URL or $EXPERIMENTS_MONGO_URL")
    store = FolderStore(args.file_storage)
    if args.words or args.sweep is not None:
        ids = select_runs(store, args.words, args.sweep).ids
    else:
        ids = store.ids()  # includes damaged runs, which then count as failed
    if not ids:
        raise InputError(f"there are no such runs in {store}; name another store with -F")

    # Copy the numbered runs first. A run with a text id gets the next free number in the database,
    # so if it went first, it could take the number of a run that is still to be copied.
    ids.sort(key=lambda run_id: isinstance(run_id, str))
    pushed, failed = _push(ids, store, address)
    for run_id, cause in failed.items():
        warn(f"run {run_id} was not copied: {cause}")
    if args.json:
        say_json({"database": address.label, "pushed": pushed, "failed": failed})
    else:
        say(f"Copied {len(pushed):,} of {counted(len(ids), 'run')} to {address}")
        for run_id, database_id in pushed.items():
            if run_id != database_id:
                say(f"  run {run_id} is {database_id} there")
    return 1 if failed else 0


def _push(
    ids: list[RunId], store: FolderStore, address: Address
) -> tuple[dict[RunId, Any], dict[RunId, str]]:
    """The database's id for each run that was copied, and the cause for each that was not."""
    pushed = {}
    failed = {}
    with (
        failing_clearly(address),
        closing(FolderCopier(address)) as copier,
        ProgressBar("Runs", len(ids)) as show_progress,
    ):
        copier.ping()
        persistently(copier.prepare, AutoReconnect, ELECTION_SECONDS)
        for n_done, run_id in enumerate(ids, start=1):
            try:
                copy_run = partial(copier.copy, store.read(run_id))
                pushed[run_id] = persistently(copy_run, AutoReconnect, ELECTION_SECONDS)
            except ConnectionFailure:
                raise  # the other runs would fail too
            except COPY_ERRORS as error:
                failed[run_id] = cause_of(error)
            show_progress(n_done)
    return pushed, failed
