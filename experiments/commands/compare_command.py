"""Compare runs: the config keys that differ, their scores, and whether each differs from the first.

Runs on the same data and folds (give them the same seed) get Nadeau and Bengio's corrected
resampled t-test, with Holm's correction. A group of runs, given by ids or by filters, is pooled
over its seeds. Groups without folds get Welch's test over their seeds.

examples:
  python -m experiments compare 1 2 --metric kappa
  python -m experiments compare 1,2,3 4,5,6
  python -m experiments compare n_trees=10 'n_trees=50 max_depth=5' --sweep last
  python -m experiments compare --by algo,lr task=maze --metric return:last10
"""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any, NamedTuple

from experiments.analysis.cautions import shared_cautions
from experiments.analysis.choosing import Assumption
from experiments.analysis.comparisons import RunGroup, compare_groups
from experiments.analysis.grouping import (
    distinct,
    grouped,
    having_keys,
    values_of_keys,
    varying_keys,
)
from experiments.analysis.ranking import Outcome, scored_alike
from experiments.analysis.scored_data import ScoredData, representatives_by_data
from experiments.checking.changes import Changes, changes_between
from experiments.commands.arguments import (
    add_by,
    add_json,
    add_metric,
    add_store,
    add_sweep_filter,
    store_to_read,
)
from experiments.config.names import listing
from experiments.store.filters import refuse_unknown_score
from experiments.store.records import Record, RunId
from experiments.store.score import Score
from experiments.store.selection import Selector
from experiments.terminal.streams import say, say_json
from experiments.views.assumptions import choice_lines, flattery_lines
from experiments.views.cautions import caution_lines, cautions_as_json, repeat_lines
from experiments.views.changes import change_lines
from experiments.views.comparisons import (
    comparison_as_json,
    comparison_sentence,
    scope_lines,
    side_by_side,
)
from experiments.views.rankings import data_label, parameters_label
from experiments.views.report.pooling import left_out_lines, pooled_lines
from experiments.views.runs import run_as_json
from mlcore.errors import InputError


class _Pooled(NamedTuple):
    groups: list[RunGroup]
    lines: list[str]  # notes for the user: what varies within a group, and which runs are left out


def add_arguments(parser: ArgumentParser) -> None:
    meaning = (
        "two or more groups, each given by ids or filters; "
        "with --by, any ids and filters to choose the runs"
    )
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=meaning)
    add_by(parser)
    add_sweep_filter(parser)
    add_metric(parser)
    add_store(parser)
    add_json(parser)


def run(args: Namespace) -> None:
    if len(args.groups) < 2 and not args.by:
        raise InputError("compare needs two or more runs, such as: compare 1 last")
    selector = Selector(store_to_read(args), args.sweep)
    if args.by:
        groups, pooling_lines = _groups_by(args.by, args.groups, selector)
    else:
        groups, pooling_lines = _groups_from_arguments(args.groups, selector)
    for group in groups:
        _refuse_mixed(group)
    all_runs = [record for group in groups for record in group.runs]
    first_runs = [group.runs[0] for group in groups]
    baseline, *other_groups = groups
    baseline_run, *other_runs = first_runs
    score, assumption = _score_to_test(args.metric, all_runs)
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
    say(side_by_side(groups, keys, score) + "\n")
    if not keys:
        say("The configs are the same.")
    for run_id, lines in changes.items():
        say(f"Between run {baseline_run.id} and run {run_id}, this differs too:")
        for line in lines:
            say(f"  {line}")
    for comparison in comparisons:
        say(comparison_sentence(comparison))
    seeds = []
    for group in groups:
        seeds += group.seeds(lambda run: run.score(score))
    remarks = choice_lines(score, assumption) + scope_lines(comparisons) + flattery_lines(score)
    for line in [*remarks, *pooling_lines, *caution_lines(warnings), *repeat_lines(seeds)]:
        say(line)


def _score_to_test(metric: str | None, runs: list[Record]) -> tuple[Score, Assumption | None]:
    """The score that --metric names, or else the first run's, with what was assumed about it."""
    if metric:
        score = Score.parse(metric)
        refuse_unknown_score(score, runs)
        return score, None
    outcomes = scored_alike(Outcome.of(run) for run in runs)
    first = outcomes[0]
    return first.score, first.assumption


def _groups_by(keys: list[str], words: list[str], selector: Selector) -> _Pooled:
    """A group for each combination of values that the selected runs have for the keys of --by."""
    selection = selector.select(words)
    named = {run.id for run in selection.named}
    # Two kinds of run count only if they are named by id: those that `reproduce` made
    # (`is_from_reproduce`), and those that did not complete.
    candidates = [run for run in selection.runs if run.id in named or not run.is_from_reproduce]
    runs_with_keys = having_keys(keys, candidates)
    runs = [run for run in runs_with_keys if run.id in named or not run.failure]
    runs_by_setting = grouped(runs, lambda run: json.dumps(values_of_keys(keys, run)))
    groups = []
    for setting_runs in runs_by_setting.values():
        values = values_of_keys(keys, setting_runs[0]) or {}
        groups.append(RunGroup(parameters_label(values), setting_runs, is_one_setting=True))
    if len(groups) < 2:
        found = groups[0].name if groups else "none"
        raise InputError(f"--by needs completed runs of two settings or more; there is {found}")
    counted = {run.id for run in runs}
    left_out = [run for run in candidates if run.id not in counted]
    return _Pooled(groups, pooled_lines(runs, keys) + left_out_lines(left_out, keys))


def _values_of(key: str, records: list[Record]) -> list[Any]:
    return [record.settings.get(key) for record in records]


def _groups_from_arguments(texts: list[str], selector: Selector) -> _Pooled:
    groups = []
    left_out: dict[RunId, Record] = {}
    for text in texts:
        group, incomplete = _group(text, selector)
        groups.append(group)
        left_out |= {run.id: run for run in incomplete}
    return _Pooled(groups, left_out_lines(list(left_out.values()), by=[]))


def _group(text: str, selector: Selector) -> tuple[RunGroup, list[Record]]:
    """The group that one argument names, and the matching runs that have not completed."""
    incomplete = []
    if selector.is_id(text):
        runs = selector.by_ids([text]).named
        noun = "runs" if len(runs) > 1 else "run"
        ids = ",".join(str(record.id) for record in runs)
        group = RunGroup(f"{noun} {ids}", runs)
    else:
        # An empty list would select all runs, so blank text is kept as a filter, which is refused.
        words = text.split() or [text]
        matching = selector.select(words)
        selection = matching.without_failed_matches()
        counted = set(selection.ids)
        incomplete = [run for run in matching.runs if run.id not in counted]
        # With --sweep, the selector overwrites `record.sweep` in earlier runs that the sweep
        # reused. Read each run again, to get its record as it is stored.
        runs = [selector.store.read(record.id) for record in selection.runs]
        group = RunGroup(text, runs)
    if not group.runs:
        raise InputError(f"no completed run in {selector.store} has {text}")
    return group, incomplete


def _refuse_mixed(group: RunGroup) -> None:
    """Raise if the group's completed runs differ in their data or in what their results measure."""
    completed = [record for record in group.runs if not record.failure]
    all_data = [ScoredData.of(record) for record in completed]
    # Data with the same content shares one representative, so it counts as one kind.
    representative_of = representatives_by_data(all_data)
    pairs = zip(all_data, completed, strict=True)
    kinds = distinct((representative_of[data], record.result_name) for data, record in pairs)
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
