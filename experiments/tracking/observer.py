"""Recording a run in its folder, in Sacred's layout, and passing each change on to MongoDB.

An event changes the record in memory, and then saves all that is unsaved. So a save that fails
loses nothing: the next save makes up for it, and only the last has to succeed.
"""

import errno
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from sacred.observers import RunObserver

from experiments.probe.artifacts import artifact_file_name
from experiments.store.digests import digest_of
from experiments.store.files import (
    as_json,
    copy_atomically,
    persistently,
    write_atomically,
    write_from,
    write_json,
)
from experiments.store.folders import FolderStore, stored_name
from experiments.store.metrics_file import MetricsWriter
from experiments.store.records import FORMAT, Metrics
from mlcore.errors import Failure, InputError

# A file up to this size is held in memory until it is saved, so it outlasts a full disk.
# A larger file is copied straight to disk.
MOST_BYTES_IN_MEMORY = 2**25
# How long to retry the last save of run.json, if the record is already incomplete.
SHORT_PATIENCE_SECONDS = 1


class _Length(NamedTuple):
    """A text's length in two units. Both are set at once, so Ctrl-C cannot make them disagree."""

    n_characters: int
    n_bytes: int


class FolderObserver(RunObserver):
    """Writes one run's folder, and asks the `mirror`, if there is one, to copy it.

    A run whose input is refused before it has done any work is deleted, unless `keeps_refusals`.
    """

    priority = 1000  # first among observers, so that it picks the id

    def __init__(
        self, store: FolderStore, mirror: Any = None, keeps_refusals: bool = False
    ) -> None:
        self.store = store
        self.mirror = mirror
        self.keeps_refusals = keeps_refusals
        self.entry: dict[str, Any] = {}  # run.json; empty until the folder is made
        self.error: str | None = None  # why the record is incomplete
        self._lock = threading.Lock()  # heartbeats come from another thread
        self._unsaved: dict[Path, bytes] = {}
        self._info_json = b""
        self._output = ""
        self._saved_output = _Length(n_characters=0, n_bytes=0)
        self._has_metrics = False
        self._settled_ending: dict[str, Any] = {}

    def will_end_as(self, status: str, cause: str) -> None:
        """Settle the run's status now, whatever the experiment goes on to return or raise."""
        self._settled_ending = {"status": status, "fail_trace": [cause], "result": None}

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

    def log_metrics(self, metrics_by_name: Metrics, info: dict[str, Any]) -> None:
        with self._keeping_errors():  # the heartbeat comes next, and saves the metrics
            if metrics_by_name:
                self._has_metrics = True
            self._metrics.add(metrics_by_name)
            if self.mirror and metrics_by_name:
                self.mirror.request(self._id, new_points=metrics_by_name)

    def heartbeat_event(
        self, info: dict[str, Any], captured_out: str, beat_time: datetime, result: Any
    ) -> None:
        with self._keeping_errors():
            self._output = captured_out
            self.entry.update(heartbeat=beat_time, result=result)
            info_json = as_json(info, indent=2, keeps_infinity=True)
            if info_json != self._info_json:
                self._unsaved[self.folder / "info.json"] = info_json
                self._info_json = info_json
            self._try_to_save()

    def artifact_event(self, name: str, filename: str, **details: Any) -> None:
        with self._keeping_errors():
            name = artifact_file_name(name)
            self._copy_now(Path(filename), self.folder / name)
            self.entry["artifacts"].append(name)
            given_details = {key: value for key, value in details.items() if value is not None}
            if given_details:
                self.entry.setdefault("artifact_details", {})[name] = given_details
            self._try_to_save()

    def resource_event(self, filename: str) -> None:
        with self._keeping_errors():
            md5 = digest_of(filename)
            if md5 is None:
                raise FileNotFoundError(errno.ENOENT, "it cannot be read", filename)
            stored_as = f"_resources/{stored_name(filename, md5)}"
            target = self.store.path / stored_as
            if not target.exists():
                self._copy_now(Path(filename), target)
            self.entry["resources"].append([filename, stored_as])
            self._try_to_save()

    def completed_event(self, stop_time: datetime, result: Any) -> None:
        self._end(status="COMPLETED", stop_time=stop_time, result=result)

    def interrupted_event(self, interrupt_time: datetime, status: str) -> None:
        self._end(status=status, stop_time=interrupt_time)

    def failed_event(self, fail_time: datetime, fail_trace: list[str]) -> None:
        is_refusal = isinstance(sys.exception(), InputError) and not self._has_done_work()
        if self.entry and is_refusal and not self.keeps_refusals:
            with suppress(OSError):  # a run that cannot be deleted ends as failed
                self._delete()
                return
        self._end(status="FAILED", stop_time=fail_time, fail_trace=fail_trace)

    def join(self) -> None:
        if self.mirror:
            self.mirror.finish()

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
        """Make the run's folder. Returns its id."""
        files = {
            "info.json": as_json({"format": FORMAT}),
            "config.json": as_json(config, indent=2, keeps_infinity=True),
            "metrics.json": b"{}",
            "cout.txt": b"",
        }
        try:
            sources = self.store.keep_sources(Path(ex_info["base_dir"]), ex_info["sources"])
            entry = {
                "experiment": {**ex_info, "sources": sources},
                "command": command,
                "host": host_info,
                "meta": meta_info,
                **state,
            }
            files["run.json"] = as_json(entry)
            self._id = self.store.add(files, _id)
        except OSError as error:
            raise Failure(f"cannot start a run in {self.store}: {_cause(error)}") from None
        self.folder = self.store.path / str(self._id)
        self.entry = entry
        self._metrics = MetricsWriter(self.folder)
        self._request_copy()
        return self._id

    def _end(self, **changes: Any) -> None:
        """Save the run for the last time. If a part cannot be saved, COMPLETED becomes FAILED."""
        if not self.entry:
            return
        with self._keeping_errors():
            self.entry.update(changes | self._settled_ending)
            persistently(lambda: self._save_files(is_last=True))
        if self.error and self.entry["status"] == "COMPLETED":
            trace = [f"The run could not be saved in full: {self.error}"]
            self.entry.update(status="FAILED", fail_trace=trace)
        with self._keeping_errors():
            seconds = SHORT_PATIENCE_SECONDS if self.error else None  # None is the usual wait
            persistently(self._save_entry, seconds=seconds)

    def _has_done_work(self) -> bool:
        has_artifacts = bool(self.entry.get("artifacts"))
        has_result = self.entry.get("result") is not None
        return self._has_metrics or has_artifacts or has_result

    def _delete(self) -> None:
        self.store.discard(self._id)
        if self.mirror:
            self.mirror.withdraw(self._id, self.entry["meta"]["uid"])

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        """Hold the lock, and keep any error for the run's end.

        If the error reached Sacred, Sacred would drop this observer and report success.
        """
        with self._lock:
            try:
                yield
            except Exception as error:
                self.error = _cause(error)

    def _copy_now(self, file: Path, target: Path) -> None:
        """Copy a file now, since the run may remove it.

        A small file is copied into memory, and the next save writes it to `target`.
        """
        if file.stat().st_size <= MOST_BYTES_IN_MEMORY:
            self._unsaved[target] = file.read_bytes()
            return
        self._unsaved.pop(target, None)  # an older, unsaved version must not overwrite this copy
        target.parent.mkdir(exist_ok=True)
        persistently(lambda: copy_atomically(file, target))

    def _try_to_save(self) -> None:
        with suppress(OSError):
            self._save_files(is_last=False)
            self._save_entry()

    def _save_files(self, is_last: bool) -> None:
        """Save all but run.json."""
        with ExitStack() as saves:  # runs every callback, last first, even if one fails
            saves.callback(self._metrics.save, is_last)
            saves.callback(self._save_output)
            for path in self._unsaved:
                saves.callback(self._save_file, path)

    def _save_file(self, path: Path) -> None:
        is_shared_by_runs = path.parent != self.folder  # as the files in _resources are
        if is_shared_by_runs:
            path.parent.mkdir(exist_ok=True)
        write_atomically(path, self._unsaved[path])
        del self._unsaved[path]

    def _save_output(self) -> None:
        saved = self._saved_output
        new_text = self._output[saved.n_characters :]
        if not new_text:
            return
        new_bytes = new_text.encode(errors="backslashreplace")
        write_from(self.folder / "cout.txt", saved.n_bytes, new_bytes)
        self._saved_output = _Length(len(self._output), saved.n_bytes + len(new_bytes))

    def _save_entry(self) -> None:
        write_json(self.folder / "run.json", self.entry)
        self._request_copy()

    def _request_copy(self) -> None:
        if self.mirror:
            self.mirror.request(self._id, new_points={})


def _cause(error: Exception) -> str:
    """The error's message. A file is named without its folder, which may be temporary."""
    if isinstance(error, OSError) and error.filename:
        return f"{Path(error.filename).name}: {error.strerror}"
    return str(error) or type(error).__name__
