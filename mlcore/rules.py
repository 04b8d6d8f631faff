"""What a parameter may be. A rule is declared once and serves the library and the command line."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from mlcore.errors import InputError


@dataclass(frozen=True)
class Rule:
    allowed: str  # completes "x must be ..."
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.allowed}, or {other.allowed}", lambda v: self.accepts(v) or other.accepts(v)
        )


def check(values: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    for name, value in values.items():
        if name in rules and not rules[name].accepts(value):
            raise InputError(f"{name} must be {rules[name].allowed}; got {value!r}")


def is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_number(value: Any) -> bool:
    if is_whole(value):
        return abs(value) < 2**1023
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def whole(low: int, high: int = 2**31 - 1) -> Rule:
    return Rule(
        f"a whole number from {low} to {high:,}", lambda v: is_whole(v) and low <= v <= high
    )


def number(allowed: str, accepts: Callable[[float], bool]) -> Rule:
    return Rule(f"a number {allowed}", lambda v: is_number(v) and accepts(v))


def one_of(*choices: Any) -> Rule:
    words = [repr(choice) for choice in choices]
    allowed = words[0] if len(words) == 1 else "one of " + ", ".join(words)
    return Rule(allowed, lambda v: any(isinstance(v, type(c)) and v == c for c in choices))


def list_of(item: Rule, allowed: str) -> Rule:
    return Rule(allowed, lambda v: isinstance(v, list | tuple) and all(map(item.accepts, v)))


NONE = Rule("None", lambda v: v is None)
BOOLEAN = Rule("True or False", lambda v: isinstance(v, bool))
TEXT = Rule("text", lambda v: isinstance(v, str))
NUMBER = Rule("a number", is_number)
N_JOBS = Rule(
    "a whole number from 1, or -1 for all cores, -2 for all but one",
    lambda v: is_whole(v) and v != 0,
)
SHARE = number("from 0 and below 1", lambda share: 0 <= share < 1)
