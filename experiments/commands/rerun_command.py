"""Run a stored config again, as a new run, and compare that run with the stored one.

Exits 0 if the runs are identical, or pass the looser check of --tolerance or --times. Otherwise it
exits 1, and says which results differ and what has changed since the stored run, such as the data.
A user's code is run only if you name its script or its command, or say --trust.

examples:
  python -m experiments rerun last
  python -m experiments rerun 7 --script train.py --data ~/moved/table.csv
  python -m experiments rerun 7 --trust --tolerance 0.01 --ignore gpu_memory
  python -m experiments rerun 7 -- venv/bin/python -m pkg.train --config=small
"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.checking import repeating, unobserved
from experiments.checking.moved_data import with_moved_data
from experiments.checking.verdicts import PASSING, Finding, judge_reruns
from experiments.commands.arguments import (
    ONE_RUN,
    add_command,
    add_json,
    add_store,
    add_trust,
    mirroring,
    store_to_read,
)
from experiments.commands.criteria import add_criteria, criteria_for
from experiments.config.paths import absolute
from experiments.config.secrets import is_masked
from experiments.execution.program import Program, existing_inputs
from experiments.execution.runner import run_one_job
from experiments.execution.trust import Trust
from experiments.execution.workers import AnyJob, one_at_a_time
from experiments.store.files import scratch_folder
from experiments.store.folders import FolderStore
from experiments.store.records import Record
from experiments.store.selection import select_one_run
from experiments.terminal.spelling import experiment_program, our_program
from experiments.terminal.streams import say, say_json, warn
from experiments.views.footprints import cautions_about
from experiments.views.verdicts import rerun_as_json, rerun_lines
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=ONE_RUN)
    parser.add_argument(
        "--data",
        action="append",
        default=[],
        metavar="PATH",
        help="the new path of a data file or folder that has moved",
    )
    add_criteria(parser)
    add_command(parser)
    add_trust(parser)
    add_store(parser, "read the run from this MongoDB, and copy the new run there")
    add_json(parser)


def run(args: Namespace) -> int:
    old = select_one_run(store_to_read(args), args.id)
    _refuse_unfinished(old)
    old.refuse_if_incomplete()
    criteria = criteria_for([old], args)
    store = FolderStore(args.file_storage)
    reruns = []
    with scratch_folder() as scratch:
        job = _job(old, args, scratch)
        with mirroring(args, store) as copy_to_mongo, one_at_a_time() as workers:
            for _ in range(criteria.times):
                new = run_one_job(job, store, workers)
                copy_to_mongo(new.id)
                reruns.append(new)
                if new.failure:
                    break
    first_rerun = reruns[0]  # the others repeat the same job
    for line in cautions_about([first_rerun]):
        warn(line)
    verdict = judge_reruns(old, reruns, criteria)
    if args.json:
        say_json(rerun_as_json(verdict))
    else:
        lines = rerun_lines(verdict, is_a_script=not old.installed_experiment)
        say("\n".join(lines))
    # `verify` lets the last digits differ, as it may run on another machine. `rerun` does not.
    has_passed = verdict.finding in PASSING and verdict.finding is not Finding.LAST_DIGITS
    return 0 if has_passed else 1


def _refuse_unfinished(record: Record) -> None:
    if record.status == "COMPLETED":
        return
    installed = record.installed_experiment
    program = experiment_program(installed) if installed else f"python {record.mainfile}"
    raise InputError(
        f"run {record.id} is {record.status}, so it has no result to check.\n"
        f"To run its config: {program} with STORE/{record.id}/config.json"
    )


def _job(record: Record, args: Namespace, scratch: Path) -> AnyJob:
    config = with_moved_data(record.config, args.data)
    if args.command is not None:
        program = Program.of_command(args.command)
    elif args.script:
        script = _named_script(args.script[-1])  # the last --script wins
        program = repeating.named_script_program(record, script)
    elif record.installed_experiment:
        repeating.runnable_of(record)  # refuses an unknown experiment
        folder = unobserved.best_folder(record, script=None)
        return repeating.installed_job(record, config, folder)
    elif repeating.is_gone(record):
        return _job_from_stored_copy(record, config, Trust(everything=args.trust), scratch)
    else:
        program = _trusted_program(record, Trust(everything=args.trust))
    program = replace(program, inputs=[*program.inputs, *existing_inputs(args.input)])
    layout = repeating.live_layout(record, program.cwd)
    return repeating.command_job(record, config, program, layout)


def _trusted_program(record: Record, trust: Trust) -> Program:
    trust.check(f"run {record.id}", [repeating.runnable_of(record)])
    if record.footprint and is_masked(record.footprint.command):
        warn(
            f"run {record.id}'s command is stored without what looked like a password.\n"
            f"If it needs that password, type: {our_program()} rerun {record.id} -- COMMAND"
        )
    if record.footprint:
        return repeating.recorded_program(record.footprint)
    return repeating.named_script_program(record, unobserved.script_of(record))


def _job_from_stored_copy(
    record: Record, config: dict[str, Any], trust: Trust, scratch: Path
) -> AnyJob:
    """The job that runs the store's copy of the sources, for a run whose script is gone."""
    code_to_review = "the store's copy, since the original is gone"  # for the error message
    trust.check(f"run {record.id}", [repeating.runnable_of(record)], code_to_review)
    copies = repeating.inputs_here(record, config) | repeating.stored_sources(record, scratch)
    return repeating.staged_job(record, config, copies)


def _named_script(name: str) -> Path:
    script = absolute(name, Path.cwd())
    if script.suffix != ".py" or not script.is_file():
        raise InputError(f"--script must name a .py file; got {name}")
    return script
