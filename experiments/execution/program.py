"""A user's Sacred program, and one run of it that is yet to be made."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from experiments.config.paths import absolute
from experiments.config.secrets import masked_command
from experiments.execution.layout import Layout
from experiments.probe.pruning import Rule
from mlcore.errors import InputError

_PYTHON = re.compile(r"(python|pypy)[\d.]*(\.exe)?")  # such as python3.12
_RELATIVE_IMPORT = re.compile(rb"^\s*from\s+\.", re.MULTILINE)  # such as `from .model import Net`
_HIGHEST_SACRED_SEED = 2**32 - 1


@dataclass(frozen=True)
class Program:
    words: list[str]  # the command line
    cwd: str = field(default_factory=os.getcwd)
    # If set, this executable replaces the first word. If it does not exist, our own Python is run.
    interpreter: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)  # on top of our own
    inputs: Sequence[str] = ()  # input paths that the user declares, as we may not detect them
    script: str | None = None  # set if the user named a script, and not a command
    is_run_by_import: bool = False  # set if the script defines an experiment, but never starts it

    @classmethod
    def of_command(cls, words: Sequence[str], inputs: Sequence[str] = ()) -> Self:
        if not words:
            raise InputError("name a command after --, such as: -- python train.py")
        executable = words[0]
        is_found = bool(shutil.which(executable))
        if not is_found and executable != "python":
            raise InputError(f"there is no program {executable} to run")
        interpreter = None if is_found else sys.executable
        return cls(list(words), interpreter=interpreter, inputs=existing_inputs(inputs))

    @classmethod
    def of_script(
        cls,
        script: Path,
        cwd: Path,
        inputs: Sequence[str] = (),
        copies: Mapping[str, Path] | None = None,
    ) -> Self:
        """The script, run by our interpreter; with `-m` if it has relative imports.

        `copies` maps the paths of the script and its package's files to copies of them. If it is
        given, the copies are inspected instead of the originals.
        """
        words = ["python", str(script)]
        environment = {}
        if script.is_relative_to(cwd):
            words = ["python", str(script.relative_to(cwd))]
        import_root = _folder_above_package(script, copies)
        if import_root:
            module_path = script.relative_to(import_root).with_suffix("")
            module = ".".join(module_path.parts)
            words = ["python", "-m", module]
            environment["PYTHONPATH"] = with_python_path([str(import_root)], os.environ)
        return cls(
            words,
            cwd=str(cwd),
            interpreter=sys.executable,
            environment=environment,
            inputs=existing_inputs(inputs),
            script=str(script),
        )

    @property
    def name(self) -> str:
        """What to call its runs until they give their own name."""
        return Path(self.script).stem if self.script else Path(self.words[0]).name

    @property
    def label(self) -> str:
        return shlex.join(masked_command(self.words))


@dataclass(frozen=True)
class Recorded:
    """The settings of a recorded run, for a job that repeats it."""

    config: dict[str, Any]
    command: str | None  # the Sacred command, such as `main`
    options: dict[str, Any]  # the script's own command-line options


@dataclass(frozen=True)
class CommandJob:
    program: Program
    meta: dict[str, Any] = field(default_factory=dict)
    updates: dict[str, Any] = field(default_factory=dict)
    named_configs: Sequence[str] = ()
    run_to_repeat: Recorded | None = None  # set if this job repeats a recorded run
    layout: Layout | None = None  # its files; by default, the project as it is when the job starts
    needs: Sequence[Path] = ()  # files outside its layout, for a worker that cannot reach them
    sites: Sequence[str] = ()  # its interpreter's folders of packages, if they are known
    is_attended: bool = False  # if set, it gets the terminal's input, and its output is shown
    timeout: float | None = None  # in seconds
    pruning: Rule | None = None

    @property
    def config(self) -> dict[str, Any]:
        """As much of its config as is known before it runs."""
        return self.run_to_repeat.config if self.run_to_repeat else self.updates

    @property
    def is_isolated(self) -> bool:
        return True

    def with_variables(self, variables: Mapping[str, str]) -> Self:
        """The job with these environment variables added, except those that it already sets."""
        environment = {**variables, **self.program.environment}
        return replace(self, program=replace(self.program, environment=environment))


def is_python(word: str) -> bool:
    return bool(_PYTHON.fullmatch(os.path.basename(word)))


def with_python_path(folders: Sequence[str], environment: Mapping[str, str]) -> str:
    """The environment's PYTHONPATH, with these folders before it."""
    entries = [*folders, environment.get("PYTHONPATH", "")]
    return os.pathsep.join(entry for entry in entries if entry)


def seed_stand_ins(seed: Any) -> dict[str, Any] | None:
    """Numbers to replace a seed that Sacred would refuse, such as text. None for a valid seed.

    The result has three keys: "seed" is the refused seed, "own" is the number for Sacred's own
    generator, and "global" is the number for global generators, such as NumPy's.
    """
    is_whole = isinstance(seed, int) and seed >= 0
    if seed is None or (is_whole and seed <= _HIGHEST_SACRED_SEED):
        return None
    from mlcore import seeding  # imported late, since it loads NumPy, which is slow

    own = seed if is_whole else seeding.integer(seed, "text")
    return {"seed": seed, "own": own, "global": seeding.integer(seed, "global")}


def existing_inputs(inputs: Sequence[str]) -> list[str]:
    paths = [absolute(name, Path.cwd()) for name in inputs]
    for path in paths:
        if not path.exists():
            raise InputError(f"--input: there is no file or folder {path}")
    return [str(path) for path in paths]


def _folder_above_package(script: Path, copies: Mapping[str, Path] | None) -> Path | None:
    """The folder above the script's outermost package, if the script has a relative import."""

    def file_to_read(path: Path) -> Path | None:
        if copies is not None:
            return copies.get(str(path))
        return path if path.is_file() else None

    file = file_to_read(script)
    if file is None or not _RELATIVE_IMPORT.search(file.read_bytes()):
        return None
    package = script.parent
    while file_to_read(package.parent / "__init__.py"):
        if package == package.parent:  # the disk's root
            break
        package = package.parent
    return package.parent
