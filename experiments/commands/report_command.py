"""Write runs into one HTML file that works offline.

examples:
  python -m experiments report last --cost 5
  python -m experiments report 1 2 3 -o forests.html
  python -m experiments report --sweep last -o sweep.html
  python -m experiments report --by algo,lr --metric return:last10
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from experiments.analysis.grouping import having_keys
from experiments.commands.arguments import (
    add_by,
    add_json,
    add_metric,
    add_selection,
    add_store,
    store_to_read,
)
from experiments.commands.output import output
from experiments.commands.policy import cost_ratio
from experiments.config.names import counted
from experiments.store.filters import refuse_unknown_score
from experiments.store.predictions import PREDICTIONS_FILE
from experiments.store.records import Record, Store
from experiments.store.score import Score
from experiments.store.selection import select_runs
from experiments.store.sweeps import sweeps_among
from experiments.terminal.streams import say, say_json
from experiments.views.report.content import report_on
from experiments.views.report.page import is_empty_or_a_report, render_report
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_selection(parser)
    add_by(parser)
    add_metric(parser)
    parser.add_argument(
        "--cost",
        type=cost_ratio,
        metavar="RATIO",
        help="what a missed positive costs, in false alarms, for the chart of costs",
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", default="report.html", help="default: report.html"
    )
    parser.add_argument("--title", default="Experiment report")
    add_store(parser)
    add_json(parser)


def run(args: Namespace) -> None:
    path = Path(args.output).expanduser()
    if path.is_file() and not is_empty_or_a_report(path):
        raise InputError(f"{args.output} exists and is not a report; choose another name with -o")
    store = store_to_read(args)
    selection = select_runs(store, args.words, args.sweep)
    has_ids_or_filters = bool(args.words)
    if not has_ids_or_filters:
        # Runs that `reproduce` made are set aside. Report on them only if there are no others.
        own_runs = [record for record in selection.matched if not record.is_from_reproduce]
        if own_runs:
            selection.matched = own_runs
    records = selection.runs
    if not records:
        raise InputError(f"there are no such runs in {store}")
    if args.by and not having_keys(args.by, records):
        raise InputError(f"no run has all of the keys {', '.join(args.by)}")
    metric = Score.parse(args.metric) if args.metric else None
    if metric:
        refuse_unknown_score(metric, records)
    if args.cost is not None:
        can_chart_costs = any(_predicts_two_classes(record) for record in records)
        if not can_chart_costs:
            raise InputError("--cost needs a run with held-out predictions of two classes")

    sweeps = _sweeps(store, selection.matched, is_one_sweep=bool(args.sweep))
    with output(args.output) as write:
        report = report_on(records, sweeps, metric, args.by, args.cost)
        write(render_report(args.title, report))
    if args.json:
        say_json({"file": args.output, "runs": [record.id for record in records]})
    else:
        say(f"Wrote {counted(len(records), 'run')} to {args.output}")


def _predicts_two_classes(record: Record) -> bool:
    has_two_classes = record.confusion is not None and len(record.confusion.labels) == 2
    return has_two_classes and PREDICTIONS_FILE in record.artifacts


def _sweeps(store: Store, records: list[Record], is_one_sweep: bool) -> dict[str, list[Record]]:
    """The runs of each sweep to report on, by the sweep's id."""
    if not is_one_sweep:
        return sweeps_among(store, records)
    # `sweeps_among` would add any other sweep that shares these runs, but only one was asked for.
    sweep = records[0].sweep if records else None
    return {sweep.id: records} if sweep else {}
