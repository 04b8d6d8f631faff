"""A recorded run, wherever it is stored. This is the one way to read a run back."""

import hashlib
import json
import platform
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import PurePath
from typing import Any

from experiments.config.plain import unpickled
from experiments.config.values import flattened
from experiments.store.fields import (
    Caution,
    Confusion,
    Data,
    Folds,
    Process,
    SweepTrial,
    read_field,
)
from mlcore.errors import InputError
from mlcore.metrics import lower_is_better

FORMAT = 1
SILENT_FOR = timedelta(minutes=2)  # then a run on another machine counts as dead
PARTS = ("steps", "values", "timestamps")

Metrics = dict[str, dict[str, list[Any]]]  # by name, a list for each of PARTS


class DamagedRecord(InputError):
    pass


@dataclass
class Record(ABC):
    id: int | str
    run: dict[str, Any]  # as in run.json
    config: dict[str, Any]
    info: dict[str, Any]

    def __post_init__(self) -> None:
        try:
            self.name: str = self.run["experiment"]["name"]
            self.meta: dict[str, Any] = self.run.get("meta") or {}
            self.host: dict[str, Any] = self.run.get("host") or {}
            parts = self.config, self.info, self.meta, self.host
            if not isinstance(self.run["status"] + self.name, str) or not all(
                isinstance(p, dict) for p in parts
            ):
                raise TypeError
            self.started, self.ended = (
                _time(self.run.get("start_time")),
                _time(self.run.get("stop_time")),
            )
            self.last_seen = self.ended or _time(self.run.get("heartbeat")) or self.started
        except (KeyError, TypeError, ValueError):
            raise DamagedRecord(
                f"run {self.id} is damaged: its record lacks the fields of a Sacred run"
            ) from None
        if (
            "uid" in self.meta
            and isinstance(self.meta.get("format"), int)
            and self.meta["format"] > FORMAT
        ):
            raise DamagedRecord(
                f"run {self.id} is in format {self.meta['format']}; upgrade to read it"
            )
        self.result: float | None = _number(self.run.get("result"))
        self.result_name: str = (
            name if isinstance(name := self.info.get("result_name"), str) else "result"
        )
        self.mainfile: str | None = (
            name if isinstance(name := self.run["experiment"].get("mainfile"), str) else None
        )
        self.artifacts: list[str] = _texts(self.run.get("artifacts"))
        self.comment: str | None = self.meta.get("comment")

    @property
    def sources(self) -> list[list[str]]:
        """Each one's name, and where its copy is stored. Like the other lists, empty if the record holds no list."""
        return _pairs(self.run["experiment"].get("sources"))

    @property
    def base_dir(self) -> str:
        return folder if isinstance(folder := self.run["experiment"].get("base_dir"), str) else ""

    @property
    def resources(self) -> list[list[str]]:
        return _pairs(self.run.get("resources"))

    def artifact_details(self, name: str) -> dict[str, Any]:
        """Any `metadata` and `content_type` that the script gave."""
        details = self.run.get("artifact_details")
        return (
            found
            if isinstance(details, dict) and isinstance(found := details.get(name), dict)
            else {}
        )

    @abstractmethod
    def metrics(self) -> Metrics: ...

    @abstractmethod
    def artifact(self, name: str) -> bytes: ...

    @abstractmethod
    def source(self, name: str) -> bytes: ...

    @abstractmethod
    def source_digests(self) -> dict[str, str]:
        """Each source file's MD5, by its name."""

    @property
    def failure(self) -> str | None:
        """Why it did not complete."""
        trace = _texts(self.run.get("fail_trace")) or [self.status]
        return (
            None if self.status == "COMPLETED" else trace[-1].strip().removeprefix("mlcore.errors.")
        )

    @property
    def versions(self) -> dict[str, str]:
        return dict(
            entry.partition("==")[::2]
            for entry in _texts(self.run["experiment"].get("dependencies"))
        )

    @cached_property
    def sweep(self) -> SweepTrial | None:
        return read_field(SweepTrial, self.meta.get("sweep"))

    @property
    def loss(self) -> float | None:
        """The result, signed so that lower is better."""
        return (
            self.result
            if self.result is None or self.lower_is_better(self.result_name)
            else -self.result
        )

    def lower_is_better(self, name: str) -> bool:
        """A script can say it of its result; else it goes by the name."""
        said = self.info.get("lower_is_better")
        return (
            said if name == self.result_name and isinstance(said, bool) else lower_is_better(name)
        )

    @cached_property
    def scores(self) -> dict[str, float | None]:
        """Those that the run names. If it names no result, also the numbers in a dict result and in `info`."""
        scores = _numbers(self.info.get("scores"))
        if "result_name" in self.info:
            return scores
        result = self.run.get("result")
        skipped = ["scores"] * bool(scores) + ["format"] * (self.info.get("format") == FORMAT)
        info = {key: value for key, value in self.info.items() if key not in skipped}
        parts = [result if isinstance(result, dict) and self.result is None else {}, info]
        found = [
            (name, _number(value))
            for part in parts
            for name, value in flattened(unpickled(part)).items()
        ]
        for name, value in found:
            if value is not None:
                scores.setdefault(name, value)
        return scores

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The config, with nested keys dotted."""
        if not any(isinstance(value, dict) for value in self.config.values()):
            return {key: value for key, value in self.config.items() if key != "__doc__"}
        return {
            key: value
            for key, value in flattened(unpickled(self.config)).items()
            if not key.endswith("__doc__")
        }

    @property
    def tags(self) -> list[str]:
        given = [
            tags if isinstance(tags, list) else [tags]
            for tags in (self.config.get("tags"), self.meta.get("tags"))
        ]
        return list(dict.fromkeys(tag for tags in given for tag in tags if isinstance(tag, str)))

    @property
    def installed_experiment(self) -> str | None:
        """Its name, if it is one of this package's. A user's script of the same name is not."""
        name = self.meta.get("experiment")
        return name if "uid" in self.meta and self.mainfile == f"experiments/{name}.py" else None

    @property
    def is_aside(self) -> bool:
        """The runs of `reproduce` stay out of the way."""
        return self.comment == "reproduce"

    @property
    def baselines(self) -> dict[str, dict[str, float | None]]:
        found = self.info.get("baselines")
        return (
            {name: _numbers(scores) for name, scores in found.items()}
            if isinstance(found, dict)
            else {}
        )

    @property
    def warnings(self) -> list[Caution]:
        found = self.info.get("warnings")
        return (
            [c for entry in found if (c := read_field(Caution, entry))]
            if isinstance(found, list)
            else []
        )

    def by_column(self, name: str) -> dict[str, float]:
        """Importances, say. Empty if the run has none."""
        return {
            column: value
            for column, value in _numbers(self.info.get(name)).items()
            if value is not None
        }

    @cached_property
    def data(self) -> Data | None:
        return read_field(Data, self.info.get("data"))

    @cached_property
    def folds(self) -> Folds | None:
        return read_field(Folds, self.info.get("folds"))

    @cached_property
    def confusion(self) -> Confusion | None:
        matrix = read_field(Confusion, self.info.get("confusion_matrix"))
        if not matrix or {len(matrix.counts), *map(len, matrix.counts)} != {
            len(matrix.labels) or None
        }:
            return None
        names = _texts(self.info.get("class_names"))
        return replace(matrix, labels=names) if len(names) == len(matrix.labels) else matrix

    @property
    def seconds(self) -> float | None:
        return (
            (self.last_seen - self.started).total_seconds()
            if self.started and self.last_seen
            else None
        )

    @property
    def uid(self) -> str:
        """The same in every copy of this run, and in no other run. Stock Sacred's runs get a digest."""
        origin = [
            self.run.get("start_time") or self.meta,
            self.run.get("host"),
            self.name,
            self.config,
        ]
        return (
            self.meta.get("uid")
            or hashlib.sha256(json.dumps(origin, sort_keys=True).encode()).hexdigest()[:32]
        )

    @cached_property
    def status(self) -> str:
        """Sacred's status, or DEAD for a running run whose process is gone."""
        if self.run["status"] != "RUNNING":
            return self.run["status"]
        process = read_field(Process, self.meta.get("process"))
        if process and self.host.get("hostname") == platform.node():
            alive = _is_alive(process.pid, process.started)
        else:
            alive = self.last_seen is not None and datetime.now(UTC) - self.last_seen < SILENT_FOR
        return "RUNNING" if alive else "DEAD"

    def series(self) -> dict[str, dict[Any, float]]:
        """Each metric as {step: value}, without the points that are not numbers."""
        points = {
            name: zip(m["steps"], map(_number, m["values"]), strict=False)
            for name, m in self.metrics().items()
        }
        return {
            name: {step: value for step, value in pairs if value is not None}
            for name, pairs in points.items()
        }


