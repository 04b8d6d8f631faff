"""The record of a job that has said nothing of itself: it is just starting, or it never did."""

import os
import platform
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from experiments.execution.job import Job
from experiments.execution.program import CommandJob
from experiments.store.files import as_json
from experiments.store.records import FORMAT


def now_as_text() -> str:
    """The time as Sacred writes it: in UTC, without saying so."""
    return datetime.now(UTC).replace(tzinfo=None).isoformat()


def starting_record(job: CommandJob) -> dict[str, bytes]:
    """The files of a record that reserves a run's id for a command that is about to start."""
    run = _run(job)
    run |= {"status": "RUNNING", "resources": [], "host": {"hostname": platform.node()}}
    run["meta"]["process"] = {"pid": os.getpid(), "started": time.time()}
    return _files(job, run) | {"info.json": b"{}", "metrics.json": b"{}", "cout.txt": b""}


def failed_record(job: Job | CommandJob, cause: str) -> dict[str, bytes]:
    run = _run(job) | {"status": "FAILED", "stop_time": now_as_text(), "fail_trace": [cause]}
    return _files(job, run)


def _files(job: Job | CommandJob, run: dict[str, Any]) -> dict[str, bytes]:
    config = as_json(job.config, indent=2, keeps_infinity=True)
    return {"run.json": as_json(run, keeps_infinity=True), "config.json": config}


def _run(job: Job | CommandJob) -> dict[str, Any]:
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
