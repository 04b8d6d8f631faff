"""A private MongoDB, with its data in the run store."""

import os
import secrets
import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from experiments.board.processes import LOOPBACK, Server, choose_port
from experiments.store.files import persistently, scratch_folder
from experiments.store.folders import FolderStore
from experiments.store.mongo.address import DEFAULT_DATABASE, Address, parse_address
from mlcore.errors import Failure, InputError

MONGOD_VARIABLE = "EXPERIMENTS_MONGOD"
START_SECONDS = 120  # for mongod to start listening
HANDOVER_SECONDS = 20  # to wait for a killed board's mongod to release the data


def find_mongod(setting: str | None) -> str:
    """The path of the program that `setting` or the environment names, or of mongod on PATH."""
    name = setting or os.environ.get(MONGOD_VARIABLE) or "mongod"
    found = shutil.which(name)
    if not found:
        raise InputError(
            f"{name} was not found. "
            "Install MongoDB, for example with `conda install -c conda-forge mongodb`,\n"
            f"and put mongod on PATH or in ${MONGOD_VARIABLE}; or name a running database with -m"
        )
    return found


@contextmanager
def private_mongod(program: str, store: FolderStore) -> Iterator[tuple[Server, Address]]:
    """Yields the server, once it listens, and its address."""
    store.create()
    folder = store.path / "_mongodb"
    port = choose_port()
    password = secrets.token_hex(24)
    folder.mkdir(mode=0o700, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / "board.lock", timeout=0))
        except Timeout:
            raise InputError(f"another board is using {folder}") from None

        # A key file gives the server a built-in account, with the file's text as its password.
        # So the server demands a login from the start, and no password is stored with the data.
        key_file = stack.enter_context(scratch_folder()) / "key"
        key_file.touch(mode=0o600)
        key_file.write_text(password)

        start = partial(_start, program, folder, port, key_file)
        # If another mongod still has the folder, starting is tried again for a while.
        server = persistently(start, InputError, seconds=HANDOVER_SECONDS)
        stack.callback(server.close)
        yield server, _address(folder, port, password)


def _start(program: str, folder: Path, port: int, key_file: Path) -> Server:
    """A server that listens. Raises InputError while another mongod still has the folder."""
    command = [program, "--dbpath", str(folder)]
    command += ["--bind_ip", LOOPBACK, "--port", str(port), "--nounixsocket"]
    command += ["--keyFile", str(key_file), "--setParameter", "enableLocalhostAuthBypass=0"]
    command += ["--wiredTigerCacheSizeGB", "0.5"]
    with ExitStack() as on_failure:
        server = Server("mongod", command)
        on_failure.callback(server.close)
        try:
            server.wait_until(lambda: _is_listening(port), seconds=START_SECONDS)
        except Failure as failure:
            if "DBPathInUse" not in str(failure):
                raise
            raise InputError(f"another mongod is using {folder}; see mongod.lock there") from None
        on_failure.pop_all()  # the server has started, so it must not be closed
    return server


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def _address(folder: Path, port: int, password: str) -> Address:
    """The address that logs in with the key file's account."""
    url = f"mongodb://__system:{password}@{LOOPBACK}:{port}/{DEFAULT_DATABASE}?authSource=local"
    # The port changes with each start, so run folders refer to this database by the label "board".
    return replace(parse_address(url), label="board", argument=f"private, in {folder}")
