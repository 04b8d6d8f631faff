"""Copy run folders into MongoDB, with their metrics, artifacts, sources and output.

It can be repeated or interrupted: it completes partial copies, makes no duplicates, and keeps the
tags and notes edited in Omniboard. Folders written by stock Sacred work too.

example:
  python -m experiments push 3 4 -m localhost:27017:sacred
"""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from functools import partial

from pymongo.errors import AutoReconnect, ConnectionFailure

from experiments.commands.arguments import add_store
from experiments.store.files import persistently
from experiments.store.folders import FolderStore
from experiments.store.mongo.address import cause_of, configured_address
from experiments.store.mongo.copier import COPY_ERRORS, FolderCopier
from experiments.store.mongo.store import failing_clearly
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import say, say_json, warn
from mlcore.errors import InputError

ELECTION_SECONDS = 20  # in which a replica set finds a new primary


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="default: all runs")
    add_store(parser, "the database (default: $EXPERIMENTS_MONGO_URL)")


def run(args: Namespace) -> int:
    address = configured_address(args.mongo_db)
    if address is None:
        raise InputError("name the database with -m HOST:PORT:DB, -m URL or $EXPERIMENTS_MONGO_URL")
    store = FolderStore(args.file_storage)
    ids = [store.get(run_id).id for run_id in args.ids] or store.ids()
    if not ids:
        raise InputError(f"there are no runs in {store}; name another store with -F")
    pushed, failed = {}, {}
    with (
        failing_clearly(address),
        closing(FolderCopier(address)) as copier,
        ProgressBar("Runs", len(ids)) as report,
    ):
        copier.ping()
        persistently(copier.prepare, AutoReconnect, ELECTION_SECONDS)
        for done, run_id in enumerate(ids, 1):
            try:
                pushed[run_id] = persistently(
                    partial(copier.copy, store.read(run_id)), AutoReconnect, ELECTION_SECONDS
                )
            except ConnectionFailure:
                raise
            except COPY_ERRORS as error:
                failed[run_id] = cause_of(error)
            report(done)
    for run_id, cause in failed.items():
        warn(f"run {run_id} was not copied: {cause}")
    if args.json:
        say_json({"database": address.label, "pushed": pushed, "failed": failed})
    else:
        say(f"Copied {len(pushed):,} of {len(ids):,} runs to {address}")
        for run_id, database_id in pushed.items():
            if run_id != database_id:
                say(f"  run {run_id} is {database_id} there")
    return 1 if failed else 0
