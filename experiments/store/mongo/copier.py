"""Copying a run folder into MongoDB. Live logging, `push` and `board` all do it this way.

Every write can be repeated, and the status is written last. So a copy that stops at any point
shows as running, and the next copy completes it.
"""

import json
from contextlib import suppress
from typing import Any

from bson.errors import BSONError
from pymongo import DESCENDING
from pymongo.errors import DuplicateKeyError, PyMongoError

from experiments.store.files import write_json
from experiments.store.folders import FolderRecord
from experiments.store.ids import ID_LIMIT
from experiments.store.mongo.address import Address
from experiments.store.mongo.documents import (
    DAMAGED_FILES,
    id_within_run,
    metrics_query,
    run_document,
)
from experiments.store.mongo.series import Series
from experiments.store.mongo.uploads import Uploader
from experiments.store.records import DamagedRecord, RunId

COPY_ERRORS = (PyMongoError, BSONError, DamagedRecord, OSError)
UNFINISHED = ["QUEUED", "RUNNING"]
SCHEMA = "MongoObserver-0.7.0"  # Sacred's name for the layout of its documents
# In a database that holds only one store's runs, each run's id is its folder's number. A run that
# cannot have that id gets one above this limit, which leaves the low ids free for later folders.
SPARE_IDS_ABOVE = 10**9


