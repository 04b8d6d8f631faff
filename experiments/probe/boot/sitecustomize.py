"""Starts the probe.

Python imports this module at startup, because the runner puts this folder first on `sys.path`.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
# The probe is imported under this name, since the user may have an `experiments` package too.
_PACKAGE = "_experiments_probe"


def _run_the_next_sitecustomize() -> None:
    """Run the `sitecustomize` that Python would have found without ours, if there is one."""
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        # The import that is running this file expects a module under this name when it ends.
        sys.modules.setdefault("sitecustomize", ours)


def _start_the_probe() -> None:
    init_file = os.path.join(os.path.dirname(_FOLDER), "__init__.py")
    spec = importlib.util.spec_from_file_location(_PACKAGE, init_file)
    assert spec is not None
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{_PACKAGE}.starting").start()


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
try:
    _run_the_next_sitecustomize()
finally:
    _start_the_probe()
