"""The updates that give a program a stored config again.

JSON cannot hold a function, a class, or a number as a key. So the program keeps each value that it
already gives by itself, and only the values that differ from the stored config are updated.
"""

from __future__ import annotations

from typing import Any, Callable, Mapping

from .plain import plain


def leaves(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The config with dotted keys: {"a": {"b": 1}} gives {"a.b": 1}.

    A mapping stays whole unless all its keys are identifiers.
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
    config_given: Callable[[dict[str, Any]], Mapping[str, Any]],
) -> dict[str, Any]:
    """`updates`, plus those `wanted` values that the program would not give by itself.

    `wanted` has dotted keys. `config_given` returns the program's config under some updates.
    """
    updates = dict(updates)
    # An update can change the keys that derive from it, so this takes up to a round for each key.
    for _ in range(len(wanted)):
        config = config_given(updates)
        given = leaves(plain(config, keeps_infinity=True))
        unset = [key for key in wanted if key not in updates]
        differing = [key for key in unset if not _is_reproduced(wanted[key], given, key)]
        if not differing:
            break
        # Set plain values first: from them, the program may derive the right objects by itself.
        plain_keys = [key for key in differing if not _stands_for_an_object(wanted[key])]
        keys_to_set = plain_keys if plain_keys else differing
        for key in keys_to_set:
            updates[key] = wanted[key]
    return updates


def _is_branch(value: Any) -> bool:
    if not isinstance(value, dict) or not value:
        return False
    return all(key.isidentifier() for key in value)


def _stands_for_an_object(stored: Any) -> bool:
    """Whether a record has only an object's description here, such as "<function relu>"."""
    return str(stored).startswith("<")


def _is_reproduced(stored: Any, given: Mapping[str, Any], key: str) -> bool:
    """Whether the `given` config has the stored value under this key."""
    if key not in given:
        return False
    value = given[key]
    if stored == value and type(stored) is type(value):
        return True
    # Older records have null for infinity.
    without_infinity = plain(value)
    has_infinity = without_infinity != value
    return has_infinity and stored == without_infinity
