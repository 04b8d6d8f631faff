"""`python run_by_import.py SCRIPT` runs the experiment that a script defines but never starts."""

from __future__ import annotations

import os
import sys
import types
from typing import Any

_BUILT_IN_COMMANDS = {"print_config", "print_dependencies", "print_named_configs", "save_config"}


def _import(script: str) -> types.ModuleType:
    name, _ = os.path.splitext(os.path.basename(script))
    module = types.ModuleType(name)
    module.__file__ = script
    sys.modules.setdefault(name, module)
    with open(script, "rb") as file:
        code = compile(file.read(), script, "exec", dont_inherit=True)
    exec(code, vars(module))
    return module


def _is_runnable_experiment(value: Any) -> bool:
    from sacred import Experiment

    if not isinstance(value, Experiment):
        return False
    own_commands = set(value.commands) - _BUILT_IN_COMMANDS
    return bool(own_commands)


def main(script: str) -> None:
    sys.argv[:] = [script]
    sys.path[0] = os.path.dirname(script)
    module = _import(script)
    script_globals = vars(module).values()
    experiments = {value for value in script_globals if _is_runnable_experiment(value)}
    if _is_runnable_experiment(getattr(module, "ex", None)):
        experiments = {module.ex}  # an experiment named `ex` wins over any others
    if len(experiments) != 1:
        sys.exit(f"the script makes {len(experiments)} experiments with a command; name one `ex`")
    experiments.pop().run()


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]))
