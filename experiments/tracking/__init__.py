"""Launching a Sacred run. Every work-around for Sacred lives here."""

import importlib.util
import pkgutil

# Sacred calls `pkgutil.find_loader` as it is imported, to see whether a package is installed.
# Python 3.14 removed that function.
if not hasattr(pkgutil, "find_loader"):
    vars(pkgutil)["find_loader"] = importlib.util.find_spec

from experiments.tracking.experiment import Experiment, Run

__all__ = ["Experiment", "Run"]
