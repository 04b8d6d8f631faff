"""Run every method on every table, and print a table for a paper, with ranks and tests.

A trial that the store has is not run again, so another --format takes no time.

examples:
  python -m experiments study configs/breiman2001/study.yaml --trust
  python -m experiments study study.yaml --format latex --diagram ranks.png > table.tex
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from experiments.analysis.across_tables import MethodTests
from experiments.analysis.study import study_results
from experiments.commands.arguments import (
    COPY_TO_MONGO,
    add_inputs,
    add_json,
    add_store,
    add_trust,
    add_workers,
)
from experiments.commands.driving import driving, notes_on_files
from experiments.execution.trust import Trust
from experiments.store.fields import SweepTrial
from experiments.store.files import write_atomically
from experiments.sweeps.study import read_study
from experiments.sweeps.subjects import Subjects
from experiments.terminal.streams import say, say_json, tell, warn, write_data
from experiments.views.accounts import account_as_json, account_line, failure_lines
from experiments.views.study_findings import study_as_json, warning_lines
from experiments.views.study_table import FORMATS
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="YAML or JSON, with tables, methods, config and seeds"
    )
    parser.add_argument("--format", choices=FORMATS, default="text")
    parser.add_argument(
        "--diagram", metavar="FILE.png", type=Path, help="draw the critical-difference diagram"
    )
    add_inputs(parser)
    add_workers(parser)
    add_trust(parser)
    add_store(parser, COPY_TO_MONGO)
    add_json(parser)


def run(args: Namespace) -> int:
    if args.diagram:
        _check_diagram_path(args.diagram)
    with Subjects(args.input) as subjects:
        study = read_study(args.file, Trust(args.trust, args.script), subjects)
        sweep = SweepTrial(study.id, trial="", keys=[], is_study=True)
        with driving(args, subjects, sweep, len(study.trials)) as driver:
            outcomes = driver.run(study.trials)
    for note in notes_on_files(driver, subjects):
        warn(note)
    results = study_results(outcomes, driver.store.read)
    account = driver.account

    if args.json:
        say_json({"study": study.id, **account_as_json(account), **study_as_json(results)})
    else:
        # Only the table goes to standard output, so that it can be sent to a file.
        heading = f"Study {study.id}: {account_line(account)}"
        tell("\n".join([heading, *failure_lines(account), ""]))
        format_table = FORMATS[args.format]
        if args.format == "csv":  # the only format that has no place for the warnings
            write_data(format_table(results))
            for line in warning_lines(results):
                tell(line)
        else:
            say(format_table(results))
    if args.diagram:
        _draw_diagram(results.tests, args.diagram)
    return 1 if account.failed else 0


def _check_diagram_path(path: Path) -> None:
    if path.suffix.lower() != ".png" or not path.parent.is_dir():
        raise InputError(f"--diagram must name a .png file in a folder that exists; got {path}")


def _draw_diagram(tests: MethodTests, path: Path) -> None:
    if tests.critical_difference is None:
        warn("no diagram: it takes two methods with results on two tables")
        return
    from experiments.views.figures import critical_difference  # matplotlib is slow to import

    write_atomically(path, critical_difference(tests))
