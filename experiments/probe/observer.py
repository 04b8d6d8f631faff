"""The observer that passes a run's events on to the runner, which writes the record."""

from __future__ import annotations

import os
import shutil
import threading
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

from sacred.observers import FileStorageObserver

from .artifacts import artifact_file_name
from .channel import FILTERED_OUTPUT, INFO, Channel
from .imports import what_is_imported
from .plain import plain, to_json
from .pruning import prune_by

BEAT_SECONDS = 2.0  # between saves of `info`, as in our own experiments
PATIENCE_SECONDS = 8.0  # how long the last event is retried, in case the disk is briefly full
RETRY_SECONDS = 0.1


def record_run(experiment: Any, run: Any, channel: Channel, has_file_option: bool) -> None:
    """Replace the run's observers by a single observer, which reports to the runner.

    `has_file_option` says whether the program was given Sacred's `--file_storage` option.
    """
    file_observers = [each for each in run.observers if isinstance(each, FileStorageObserver)]
    # The program may have kept its own observer, to ask it for the run's folder.
    for replaced in file_observers:
        replaced.dir = channel.orders["run_folder"]
    run_id = channel.orders["run_id"]
    # Sacred's file storage gives ids as strings, and the program may count on that.
    has_file_storage = bool(file_observers) or has_file_option
    run._id = str(run_id) if has_file_storage else run_id
    observer = RunnersObserver(run, channel)
    run.observers = [observer]
    experiment.observers[:] = [observer]
    run.unobserved = False
    run.beat_interval = min(run.beat_interval, BEAT_SECONDS)
    run.capture_mode = "no"  # the runner keeps the output of the whole command
    run._metrics._logged_metrics = _PointSender(channel)
    rule = channel.orders["pruning"]
    if rule:
        prune_by(rule, run, on_pruned=lambda cause: channel.send("pruned", cause=cause))


class _PointSender:
    """Stands in for the queue in which Sacred keeps metric points until its next heartbeat."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._process_id = os.getpid()

    def put(self, point: Any) -> None:
        if os.getpid() == self._process_id:  # as in Sacred, a forked child's points are not kept
            value = plain(point.value)
            self._channel.send(
                "point", name=str(point.name), step=point.step, value=value, time=point.timestamp
            )

    def qsize(self) -> int:
        return 0  # so Sacred finds no points to collect


class RunnersObserver(FileStorageObserver):
    """Sends the run's events to the runner.

    It is a FileStorageObserver, because programs look for that class to learn their run's folder.
    """

    def __init__(self, run: Any, channel: Channel) -> None:
        folder = channel.orders["run_folder"]
        super().__init__(os.path.dirname(folder))
        self.dir = folder
        self._run = run
        self._channel = channel
        self._process_id = os.getpid()
        self._info_lock = threading.Lock()  # heartbeats come from another thread
        self._sent_info = ""
        # Sacred captures no output here, so we apply the program's filter once, at the end.
        self._filter_output = run.captured_out_filter
        run.captured_out_filter = None

    def started_event(
        self,
        ex_info: Any,
        command: str,
        host_info: Any,
        start_time: datetime,
        config: Any,
        meta_info: Any,
        _id: Any,
    ) -> Any:
        def absolute_path(name: str) -> str:
            return os.path.normpath(os.path.join(ex_info["base_dir"], name))

        experiment = dict(ex_info)
        experiment["sources"] = [absolute_path(name) for name, _ in ex_info["sources"]]
        experiment["mainfile"] = absolute_path(ex_info["mainfile"]) if ex_info["mainfile"] else None
        # These fields can hold a password, and they only repeat the config and the command.
        left_out = ("options", "config_updates")
        meta = {key: meta_info[key] for key in meta_info if key not in left_out}
        self._channel.send(
            "started",
            experiment=experiment,
            command=command,
            host=host_info,
            time=start_time,
            config=config,
            meta=meta,
            cwd=os.getcwd(),
            process_id=self._process_id,
            imported=what_is_imported(),
        )
        return _id

    def heartbeat_event(self, info: Any, captured_out: str, beat_time: Any, result: Any) -> None:
        # The program may change `info` while it is read. If so, the next heartbeat sends it.
        with suppress(OSError, RuntimeError):
            self._send_info()
        self._channel.send("beat", result=plain(result))

    def log_metrics(self, metrics_by_name: Any, info: Any) -> None:
        """Do nothing, since `_PointSender` has sent each point as it was logged."""

    def resource_event(self, filename: str) -> None:
        self._channel.send("resource", path=filename)

    def artifact_event(
        self, name: str, filename: str, metadata: Any = None, content_type: Any = None
    ) -> None:
        """Copy the file into the run's folder at once, since the program may change it next."""
        name = artifact_file_name(str(name))
        destination = os.path.join(self.dir, name)
        partial = os.path.join(self.dir, f".{threading.get_ident()}.partial")
        try:
            if os.path.realpath(filename) != os.path.realpath(destination):
                shutil.copyfile(filename, partial)
                os.replace(partial, destination)
        except OSError as error:
            with suppress(OSError):
                os.unlink(partial)
            self._channel.send("lost", cause=f"{name}: {error.strerror}")
            return
        self._channel.send("artifact", name=name, metadata=metadata, content_type=content_type)

    def completed_event(self, stop_time: datetime, result: Any) -> None:
        self._end("COMPLETED", stop_time, result)

    def interrupted_event(self, interrupt_time: datetime, status: str) -> None:
        self._end(status, interrupt_time, self._run.result)

    def failed_event(self, fail_time: datetime, fail_trace: list[str]) -> None:
        self._end("FAILED", fail_time, self._run.result, fail_trace)

    def _end(self, status: str, when: datetime, result: Any, trace: Any = None) -> None:
        if os.getpid() != self._process_id:  # a forked child has returned from the main function
            return
        try:
            self._send_info()
        except OSError as error:
            self._channel.send("lost", cause=f"info.json: {error.strerror}")
        if self._filter_output:
            with suppress(Exception):  # if this fails, the output stays unfiltered
                self._send_filtered_output()
        is_sent = self._channel.send(
            "ended",
            status=status,
            time=when,
            result=plain(result),
            fail_trace=trace,
            imported=what_is_imported(),
        )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_sent and time.monotonic() < deadline:
            time.sleep(RETRY_SECONDS)
            is_sent = self._channel.flush()

    def _send_info(self) -> None:
        with self._info_lock:
            text = to_json(plain(self._run.info, keeps_infinity=True), indent=2)
            if text != self._sent_info:
                self._channel.replace_file(INFO, text)
                self._sent_info = text
                self._channel.send("info")

    def _send_filtered_output(self) -> None:
        with open(os.path.join(self.dir, "cout.txt"), "rb") as file:
            output = file.read()
        filtered = self._filter_output(output.decode(errors="replace"))
        self._channel.replace_file(FILTERED_OUTPUT, filtered)
        self._channel.send("filtered", n_bytes=len(output))
