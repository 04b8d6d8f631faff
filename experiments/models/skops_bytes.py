"""An estimator as bytes and back, through skops.

skops lists the types in a file without importing any of them. It trusts scikit-learn's estimators,
NumPy's arrays and plain containers. Loading any other type imports its module and runs its code.
"""

import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from experiments.config.paths import absolute
from experiments.models.encoders import expand_frame
from experiments.store.records import Record
from mlcore.errors import InputError

NEEDS_SKOPS = "that needs the skops extra: pip install skops"
# This function may be loaded without --trust, since it only rearranges numbers.
_OUR_FUNCTION = f"{expand_frame.__module__}.{expand_frame.__name__}"
_MAIN_PREFIX = "__main__."


@dataclass(frozen=True)
class OwnCode:
    """Where a run's own classes and functions are. A loader that is given this may run them."""

    script: Path | None = None
    folders: Sequence[str] = ()

    @classmethod
    def of(cls, record: Record) -> Self:
        script = absolute(record.mainfile, record.base_dir) if record.mainfile else None
        folders = [str(script.parent)] if script else []
        if record.footprint:
            folders += record.footprint.import_paths
        # `python -m` puts the current folder in sys.path, but our console script does not.
        folders.append(os.getcwd())
        return cls(script, folders)


def is_skops_installed() -> bool:
    return importlib.util.find_spec("skops") is not None


def dump_estimator(estimator: Any) -> bytes:
    import skops.io

    return skops.io.dumps(estimator)


def load_estimator(content: bytes, trusted_code: OwnCode | None) -> Any:
    """The estimator. Without `trusted_code`, it is refused unless skops trusts all of its types."""
    if not is_skops_installed():
        raise InputError(NEEDS_SKOPS)
    import skops.io

    flagged_types = skops.io.get_untrusted_types(data=content)
    untrusted = [name for name in flagged_types if name != _OUR_FUNCTION]
    if untrusted and trusted_code is None:
        raise InputError(
            f"it holds types that skops does not trust: {', '.join(untrusted)}.\n"
            "Loading them can run code. If you trust the run, add --trust (in Python, trust=True)"
        )
    if any(name.endswith("<lambda>") for name in untrusted):
        raise InputError("it holds a lambda; use a function with a name")
    try:
        with _importable(trusted_code or OwnCode(), untrusted):
            return skops.io.loads(content, trusted=flagged_types)
    except (Exception, SystemExit) as error:  # a user's code may raise anything
        raise InputError(first_line_of(error)) from None


def first_line_of(error: BaseException) -> str:
    first_line, _, _ = str(error).strip().partition("\n")
    if isinstance(error, InputError):
        return first_line
    return f"{type(error).__name__}: {first_line}"


@contextmanager
def _importable(code: OwnCode, types: list[str]) -> Iterator[None]:
    """Let imports find the run's own modules, with its script in the place of `__main__`."""
    current_main = sys.modules["__main__"]
    names_in_script = [
        name.removeprefix(_MAIN_PREFIX) for name in types if name.startswith(_MAIN_PREFIX)
    ]
    added_folders = [folder for folder in code.folders if folder not in sys.path]
    sys.path += added_folders
    main_has_all_names = all(hasattr(current_main, name) for name in names_in_script)
    try:
        if code.script and not main_has_all_names:
            sys.modules["__main__"] = _import_script(code.script, names_in_script)
        yield
    finally:
        sys.modules["__main__"] = current_main
        sys.path[:] = [folder for folder in sys.path if folder not in added_folders]


def _import_script(script: Path, needed_names: list[str]) -> ModuleType:
    """Import the script under a name other than `__main__`, so that it starts no run."""
    spec = importlib.util.spec_from_file_location(f"_script_{script.stem}", script)
    if not script.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{', '.join(needed_names)} came from {script}, which is not there")
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module  # where `inspect` and `pickle` look for it
    spec.loader.exec_module(module)
    return module
