"""Printed commands name our program as the user typed it, so that they can be copied and run.

If the user ran the installed script, `python` may be another interpreter, which lacks this package.
"""

import shlex
import shutil
from pathlib import Path

AS_MODULE = "python -m experiments"

_script: str | None = None


def spell_as_script(path: str) -> None:
    """From now on, printed commands begin with this path, or just its name if it is on PATH."""
    global _script
    name = Path(path).name
    found = shutil.which(name)
    is_on_path = found is not None and Path(found).resolve() == Path(path).resolve()
    _script = shlex.quote(name if is_on_path else path)


def our_program() -> str:
    """What to type before a command's name."""
    return _script or AS_MODULE


def experiment_program(name: str) -> str:
    """What to type to run the installed experiment of this name."""
    return f"{_script} {name}" if _script else f"{AS_MODULE}.{name}"
