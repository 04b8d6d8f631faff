"""A number to rank runs by: its name, and which way is better."""

from dataclasses import dataclass
from typing import Self, TypeVar

ASCENDING = "asc"  # lower is better
DESCENDING = "desc"
_FOLD_PREFIX = "fold."

Value = TypeVar("Value")  # a number, or an array of them


@dataclass(frozen=True)
class Score:
    name: str
    direction: str | None = None  # if nobody has said it, the name decides

    @classmethod
    def parse(cls, text: str) -> Self:
        """The score that a user means by NAME, NAME:asc or NAME:desc."""
        name, _, ending = text.rpartition(":")
        if ending in (ASCENDING, DESCENDING):
            return cls(name, ending)
        return cls(text)

    @classmethod
    def of_fold_metric(cls, metric_name: str) -> Self | None:
        """The score whose value in each fold is logged under this name; None for other metrics."""
        if not metric_name.startswith(_FOLD_PREFIX):
            return None
        return cls(metric_name.removeprefix(_FOLD_PREFIX))

    @property
    def fold_metric(self) -> str:
        """The name under which its value in each fold is logged."""
        return _FOLD_PREFIX + self.name

    @property
    def lower_is_better(self) -> bool:
        if self.direction is None:
            from mlcore import metrics  # NumPy's import is not free

            return metrics.lower_is_better(self.name)
        return self.direction == ASCENDING

    def loss(self, value: Value) -> Value:
        """The value, signed so that lower is better."""
        if self.lower_is_better:
            return value
        return -value  # type: ignore[operator]
