"""One run of a user's command, from its start to its finished record.

The probe, our code in the command's process, gets "orders" from here and reports events. A script
that makes no run by itself may be "run by import": it is imported, and its experiment is started.
"""

import os
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from experiments.config.secrets import masked_command
from experiments.config.unpickling import is_opaque, unpickled
from experiments.execution.isolated import supervise_isolated
from experiments.execution.job import Job
from experiments.execution.launch import Event, Launch, launched
from experiments.execution.layout import Layout
from experiments.execution.outputs import find_outputs, keep_outputs
from experiments.execution.process_tree import GRACE_SECONDS, crash_cause
from experiments.execution.program import CommandJob, Program, seed_stand_ins
from experiments.execution.reading import Reading
from experiments.execution.recorder import Recorder
from experiments.execution.stopping import Stop, StopCheck
from experiments.probe.artifacts import WORK_FOLDER
from experiments.probe.configs import leaves
from experiments.probe.pruning import PRUNED
from experiments.probe.view import is_within
from experiments.store.digests import stamp_of
from experiments.store.folders import FolderStore
from experiments.store.footprint import KEPT_VARIABLES, Footprint

POLL_SECONDS = 0.02
SAVE_SECONDS = 2.0  # as often as our own experiments save
OUTPUT_CHUNK_BYTES = 2**16
NO_RUN = "made no Sacred run"
SEVERAL_RUNS = "it makes several Sacred runs, and a trial can be only one; it was stopped"


def supervise(
    job: Job | CommandJob, store: FolderStore, run_id: int, interrupt: threading.Event
) -> None:
    """Run the job as a process, and complete the record that holds its id.

    The job is stopped when `interrupt` is set, or when its timeout passes.
    """
    stop_check = StopCheck(job.timeout, interrupt)
    if isinstance(job, Job):
        supervise_isolated(job, store, run_id, stop_check)
        return
    layout = job.layout or Layout.of_project(job.program.cwd)
    is_finished = _attempt(job, layout, store, run_id, stop_check)
    if not is_finished:
        by_import = replace(job, program=replace(job.program, is_run_by_import=True))
        _attempt(by_import, layout, store, run_id, stop_check)


def may_run_by_import(program: Program, exit_status: int) -> bool:
    """Whether a script that made no run is worth trying again by import.

    Perhaps the script just lacks a main block, or the arguments that its main block needs.
    """
    is_script = program.script is not None
    is_first_try = not program.is_run_by_import
    was_killed = exit_status < 0
    return is_script and is_first_try and not was_killed


def why_no_run(launch: Launch) -> str:
    """Why the command made no run, as the rest of a sentence that starts with its name."""
    status = launch.exit_status
    last_output_line = launch.last_output_line()
    if status < 0:
        return f"{NO_RUN}: {crash_cause(status)}"
    if status > 0:
        cause = last_output_line or f"it exited with {status}"
        return f"{NO_RUN}: {cause}"
    if launch.program.script:
        return NO_RUN
    advice = "The command must keep $PYTHONPATH, and not use python -I"
    return f"{NO_RUN} that the probe could see. {advice}"


def _attempt(
    job: CommandJob, layout: Layout, store: FolderStore, run_id: int, stop_check: StopCheck
) -> bool:
    """Run the job once. Returns False if its record is left unfinished, for a retry by import."""
    folder = store.path.resolve() / str(run_id)
    orders = _orders(job, run_id, folder)
    output = folder / "cout.txt"
    with launched(
        job.program, layout, folder / WORK_FOLDER, output, orders, job.is_attended
    ) as launch:
        recorder = Recorder(store, run_id, launch)
        trial = _Trial(job, launch, recorder, str(folder))
        stop = trial.follow(stop_check)
        # Only a job that repeats a recorded run may be retried by import. A sweep has already
        # settled how its script starts, and all of its trials must start alike.
        may_import = job.run_to_repeat and may_run_by_import(job.program, launch.exit_status)
        if trial.has_no_run and may_import and not stop:
            return False
        trial.finish(stop)
    return True


def _orders(job: CommandJob, run_id: int, folder: Path) -> dict[str, Any]:
    recorded_settings = None
    if job.run_to_repeat:
        stored = leaves(unpickled(job.run_to_repeat.config))
        # Pickled objects are left out, since only the program itself can build them.
        config = {key: value for key, value in stored.items() if not is_opaque(value)}
        recorded_settings = vars(job.run_to_repeat) | {"config": config}
    return {
        "answers_questions": False,
        "run_id": run_id,
        "run_folder": str(folder),
        "updates": job.updates,
        "named_configs": list(job.named_configs),
        "run_to_repeat": recorded_settings,
        "seed_stand_ins": seed_stand_ins(job.config.get("seed")),
        "pruning": job.pruning,
    }


