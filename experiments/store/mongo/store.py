"""Reading runs back from MongoDB."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import gridfs
from pymongo.errors import PyMongoError

from experiments.config.plain import plain
from experiments.probe.artifacts import artifact_file_name
from experiments.store.files import as_json, md5_of
from experiments.store.folders import FolderRecord, FolderStore, stored_name
from experiments.store.ids import in_order
from experiments.store.lenient import as_texts
from experiments.store.mongo.address import Address, cause_of
from experiments.store.mongo.documents import DAMAGED_FILES, metrics_query
from experiments.store.notices import Notices
from experiments.store.records import METRIC_FIELDS, DamagedRecord, Metrics, Record, Store
from mlcore.errors import Failure


@contextmanager
def failing_clearly(address: Address) -> Iterator[None]:
    """Turn pymongo's errors into a Failure of one line."""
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
        query = metrics_query(self.id, self.info, self.store.address)
        with self.store.database() as database:
            documents = list(database.metrics.find(query))
        return {document["name"]: _points(document) for document in documents}

    def damaged_files(self) -> list[str]:
        return as_texts(self.meta.get(DAMAGED_FILES))

    def artifact(self, name: str) -> bytes:
        return self._read_file(self.artifact_ids[name])

    def source(self, name: str) -> bytes:
        return self._read_file(self.source_ids[name])

    def source_digests(self) -> dict[str, str]:
        file_ids = list(self.source_ids.values())
        with self.store.database() as database:
            files = database.fs.files.find({"_id": {"$in": file_ids}})
            stored_md5s = {file["_id"]: file.get("md5") for file in files}
        digests = {}
        for name, file_id in self.source_ids.items():
            if file_id in stored_md5s:
                # Newer MongoDB drivers store no MD5, so it may have to be computed.
                digests[name] = stored_md5s[file_id] or md5_of(self.source(name))
        return digests

    def copy_into(self, store: FolderStore) -> FolderRecord:
        """Write the run as a folder of `store`, under the same id, and return that record."""
        store.create()
        stored_paths = {}
        for name in self.source_digests():
            content = self.source(name)
            stored_paths[name] = f"_sources/{stored_name(name, md5_of(content))}"
            store.keep_file(stored_paths[name], content)
        experiment = self.run["experiment"] | {"sources": list(stored_paths.items())}
        run = self.run | {"experiment": experiment}
        files = {artifact_file_name(name): self.artifact(name) for name in self.artifacts}
        run["artifacts"] = list(files)
        files["config.json"] = as_json(self.config, indent=2, keeps_infinity=True)
        files["info.json"] = as_json(self.info, indent=2, keeps_infinity=True)
        files["metrics.json"] = as_json(self.metrics())
        files["cout.txt"] = self.output().encode(errors="backslashreplace")
        files["run.json"] = as_json(run, keeps_infinity=True)
        folder_name = artifact_file_name(str(self.id))
        store.fill(folder_name, files)
        folder_id = self.id if isinstance(self.id, int) else folder_name
        return store.read(folder_id)

    def output(self) -> str:
        with self.store.database() as database:
            runs = database[self.store.address.collection]
            document = runs.find_one({"_id": self.id}, {"captured_out": 1}) or {}
        return str(document.get("captured_out") or "")

    def _read_file(self, file_id: Any) -> bytes:
        with self.store.database() as database:
            return gridfs.GridFS(database).get(file_id).read()


def _points(document: dict[str, Any]) -> dict[str, list[Any]]:
    """The steps, values and timestamps in a metric's document, as plain data."""
    return {part: plain(document.get(part, [])) for part in METRIC_FIELDS}


class MongoStore(Store):
    def __init__(self, address: Address, notices: Notices | None = None) -> None:
        self.address = address
        self._notices = notices or Notices()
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
            stored_ids = database[self.address.collection].distinct("_id")
        # `int` turns BSON's Int64, a subclass of int, into a plain int.
        numbers = [int(each) for each in stored_ids if isinstance(each, int)]
        texts = [each for each in stored_ids if isinstance(each, str)]
        return in_order([*numbers, *texts])

    def read(self, run_id: int | str) -> MongoRecord:
        with self.database() as database:
            runs = database[self.address.collection]
            without_output_or_id = {"captured_out": 0, "_id": 0}
            document = runs.find_one({"_id": run_id}, without_output_or_id)
        try:
            artifacts = document.get("artifacts") or []
            artifact_ids = {artifact["name"]: artifact["file_id"] for artifact in artifacts}
            source_ids = dict(document["experiment"].get("sources") or [])
        except (AttributeError, KeyError, TypeError, ValueError):
            message = f"run {run_id} is damaged: its document is not a Sacred run"
            raise DamagedRecord(message) from None

        run = plain(document, keeps_infinity=True)
        run["artifacts"] = list(artifact_ids)
        config = run.pop("config", {})
        info = run.pop("info", {})
        record = MongoRecord(run_id, run, config, info, self, artifact_ids, source_ids)
        for name in record.damaged_files():
            self._notices.warn_of_damaged_file(
                f"run {run_id} was copied without its damaged {name}"
            )
        return record
