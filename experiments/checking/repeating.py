"""The job that repeats a recorded run."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.checking import unobserved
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
from experiments.probe.view import is_within
from experiments.store.digests import files_among
from experiments.store.footprint import PYTHON_VARIABLES, THREAD_VARIABLES, Footprint
from experiments.store.lenient import as_mapping, as_text, as_texts
from experiments.store.records import DamagedRecord, Record

Copies = Mapping[str, Path]  # the file to use in place of each original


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
    name = str(record.installed_experiment)
    return Job(name, config, meta={"rerun_of": record.uid}, cwd=str(cwd), copies=copies)


def command_job(
    record: Record, config: dict[str, Any], program: Program, layout: Layout
) -> CommandJob:
    command = as_text(record.meta.get("command")) or as_text(record.run.get("command"))
    options = own_options(as_mapping(record.meta.get("options")))
    return CommandJob(
        program,
        meta={"rerun_of": record.uid},
        named_configs=as_texts(record.meta.get("named_configs")),
        repeats=Recorded(config, command, options),
        layout=layout,
    )


def recorded_program(footprint: Footprint) -> Program:
    """The command as it was run: in its folder, with its interpreter and its variables."""
    words = footprint.command
    names = [*PYTHON_VARIABLES, *THREAD_VARIABLES]
    recorded = footprint.environment
    kept = {name: recorded[name] for name in names if name in recorded}
    is_imported = footprint.is_run_by_import and len(words) > 1
    return Program(
        words,
        footprint.cwd,
        interpreter=(footprint.interpreter or "python") if is_python(words[0]) else None,
        environment=kept | footprint.input_variables,
        inputs=footprint.declared_inputs,
        script=str(absolute(words[1], footprint.cwd)) if is_imported else None,
        is_run_by_import=is_imported,
    )


def named_script_program(record: Record, script: Path) -> Program:
    """The script that the user named, with any arguments that the run gave its own."""
    program = Program.of_script(script, unobserved.best_folder(record, script))
    words = record.footprint.command if record.footprint else []
    if len(words) > 2 and is_script(words[1]):
        return replace(program, words=program.words + words[2:])
    return program


def live_layout(record: Record, cwd: str) -> Layout:
    """The project as it is now, without what the run made: a run's output is never its input."""
    layout = Layout.of_project(cwd)
    footprint = record.footprint
    if footprint is None:
        candidates = [*layout.copies, *layout.links, *map(str, files_named_in(record.config, cwd))]
        return replace(layout, left_out=unobserved.files_made_by(record, candidates))
    made = [path for path in footprint.written if not _was_read(path, footprint)]
    made += footprint.folders_made
    # The project may have moved since.
    left_out = [str(absolute(os.path.relpath(path, footprint.cwd), cwd)) for path in made]
    return replace(layout, left_out=left_out)


def staged_job(record: Record, config: dict[str, Any], copies: Copies) -> CommandJob:
    """The job that runs on these copies alone, wherever the originals are."""
    footprint = record.footprint
    if footprint is None:
        script = unobserved.script_of(record, copies)
        program = Program.of_script(script, unobserved.folder_of(record), copies=copies)
        folders = []
    else:
        program = recorded_program(footprint)
        environment = {**os.environ, **program.environment}
        python_path = with_python_path(footprint.import_paths, environment)
        program = replace(program, environment={**program.environment, "PYTHONPATH": python_path})
        folders = _folders_written_to(footprint)
    # A record may come from anyone, so each of its paths is made to lie under the view's root.
    cwd = str(absolute(program.cwd, "/"))
    files = {str(absolute(original, cwd)): str(copy) for original, copy in copies.items()}
    layout = Layout.staged(cwd, files, [str(absolute(folder, cwd)) for folder in folders])
    return command_job(record, config, replace(program, cwd=cwd), layout)


def is_gone(record: Record) -> bool:
    """Whether the code that it started from is no longer where it was."""
    if record.footprint and not os.path.isdir(record.footprint.cwd):
        return True
    if record.footprint and record.mainfile is None:
        return False
    return not unobserved.main_file_of(record).is_file()


def stored_sources(record: Record, folder: Path) -> dict[str, Path]:
    """The record's copies of the project's own sources, written into `folder`."""
    base = Path("/", record.base_dir)
    copies = {}
    for number, name in enumerate(record.source_digests()):
        original = str(absolute(name, base))
        if record.footprint:
            is_the_projects = original in record.footprint.modules
        else:
            is_the_projects = not os.path.isabs(name)
        if is_the_projects:
            with suppress(DamagedRecord):  # it may have been left out as a secret
                (folder / str(number)).write_bytes(record.source(name))
                copies[original] = folder / str(number)
    return copies


def inputs_here(record: Record, config: dict[str, Any]) -> dict[str, Path]:
    """Its inputs that can still be found, by the paths at which it looks for them."""
    footprint = record.footprint
    if footprint is None:
        files = unobserved.files_named_by(record, config)
        made = unobserved.files_made_by(record, files.values())
        return {original: file for original, file in files.items() if str(file) not in made}
    named = files_named_in(config, footprint.cwd)  # which --data may have changed
    not_made = [path for path in named if str(path) not in footprint.written]
    return {str(path): path for path in files_among(footprint.inputs) + not_made}


def _was_read(path: str, footprint: Footprint) -> bool:
    return path in footprint.inputs or path in footprint.modules


def _folders_written_to(footprint: Footprint) -> list[str]:
    """The folders that it wrote into, and did not make."""
    parents = {os.path.dirname(path) for path in footprint.written + footprint.folders_made}
    made = footprint.folders_made
    return [parent for parent in parents if not any(is_within(parent, each) for each in made)]