class FolderCopier:
    """Writes runs to one database.

    `is_private` says that the database holds the runs of one store, and nothing else.
    """

    def __init__(self, address: Address, listener: Any = None, is_private: bool = False) -> None:
        self.address = address
        self.is_private = is_private
        self._client = address.connect(listener)
        database = self._client[address.database]
        self.runs = database[address.collection]
        self.metrics = database.metrics
        self._uploader = Uploader(database, address)
        self._has_indexes = False
        self._has_index_of_starts = False

    def ping(self) -> None:
        self._client.admin.command("ping")

    def close(self) -> None:
        self._client.close()

    def prepare(self) -> None:
        """Create the indexes, once."""
        if self._has_indexes:
            return
        # With this index, two writers cannot add a run twice.
        self.runs.create_index("meta.uid", unique=True, sparse=True)
        self.metrics.create_index("run_id")
        self._uploader.create_index()
        self._has_indexes = True

    def has_finished_copy(self, record: FolderRecord) -> bool:
        """Whether the database has a finished copy of the run, with the same tags as the folder."""
        query = {"meta.uid": record.uid, "status": {"$nin": UNFINISHED}}
        copy = self.runs.find_one(query, {"meta.uid": 1, "meta.tags": 1})
        return copy is not None and copy["meta"].get("tags") == record.meta.get("tags")

    def remove(self, run_id: int) -> dict[str, Any]:
        """Delete a run's copy. Returns the tags and notes that it had in Omniboard."""
        document = self.runs.find_one_and_delete({"_id": run_id})
        if not document:  # the run is gone already, but its metrics may be left
            document = {"_id": run_id}
        file_ids = [artifact["file_id"] for artifact in document.get("artifacts", [])]
        self._remove_metrics(document)
        self._uploader.remove(file_ids)
        return document.get("omniboard", {})

    def remove_matching(self, query: dict[str, Any]) -> None:
        """Delete every copy that the query finds."""
        for document in self.runs.find(query, {"_id": 1}):
            self.remove(document["_id"])

    def copy(
        self,
        record: FolderRecord,
        metrics: dict[str, Series] | None = None,
        wanted_id: int | None = None,
    ) -> Any:
        """Copy the run, and return its id in the database.

        A live run passes the `metrics` that it has in memory, so that only new points are sent.
        A new copy gets `wanted_id` if that id is free. The default is the run folder's number.
        """
        damaged_files = []
        if metrics is None:
            metrics = _read_metrics(record)
            damaged_files = record.damaged_files()
        # Each note says what the copy lacks. The calls that are given this list add to it.
        notes = [f"{name} was damaged" for name in damaged_files]
        document = run_document(record, notes)
        document["format"] = SCHEMA
        is_final = document["status"] not in UNFINISHED
        if damaged_files:
            self._protect_earlier_copy(record, document, damaged_files)
            document["meta"][DAMAGED_FILES] = damaged_files

        if sacred_document := self._logged_by_sacred(record, document):
            # If only the folder shows the run's end, Sacred's last writes never arrived.
            sacred_missed_the_end = is_final and sacred_document.get("status") in UNFINISHED
            if not sacred_missed_the_end:
                self._note_id(record, sacred_document["_id"])
                return sacred_document["_id"]
            self._take_over(sacred_document, record)

        run_id = self._claim_id(record, document, wanted_id or record.id)
        self._note_id(record, run_id)
        if metrics:
            document["info"]["metrics"] = self._send_metrics(
                record, run_id, metrics, is_final, notes
            )
        document["experiment"]["sources"] = self._uploader.upload_sources(record, notes)
        document["artifacts"] = self._uploader.upload_artifacts(record, run_id, notes)
        if notes:
            document["info"]["copy_notes"] = notes
        self._write_document(run_id, document, is_final)
        if tags := record.meta.get("tags"):
            self._add_tags(run_id, tags)
        return run_id

    def _protect_earlier_copy(
        self, record: FolderRecord, document: dict[str, Any], damaged_files: list[str]
    ) -> None:
        """Raise if the run has a copy that was made before these files were damaged.

        That copy may be all that is left of the files, so it must not be replaced.
        """
        # A copy lists the files that were damaged when it was made.
        does_not_list_them_all = {"$not": {"$all": damaged_files}}
        query = {"meta.uid": record.uid, f"meta.{DAMAGED_FILES}": does_not_list_them_all}
        earlier = self.runs.find_one(query, {"_id": 1}) or self._logged_by_sacred(record, document)
        if earlier:
            names = " and ".join(damaged_files)
            raise DamagedRecord(
                f"its {names} cannot be read, so its earlier copy, run {earlier['_id']}, is kept"
            )

    def _logged_by_sacred(
        self, record: FolderRecord, document: dict[str, Any]
    ) -> dict[str, Any] | None:
        """The document that stock Sacred itself wrote for this run, if there is one."""
        is_our_own_run = "uid" in record.meta  # stock Sacred records no uid
        if is_our_own_run or "start_time" not in document:
            return None
        if not self._has_index_of_starts:  # without it, each search reads every run
            self.runs.create_index("start_time")
            self._has_index_of_starts = True
        query = {
            "start_time": {"$eq": document["start_time"]},  # the same for all of a run's observers
            "host.hostname": {"$eq": document["host"].get("hostname")},
            "experiment.name": {"$eq": record.name},
            "config.seed": {"$eq": document["config"].get("seed")},
            "meta.uid": {"$exists": False},
        }
        return self.runs.find_one(query, {"status": 1, "info.metrics": 1})

    def _take_over(self, sacred_document: dict[str, Any], record: FolderRecord) -> None:
        """Give Sacred's unfinished document our uid, so that `copy` completes that document."""
        self._remove_metrics(sacred_document)
        self.runs.update_one({"_id": sacred_document["_id"]}, {"$set": {"meta.uid": record.uid}})

    def _remove_metrics(self, document: dict[str, Any]) -> None:
        query = metrics_query(document["_id"], document.get("info"), self.address)
        self.metrics.delete_many(query)

    def _claim_id(self, record: FolderRecord, document: dict[str, Any], wanted_id: RunId) -> int:
        """The id of the run's copy. A run that has no copy gets a placeholder under a free id."""
        self.prepare()
        placeholder = {
            **document,
            "status": "RUNNING",
            "artifacts": [],
            "captured_out": "",
            "info": {},
            "experiment": {**document["experiment"], "sources": []},
        }
        while True:
            if existing := self.runs.find_one({"meta.uid": record.uid}, {"_id": 1}):
                return existing["_id"]
            run_id = self._free_id(wanted_id)
            try:
                self.runs.insert_one({"_id": run_id, **placeholder})
                return run_id
            except DuplicateKeyError as error:
                if not _is_race_with_another_writer(error):
                    raise

    def _free_id(self, wanted_id: RunId) -> int:
        """The wanted id if it is a free number, or else an id higher than any in the database.

        We cannot use Sacred's search for the highest id, which fails if some run has a text id.
        """
        if isinstance(wanted_id, int) and self._is_free(wanted_id):
            return wanted_id
        highest_in_runs = _highest(self.runs, "_id")
        highest_in_metrics = _highest(self.metrics, "run_id")
        floor = SPARE_IDS_ABOVE if self.is_private else 0
        return max(highest_in_runs, highest_in_metrics, floor) + 1

    def _is_free(self, run_id: int) -> bool:
        if not 0 < run_id < ID_LIMIT:
            return False
        if self.runs.find_one({"_id": run_id}, {"_id": 1}):
            return False
        # A deleted run may have left metrics behind, which its successor must not inherit.
        return self.metrics.find_one({"run_id": run_id}) is None

    def _note_id(self, record: FolderRecord, run_id: int) -> None:
        """Note in the folder's mongo.json which id the run has in this database."""
        path = record.folder / "mongo.json"
        try:
            ids = dict(json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError):
            ids = {}
        if ids.get(self.address.label) == run_id:
            return
        ids[self.address.label] = run_id
        # The copy must go on even if the folder is read-only or the disk is full.
        with suppress(OSError):
            write_json(path, ids)

    def _send_metrics(
        self,
        record: FolderRecord,
        run_id: int,
        metrics: dict[str, Series],
        is_final: bool,
        notes: list[str],
    ) -> list[dict[str, str]]:
        """Write the metrics, and return the name and id of each.

        `notes` gains a line for each metric that had too many points to keep them all.
        """
        listed = []
        for name, series in metrics.items():
            metric_id = id_within_run("metric", record, self.address, name)
            fields = {"_id": metric_id, "name": name, "run_id": run_id}
            n_points = series.send(self.metrics, fields, is_final)
            if n_points < series.n_logged:
                notes.append(f"{name} is thinned from {series.n_logged:,} points to {n_points:,}")
            listed.append({"name": name, "id": str(metric_id)})
        return listed

    def _write_document(self, run_id: int, document: dict[str, Any], is_final: bool) -> None:
        query: dict[str, Any] = {"_id": run_id}
        if not is_final:
            # After we read the folder, another writer may have copied the finished run.
            # That copy must not be overwritten.
            query["status"] = {"$in": UNFINISHED}
        # $set leaves alone the tags and notes that Omniboard keeps under its own key.
        self.runs.update_one(query, {"$set": document})

    def _add_tags(self, run_id: int, tags: list[str]) -> None:
        self.runs.update_one({"_id": run_id}, {"$addToSet": {"omniboard.tags": {"$each": tags}}})


def _read_metrics(record: FolderRecord) -> dict[str, Series]:
    metrics = {}
    for name, points in record.metrics().items():
        metrics[name] = Series()
        metrics[name].add(points)
    return metrics


def _is_race_with_another_writer(error: DuplicateKeyError) -> bool:
    """Whether another writer took the same id or uid first, so that a retry can succeed.

    A clash in any other unique index would happen again on every retry.
    """
    details = error.details or {}
    clashing_keys = set(details.get("keyPattern", ()))
    return clashing_keys <= {"_id", "meta.uid"}


def _highest(collection: Any, key: str) -> int:
    """The highest number that a document has under this key, or 0."""
    has_number = {key: {"$type": "number"}}
    top = collection.find_one(has_number, {key: 1}, sort=[(key, DESCENDING)])
    return int(top[key]) if top else 0
