"""Making the "subject" of trials: the installed experiment or user's program that they run."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from experiments.config.names import is_script
from experiments.config.paths import absolute
from experiments.execution.interview import Interview
from experiments.execution.layout import Layout
from experiments.execution.program import Program
from experiments.execution.trust import Runnable
from experiments.store.files import scratch_folder
from experiments.store.footprint import PYTHON_VARIABLES
from experiments.sweeps.programs import ProgramSubject
from experiments.sweeps.trial import Subject
from experiments.terminal.streams import warn
from mlcore.errors import InputError


class Subjects(ExitStack):
    """Makes each subject once. The subjects' trials can be run until this stack is closed."""

    def __init__(self, inputs: Sequence[str] = ()) -> None:
        super().__init__()
        self.started = time.time()
        self._inputs = inputs
        self._made: dict[str | tuple[str, ...], Subject] = {}

    @property
    def has_programs(self) -> bool:
        return any(isinstance(subject, ProgramSubject) for subject in self._made.values())

    @property
    def has_installed_experiment(self) -> bool:
        """Whether any subject is an installed experiment, as opposed to a user's program."""
        return any(not isinstance(subject, ProgramSubject) for subject in self._made.values())

    def get(self, runnable: Runnable) -> Subject:
        """The subject for an experiment's name, a script or a command.

        This starts a user's program, so the caller must have checked it with `Trust`.
        """
        key = runnable if isinstance(runnable, str) else tuple(runnable)
        if key not in self._made:
            self._made[key] = self._make(runnable)
        return self._made[key]

    def _make(self, runnable: Runnable) -> Subject:
        if not isinstance(runnable, str):
            return self._subject_of(Program.of_command(runnable, self._inputs))
        if not is_script(runnable):
            from experiments.sweeps.installed import InstalledSubject  # slow to import

            return InstalledSubject(runnable)
        script = absolute(runnable, Path.cwd())
        if not script.is_file():
            raise InputError(f"there is no script {script}")
        return self._subject_of(Program.of_script(script, Path.cwd(), self._inputs))

    def _subject_of(self, program: Program) -> ProgramSubject:
        # These variables go with the program to any worker, and into its trials' keys.
        variables = {name: os.environ[name] for name in PYTHON_VARIABLES if name in os.environ}
        program = replace(program, environment={**variables, **program.environment})
        interview = Interview(program, self._snapshot)
        self.callback(interview.end)
        subject = ProgramSubject(interview, self._snapshot)
        if subject.program.is_run_by_import:
            warn(f"{program.label} starts no run, so it is imported, without its main block")
        return subject

    @cached_property
    def _snapshot(self) -> Layout:
        """A frozen copy of the user's project, which all the programs share."""
        folder = self.enter_context(scratch_folder())
        return Layout.of_project(os.getcwd()).frozen_in(folder)


def runnable_in(spec: Mapping[str, Any]) -> Runnable:
    """The `experiment` or the `command` of an entry in a sweep, study or claims file."""
    experiment = spec.get("experiment")
    command = spec.get("command")
    has_both = experiment is not None and command is not None
    has_neither = experiment is None and command is None
    if has_both or has_neither:
        raise InputError("give either `experiment`, or a `command` such as [python, train.py]")
    if command is None:
        return str(experiment)
    return [str(word) for word in command]
