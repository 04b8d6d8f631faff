"""The names of the files in a run's folder."""

from __future__ import annotations

KEPT_FILES = "_files"  # a folder that keeps what a trial wrote in its working folder
WORK_FOLDER = "_work"  # a trial's working folder, which exists only while the trial runs
RESERVED_NAMES = (
    "run.json",
    "config.json",
    "info.json",
    "metrics.json",
    "metrics.new.jsonl",
    "cout.txt",
    "mongo.json",
    KEPT_FILES,
    WORK_FOLDER,
)


def artifact_file_name(name: str) -> str:
    """The artifact's name, changed if it would leave the run's folder or take a reserved name."""
    flat = name.replace("/", "_").replace("\\", "_")
    if flat in RESERVED_NAMES or flat in ("", ".", ".."):
        return f"artifact_{flat}"
    return flat
