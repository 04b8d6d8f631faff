"""Taking typed values out of a record's JSON.

A record may come from any script, which may keep anything under any name. So a value of the wrong
type counts as absent, and is no error.
"""

from typing import Any

_LARGEST_FLOAT = 1.7e308  # JSON allows whole numbers that no float can hold


def as_text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def as_mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_texts(value: Any) -> list[str]:
    return [item for item in as_sequence(value) if isinstance(item, str)]


def as_text_pairs(value: Any) -> list[list[str]]:
    return [item for item in as_sequence(value) if _is_text_pair(item)]


def _is_text_pair(value: Any) -> bool:
    items = as_sequence(value)
    return len(items) == 2 and all(isinstance(item, str) for item in items)


def as_number(value: Any) -> float | None:
    """The value, if it is a finite number."""
    if isinstance(value, dict) and "py/object" in value:  # how stock Sacred writes a NumPy number
        value = value.get("value")
    if isinstance(value, int | float) and abs(value) < _LARGEST_FLOAT:
        return value
    return None


def as_numbers_by_name(value: Any) -> dict[str, float | None]:
    return {name: as_number(item) for name, item in as_mapping(value).items()}
