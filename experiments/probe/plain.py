"""Any value as plain data and strict JSON."""

from __future__ import annotations

import dataclasses
import json
import math
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

# As in `<Model object at 0x7f3a>`. The address differs in every process.
_MEMORY_ADDRESS = re.compile(" at 0x[0-9a-f]+")

# Whole strings are matched too, so that "Infinity" or "NaN" inside a string is left alone.
_STRING_OR_NON_FINITE = re.compile(r'"(?:[^"\\]|\\.)*"|Infinity|NaN')
_STRICT_SPELLINGS = {"Infinity": "1e999", "NaN": "null"}


def plain(value: Any, keeps_infinity: bool = False) -> Any:
    """The value in JSON's types.

    NumPy values become numbers or lists, tuples become lists, and keys become text. NaN becomes
    None, and so does infinity unless `keeps_infinity`.
    """
    if isinstance(value, float):
        is_kept = math.isfinite(value) or (keeps_infinity and math.isinf(value))
        return float(value) if is_kept else None
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, (list, tuple, range)):
        return [plain(item, keeps_infinity) for item in value]
    if isinstance(value, Mapping):
        # Copy the items first: the experiment may add more while a heartbeat is saving them.
        items = list(value.items())
        return {str(key): plain(item, keeps_infinity) for key, item in items}
    if isinstance(value, datetime):
        return value.isoformat()
    return plain(_simpler(value), keeps_infinity)


def _simpler(value: Any) -> Any:
    """The object converted to built-in types if possible, and otherwise to text."""
    # pandas' types are known by their names, so that pandas need not be imported.
    type_names = {base.__name__ for base in type(value).__mro__}
    is_instance = not isinstance(value, type)
    if "DataFrame" in type_names and hasattr(value, "iloc"):
        return value.to_dict(orient="split")
    if "Series" in type_names and hasattr(value, "iloc") and value.index.is_unique:
        return value.to_dict()
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    if is_instance and dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if is_instance and hasattr(value, "tolist"):
        return value.tolist()
    if "NAType" in type_names:  # pandas' missing value
        return None
    return _MEMORY_ADDRESS.sub("", str(value))


def to_json(content: Any, indent: int | None = None) -> str:
    """Strict JSON. NaN is written null, and infinity 1e999, which reads back as infinity."""
    text = json.dumps(content, indent=indent)
    if "Infinity" not in text and "NaN" not in text:
        return text
    return _STRING_OR_NON_FINITE.sub(_strict_spelling, text)


def _strict_spelling(match: re.Match[str]) -> str:
    token = match.group()
    return _STRICT_SPELLINGS.get(token, token)
