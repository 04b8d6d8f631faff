"""What a run of a user's command was seen to read and write. All paths are the originals'."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from experiments.probe.artifacts import KEPT_FILES

# The environment variables that every record keeps. Others may hold secrets.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
PYTHON_VARIABLES = ("PYTHONPATH", "PYTHONHASHSEED")
KEPT_VARIABLES = (*PYTHON_VARIABLES, *THREAD_VARIABLES, "CUDA_VISIBLE_DEVICES")


@dataclass(frozen=True)
class Footprint:
    command: list[str]
    cwd: str
    interpreter: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    is_run_by_import: bool = False  # the script does not start its experiment itself
    has_more_runs: bool = False  # the command was stopped where it began a second run
    exit_status: int = 0

    # What it read. A digest is an MD5; None if the file changed before it could be taken.
    modules: dict[str, str | None] = field(default_factory=dict)  # outside installed packages
    import_paths: list[str] = field(default_factory=list)  # where those were found
    inputs: dict[str, str | None] = field(default_factory=dict)  # files, and whole folders
    declared_inputs: list[str] = field(default_factory=list)  # by --input
    input_variables: dict[str, str] = field(default_factory=dict)  # whose values lead to inputs
    listings: dict[str, str] = field(default_factory=dict)  # of the names that match a pattern
    made_by: dict[str, int | str] = field(default_factory=dict)  # inputs that another run wrote

    # What it wrote.
    written: list[str] = field(default_factory=list)  # in its working folder; kept with the run
    folders_made: list[str] = field(default_factory=list)
    written_in_place: list[str] = field(default_factory=list)  # where other runs may write too
    written_in_run_folder: list[str] = field(default_factory=list)  # names; not its artifacts

    def kept_as(self, path: str) -> Path:
        """Where a written file is kept, relative to the run's folder."""
        parts = Path(os.path.relpath(path, self.cwd)).parts
        kept_parts = ["_up" if part == ".." else part for part in parts]
        return Path(KEPT_FILES, *kept_parts)

    def short(self, path: str) -> str:
        """The path as the command would name it."""
        if Path(path).is_relative_to(self.cwd):
            return os.path.relpath(path, self.cwd)
        return path
