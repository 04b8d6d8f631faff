"""A recorded run, wherever it is stored. This is the one way to read a run back."""

import hashlib
import json
import platform
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

from experiments.config.paths import absolute
from experiments.config.unpickling import unpickled
from experiments.config.values import flattened
from experiments.probe.pruning import PRUNED
from experiments.store import liveness
from experiments.store.curves import Curve, Summary, curves_among
from experiments.store.fields import (
    Caution,
    Confusion,
    Data,
    Folds,
    Process,
    SweepTrial,
    read_field,
)
from experiments.store.files import md5_of
from experiments.store.footprint import Footprint
from experiments.store.ids import RunId
from experiments.store.lenient import (
    as_mapping,
    as_number,
    as_numbers_by_name,
    as_sequence,
    as_text,
    as_text_pairs,
    as_texts,
)
from experiments.store.score import ASCENDING, DESCENDING, Score
from mlcore.errors import InputError

FORMAT = 1
RESULT = "result"  # the name of a returned number, unless the run gives it another
PARTS = ("steps", "values", "timestamps")  # the lists that make up a metric
ASIDE_COMMENT = "reproduce"  # marks the runs that the command of that name makes
_MD5_LENGTH = 32
_UID_LENGTH = 32  # as long as the UUID that our own runs get

Metrics = dict[str, dict[str, list[Any]]]  # by name, a list for each of PARTS
Points = dict[Any, float]  # a metric's value at each step


class DamagedRecord(InputError):
    pass


class _Found(NamedTuple):
    is_there: bool
    value: float | None = None


