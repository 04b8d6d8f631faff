"""Testing and ordering runs by their fields, scores, tags and config.

A filter is one word: an experiment's name, or a condition such as `seed=1,2` or `result>0.9`.
"""

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from experiments.config.names import experiment_names, refuse_unknown, unknown
from experiments.config.values import parse_value, split_outside_brackets
from experiments.store.curves import Summary
from experiments.store.ids import natural_key
from experiments.store.records import Record
from experiments.store.score import DESCENDING, Score
from mlcore.errors import InputError
from mlcore.rules import is_number

FIELDS = ("id", "experiment", "status", "started", "seconds", "result")
NOTES = ("tags", "comment")

_CONDITION = re.compile(
    r"""
    \s* (?P<key> [^<>=!]+? )
    \s* (?P<sign> <= | >= | != | ==? | < | > ) (?![<>=])  # so that `=>` is refused
    \s* (?P<text> .* )
    """,
    re.VERBOSE | re.DOTALL,
)
_YEAR_AND_MONTH = re.compile(r"\d{4}-\d\d")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ABSENT = object()  # stands for a key that a run lacks; None will not do, as it is a valid value

ValueTest = Callable[[Any], bool]


class _SortKey(NamedTuple):
    is_text: bool  # text goes after the numbers
    value: float | str


def is_condition(word: str) -> bool:
    return any(sign in word for sign in "<>=")


def key_of(word: str) -> str | None:
    """The key that a condition tests; None for any other word."""
    match = _CONDITION.fullmatch(word)
    return match["key"] if match else None


def filtered(records: list[Record], words: Sequence[str]) -> list[Record]:
    """The runs that meet every condition. If `words` name experiments, only their runs are kept.

    A run that lacks a key meets no condition on it, not even `KEY!=VALUE`.
    """
    names = [word for word in words if not is_condition(word)]
    conditions = [word for word in words if is_condition(word)]
    kept = _of_experiments(records, names)
    for condition in conditions:
        key, accepts = _parse_condition(condition)
        _refuse_unknown_key("key", key, records)
        kept = [record for record in kept if _meets(record, key, accepts)]
    return kept


def ordered(records: list[Record], by: Score) -> list[Record]:
    """The runs, sorted by a score or any other key. Runs with no value for it come last.

    If `by` has no direction, a score is sorted best first, and any other key in ascending order.
    """
    _refuse_unknown_key("sort key", by.name, records)
    valued = []
    lacking = []
    for record in records:
        if _value_of(record, by.name) in (None, _ABSENT):
            lacking.append(record)
        else:
            valued.append(record)
    is_descending = by.direction == DESCENDING
    valued.sort(key=lambda record: _sort_key(record, by), reverse=is_descending)
    return valued + lacking


def refuse_unknown_score(score: Score, records: Sequence[Record]) -> None:
    if records and not any(record.has_score(score) for record in records):
        names = [name for record in records for name in record.score_names]
        distinct_names = list(dict.fromkeys(names))
        raise unknown_score(score, distinct_names)


def unknown_score(score: Score, names: list[str]) -> InputError:
    """The error that says why a score cannot be had from runs whose scores have these `names`."""
    summary = Summary.parse(score.name, names)
    if summary is None:
        return _bad_ending_error(score.name, names) or unknown("score", score.name, names)
    if summary.chosen_on is None:
        return InputError(f"{score.name} needs a curve, but {summary.curve} is a single number")
    return InputError(
        f"{score.name} needs {summary.curve} and {summary.chosen_on} to be logged at the same steps"
    )


def _bad_ending_error(name: str, names: list[str]) -> InputError | None:
    """The error for a name whose ending is wrong (`loss:mean`) or missing (`acc@loss`).

    Returns None if the fault is not in the ending, but in a curve that is not among `names`.
    """
    stem = name.rsplit(":", maxsplit=1)[0]
    curves = stem.split("@")
    if not all(curve in names for curve in curves):
        return None
    endings = ":min or :max" if "@" in stem else ":min, :max or :lastN, as in :last10"
    return InputError(f"unknown score {name!r}; after {stem}, write {endings}")


