"""What a parameter may be. One rule serves the library and the command line."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from mlcore.errors import InputError

_FLOAT_LIMIT = 2**1023  # the last power of two before a float overflows


@dataclass(frozen=True)
class Rule:
    """A test of a value, with a description of what passes. `a | b` accepts what either does."""

    allowed: str  # completes "x must be ..."
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        def either_accepts(value: Any) -> bool:
            return self.accepts(value) or other.accepts(value)

        return Rule(f"{self.allowed}, or {other.allowed}", either_accepts)


def check(values: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    """Refuse the first value that breaks its rule. A value without a rule passes."""
    for name, value in values.items():
        if name in rules and not rules[name].accepts(value):
            raise InputError(f"{name} must be {rules[name].allowed}; got {value!r}")


def is_whole(value: Any) -> bool:
    """Whether the value is an integer. True and False are not."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_number(value: Any) -> bool:
    """Whether the value is a finite number that a float can hold. True and False are not."""
    if is_whole(value):
        return abs(value) < _FLOAT_LIMIT
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def whole(low: int, high: int = 2**31 - 1) -> Rule:
    """A rule for integers from `low` to `high`, both included."""

    def is_in_range(value: Any) -> bool:
        return is_whole(value) and low <= value <= high

    return Rule(f"a whole number from {low} to {high:,}", is_in_range)


def number(allowed: str, accepts: Callable[[float], bool]) -> Rule:
    """A rule for the finite numbers that pass `accepts`. `allowed` completes "a number ..."."""
    return Rule(f"a number {allowed}", lambda value: is_number(value) and accepts(value))


def one_of(*choices: Any) -> Rule:
    """A rule for these values alone. The type must match too, so 1 does not pass for True."""

    def is_a_choice(value: Any) -> bool:
        return any(isinstance(value, type(choice)) and value == choice for choice in choices)

    listed = ", ".join(repr(choice) for choice in choices)
    allowed = listed if len(choices) == 1 else f"one of {listed}"
    return Rule(allowed, is_a_choice)


def list_of(item: Rule, allowed: str) -> Rule:
    """A rule for a list or tuple whose entries all pass the rule `item`."""

    def is_such_a_list(value: Any) -> bool:
        return isinstance(value, list | tuple) and all(item.accepts(entry) for entry in value)

    return Rule(allowed, is_such_a_list)


NONE = Rule("None", lambda value: value is None)
BOOLEAN = Rule("True or False", lambda value: isinstance(value, bool))
TEXT = Rule("text", lambda value: isinstance(value, str))
NUMBER = Rule("a number", is_number)
N_JOBS = Rule(
    "a whole number from 1, or -1 for all cores, -2 for all but one",
    lambda value: is_whole(value) and value != 0,
)
SHARE = number("from 0 and below 1", lambda share: 0 <= share < 1)
