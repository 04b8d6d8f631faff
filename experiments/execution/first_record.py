"""The records that we write for a job: before it starts, and if it ends without closing its own."""

import os
import platform
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from experiments.execution.job import Job
from experiments.execution.program import CommandJob
from experiments.execution.stopping import Stop
from experiments.store.files import as_json, persistently
from experiments.store.folders import FolderStore
from experiments.store.records import FORMAT


def now_as_text() -> str:
    """The time as Sacred writes it: in UTC, with no time zone attached."""
    return datetime.now(UTC).replace(tzinfo=None).isoformat()


def starting_record(job: Job | CommandJob) -> dict[str, bytes]:
    """The files of a record that reserves a run's id for a process that is about to start."""
    run = _known_fields(job)
    run |= {"status": "RUNNING", "resources": [], "host": {"hostname": platform.node()}}
    run["meta"]["process"] = {"pid": os.getpid(), "started": time.time()}
    return _files(job, run) | {"info.json": b"{}", "metrics.json": b"{}", "cout.txt": b""}


def queued_record(job: Job | CommandJob) -> dict[str, bytes]:
    """The files of a record that reserves a run's id for a job that waits in a queue."""
    run = _known_fields(job) | {"status": "QUEUED", "start_time": None}
    return _files(job, run)


def end_record(store: FolderStore, run_id: int, stop: Stop) -> None:
    """Close a record that its own process has not closed, and keep all that it holds."""
    ending = {"status": stop.status, "stop_time": now_as_text(), "fail_trace": stop.fail_trace}
    run = store.read(run_id).run | ending
    files = {"run.json": as_json(run, keeps_infinity=True)}
    persistently(lambda: store.fill(run_id, files))


def _files(job: Job | CommandJob, run: dict[str, Any]) -> dict[str, bytes]:
    config = as_json(job.config, indent=2, keeps_infinity=True)
    return {"run.json": as_json(run, keeps_infinity=True), "config.json": config}


def _known_fields(job: Job | CommandJob) -> dict[str, Any]:
    """The fields of run.json that are known before the job starts."""
    if isinstance(job, Job):
        experiment = {"name": job.experiment, "mainfile": f"experiments/{job.experiment}.py"}
        cwd = job.cwd
    else:
        experiment = {"name": job.program.name}
        cwd = job.program.cwd
        if job.program.script:
            script = Path(job.program.script)
            experiment |= {"base_dir": str(script.parent), "mainfile": script.name}
    meta = {"uid": uuid.uuid4().hex, "experiment": experiment["name"], "cwd": cwd, "format": FORMAT}
    return {
        "experiment": {**experiment, "sources": []},
        "start_time": now_as_text(),
        "meta": meta | job.meta,
        "artifacts": [],
    }