class _Trial:
    def __init__(self, job: CommandJob, launch: Launch, recorder: Recorder, folder: str) -> None:
        self._job = job
        self._launch = launch
        self._recorder = recorder
        self._reading = Reading(launch, folder, recorder.keep_source)
        self._run_process_id: int | None = None
        self._has_more_runs = False
        self._pruning_stop: Stop | None = None
        self._pruned_at = 0.0
        project = launch.layout.project
        linked = [path for path in launch.layout.links if is_within(path, project)]
        self._linked_files = {path: stamp_of(path) for path in linked if os.path.isfile(path)}

    @property
    def has_no_run(self) -> bool:
        return self._run_process_id is None

    def follow(self, stop_check: StopCheck) -> Stop | None:
        """Update the record until the command ends. Returns any stop that cut the run short."""
        stop = None
        next_save = 0.0
        with open(self._launch.output, "rb") as output:
            while not stop and self._is_running():
                had_no_run = self.has_no_run
                self._catch_up(output)
                has_just_started = had_no_run and not self.has_no_run
                if has_just_started or time.monotonic() > next_save:
                    self._recorder.save()
                    next_save = time.monotonic() + SAVE_SECONDS
                stop = stop_check.due() or self._overdue_pruning()
            run_had_already_ended = self._recorder.ending is not None
            if stop:
                self._launch.tree.stop()
            self._launch.tree.kill()
            while self._catch_up(output):  # until no events are left
                pass
        # A pruned run counts as cut short, even if the script caught the exception and returned.
        if self._pruning_stop:
            # A pruned run may not have reached the code that ends its helper processes.
            self._launch.tree.kill_all()
            return self._pruning_stop
        return None if run_had_already_ended else stop

    def _overdue_pruning(self) -> Stop | None:
        """The stop for a pruned run that is still going after its grace period; otherwise None.

        The probe ends a pruned run with an exception, but the program may catch it and go on.
        """
        is_overdue = time.monotonic() > self._pruned_at + GRACE_SECONDS
        return self._pruning_stop if is_overdue else None

    def finish(self, stop: Stop | None) -> None:
        footprint = self._footprint()
        try:
            keep_outputs(self._launch, footprint, self._recorder.folder)
        except OSError as error:
            self._recorder.error = f"{error.filename}: {error.strerror}"
        status, fail_trace = self._outcome(stop)
        self._recorder.finish(footprint, status, fail_trace)

    def _is_running(self) -> bool:
        """Whether the command is still running, or has left a run going in the background."""
        if not self._launch.tree.has_ended(within_seconds=POLL_SECONDS):
            return True
        process_id = self._run_process_id
        is_in_background = process_id is not None and process_id != self._launch.tree.process.pid
        if not is_in_background or self._recorder.ending:
            return False
        import psutil  # seldom needed, and slow to import

        time.sleep(POLL_SECONDS)
        with suppress(psutil.Error):
            return psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE
        return False

    def _catch_up(self, output: BinaryIO) -> bool:
        """Take in the command's new output and events. Returns whether there were any events."""
        if self._job.is_attended:
            _show(output)
        events = self._launch.new_events()
        for event in events:
            self._note(event)
        return bool(events)

    def _note(self, event: Event) -> None:
        self._reading.note(event)
        match event["kind"]:
            case "started":
                self._run_process_id = event["process_id"]
                self._reading.note_config(event["config"], event["cwd"])
                for path in event["experiment"]["sources"]:
                    self._reading.note_source(path)
            case "resource":
                self._recorder.keep_resource(event["path"], self._reading.place_of(event["path"]))
            case "another run":
                self._has_more_runs = True
            case "pruned":
                self._pruning_stop = Stop(PRUNED, event["cause"])
                self._pruned_at = time.monotonic()
        self._recorder.note(event)

    def _outcome(self, stop: Stop | None) -> tuple[str, list[str] | None]:
        """The run's status, and its traceback if it has failed."""
        ending = self._recorder.ending
        # Where several runs are allowed, only the first is recorded.
        may_make_several_runs = bool(self._job.program.script or self._job.run_to_repeat)
        if self._has_more_runs and not may_make_several_runs:
            return "FAILED", [SEVERAL_RUNS]
        if stop:
            return stop.status, stop.fail_trace
        if ending:
            return ending["status"], ending["fail_trace"]
        if self.has_no_run:
            return "FAILED", [f"{self._job.program.label} {why_no_run(self._launch)}"]
        return "FAILED", [crash_cause(self._launch.exit_status)]

    def _footprint(self) -> Footprint:
        launch = self._launch
        reading = self._reading
        imported = self._recorder.imported
        outputs = find_outputs(launch)
        inputs = reading.inputs(outputs.files)
        modules = reading.modules
        written_through_links = [
            path for path, old_stamp in self._linked_files.items() if stamp_of(path) != old_stamp
        ]
        kept_variables = [name for name in KEPT_VARIABLES if name in launch.environment]
        return Footprint(
            command=masked_command(launch.program.words),
            cwd=launch.layout.project,
            interpreter=imported.get("interpreter", ""),
            environment={name: launch.environment[name] for name in kept_variables},
            is_run_by_import=launch.program.is_run_by_import,
            has_more_runs=self._has_more_runs,
            exit_status=launch.exit_status,
            modules=modules,
            import_paths=_import_paths(imported.get("folders", {}), list(modules)),
            inputs=inputs,
            declared_inputs=list(launch.program.inputs),
            input_variables=reading.variables_leading_to(inputs),
            listings=reading.listings(inputs, outputs.files),
            written=outputs.files,
            folders_made=outputs.folders,
            written_in_place=sorted({*reading.written_in_place, *written_through_links}),
            written_in_run_folder=self._recorder.other_files(),
        )


def _import_paths(folders_by_name: dict[str, str], modules: list[str]) -> list[str]:
    """The folders from which the project's top-level modules and packages were imported."""
    module_paths = {path.removesuffix(".py") for path in modules}
    package_paths = set()
    for path in modules:
        package_paths |= {str(parent) for parent in Path(path).parents}
    project_paths = module_paths | package_paths
    folders = []
    for name, folder in folders_by_name.items():
        is_in_project = os.path.join(folder, name) in project_paths
        if is_in_project and folder not in folders:
            folders.append(folder)
    return folders


def _show(output: BinaryIO) -> None:
    """Copy the command's new output to our stdout."""
    while chunk := output.read(OUTPUT_CHUNK_BYTES):
        with suppress(BrokenPipeError):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
