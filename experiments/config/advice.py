"""Settings, written so that a user can type them into a shell as they are printed."""

import json
import shlex
from typing import Any

from experiments.config.values import parse_value

_LIST_SYNTAX = set(",'\"[](){}")


def setting(key: str, value: Any) -> str:
    """The text `key=value`, quoted for a shell. The value is a text, a number or a list of them."""
    if isinstance(value, list):
        items = ",".join(_item(each) for each in value)
        return shlex.quote(f"{key}=[{items}]")  # zsh would take bare brackets for a file pattern
    if not isinstance(value, str):
        return f"{key}={value}"
    text = value if parse_value(value) == value else _in_double_quotes(value)
    return f"{key}={_in_single_quotes(text)}"


def _item(value: Any) -> str:
    """A list's item, in quotes unless it is sure to be read back as itself."""
    if not isinstance(value, str):
        return str(value)
    is_plain = _LIST_SYNTAX.isdisjoint(value) and parse_value(value) == value
    return value if is_plain else _in_double_quotes(value)


def _in_double_quotes(text: str) -> str:
    """The text as a Python literal."""
    literal = json.dumps(text, ensure_ascii=False)
    inside = literal[1:-1].replace('\\"', "\\x22")  # `parse_value` ends an item at any quote
    return f'"{inside}"'


def _in_single_quotes(text: str) -> str:
    quoted = shlex.quote(text)
    return quoted if quoted != text else f"'{text}'"
