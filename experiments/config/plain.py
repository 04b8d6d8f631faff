"""A program's values as plain data and strict JSON. The code is the probe's, which needs it too."""

from experiments.probe.plain import plain, to_json

__all__ = ["plain", "to_json"]
