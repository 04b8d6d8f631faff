"""Run an experiment over many settings, and rank them.

KEY=A,B,C lists values; KEY=LOW..HIGH and KEY=log:LOW..HIGH give ranges, for --search random or
tpe. Every setting is run with each of the seeds. A trial that the store has is not run again.

examples:
  python -m experiments sweep hr_forest n_trees=10,20,50 max_depth=5,10 seed=1,2,3
  python -m experiments sweep linear_regression lr=log:0.001..0.5 --search tpe --trials 30
  python -m experiments sweep configs/sweep_grid.yaml --scheduler tcp://127.0.0.1:8786
  python -m experiments sweep lr=0.01,0.1 seed=1,2 -- python -m pkg.train --config=small
"""

from argparse import ArgumentParser, Namespace
from importlib import import_module
from typing import Any

from experiments.analysis.account import Account
from experiments.analysis.conclusion import Conclusion, conclude
from experiments.analysis.ranking import Ranking, rank
from experiments.commands.arguments import (
    COPY_TO_MONGO,
    add_command,
    add_json,
    add_metric,
    add_store,
    add_trust,
    add_workers,
)
from experiments.commands.driving import driving, notes_on_files
from experiments.execution.trust import Trust
from experiments.store.fields import SweepTrial
from experiments.sweeps.plan import SEARCHES, Plan, Request, read_plan
from experiments.sweeps.pruning import Pruner
from experiments.sweeps.search import search, validate
from experiments.sweeps.subjects import Subjects
from experiments.terminal.streams import say, say_json
from experiments.views.accounts import (
    account_as_json,
    account_line,
    failure_lines,
    pruning_as_json,
    pruning_lines,
    shortfall_lines,
)
from experiments.views.rankings import (
    conclusion_as_json,
    conclusion_lines,
    ranking_heading,
    ranking_table,
    setting_as_json,
    setting_label,
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="*",
        metavar="WORD",
        help="an experiment, a script or a sweep file, unless a command follows --; "
        "then any KEY=VALUES and named configs",
    )
    parser.add_argument(
        "--search", choices=SEARCHES, help="default: grid, or random if there is a range"
    )
    parser.add_argument(
        "--trials", type=int, metavar="N", help="settings that random or tpe tries (default: 20)"
    )
    parser.add_argument(
        "--prune",
        action="store_true",
        help="stop each setting whose curve of --metric falls behind the median of earlier ones",
    )
    add_metric(parser)
    add_command(parser)
    add_workers(parser)
    add_trust(parser)
    add_store(parser, COPY_TO_MONGO)
    add_json(parser)


def run(args: Namespace) -> int:
    request = Request(args.words, args.command, args.search, args.trials, args.metric, args.prune)
    with Subjects(args.input) as subjects:
        plan = read_plan(request, Trust(args.trust, args.script), subjects)
        sweep = SweepTrial(plan.id, trial="", keys=list(plan.axes), metric=plan.metric)
        with driving(args, subjects, sweep, plan.size, lambda: validate(plan)) as driver:
            if subjects.has_ours:
                # The conclusion needs this slow import, so it is done while the workers start.
                import_module("scipy.special")
            pruner = Pruner(driver) if plan.prunes else None
            search(plan, driver.run, pruner)
    account = driver.account
    notes = shortfall_lines(account, plan.size, plan.search) + notes_on_files(driver, subjects)
    more_fields = {}
    if pruner:
        notes += pruning_lines(account, pruner.watched)
        more_fields["pruning"] = pruning_as_json(account, pruner.watched)
    rankings = rank(account.outcomes)
    n_pruned = len(account.pruned)
    conclusions = [conclude(each, driver.store.read, setting_label, n_pruned) for each in rankings]
    if args.json:
        say_json(_as_json(plan, account, notes, rankings, conclusions) | more_fields)
    else:
        _print_text(plan, account, notes, rankings, conclusions)
    return 1 if account.failed or account.interrupted else 0


def _as_json(
    plan: Plan,
    account: Account,
    notes: list[str],
    rankings: list[Ranking],
    conclusions: list[Conclusion],
) -> dict[str, Any]:
    return {
        "sweep": plan.id,
        **account_as_json(account),
        "ranking": [setting_as_json(setting) for ranking in rankings for setting in ranking],
        "conclusions": [conclusion_as_json(conclusion) for conclusion in conclusions],
        "notes": notes,
    }


def _print_text(
    plan: Plan,
    account: Account,
    notes: list[str],
    rankings: list[Ranking],
    conclusions: list[Conclusion],
) -> None:
    lines = [f"Sweep {plan.id}: {account_line(account)}"]
    lines += notes
    lines.append("")
    for ranking, conclusion in zip(rankings, conclusions, strict=True):
        if len(rankings) > 1:
            lines.append(ranking_heading(ranking))
        lines += [ranking_table(ranking), "", *conclusion_lines(conclusion), ""]
    lines += failure_lines(account)
    if rankings:
        lines.append(f"For charts: python -m experiments report --sweep {plan.id} -o sweep.html")
    say("\n".join(lines))
