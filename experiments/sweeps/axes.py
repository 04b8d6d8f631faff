"""The values that a sweep tries for one key: a list, or a range."""

import json
import re
from typing import Any, NamedTuple

from experiments.config.values import parse_scalar, parse_value, split_outside_brackets
from mlcore.errors import InputError
from mlcore.rules import Rule, is_number, is_whole

_RANGE = re.compile(r"(?P<log>log:)?(?P<low>.+?)\.\.(?P<high>.+)")  # 1..50, or log:0.001..0.1


class Range(NamedTuple):
    low: float
    high: float
    log: bool

    @property
    def has_whole_ends(self) -> bool:
        return is_whole(self.low) and is_whole(self.high)


Axis = list[Any] | Range


def axis_from_text(key: str, text: str, rule: Rule | None) -> Axis:
    """The axis that follows `KEY=` on the command line."""
    as_range = _parse_range(key, text)
    if as_range:
        return as_range
    items = split_outside_brackets(text, ",")
    if not any(items):  # the text is only commas, as in `decimal=,`, and so is itself the value
        items = [text]
    return _distinct(key, [parse_value(item, rule) for item in items])


def axis_from_value(key: str, value: Any) -> Axis:
    """The axis that a sweep file gives a key."""
    if isinstance(value, list):
        return _distinct(key, value)
    if isinstance(value, str):
        as_range = _parse_range(key, value)
        if as_range:
            return as_range
    return [value]


def ends_or_values(axis: Axis) -> list[Any]:
    """A range's two ends, or all of a list."""
    return [axis.low, axis.high] if isinstance(axis, Range) else axis


def is_a_list_or_range(value: Any) -> bool:
    if isinstance(value, list):
        return True
    if not isinstance(value, str):
        return False
    match = _RANGE.fullmatch(value)
    return match is not None and is_number(parse_scalar(match["low"]))


def _parse_range(key: str, text: str) -> Range | None:
    match = _RANGE.fullmatch(text)
    if match is None:
        return None
    low = parse_scalar(match["low"])
    high = parse_scalar(match["high"])
    if not is_number(low) or not is_number(high):
        return None
    is_log = bool(match["log"])
    if low >= high or (is_log and low <= 0):
        raise InputError(
            f"the range of {key} must rise, and a log range must start above 0; got {text}"
        )
    return Range(low, high, is_log)


def _distinct(key: str, values: list[Any]) -> list[Any]:
    """The values without repeats. They are compared as JSON, since some cannot be hashed."""
    if not values:
        raise InputError(f"{key} lists no values; to give it an empty list, write [[]]")
    by_json = {json.dumps(value): value for value in values}
    return list(by_json.values())
