"""Copying a run's sources and artifacts into GridFS, MongoDB's store of files."""

import hashlib
import mimetypes
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from bson import ObjectId
from gridfs import DEFAULT_CHUNK_SIZE
from pymongo import ASCENDING
from pymongo.errors import DuplicateKeyError

from experiments.config.names import counted
from experiments.store.files import md5_of
from experiments.store.folders import FolderRecord
from experiments.store.mongo.address import Address
from experiments.store.mongo.documents import id_within_run, stable_id, storable
from experiments.store.records import DamagedRecord


class _Source(NamedTuple):
    name: str
    stored_as: str  # its place in the run store
    file_id: ObjectId


class _ArtifactVersion(NamedTuple):
    """Identifies one version of an artifact, without the file being read."""

    uid: str
    run_id: int
    name: str
    modified_ns: int
    n_bytes: int


class Uploader:
    """Uploads only the files that the database lacks. Any upload can be repeated."""

    def __init__(self, database: Any, address: Address) -> None:
        self._address = address
        self._files = database.fs.files
        self._chunks = database.fs.chunks
        # Kept so that a heartbeat does not read all the artifacts again.
        self._artifact_ids: dict[_ArtifactVersion, ObjectId] = {}

    def create_index(self) -> None:
        """Create GridFS's usual index of chunks, by file and by position `n` in the file."""
        self._chunks.create_index([("files_id", ASCENDING), ("n", ASCENDING)], unique=True)

    def remove(self, file_ids: list[ObjectId]) -> None:
        self._files.delete_many({"_id": {"$in": file_ids}})
        self._chunks.delete_many({"files_id": {"$in": file_ids}})

    def upload_sources(self, record: FolderRecord, notes: list[str]) -> list[list[Any]]:
        """Returns each source's name and file id. `notes` gains a line if any is missing."""
        sources = []
        for name, stored_as in record.sources:
            # The stored name holds the MD5, so runs share one copy of each version.
            file_id = stable_id("source", name, stored_as)
            sources.append(_Source(name, stored_as, file_id))

        present = self._present([source.file_id for source in sources])
        for name, stored_as, file_id in sources:
            if file_id not in present:
                with suppress(DamagedRecord):
                    self._put(file_id, name, record.stored(stored_as), record.started, details={})
                    present.add(file_id)

        uploaded = [source for source in sources if source.file_id in present]
        n_missing = len(sources) - len(uploaded)
        if n_missing > 0:
            notes.append(f"the store lacked {counted(n_missing, 'source file')}")
        return [[source.name, source.file_id] for source in uploaded]

    def upload_artifacts(
        self, record: FolderRecord, run_id: int, notes: list[str]
    ) -> list[dict[str, Any]]:
        """Returns each artifact's name and file id. `notes` gains a line for each missing one."""
        artifacts = []
        distinct_names = dict.fromkeys(record.artifacts)
        for name in distinct_names:
            try:
                file_id = self._upload_if_changed(record, run_id, name)
            except (DamagedRecord, FileNotFoundError, ValueError):
                notes.append(f"the artifact {name} was not in the folder")
            else:
                artifacts.append({"name": name, "file_id": file_id})
        return artifacts

    def _upload_if_changed(self, record: FolderRecord, run_id: int, name: str) -> ObjectId:
        """Returns the artifact's file id."""
        stat = (record.folder / name).stat()
        version = _ArtifactVersion(record.uid, run_id, name, stat.st_mtime_ns, stat.st_size)
        file_id = self._artifact_ids.get(version)
        if file_id is None or not self._present([file_id]):
            file_id = self._upload_artifact(record, run_id, name)
            self._artifact_ids[version] = file_id
        return file_id

    def _upload_artifact(self, record: FolderRecord, run_id: int, name: str) -> ObjectId:
        """Returns the artifact's file id, which depends on its content."""
        content = record.artifact(name)
        given = storable(record.artifact_details(name))
        details = {"metadata": given.get("metadata")}
        if "content_type" in given:
            details["contentType"] = given["content_type"]

        digest = hashlib.sha256(content).hexdigest()
        file_id = id_within_run("artifact", record, self._address, name, digest)
        if not self._present([file_id]):
            filename = f"artifact://{self._address.collection}/{run_id}/{name}"
            self._put(file_id, filename, content, record.started, details)
        return file_id

    def _present(self, file_ids: list[ObjectId]) -> set[ObjectId]:
        """The given ids whose files are completely uploaded."""
        return set(self._files.distinct("_id", {"_id": {"$in": file_ids}}))

    def _put(
        self,
        file_id: ObjectId,
        filename: str,
        content: bytes,
        date: datetime | None,
        details: dict[str, Any],
    ) -> None:
        """Upsert a file in GridFS's layout: first its chunks, then its document in `fs.files`.

        GridFS's own `put` fails on the chunks of a killed or concurrent upload.
        """
        starts = range(0, len(content), DEFAULT_CHUNK_SIZE)
        for index, start in enumerate(starts):
            piece = content[start : start + DEFAULT_CHUNK_SIZE]
            chunk = {"files_id": file_id, "n": index, "data": piece}
            chunk_id = stable_id(str(file_id), str(index))
            with suppress(DuplicateKeyError):  # another upload has written this chunk
                self._chunks.replace_one({"_id": chunk_id}, chunk, upsert=True)

        _, _, base_name = filename.rpartition("/")
        guessed_type, _ = mimetypes.guess_type(base_name)
        file_document = {
            "filename": filename,
            "length": len(content),
            "chunkSize": DEFAULT_CHUNK_SIZE,
            "uploadDate": date,
            "md5": md5_of(content),
            "contentType": guessed_type,
            **details,
        }
        self._files.replace_one({"_id": file_id}, file_document, upsert=True)
