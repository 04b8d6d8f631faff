"""A recorded run, wherever it is stored. This is the one way to read a run back."""

import hashlib
import json
import platform
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import PurePath
from typing import Any

from experiments.config.paths import absolute
from experiments.config.unpickling import unpickled
from experiments.config.values import flattened
from experiments.probe.pruning import PRUNED
from experiments.store import liveness
from experiments.store.fields import (
    Caution,
    Confusion,
    Process,
    SweepTrial,
    read_field,
)
from experiments.store.files import md5_of
from experiments.store.footprint import Footprint
from experiments.store.ids import RunId
from experiments.store.lenient import (
    as_mapping,
    as_numbers_by_name,
    as_sequence,
    as_text,
    as_text_pairs,
    as_texts,
)
from experiments.store.run_scores import FORMAT, RunScores
from experiments.store.run_scores import RESULT as RESULT
from experiments.store.run_scores import Metrics as Metrics
from experiments.store.run_scores import Points as Points
from mlcore.errors import InputError

METRIC_FIELDS = ("steps", "values", "timestamps")  # the lists that make up a metric
REPRODUCE_COMMENT = "reproduce"  # the comment on each run that the `reproduce` command makes
_MD5_LENGTH = 32
_UID_LENGTH = 32  # as long as the UUID that our own runs get


class DamagedRecord(InputError):
    pass


