"""Compare runs: the config keys that differ, their scores, and whether each differs from the first.

Runs on the same data and folds (give them the same seed) get Nadeau and Bengio's corrected
resampled t-test, with Holm's correction. A group, of ids or by filters, is pooled over its seeds.

examples:
  python -m experiments compare 1 2 --metric kappa
  python -m experiments compare 1,2,3 4,5,6
  python -m experiments compare n_trees=10 'n_trees=50 max_depth=5' --sweep last
"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

from experiments.analysis.cautions import shared_cautions
from experiments.analysis.comparisons import Group, compare_groups
from experiments.analysis.grouping import distinct, score_names_of, varying_keys
from experiments.analysis.scored_data import ScoredData, identified
from experiments.checking.changes import Changes, changes_between
from experiments.commands.arguments import add_json, add_store, add_sweep_filter, store_to_read
from experiments.config.names import listing, refuse_unknown
from experiments.store.records import Record, RunId
from experiments.store.score import Score
from experiments.store.selection import Selector
from experiments.terminal.streams import say, say_json
from experiments.views.cautions import caution_lines, cautions_as_json, repeat_lines
from experiments.views.changes import change_lines
from experiments.views.comparisons import comparison_as_json, comparison_sentence, side_by_side
from experiments.views.rankings import data_label
from experiments.views.runs import run_as_json
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("groups", nargs="+", metavar="GROUP", help="two or more, of ids or filters")
    add_sweep_filter(parser)
    parser.add_argument("--metric", help="the score to test (default: the first run's result)")
    add_store(parser)
    add_json(parser)


def run(args: Namespace) -> None:
    if len(args.groups) < 2:
        raise InputError("compare needs two or more runs, such as: compare 1 last")
    selector = Selector(store_to_read(args), args.sweep)
    groups = [_group(text, selector) for text in args.groups]
    all_runs = [record for group in groups for record in group.runs]
    first_runs = [group.runs[0] for group in groups]
    baseline, *other_groups = groups
    baseline_run, *other_runs = first_runs
    if args.metric:
        refuse_unknown("metric", [args.metric], score_names_of(first_runs))
    score = Score(args.metric or baseline_run.result_name)
    comparisons = compare_groups(baseline, other_groups, score)
    keys = varying_keys(all_runs, across_experiments=True)
    changes = _change_lines_by_run(baseline_run, other_runs)
    warnings = shared_cautions((record.id, record.warnings) for record in all_runs)

    if args.json:
        values = {key: _values_of(key, first_runs) for key in keys}
        say_json(
            {
                "runs": [run_as_json(record) for record in all_runs],
                "config_differences": values,
                "comparisons": [comparison_as_json(each) for each in comparisons],
                "changes": changes,
                "warnings": cautions_as_json(warnings),
            }
        )
        return
    say(side_by_side(groups, keys) + "\n")
    if not keys:
        say("The configs are the same.")
    for run_id, lines in changes.items():
        say(f"Between run {baseline_run.id} and run {run_id}, this differs too:")
        for line in lines:
            say(f"  {line}")
    for comparison in comparisons:
        say(comparison_sentence(comparison))
    seeds = [seed for group in groups for seed in group.seeds(lambda run: run.score(score))]
    for line in [*caution_lines(warnings), *repeat_lines(seeds)]:
        say(line)


def _values_of(key: str, records: list[Record]) -> list[Any]:
    return [record.settings.get(key) for record in records]


def _group(text: str, selector: Selector) -> Group:
    if selector.is_id(text):
        runs = selector.by_ids([text]).named
        noun = "runs" if len(runs) > 1 else "run"
        ids = ",".join(str(record.id) for record in runs)
        group = Group(f"{noun} {ids}", runs)
    else:
        words = text.split() or [text]  # a blank group must be refused, and not mean all runs
        selection = selector.select(words).without_failed_matches()
        # Read again, so that a reused trial names the sweep that ran it, as it does by id.
        runs = [selector.store.read(record.id) for record in selection.runs]
        group = Group(text, runs)
    if not group.runs:
        raise InputError(f"no completed run in {selector.store} has {text}")
    _refuse_mixed(group)
    return group


def _refuse_mixed(group: Group) -> None:
    completed = [record for record in group.runs if not record.failure]
    all_data = [ScoredData.of(record) for record in completed]
    same_data = identified(all_data)
    pairs = zip(all_data, completed, strict=True)
    kinds = distinct((same_data[data], record.result_name) for data, record in pairs)
    if len(kinds) > 1:
        labels = [f"{measure} on {data_label(data) or 'no table'}" for data, measure in kinds]
        raise InputError(
            f"{group.name} mixes {len(kinds)} tables or measures, so it cannot be pooled: "
            + listing(labels)
        )


def _change_lines_by_run(first: Record, others: list[Record]) -> dict[RunId, list[str]]:
    changes = {other.id: _unexpected_changes(first, other) for other in others}
    return {run_id: change_lines(found) for run_id, found in changes.items() if found}


def _unexpected_changes(first: Record, other: Record) -> Changes:
    """What differs between the runs, beyond what their experiments and configs explain."""
    changes = changes_between(first, other)
    if first.name != other.name:
        changes = replace(changes, sources=[])
    if first.config != other.config:
        changes = replace(changes, table=None, files=[])
    return changes