@dataclass
class Record(ABC):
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
        self.result = as_number(self.run.get("result"))
        result_name = as_text(self.info.get("result_name"))
        self.result_name = RESULT if result_name is None else result_name
        self.mainfile = as_text(self.run["experiment"].get("mainfile"))
        self.artifacts = as_texts(self.run.get("artifacts"))
        self.comment: str | None = self.meta.get("comment")
        self._curve_ends: dict[str, float | None] | None = None  # known once `curves` are read
        self._summaries: dict[str, _Found] = {}  # by the name of a score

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
        is_ours = "uid" in self.meta  # else `format` is the script's own key
        version = self.meta.get("format")
        if is_ours and isinstance(version, int) and version > FORMAT:
            raise DamagedRecord(f"run {self.id} is in format {version}; upgrade to read it")

    @abstractmethod
    def metrics(self) -> Metrics: ...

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
        """Those of info.json and metrics.json that cannot be read, and so count as empty."""
        return []

    def refuse_if_incomplete(self) -> None:
        """Refuse a record with a damaged file, since a check would pass over all that it held."""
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
        when = self.run.get("start_time") or self.meta
        origin = json.dumps([when, self.run.get("host"), self.name, self.config], sort_keys=True)
        return hashlib.sha256(origin.encode()).hexdigest()[:_UID_LENGTH]

    @cached_property
    def status(self) -> str:
        """Sacred's status, or DEAD for a running run whose process is gone."""
        if self.run["status"] != "RUNNING":
            return self.run["status"]
        process = read_field(Process, self.meta.get("process"))
        if process and (process.hostname or self.host.get("hostname")) == platform.node():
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
        """Then it has not completed, and `failure` says why. But nothing went wrong."""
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
    def is_aside(self) -> bool:
        """Whether `reproduce` made it. Such runs stay out of the way."""
        return self.comment == ASIDE_COMMENT

    @cached_property
    def sweep(self) -> SweepTrial | None:
        return read_field(SweepTrial, self.meta.get("sweep"))

    # What it was made from.

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The config, with nested keys dotted and without docstrings."""
        is_flat = not any(isinstance(value, dict) for value in self.config.values())
        if is_flat:  # the usual case, which is worth a short cut in a list of 10,000
            return {key: value for key, value in self.config.items() if key != "__doc__"}
        dotted = flattened(unpickled(self.config))
        return {key: value for key, value in dotted.items() if not key.endswith("__doc__")}

    @property
    def installed_experiment(self) -> str | None:
        """Its name, if it is one of this package's. A user's script of the same name is not."""
        name = self.meta.get("experiment")
        if "uid" in self.meta and self.mainfile == f"experiments/{name}.py":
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
        """What it was seen to read and write, if it was run with the probe."""
        footprint = read_field(Footprint, self.meta.get("footprint"))
        return footprint if footprint and footprint.command else None

    @property
    def inputs(self) -> dict[str, str]:
        """The MD5 of each file that its config names, by path."""
        return as_mapping(self.meta.get("inputs"))

    def digest_of_file(self, name: Any) -> str | None:
        """The MD5 of the file that this value of its config named, if that is on record."""
        if not isinstance(name, str):
            return None
        of_table = as_mapping(self.meta.get("tables")).get(name)
        if of_table:
            return as_text(of_table)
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

    @cached_property
    def data(self) -> Data | None:
        return read_field(Data, self.info.get("data"))

    @cached_property
    def folds(self) -> Folds | None:
        return read_field(Folds, self.info.get("folds"))

    # Its scores.

    @cached_property
    def scores(self) -> dict[str, float | None]:
        """The scores in `info`, by name.

        A run with no `result_name` adds its other numbers, and its curves' last values.
        """
        scores = as_numbers_by_name(self.info.get("scores"))
        if not self.names_its_result:
            scores |= {name: value for name, value in self.numbers.items() if value is not None}
            for name, last_value in self.curve_ends.items():
                scores.setdefault(name, last_value)
        return scores

    @property
    def names_its_result(self) -> bool:
        return "result_name" in self.info

    @property
    def has_our_scores(self) -> bool:
        """Whether we computed its scores, and so know which way is better."""
        return self.data is not None or self.folds is not None

    @cached_property
    def numbers(self) -> dict[str, float | None]:
        """The single numbers in its `info` and in a dict result, by dotted name. None is NaN."""
        numbers = as_numbers_by_name(self.info.get("scores"))
        for values in (self._returned, self._other_info):
            for name, value in values.items():
                if value is None or isinstance(value, float) or as_number(value) is not None:
                    numbers.setdefault(name, as_number(value))
        return numbers

    @property
    def returned_names(self) -> list[str]:
        """Those of `numbers` that it gave as its scores or its result."""
        given = [*as_mapping(self.info.get("scores")), *self._returned]
        return [name for name in given if name in self.numbers]

    @cached_property
    def _returned(self) -> dict[str, Any]:
        result = as_mapping(self.run.get("result")) if self.result is None else {}
        return flattened(as_mapping(unpickled(result)))

    @cached_property
    def _other_info(self) -> dict[str, Any]:
        """What a script keeps in `info` outside `scores`, by dotted name."""
        if self.has_our_scores and self.names_its_result:
            return {}
        info = dict(self.info)
        if as_mapping(info.get("scores")):
            del info["scores"]
        if info.get("format") == FORMAT:
            del info["format"]
        return flattened(as_mapping(unpickled(info)))

    def curves(self) -> dict[str, Curve]:
        """Its metrics, and then the lists of numbers in its `info`.

        They are read anew each time, since those of a large store would not fit in memory.
        """
        curves = {}
        for name, metric in self.metrics().items():
            if metric["values"]:
                curves[name] = Curve(metric["steps"], metric["values"])
        for name, curve in curves_among(self._other_info).items():
            curves.setdefault(name, curve)
        self._curve_ends = {name: as_number(curve.values[-1]) for name, curve in curves.items()}
        return curves

    @property
    def curve_ends(self) -> dict[str, float | None]:
        if self._curve_ends is None:
            self.curves()
        return self._curve_ends or {}

    @property
    def score_names(self) -> list[str]:
        """The plain names that `score` knows, with the result's first."""
        result = [] if self.result is None else [self.result_name]
        curves = [name for name in self.curve_ends if not Score.of_fold_metric(name)]
        return list(dict.fromkeys([*result, *self.scores, *curves]))

    def score(self, score: Score) -> float | None:
        """The run's value of that score. None if the run lacks it, or it is not finite."""
        return self._look_up(score.name).value

    def has_score(self, score: Score) -> bool:
        """Whether the run gave it, even if as NaN."""
        return self._look_up(score.name).is_there

    def _look_up(self, name: str) -> _Found:
        if name in (self.result_name, RESULT) and self.result is not None:
            return _Found(is_there=True, value=self.result)
        if name in self.numbers:
            return _Found(is_there=True, value=self.numbers[name])
        if name not in self._summaries:
            self._summaries[name] = self._summarise(name)
        return self._summaries[name]

    def _summarise(self, name: str) -> _Found:
        if self._curve_ends is not None and name in self._curve_ends:
            return _Found(is_there=True, value=self._curve_ends[name])
        curves = self.curves()
        summary = Summary.parse(name, curves)
        if summary is None or not summary.fits(curves):
            return _Found(is_there=False)
        return _Found(is_there=True, value=summary.value_in(curves))

    def directed(self, score: Score) -> Score:
        """The score with a direction: its own, or else any that the run states for its result."""
        lower_is_better = self.info.get("lower_is_better")
        is_stated = score.name == self.result_name and isinstance(lower_is_better, bool)
        if score.direction or not is_stated:
            return score
        return replace(score, direction=ASCENDING if lower_is_better else DESCENDING)

    def score_by_fold(self, score: Score) -> Points:
        return self.series().get(score.fold_metric, {})

    def series(self) -> dict[str, Points]:
        """Each metric by its name, without the points that are not numbers."""
        series = {}
        for name, metric in self.metrics().items():
            numbers = map(as_number, metric["values"])
            points = zip(metric["steps"], numbers, strict=False)
            series[name] = {step: number for step, number in points if number is not None}
        return series

    @property
    def baselines(self) -> dict[str, dict[str, float | None]]:
        """Each baseline's scores, by its name."""
        baselines = as_mapping(self.info.get("baselines"))
        return {name: as_numbers_by_name(scores) for name, scores in baselines.items()}

    # What else it found.

    @property
    def warnings(self) -> list[Caution]:
        cautions = [read_field(Caution, entry) for entry in as_sequence(self.info.get("warnings"))]
        return [caution for caution in cautions if caution]

    @cached_property
    def confusion(self) -> Confusion | None:
        """Its confusion matrix, labelled with the classes' names if it has them."""
        matrix = read_field(Confusion, self.info.get("confusion_matrix"))
        if matrix is None or not matrix.is_square:
            return None
        names = as_texts(self.info.get("class_names"))
        if len(names) == len(matrix.labels):
            return replace(matrix, labels=names)
        return matrix

    def by_column(self, name: str) -> dict[str, float]:
        """A number for each column, such as its importance. Empty if the run has none."""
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
        descriptions: dict[str, dict[str, Any]] = {}
        for run_id in self.ids():
            try:
                record = self.read(run_id)
            except DamagedRecord as error:
                problems.append(str(error))
                continue
            _share_description(record, descriptions)
            records.append(record)
        return records, problems


def _share_description(record: Record, latest_by_name: dict[str, dict[str, Any]]) -> None:
    """Let runs of the same code share one list of sources and packages.

    That list is most of a record: keeping 10,000 copies takes longer than reading them.
    """
    latest = latest_by_name.get(record.name)
    if record.run["experiment"] == latest:
        record.run["experiment"] = latest  # equal, so keep one object
    else:
        latest_by_name[record.name] = record.run["experiment"]


def digest_in(stored_as: str) -> str:
    """The MD5 in the name of a stored source or resource. MongoDB has the MD5 alone."""
    return PurePath(stored_as).stem[-_MD5_LENGTH:]


def _time(text: str | None) -> datetime | None:
    if not text:
        return None
    return datetime.fromisoformat(text).replace(tzinfo=UTC)