def _sort_key(record: Record, by: Score) -> _SortKey:
    value = _value_of(record, by.name)
    if not isinstance(value, int | float):
        text = natural_key(value) if by.name == "id" else str(value)
        return _SortKey(is_text=True, value=text)
    score = _score_meant(record, by.name)
    if score is not None and by.direction is None:
        # `loss` negates a score for which higher is better, so that the best run sorts first.
        value = record.directed(score).loss(value)
    return _SortKey(is_text=False, value=value)


def _score_meant(record: Record, key: str) -> Score | None:
    """The score that the key names, or None. Of the fields, only `result` is a score."""
    if key == "result":
        return Score(record.result_name)
    if key in FIELDS or key in record.settings:  # these hide a score of the same name
        return None
    score = Score(key)
    return score if record.has_score(score) else None


def _value_of(record: Record, key: str) -> Any:
    if key == "experiment":
        return record.name
    if key == "started":
        return record.started.astimezone().isoformat(" ") if record.started else None
    if key in FIELDS or key in NOTES:
        return getattr(record, key)
    if key in record.settings:
        return record.settings[key]
    if key in record.config:  # a whole nested mapping
        return record.config[key]
    if record.has_score(Score(key)):
        return record.score(Score(key))
    return _ABSENT


def _meets(record: Record, key: str, accepts: ValueTest) -> bool:
    value = _value_of(record, key)
    return value is not _ABSENT and accepts(value)


def _of_experiments(records: list[Record], names: list[str]) -> list[Record]:
    if not names or not records:
        return records
    recorded = [record.name for record in records]
    known = dict.fromkeys(recorded + experiment_names())
    refuse_unknown("experiment or run", names, known)
    return [record for record in records if record.name in names]


def _refuse_unknown_key(kind: str, key: str, records: list[Record]) -> None:
    is_known = any(_value_of(record, key) is not _ABSENT for record in records)
    if is_known or not records:
        return
    names = [*FIELDS, *NOTES]
    for record in records:
        names += [*record.score_names, *record.settings]
    known = dict.fromkeys(names)
    raise unknown(kind, key, known)


def _parse_condition(word: str) -> tuple[str, ValueTest]:
    """The key of a condition, and the test that its value must pass."""
    match = _CONDITION.fullmatch(word)
    if match is None:
        forms = "KEY=VALUE, KEY=A,B or 'KEY>NUMBER'"
        raise InputError(f"cannot make sense of the filter {word!r}; write {forms}")
    key, sign, text = match.groups()
    if sign in _COMPARISONS:
        return key, _order_test(key, sign, text)
    is_listed = _equality_test(key, text)
    if sign == "!=":
        return key, lambda value: not is_listed(value)
    return key, is_listed


def _order_test(key: str, sign: str, text: str) -> ValueTest:
    """The test for a condition with <, <=, > or >=. Dates are compared as ISO text."""
    compare = _COMPARISONS[sign]
    if key == "started" and _YEAR_AND_MONTH.match(text):
        return lambda value: value is not None and compare(value, text)
    limit = parse_value(text)
    if key != "started" and is_number(limit):
        return lambda value: isinstance(value, int | float) and compare(value, limit)
    needed = "a number, or for `started` a date such as 2026-01-31"
    raise InputError(f"{sign} needs {needed}; got {key + sign + text!r}")


def _equality_test(key: str, text: str) -> ValueTest:
    """The test for `key=A,B`: a value passes if it is A or B. `key=5` matches both 5 and "5"."""
    # The whole text "A,B" passes too, since a value may hold a comma.
    texts = [text, *split_outside_brackets(text, ",")]
    wanted = texts + [parse_value(each) for each in texts]
    if key == "status":
        wanted += [each.upper() for each in texts]
    if key == "tags":
        return lambda tags: any(tag in wanted for tag in tags)
    return lambda value: value in wanted
