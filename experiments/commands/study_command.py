"""Run every method on every table, and print a table for a paper, with ranks and tests.

A trial that the store has is not run again, so another --format takes no time.

examples:
  python -m experiments study configs/breiman2001/study.yaml --trust
  python -m experiments study study.yaml --format latex --diagram ranks.png > table.tex
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from experiments.analysis.across_tables import study_results
from experiments.commands.arguments import COPY_TO_MONGO, add_store, add_trust, add_workers
from experiments.commands.driving import account_as_data, driving, failure_lines
from experiments.execution.trust import Trust
from experiments.store.fields import SweepTrial
from experiments.store.files import write_atomically
from experiments.sweeps.study import read_study
from experiments.terminal.streams import say, say_json, tell, warn, write_data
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
    add_workers(parser)
    add_trust(parser)
    add_store(parser, COPY_TO_MONGO)


def run(args: Namespace) -> int:
    if args.diagram and (args.diagram.suffix.lower() != ".png" or not args.diagram.parent.is_dir()):
        raise InputError(
            f"--diagram must name a .png file in a folder that exists; got {args.diagram}"
        )
    study = read_study(args.file, Trust(args.trust, args.script))
    with driving(args, SweepTrial(study.id, "", [], is_study=True), len(study.trials)) as driver:
        outcomes = driver.run(study.trials)
    results, account = study_results(outcomes, driver.store.read), account_as_data(driver)
    if args.json:
        say_json({"study": study.id, **account, **results})
    else:
        # Only the table goes to standard output, so that it can be sent to a file.
        tell("\n".join([f"Study {study.id}: {driver.account}", *failure_lines(driver), ""]))
        (write_data if args.format == "csv" else say)(FORMATS[args.format](results))
    if args.diagram and not results["critical_difference"]:
        warn("no diagram: it takes two methods with results on two tables")
    elif args.diagram:
        from experiments.views.figures import critical_difference

        write_atomically(
            args.diagram, critical_difference(results["ranks"], results["critical_difference"])
        )
    return int(bool(account["failed"]))
