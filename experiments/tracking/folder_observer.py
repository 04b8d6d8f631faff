"""Sacred's file observer, made to write whole files of plain JSON."""

import hashlib
import os
import threading
from pathlib import Path
from typing import Any

from sacred.observers import FileStorageObserver

from experiments.tracking.folders import FolderStore
from experiments.tracking.records import FORMAT, Metrics
from experiments.tracking.writing import write_atomically, write_json

RECORD_FILES = ("run.json", "config.json", "info.json", "metrics.json", "cout.txt", "mongo.json")


class FolderObserver(FileStorageObserver):
    cout_write_cursor: int

    def __init__(self, store: FolderStore) -> None:
        path = store.path.absolute()
        # First among observers, so that it picks the id. No template: Sacred would run the code in it.
        self.initialize(path, path / "_resources", path / "_sources", template=None, priority=1000)
        self.store = FolderStore(path)
        self._metrics: Metrics = {}
        self._lock = threading.Lock()  # heartbeats come from another thread

    def started_event(self, ex_info: dict[str, Any], **event: Any) -> int:
        super().started_event(dict(ex_info), **event)  # a copy: Sacred rewrites the sources in it
        return int(Path(self.dir).name)

    def queued_event(self, ex_info: dict[str, Any], **event: Any) -> int:
        ex_info = {**ex_info, "sources": self.save_sources(ex_info)}
        self.copy_sources = False  # Sacred would look for them in the working directory
        super().queued_event(ex_info, **event)
        return int(Path(self.dir).name)

    def _make_run_dir(self, _id: int | None) -> None:
        self.dir = str(self.store.path / str(self.store.claim_id(_id)))
        self.save_json({"format": FORMAT}, "info.json")
        self.save_json({}, "metrics.json")

    def save_sources(self, ex_info: dict[str, Any]) -> list[list[str]]:
        self.source_dir.mkdir(parents=True, exist_ok=True)
        present, sources = set(os.listdir(self.source_dir)), []
        for name, md5 in ex_info["sources"]:
            stem, suffix = os.path.splitext(os.path.basename(name))
            if f"{stem}_{md5}{suffix}" not in present:
                content = Path(ex_info["base_dir"], name).read_bytes()
                md5 = hashlib.md5(content, usedforsecurity=False).hexdigest()  # it may have been edited since
                write_atomically(self.source_dir / f"{stem}_{md5}{suffix}", content)
            sources.append([name, f"_sources/{stem}_{md5}{suffix}"])
        return sources

    def save_json(self, obj: Any, filename: str) -> None:
        with self._lock:
            write_json(Path(self.dir, filename), obj, indent=2 if filename in ("config.json", "info.json") else None)

    def save_cout(self) -> None:
        with open(Path(self.dir, "cout.txt"), "ab") as file:
            file.write(self.cout[self.cout_write_cursor :].encode(errors="backslashreplace"))
        self.cout_write_cursor = len(self.cout)

    def save_file(self, filename: str, target_name: str) -> None:
        if target_name in RECORD_FILES or Path(target_name).name != target_name:
            raise ValueError(f"an artifact cannot be named {target_name}")
        write_atomically(Path(self.dir, target_name), Path(filename).read_bytes())

    def log_metrics(self, metrics_by_name: Metrics, info: dict[str, Any]) -> None:
        for name, new in metrics_by_name.items():
            for part, points in self._metrics.setdefault(name, {"steps": [], "values": [], "timestamps": []}).items():
                points += new[part]
        if metrics_by_name:
            self.save_json(self._metrics, "metrics.json")
