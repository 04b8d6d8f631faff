"""Sacred experiments whose runs are recorded, and can be re-run and checked."""

from importlib import import_module
from typing import Any

from experiments.terminal.starting import make_ctrl_c_quit_if_command

__all__ = ["load_model", "load_runs"]

# This installs a signal handler early, so that Ctrl-C quits even during a command's imports.
make_ctrl_c_quit_if_command()


def __getattr__(name: str) -> Any:
    # The API is imported on first use, so that quick commands do not wait for pandas.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("experiments.api"), name)
