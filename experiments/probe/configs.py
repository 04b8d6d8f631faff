"""Finding the config updates that make a program reproduce a stored config.

A stored config is JSON, which loses functions, classes and numeric keys. So a value is updated only
where the program's own value differs from the stored one.
"""

from __future__ import annotations

from typing import Any, Callable, Mapping

from .plain import plain


def leaves(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The config with dotted keys: {"a": {"b": 1}} gives {"a.b": 1}.

    A nested dict is flattened only if all its keys are identifiers.
    """
    found: dict[str, Any] = {}
    for key, value in config.items():
        if _is_branch(value):
            found.update(leaves(value, f"{prefix}{key}."))
        elif key != "__doc__":
            found[f"{prefix}{key}"] = value
    return found


def updates_for(
    wanted: dict[str, Any],
    updates: dict[str, Any],
    build_config: Callable[[dict[str, Any]], Mapping[str, Any]],
) -> dict[str, Any]:
    """`updates`, plus those `wanted` values that the program would not give by itself.

    `wanted` has dotted keys. `build_config(updates)` returns the config that the program builds.
    """
    updates = dict(updates)
    # Setting one value can change others that derive from it, so allow one round per key.
    for _ in range(len(wanted)):
        config = build_config(updates)
        current = leaves(plain(config, keeps_infinity=True))
        unset = [key for key in wanted if key not in updates]
        differing = [key for key in unset if not _is_reproduced(wanted[key], current, key)]
        if not differing:
            break
        # Set objects last, since the program may derive them by itself from the other values.
        non_object_keys = [key for key in differing if not _stands_for_an_object(wanted[key])]
        keys_to_set = non_object_keys if non_object_keys else differing
        for key in keys_to_set:
            updates[key] = wanted[key]
    return updates


def _is_branch(value: Any) -> bool:
    if not isinstance(value, dict) or not value:
        return False
    return all(key.isidentifier() for key in value)


def _stands_for_an_object(stored: Any) -> bool:
    """Whether the stored value is only the description of an object, such as "<function relu>"."""
    return str(stored).startswith("<")


def _is_reproduced(stored: Any, current: Mapping[str, Any], key: str) -> bool:
    """Whether the `current` config has the stored value under this key."""
    if key not in current:
        return False
    value = current[key]
    if stored == value and type(stored) is type(value):
        return True
    # Older records have null for infinity.
    without_infinity = plain(value)
    has_infinity = without_infinity != value
    return has_infinity and stored == without_infinity
