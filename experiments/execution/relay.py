"""Copying a running trial's record from a worker's scratch store into the client's store."""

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
MOST_OUTPUT_BYTES = 2**21  # per read, so that a trial that prints a lot takes little memory
# New points of metrics go into the journal, and later move to metrics.json. The journal is read
# first, so that a point which moves between the two readings is not missed.
_SMALL_FILES = ("run.json", "config.json", "info.json", JOURNAL, "metrics.json")


@dataclass
class Seen:
    """How much of a record the client has."""

    stamps: dict[str, Stamp | None] = field(default_factory=dict)
    n_output_bytes: int = 0


@dataclass(frozen=True)
class News:
    """What has changed in a record since the client last looked."""

    files: dict[str, bytes]  # the whole content of each file that has changed
    output: bytes  # what has been printed since
    seen: Seen  # how much the client will have, once it has taken this in

    @property
    def has_more_output(self) -> bool:
        """Whether `output` has reached the limit for one read, so that more may be waiting."""
        return len(self.output) == MOST_OUTPUT_BYTES


def news_in(run_folder: Path, seen: Seen) -> News | None:
    """What is new in a run's folder. None if the run has not begun, or its folder is gone."""
    files = {}
    stamps = {}
    try:
        for name in _SMALL_FILES:
            stamps[name] = stamp_of(run_folder / name)
            if stamps[name] is not None and stamps[name] != seen.stamps.get(name):
                files[name] = (run_folder / name).read_bytes()
        with open(run_folder / OUTPUT, "rb") as file:
            file.seek(seen.n_output_bytes)
            output = file.read(MOST_OUTPUT_BYTES)
    except OSError:
        return None
    if stamps["run.json"] is None:  # the folder did not exist yet when run.json was looked for
        return None
    now_seen = Seen(stamps, seen.n_output_bytes + len(output))
    return News(files, output, now_seen)


def take_in(news: News, store: FolderStore, run_id: int | None) -> int:
    """Write the news into the run, or into a new run if `run_id` is None. Returns the run's id."""
    files = dict(news.files)
    if "run.json" in files:
        files["run.json"] = _as_running(files["run.json"])
    if run_id is None:
        run = json.loads(files["run.json"])
        _keep_sources(store, run["experiment"])
        return store.add(files | {OUTPUT: news.output})
    offset = news.seen.n_output_bytes - len(news.output)
    run_folder = store.path / str(run_id)
    write_from(run_folder / OUTPUT, offset, news.output)
    store.fill(run_id, files)
    # If the worker has no journal, our copy is outdated: its points have moved to metrics.json,
    # or they are from an earlier try.
    if news.seen.stamps[JOURNAL] is None:
        (run_folder / JOURNAL).unlink(missing_ok=True)
    return run_id


def keep_alive(store: FolderStore, run_id: int) -> None:
    """Renew the heartbeat of a relayed run that has no news."""
    run_json = (store.path / str(run_id) / "run.json").read_bytes()
    store.fill(run_id, {"run.json": _as_running(run_json)})


def _as_running(run_json: bytes) -> bytes:
    """The worker's run.json, changed to show a run that is still going on in this process.

    Its artifacts, its resources and its final status come only with the whole record. The run
    counts as alive as long as this process lives, so the worker's host and clock do not matter.
    """
    run = json.loads(run_json)
    run.pop("stop_time", None)
    run |= {"status": "RUNNING", "heartbeat": now_as_text(), "artifacts": [], "resources": []}
    client = {"pid": os.getpid(), "started": time.time(), "hostname": platform.node()}
    run["meta"]["process"] = client
    return json.dumps(run).encode()


def _keep_sources(store: FolderStore, experiment: dict[str, str]) -> None:
    """Store the run's sources now, from this disk.

    A worker sends them only at the end, and a trial that is stopped may never get that far.
    """
    sources = as_text_pairs(experiment["sources"])
    digests = [(name, digest_in(stored_as)) for name, stored_as in sources]
    store.create()
    with suppress(OSError):  # the source files may be on another machine
        store.keep_sources(Path(experiment["base_dir"]), digests)
