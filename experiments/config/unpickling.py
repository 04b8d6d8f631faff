"""Reading what stock Sacred stores through jsonpickle, as data. No code that it names is run.

A value comes out as `plain` would give the original, so that records of both kinds can be compared.
"""

import json
import re
from typing import Any

_KEY_PREFIX = "json://"  # of a key that is not text
_NUMPY_REPR = re.compile(r"\bnp\.\w+\(([^()]*)\)")  # np.int64(3), as NumPy 2 prints a 3
_HARMLESS_CLASS = re.compile(r"numpy\.(ndarray|bool_?|str_|u?int\d+|float\d+)")
_MAPPING_CLASSES = ("collections.OrderedDict", "collections.Counter", "collections.defaultdict")


def unpickled(value: Any) -> Any:
    """The value with its containers, arrays, frames and keys as plain data.

    Any other object keeps its tags; see `is_opaque`.
    """
    if isinstance(value, list):
        return [unpickled(item) for item in value]
    if not isinstance(value, dict):
        return value
    if not is_pickled(value):
        return {_key_as_text(key): unpickled(item) for key, item in value.items()}
    try:
        return _decoded(value)
    except Exception:  # a record may come from anyone, and may hold anything under these tags
        return value


def is_pickled(value: Any) -> bool:
    return isinstance(value, dict) and any(key.startswith("py/") for key in value)


def is_opaque(value: Any) -> bool:
    """Whether this is a pickled object that `unpickled` could not read, or a list with one."""
    if isinstance(value, list):
        return any(is_opaque(item) for item in value)
    return is_pickled(value)


def attributes_of(pickled: dict[str, Any]) -> dict[str, Any] | None:
    """The attributes of an instance of a plain class, such as a dataclass; else None."""
    # Without "py/state", the attributes stand beside the tag.
    state = pickled.get("py/state", pickled)
    if "py/object" not in pickled or not isinstance(state, dict):
        return None
    attributes = {name: item for name, item in state.items() if name != "py/object"}
    has_other_tags = is_pickled(attributes)
    return None if has_other_tags else unpickled(attributes)


def may_run_code(value: Any) -> bool:
    """Whether jsonpickle itself, in reading this, might call anything but a plain constructor."""
    if isinstance(value, list):
        return any(may_run_code(item) for item in value)
    if not isinstance(value, dict):
        return False
    for key, item in value.items():
        if key.startswith(_KEY_PREFIX) and may_run_code(_decoded_key(key)):
            return True
        if key.startswith("py/") and not _is_harmless_tag(key, item):
            return True
    return may_run_code(list(value.values()))


def _is_harmless_tag(tag: str, item: Any) -> bool:
    if tag == "py/object":
        return bool(_HARMLESS_CLASS.fullmatch(str(item)))
    return tag in ("py/tuple", "py/set")


def _decoded(pickled: dict[str, Any]) -> Any:
    match pickled:
        case {"py/tuple": items} | {"py/seq": items}:  # the second is a named tuple
            return unpickled(items)
        case {"py/set": items}:
            return _as_a_set(items)
        case {"py/reduce": [{"py/type": class_name}, {"py/tuple": arguments}, *state]}:
            return _reduced(class_name, arguments, state)
        case {"py/object": class_name} if class_name in _MAPPING_CLASSES:
            bookkeeping = ("py/object", "default_factory", "__dict__")
            return unpickled({key: pickled[key] for key in pickled if key not in bookkeeping})
        case {"py/object": class_name, "value": value} if class_name.startswith("numpy."):
            return unpickled(value)
        case {"py/object": class_name} if class_name.startswith(("numpy.", "pandas.")):
            from experiments.config.pickled_arrays import decoded_array  # imports NumPy

            return decoded_array(pickled, unpickled)
    return pickled


def _reduced(class_name: str, arguments: list[Any], state: list[Any]) -> Any:
    """The container that pickle's `__reduce__` describes."""
    match class_name, arguments, state:
        case "builtins.frozenset", [items], []:
            return _as_a_set(items)
        case "collections.Counter", [counts], []:
            return unpickled(counts)
        case _, _, [_attributes, _items, {"py/tuple": pairs}] if class_name in _MAPPING_CLASSES:
            entries = [pair["py/tuple"] for pair in pairs]
            return {str(_hashable(key)): unpickled(item) for key, item in entries}
        case "collections.OrderedDict", [], []:
            return {}
    raise ValueError(f"{class_name} is not a container that we know")


def _as_a_set(items: list[Any]) -> list[Any]:
    return sorted(unpickled(items), key=repr)


def _key_as_text(key: str) -> str:
    if key.startswith(_KEY_PREFIX):
        return str(_hashable(_decoded_key(key)))
    is_a_tuple = key.startswith("(")
    return _NUMPY_REPR.sub(r"\1", key) if is_a_tuple else key


def _decoded_key(key: str) -> Any:
    text = key.removeprefix(_KEY_PREFIX)
    try:
        return json.loads(text)
    except ValueError:
        return text


def _hashable(key: Any) -> Any:
    """A pickled key as the program had it: what reads as a list was a tuple."""
    value = unpickled(key)
    if isinstance(value, list):
        return tuple(_hashable(item) for item in value)
    return value
