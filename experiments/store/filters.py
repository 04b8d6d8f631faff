"""Choosing and ordering runs by their fields, scores, tags and config."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from experiments.config.names import experiment_names, refuse_unknown
from experiments.config.values import parse_value, split_outside_brackets
from experiments.store.records import Record
from experiments.views.text import cell
from mlcore.errors import InputError
from mlcore.rules import is_number

FIELDS = ("id", "experiment", "status", "started", "seconds", "result")

_FILTER = re.compile(r"\s*([^<>=!]+?)\s*(<=|>=|!=|==?|<|>)(?![<>=])\s*(.*)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ABSENT = object()


def value_of(record: Record, key: str) -> Any:
    """A config key wins over a score of the same name."""
    if key in ("id", "status", "seconds", "result", "tags", "comment"):
        return getattr(record, key)
    if key in ("experiment", "started"):
        return (
            record.name
            if key == "experiment"
            else record.started and record.started.astimezone().isoformat(" ")
        )
    return record.settings.get(key, record.config.get(key, record.scores.get(key, _ABSENT)))


def is_condition(word: str) -> bool:
    return bool(re.search("[<>=]", word))


def filtered(records: list[Record], words: Sequence[str]) -> list[Record]:
    """Those that meet every condition, and are of any experiment that is named."""
    names = [word for word in words if not is_condition(word)]
    if records:
        refuse_unknown(
            "experiment", names, dict.fromkeys([*(r.name for r in records), *experiment_names()])
        )
    conditions = [_condition(records, word) for word in words if word not in names]
    return [
        r
        for r in records
        if (not names or r.name in names) and all(holds(r) for holds in conditions)
    ]


def split_direction(text: str) -> tuple[str, str | None]:
    """KEY, KEY:asc or KEY:desc."""
    key, _, direction = text.rpartition(":")
    return (key, direction) if direction in ("asc", "desc") else (text, None)


def ordered(records: list[Record], key: str, direction: str | None = None) -> list[Record]:
    """`direction` is asc or desc; else scores go best first, and the rest rising. Runs with no value go last."""
    _refuse_unknown_key("sort key", key, records)

    def position(record: Record) -> tuple[bool, Any]:
        value = value_of(record, key)
        is_score = key == "result" or (key in record.scores and key not in record.settings)
        if not isinstance(value, int | float):
            return True, cell(value)
        name = record.result_name if key == "result" else key
        return False, -value if is_score and not direction and not record.lower_is_better(
            name
        ) else value

    lacking = [record for record in records if value_of(record, key) in (None, _ABSENT)]
    valued = [record for record in records if value_of(record, key) not in (None, _ABSENT)]
    return sorted(valued, key=position, reverse=direction == "desc") + lacking


def _refuse_unknown_key(kind: str, key: str, records: list[Record]) -> None:
    if records and all(value_of(record, key) is _ABSENT for record in records):
        known = (name for record in records for name in (*record.scores, *record.settings))
        refuse_unknown(kind, [key], dict.fromkeys([*FIELDS, "tags", "comment", *known]))


def _condition(records: list[Record], word: str) -> Callable[[Record], bool]:
    if not (match := _FILTER.fullmatch(word)):
        raise InputError(
            f"cannot make sense of the filter {word!r}; write KEY=VALUE, KEY=A,B or 'KEY>NUMBER'"
        )
    key, sign, text = match.groups()
    _refuse_unknown_key("key", key, records)
    if sign in _ORDERS:
        limit, kind = (text, str) if key == "started" else (parse_value(text), int | float)
        if not (re.match(r"\d{4}-\d\d", text) if key == "started" else is_number(limit)):
            raise InputError(
                f"{sign} needs a number, or for `started` a date such as 2026-01-31; got {word!r}"
            )
        return lambda record: (
            isinstance(value := value_of(record, key), kind) and _ORDERS[sign](value, limit)
        )
    texts = [text, *split_outside_brackets(text, ",")]
    wanted = [
        *texts,
        *map(parse_value, texts),
        *(each.upper() for each in texts if key == "status"),
    ]

    def is_equal(record: Record) -> bool:
        value = value_of(record, key)
        return any(tag in wanted for tag in value) if key == "tags" else value in wanted

    return (lambda record: not is_equal(record)) if sign == "!=" else is_equal
