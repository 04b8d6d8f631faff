"""The value that a piece of text stands for. Nothing here can run code."""

import ast
import re
import warnings
from collections.abc import Mapping
from typing import Any

from mlcore.errors import InputError
from mlcore.rules import Rule

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_WHOLE = re.compile(r"[+-]?(0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"[+-]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=e))(e[+-]?[0-9]+)?", re.IGNORECASE)
_FRACTION = re.compile(r"([0-9]{1,99})/([1-9][0-9]{0,99})")
_PERIOD = re.compile(
    r"(19|20)\d\d/\d{1,4}|(0?[1-9]|1[0-2])/(?!2000|2048)(19|20)\d\d"
)  # such as 2023/12 or 12/2023
MOST_LEVELS = 30


def parse_scalar(text: str) -> Any:
    """A number (`1e-3`, `1/3`), True, False or None in any letter case; anything else is text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _WHOLE.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return float(text)
    return text if _PERIOD.fullmatch(text) else _as_fraction(text)


def _as_fraction(text: str) -> float | str:
    return int(fraction[1]) / int(fraction[2]) if (fraction := _FRACTION.fullmatch(text)) else text


def check_level(level: int) -> None:
    if level > MOST_LEVELS:
        raise InputError(f"a value is nested more than {MOST_LEVELS} levels deep")


def parse_value(text: str, rule: Rule | None = None) -> Any:
    """Python's notation, with quotes optional, since a shell turns `drop=['B']` into `drop=[B]`.

    Where `rule` refuses the value but takes the text as typed (`seed=1.5`), it stays text.
    """
    value = _parse(text.strip())
    return next(filter(rule.accepts, [value, text, _as_fraction(text)]), value) if rule else value


def _parse(text: str, level: int = 0) -> Any:
    check_level(level)
    ends, inside = text[:1] + text[1:][-1:], text[1:-1]
    if ends in ("[]", "()"):
        return [_parse(item, level + 1) for item in split_outside_brackets(inside, ",") if item]
    if ends == "{}":
        pairs = [
            split_outside_brackets(item, ":")
            for item in split_outside_brackets(inside, ",")
            if item
        ]
        if all(len(pair) == 2 for pair in pairs):
            return {str(_parse(key, level + 1)): _parse(value, level + 1) for key, value in pairs}
    if ends in ("''", '""'):
        try:
            with warnings.catch_warnings(action="ignore"):
                quoted = ast.literal_eval(text)
        except (SyntaxError, ValueError):
            return inside
        return quoted if isinstance(quoted, str) else text
    return parse_scalar(text)


def split_outside_brackets(text: str, separator: str) -> list[str]:
    parts, depth = [""], 0
    for token in re.findall(r"""(?<!\w)(?:'[^']*'|"[^"]*")|.""", text, re.DOTALL):
        depth += (token in ("[", "{", "(")) - (token in ("]", "}", ")"))
        if token == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def split_assignments(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """Command-line words as ({key: text}, the other words)."""
    assignments, others = {}, []
    for word in words:
        key, equals, text = word.partition("=")
        if not equals:
            others.append(word)
        elif not key.strip():
            raise InputError(f"{word!r} has no key; write KEY=VALUE with no spaces around the =")
        else:
            check_level(key.count("."))
            assignments[key.strip()] = text
    return assignments, others


def flattened(
    config: Mapping[str, Any], keep_branches: bool = False, prefix: str = ""
) -> dict[str, Any]:
    """Nested keys as dotted ones: {"opt": {"lr": 1}} gives `opt.lr`, and with `keep_branches` also `opt`."""
    flat = {}
    for key, value in config.items():
        is_branch = (
            isinstance(value, dict)
            and value
            and not any(str(name).startswith("py/") for name in value)
        )
        if keep_branches or not is_branch:
            flat[f"{prefix}{key}"] = value
        if is_branch:
            flat |= flattened(value, keep_branches, f"{prefix}{key}.")
    return flat


def parse_assignments(texts: Mapping[str, str], rules: Mapping[str, Rule]) -> dict[str, Any]:
    return {key: parse_value(text, rules.get(key)) for key, text in texts.items()}
