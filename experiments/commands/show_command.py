"""Show one run: its config, scores, warnings, folds, importances and artifacts.

With --threshold, --top or --cost, show instead what to expect if that option decides which rows
are flagged as positive.

examples:
  python -m experiments show last
  python -m experiments show last --cost 5
  python -m experiments show last --predictions > held_out.csv
"""

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

from experiments.analysis.decisions.calibration import calibration_of
from experiments.analysis.decisions.flagging import Decision, Policy, decide
from experiments.commands.arguments import ONE_RUN, add_json, add_store, store_to_read
from experiments.commands.policy import (
    add_policy,
    check_finite,
    check_two_classes,
    held_out_of,
    policy_in,
)
from experiments.store.predictions import Predictions
from experiments.store.records import Record
from experiments.store.selection import select_one_run
from experiments.terminal.streams import say, say_json, warn, write_data
from experiments.views import decisions
from experiments.views.held_out import held_out_rows
from experiments.views.one_run import details_as_json, paragraphs_about
from experiments.views.spreadsheet import to_csv
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=ONE_RUN)
    parser.add_argument(
        "--predictions", action="store_true", help="print each row's held-out prediction, as CSV"
    )
    add_policy(parser)
    add_store(parser)
    add_json(parser)


def run(args: Namespace) -> None:
    record = select_one_run(store_to_read(args), args.id)
    policy = policy_in(args)
    if args.predictions:
        _print_predictions(record, policy, args.json)
    elif args.json:
        say_json(details_as_json(record) | _decisions_as_json(record, policy))
    elif policy:
        _print_decision(record, policy)
    else:
        # Print each paragraph as it is made, since a damaged record may raise partway through.
        for position, paragraph in enumerate(paragraphs_about(record)):
            is_first = position == 0
            say(paragraph if is_first else f"\n{paragraph}")
        _print_calibration(record)


def _decision(record: Record, held_out: Predictions, policy: Policy) -> Decision:
    check_two_classes(record, held_out)
    check_finite(record, held_out)
    return decide(held_out, policy)


def _print_decision(record: Record, policy: Policy) -> None:
    held_out = held_out_of(record)
    decision = _decision(record, held_out, policy)
    positive = decisions.positive_name(record, held_out)
    say("\n".join(decisions.decision_lines(decision, positive)))
    for doubt in decisions.doubts_about_new_rows(record):
        say(f"Warning: {doubt}")
    _print_calibration(record)


def _held_out_probabilities(record: Record) -> Predictions | None:
    """The run's held-out predictions, if those are probabilities and can be read."""
    try:
        # Only a run that predicts classes has a confusion matrix.
        held_out = Predictions.of(record) if record.confusion else None
        if held_out:
            check_finite(record, held_out)
    except InputError as error:
        warn(f"{error}, so nothing is said of calibration")
        return None
    if held_out and held_out.are_probabilities:
        return held_out
    return None


def _print_calibration(record: Record) -> None:
    held_out = _held_out_probabilities(record)
    if held_out:
        calibration = calibration_of(held_out)
        say("\n" + decisions.calibration_line(calibration, record, held_out))


def _decisions_as_json(record: Record, policy: Policy | None) -> dict[str, Any]:
    fields = {}
    if policy:
        decision = _decision(record, held_out_of(record), policy)
        fields["decision"] = decisions.decision_as_json(decision)
    held_out = _held_out_probabilities(record)
    if held_out:
        fields["calibration"] = decisions.calibration_as_json(calibration_of(held_out))
    return fields


def _print_predictions(record: Record, policy: Policy | None, as_json: bool) -> None:
    held_out = held_out_of(record)
    if policy:
        flags = _decision(record, held_out, policy).flags
        negative = 1 - held_out.positive  # the two classes are 0 and 1
        classes = np.where(flags, held_out.positive, negative)
        held_out = held_out._replace(predicted=classes)
    headings, rows = held_out_rows(held_out)
    if as_json:
        say_json([dict(zip(headings, row, strict=True)) for row in rows])
    else:
        write_data(to_csv([headings, *rows]))
