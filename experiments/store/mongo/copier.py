"""Copying a run folder into MongoDB. Live logging, `push` and `board` all do it this way.

Every write can be repeated, and the status is written last. So a copy that stops at any point
shows as running, and the next copy completes it.
"""

import hashlib
import json
import mimetypes
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from typing import Any

from bson import ObjectId
from bson.errors import BSONError
from gridfs import DEFAULT_CHUNK_SIZE
from pymongo.errors import DuplicateKeyError, PyMongoError

from experiments.store.files import md5_of, write_json
from experiments.store.folders import FolderRecord
from experiments.store.mongo.address import Address
from experiments.store.mongo.documents import metrics_query, run_document, stable_id, storable
from experiments.store.mongo.series import Series
from experiments.store.records import DamagedRecord

COPY_ERRORS = (PyMongoError, BSONError, DamagedRecord, OSError)
UNFINISHED = ["QUEUED", "RUNNING"]
SCHEMA = "MongoObserver-0.7.0"  # Sacred's name for the layout of its documents


class FolderCopier:
    def __init__(self, address: Address, listener: Any = None, is_private: bool = False) -> None:
        """A private database holds one store's runs and nothing else."""
        self.is_private = is_private
        self._client = address.connect(listener)
        database = self._client[address.database]
        self.runs, self.metrics = database[address.collection], database.metrics
        self.address = address
        self._has_indexes = False
        self._artifact_ids: dict[
            tuple[Any, ...], ObjectId
        ] = {}  # so that a heartbeat does not read them all again

    def ping(self) -> None:
        self._client.admin.command("ping")

    def close(self) -> None:
        self._client.close()

    def prepare(self) -> None:
        if not self._has_indexes:
            self.runs.create_index(
                "meta.uid", unique=True, sparse=True
            )  # two writers cannot add a run twice
            self.metrics.create_index("run_id")
            self.runs.database.fs.chunks.create_index([("files_id", 1), ("n", 1)], unique=True)
            self._has_indexes = True

    def finished_tags(self) -> dict[str, Any]:
        """The `tag` command's tags of each finished copy, by its uid."""
        found = self.runs.find(
            {"meta.uid": {"$exists": True}, "status": {"$nin": UNFINISHED}},
            {"meta.uid": 1, "meta.tags": 1},
        )
        return {run["meta"]["uid"]: run["meta"].get("tags") for run in found}

    def remove(self, run_id: int) -> dict[str, Any]:
        """Delete a run's copy. Returns the tags and notes that it had in Omniboard."""
        document = self.runs.find_one_and_delete({"_id": run_id}) or {"_id": run_id}
        files = [artifact["file_id"] for artifact in document.get("artifacts", [])]
        self._remove_metrics(document)
        self.runs.database.fs.files.delete_many({"_id": {"$in": files}})
        self.runs.database.fs.chunks.delete_many({"files_id": {"$in": files}})
        return document.get("omniboard", {})

    def copy(self, record: FolderRecord, metrics: dict[str, Series] | None = None) -> Any:
        """Returns the run's id in the database. A live run has its `metrics` in memory, and sends what is new."""
        notes: list[str] = []
        if metrics is None:
            metrics = defaultdict(Series)
            for name, points in record.metrics().items():
                metrics[name].add(points)
        document: dict[str, Any] = run_document(record, notes) | {"format": SCHEMA}
        may_be_stale = document["status"] in UNFINISHED
        if twin := self._logged_by_sacred(record, document):
            if may_be_stale or twin.get("status") not in UNFINISHED:
                self._note_id(record, twin["_id"])
                return twin["_id"]
            self._remove_metrics(
                twin
            )  # Sacred lost the database on the way, so its copy becomes ours to complete
            self.runs.update_one({"_id": twin["_id"]}, {"$set": {"meta.uid": record.uid}})
        run_id = self._claim_id(record, document)
        self._note_id(record, run_id)
        for name, series in metrics.items():
            fields = {
                "_id": stable_id("metric", *self._key(record), name),
                "name": name,
                "run_id": run_id,
            }
            if (n_points := series.send(self.metrics, fields, not may_be_stale)) < series.n_logged:
                notes.append(f"{name} is thinned from {series.n_logged:,} points to {n_points:,}")
        listed = [
            {"name": name, "id": str(stable_id("metric", *self._key(record), name))}
            for name in metrics
        ]
        document["info"] |= {"metrics": listed} if listed else {}
        document["experiment"]["sources"] = self._copy_sources(record, notes)
        document["artifacts"] = self._copy_artifacts(record, run_id, notes)
        if notes:
            document["info"]["copy_notes"] = notes
        # $set leaves alone the tags and notes that Omniboard keeps under its own key.
        not_finished = {"status": {"$in": UNFINISHED}} if may_be_stale else {}
        self.runs.update_one({"_id": run_id, **not_finished}, {"$set": document})
        if tags := record.meta.get("tags"):
            self.runs.update_one(
                {"_id": run_id}, {"$addToSet": {"omniboard.tags": {"$each": tags}}}
            )
        return run_id

    def _key(self, record: FolderRecord) -> list[str]:
        """What tells this copy's metrics and artifacts from all others in the database."""
        return [record.uid, *[self.runs.name] * (self.runs.name != "runs")]

    def _logged_by_sacred(
        self, record: FolderRecord, document: dict[str, Any]
    ) -> dict[str, Any] | None:
        """Stock Sacred gives all its observers the same start time."""
        if "uid" in record.meta or "start_time" not in document:
            return None
        same = {
            "start_time": document["start_time"],
            "host.hostname": document["host"].get("hostname"),
        }
        same |= {"experiment.name": record.name, "config.seed": document["config"].get("seed")}
        wanted = {key: {"$eq": value} for key, value in same.items()} | {
            "meta.uid": {"$exists": False}
        }
        return self.runs.find_one(wanted, {"status": 1, "info.metrics": 1})

    def _remove_metrics(self, document: dict[str, Any]) -> None:
        self.metrics.delete_many(metrics_query(document["_id"], document.get("info"), self.address))

    def _claim_id(self, record: FolderRecord, document: dict[str, Any]) -> int:
        """The folder's own number if it is free; else the next. Sacred's way fails on text ids."""
        self.prepare()
        placeholder = {
            **document,
            "status": "RUNNING",
            "artifacts": [],
            "captured_out": "",
            "info": {},
        }
        placeholder["experiment"] = {**document["experiment"], "sources": []}
        while not (existing := self.runs.find_one({"meta.uid": record.uid}, {"_id": 1})):
            # A deleted run may have left metrics behind, which its successor must not inherit.
            own = record.id if isinstance(record.id, int) and record.id < 2**31 else None
            is_taken = (
                not own
                or self.runs.find_one({"_id": own}, {"_id": 1})
                or self.metrics.find_one({"run_id": own})
            )
            # In a private database, a run with no number must not take one that a later folder will have.
            highest = max(
                _highest(self.runs, "_id"),
                _highest(self.metrics, "run_id"),
                10**9 * self.is_private,
            )
            run_id = own if own and not is_taken else highest + 1
            try:
                return self.runs.insert_one({"_id": run_id, **placeholder}).inserted_id
            except DuplicateKeyError as error:
                if not set((error.details or {}).get("keyPattern", ())) <= {"_id", "meta.uid"}:
                    raise  # somebody's own unique index, which no retry can satisfy
        return existing["_id"]

    def _note_id(self, record: FolderRecord, run_id: int) -> None:
        path, known = record.folder / "mongo.json", {}
        with suppress(OSError, ValueError, TypeError):
            known = dict(json.loads(path.read_bytes()))
        if known.get(self.address.label) != run_id:
            with suppress(
                OSError
            ):  # somebody else's folder, or one on a full disk, can still be pushed
                write_json(path, {**known, self.address.label: run_id})

    def _copy_sources(self, record: FolderRecord, notes: list[str]) -> list[list[Any]]:
        """A source's stored name holds its MD5, so runs share one copy of each version."""
        sources = [
            (name, stored_as, stable_id("source", name, stored_as))
            for name, stored_as in record.sources
        ]
        present = self._present([file_id for _, _, file_id in sources])
        for name, stored_as, file_id in sources:
            if file_id not in present:
                with suppress(DamagedRecord):
                    self._put(file_id, name, record.stored(stored_as), record.started, {})
                    present.add(file_id)
        if lacking := [name for name, _, file_id in sources if file_id not in present]:
            notes.append(f"{len(lacking)} source files were not in the store")
        return [[name, file_id] for name, _, file_id in sources if file_id in present]

    def _copy_artifacts(
        self, record: FolderRecord, run_id: int, notes: list[str]
    ) -> list[dict[str, Any]]:
        artifacts = []
        for name in dict.fromkeys(record.artifacts):
            try:
                state = (record.folder / name).stat()
                version = record.uid, run_id, name, state.st_mtime_ns, state.st_size
                if version not in self._artifact_ids or not self._present(
                    [self._artifact_ids[version]]
                ):
                    self._artifact_ids[version] = self._copy_artifact(record, run_id, name)
            except (DamagedRecord, FileNotFoundError, ValueError):
                notes.append(f"the artifact {name} was not in the folder")
            else:
                artifacts.append({"name": name, "file_id": self._artifact_ids[version]})
        return artifacts

    def _copy_artifact(self, record: FolderRecord, run_id: int, name: str) -> ObjectId:
        content, given = record.artifact(name), storable(record.artifact_details(name))
        file_id = stable_id(
            "artifact", *self._key(record), name, hashlib.sha256(content).hexdigest()
        )
        details = {"metadata": given.get("metadata")}
        details |= {"contentType": given["content_type"]} if "content_type" in given else {}
        if not self._present([file_id]):
            self._put(
                file_id,
                f"artifact://{self.runs.name}/{run_id}/{name}",
                content,
                record.started,
                details,
            )
        return file_id

    def _present(self, file_ids: list[ObjectId]) -> set[ObjectId]:
        return set(self.runs.database.fs.files.distinct("_id", {"_id": {"$in": file_ids}}))

    def _put(
        self,
        file_id: ObjectId,
        filename: str,
        content: bytes,
        date: datetime | None,
        details: dict[str, Any],
    ) -> None:
        """GridFS's layout, by upserts: its own `put` fails on the chunks of a killed or concurrent upload."""
        fs = self.runs.database.fs
        for n, start in enumerate(range(0, len(content), DEFAULT_CHUNK_SIZE)):
            chunk = {
                "files_id": file_id,
                "n": n,
                "data": content[start : start + DEFAULT_CHUNK_SIZE],
            }
            with suppress(DuplicateKeyError):
                fs.chunks.replace_one({"_id": stable_id(str(file_id), str(n))}, chunk, upsert=True)
        described = {
            "filename": filename,
            "length": len(content),
            "chunkSize": DEFAULT_CHUNK_SIZE,
            "uploadDate": date,
        }
        described |= {
            "md5": md5_of(content),
            "contentType": mimetypes.guess_type(filename.rpartition("/")[2])[0],
        }
        fs.files.replace_one({"_id": file_id}, described | details, upsert=True)


def _highest(collection: Any, key: str) -> int:
    top = collection.find_one({key: {"$type": "number"}}, {key: 1}, sort=[(key, -1)])
    return int(top[key]) if top else 0
