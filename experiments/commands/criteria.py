"""The options by which `rerun` and `verify` judge a run that does not repeat to the bit."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from experiments.checking.ignoring import refuse_unmatched
from experiments.checking.plausibility import FEWEST_REPEATS
from experiments.checking.verdicts import RerunCriteria
from experiments.store.records import Record
from mlcore.rules import NONE, check, number, one_of, whole

MOST_TIMES = 1000  # the limit of --times, since each repeat is a whole run

_SHARE = number("from 0 and below 1, such as 0.01 for 1%", lambda x: 0 <= x < 1)
_RULES = {
    "--tolerance": _SHARE | NONE,
    "--times": one_of(1) | whole(FEWEST_REPEATS, MOST_TIMES),
}


def add_criteria(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--tolerance",
        type=float,
        metavar="SHARE",
        help="let each number be off by this share of its recorded value",
    )
    parser.add_argument(
        "--times",
        type=int,
        default=1,
        metavar="N",
        help="repeat N times, and say whether the recorded score is plausible among the repeats",
    )
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="NAME",
        help="a value not to compare, such as fps or 'gpu*'; "
        "timings are ignored too, unless you give `--ignore none`",
    )


def criteria_for(records: Sequence[Record], args: Namespace) -> RerunCriteria:
    check({"--tolerance": args.tolerance, "--times": args.times}, _RULES)
    ignored = []
    for names in args.ignore:  # --ignore may be repeated, and each may list several names
        ignored += names.split(",")
    refuse_unmatched(ignored, records)
    return RerunCriteria(args.tolerance, ignored, args.times)
