"""The options that `show` and `predict` share for choosing which rows to flag as positive."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace

import numpy as np

from experiments.analysis.decisions.flagging import Policy
from experiments.config.values import parse_scalar
from experiments.store.predictions import Predictions
from experiments.store.records import Record
from mlcore.errors import InputError
from mlcore.rules import is_number

MAX_COST_RATIO = 1e9


def add_policy(parser: ArgumentParser) -> None:
    rule = parser.add_mutually_exclusive_group()
    rule.add_argument(
        "--threshold", type=share, metavar="P", help="flag the rows with at least this probability"
    )
    rule.add_argument(
        "--top", type=_share_above_0, metavar="SHARE", help="flag the riskiest rows, such as 10%%"
    )
    parser.add_argument(
        "--cost",
        type=cost_ratio,
        metavar="RATIO",
        help="what a missed positive costs, in false alarms; "
        "without --threshold or --top, flag rows so that the total cost is least",
    )


def share(text: str) -> float:
    """A number from 0 to 1, written as 0.1, 1/10 or 10%."""
    value = _number(text.removesuffix("%"))
    if text.endswith("%"):
        value /= 100
    if not 0 <= value <= 1:
        raise ArgumentTypeError(f"must be from 0 to 1, such as 0.1 or 10%; got {text}")
    return value


def _share_above_0(text: str) -> float:
    value = share(text)
    if value == 0:
        raise ArgumentTypeError("must be above 0")
    return value


def cost_ratio(text: str) -> float:
    value = _number(text)
    if value > MAX_COST_RATIO:
        raise ArgumentTypeError(f"must be at most {MAX_COST_RATIO:,.0f}; got {text}")
    if math.isnan(value) or value <= 0:
        raise ArgumentTypeError(f"must be a number above 0, such as 5 or 1/2; got {text}")
    return value


def _number(text: str) -> float:
    """The number that the text stands for, or NaN if it is not a number."""
    value = parse_scalar(text.strip())
    return float(value) if is_number(value) else math.nan


def policy_in(args: Namespace) -> Policy | None:
    if args.threshold is None and args.top is None and args.cost is None:
        return None
    return Policy(args.threshold, args.top, args.cost)


def held_out_of(record: Record) -> Predictions:
    held_out = Predictions.of(record)
    if held_out is None:
        raise InputError(
            f"run {record.id} keeps no held-out predictions; "
            "if it cross-validated a model, rerun it to get them"
        )
    return held_out


def check_finite(record: Record, held_out: Predictions) -> None:
    are_finite = np.isfinite(held_out.probabilities).all() and np.isfinite(held_out.predicted).all()
    if not are_finite:
        raise InputError(f"some of run {record.id}'s held-out predictions are NaN or infinite")


def check_two_classes(record: Record, held_out: Predictions) -> None:
    if held_out.n_classes == 2:
        return
    what_it_predicts = f"{held_out.n_classes} classes" if held_out.n_classes else "a number"
    raise InputError(
        f"--threshold, --top and --cost choose between two classes, but run {record.id} "
        f"predicts {what_it_predicts}"
    )
