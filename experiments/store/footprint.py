"""What a run of a user's command was seen to read and write.

The command may have worked on copies or links, but the paths here are those of the original files.
"""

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

    # What the run read. An MD5 is None if the file changed before it could be hashed.

    # The MD5 of each imported module that is not part of an installed package, by its path.
    modules: dict[str, str | None] = field(default_factory=dict)
    # The folders from which those modules were imported.
    import_paths: list[str] = field(default_factory=list)
    # The MD5 of each input, by its path. An input is a file or a whole folder.
    inputs: dict[str, str | None] = field(default_factory=dict)
    # The paths that the user named with --input.
    declared_inputs: list[str] = field(default_factory=list)
    # The environment variables whose value is the path of an input, or of a folder that holds one.
    input_variables: dict[str, str] = field(default_factory=dict)
    # For the folders that the run listed: maps a pattern such as `FOLDER/*.csv` to a digest of
    # the file names that match it.
    listings: dict[str, str] = field(default_factory=dict)
    # For each input that another run wrote, that run's id.
    made_by: dict[str, int | str] = field(default_factory=dict)

    # What the run wrote.

    # The files that it made or changed in its copy of the project. These are kept with the run.
    written: list[str] = field(default_factory=list)
    folders_made: list[str] = field(default_factory=list)
    # The files that it wrote at their real paths, not in a copy. Other runs may write there too.
    written_in_place: list[str] = field(default_factory=list)
    # The names of the files, other than artifacts, that it wrote into its folder in the store.
    written_in_run_folder: list[str] = field(default_factory=list)

    def kept_as(self, path: str) -> Path:
        """Where a written file is kept, relative to the run's folder."""
        parts = Path(os.path.relpath(path, self.cwd)).parts
        kept_parts = ["_up" if part == ".." else part for part in parts]
        return Path(KEPT_FILES, *kept_parts)

    def short(self, path: str) -> str:
        """The path relative to the command's working folder, or unchanged if it lies outside."""
        if Path(path).is_relative_to(self.cwd):
            return os.path.relpath(path, self.cwd)
        return path
