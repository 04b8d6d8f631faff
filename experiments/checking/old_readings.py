"""Repeating a run that was recorded by an earlier release, which read tables differently.

The "old reader" is that release's code for reading tables. It had no `header_rows` key.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from experiments.config.paths import absolute
from experiments.config.table_keys import FILE_KEYS, ReadOptions
from experiments.store.records import Record
from mlcore.errors import InputError

_MISREAD_NUMBERS = "could read 1.125 in an xlsx or Parquet file as 1125"
_MERGED_IDS = "could merge group ids of 16 digits or more"


def legacy_reading_updates(
    record: Record, config: dict[str, Any], cwd: Path, copies: Mapping[str, Path] | None
) -> dict[str, Any]:
    """The config updates that make today's reader accept a table that the old reader accepted.

    `copies` maps original paths to the paths of copies. If it is given, only the copies are read.
    """
    if not _was_for_the_old_reader(config):
        return {}
    updates: dict[str, Any] = {}
    file_names = [str(config[key]) for key in FILE_KEYS if config.get(key)]
    tables = [str(absolute(name, cwd)) for name in file_names]
    if copies is not None:
        tables = [str(copies[table]) for table in tables if table in copies]
    if not all(_opens(table, config) for table in tables):
        # Today's reader needs `header_rows` if a table's header seems to span several rows.
        updates["header_rows"] = 1
    if config.get("task") == "auto" and _had_missing_marker_as_class(record):
        updates["task"] = "classification"
    return updates


def possible_misreadings(old: Record, new: Record) -> list[str]:
    """The faults of the old run's reader that would explain how the new run differs.

    The data file may have been edited instead. A record cannot tell which, since its digest is of
    the table as it was read, and not of the file's bytes.
    """
    if old.data is None or new.data is None or old.data.rows != new.data.rows:
        return []
    # Only a rerun is known to have the old run's config.
    is_rerun = new.meta.get("rerun_of") == old.uid
    if not is_rerun or not _was_for_the_old_reader(old.config):
        return []
    if old.data.sha256 != new.data.sha256:
        sources = [str(old.config.get(key)).lower() for key in FILE_KEYS]
        is_xlsx_or_parquet = any(".xlsx" in source or ".parquet" in source for source in sources)
        return [_MISREAD_NUMBERS] if is_xlsx_or_parquet else []
    have_folds_changed = bool(old.folds and new.folds and old.folds.sha256 != new.folds.sha256)
    has_groups = old.config.get("group") is not None
    return [_MERGED_IDS] if has_groups and have_folds_changed else []


def _was_for_the_old_reader(config: Mapping[str, Any]) -> bool:
    return "skip_rows" in config and "header_rows" not in config


def _opens(path: str, config: dict[str, Any]) -> bool:
    from experiments.tables.files import open_table  # pandas is slow to import

    try:
        with open_table(path, ReadOptions.among(config)):
            return True
    except InputError:
        return False


def _had_missing_marker_as_class(record: Record) -> bool:
    """Whether the run's classes were numbers, plus a missing-value marker such as `:`."""
    from experiments.tables.target import marks_among_numbers  # pandas is slow to import

    labels = record.confusion.labels if record.confusion else []
    return bool(marks_among_numbers([str(label) for label in labels]))