@dataclass
class Record(RunScores):
    id: RunId
    run: dict[str, Any]  # as in run.json
    config: dict[str, Any]
    info: dict[str, Any]

    def __post_init__(self) -> None:
        try:
            self._read_required_fields()
        except (KeyError, TypeError, ValueError):
            cause = "its record lacks the fields of a Sacred run"
            raise DamagedRecord(f"run {self.id} is damaged: {cause}") from None
        self._refuse_newer_format()
        self._read_result()
        self.mainfile = as_text(self.run["experiment"].get("mainfile"))
        self.artifacts = as_texts(self.run.get("artifacts"))
        self.comment: str | None = self.meta.get("comment")

    def _read_required_fields(self) -> None:
        self.name: str = self.run["experiment"]["name"]
        self.meta: dict[str, Any] = self.run.get("meta") or {}
        self.host: dict[str, Any] = self.run.get("host") or {}
        if not all(isinstance(text, str) for text in (self.name, self.run["status"])):
            raise TypeError
        mappings = (self.config, self.info, self.meta, self.host)
        if not all(isinstance(mapping, dict) for mapping in mappings):
            raise TypeError
        self.started = _time(self.run.get("start_time"))
        self.ended = _time(self.run.get("stop_time"))
        self.last_seen = self.ended or _time(self.run.get("heartbeat")) or self.started

    def _refuse_newer_format(self) -> None:
        # Stock Sacred records no uid. In its records, any `format` is the script's own.
        is_ours = "uid" in self.meta
        version = self.meta.get("format")
        if is_ours and isinstance(version, int) and version > FORMAT:
            raise DamagedRecord(f"run {self.id} is in format {version}; upgrade to read it")

    @abstractmethod
    def artifact(self, name: str) -> bytes: ...

    @abstractmethod
    def source(self, name: str) -> bytes: ...

    @abstractmethod
    def source_digests(self) -> dict[str, str]:
        """Each source file's MD5, by its name."""

    def artifact_digest(self, name: str) -> str | None:
        return md5_of(self.artifact(name))

    def artifact_size(self, name: str) -> int:
        return len(self.artifact(name))

    def output(self) -> str:
        """What the run printed, if that was kept."""
        return ""

    def damaged_files(self) -> list[str]:
        """Which of info.json and metrics.json cannot be read. Such a file is taken as empty."""
        return []

    def refuse_if_incomplete(self) -> None:
        """Raise if a file is damaged, since checking the run would then skip that file's values."""
        names = " and ".join(self.damaged_files())
        if names:
            cause = f"its {names} cannot be read, so nothing can be checked against it"
            raise DamagedRecord(f"run {self.id} is damaged: {cause}")

    # Which run it is, and how it went.

    @property
    def uid(self) -> str:
        """An id that is the same in every copy of this run, and in no other run."""
        if self.meta.get("uid"):
            return self.meta["uid"]
        # Stock Sacred records no uid, so one is made from the run's start, host and config.
        # A queued run has no start time, so its `meta` stands in.
        when = self.run.get("start_time") or self.meta
        origin = json.dumps([when, self.run.get("host"), self.name, self.config], sort_keys=True)
        return hashlib.sha256(origin.encode()).hexdigest()[:_UID_LENGTH]

    @cached_property
    def status(self) -> str:
        """Sacred's status, or DEAD for a running run whose process is gone."""
        if self.run["status"] != "RUNNING":
            return self.run["status"]
        process = read_field(Process, self.meta.get("process"))
        process_host = process.hostname if process else None
        hostname = process_host or self.host.get("hostname")
        if process and hostname == platform.node():
            is_alive = liveness.is_alive(process)
        else:
            is_alive = liveness.has_recent_heartbeat(self.last_seen)
        return "RUNNING" if is_alive else "DEAD"

    @property
    def failure(self) -> str | None:
        """Why it did not complete: the last line of its traceback, or else its status."""
        if self.status == "COMPLETED":
            return None
        trace = as_texts(self.run.get("fail_trace"))
        last_line = trace[-1] if trace else self.status
        return last_line.strip().removeprefix("mlcore.errors.")

    @property
    def is_pruned(self) -> bool:
        """Whether the run was pruned. A pruned run has a `failure`, though nothing went wrong."""
        return self.run["status"] == PRUNED

    @property
    def seconds(self) -> float | None:
        if self.started is None or self.last_seen is None:
            return None
        return (self.last_seen - self.started).total_seconds()

    @property
    def tags(self) -> list[str]:
        """The tags in the run's config, then those that the `tag` command added."""
        tags = []
        for given in (self.config.get("tags"), self.meta.get("tags")):
            tags += [given] if isinstance(given, str) else as_texts(given)
        return list(dict.fromkeys(tags))

    @property
    def is_from_reproduce(self) -> bool:
        """Whether `reproduce` made the run. Most commands leave such runs out by default."""
        return self.comment == REPRODUCE_COMMENT

    @cached_property
    def sweep(self) -> SweepTrial | None:
        return read_field(SweepTrial, self.meta.get("sweep"))

    # What it was made from.

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The config without its `__doc__` entries, and with nested keys flattened to `a.b`."""
        is_flat = not any(isinstance(value, dict) for value in self.config.values())
        if is_flat:  # the usual case, worth a short cut when 10,000 runs are listed
            return {key: value for key, value in self.config.items() if key != "__doc__"}
        dotted = flattened(unpickled(self.config))
        return {key: value for key, value in dotted.items() if not key.endswith("__doc__")}

    @property
    def installed_experiment(self) -> str | None:
        """The experiment's name if it is one of this package's, such as `hr_forest`; else None.

        A user's script gives None, even if it has such a name.
        """
        name = self.meta.get("experiment")
        is_ours = "uid" in self.meta  # stock Sacred records no uid
        if is_ours and self.mainfile == f"experiments/{name}.py":
            return name
        return None

    @property
    def base_dir(self) -> str:
        return as_text(self.run["experiment"].get("base_dir")) or ""

    @property
    def sources(self) -> list[list[str]]:
        """Each source file's name, and where its copy is stored."""
        return as_text_pairs(self.run["experiment"].get("sources"))

    @property
    def resources(self) -> list[list[str]]:
        """Each resource's path, and where its copy is stored."""
        return as_text_pairs(self.run.get("resources"))

    @cached_property
    def footprint(self) -> Footprint | None:
        """What the run read and wrote, or None if it was not watched by `experiments.probe`."""
        footprint = read_field(Footprint, self.meta.get("footprint"))
        return footprint if footprint and footprint.command else None

    @property
    def inputs(self) -> dict[str, str]:
        """The MD5 of each file that is named in the run's config, by path."""
        return as_mapping(self.meta.get("inputs"))

    def digest_of_file(self, name: Any) -> str | None:
        """The recorded MD5 of a file, or None. `name` is a config value, such as "table.csv"."""
        if not isinstance(name, str):
            return None
        table_digests = as_mapping(self.meta.get("tables"))
        if table_digests.get(name):
            return as_text(table_digests[name])
        cwd = self.footprint.cwd if self.footprint else as_text(self.meta.get("cwd"))
        if cwd is None:
            return None
        path = absolute(name, cwd)
        return as_text(self.inputs.get(str(path)))

    @property
    def versions(self) -> dict[str, str]:
        """Each package's version, by its name."""
        versions = {}
        for pin in as_texts(self.run["experiment"].get("dependencies")):
            package, _, version = pin.partition("==")
            versions[package] = version
        return versions

    # What it recorded besides its scores.

    @property
    def warnings(self) -> list[Caution]:
        cautions = [read_field(Caution, entry) for entry in as_sequence(self.info.get("warnings"))]
        return [caution for caution in cautions if caution]

    @cached_property
    def confusion(self) -> Confusion | None:
        """The run's confusion matrix, labelled with the class names if the run recorded them."""
        matrix = read_field(Confusion, self.info.get("confusion_matrix"))
        if matrix is None or not matrix.is_square:
            return None
        names = as_texts(self.info.get("class_names"))
        if len(names) == len(matrix.labels):
            return replace(matrix, labels=names)
        return matrix

    def by_column(self, name: str) -> dict[str, float]:
        """The numbers in `info[name]`, such as importances, by column. Empty if there are none."""
        numbers = as_numbers_by_name(self.info.get(name))
        return {column: number for column, number in numbers.items() if number is not None}

    def artifact_details(self, name: str) -> dict[str, Any]:
        """Any `metadata` and `content_type` that the script gave."""
        details = as_mapping(self.run.get("artifact_details"))
        return as_mapping(details.get(name))


