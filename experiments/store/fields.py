"""The structured fields of a record, as a run writes them and a reader gets them back."""

from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args, get_origin

from experiments.store.score import Score

Field = TypeVar("Field")


@dataclass(frozen=True)
class Data:
    sha256: str
    source: str = ""
    rows: int = 0
    columns: list[str] = field(default_factory=list)
    target: str = ""
    task: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Folds:
    count: int
    sha256: str
    test_to_train: float | None = None  # a ratio of rows; if absent, 1 / (k - 1) for k folds
    target_sha256: str | None = None  # of the rows' numbers and target, whatever the features


@dataclass(frozen=True)
class Confusion:
    labels: list[Any]
    counts: list[list[int]]  # rows are the actual classes, columns the predicted

    @property
    def is_square(self) -> bool:
        """Whether it has classes, and a row and a column for each."""
        n_classes = len(self.labels)
        if n_classes == 0 or len(self.counts) != n_classes:
            return False
        return all(len(row) == n_classes for row in self.counts)


@dataclass(frozen=True)
class Caution:
    kind: str
    columns: list[str]
    message: str


@dataclass(frozen=True)
class Process:
    pid: int
    started: float | int
    hostname: str | None = None  # if it is not the run's: a client that relays a worker's record


@dataclass(frozen=True)
class SweepTrial:
    id: str
    trial: str
    keys: list[str]
    # Older trials have only the keys, whose values are in their config.
    parameters: dict | None = None
    basis: dict | None = None  # digests of its config, data, sources and versions
    metric: str | None = None  # what the sweep ranks by, if not the result
    is_study: bool = False
    scale: str | dict | None = None  # what a study says of its tasks' scale

    @property
    def score(self) -> Score | None:
        return Score.parse(self.metric) if self.metric else None


def read_field(kind: type[Field], value: Any) -> Field | None:
    """The value as a `kind`. None if it is absent, or a script keeps something else there."""
    if not isinstance(value, dict):
        return None
    types = kind.__annotations__
    members = {name: value[name] for name in types if name in value}
    if not all(_is_a(types[name], member) for name, member in members.items()):
        return None
    try:
        return kind(**members)
    except TypeError:  # it lacks a required member
        return None


def _is_a(annotation: Any, value: Any) -> bool:
    if annotation is Any:
        return True
    if get_origin(annotation) is dict:
        _, item_type = get_args(annotation)
        return isinstance(value, dict) and all(_is_a(item_type, item) for item in value.values())
    if get_origin(annotation) is list:
        (item_type,) = get_args(annotation)
        return isinstance(value, list) and all(_is_a(item_type, item) for item in value)
    return isinstance(value, annotation)
