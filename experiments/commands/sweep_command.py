"""Run an experiment over many settings, and rank them.

KEY=A,B,C lists values; KEY=LOW..HIGH and KEY=log:LOW..HIGH give ranges, for --search random or
tpe. Every setting is run with each of the seeds. A trial already in the store is not run again.

examples:
  python -m experiments sweep hr_forest n_trees=10,20,50 max_depth=5,10 seed=1,2,3 --refit
  python -m experiments sweep linear_regression lr=log:0.001..0.5 --search tpe --trials 30
  python -m experiments sweep configs/sweep_grid.yaml --scheduler tcp://127.0.0.1:8786
  python -m experiments sweep lr=0.01,0.1 seed=1,2 -- python -m pkg.train --config=small
"""

from argparse import ArgumentParser, Namespace
from importlib import import_module
from typing import Any, NamedTuple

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
from experiments.commands.driving import driving, settle_trial_files
from experiments.commands.refitting import Winner, store_options, train, trained_lines
from experiments.execution.trust import Trust
from experiments.store.fields import SweepTrial
from experiments.store.folders import FolderStore
from experiments.sweeps.plan import SEARCHES, Plan, Request, read_plan
from experiments.sweeps.pruning import Pruner
from experiments.sweeps.refit import check_can_refit, refit_of
from experiments.sweeps.search import search, validate
from experiments.sweeps.subjects import Subjects
from experiments.terminal.spelling import our_program
from experiments.terminal.streams import say, say_json, warn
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
from experiments.views.saved_models import how_to_refit_line


class Findings(NamedTuple):
    account: Account
    notes: list[str]
    rankings: list[Ranking]
    conclusions: list[Conclusion]  # one for each ranking
    more_fields: dict[str, Any]  # for --json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="*",
        metavar="WORD",
        help="an experiment, a script or a sweep file (omit it if you give a command after --); "
        "then any KEY=VALUES and named configs",
    )
    parser.add_argument(
        "--search", choices=SEARCHES, help="default: grid, or random if there is a range"
    )
    parser.add_argument(
        "--trials",
        type=int,
        metavar="N",
        help="how many settings a random or tpe search tries (default: 20)",
    )
    parser.add_argument(
        "--prune",
        action="store_true",
        help="stop each setting whose curve of --metric falls behind the median of earlier ones",
    )
    parser.add_argument(
        "--refit", action="store_true", help="then train the best setting, and save its model"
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
        if args.refit:
            check_can_refit(plan)
        findings = _sweep(plan, args, subjects)
        winners = [_winner(plan, each, args) for each in findings.conclusions]
        if not args.json:  # print now, since the refit may take long
            suggested_refits = [] if args.refit else winners
            _print_text(plan, findings, suggested_refits)
        trainable = [winner for winner in winners if winner is not None]
        if args.refit:
            train(trainable, args, subjects)
    if args.refit and len(trainable) < len(winners):
        warn("a winner is not refitted, since backend=sklearn saves no model")
    if args.json:
        say_json(_as_json(plan, findings, winners))
    else:
        refit_lines = trained_lines(trainable, args)
        if refit_lines:
            say("\n".join(refit_lines))
    account = findings.account
    has_failed_refit = any(winner.has_failed for winner in trainable)
    if account.failed or account.interrupted or has_failed_refit:
        return 1
    return 0


def _sweep(plan: Plan, args: Namespace, subjects: Subjects) -> Findings:
    # The driver fills in `trial` for each run.
    sweep = SweepTrial(plan.id, trial="", keys=list(plan.axes), metric=plan.metric)
    with driving(args, subjects, sweep, plan.size, lambda: validate(plan)) as driver:
        if subjects.has_installed_experiment:
            # The conclusion needs this slow import, so it is done while the workers start.
            import_module("scipy.special")
        pruner = Pruner(driver) if plan.prunes else None
        search(plan, driver.run, pruner)
    account = driver.account
    notes = shortfall_lines(account, plan.size, plan.search) + settle_trial_files(driver, subjects)
    more_fields = {}
    if pruner:
        notes += pruning_lines(account, pruner.watched)
        more_fields["pruning"] = pruning_as_json(account, pruner.watched)
    rankings = rank(account.outcomes)
    n_pruned = len(account.pruned)
    conclusions = [conclude(each, driver.store.read, setting_label, n_pruned) for each in rankings]
    return Findings(account, notes, rankings, conclusions, more_fields)


def _winner(plan: Plan, conclusion: Conclusion, args: Namespace) -> Winner | None:
    """The conclusion's best setting, ready to be refitted; None if it would save no model."""
    store = FolderStore(args.file_storage)
    refit = refit_of(plan, conclusion.best, store, store_options(args))
    return Winner(refit) if refit else None


def _as_json(plan: Plan, findings: Findings, winners: list[Winner | None]) -> dict[str, Any]:
    conclusions = []
    for conclusion, winner in zip(findings.conclusions, winners, strict=True):
        refit = winner.as_json() if winner else None
        conclusions.append(conclusion_as_json(conclusion) | {"refit": refit})
    settings = [setting for ranking in findings.rankings for setting in ranking]
    return {
        "sweep": plan.id,
        **account_as_json(findings.account),
        "ranking": [setting_as_json(setting) for setting in settings],
        "conclusions": conclusions,
        "notes": findings.notes,
        **findings.more_fields,
    }


def _print_text(plan: Plan, findings: Findings, suggested_refits: list[Winner | None]) -> None:
    rankings = findings.rankings
    lines = [f"Sweep {plan.id}: {account_line(findings.account)}"]
    lines += findings.notes
    lines.append("")
    for ranking, conclusion in zip(rankings, findings.conclusions, strict=True):
        if len(rankings) > 1:
            lines.append(ranking_heading(ranking))
        lines += [ranking_table(ranking), "", *conclusion_lines(conclusion), ""]
    lines += failure_lines(findings.account)
    for winner in suggested_refits:
        if winner is not None:
            lines.append(how_to_refit_line(winner.refit.trial.parameters, winner.refit.command))
    if rankings:
        lines.append(f"For charts: {our_program()} report --sweep {plan.id} -o sweep.html")
    say("\n".join(lines))
