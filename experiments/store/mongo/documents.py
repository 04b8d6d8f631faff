"""A run folder as documents in Sacred's schema, cut where needed to fit MongoDB's 16 MB limit."""

import hashlib
import json
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import bson

from experiments.store.folders import FolderRecord
from experiments.store.mongo.address import DEFAULT_COLLECTION, Address
from experiments.store.records import DamagedRecord, digest_in

# How the parts of a run's document share the 16 MB.
MOST_OUTPUT_BYTES = 6_000_000
MOST_INFO_BYTES = 6_000_000
MOST_MAIN_FIELDS_BYTES = 3_500_000

# Under this key, the `meta` of a run's document lists the run folder's unreadable files.
DAMAGED_FILES = "damaged_files"

MOST_LEVELS = 90  # MongoDB allows 100 levels of nesting
INT64_LIMIT = 2**63
OBJECT_ID_BYTES = 12
MOST_QUOTED = 50  # characters of a damaged value, in a message


def stable_id(*parts: str) -> bson.ObjectId:
    """An id that depends only on `parts`, so that a repeated write makes no duplicate."""
    name = "\0".join(parts).encode(errors="backslashreplace")
    digest = hashlib.sha256(name).digest()
    return bson.ObjectId(digest[:OBJECT_ID_BYTES])


def id_within_run(kind: str, record: FolderRecord, address: Address, *names: str) -> bson.ObjectId:
    """A stable id for a run's metric or artifact.

    If the same run is stored in two collections, each copy gets its own ids.
    """
    if address.collection == DEFAULT_COLLECTION:
        return stable_id(kind, record.uid, *names)
    return stable_id(kind, record.uid, address.collection, *names)


def metrics_query(run_id: Any, info: Any, address: Address) -> dict[str, Any]:
    """The query that finds a run's metrics.

    Runs in different collections can have the same id, yet their metrics share one collection.
    So the query also uses the metrics' own ids, which `info` lists. If that list is missing, a run
    in the default collection is matched by its id alone, and any other run gets no metrics.
    """
    try:
        listed_ids = [bson.ObjectId(entry["id"]) for entry in info["metrics"]]
    except (TypeError, KeyError, bson.errors.InvalidId):
        if address.collection == DEFAULT_COLLECTION:
            return {"run_id": run_id}
        return {"_id": None}  # a query that finds nothing
    return {"run_id": run_id, "_id": {"$in": listed_ids}}


def run_document(record: FolderRecord, notes: list[str]) -> dict[str, Any]:
    """A run's document, without its id, metrics and files.

    A line is added to `notes` for each value that is cut to make the document fit.
    """
    document = _main_fields(record)
    info = storable(record.info)
    _cut_info(info, notes)
    _cut_main_fields(document, notes)
    document["info"] = info
    document["captured_out"] = _output(record.folder / "cout.txt", notes)
    return document


def _main_fields(record: FolderRecord) -> dict[str, Any]:
    """The fields other than `info` and the output, uncut."""
    run = storable(record.run)
    resources = [[name, digest_in(stored_as)] for name, stored_as in storable(record.resources)]
    document = {
        "experiment": run.get("experiment"),
        "result": run.get("result"),
        "status": run.get("status"),
        "command": run.get("command"),
        "heartbeat": None,  # stays None if the run has had no heartbeat
        "host": storable(record.host),
        "resources": resources,
        "config": storable(record.config),
        "meta": {**storable(record.meta), "uid": record.uid, "folder_id": record.id},
    }
    for key in ("start_time", "heartbeat", "stop_time"):
        if run.get(key):
            document[key] = time_of(run[key])
    if "fail_trace" in run:
        document["fail_trace"] = run["fail_trace"]
    return document


def _cut_info(info: dict[str, Any], notes: list[str]) -> None:
    """Delete the largest entries until the rest fit."""
    while _size(info) > MOST_INFO_BYTES:
        largest = max(info, key=lambda key: _size({key: info[key]}))
        del info[largest]
        notes.append(f"info.{largest} is left out")


class _Place(NamedTuple):
    """The place, `holder[key]`, of a value that may be left out of a document."""

    name: str
    holder: dict[str, Any]
    key: str

    def size(self) -> int:
        return _size(self.holder[self.key])


def _cut_main_fields(document: dict[str, Any], notes: list[str]) -> None:
    """Replace the largest values with a note until the rest fit."""
    places = [_Place(key, document, key) for key in ("result", "fail_trace") if key in document]
    for part in ("config", "meta", "host"):
        holder = document[part]
        places += [_Place(f"{part}.{key}", holder, key) for key in holder]

    while places and _size(document) > MOST_MAIN_FIELDS_BYTES:
        largest = max(places, key=_Place.size)
        places.remove(largest)
        note = f"{largest.name} is left out"
        notes.append(note)
        if largest.name == "fail_trace":
            largest.holder[largest.key] = [note]  # a trace is a list of lines
        else:
            largest.holder[largest.key] = f"[{note}; the run folder has it]"


def _size(value: Any) -> int:
    """The bytes that a value takes as BSON."""
    return len(bson.encode({"": value}))


def _output(path: Path, notes: list[str]) -> str:
    """The text of a run's output, without its middle if it is too long."""
    if not path.is_file():
        return ""
    half = MOST_OUTPUT_BYTES // 2
    with open(path, "rb") as file:
        size = path.stat().st_size
        if size <= MOST_OUTPUT_BYTES:
            return file.read(size).decode(errors="replace")
        start = file.read(half)
        file.seek(size - half)
        end = file.read(half)
    note = f"{size - 2 * half:,} bytes are cut from the middle of the output"
    notes.append(note)
    gap = f"\n[... {note}; the run folder has it all ...]\n"
    return start.decode(errors="ignore") + gap + end.decode(errors="ignore")


def storable(value: Any, level: int = 0) -> Any:
    """A copy of plain data that BSON can hold.

    BSON has no integers past 64 bits, no NUL in a key, no text that is not valid Unicode, and no
    deep nesting. Each of those becomes text.
    """
    if isinstance(value, dict | list) and level > MOST_LEVELS:
        return json.dumps(value)
    if isinstance(value, dict):
        return {_storable_key(key): storable(item, level + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [storable(item, level + 1) for item in value]
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, int) and not -INT64_LIMIT <= value < INT64_LIMIT:
        return str(value)
    return value


def _storable_key(key: str) -> str:
    return storable(key).replace("\0", "\\0")


def time_of(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except (TypeError, ValueError):
        quoted = repr(text)[:MOST_QUOTED]
        raise DamagedRecord(f"the run is damaged: {quoted} is not a time") from None
