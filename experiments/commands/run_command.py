"""Run a Sacred program once, and record the run with the files that it reads and writes.

The program needs no change, and this project need not be installed in its interpreter. Exits 1 if
the run fails.

examples:
  python -m experiments run -- python train.py with lr=0.1
  python -m experiments run --input features.h5 -- venv/bin/python -m pkg.train
"""

import time
from argparse import ArgumentParser, Namespace

from experiments.commands.arguments import (
    COPY_TO_MONGO,
    add_command,
    add_json,
    add_store,
    mirroring,
)
from experiments.commands.written_files import settle_files
from experiments.execution.program import CommandJob, Program
from experiments.execution.runner import run_one_job
from experiments.execution.workers import one_at_a_time
from experiments.store.folders import FolderStore
from experiments.terminal.streams import say, say_json, tell, warn
from experiments.views.footprints import footprint_lines
from experiments.views.runs import run_as_json


def add_arguments(parser: ArgumentParser) -> None:
    add_command(parser)
    add_store(parser, COPY_TO_MONGO)
    add_json(parser)


def run(args: Namespace) -> int:
    program = Program.of_command(args.command or [], args.input)
    store = FolderStore(args.file_storage)
    started = time.time()
    # An attended job gets the terminal's input and shows its output, which would spoil the JSON.
    job = CommandJob(program, is_attended=not args.json)
    with mirroring(args, store) as copy_to_mongo, one_at_a_time() as workers:
        record = run_one_job(job, store, workers)
        copy_to_mongo(record.id)
    for line in settle_files(store, [record.id], since=started):
        warn(line)

    if args.json:
        say_json(run_as_json(record) | {"footprint": record.meta.get("footprint")})
    else:
        say(f"\nRun {record.id} is saved in {record.folder}")
        if record.footprint:
            say("\n".join(footprint_lines(record.footprint)))
    if record.failure:
        tell(f"error: run {record.id} is {record.status}: {record.failure}")
        return 1
    if record.footprint and record.footprint.exit_status:
        return 1
    return 0
