"""Writing a command's record from the events that the probe sends.

The probe is our code inside the command's process.
"""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from experiments.config.paths import files_named_in
from experiments.config.secrets import url_without_secrets
from experiments.execution.first_record import now_as_text
from experiments.execution.launch import Event, Launch
from experiments.execution.layout import OUR_FOLDERS
from experiments.execution.packages import versions_of_modules
from experiments.probe.artifacts import RESERVED_NAMES
from experiments.probe.channel import FILTERED_OUTPUT, INFO
from experiments.probe.pruning import PRUNED
from experiments.probe.view import is_within, is_within_any
from experiments.store.digests import digest_of
from experiments.store.files import as_json, persistently, replacing, write_atomically, write_json
from experiments.store.folders import FolderStore
from experiments.store.footprint import Footprint
from experiments.store.metrics_file import MetricsWriter
from experiments.store.records import METRIC_FIELDS, Metrics

OUR_PACKAGE = "mlcore-experiments"


class Recorder:
    """Events change the record in memory. If a save fails, the next one writes what it missed."""

    def __init__(self, store: FolderStore, run_id: int, launch: Launch) -> None:
        self.folder = store.path / str(run_id)
        # The content of run.json.
        self.entry: dict[str, Any] = json.loads((self.folder / "run.json").read_bytes())
        self.config: Any = None  # until the run has started
        self.ending: Event | None = None
        self.error: str | None = None  # why the record is incomplete
        self.imported: dict[str, Any] = {}  # the probe's latest report of the command's imports
        self._store = store
        self._launch = launch
        self._metrics = MetricsWriter(self.folder)
        self._new_points: Metrics = {}
        self._unsaved: dict[str, bytes] = {}  # the contents still to write, by file name
        self._sources: dict[str, str] = {}  # maps a source file's path to its copy in the store
        self._versions: dict[str, str] = {}
        self._run_cwd = launch.layout.project
        self._filtered_bytes: int | None = None  # how much output the program's filter has seen

    def note(self, event: Event) -> None:
        if "imported" in event:
            self.imported = event["imported"]
            self._versions |= versions_of_modules(self.imported["sites"], self.imported["folders"])
        match event["kind"]:
            case "started":
                self._start(event)
            case "point":
                self._add_point(event)
            case "info":
                text = (self._launch.channel / INFO).read_text(encoding="utf-8")
                self._unsaved["info.json"] = self._launch.with_original_paths(text).encode()
            case "beat":
                self.entry["result"] = event["result"]
            case "artifact":
                self._add_artifact(event)
            case "lost":
                self.error = event["cause"]
            case "filtered":
                self._filtered_bytes = event["n_bytes"]
            case "ended":
                self.ending = event

    def keep_source(self, path: str, file: str, md5: str) -> None:
        """Store a copy of the source file `path`, whose content is read from `file`."""
        with suppress(OSError):  # even without a copy, the record has the file's digest
            self._sources[path] = self._store.keep_copy("_sources", Path(path).name, file, md5)

    def keep_resource(self, path: str, file: str) -> None:
        """Store a copy of the resource `path`, whose content is read from `file`."""
        md5 = digest_of(file)
        if md5 is None:
            return  # the file cannot be read, so the program fails too on opening it
        try:
            stored_as = self._store.keep_copy("_resources", Path(path).name, file, md5)
        except OSError as error:
            self.error = f"{Path(path).name}: {error.strerror}"
        else:
            self.entry["resources"].append([path, stored_as])

    def other_files(self) -> list[str]:
        """What the program itself has put into its run's folder."""
        known = {*RESERVED_NAMES, *self.entry["artifacts"]}
        names = sorted(os.listdir(self.folder))
        return [name for name in names if name not in known and not name.startswith(".")]

    def save(self) -> None:
        with suppress(OSError):
            self._save_files(is_last=False)
            self._save_entry()

    def finish(self, footprint: Footprint, status: str, fail_trace: list[str] | None) -> None:
        """Save all files, and then the final status. An incomplete record is never COMPLETED."""
        try:
            persistently(lambda: self._save_files(is_last=True))
            self._apply_output_filter()
        except OSError as error:
            self.error = f"{Path(error.filename or '').name}: {error.strerror}"
        if self.error and status == "COMPLETED":
            status = "FAILED"
            fail_trace = [f"The run could not be saved in full: {self.error}"]
        self.entry["status"] = status
        self.entry["stop_time"] = self.ending["time"] if self.ending else now_as_text()
        if self.ending:
            self.entry["result"] = self.ending["result"]
        if status == PRUNED:  # a program that has caught the pruning may still return a number
            self.entry["result"] = None
        if fail_trace:
            self.entry["fail_trace"] = fail_trace
        self._add_footprint(footprint)
        persistently(self._save_entry)

    def _start(self, event: Event) -> None:
        self.config = event["config"]
        self._run_cwd = event["cwd"]
        self._unsaved["config.json"] = as_json(self.config, indent=2, keeps_infinity=True)
        experiment = event["experiment"]
        if experiment["mainfile"]:
            experiment["mainfile"] = os.path.relpath(experiment["mainfile"], experiment["base_dir"])
        for repository in experiment.get("repositories") or []:
            repository["url"] = url_without_secrets(str(repository["url"]))
        for pin in experiment["dependencies"]:
            package, _, version = pin.partition("==")
            if package == OUR_PACKAGE:  # an editable install may be missed by versions_of_modules
                self._versions[package] = version
        self.entry |= {
            "experiment": experiment,
            "command": event["command"],
            "host": event["host"],
            "start_time": event["time"],
            "meta": event["meta"] | self.entry["meta"] | {"experiment": experiment["name"]},
        }

    def _add_point(self, event: Event) -> None:
        points = self._new_points.setdefault(event["name"], {part: [] for part in METRIC_FIELDS})
        points["steps"].append(event["step"])
        points["values"].append(event["value"])
        points["timestamps"].append(event["time"])

    def _add_artifact(self, event: Event) -> None:
        name = event["name"]
        if name not in self.entry["artifacts"]:
            self.entry["artifacts"].append(name)
        details = {key: event[key] for key in ("metadata", "content_type") if event[key]}
        if details:
            self.entry.setdefault("artifact_details", {})[name] = details

    def _add_footprint(self, footprint: Footprint) -> None:
        meta = self.entry["meta"]
        meta["footprint"] = vars(footprint)
        paths_in_config = [str(path) for path in files_named_in(self.config, self._run_cwd)]
        meta["inputs"] = {
            path: footprint.inputs[path] for path in paths_in_config if path in footprint.inputs
        }

    def _save_files(self, is_last: bool) -> None:
        self._metrics.add(self._new_points)
        self._new_points = {}
        for name in list(self._unsaved):
            write_atomically(self.folder / name, self._unsaved[name])
            del self._unsaved[name]
        self._metrics.save(is_last)

    def _save_entry(self) -> None:
        experiment = self.entry["experiment"]
        base = experiment.get("base_dir") or self._launch.layout.project
        sources = [[_source_name(path, base), kept] for path, kept in self._sources.items()]
        experiment["sources"] = sorted(sources)
        pins = [f"{package}=={version}" for package, version in self._versions.items()]
        experiment["dependencies"] = sorted(pins)
        self.entry["heartbeat"] = now_as_text()
        write_json(self.folder / "run.json", self.entry)

    def _apply_output_filter(self) -> None:
        """Put the result of the program's `captured_out_filter` in place of the output it saw."""
        if self._filtered_bytes is None:
            return
        output = self._launch.output
        with replacing(output) as new, open(output, "rb") as old:
            new.write((self._launch.channel / FILTERED_OUTPUT).read_bytes())
            old.seek(self._filtered_bytes)
            shutil.copyfileobj(old, new)


def _source_name(path: str, base: str) -> str:
    """A source's path relative to `base`, the script's folder, as in Sacred.

    One of our own files that lies outside that folder keeps its absolute path.
    """
    is_ours = is_within_any(path, OUR_FOLDERS)
    if is_ours and not is_within(path, base):
        return path
    return Path(os.path.relpath(path, base)).as_posix()
