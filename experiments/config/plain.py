"""Any value as plain data and strict JSON; and stock Sacred's JSON as plain data, without running what it names."""

import dataclasses
import json
import math
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any


def plain(value: Any, keeps_infinity: bool = False) -> Any:
    """NumPy values and tuples become numbers and lists, keys text, and NaN None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) or (keeps_infinity and value == value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple | range):
        return [plain(item, keeps_infinity) for item in value]
    if isinstance(value, Mapping):
        # list() takes the items at once: the experiment may add more while a heartbeat saves them.
        return {str(key): plain(item, keeps_infinity) for key, item in list(value.items())}
    if isinstance(value, datetime):
        return value.isoformat()
    return plain(_simpler(value), keeps_infinity)


def _simpler(value: Any) -> Any:
    kinds = {kind.__name__ for kind in type(value).__mro__}  # by name, to spare pandas' import
    if "DataFrame" in kinds and hasattr(value, "iloc"):
        return value.to_dict("split")
    if "Series" in kinds and hasattr(value, "iloc") and value.index.is_unique:
        return value.to_dict()
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if not isinstance(value, type) and dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if not isinstance(value, type) and hasattr(value, "tolist"):
        return value.tolist()
    return (
        None if "NAType" in kinds else re.sub(" at 0x[0-9a-f]+", "", str(value))
    )  # it differs in every process


def to_json(content: Any, indent: int | None = None) -> str:
    """Infinity is written 1e999, which is valid JSON that reads back as it."""
    text = json.dumps(content, indent=indent)
    if "Infinity" not in text and "NaN" not in text:
        return text
    return re.sub(
        r'"(?:[^"\\]|\\.)*"|Infinity|NaN',
        lambda m: {"Infinity": "1e999", "NaN": "null"}.get(m[0], m[0]),
        text,
    )


def unpickled(value: Any) -> Any:
    """jsonpickle's tuples, sets, NumPy values and number keys. Any other object keeps its tags; see `is_opaque`."""
    if isinstance(value, list):
        return [unpickled(item) for item in value]
    if not isinstance(value, dict):
        return value
    for tag in ("py/tuple", "py/set"):
        if tag in value:
            return unpickled(value[tag])
    if str(value.get("py/object")).startswith("numpy.") and not isinstance(
        value.get("values"), str
    ):
        return unpickled(value.get("value", value.get("values", {"py/object": "?"})))
    return {key.removeprefix("json://"): unpickled(item) for key, item in value.items()}


def is_opaque(value: Any) -> bool:
    if isinstance(value, dict):
        return any(key.startswith("py/") for key in value)
    return isinstance(value, list) and any(map(is_opaque, value))
