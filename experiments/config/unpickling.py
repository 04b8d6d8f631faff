"""Reading the values that stock Sacred stores with jsonpickle, without running any code in them.

jsonpickle marks an object by "tags": keys that start with `py/`, as in {"py/tuple": [1, 2]}. Each
value is read into the form that our own records give it (see `plain`), so that the two kinds of
record can be compared.
"""

import json
import re
from typing import Any

_KEY_PREFIX = "json://"  # jsonpickle writes a key that is not text, such as 3, as `json://3`
_NUMPY_REPR = re.compile(r"\bnp\.\w+\((?P<scalar>[^()]*)\)")  # np.int64(3), as NumPy 2 prints a 3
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
    # The attributes are under "py/state", or else in the same dict as the "py/object" tag.
    state = pickled.get("py/state", pickled)
    if "py/object" not in pickled or not isinstance(state, dict):
        return None
    attributes = {name: item for name, item in state.items() if name != "py/object"}
    has_other_tags = is_pickled(attributes)
    return None if has_other_tags else unpickled(attributes)


def may_run_code(value: Any) -> bool:
    """Whether loading the value with jsonpickle might run code other than a safe constructor."""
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
        case {"py/tuple": items} | {"py/seq": items}:  # py/seq holds a named tuple
            return unpickled(items)
        case {"py/set": items}:
            return _set_as_list(items)
        case {"py/reduce": [{"py/type": class_name}, {"py/tuple": arguments}, *state]}:
            return _reduced(class_name, arguments, state)
        case {"py/object": class_name} if class_name in _MAPPING_CLASSES:
            bookkeeping = ("py/object", "default_factory", "__dict__")
            entries = {key: item for key, item in pickled.items() if key not in bookkeeping}
            return unpickled(entries)
        case {"py/object": class_name, "value": value} if class_name.startswith("numpy."):
            return unpickled(value)
        case {"py/object": class_name} if class_name.startswith(("numpy.", "pandas.")):
            from experiments.config.pickled_arrays import decoded_array  # imports NumPy

            return decoded_array(pickled, unpickled)
    return pickled


def _reduced(class_name: str, arguments: list[Any], state: list[Any]) -> Any:
    """The container that pickle's `__reduce__` describes, as plain data.

    `__reduce__` returns a class, its arguments, and up to three more parts that make up `state`:
    the attributes, the list items, and the (key, value) pairs.
    """
    match class_name, arguments, state:
        case "builtins.frozenset", [items], []:
            return _set_as_list(items)
        case "collections.Counter", [counts], []:
            return unpickled(counts)
        case _, _, [_attributes, _items, {"py/tuple": pairs}] if class_name in _MAPPING_CLASSES:
            entries = [pair["py/tuple"] for pair in pairs]
            return {str(_hashable(key)): unpickled(item) for key, item in entries}
        case "collections.OrderedDict", [], []:
            return {}
    raise ValueError(f"{class_name} is not a container that we know")


def _set_as_list(items: list[Any]) -> list[Any]:
    return sorted(unpickled(items), key=repr)


def _key_as_text(key: str) -> str:
    """A stored key as our records write it: `json://3` is `3`, and `(np.int64(1),)` is `(1,)`."""
    if key.startswith(_KEY_PREFIX):
        original_key = _hashable(_decoded_key(key))
        return str(original_key)
    is_a_tuple = key.startswith("(")
    return _NUMPY_REPR.sub(r"\g<scalar>", key) if is_a_tuple else key


def _decoded_key(key: str) -> Any:
    text = key.removeprefix(_KEY_PREFIX)
    try:
        return json.loads(text)
    except ValueError:
        return text


def _hashable(key: Any) -> Any:
    """A pickled key as the program had it. A key cannot be a list, so each list becomes a tuple."""
    value = unpickled(key)
    if isinstance(value, list):
        return tuple(_hashable(item) for item in value)
    return value
