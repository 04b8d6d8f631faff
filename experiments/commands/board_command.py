"""Open the runs in Omniboard, and keep it up to date until Ctrl-C.

Uses the configured MongoDB, or else starts a private one with its data in the run store. Needs
Node, and mongod unless a database is configured.

example:
  python -m experiments board --port 9000
"""

import time
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing, suppress

from experiments.board.mongod import MONGOD_VARIABLE, find_mongod, private_mongod
from experiments.board.omniboard import USER, find_omniboard, omniboard, seed_columns
from experiments.board.processes import choose_port
from experiments.board.watching import Watcher
from experiments.commands.arguments import add_store
from experiments.store.folders import FolderStore
from experiments.store.mongo.address import configured_address
from experiments.store.mongo.copier import FolderCopier
from experiments.store.mongo.store import failing_clearly
from experiments.terminal.streams import say
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, metavar="N", help="default: 9000, or a free one")
    parser.add_argument(
        "--mongod", metavar="PATH", help=f"default: ${MONGOD_VARIABLE}, else from PATH"
    )
    add_store(
        parser, "the database (default: $EXPERIMENTS_MONGO_URL, else a private one)", json=False
    )


def run(args: Namespace) -> None:
    store, address = FolderStore(args.file_storage), configured_address(args.mongo_db)
    if address and address.collection != "runs":
        raise InputError(
            f"Omniboard shows only the collection `runs`, not `{address.collection}`; name a database alone"
        )
    command, port = find_omniboard(), choose_port(args.port, preferred=9000)
    with suppress(KeyboardInterrupt), ExitStack() as started:
        servers = []
        if address is None:
            mongod, address = started.enter_context(private_mongod(find_mongod(args.mongod), store))
            servers.append(mongod)
        with failing_clearly(address):
            copier = started.enter_context(closing(FolderCopier(address, is_private=bool(servers))))
            seed_columns(copier.runs.database)
            watcher = Watcher(store, copier)
        watcher.push_changes()
        server, password = started.enter_context(omniboard(command, address, port))
        servers.append(server)
        say(f"Omniboard: http://127.0.0.1:{port}/\nUser:      {USER}\nPassword:  {password}")
        say(
            f"Database:  {address.argument or address}\nNew runs in {store} appear as they are made. Ctrl-C stops it."
        )
        if not store.ids():  # Omniboard makes its table from the runs that it finds on loading
            say("There are no runs yet. Reload the page when the first has started.")
        while True:
            time.sleep(1)
            for server in servers:
                server.check()
            watcher.push_changes()
