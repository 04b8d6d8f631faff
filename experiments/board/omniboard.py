"""Omniboard, on loopback and behind a login."""

import http.client
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

from experiments.board.processes import LOOPBACK, Server
from experiments.store.mongo.address import Address
from experiments.terminal.streams import tell
from mlcore.errors import Failure, InputError

VERSION = "2.16.1"
USER = "board"
PRELOAD = Path(__file__).with_name("preload.js")
START_SECONDS = 1800  # npx may have to download Omniboard first
ANSWER_SECONDS = 5  # for one request

# The columns that we add to Omniboard's table, and where a run's document has their values.
CUSTOM_COLUMNS = {
    "kappa": "info.scores.kappa",
    "r2": "info.scores.r2",
    "n_trees": "config.n_trees",
    "max_depth": "config.max_depth",
    "method": "config.method",
    "lr": "config.lr",
    "seed": "config.seed",
    "folder": "meta.folder_id",  # in a shared database, a run's id may differ from its folder's
    "measure": "info.result_name",
}
# The first columns of Omniboard's table. A column that no run fills is left out.
LEADING_COLUMNS = [
    "_id",
    "experiment_name",
    "status",
    "result",
    "measure",
    "seed",
    "kappa",
    "r2",
    "n_trees",
    "lr",
    "max_depth",
    "method",
    "tags",
    "notes",
    "folder",
]


def define_columns(database: Any) -> None:
    """Define our columns. An existing column of the same name stays as it is."""
    columns = database["omniboard.custom.columns"]
    for name, path in CUSTOM_COLUMNS.items():
        columns.update_one({"name": name}, {"$setOnInsert": {"config_path": path}}, upsert=True)


def find_omniboard() -> list[str]:
    """The command that starts Omniboard: the installed program, or else npx."""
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
    env = _environment(address, port, password)
    program, *npx_arguments = command
    if npx_arguments:
        tell(
            "Starting Omniboard through npx. "
            "The first time, that downloads about 500 MB and takes minutes."
        )
    with closing(Server("Omniboard", command, env)) as server:
        server.wait_until(lambda: _status_without_login(port) is not None, seconds=START_SECONDS)
        if _status_without_login(port) != HTTPStatus.UNAUTHORIZED:
            raise Failure(
                f"{program} did not turn its login on, so it was stopped; "
                f"Omniboard {VERSION} is needed"
            )
        yield server, password


def _environment(address: Address, port: int, password: str) -> dict[str, str]:
    """Omniboard's environment. It makes Node load preload.js, and holds that file's settings.

    Passwords go in the environment because any user of the machine can read a command line.
    """
    session_secret = secrets.token_hex(16)
    settings = {
        "url": address.url_with_database(),
        "login": f"{USER}:{password}:{session_secret}",
        "columns": LEADING_COLUMNS,
    }
    node_options = os.environ.get("NODE_OPTIONS", "")
    quoted_preload = json.dumps(str(PRELOAD), ensure_ascii=False)

    env = dict(os.environ)
    env.pop("OMNIBOARD_CONFIG", None)
    env["PORT"] = str(port)
    env["EXPERIMENTS_BOARD"] = json.dumps(settings)
    env["NODE_OPTIONS"] = f"{node_options} --require {quoted_preload}"
    return env


def _status_without_login(port: int) -> int | None:
    """The HTTP status that a stranger gets, or None if nothing answers."""
    connection = http.client.HTTPConnection(LOOPBACK, port, timeout=ANSWER_SECONDS)
    with closing(connection):
        try:
            connection.request("GET", "/sacred/api/v1/Version")
            return connection.getresponse().status
        except (OSError, http.client.HTTPException):
            return None
