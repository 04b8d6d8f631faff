"""Turning a program's values, and those in stock Sacred's JSON, into plain data.

Reading that JSON never runs the code that it names.
"""

from typing import Any

from experiments.probe.plain import plain, to_json

__all__ = ["is_opaque", "plain", "to_json", "unpickled"]


def unpickled(value: Any) -> Any:
    """The value with jsonpickle's tuples, sets, NumPy values and number keys as plain data.

    Any other object keeps its tags; see `is_opaque`.
    """
    if isinstance(value, list):
        return [unpickled(item) for item in value]
    if not isinstance(value, dict):
        return value
    for tag in ("py/tuple", "py/set"):
        if tag in value:
            return unpickled(value[tag])

    is_numpy = str(value.get("py/object")).startswith("numpy.")
    is_encoded = isinstance(value.get("values"), str)  # a large array's bytes, as base64
    if is_numpy and not is_encoded:
        return _numpy_content(value)
    return {key.removeprefix("json://"): unpickled(item) for key, item in value.items()}


def _numpy_content(pickled: dict[str, Any]) -> Any:
    """A scalar's value or an array's values; failing both, an opaque object."""
    for key in ("value", "values"):
        if key in pickled:
            return unpickled(pickled[key])
    return {"py/object": "?"}


def is_opaque(value: Any) -> bool:
    """Whether this is a pickled object that `unpickled` could not read, or a list with one."""
    if isinstance(value, dict):
        return any(key.startswith("py/") for key in value)
    if isinstance(value, list):
        return any(is_opaque(item) for item in value)
    return False
