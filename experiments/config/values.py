"""The value that a piece of text stands for. Nothing here can run code."""

import ast
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from mlcore.errors import InputError
from mlcore.rules import Rule

MOST_LEVELS = 30  # of nesting

ParseFloat = Callable[[str], float]  # as in `json.loads`

_CONSTANT_BY_WORD = {"true": True, "false": False, "none": None, "null": None}

# Such as 0 or -12, but not 007, nor a number of over 100 digits.
_WHOLE = re.compile(r"[+-]?(0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(
    r"""
    [+-]?
    ( [0-9]+\.[0-9]*    # 1. or 1.5
    | \.[0-9]+          # .5
    | [0-9]+(?=e)       # the 1 of 1e-3
    )
    (e[+-]?[0-9]+)?
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Such as 1/3.
_FRACTION = re.compile(r"(?P<numerator>[0-9]{1,99})/(?P<denominator>[1-9][0-9]{0,99})")
# A month or a span of years. It looks like a fraction, but stays text.
_PERIOD = re.compile(
    r"""
      (19|20)\d\d / \d{1,4}                          # 2023/12 or 2023/2024
    | (0?[1-9]|1[0-2]) / (?!2000|2048) (19|20)\d\d   # 12/2023; but 1/2000 and 1/2048 are fractions
    """,
    re.VERBOSE,
)
_QUOTED_TEXT_OR_CHARACTER = re.compile(
    r"""
      (?<!\w) (?: '[^']*' | "[^"]*" )   # the apostrophe in `it's` opens no quote
    | .
    """,
    re.VERBOSE | re.DOTALL,
)


def parse_scalar(text: str, parse_float: ParseFloat = float) -> Any:
    """A number (`1e-3`, `1/3`), True, False or None in any letter case; anything else is text."""
    if text.lower() in _CONSTANT_BY_WORD:
        return _CONSTANT_BY_WORD[text.lower()]
    if _WHOLE.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return parse_float(text)
    if _PERIOD.fullmatch(text):
        return text
    return _fraction_or_text(text)


def _fraction_or_text(text: str) -> float | str:
    fraction = _FRACTION.fullmatch(text)
    if not fraction:
        return text
    return int(fraction["numerator"]) / int(fraction["denominator"])


def check_level(level: int) -> None:
    if level > MOST_LEVELS:
        raise InputError(f"a value is nested more than {MOST_LEVELS} levels deep")


def parse_value(text: str, rule: Rule | None = None) -> Any:
    """The value of a text in Python's notation.

    Quotes are optional, since a shell turns `drop=['B']` into `drop=[B]`.

    If `rule` refuses the parsed value, two other readings are tried: the text as typed ("1.5", not
    1.5), then the text as a fraction. For example, `2000/8` looks like a year and month and so
    stays text, but it becomes 250.0 if the rule wants a number.
    """
    value = _parse(text.strip())
    if rule is None:
        return value
    for candidate in (value, text, _fraction_or_text(text)):
        if rule.accepts(candidate):
            return candidate
    return value


def _parse(text: str, level: int = 0) -> Any:
    check_level(level)
    if len(text) < 2:  # too short for a pair of brackets or quotes
        return parse_scalar(text)

    ends = text[0] + text[-1]
    if ends in ("[]", "()"):
        return [_parse(item, level + 1) for item in _items(text)]
    if ends == "{}":
        return _parse_mapping(text, level)
    if ends in ("''", '""'):
        return _unquoted(text)
    return parse_scalar(text)


def _items(bracketed: str) -> list[str]:
    """The texts between the commas of `[a, b]`, without empty ones."""
    inside = bracketed[1:-1]
    return [item for item in split_outside_brackets(inside, ",") if item]


def _parse_mapping(text: str, level: int) -> dict[str, Any] | str:
    """The dict that `{a: 1}` stands for, or the text itself if an item is not KEY: VALUE."""
    pairs = [split_outside_brackets(item, ":") for item in _items(text)]
    if any(len(pair) != 2 for pair in pairs):
        return text
    mapping = {}
    for key_text, value_text in pairs:
        key = str(_parse(key_text, level + 1))
        mapping[key] = _parse(value_text, level + 1)
    return mapping


def _unquoted(text: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):  # unknown escapes warn, as in 'C:\data'
            literal = ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text[1:-1]
    # `'a','b'` also starts and ends with a quote, but evaluates to a tuple.
    return literal if isinstance(literal, str) else text


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """The text, split at each separator that is outside brackets and quotes. Parts are stripped.

    With a comma as the separator, `a, [b, c]` gives `a` and `[b, c]`.
    """
    parts = [""]
    depth = 0
    for token in _QUOTED_TEXT_OR_CHARACTER.findall(text):
        if token in ("[", "{", "("):
            depth += 1
        elif token in ("]", "}", ")"):
            depth -= 1

        if token == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def split_assignments(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The KEY=VALUE words as a dict of texts, and a list of the other words.

    `["lr=0.1", "small"]` gives `({"lr": "0.1"}, ["small"])`.
    """
    assignments = {}
    others = []
    for word in words:
        key, equals, text = word.partition("=")
        if not equals:
            others.append(word)
        elif not key.strip():
            raise InputError(f"{word!r} has no key; write KEY=VALUE with no spaces around the =")
        else:
            check_level(key.count("."))  # each dot in a key is a level of nesting
            assignments[key.strip()] = text
    return assignments, others


def parse_assignments(texts: Mapping[str, str], rules: Mapping[str, Rule]) -> dict[str, Any]:
    return {key: parse_value(text, rules.get(key)) for key, text in texts.items()}


def flattened(
    config: Mapping[str, Any], keep_branches: bool = False, prefix: str = ""
) -> dict[str, Any]:
    """The config with nested keys as dotted ones.

    {"opt": {"lr": 1}} gives `opt.lr`, and with `keep_branches` also `opt`.
    """
    flat = {}
    for key, value in config.items():
        dotted_key = f"{prefix}{key}"
        if not _is_branch(value):
            flat[dotted_key] = value
            continue
        if keep_branches:
            flat[dotted_key] = value
        flat.update(flattened(value, keep_branches, prefix=f"{dotted_key}."))
    return flat


def _is_branch(value: Any) -> bool:
    """Whether the value holds further keys. An empty dict or a pickled object is a single value."""
    if not isinstance(value, dict) or not value:
        return False
    return not any(str(key).startswith("py/") for key in value)
