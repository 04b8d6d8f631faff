"""A number to rank runs by: its name, and which way is better."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self, TypeVar

from experiments.store.curves import GREATEST, LEAST, pick_in
from mlcore import score_names

ASCENDING = "asc"  # lower is better
DESCENDING = "desc"
_FOLD_PREFIX = "fold."
_BEFORE_ANOTHER_CURVE = re.compile(r"@(?!\d)")  # the @ in acc@loss:min, but not that in recall@10

Value = TypeVar("Value")  # a number, or an array of them


@dataclass(frozen=True)
class Score:
    name: str  # may have a suffix that summarises a curve, such as the :min of val_loss:min
    direction: str | None = None  # ASCENDING or DESCENDING; if None, it is guessed from the name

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
        if self.direction is not None:
            return self.direction == ASCENDING
        if score_names.names_a_score(self._measured_name):
            return score_names.lower_is_better(self._measured_name)
        return pick_in(self.name) == LEAST  # a name that ends in :min implies that lower is better

    @property
    def is_directed_by_name(self) -> bool:
        """Whether its name gives a clue to which way is better."""
        return score_names.names_a_score(self._measured_name) or pick_in(self.name) is not None

    @property
    def is_best_of_a_curve(self) -> bool:
        """Whether the score is a curve's own best value.

        `val_loss:min` is. `test_loss@val_loss:min` is not, since another curve chooses its step.
        """
        best_pick = LEAST if self.lower_is_better else GREATEST
        if pick_in(self.name) != best_pick:
            return False
        chooses_its_own_step = self._measured_name == self.name
        return chooses_its_own_step

    @property
    def _measured_name(self) -> str:
        """The part of the name that says what is measured.

        `acc@loss:min` (acc at the step where loss is least) gives `acc`. `loss:min` stays as it is.
        """
        if pick_in(self.name) is None:
            return self.name
        return _BEFORE_ANOTHER_CURVE.split(self.name)[0]

    def loss(self, value: Value) -> Value:
        """The value, signed so that lower is better."""
        if self.lower_is_better:
            return value
        return -value  # type: ignore[operator]


def by_likely_interest(names: Iterable[str]) -> list[str]:
    return sorted(names, key=score_names.likely_interest, reverse=True)
