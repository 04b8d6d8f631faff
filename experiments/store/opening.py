"""Opening a store, given a folder's name or a database's address.

The MongoDB modules are imported only when a database is named, since pymongo is slow to import.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from experiments.store.folders import FolderStore
from experiments.store.mongo.address import configured_address, parse_address
from experiments.store.notices import Notices
from experiments.store.records import Store

if TYPE_CHECKING:
    from experiments.store.mongo.mirror import Mirror


def open_store(
    folder: str | Path | None, database: str | None = None, notices: Notices | None = None
) -> Store:
    if not database:
        return FolderStore(folder, notices)
    from experiments.store.mongo.store import MongoStore

    return MongoStore(parse_address(database), notices)


def mirror_of(store: FolderStore, argument: str | None) -> "Mirror | None":
    """A Mirror that copies the store's runs to MongoDB, or None if no database is configured.

    `argument` is the value of `-m`. If it is None, the environment may name the database.
    """
    address = configured_address(argument)
    if address is None:
        return None
    from experiments.store.mongo.mirror import Mirror

    return Mirror(address, store)


def open_folder_or_url(name: str | Path | None, notices: Notices | None = None) -> Store:
    """The database if `name` is a mongodb:// URL, and else the folder."""
    if str(name).startswith(("mongodb://", "mongodb+srv://")):
        return open_store(folder=None, database=str(name), notices=notices)
    return FolderStore(name, notices)
