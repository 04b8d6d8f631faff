"""The structured fields of a record. A run writes them from these classes, and a reader gets them back."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args, get_origin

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
    test_to_train: float | None = None  # in rows; older runs have k folds, and so 1 / (k - 1)
    target_sha256: str | None = None  # of the rows' numbers and target, whatever the features


@dataclass(frozen=True)
class Confusion:
    labels: list[Any]
    counts: list[list[int]]  # rows are the actual classes, columns the predicted


@dataclass(frozen=True)
class Caution:
    kind: str
    columns: list[str]
    message: str


@dataclass(frozen=True)
class Process:
    pid: int
    started: float | int


@dataclass(frozen=True)
class SweepTrial:
    id: str
    trial: str
    keys: list[str]
    parameters: dict | None = (
        None  # older trials have only the keys, whose values are in their config
    )
    basis: dict | None = None  # digests of its config, data, sources and versions
    metric: str | None = None  # what the sweep ranks by, if not the result
    is_study: bool = False


def read_field(kind: type[Field], value: Any) -> Field | None:
    """None where the record lacks it, or where a script keeps something else under the same name."""
    with suppress(TypeError):
        found = {name: value[name] for name in kind.__annotations__ if name in value}
        if all(_is_a(kind.__annotations__[name], item) for name, item in found.items()):
            return kind(**found)
    return None


def _is_a(annotation: Any, value: Any) -> bool:
    if get_origin(annotation) is list:
        return isinstance(value, list) and all(
            _is_a(get_args(annotation)[0], item) for item in value
        )
    return annotation is Any or isinstance(value, annotation)
