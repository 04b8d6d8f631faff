"""Open the runs in Omniboard, and keep it up to date until Ctrl-C.

Uses the configured MongoDB, or else starts a private one with its data in the run store. Needs
Node, and mongod unless a database is configured.

example:
  python -m experiments board --port 9000
"""

import time
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, suppress

from experiments.board.mongod import MONGOD_VARIABLE, find_mongod, private_mongod
from experiments.board.omniboard import USER, define_columns, find_omniboard, omniboard
from experiments.board.processes import Server, choose_port
from experiments.board.watching import Watcher
from experiments.commands.arguments import add_store
from experiments.config.names import counted
from experiments.store.folders import FolderStore
from experiments.store.mongo.address import Address, configured_address
from experiments.store.mongo.copier import FolderCopier
from experiments.store.mongo.store import failing_clearly
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import say
from mlcore.errors import InputError

USUAL_PORT = 9000  # Omniboard's own
# The time spent on copying the newest runs before Omniboard starts. Omniboard needs some runs from
# the start, since it makes its table's columns from the runs that it finds when the page loads.
HEAD_START_SECONDS = 1


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=int, metavar="N", help=f"default: {USUAL_PORT}, or a free one"
    )
    parser.add_argument(
        "--mongod", metavar="PATH", help=f"default: ${MONGOD_VARIABLE}, else from PATH"
    )
    add_store(parser, "the database (default: $EXPERIMENTS_MONGO_URL, else a private one)")


def run(args: Namespace) -> None:
    store = FolderStore(args.file_storage)
    address = configured_address(args.mongo_db)
    if address:
        _refuse_other_collection(address)
    omniboard_command = find_omniboard()
    port = choose_port(args.port, preferred=USUAL_PORT)
    is_private = address is None
    with suppress(KeyboardInterrupt), ExitStack() as cleanup:
        servers = []
        if address is None:
            mongod_program = find_mongod(args.mongod)
            mongod, address = cleanup.enter_context(private_mongod(mongod_program, store))
            servers.append(mongod)
        with failing_clearly(address):
            copier = FolderCopier(address, is_private=is_private)
            cleanup.callback(copier.close)
            define_columns(copier.runs.database)
            watcher = Watcher(store, copier)
        watcher.push_backlog(HEAD_START_SECONDS)
        web_server, password = cleanup.enter_context(omniboard(omniboard_command, address, port))
        servers.append(web_server)
        _say_how_to_open(port, password, address, store)
        if watcher.n_waiting:
            _catch_up(watcher, servers)
        while True:
            _watch_for_a_while(watcher, servers)


def _catch_up(watcher: Watcher, servers: list[Server]) -> None:
    """Keep watching the store, with a progress bar, until the older runs are copied too."""
    n_older = watcher.n_waiting
    say(f"Still copying or checking {counted(n_older, 'older run')}, newest first.")
    with ProgressBar("Older runs", n_older) as show_progress:
        while watcher.n_waiting:
            _watch_for_a_while(watcher, servers)
            show_progress(n_older - watcher.n_waiting)
    say("Done with the older runs.")


def _watch_for_a_while(watcher: Watcher, servers: list[Server]) -> None:
    """Check the store for changes, then copy older runs or sleep until the next check is due."""
    for server in servers:
        server.check()
    seconds = watcher.seconds_between_looks
    next_look = time.monotonic() + seconds
    watcher.push_changes(backlog_seconds=seconds)
    seconds_left = next_look - time.monotonic()
    time.sleep(max(0, seconds_left))


def _refuse_other_collection(address: Address) -> None:
    if address.collection != "runs":
        raise InputError(
            f"Omniboard shows only the collection `runs`, not `{address.collection}`; "
            "name the database without a collection"
        )


def _say_how_to_open(port: int, password: str, address: Address, store: FolderStore) -> None:
    lines = [
        f"Omniboard: http://127.0.0.1:{port}/",
        f"User:      {USER}",
        f"Password:  {password}",
        f"Database:  {address.argument or address}",
        f"New runs in {store} appear as they are made. Ctrl-C stops it.",
    ]
    say("\n".join(lines))
