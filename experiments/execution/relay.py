"""Copying a trial's record from a worker's scratch store into the real one, while it runs."""

import json
import os
import platform
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from experiments.execution.first_record import now_as_text
from experiments.store.digests import Stamp, stamp_of
from experiments.store.files import write_from
from experiments.store.folders import FolderStore
from experiments.store.lenient import as_text_pairs
from experiments.store.metrics_file import JOURNAL
from experiments.store.records import digest_in

OUTPUT = "cout.txt"
MOST_OUTPUT_BYTES = 2**21  # at a time, so that a talkative trial takes little memory
# The journal before metrics.json, so that a point which moves meanwhile is not missed.
_SMALL_FILES = ("run.json", "config.json", "info.json", JOURNAL, "metrics.json")


@dataclass
class Seen:
    """How much of a record the client has."""

    stamps: dict[str, Stamp | None] = field(default_factory=dict)
    n_output_bytes: int = 0


@dataclass(frozen=True)
class News:
    files: dict[str, bytes]  # that have changed, whole
    output: bytes  # that follows what was seen
    seen: Seen  # once these are taken in

    @property
    def is_cut_short(self) -> bool:
        return len(self.output) == MOST_OUTPUT_BYTES


def news_in(run_folder: Path, seen: Seen) -> News | None:
    """What is new in a run's folder. None if the run has not begun, or its folder is gone."""
    files = {}
    stamps = {}
    try:
        for name in _SMALL_FILES:
            stamps[name] = stamp_of(run_folder / name)
            if stamps[name] and stamps[name] != seen.stamps.get(name):
                files[name] = (run_folder / name).read_bytes()
        with open(run_folder / OUTPUT, "rb") as file:
            file.seek(seen.n_output_bytes)
            output = file.read(MOST_OUTPUT_BYTES)
    except OSError:
        return None
    if stamps["run.json"] is None:  # the folder has appeared while it was being read
        return None
    return News(files, output, Seen(stamps, seen.n_output_bytes + len(output)))


def take_in(news: News, store: FolderStore, run_id: int | None) -> int:
    """Write the news into that run, or into a new one. Returns its id."""
    files = dict(news.files)
    if "run.json" in files:
        files["run.json"] = _as_running(files["run.json"])
    if run_id is None:
        _keep_sources(store, json.loads(files["run.json"])["experiment"])
        return store.add(files | {OUTPUT: news.output})
    offset = news.seen.n_output_bytes - len(news.output)
    write_from(store.path / str(run_id) / OUTPUT, offset, news.output)
    store.fill(run_id, files)
    if news.seen.stamps[JOURNAL] is None:  # its points have moved, or are of an earlier try
        (store.path / str(run_id) / JOURNAL).unlink(missing_ok=True)
    return run_id


def keep_alive(store: FolderStore, run_id: int) -> None:
    """Renew the heartbeat of a relayed run that has no news."""
    run_json = (store.path / str(run_id) / "run.json").read_bytes()
    store.fill(run_id, {"run.json": _as_running(run_json)})


def _as_running(run_json: bytes) -> bytes:
    """Its artifacts, its resources and its last status come only with the whole record.

    It counts as alive while this process is, whatever the worker's machine and its clock.
    """
    run = json.loads(run_json)
    run.pop("stop_time", None)
    run |= {"status": "RUNNING", "heartbeat": now_as_text(), "artifacts": [], "resources": []}
    client = {"pid": os.getpid(), "started": time.time(), "hostname": platform.node()}
    run["meta"]["process"] = client
    return json.dumps(run).encode()


def _keep_sources(store: FolderStore, experiment: dict[str, str]) -> None:
    """A worker sends its sources only at the end, which a trial that is stopped never comes to."""
    sources = as_text_pairs(experiment["sources"])
    digests = [(name, digest_in(stored_as)) for name, stored_as in sources]
    store.create()
    with suppress(OSError):  # they are on another machine
        store.keep_sources(Path(experiment["base_dir"]), digests)
