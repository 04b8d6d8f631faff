"""The structured fields of a record, as a run writes them and a reader gets them back."""

from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args, get_origin

from experiments.store.score import Score

Field = TypeVar("Field")


@dataclass(frozen=True)
class Data:
    """The table that a run learned from."""

    sha256: str
    source: str = ""
    rows: int = 0
    columns: list[str] = field(default_factory=list)
    target: str = ""
    task: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Folds:
    """How a run split its rows for cross-validation."""

    count: int
    sha256: str
    # Test rows divided by training rows. If it is None, assume 1 / (count - 1).
    test_to_train: float | None = None
    # A digest of the row numbers and the target. It does not depend on the features.
    target_sha256: str | None = None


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
    # Given only if the process is not on the run's host, as when a client records a worker's run.
    hostname: str | None = None


@dataclass(frozen=True)
class SweepTrial:
    """What a run's record says of the sweep or study that the run belongs to."""

    id: str
    trial: str
    keys: list[str]  # the config keys that the sweep varies
    # This trial's value for each key. In older records, these are only in the run's config.
    parameters: dict | None = None
    basis: dict | None = None  # digests of the trial's config, data, sources and versions
    metric: str | None = None  # what the sweep ranks by, if not the result
    is_study: bool = False
    # From a study's --scale: whether its tasks' scores share a scale, or how to normalise them.
    scale: str | dict | None = None

    @property
    def score(self) -> Score | None:
        return Score.parse(self.metric) if self.metric else None


def read_field(kind: type[Field], value: Any) -> Field | None:
    """An instance of the dataclass `kind`, made from a stored dict.

    Returns None if the value does not fit `kind`, as when a script has stored its own data under
    the key that we use.
    """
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
    """Whether the value has the annotated type, such as `list[str]`."""
    if annotation is Any:
        return True
    if get_origin(annotation) is dict:
        _, item_type = get_args(annotation)
        return isinstance(value, dict) and all(_is_a(item_type, item) for item in value.values())
    if get_origin(annotation) is list:
        (item_type,) = get_args(annotation)
        return isinstance(value, list) and all(_is_a(item_type, item) for item in value)
    return isinstance(value, annotation)
