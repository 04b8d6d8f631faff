"""Recording a run in its folder, in Sacred's layout. Each change also goes to the `mirror` in MongoDB.

An event changes the record in memory, and then saves all that is unsaved. So a save that fails costs nothing: the
next one makes up for it, and only the last has to succeed.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from sacred.observers import RunObserver

from experiments.store.files import as_json, persistently, write_atomically, write_from, write_json
from experiments.store.folders import FolderStore, shared_file
from experiments.store.metrics_file import JOURNAL, MetricsWriter
from experiments.store.records import FORMAT, Metrics
from mlcore.errors import Failure, InputError

RECORD_FILES = (
    "run.json",
    "config.json",
    "info.json",
    "metrics.json",
    JOURNAL,
    "cout.txt",
    "mongo.json",
)


class FolderObserver(RunObserver):
    priority = 1000  # first among observers, so that it picks the id

    def __init__(
        self, store: FolderStore, mirror: Any = None, keeps_refusals: bool = False
    ) -> None:
        self.store, self.mirror, self.keeps_refusals = store, mirror, keeps_refusals
        self.entry: dict[str, Any] = {}  # run.json
        self.error: str | None = None  # why the record is incomplete
        self._lock = threading.Lock()  # heartbeats come from another thread
        self._unsaved: dict[Path, bytes] = {}
        self._info, self._output, self._n_characters, self._n_bytes = b"", "", 0, 0
        self._has_metrics = False

    def queued_event(self, queue_time: datetime, **event: Any) -> int:
        return self._begin({"status": "QUEUED"}, **event)

    def started_event(self, start_time: datetime, **event: Any) -> int:
        running = {
            "status": "RUNNING",
            "start_time": start_time,
            "heartbeat": None,
            "resources": [],
            "artifacts": [],
        }
        return self._begin(running, **event)

    def _begin(
        self,
        state: dict[str, Any],
        ex_info: Any,
        command: str,
        host_info: Any,
        config: Any,
        meta_info: Any,
        _id: Any,
    ) -> int:
        files = {
            "info.json": as_json({"format": FORMAT}),
            "config.json": as_json(config, 2, keeps_infinity=True),
        }
        try:
            sources = self.store.keep_sources(Path(ex_info["base_dir"]), ex_info["sources"])
            entry = {
                "experiment": ex_info | {"sources": sources},
                "command": command,
                "host": host_info,
            }
            entry |= {"meta": meta_info, **state}
            self._id = self.store.add(
                files | {"metrics.json": b"{}", "cout.txt": b"", "run.json": as_json(entry)}, _id
            )
        except OSError as error:
            raise Failure(f"cannot start a run in {self.store}: {_cause(error)}") from None
        self.entry, self.folder = entry, self.store.path / str(self._id)
        self._metrics = MetricsWriter(self.folder)
        if self.mirror:
            self.mirror.request(self._id, {})
        return self._id

    def join(self) -> None:
        if self.mirror:
            self.mirror.finish()

    def log_metrics(self, metrics_by_name: Metrics, info: dict[str, Any]) -> None:
        with self._changing(saves=False):  # the heartbeat comes next
            self._has_metrics |= bool(metrics_by_name)
            self._metrics.add(metrics_by_name)
            if self.mirror and metrics_by_name:
                self.mirror.request(self._id, metrics_by_name)

    def heartbeat_event(
        self, info: dict[str, Any], captured_out: str, beat_time: datetime, result: Any
    ) -> None:
        with self._changing():
            self._output = captured_out
            self.entry |= {"heartbeat": beat_time, "result": result}
            if (text := as_json(info, 2, keeps_infinity=True)) != self._info:
                self._info = self._unsaved[self.folder / "info.json"] = text

    def artifact_event(self, name: str, filename: str, **details: Any) -> None:
        with self._changing():
            if name in RECORD_FILES or Path(name).name != name:
                raise ValueError(f"an artifact cannot be named {name}")
            self._unsaved[self.folder / name] = Path(filename).read_bytes()
            self.entry["artifacts"].append(name)
            if given := {key: value for key, value in details.items() if value is not None}:
                self.entry.setdefault("artifact_details", {})[name] = given

    def resource_event(self, filename: str) -> None:
        with self._changing():
            stored_as, content = shared_file("_resources", Path(filename))
            if not (self.store.path / stored_as).exists():
                self._unsaved[self.store.path / stored_as] = content
            self.entry["resources"].append([filename, stored_as])

    def completed_event(self, stop_time: datetime, result: Any) -> None:
        self._end(status="COMPLETED", stop_time=stop_time, result=result)

    def interrupted_event(self, interrupt_time: datetime, status: str) -> None:
        self._end(status=status, stop_time=interrupt_time)

    def failed_event(self, fail_time: datetime, fail_trace: list[str]) -> None:
        has_work = (
            self._has_metrics or self.entry.get("artifacts") or self.entry.get("result") is not None
        )
        if (
            self.entry
            and isinstance(sys.exception(), InputError)
            and not (has_work or self.keeps_refusals)
        ):
            with suppress(OSError):  # its input was refused, so it was no run
                self.store.delete(self._id)
                if self.mirror:
                    self.mirror.withdraw(self._id, self.entry["meta"]["uid"])
                return
        self._end(status="FAILED", stop_time=fail_time, fail_trace=fail_trace)

    @contextmanager
    def _changing(self, saves: bool = True) -> Iterator[None]:
        """Keeps an error for the run's end. Sacred would drop the observer at its first one, and report success."""
        with self._lock:
            try:
                yield
                if saves:
                    with suppress(OSError):
                        self._save_files(is_last=False)
                        self._save_entry()
            except Exception as error:
                self.error = _cause(error)

    def _end(self, **changes: Any) -> None:
        if not self.entry:
            return
        with self._changing(saves=False):
            self.entry |= changes
            persistently(lambda: self._save_files(is_last=True))
        if self.error and self.entry["status"] == "COMPLETED":
            self.entry |= {
                "status": "FAILED",
                "fail_trace": [f"The run could not be saved in full: {self.error}"],
            }
        with self._changing(saves=False):
            persistently(self._save_entry, seconds=1 if self.error else None)

    def _save_files(self, is_last: bool) -> None:
        with ExitStack() as each:  # it calls them all, even if one fails
            each.callback(self._metrics.save, is_last)
            each.callback(self._save_output)
            for path in self._unsaved:
                each.callback(self._save_file, path)

    def _save_file(self, path: Path) -> None:
        if path.parent != self.folder:
            path.parent.mkdir(exist_ok=True)
        write_atomically(path, self._unsaved[path])
        del self._unsaved[path]

    def _save_output(self) -> None:
        if new := self._output[self._n_characters :].encode(errors="backslashreplace"):
            write_from(self.folder / "cout.txt", self._n_bytes, new)
            self._n_characters, self._n_bytes = len(self._output), self._n_bytes + len(new)

    def _save_entry(self) -> None:
        write_json(self.folder / "run.json", self.entry)
        if self.mirror:
            self.mirror.request(self._id, {})


def _cause(error: Exception) -> str:
    """Without the file's folder, which for a trial is a scratch one."""
    if isinstance(error, OSError) and error.filename:
        return f"{Path(error.filename).name}: {error.strerror}"
    return str(error) or type(error).__name__
