"""Whether a column's name suggests an id, a time or the like.

A name is only a hint. The column's values must confirm it before there is a warning.
"""

import re

from experiments.tables.features import ID_NAME

# A name for the person or thing that several rows may belong to.
_SUBJECT_NAME = re.compile(
    r"""
    (.*[\W_])?  # any leading words
    (subj|subject|patient|participant|person|individual|user|customer|client|speaker|student
      |pupil|worker|employee|rater|household|family|animal|session|school|hospital|clinic|site
      |batch|device)s?
    [\W_]?(id|no|code|name|key)?  # as in "patient", "Patient No" or "main_user_id"
    |
    .*\#  # as in "subject#"
    |
    [a-z]{1,4}id  # as in "pid" or "famid"
    """,
    re.IGNORECASE | re.VERBOSE,
)
_WORDS_THAT_END_IN_ID = {"acid", "aid", "avoid", "fluid", "grid", "humid", "hybrid", "lipid"}
_WORDS_THAT_END_IN_ID |= {"liquid", "mid", "paid", "rapid", "solid", "unpaid", "valid"}

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")  # "SaleYear" has Sale and Year
_TIME_WORDS = {"date", "datetime", "day", "epoch", "month", "period", "qtr", "quarter", "season"}
_TIME_WORDS |= {"t", "time", "timestamp", "trend", "week", "year", "yr"}
_STEP_WORDS = {"age", "cycle", "days", "frame", "hour", "hours", "minute", "months", "occasion"}
_STEP_WORDS |= {"round", "step", "timepoint", "trial", "visit", "wave", "weekday", "weeks", "years"}
_ORIGIN_WORDS = {"birth", "birthdate", "born", "built", "blt", "dob", "founded", "model", "remod"}


def names_an_id(name: str) -> bool:
    if name.lower() in _WORDS_THAT_END_IN_ID:
        return False
    return bool(ID_NAME.fullmatch(name) or _SUBJECT_NAME.fullmatch(name))


def has_the_word_id(name: str) -> bool:
    """Whether the name has the word "id", a surer sign of an id than a name like `customers`."""
    return "id" in _words(name)


def names_a_time(name: str) -> bool:
    return _has_any_word(name, _TIME_WORDS)


def names_a_step(name: str) -> bool:
    """Whether the name could say when one subject was measured, as `year` or `visit` does."""
    return names_a_time(name) or _has_any_word(name, _STEP_WORDS)


def names_an_origin(name: str) -> bool:
    """Whether the name says when a person was born or a thing was made, as `YearBuilt` does."""
    return _has_any_word(name, _ORIGIN_WORDS)


def _has_any_word(name: str, words: set[str]) -> bool:
    return any(word in words for word in _words(name))


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
