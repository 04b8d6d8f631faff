"""Compare runs: the config keys that differ, their scores, and whether each differs from the first.

Runs on the same data and folds (give them the same seed) get Nadeau and Bengio's corrected
resampled t-test, with Holm's correction. A group, of ids or by filters, is pooled over its seeds.

examples:
  python -m experiments compare 1 2 --metric kappa
  python -m experiments compare 1,2,3 4,5,6
  python -m experiments compare n_trees=10 'n_trees=50 max_depth=5' --sweep last
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from experiments.analysis.differences import changes_between
from experiments.analysis.ranking import table_of
from experiments.analysis.significance import Group, compare_groups
from experiments.analysis.summaries import summary, varying_keys
from experiments.commands.arguments import add_store, readable_runs, store_to_read
from experiments.config.names import refuse_unknown
from experiments.store.filters import filtered, is_condition
from experiments.store.records import Record, Store
from experiments.terminal.streams import say, say_json
from experiments.views.text import cell, mean_and_sd, table
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID | GROUP", help="two or more; `last` is an id")
    parser.add_argument("--sweep", metavar="ID", help="filters choose among this sweep's trials")
    parser.add_argument("--metric", help="the score to test (default: the first run's result)")
    add_store(parser)


def run(args: Namespace) -> None:
    if len(args.ids) < 2:
        raise InputError("compare needs two or more runs, such as: compare 1 last")
    store = store_to_read(args)
    candidates = readable_runs(store, args.sweep) if any(map(is_condition, args.ids)) else []
    groups = [_group(word, store, candidates) for word in args.ids]
    records = [group.runs[0] for group in groups]
    score_names = list(dict.fromkeys(name for record in records for name in record.scores))
    if args.metric:
        refuse_unknown("metric", [args.metric], score_names)
    keys = varying_keys(
        [record for group in groups for record in group.runs], across_experiments=True
    )
    comparisons = compare_groups(groups[0], groups[1:], args.metric or records[0].result_name)
    changes = {other.id: found for other in records[1:] if (found := _changes(records[0], other))}
    if args.json:
        differences = {key: [record.settings.get(key) for record in records] for key in keys}
        say_json(
            {
                "runs": [summary(record) for group in groups for record in group.runs],
                "config_differences": differences,
                "comparisons": comparisons,
                "changes": changes,
            }
        )
        return
    gap = [""] * (len(records) + 1)
    rows = [
        ["", *(group.name for group in groups)],
        ["experiment", *(record.name for record in records)],
    ]
    rows += [
        [key, *(_values(r.settings.get(key, "-") for r in group.runs) for group in groups)]
        for key in keys
    ]
    rows += [gap, ["result", *(_mean(r.result for r in group.runs) for group in groups)]]
    rows += [
        [name, *(_mean(r.scores.get(name) for r in group.runs) for group in groups)]
        for name in score_names
    ]
    say(table(rows) + ("\n" if keys else "\n\nThe configs are the same."))
    for run_id, found in changes.items():
        say(
            "\n  ".join(
                [f"Between run {records[0].id} and run {run_id}, this differs too:", *found]
            )
        )
    for comparison in comparisons:
        say(comparison["verdict"])


def _group(word: str, store: Store, candidates: list[Record]) -> Group:
    if not is_condition(word):
        runs = [store.get(run_id) for run_id in word.split(",")]
        group = Group(
            f"run{'s' * (len(runs) > 1)} {','.join(str(record.id) for record in runs)}", runs
        )
    elif found := [record for record in filtered(candidates, word.split()) if not record.failure]:
        group = Group(word, [store.read(record.id) for record in found])
    else:
        raise InputError(f"no completed run in {store} has {word}")
    if len(tables := {(table_of(r), r.result_name) for r in group.runs if not r.failure}) > 1:
        raise InputError(
            f"{group.name} mixes {len(tables)} tables or measures, so it cannot be pooled"
        )
    return group


def _values(values: Iterable[object]) -> str:
    return ",".join(dict.fromkeys(map(cell, values)))


def _mean(values: Iterable[float | None]) -> str:
    return mean_and_sd([value for value in values if value is not None])


def _changes(first: Record, other: Record) -> list[str]:
    """Two experiments have different sources as a matter of course."""
    changes = changes_between(first, other)
    changes = [
        change for change in changes if first.name == other.name or not change.startswith("source")
    ]
    return [
        change
        for change in changes
        if first.config == other.config or not change.startswith("data")
    ]
