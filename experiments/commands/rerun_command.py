"""Run a stored config again, as a new run, and check every number against the record.

Exits 0 if all are identical; else 1, with what differs and what has changed since. A script is run
only if you name it, or say --trust.

examples:
  python -m experiments rerun last
  python -m experiments rerun 7 --script train.py --data ~/moved/table.csv
"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from experiments.checking.repeating import (
    best_folder,
    job_for,
    script_of,
    stored_sources,
    with_moved_data,
)
from experiments.checking.verdicts import Finding, judge_rerun
from experiments.commands.arguments import (
    ONE_RUN,
    add_json,
    add_store,
    add_trust,
    mirroring,
    store_to_read,
)
from experiments.execution.job import Job
from experiments.execution.runner import run_jobs
from experiments.execution.trust import Trust
from experiments.execution.workers import workers_for
from experiments.store.folders import FolderStore
from experiments.store.records import Record
from experiments.store.script_files import absolute, input_files
from experiments.store.selection import select_one_run
from experiments.terminal.streams import say, say_json
from experiments.views.verdicts import rerun_as_json, rerun_lines
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=ONE_RUN)
    parser.add_argument(
        "--data",
        action="append",
        default=[],
        metavar="PATH",
        help="the file or folder, if it moved",
    )
    add_trust(parser)
    add_store(parser, "read the run from this MongoDB, and copy the new run there")
    add_json(parser)


def run(args: Namespace) -> int:
    old = select_one_run(store_to_read(args), args.id)
    _refuse_unfinished(old)
    job = with_moved_data(_job(old, args), args.data)
    store = FolderStore(args.file_storage)
    with mirroring(args, store) as copy_to_mongo, workers_for([job]) as workers:
        records = dict(run_jobs([(old.id, job)], store, workers))
        new = records[old.id]
        copy_to_mongo(new.id)
    verdict = judge_rerun(old, new)
    if args.json:
        say_json(rerun_as_json(verdict))
    else:
        say("\n".join(rerun_lines(verdict)))
    return 0 if verdict.finding is Finding.IDENTICAL else 1


def _refuse_unfinished(record: Record) -> None:
    if record.status == "COMPLETED":
        return
    installed = record.installed_experiment
    program = f"-m experiments.{installed}" if installed else record.mainfile
    raise InputError(
        f"run {record.id} is {record.status}, so it has no result to check.\n"
        f"To run its config: python {program} with STORE/{record.id}/config.json"
    )


def _job(record: Record, args: Namespace) -> Job:
    script = _named_script(args.script[-1]) if args.script else script_of(record)
    cwd = best_folder(record, script)
    job = job_for(record, script, cwd)
    if script is None:
        return job
    trust = Trust(args.trust, named=[str(script)] if args.script else [])
    if script.is_file():
        trust.check(f"run {record.id}", [str(script)])
        return job
    trust.check(f"run {record.id}", [str(script)], to_read="the store's copy, since it is gone")
    inputs = {str(path): path.read_bytes() for path in input_files(record.config, [], cwd)}
    return replace(job, copies=inputs | stored_sources(record))


def _named_script(name: str) -> Path:
    script = absolute(name, Path.cwd())
    if script.suffix != ".py" or not script.is_file():
        raise InputError(f"--script must name a .py file; got {name}")
    return script
