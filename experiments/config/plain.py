"""A program's values as plain data and strict JSON.

The functions are defined in `experiments.probe`, because that package needs them too and cannot
import from the rest of the project.
"""

from experiments.probe.plain import plain, to_json

__all__ = ["plain", "to_json"]
