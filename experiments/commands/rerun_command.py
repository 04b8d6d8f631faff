"""Run a stored config again, as a new run, and check every number against the record.

Exits 0 if all are identical; else 1, with what differs and what has changed since. A script is run only if you name
it, or say --trust.

examples:
  python -m experiments rerun last
  python -m experiments rerun 7 --script train.py --data ~/moved/table.csv
"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from experiments.analysis.differences import changes_between, differences_between
from experiments.checking.repeating import (
    best_folder,
    job_for,
    script_of,
    stored_sources,
    with_moved_data,
)
from experiments.commands.arguments import add_store, add_trust, mirroring, store_to_read
from experiments.execution.job import Job
from experiments.execution.runner import run_jobs
from experiments.execution.workers import workers_for
from experiments.store.folders import FolderStore
from experiments.store.records import Record
from experiments.store.script_files import absolute, input_files
from experiments.terminal.streams import say, say_json
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a run's id, or `last`")
    parser.add_argument(
        "--data",
        action="append",
        default=[],
        metavar="PATH",
        help="the file or folder, if it moved",
    )
    add_trust(parser)
    add_store(parser, "read the run from this MongoDB, and copy the new run there")


def run(args: Namespace) -> int:
    old = store_to_read(args).get(args.id)
    if old.status != "COMPLETED":
        program = (
            f"-m experiments.{old.installed_experiment}"
            if old.installed_experiment
            else old.mainfile
        )
        raise InputError(
            f"run {old.id} is {old.status}, so it has no result to check.\n"
            f"To run its config: python {program} with STORE/{old.id}/config.json"
        )
    job, store = with_moved_data(_job(old, args), args.data), FolderStore(args.file_storage)
    with mirroring(args, store) as copy, workers_for([job]) as workers:
        ((_, new),) = run_jobs([(old.id, job)], store, workers)
        copy(new.id)
    differences, changes = differences_between(old, new), changes_between(old, new)
    if args.json:
        verdict = {
            "identical": not differences.found,
            "differences": differences.found,
            "changes": changes,
        }
        say_json(
            {"run": old.id, "rerun": new.id, **verdict, "not_compared": differences.not_compared}
        )
        return int(bool(differences.found))
    if not differences.found:
        say(
            f"Identical: run {new.id} gives run {old.id}'s result; {differences.n_compared:,} values were compared."
        )
    else:
        how = "" if differences.are_real else ", in the last digits only"
        say("\n  ".join([f"Run {new.id} differs from run {old.id}{how}:", *differences.found]))
        if changes:
            say("\n  ".join(["Changed since:", *changes]))
        elif not new.failure:
            say(
                "Nothing on record has changed: the record was altered, the run is unseeded, or other files differ."
            )
    for line in differences.not_compared:
        say(f"Not compared: {line}.")
    return int(bool(differences.found))


def _job(record: Record, args: Namespace) -> Job:
    script = absolute(args.script[-1], Path.cwd()) if args.script else script_of(record)
    if args.script and not (script and script.suffix == ".py" and script.is_file()):
        raise InputError(f"--script must name a .py file; got {args.script[-1]}")
    job = job_for(record, script, cwd := best_folder(record, script))
    if script and not args.script and not args.trust:
        what = script if script.is_file() else f"its stored copy of {script}"
        raise InputError(
            f"run {record.id} would run the code in {what}.\nName it with --script FILE, or add --trust"
        )
    if not script or script.is_file():
        return job
    inputs = {str(path): path.read_bytes() for path in input_files(record.config, [], cwd)}
    return replace(job, copies=inputs | stored_sources(record))
