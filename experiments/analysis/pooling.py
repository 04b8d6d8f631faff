"""What else differs among the runs that --by takes for one setting."""

from collections.abc import Iterable, Sequence

from experiments.analysis.grouping import INCIDENTAL_KEYS, distinct, setting_keys, varying_keys
from experiments.analysis.scored_data import ScoredData, identified
from experiments.store.records import Record


def pooled_keys(settings: Iterable[Sequence[Record]]) -> list[str]:
    """The config keys that vary among the runs of some setting, besides the seed."""
    return distinct(key for runs in settings for key in _keys_that_vary(runs))


def _keys_that_vary(runs: Sequence[Record]) -> list[str]:
    contents = set(identified(map(ScoredData.of, runs)).values())
    if len(contents) == 1:
        keys = setting_keys(runs)
    else:
        keys = [key for key in varying_keys(runs) if key not in INCIDENTAL_KEYS]
    keys = [key for key in keys if not _copies_the_seed(key, runs)]
    has_several_experiments = len({record.name for record in runs}) > 1
    return ["experiment", *keys] if has_several_experiments else keys


def _copies_the_seed(key: str, runs: Sequence[Record]) -> bool:
    """As pymarl's `env_args.seed` does."""
    return all(record.settings.get(key) == record.config.get("seed") for record in runs)