class Store(ABC):
    @abstractmethod
    def ids(self) -> list[int | str]:
        """Oldest first."""

    @abstractmethod
    def read(self, run_id: int | str) -> Record: ...

    def get(self, text: str) -> Record:
        """The run that a user named: an id, or `last`."""
        ids = self.ids()
        if not ids:
            raise InputError(
                f"there are no runs in {self}; run an experiment, or name another store with -F or -m"
            )
        if text == "last":
            return next(
                (r for r in map(self.read, ids[::-1]) if not r.is_aside), None
            ) or self.read(ids[-1])
        found = next((run_id for run_id in ids if str(run_id) == text), None)
        if found is None:
            raise InputError(f"there is no run {text} in {self}; the last is {ids[-1]}")
        return self.read(found)

    def read_all(self) -> tuple[list[Record], list[str]]:
        """Every run that can be read, without its sources and dependencies; and a line about each that cannot."""
        records, problems = [], []
        for run_id in self.ids():
            try:
                records.append(self.read(run_id))
            except DamagedRecord as error:
                problems.append(str(error))
            else:
                # Most of a record, and no use across many runs: keeping 10,000 takes longer than reading them.
                records[-1].run["experiment"] = {"name": records[-1].name}
        return records, problems


def in_order(ids: list[int | str]) -> list[int | str]:
    """Stock Sacred allows text ids; they come before the numbers, so `last` is the highest number."""
    return sorted(ids, key=lambda run_id: (isinstance(run_id, int), run_id))


def digest_in(stored_as: str) -> str:
    """The MD5 in the name of a stored source or resource. MongoDB has the MD5 alone."""
    return PurePath(stored_as).stem[-32:]


def _texts(value: Any) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def _pairs(value: Any) -> list[list[str]]:
    return (
        [item for item in value if len(_texts(item)) == 2 == len(item)]
        if isinstance(value, list)
        else []
    )


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text).replace(tzinfo=UTC) if text else None


def _numbers(values: Any) -> dict[str, float | None]:
    return (
        {name: _number(value) for name, value in values.items()} if isinstance(values, dict) else {}
    )


def _number(value: Any) -> float | None:
    if isinstance(value, dict) and "py/object" in value:  # how stock Sacred writes a NumPy number
        value = value.get("value")
    return value if isinstance(value, int | float) and abs(value) < 1.7e308 else None


def _is_alive(pid: int, started: float) -> bool:
    import psutil

    try:
        process = psutil.Process(pid)
        # A process that started later has only inherited the number.
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < started + 5
    except psutil.Error:
        return False
