"""A private MongoDB, with its data in the run store."""

import os
import secrets
import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

from filelock import FileLock, Timeout

from experiments.board.processes import LOOPBACK, Server, choose_port
from experiments.store.files import persistently, scratch_folder
from experiments.store.folders import FolderStore
from experiments.store.mongo.address import DEFAULT_DATABASE, Address, parse_address
from mlcore.errors import Failure, InputError

MONGOD_VARIABLE = "EXPERIMENTS_MONGOD"


def find_mongod(setting: str | None) -> str:
    found = shutil.which(name := setting or os.environ.get(MONGOD_VARIABLE) or "mongod")
    if not found:
        raise InputError(
            f"{name} was not found. Install MongoDB, for example with `conda install -c conda-forge mongodb`,\n"
            f"and put mongod on PATH or in ${MONGOD_VARIABLE}; or name a running database with -m"
        )
    return found


@contextmanager
def private_mongod(program: str, store: FolderStore) -> Iterator[tuple[Server, Address]]:
    store.create()
    folder, port, password = store.path / "_mongodb", choose_port(), secrets.token_hex(24)
    folder.mkdir(0o700, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / "board.lock", timeout=0))
        except Timeout:
            raise InputError(f"another board is using {folder}") from None
        # A key file gives the server its own account. So there is no moment without one, and no password to keep.
        key = stack.enter_context(scratch_folder()) / "key"
        key.touch(0o600)
        key.write_text(password)
        command = [
            program,
            "--dbpath",
            str(folder),
            "--bind_ip",
            LOOPBACK,
            "--port",
            str(port),
            "--nounixsocket",
        ]
        command += ["--keyFile", str(key), "--setParameter", "enableLocalhostAuthBypass=0"]
        server = persistently(
            partial(_start, [*command, "--wiredTigerCacheSizeGB", "0.5"], port), InputError, 20
        )
        stack.callback(server.close)
        address = parse_address(
            f"mongodb://__system:{password}@{LOOPBACK}:{port}/{DEFAULT_DATABASE}?authSource=local"
        )
        # The port changes from one start to the next, so run folders know this database as "board".
        yield server, replace(address, label="board", argument=f"private, in {folder}")


def _start(command: list[str], port: int) -> Server:
    """Raises InputError while the mongod of a board that was killed is still stopping."""

    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    with ExitStack() as unless_started:
        server = unless_started.enter_context(closing(Server("mongod", command)))
        try:
            server.wait_until(is_listening, seconds=120)
        except Failure as failure:
            if "DBPathInUse" in str(failure):
                raise InputError(
                    f"another mongod is using {command[2]}; see mongod.lock there"
                ) from None
            raise
        unless_started.pop_all()
    return server
