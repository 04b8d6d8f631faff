"""A run folder as documents in Sacred's schema, cut where needed to fit MongoDB's 16 MB limit."""

import hashlib
import json
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import bson

from experiments.store.folders import FolderRecord
from experiments.store.mongo.address import Address
from experiments.store.records import DamagedRecord, digest_in

MOST_OUTPUT_BYTES = 6_000_000
MOST_INFO_BYTES = 6_000_000
MOST_OTHER_BYTES = 3_500_000
MOST_LEVELS = 90


def stable_id(*parts: str) -> bson.ObjectId:
    """The same id every time, so that writing a thing twice leaves one of it."""
    return bson.ObjectId(
        hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).digest()[:12]
    )


def metrics_query(run_id: Any, info: Any, address: Address) -> dict[str, Any]:
    """All collections of runs share one of metrics, so a run's id is enough only where it lists none."""
    with suppress(TypeError, KeyError, bson.errors.InvalidId):
        return {
            "run_id": run_id,
            "_id": {"$in": [bson.ObjectId(entry["id"]) for entry in info["metrics"]]},
        }
    return {"run_id": run_id} if address.collection == "runs" else {"_id": None}


def run_document(record: FolderRecord, notes: list[str]) -> dict[str, Any]:
    """All but the id, the metrics and the files. `notes` lists what the copy lacks, and gains what is cut here."""
    run, info = storable(record.run), storable(record.info)
    document: Any = {key: run.get(key) for key in ("experiment", "result", "status", "command")} | {
        "heartbeat": None
    }
    resources = [[name, digest_in(stored_as)] for name, stored_as in storable(record.resources)]
    document |= {
        "host": storable(record.host),
        "resources": resources,
        "config": storable(record.config),
    }
    document["meta"] = {**storable(record.meta), "uid": record.uid, "folder_id": record.id}
    document |= {
        key: time_of(run[key]) for key in ("start_time", "heartbeat", "stop_time") if run.get(key)
    }
    document |= {key: run[key] for key in ["fail_trace"] if key in run}
    while _size(info) > MOST_INFO_BYTES:
        del info[largest := max(info, key=lambda key: _size({key: info[key]}))]
        notes.append(f"info.{largest} is left out")
    places: Any = [(document, key, key) for key in ("result", "fail_trace") if key in document]
    places += [
        (document[part], key, f"{part}.{key}")
        for part in ("config", "meta", "host")
        for key in document[part]
    ]
    while places and _size(document) > MOST_OTHER_BYTES:
        holder, key, name = places.pop(
            max(range(len(places)), key=lambda i: _size(places[i][0][places[i][1]]))
        )
        notes.append(f"{name} is left out")
        holder[key] = (
            [notes[-1]] if name == "fail_trace" else f"[{notes[-1]}; the run folder has it]"
        )
    return document | {"info": info, "captured_out": _output(record.folder / "cout.txt", notes)}


def _size(value: Any) -> int:
    return len(bson.encode({"": value}))


def _output(path: Path, notes: list[str]) -> str:
    if not path.is_file():
        return ""
    with open(path, "rb") as file:
        size, half = path.stat().st_size, MOST_OUTPUT_BYTES // 2
        if size <= MOST_OUTPUT_BYTES:
            return file.read(size).decode(errors="replace")
        notes.append(f"{size - 2 * half:,} bytes are cut from the middle of the output")
        start, _, end = file.read(half), file.seek(size - half), file.read(half)
    gap = f"\n[... {notes[-1]}; the run folder has it all ...]\n"
    return start.decode(errors="ignore") + gap + end.decode(errors="ignore")


def storable(value: Any, level: int = 0) -> Any:
    """BSON has no integers past 64 bits, no NUL in a key, no text that is not valid Unicode, and no deep nesting."""
    if isinstance(value, dict | list) and level > MOST_LEVELS:
        return json.dumps(value)
    if isinstance(value, dict):
        return {
            storable(key).replace("\0", "\\0"): storable(item, level + 1)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [storable(item, level + 1) for item in value]
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return str(value) if isinstance(value, int) and not -(2**63) <= value < 2**63 else value


def time_of(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except (TypeError, ValueError):
        raise DamagedRecord(f"the run is damaged: {text!r:.50} is not a time") from None
