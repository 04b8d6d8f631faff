"""Existing runs, arranged by their config as if they were a study's trials.

A study compares methods across data tables. A cell holds the runs of one method on one table.
If any completed run has no record of its data, the study says "task" instead of "table".
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from experiments.analysis.grouping import distinct, grouped, having_keys, values_of_keys
from experiments.analysis.pooling import pooled_keys
from experiments.analysis.ranking import Outcome, scored_alike
from experiments.analysis.study import METHOD, TABLE, TASK
from experiments.store.filters import refuse_unknown_score
from experiments.store.records import Record, RunId
from experiments.store.score import Score

Label = Callable[[dict[str, Any]], str]  # names a method or a task by its config values


@dataclass(frozen=True)
class Arrangement:
    outcomes: list[Outcome]  # each has a score, or has diverged
    pooled_keys: list[str]  # the config keys that vary within some cell
    # The fields below hold the runs that are left out.
    failed: list[Outcome]  # includes the unfinished runs
    pruned: list[Outcome]
    unscored: list[Outcome]
    without_keys: list[RunId]  # these lack a config key that names the method or the table

    @property
    def tables(self) -> list[str]:
        return distinct(_table_of(outcome) for outcome in self.outcomes)


def _table_of(outcome: Outcome) -> str:
    table_key = TASK if TASK in outcome.parameters else TABLE
    return outcome.parameters[table_key]


def arranged(
    records: Sequence[Record], by: list[str], across: list[str], score: Score | None, label: Label
) -> Arrangement:
    """The runs as a study. `by` and `across` list the config keys for a run's method and table."""
    with_keys = having_keys([*by, *across], records)
    completed = [record for record in with_keys if not record.failure]
    if score:
        refuse_unknown_score(score, completed)
    table_key = TABLE if all(record.data for record in completed) else TASK
    methods = _names(with_keys, by, label)
    tables = _names(with_keys, across, label)

    outcomes = []
    for record in with_keys:
        cell = {table_key: tables[record.id], METHOD: methods[record.id]}
        outcomes.append(replace(Outcome.of(record, score), parameters=cell))
    outcomes = scored_alike(outcomes)
    ranked = [outcome for outcome in outcomes if outcome.is_ranked]

    ranked_ids = {outcome.run_id for outcome in ranked}
    ranked_records = [record for record in with_keys if record.id in ranked_ids]
    cells = grouped(ranked_records, lambda record: (tables[record.id], methods[record.id]))
    ids_with_keys = {record.id for record in with_keys}
    return Arrangement(
        outcomes=ranked,
        pooled_keys=pooled_keys(cells.values()),
        failed=[outcome for outcome in outcomes if outcome.failure and not outcome.is_pruned],
        pruned=[outcome for outcome in outcomes if outcome.is_pruned],
        unscored=[each for each in outcomes if not each.is_ranked and not each.failure],
        without_keys=[record.id for record in records if record.id not in ids_with_keys],
    )


def _names(records: Sequence[Record], keys: list[str], label: Label) -> dict[RunId, str]:
    """A name for each run's values of these keys. Values that differ never share a name."""
    values_by_run = {record.id: values_of_keys(keys, record) or {} for record in records}
    run_ids_by_label = grouped(values_by_run.keys(), lambda run_id: label(values_by_run[run_id]))
    names = {}
    for name, run_ids in run_ids_by_label.items():
        first = values_by_run[run_ids[0]]
        is_unambiguous = all(values_by_run[run_id] == first for run_id in run_ids)
        for run_id in run_ids:
            names[run_id] = name if is_unambiguous else _in_full(values_by_run[run_id])
    return names


def _in_full(values: dict[str, Any]) -> str:
    return " ".join(f"{key}={json.dumps(value)}" for key, value in values.items())
