"""Reading runs back from MongoDB."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import gridfs
from pymongo.errors import PyMongoError

from experiments.config.plain import plain
from experiments.store.files import md5_of
from experiments.store.mongo.address import Address, cause_of
from experiments.store.mongo.documents import metrics_query
from experiments.store.records import PARTS, DamagedRecord, Metrics, Record, Store, in_order
from mlcore.errors import Failure


@contextmanager
def failing_clearly(address: Address) -> Iterator[None]:
    try:
        yield
    except PyMongoError as error:
        raise Failure(f"MongoDB at {address}: {cause_of(error)}") from None


@dataclass
class MongoRecord(Record):
    store: "MongoStore"
    artifact_ids: dict[str, Any]
    source_ids: dict[str, Any]

    def metrics(self) -> Metrics:
        with self.store.database() as database:
            found = list(
                database.metrics.find(metrics_query(self.id, self.info, self.store.address))
            )
        return {m["name"]: {part: plain(m.get(part, [])) for part in PARTS} for m in found}

    def artifact(self, name: str) -> bytes:
        with self.store.database() as database:
            return gridfs.GridFS(database).get(self.artifact_ids[name]).read()

    def source(self, name: str) -> bytes:
        with self.store.database() as database:
            return gridfs.GridFS(database).get(self.source_ids[name]).read()

    def source_digests(self) -> dict[str, str]:
        with self.store.database() as database:
            files = database.fs.files.find({"_id": {"$in": list(self.source_ids.values())}})
            digests = {file["_id"]: file.get("md5", "") for file in files}
        # Newer drivers store no MD5.
        return {
            n: digests[file] or md5_of(self.source(n))
            for n, file in self.source_ids.items()
            if file in digests
        }


class MongoStore(Store):
    def __init__(self, address: Address) -> None:
        self.address = address
        with failing_clearly(address):
            self._client = address.connect()

    def __str__(self) -> str:
        return f"MongoDB at {self.address}"

    @contextmanager
    def database(self) -> Iterator[Any]:
        with failing_clearly(self.address):
            yield self._client[self.address.database]

    def ids(self) -> list[int | str]:
        with self.database() as database:
            ids = database[self.address.collection].distinct("_id")
            return in_order(
                [int(i) if isinstance(i, int) else i for i in ids if isinstance(i, int | str)]
            )

    def read(self, run_id: int | str) -> MongoRecord:
        with self.database() as database:
            run = database[self.address.collection].find_one(
                {"_id": run_id}, {"captured_out": 0, "_id": 0}
            )
        try:
            artifacts = {
                artifact["name"]: artifact["file_id"] for artifact in run.get("artifacts") or []
            }
            sources = dict(run["experiment"].get("sources") or [])
        except (AttributeError, KeyError, TypeError, ValueError):
            raise DamagedRecord(
                f"run {run_id} is damaged: its document is not a Sacred run"
            ) from None
        run = plain(run, keeps_infinity=True) | {"artifacts": list(artifacts)}
        return MongoRecord(
            run_id, run, run.pop("config", {}), run.pop("info", {}), self, artifacts, sources
        )
