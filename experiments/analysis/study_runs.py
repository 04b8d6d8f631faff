"""Runs that exist, arranged as a study's trials by their config."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from experiments.analysis.grouping import (
    INCIDENTAL_KEYS,
    distinct,
    grouped,
    having_keys,
    setting_keys,
    values_by,
    varying_keys,
)
from experiments.analysis.ranking import Outcome, scored_alike
from experiments.analysis.scored_data import ScoredData, identified
from experiments.analysis.study import METHOD, TABLE, TASK
from experiments.store.filters import refuse_unknown_score
from experiments.store.records import Record, RunId
from experiments.store.score import Score

Label = Callable[[dict[str, Any]], str]  # names a method or a task by its config values


@dataclass(frozen=True)
class Arrangement:
    outcomes: list[Outcome]  # each has a score, or has diverged
    pooled_keys: list[str]  # the config keys that vary within some cell
    # The runs that are left out.
    failed: list[Outcome]  # or unfinished
    unscored: list[Outcome]
    without_keys: list[RunId]

    @property
    def tables(self) -> list[str]:
        places = [outcome.parameters for outcome in self.outcomes]
        return distinct(place[TASK if TASK in place else TABLE] for place in places)


def arranged(
    records: Sequence[Record], by: list[str], across: list[str], score: Score | None, label: Label
) -> Arrangement:
    placed = having_keys([*by, *across], records)
    completed = [record for record in placed if not record.failure]
    if score:
        refuse_unknown_score(score, completed)
    noun = TABLE if all(record.data for record in completed) else TASK
    methods = _names(placed, by, label)
    tables = _names(placed, across, label)

    outcomes = []
    for record in placed:
        place = {noun: tables[record.id], METHOD: methods[record.id]}
        outcomes.append(replace(Outcome.of(record, score), parameters=place))
    outcomes = scored_alike(outcomes)
    ranked = [outcome for outcome in outcomes if outcome.is_ranked]

    ranked_ids = {outcome.run_id for outcome in ranked}
    counted = [record for record in placed if record.id in ranked_ids]
    cells = grouped(counted, lambda record: (tables[record.id], methods[record.id]))
    return Arrangement(
        outcomes=ranked,
        pooled_keys=distinct(key for cell in cells.values() for key in _keys_that_vary(cell)),
        failed=[outcome for outcome in outcomes if outcome.failure],
        unscored=[each for each in outcomes if not each.is_ranked and not each.failure],
        without_keys=[record.id for record in records if record.id not in methods],
    )


def _names(records: Sequence[Record], keys: list[str], label: Label) -> dict[RunId, str]:
    """A name for each run's values of these keys. Values that differ never share a name."""
    values = {record.id: values_by(keys, record) or {} for record in records}
    names = {}
    for name, run_ids in grouped(values, lambda run_id: label(values[run_id])).items():
        first = values[run_ids[0]]
        is_clear = all(values[run_id] == first for run_id in run_ids)
        for run_id in run_ids:
            names[run_id] = name if is_clear else _in_full(values[run_id])
    return names


def _in_full(values: dict[str, Any]) -> str:
    return " ".join(f"{key}={json.dumps(value)}" for key, value in values.items())


def _keys_that_vary(cell: list[Record]) -> list[str]:
    contents = set(identified(map(ScoredData.of, cell)).values())
    if len(contents) == 1:
        keys = setting_keys(cell)
    else:
        keys = [key for key in varying_keys(cell) if key not in INCIDENTAL_KEYS]
    keys = [key for key in keys if not _copies_the_seed(key, cell)]
    has_several_experiments = len({record.name for record in cell}) > 1
    return ["experiment", *keys] if has_several_experiments else keys


def _copies_the_seed(key: str, records: list[Record]) -> bool:
    """As pymarl's `env_args.seed` does."""
    return all(record.settings.get(key) == record.config.get("seed") for record in records)
