"""What runs have in common, and where they differ."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from experiments.store.records import Points, Record
from experiments.store.score import Score

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class ScoredData:
    """What a run was scored on. Only runs that share this can be ranked together."""

    tables: tuple[str, ...] = ()  # the training table, and any test table
    target: str = ""
    weights: str | None = None
    inputs: tuple[str, ...] = ()  # the files that a script reads, if it records no table

    @classmethod
    def of(cls, record: Record) -> Self:
        if record.data is None:
            return cls(inputs=tuple(record.inputs))
        tables = [record.data.source]
        if record.config.get("test_data"):
            tables.append(str(record.config["test_data"]))
        weights = record.config.get("weights")
        weights_column = None if weights is None else str(weights)
        return cls(tuple(tables), record.data.target, weights_column)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def distinct(items: Iterable[Key]) -> list[Key]:
    """Each item once, in the order of first appearance."""
    return list(dict.fromkeys(items))


def score_names_of(records: Iterable[Record]) -> list[str]:
    return distinct(name for record in records for name in record.scores)


def varying_keys(records: Sequence[Record], across_experiments: bool = False) -> list[str]:
    """The config keys that take more than one value among the runs of an experiment.

    With `across_experiments`, those that are not the same in all runs.
    """
    first_configs: dict[str | None, dict[str, Any]] = {}
    varying: set[str] = set()
    for record in records:
        config = record.settings
        experiment = None if across_experiments else record.name
        first = first_configs.setdefault(experiment, config)
        in_both = config.keys() & first.keys()
        varying.update(key for key in in_both if config[key] != first[key])
        # Within an experiment, a plain key that some runs lack was only added by a later version,
        # so it does not count. A dotted key is an entry of a mapping, and does.
        in_one = config.keys() ^ first.keys()
        varying.update(key for key in in_one if across_experiments or "." in key)
    all_keys = distinct(key for record in records for key in record.settings)
    return [key for key in all_keys if key in varying]


def fold_scores(series: dict[str, Points]) -> dict[str, Points]:
    """Of a run's metrics, those that hold a score's value in each fold, by the score's name."""
    by_score = {}
    for metric_name, points in series.items():
        score = Score.of_fold_metric(metric_name)
        if score:
            by_score[score.name] = points
    return by_score
