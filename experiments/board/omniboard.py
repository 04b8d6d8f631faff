"""Omniboard, on loopback and behind a login."""

import http.client
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from experiments.board.processes import LOOPBACK, Server
from experiments.store.mongo.address import Address
from experiments.terminal.streams import tell
from mlcore.errors import Failure, InputError

VERSION = "2.16.1"
USER = "board"
PRELOAD = Path(__file__).with_name("preload.js")
# The columns that its table starts with.
CUSTOM_COLUMNS = {name: f"info.scores.{name}" for name in ("kappa", "r2")}
CUSTOM_COLUMNS |= {key: f"config.{key}" for key in ("n_trees", "max_depth", "method", "lr", "seed")}
CUSTOM_COLUMNS["folder"] = "meta.folder_id"  # in a shared database, its id may be taken
CUSTOM_COLUMNS["measure"] = "info.result_name"
_FIRST = [
    "_id",
    "result",
    "measure",
    "seed",
    "kappa",
    "r2",
    "n_trees",
    "lr",
    "status",
]  # tags and notes follow status
LEADING_COLUMNS = list(dict.fromkeys([*_FIRST, *CUSTOM_COLUMNS]))


def seed_columns(database: Any) -> None:
    """A column that someone has defined under the same name stays as it is."""
    columns = database["omniboard.custom.columns"]
    for name, path in CUSTOM_COLUMNS.items():
        columns.update_one({"name": name}, {"$setOnInsert": {"config_path": path}}, upsert=True)


def find_omniboard() -> list[str]:
    if shutil.which("node"):
        if installed := shutil.which("omniboard"):
            return [installed]
        if npx := shutil.which("npx"):
            return [npx, "--yes", f"omniboard@{VERSION}"]
    raise InputError(
        "Omniboard needs Node, with npx, and they were not found on PATH.\n"
        "Install them from nodejs.org, or with `conda install -c conda-forge nodejs=20`"
    )


@contextmanager
def omniboard(command: list[str], address: Address, port: int) -> Iterator[tuple[Server, str]]:
    """Yields the server, once it answers, and its password."""
    password = secrets.token_hex(12)
    # Passwords travel in the environment: any user of the machine can read a command line.
    settings = {
        "url": address.url_with_database(),
        "login": f"{USER}:{password}:{secrets.token_hex(16)}",
        "columns": LEADING_COLUMNS,
    }
    env = {name: value for name, value in os.environ.items() if name != "OMNIBOARD_CONFIG"}
    env["PORT"], env["EXPERIMENTS_BOARD"] = str(port), json.dumps(settings)
    env["NODE_OPTIONS"] = (
        f"{env.get('NODE_OPTIONS', '')} --require {json.dumps(str(PRELOAD), ensure_ascii=False)}"
    )
    if len(command) > 1:
        tell(
            "Starting Omniboard through npx. The first time, that downloads about 500 MB and takes minutes."
        )
    with closing(Server("Omniboard", command, env)) as server:
        server.wait_until(lambda: _status_without_login(port) is not None, seconds=1800)
        if _status_without_login(port) != 401:
            raise Failure(
                f"{command[0]} did not turn its login on, so it was stopped; Omniboard {VERSION} is needed"
            )
        yield server, password


def _status_without_login(port: int) -> int | None:
    with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=5)) as connection:
        try:
            connection.request("GET", "/sacred/api/v1/Version")
            return connection.getresponse().status
        except (OSError, http.client.HTTPException):
            return None
