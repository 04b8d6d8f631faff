"""The job that repeats a recorded run.

A run's "footprint" lists its command, and what it read and wrote. A run of plain Sacred has none.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.checking import unobserved
from experiments.checking.old_readings import legacy_reading_updates
from experiments.config.names import experiment_names, is_script, refuse_unknown
from experiments.config.paths import absolute, files_named_in
from experiments.config.secrets import own_options
from experiments.execution.job import Job
from experiments.execution.layout import Layout
from experiments.execution.program import (
    CommandJob,
    Program,
    Recorded,
    is_python,
    with_python_path,
)
from experiments.execution.trust import Runnable
from experiments.probe.view import is_within_any
from experiments.store.digests import files_among
from experiments.store.footprint import PYTHON_VARIABLES, THREAD_VARIABLES, Footprint
from experiments.store.lenient import as_mapping, as_text, as_texts
from experiments.store.records import DamagedRecord, Record

Copies = Mapping[str, Path]  # the file to use in place of each original

# By experiment, the keys that an old config may lack, with values that keep the old behaviour.
_LEGACY_DEFAULTS: dict[str, dict[str, Any]] = {"linear_model": {"sparse": False}}


def runnable_of(record: Record, copies: Copies | None = None) -> Runnable:
    """What repeating the run would start."""
    if record.installed_experiment:
        refuse_unknown("experiment", [record.installed_experiment], experiment_names())
        return record.installed_experiment
    if record.footprint:
        return record.footprint.command
    return str(unobserved.script_of(record, copies))


def installed_job(
    record: Record, config: dict[str, Any], cwd: Path, copies: Copies | None = None
) -> Job:
    """The job that repeats a run of one of this package's own experiments."""
    name = str(record.installed_experiment)
    config = _LEGACY_DEFAULTS.get(name, {}) | config
    config = config | legacy_reading_updates(record, config, cwd, copies)
    return Job(name, config, meta={"rerun_of": record.uid}, cwd=str(cwd), copies=copies)


def command_job(
    record: Record, config: dict[str, Any], program: Program, layout: Layout
) -> CommandJob:
    """The job that repeats a run of a user's program."""
    command = as_text(record.meta.get("command")) or as_text(record.run.get("command"))
    is_cross_validated = bool(record.folds)
    # A config with `pictures` but no `save_model` dates from before estimators could be saved.
    predates_saving = "pictures" in config and "save_model" not in config
    if is_cross_validated and predates_saving:
        # Saving would need one more fit, which could log extra values or take a long time.
        config = config | {"save_model": False}
    options = own_options(as_mapping(record.meta.get("options")))
    return CommandJob(
        program,
        meta={"rerun_of": record.uid},
        named_configs=as_texts(record.meta.get("named_configs")),
        run_to_repeat=Recorded(config, command, options),
        layout=layout,
    )


def recorded_program(footprint: Footprint) -> Program:
    """The command as it was run: in its folder, with its interpreter and its variables."""
    imported_script = _imported_script(footprint)
    names = [*PYTHON_VARIABLES, *THREAD_VARIABLES]
    recorded = footprint.environment
    variables = {name: recorded[name] for name in names if name in recorded}
    return Program(
        footprint.command,
        footprint.cwd,
        interpreter=_interpreter_of(footprint),
        environment=variables | footprint.input_variables,
        inputs=footprint.declared_inputs,
        script=imported_script,
        is_run_by_import=imported_script is not None,
    )


def named_script_program(record: Record, script: Path) -> Program:
    """The script that the user named, with any arguments that the run's script was given."""
    program = Program.of_script(script, unobserved.best_folder(record, script))
    arguments = _script_arguments(record.footprint) if record.footprint else []
    if arguments:
        return replace(program, words=program.words + arguments)
    return program


def live_layout(record: Record, cwd: str) -> Layout:
    """The layout of a rerun's working folder: the project as it is now.

    The files that the old run made are left out, so that the rerun cannot read them.
    """
    layout = Layout.of_project(cwd)
    footprint = record.footprint
    if footprint is None:
        named_files = [str(path) for path in files_named_in(record.config, cwd)]
        candidates = [*layout.copies, *layout.links, *named_files]
        return replace(layout, left_out=unobserved.files_made_by(record, candidates))
    made = [path for path in footprint.written if not _was_read(path, footprint)]
    made += footprint.folders_made
    # The project may have moved since, so each path is rebased from the old folder to `cwd`.
    relative_paths = [os.path.relpath(path, footprint.cwd) for path in made]
    left_out = [str(absolute(path, cwd)) for path in relative_paths]
    return replace(layout, left_out=left_out)


