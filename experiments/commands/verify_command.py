"""Run a bundle's runs again, in a scratch store, and check each against its record.

A run passes if it is identical, differs in the last digits only, or is accepted under --tolerance
or --times. Exits 0 if every run passes and no file has changed since the export. Else it exits 1,
with the cause.

examples:
  python -m experiments verify paper.zip
  python -m experiments verify paper.zip --trust --data ~/tables
"""

import os
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from experiments.checking.repeating import runnable_of
from experiments.checking.verdicts import PASSING
from experiments.checking.verifying import Supplies, verify_runs
from experiments.commands.arguments import add_json
from experiments.commands.criteria import add_criteria, criteria_for
from experiments.config.names import listing
from experiments.config.paths import absolute
from experiments.execution.trust import Runnable, Trust
from experiments.store.bundle import Bundle, open_bundle
from experiments.store.folders import FolderRecord
from experiments.terminal.streams import say, say_json
from experiments.views.verdicts import verification_as_json, verification_lines
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "bundle", metavar="FILE", help="a zip file from `export`, or the folder that it unzips to"
    )
    parser.add_argument("--trust", action="store_true", help="run the code that the bundle holds")
    parser.add_argument(
        "--data",
        metavar="DIR",
        help="the folder with any data that the bundle lacks "
        "(default with --trust: the current folder)",
    )
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="the interpreter for the bundle's programs "
        "(default: the author's if it exists here, else ours)",
    )
    add_criteria(parser)
    add_json(parser)


def run(args: Namespace) -> int:
    with open_bundle(Path(args.bundle).expanduser()) as bundle:
        records = _all_runs(bundle, args.bundle)
        runnables = [_runnable(record) for record in records]
        Trust(args.trust).check(args.bundle, runnables, to_read="its _sources")
        verdicts = verify_runs(records, bundle, _supplies(args), criteria_for(records, args))
    if args.json:
        say_json([verification_as_json(verdict) for verdict in verdicts])
    else:
        say("\n".join(verification_lines(verdicts)))
    have_passed = all(verdict.finding in PASSING for verdict in verdicts)
    return 0 if have_passed else 1


def _runnable(record: FolderRecord) -> Runnable:
    """What the run would start: an experiment's name, a script's file name or a command's words."""
    # Without `copies={}`, `runnable_of` would read files outside the bundle.
    runnable = runnable_of(record, copies={})
    if isinstance(runnable, str):
        return Path(runnable).name
    return runnable


def _supplies(args: Namespace) -> Supplies:
    """The data folder and the interpreter that the user offers to the bundle's runs."""
    # The bundle chooses which files to read, so the current folder is a default only with --trust.
    default_folder = "." if args.trust else None
    folder = args.data or default_folder
    interpreter = None
    if args.python:
        found = shutil.which(os.path.expanduser(args.python))
        if found is None:
            raise InputError(f"--python: there is no program {args.python}")
        interpreter = os.path.abspath(found)
    data_folder = absolute(folder, Path.cwd()) if folder else None
    return Supplies(data_folder=data_folder, python=interpreter)


def _all_runs(bundle: Bundle, name: str) -> list[FolderRecord]:
    ids = bundle.store.ids()
    exported_ids = list(bundle.copies.keys())
    missing = set(exported_ids) - {str(run_id) for run_id in ids}
    if missing or not ids:
        raise InputError(
            f"{name} is damaged: it lacks some of its runs, which should be {listing(exported_ids)}"
        )
    records = [bundle.store.read(run_id) for run_id in ids]
    for record in records:
        record.refuse_if_incomplete()
    return records
