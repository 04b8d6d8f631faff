"""A program's values as plain data and strict JSON.

The code is in `experiments.probe`, which needs it too and can import nothing from outside itself.
"""

from experiments.probe.plain import plain, to_json

__all__ = ["plain", "to_json"]