def staged_job(record: Record, config: dict[str, Any], copies: Copies) -> CommandJob:
    """The job that runs in a folder built only from `copies`, without the original files."""
    footprint = record.footprint
    if footprint is None:
        script = unobserved.script_of(record, copies)
        program = Program.of_script(script, unobserved.folder_of(record), copies=copies)
        folders = []
    else:
        program = _with_import_paths(recorded_program(footprint), footprint.import_paths)
        folders = _folders_written_to(footprint)
    # A record may come from anyone. Making its paths absolute removes any `..`, so that no path
    # can lead out of the folder that is built for the job.
    cwd = str(absolute(program.cwd, "/"))
    files = {str(absolute(original, cwd)): str(copy) for original, copy in copies.items()}
    absolute_folders = [str(absolute(folder, cwd)) for folder in folders]
    layout = Layout.staged(cwd, files, absolute_folders)
    return command_job(record, config, replace(program, cwd=cwd), layout)


def is_gone(record: Record) -> bool:
    """Whether the code that the run started from is no longer where it was."""
    if record.footprint and not os.path.isdir(record.footprint.cwd):
        return True
    if record.footprint and record.mainfile is None:  # there is no script to look for
        return False
    return not unobserved.main_file_of(record).is_file()


def stored_sources(record: Record, folder: Path) -> dict[str, Path]:
    """Write the record's copies of the project's own sources into `folder`.

    Returns each copy's path, by the path of the original.
    """
    base = Path("/", record.base_dir)
    copies = {}
    for number, name in enumerate(record.source_digests()):
        original = str(absolute(name, base))
        if record.footprint:
            is_project_source = original in record.footprint.modules
        else:
            is_project_source = not os.path.isabs(name)
        if is_project_source:
            with suppress(DamagedRecord):  # a bundle leaves out a source that looks secret
                copy = folder / str(number)
                copy.write_bytes(record.source(name))
                copies[original] = copy
    return copies


def inputs_here(record: Record, config: dict[str, Any]) -> dict[str, Path]:
    """The run's inputs that can still be found, by the paths at which the run looks for them."""
    footprint = record.footprint
    if footprint is None:
        files = unobserved.files_named_by(record, config)
        made = unobserved.files_made_by(record, files.values())
        return {original: file for original, file in files.items() if str(file) not in made}
    # --data may have pointed the config at files that the footprint does not list.
    named_files = files_named_in(config, footprint.cwd)
    named_inputs = [path for path in named_files if str(path) not in footprint.written]
    observed_inputs = files_among(footprint.inputs)
    return {str(path): path for path in observed_inputs + named_inputs}


def _interpreter_of(footprint: Footprint) -> str | None:
    """The Python that ran the command; None if the command starts with another program."""
    executable = footprint.command[0]
    if not is_python(executable):
        return None
    return footprint.interpreter or "python"


def _imported_script(footprint: Footprint) -> str | None:
    """The path of the command's script, if the run was started by importing that script."""
    match footprint.command:
        case [_python, script, *_] if footprint.is_run_by_import:
            return str(absolute(script, footprint.cwd))
    return None


def _script_arguments(footprint: Footprint) -> list[str]:
    """The words after the script, in a command such as `python train.py with seed=1`."""
    match footprint.command:
        case [_python, script, *arguments] if is_script(script):
            return arguments
    return []


def _with_import_paths(program: Program, import_paths: list[str]) -> Program:
    """The program, with these folders before the PYTHONPATH that it would otherwise get."""
    python_path = with_python_path(import_paths, {**os.environ, **program.environment})
    return replace(program, environment={**program.environment, "PYTHONPATH": python_path})


def _was_read(path: str, footprint: Footprint) -> bool:
    return path in footprint.inputs or path in footprint.modules


def _folders_written_to(footprint: Footprint) -> list[str]:
    """The folders that the run wrote into, and did not make."""
    parents = {os.path.dirname(path) for path in footprint.written + footprint.folders_made}
    return [parent for parent in parents if not _was_made(parent, footprint)]


def _was_made(folder: str, footprint: Footprint) -> bool:
    """Whether the run made this folder, or a folder that holds it."""
    return is_within_any(folder, footprint.folders_made)