class Store(ABC):
    @abstractmethod
    def ids(self) -> list[RunId]:
        """The runs' ids, oldest first within each nested store."""

    @abstractmethod
    def read(self, run_id: RunId) -> Record: ...

    def read_all(self) -> tuple[list[Record], list[str]]:
        """Every run that can be read, and a line about each that cannot."""
        records = []
        problems = []
        latest_by_name: dict[str, dict[str, Any]] = {}
        for run_id in self.ids():
            try:
                record = self.read(run_id)
            except DamagedRecord as error:
                problems.append(str(error))
                continue
            _share_experiment_dict(record, latest_by_name)
            records.append(record)
        return records, problems


def _share_experiment_dict(record: Record, latest_by_name: dict[str, dict[str, Any]]) -> None:
    """Let runs of the same code share one `run["experiment"]`, with its sources and packages.

    That dict is most of a record, so holding a copy for each run slows down a large listing.
    `latest_by_name` holds the last such dict of each experiment, and is updated here.
    """
    latest = latest_by_name.get(record.name)
    if record.run["experiment"] == latest:
        record.run["experiment"] = latest  # equal, so keep one object
    else:
        latest_by_name[record.name] = record.run["experiment"]


def digest_in(stored_as: str) -> str:
    """The MD5 in the name of a stored source or resource, such as `train_<MD5>.py`.

    In a record from MongoDB, the name is only the MD5.
    """
    return PurePath(stored_as).stem[-_MD5_LENGTH:]


def _time(text: str | None) -> datetime | None:
    if not text:
        return None
    return datetime.fromisoformat(text).replace(tzinfo=UTC)
