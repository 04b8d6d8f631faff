"""Write runs into one HTML file that works offline.

examples:
  python -m experiments report 1 2 3 -o forests.html
  python -m experiments report --sweep last -o sweep.html
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from experiments.analysis.report import report_content
from experiments.commands.arguments import add_store, readable_runs, store_to_read
from experiments.store.files import output
from experiments.store.sweeps import sweeps_among
from experiments.terminal.streams import say, say_json
from experiments.views.page import render_report
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="default: all runs")
    parser.add_argument(
        "--sweep", "--study", metavar="ID", help="this sweep's or study's trials; `last` is an id"
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", default="report.html", help="default: report.html"
    )
    parser.add_argument("--title", default="Experiment report")
    add_store(parser)


def run(args: Namespace) -> None:
    if (path := Path(args.output).expanduser()).is_file() and not _is_a_report(path):
        raise InputError(f"{args.output} exists and is not a report; choose another name with -o")
    store = store_to_read(args)
    named = [store.get(run_id) for run_id in args.ids]
    others = readable_runs(store, args.sweep) if args.sweep or not named else []
    others = [record for record in others if not record.is_aside] or others
    records = list({record.id: record for record in named + others}.values())
    if not records:
        raise InputError(f"there are no runs in {store}")
    sweeps = sweeps_among(store, others)
    if args.sweep:  # and not the others that share its trials
        sweeps = {others[0].sweep.id: others} if others[0].sweep else {}
    with output(args.output) as put:
        put(render_report(args.title, report_content(records, sweeps)))
    if args.json:
        say_json({"file": args.output, "runs": [record.id for record in records]})
    else:
        say(f"Wrote {len(records):,} runs to {args.output}")


def _is_a_report(path: Path) -> bool:
    with open(path, "rb") as file:
        start = file.read(1000)
    return not start or b"img-src data:; style-src 'unsafe-inline'; script-src 'nonce-" in start
