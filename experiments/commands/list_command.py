"""List recorded runs, with the config keys that vary among them.

examples:
  python -m experiments list hr_forest n_trees=20 --sort result
  python -m experiments list 'result>0.9' seed=1,2 tags=paper --sort opt.lr:desc
  python -m experiments list --sweep last --csv > trials.csv
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from experiments.analysis.summaries import local_time, summary, varying_keys
from experiments.commands.arguments import add_store, readable_runs, store_to_read
from experiments.store.filters import FIELDS, filtered, ordered, split_direction
from experiments.store.records import Record
from experiments.terminal.streams import say, say_json, write_data
from experiments.views.spreadsheet import to_csv
from experiments.views.text import cell, score, table

STATUSES = ("COMPLETED", "FAILED", "INTERRUPTED", "RUNNING", "DEAD", "QUEUED", "TIMEOUT")
MOST_SCORES = 4  # shown for runs that have no one result


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "filters", nargs="*", metavar="FILTER", help="EXPERIMENT, KEY=A,B, KEY!=A or KEY>NUMBER"
    )
    parser.add_argument("--all", action="store_true", help="also the runs that `reproduce` made")
    parser.add_argument(
        "--status", type=str.upper, choices=STATUSES, metavar="STATUS", help=", ".join(STATUSES)
    )
    parser.add_argument("--sweep", metavar="ID", help="only this sweep's trials; `last` is an id")
    parser.add_argument(
        "--sort",
        metavar="KEY[:asc|:desc]",
        help="default: a score best first, anything else rising",
    )
    parser.add_argument("--reverse", action="store_true", help="reverse the order")
    parser.add_argument("--csv", action="store_true", help="print CSV, with every score")
    add_store(parser)


def run(args: Namespace) -> None:
    store = store_to_read(args)
    records = readable_runs(store, args.sweep)
    is_asked_for = args.all or any(word.startswith(("comment", "id=")) for word in args.filters)
    records = filtered(
        records, [*args.filters, *([f"status={args.status}"] if args.status else [])]
    )
    n_aside = 0 if is_asked_for else sum(record.is_aside for record in records)
    records = [record for record in records if is_asked_for or not record.is_aside]
    sort_key, direction = split_direction(args.sort or "")
    if sort_key:
        records = ordered(records, sort_key, direction)
    if args.reverse:
        records.reverse()
    if args.json:
        say_json([summary(record) for record in records])
        return
    keys = varying_keys(records)
    if args.csv:
        scores = list(dict.fromkeys(name for record in records for name in record.scores))
        rows: list[list[Any]] = [[*FIELDS, *keys, *scores, "comment"]]
        for record, row in zip(records, map(summary, records), strict=True):
            config = [
                v if isinstance(v := record.settings.get(key, ""), float) else cell(v)
                for key in keys
            ]
            rows.append(
                [
                    *(row[f] for f in FIELDS),
                    *config,
                    *map(row["scores"].get, scores),
                    row["comment"],
                ]
            )
        write_data(to_csv(rows))
    elif records:
        notes = [
            key for key in ("tags", "comment") if any(getattr(record, key) for record in records)
        ]
        scores = list(
            dict.fromkeys(name for r in records if r.result is None for name in r.scores)
        )[:MOST_SCORES]
        scores += (
            [sort_key]
            if sort_key not in scores and any(sort_key in r.scores for r in records)
            else []
        )
        keys = [key for key in keys if key != "tags"]
        say(
            table(
                [
                    [*FIELDS, *scores, *keys, *notes],
                    *(_row(record, scores, keys, notes) for record in records),
                ]
            )
        )
    else:
        say(f"No such runs in {store}.")
    if n_aside and not args.csv:
        say(f"{n_aside:,} runs of `reproduce` are left out; --all shows them.")


def _row(record: Record, scores: list[str], keys: list[str], notes: list[str]) -> list[Any]:
    seconds = "-" if record.seconds is None else f"{record.seconds:.1f}"
    numbers = map(score, [record.result, *map(record.scores.get, scores)])
    texts = [
        *(record.settings.get(key, "") for key in keys),
        *(getattr(record, key) or "" for key in notes),
    ]
    return [record.id, record.name, record.status, local_time(record), seconds, *numbers, *texts]
