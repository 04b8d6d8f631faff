"""Settings, written so that a user can type them into a shell as they are printed."""

import json
import math
import re
import shlex
from collections.abc import Mapping
from typing import Any

from experiments.config.secrets import masked_command
from experiments.config.values import parse_value

_LIST_SYNTAX = set(",'\"[](){}")
_LIKE_A_RANGE = re.compile(r"[\d.]\.\.[-+.\d]")  # as in 1..5


def setting(key: str, value: Any) -> str:
    """The text `key=value`, quoted for a shell. The value is a text, a number or a list of them."""
    if isinstance(value, list):
        items = ",".join(_item(each) for each in value)
        return shlex.quote(f"{key}=[{items}]")  # zsh would take bare brackets for a file pattern
    if not isinstance(value, str):
        return f"{key}={value}"
    is_read_as_text = parse_value(value) == value
    text = value if is_read_as_text else _in_double_quotes(value)
    return f"{key}={_in_single_quotes(text)}"


def settings_of(values: Mapping[str, Any]) -> list[str]:
    """Each `key=value`, quoted for a shell, with any password masked.

    A text such as `a,b` or `1..5` gets inner quotes too, or a sweep would read it as many values.
    """
    words = [f"{key}={_item(value)}" for key, value in values.items()]
    return [shlex.quote(word) for word in masked_command(words)]


def _item(value: Any, is_in_mapping: bool = False) -> str:
    """The value as text that `parse_value` reads back, even inside a list or a mapping.

    A text gets quotes unless it is sure to be read back as the same text.
    """
    if isinstance(value, list):
        items = [_item(each) for each in value]
        return "[" + ",".join(items) + "]"
    if isinstance(value, dict):
        entries = [_entry(str(key), each) for key, each in value.items()]
        return "{" + ",".join(entries) + "}"
    if value in (math.inf, -math.inf):
        return str(value).replace("inf", "1e999")  # `inf` would be read as text
    if not isinstance(value, str):
        return str(value)
    has_list_syntax = any(character in _LIST_SYNTAX for character in value)
    has_mapping_syntax = is_in_mapping and ":" in value
    if value == "" or has_list_syntax or has_mapping_syntax or _LIKE_A_RANGE.search(value):
        return _in_double_quotes(value)
    is_read_as_text = parse_value(value) == value
    return value if is_read_as_text else _in_double_quotes(value)


def _entry(key: str, value: Any) -> str:
    return f"{_item(key, is_in_mapping=True)}:{_item(value, is_in_mapping=True)}"


def _in_double_quotes(text: str) -> str:
    """The text as a Python literal."""
    literal = json.dumps(text, ensure_ascii=False)
    # Inside a list or a mapping, `parse_value` takes even an escaped quote for the closing quote.
    # So a quote within the text is written as its hex code.
    inside = literal[1:-1].replace('\\"', "\\x22")
    return f'"{inside}"'


def _in_single_quotes(text: str) -> str:
    """The text quoted for a shell, even where `shlex.quote` would leave it bare."""
    quoted = shlex.quote(text)
    return quoted if quoted != text else f"'{text}'"
