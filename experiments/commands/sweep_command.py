"""Run an experiment over many settings, and rank them.

KEY=A,B,C lists values; KEY=LOW..HIGH and KEY=log:LOW..HIGH give ranges, for --search random or
tpe. Every setting is run with each of the seeds. A trial that the store has is not run again.

examples:
  python -m experiments sweep hr_forest n_trees=10,20,50 max_depth=5,10 seed=1,2,3
  python -m experiments sweep linear_regression lr=log:0.001..0.5 --search tpe --trials 30
  python -m experiments sweep configs/sweep_grid.yaml --scheduler tcp://127.0.0.1:8786
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from experiments.analysis.ranking import rank
from experiments.commands.arguments import COPY_TO_MONGO, add_store, add_trust, add_workers
from experiments.commands.driving import MOST_SHOWN, account_as_data, driving, failure_lines
from experiments.execution.trust import Trust
from experiments.store.fields import SweepTrial
from experiments.sweeps.plan import SEARCHES, read_plan
from experiments.sweeps.search import search, validate, why_fewer
from experiments.terminal.streams import say, say_json
from experiments.views.text import mean_and_sd, table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "what",
        metavar="EXPERIMENT | FILE",
        help="an experiment, a script, or a plan in YAML or JSON",
    )
    parser.add_argument("words", nargs="*", metavar="KEY=VALUES | NAMED_CONFIG")
    parser.add_argument(
        "--search", choices=SEARCHES, help="default: grid, or random if there is a range"
    )
    parser.add_argument(
        "--trials", type=int, metavar="N", help="settings that random or tpe tries (default: 20)"
    )
    parser.add_argument(
        "--metric", metavar="SCORE[:asc|:desc]", help="default: the result, or its first number"
    )
    add_workers(parser)
    add_trust(parser)
    add_store(parser, COPY_TO_MONGO)


def run(args: Namespace) -> int:
    plan = read_plan(
        args.what, args.words, args.search, args.trials, Trust(args.trust, args.script)
    )
    sweep = SweepTrial(plan.id, "", list(plan.axes), metric=args.metric)
    with driving(args, sweep, plan.size, lambda: validate(plan)) as driver:
        from experiments.analysis.conclusion import conclude  # SciPy loads while the workers start

        search(plan, driver.run)
    rankings, account = rank(driver.outcomes.values()), account_as_data(driver)
    conclusions = [conclude(ranking, driver.store.read) for ranking in rankings]
    notes = [f"That is fewer than the {plan.size:,} asked for: {why_fewer(plan)}."] * (
        account["trials"] < plan.size
    )
    if args.json:
        rows = [row for ranking in rankings for row in ranking]
        say_json(
            {
                "sweep": plan.id,
                **account,
                "ranking": rows,
                "conclusions": conclusions,
                "notes": notes,
            }
        )
    else:
        say("\n".join([f"Sweep {plan.id}: {driver.account}", *notes, ""]))
        for ranking, conclusion in zip(rankings, conclusions, strict=True):
            heading = [f"{ranking[0]['result_name']} on {ranking[0]['table'] or 'no table'}"] * (
                len(rankings) > 1
            )
            say("\n".join([*heading, _table(ranking), "", *conclusion["lines"], ""]))
        charts = [
            f"For charts: python -m experiments report --sweep {plan.id} -o sweep.html"
        ] * bool(rankings)
        say("\n".join(failure_lines(driver) + charts))
    return int(bool(account["failed"]))


def _table(ranking: list[dict[str, Any]]) -> str:
    rows = [["rank", *ranking[0]["parameters"], ranking[0]["result_name"], "runs"]]
    for place, row in enumerate(ranking[:MOST_SHOWN], 1):
        rows.append(
            [
                "-" if row["unscored"] else place,
                *row["parameters"].values(),
                mean_and_sd(row["results"]),
                row["runs"],
            ]
        )
    return table(rows) + f"\n... and {len(ranking) - MOST_SHOWN:,} more settings" * (
        len(ranking) > MOST_SHOWN
    )
