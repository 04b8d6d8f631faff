"""Comparing the current code's output with a past release's, to find dropped or changed values.

`promised` is the release's output, and `found` is the current code's. Additions are always allowed.
"""

import math

# A linear model's last bits depend on the CPU. `verify` allows the same relative difference.
RELATIVE_TOLERANCE = 1e-9
# A number that should be 0 may be off by this much through rounding.
NEARLY_ZERO = 1e-12


def lost(promised, found, path=""):
    """Return a line for each promised value that is absent or changed."""
    if not isinstance(promised, dict) or not isinstance(found, dict):
        return [] if promised == found else [f"{path}: was {promised!r}, now {found!r}"]
    lines = []
    for key, value in promised.items():
        if key in found:
            lines += lost(value, found[key], f"{path}/{key}")
        else:
            lines.append(f"{path}/{key}: was {value!r}, now absent")
    return lines


def lost_beyond_rounding(promised, found, path=""):
    """Return a line for each promised value that is absent, or changed beyond its last digits.

    A mapping may have gained keys, even inside a list. A promised None stands for any value.
    """
    if promised is None or _are_close(promised, found):
        return []
    if isinstance(promised, list) and isinstance(found, list) and len(promised) == len(found):
        promised = dict(enumerate(promised))
        found = dict(enumerate(found))
    if not isinstance(promised, dict) or not isinstance(found, dict):
        return lost(promised, found, path)

    lines = []
    for key, value in promised.items():
        if key in found:
            lines += lost_beyond_rounding(value, found[key], f"{path}/{key}")
        else:
            lines.append(f"{path}/{key}: absent")
    return lines


def _are_close(promised, found):
    if not isinstance(promised, float) or not isinstance(found, float):
        return False
    return math.isclose(promised, found, rel_tol=RELATIVE_TOLERANCE, abs_tol=NEARLY_ZERO)


def lost_from_surface(promised, found):
    """Return a line for each name, parameter, key or option that is absent or changed."""
    return lost(_keywords_by_name(promised), _keywords_by_name(found))


def _keywords_by_name(surface):
    """Return the surface (the public interface) in a form that ignores the order of keywords.

    The surface maps each parameter's position to a description, "name KIND default". For a
    keyword-only parameter or **kwargs, that description replaces the position as the key.
    """
    python = {}
    for name, parameters in surface["python"].items():
        python[name] = {}
        for position, parameter in parameters.items():
            is_keyword = "KEYWORD_ONLY" in str(parameter) or "VAR_KEYWORD" in str(parameter)
            key = parameter if is_keyword else position
            python[name][key] = parameter
    return surface | {"python": python}
