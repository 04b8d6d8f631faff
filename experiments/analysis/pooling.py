"""The config keys that still vary within a group of runs that --by treats as one setting."""

from collections.abc import Iterable, Sequence

from experiments.analysis.grouping import INCIDENTAL_KEYS, distinct, setting_keys, varying_keys
from experiments.analysis.scored_data import ScoredData, representatives_by_data
from experiments.store.records import Record


def pooled_keys(settings: Iterable[Sequence[Record]]) -> list[str]:
    """The config keys that vary among the runs of some setting, besides the seed."""
    return distinct(key for runs in settings for key in _keys_that_vary(runs))


def _keys_that_vary(runs: Sequence[Record]) -> list[str]:
    representatives = representatives_by_data(ScoredData.of(record) for record in runs)
    are_on_same_data = len(set(representatives.values())) == 1
    if are_on_same_data:
        keys = setting_keys(runs)  # leaves out a key whose values are all paths to the same data
    else:
        keys = [key for key in varying_keys(runs) if key not in INCIDENTAL_KEYS]
    keys = [key for key in keys if not _copies_the_seed(key, runs)]
    has_several_experiments = len({record.name for record in runs}) > 1
    return ["experiment", *keys] if has_several_experiments else keys


def _copies_the_seed(key: str, runs: Sequence[Record]) -> bool:
    """Whether the key equals the seed in every run, as pymarl's `env_args.seed` does."""
    return all(record.settings.get(key) == record.config.get("seed") for record in runs)
