"""What runs have in common, and where they differ.

A setting is a config apart from its seed and other incidental keys. Runs with the same setting and
seed are called repeats.
"""

import json
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from experiments.config.names import refuse_unknown
from experiments.config.table_keys import FILE_KEYS
from experiments.store.records import Points, Record
from experiments.store.score import Score

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

# Runs that differ only in these count as one setting.
INCIDENTAL_KEYS = (
    "seed",
    "tags",
    "pictures",
    "save_model",
    "baselines",
    "diagnose",
    "n_jobs",
    "permutation_importance",
)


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

    With `across_experiments`, the runs of all experiments are compared with each other.
    """
    first_configs: dict[str | None, dict[str, Any]] = {}
    varying: set[str] = set()
    for record in records:
        config = record.settings
        experiment = None if across_experiments else record.name
        first = first_configs.setdefault(experiment, config)
        in_both = config.keys() & first.keys()
        varying.update(key for key in in_both if config[key] != first[key])
        # Within an experiment, a missing top-level key does not count: the run is just older than
        # the key. A missing nested key, such as `model.depth`, does count: `model` then differs.
        in_only_one = config.keys() ^ first.keys()
        varying.update(key for key in in_only_one if across_experiments or "." in key)
    all_keys = distinct(key for record in records for key in record.settings)
    return [key for key in all_keys if key in varying]


def values_of_keys(keys: Sequence[str], record: Record) -> dict[str, Any] | None:
    """The run's values of the keys that --by names; None if it lacks one."""
    known = {"experiment": record.name} | record.config | record.settings
    if not all(key in known for key in keys):
        return None
    return {key: known[key] for key in keys}


def having_keys(keys: Sequence[str], records: Sequence[Record]) -> list[Record]:
    """The runs that have all these config keys. A key that no run has is refused."""
    known = distinct(key for record in records for key in [*record.settings, *record.config])
    if records:
        refuse_unknown("config key", keys, ["experiment", *known])
    return [record for record in records if values_of_keys(keys, record) is not None]


def setting_keys(records: Sequence[Record]) -> list[str]:
    """The config keys that tell the settings apart, among runs on the same data.

    A key is not among them if its values are only different paths to the same content.
    """
    keys = []
    for key in varying_keys(records):
        contents = {_content_named(record, key) for record in records}
        is_one_content = len(contents) == 1 and None not in contents
        if key not in INCIDENTAL_KEYS and not is_one_content:
            keys.append(key)
    return keys


def _content_named(record: Record, key: str) -> str | None:
    """An identifier of the content of the file that this key names; None if it names no file."""
    if record.data and key in FILE_KEYS:
        # The runs being compared share their data, so return the same identifier for all of them.
        return key
    return record.digest_of_file(record.settings.get(key))


def seed_of(record: Record) -> str:
    """The run's seed as text. Within a setting, runs with the same text repeat each other."""
    if "seed" not in record.config:  # the run id is unique, so this run repeats no other
        return f"run {record.id}"
    return json.dumps(record.config["seed"])


def by_seed(records: Sequence[Record]) -> list[list[Record]]:
    """The runs in groups that share a setting and a seed. All runs must be on the same data."""
    keys = setting_keys(records)

    def setting_and_seed(record: Record) -> tuple[str, str, str]:
        values = [record.settings.get(key) for key in keys]
        return record.name, repr(values), seed_of(record)

    return list(grouped(records, setting_and_seed).values())


def fold_scores(series: dict[str, Points]) -> dict[str, Points]:
    """Each score's value in each fold, by the score's name. Other metrics are left out."""
    by_score = {}
    for metric_name, points in series.items():
        score = Score.of_fold_metric(metric_name)
        if score:
            by_score[score.name] = points
    return by_score
