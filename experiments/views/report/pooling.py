"""The report's remarks on which runs were pooled into one setting, and which were not."""

import json
from collections.abc import Sequence

from experiments.analysis.grouping import grouped, seed_of, setting_keys, values_of_keys
from experiments.analysis.pooling import pooled_keys
from experiments.config.names import listing
from experiments.store.records import Record
from experiments.views.cautions import pruned_line, runs_label
from experiments.views.text import format_value


def pooled_lines(records: list[Record], by: Sequence[str]) -> list[str]:
    """A line naming the config keys that still differ among the runs that --by has pooled."""
    runs_by_setting = grouped(records, lambda record: json.dumps(values_of_keys(by, record)))
    differing = pooled_keys(runs_by_setting.values())
    if not differing:
        return []
    keys = listing(differing)
    return [f"Pooled by {', '.join(by)}, though a setting's runs also differ in {keys}."]


def left_out_lines(records: list[Record], by: Sequence[str]) -> list[str]:
    """Lines on why each of these runs was left out.

    `by` holds the keys that --by names, and is empty if --by was not given.
    """
    lacking_a_key = [record.id for record in records if values_of_keys(by, record) is None]
    # A run that has all the keys can only have been left out for not completing.
    incomplete = [record for record in records if record.id not in lacking_a_key]
    pruned = [record.id for record in incomplete if record.is_pruned]
    failed = [record.id for record in incomplete if not record.is_pruned]
    lines = []
    if failed:
        lines.append(
            f"Left out, as failed or unfinished: {runs_label(failed)}. "
            "That flatters a setting whose bad runs crash."
        )
    if pruned:
        lines.append(pruned_line(runs_label(pruned)))
    if lacking_a_key:
        lines.append(f"Left out, for lack of a key of --by: {runs_label(lacking_a_key)}.")
    return lines


def unpooled_lines(records: list[Record]) -> list[str]:
    """A line that suggests --by, if only a per-run key, such as a log folder, prevents pooling."""
    keys = setting_keys(records)
    per_run_keys = [key for key in keys if _is_a_different_text_in_each_run(key, records)]
    other_keys = [key for key in keys if key not in per_run_keys]

    def other_values(record: Record) -> tuple[str, ...]:
        values = [format_value(record.settings.get(key)) for key in other_keys]
        return (record.name, *values)

    settings = grouped(records, other_values).values()
    seeds_by_setting = [{seed_of(record) for record in alike} for alike in settings]
    would_pool = any(len(seeds) > 1 for seeds in seeds_by_setting)
    if not per_run_keys or not would_pool:
        return []
    by = ",".join(other_keys) or "experiment"
    return [
        f"Each run counts as a setting, since each has its own {listing(per_run_keys)}. "
        f"If that does not matter, --by {by} pools the seeds."
    ]


def _is_a_different_text_in_each_run(key: str, records: list[Record]) -> bool:
    values = [record.settings.get(key) for record in records]
    texts = {value for value in values if isinstance(value, str)}
    return len(texts) == len(records)
