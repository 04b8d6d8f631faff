"""A logged curve, and how it becomes one number.

A score's name says how:

- `loss`: the last value of the curve `loss`
- `loss:last10`: the mean of its last ten values
- `loss:min`, `loss:max`: its least or greatest value
- `acc@loss:min`: the value of `acc` at the step where `loss` is least
"""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from experiments.store.lenient import as_number

LEAST = "min"
GREATEST = "max"
LAST = "last"

# In `acc@loss:min`, the stem is `acc@loss` and the pick is `min`. In `loss:last10`, n_last is 10.
_SUMMARY = re.compile(r"(?P<stem>.+):((?P<pick>min|max)|last(?P<n_last>[1-9]\d*)?)", re.DOTALL)
_STEPS_SUFFIX = "_T"  # pymarl keeps the steps of the list `x` in the list `x_T`


class Curve(NamedTuple):
    steps: list[Any]
    values: list[Any]  # left unconverted, so that a curve is quick to load

    def numbers(self) -> list[float | None]:
        """Its values, with None for each that is not a finite number."""
        return [as_number(value) for value in self.values]

    def points(self) -> dict[Any, float | None]:
        """The latest value at each step."""
        return dict(zip(self.steps, self.numbers(), strict=False))


@dataclass(frozen=True)
class Summary:
    """What a score's name asks of a run's curves."""

    curve: str
    pick: str = LAST
    n_last: int = 1  # with the pick LAST, how many of the last values are averaged
    chosen_on: str | None = None  # another curve, whose least or greatest value gives the step

    @classmethod
    def parse(cls, name: str, curves: Collection[str]) -> Self | None:
        """The summary that a score's name asks for, or None if it names none of these curves.

        A name that is exactly a curve's name, such as `recall@10`, is taken as that curve.
        """
        if name in curves:
            return cls(name)
        match = _SUMMARY.fullmatch(name)
        if match is None:
            return None
        stem = match["stem"]
        if stem in curves:
            pick = match["pick"] or LAST
            n_last = int(match["n_last"] or 1)
            return cls(stem, pick, n_last)
        # The stem may be CURVE@OTHER. Either name may hold an @ itself, so each curve is tried.
        for curve in curves:
            other = stem.removeprefix(f"{curve}@")
            starts_with_curve = other != stem
            if match["pick"] and starts_with_curve and other in curves:
                return cls(curve, match["pick"], chosen_on=other)
        return None

    def value_in(self, curves: Mapping[str, Curve]) -> float | None:
        """The summary's value for these curves, or None if that is NaN or infinite."""
        curve = curves[self.curve]
        if self.chosen_on is not None:
            step = self.chosen_step(curves)
            return curve.points().get(step)
        if self.pick == LAST:
            return _mean_of_last(curve, self.n_last)
        return _extreme(curve, self.pick)

    def chosen_step(self, curves: Mapping[str, Curve]) -> Any:
        """The first step at which the curve `chosen_on` is least, or greatest, as `pick` says.

        Only the steps that both curves have count. Returns None if no such step has a finite value.
        """
        guide_points = curves[self.chosen_on or self.curve].points()
        shared = self._shared_steps(curves)
        finite = {step: value for step, value in guide_points.items() if value is not None}
        steps = [step for step in finite if step in shared]
        extreme = min if self.pick == LEAST else max
        return extreme(steps, key=lambda step: finite[step], default=None)

    def fits(self, curves: Mapping[str, Curve]) -> bool:
        """Whether the curve and its `chosen_on` curve share enough steps to choose among.

        A choice needs two shared steps, so a final score that is logged once does not fit.
        But if `chosen_on` itself has only one step, sharing that step is enough.
        """
        if self.chosen_on is None:
            return True
        n_needed = min(2, len(curves[self.chosen_on].steps))
        return len(self._shared_steps(curves)) >= n_needed

    def _shared_steps(self, curves: Mapping[str, Curve]) -> set[Any]:
        guide = curves[self.chosen_on or self.curve]
        return set(guide.steps) & set(curves[self.curve].steps)


def pick_in(name: str) -> str | None:
    """LEAST for a score's name that ends in `:min`, GREATEST for `:max`, and else None."""
    match = _SUMMARY.fullmatch(name)
    return match["pick"] if match else None


def curves_among(values: Mapping[str, Any]) -> dict[str, Curve]:
    """A curve for each list of numbers among these values.

    The steps of the list `x` are in the list `x_T`. If there is none, the steps count from 0.
    """
    lists = {name: value for name, value in values.items() if _is_list_of_numbers(value)}
    curves = {}
    for name, numbers in lists.items():
        holds_steps = name.endswith(_STEPS_SUFFIX) and name.removesuffix(_STEPS_SUFFIX) in lists
        if not holds_steps:
            steps = lists.get(name + _STEPS_SUFFIX) or list(range(len(numbers)))
            curves[name] = Curve(steps, numbers)
    return curves


def _is_list_of_numbers(value: Any) -> bool:
    if not isinstance(value, list):
        return False
    types = set(map(type, value)) - {type(None)}  # None stands for NaN
    return bool(types) and types <= {int, float}


def _mean_of_last(curve: Curve, n_last: int) -> float | None:
    """The mean of the curve's last `n_last` values, or None if any of them is not finite."""
    last_values = [as_number(value) for value in curve.values[-n_last:]]
    numbers = [number for number in last_values if number is not None]
    if len(numbers) < len(last_values):
        return None
    return numbers[0] if n_last == 1 else math.fsum(numbers) / len(numbers)


def _extreme(curve: Curve, pick: str) -> float | None:
    """The curve's least or greatest finite value, or None if it has no finite value.

    Non-finite values are skipped, so that a run that diverges late still has its best point.
    """
    extreme = min if pick == LEAST else max
    try:
        found = as_number(extreme(curve.values))  # quick, and enough if all values are finite
    except TypeError:  # some value, such as None, cannot be compared
        found = None
    if found is not None:
        return found
    finite = [number for number in curve.numbers() if number is not None]
    return extreme(finite, default=None)
