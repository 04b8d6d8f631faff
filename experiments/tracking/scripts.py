"""Loading a user's Sacred script, unchanged, for its experiment."""

import io
import sys
import traceback
import types
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

import sacred

from experiments.store.script_files import local_sources
from experiments.tracking.experiment import Experiment
from mlcore.errors import InputError

_BUILT_IN = {"print_config", "print_dependencies", "print_named_configs", "save_config"}
_loaded: list[Path] = []  # the last script's sources


class _Starting(BaseException):
    """The script has come to where it would run its experiment."""


def load_script(path: Path) -> Experiment:
    """Anew each time, with the modules beside it, so that no trial sees another's state."""
    if not path.is_file():
        raise InputError(f"there is no script {path}")
    stale = {str(source) for source in _loaded}
    for name in [name for name, module in sys.modules.copy().items() if _file_of(module) in stale]:
        if name != "__main__":
            del sys.modules[name]
    if _loaded and str(_loaded[0].parent) in sys.path:
        sys.path.remove(str(_loaded[0].parent))
    sys.path.insert(0, str(path.parent))
    sys.path_importer_cache.pop(str(path.parent), None)
    _loaded[:] = local_sources(path)
    # Some scripts make their experiment only when they are the main program.
    for name in (path.stem if path.stem not in sys.modules else f"_{path.stem}", "__main__"):
        if len(found := _experiments_in(path, name)) == 1:
            return Experiment.adopt(found[0])
    raise InputError(
        f"{path} makes {len(found)} Sacred experiments with a command; "
        "it must make one, or name one `ex`"
    )


def _experiments_in(path: Path, name: str) -> list[Any]:
    def stop(experiment: Any, *args: Any, **kwargs: Any) -> None:
        raise _Starting(experiment)

    module = types.ModuleType(name)
    module.__file__ = str(path)
    sys.modules.setdefault(name, module)
    try:
        with (
            mock.patch.multiple(sacred.Experiment, run=stop, run_commandline=stop),
            mock.patch.object(Experiment, "run_commandline", stop),
            mock.patch(
                "sacred.dependencies.get_commit_if_possible", lambda *_: (None, None, None)
            ),  # it needs git
            mock.patch.multiple(sys, argv=[str(path)], dont_write_bytecode=True),
            redirect_stdout(io.StringIO()),
        ):
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except _Starting as starting:
        return [starting.args[0]]
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == str(path)
        ]
        where = f"line {lines[-1]}: " if lines else ""
        raise InputError(f"cannot import {path}: {where}{type(error).__name__}: {error}") from None
    made = [value for value in vars(module).values() if isinstance(value, sacred.Experiment)]
    found = {
        id(experiment): experiment for experiment in made if experiment.commands.keys() - _BUILT_IN
    }
    return [module.ex] if id(getattr(module, "ex", None)) in found else list(found.values())


def _file_of(module: Any) -> str | None:
    return getattr(module, "__dict__", {}).get(
        "__file__"
    )  # asking a lazy module for it would load it
