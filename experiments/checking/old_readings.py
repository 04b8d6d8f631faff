"""Keys that make a rerun read its table as an earlier release did, where we would now ask."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from experiments.config.paths import absolute
from experiments.config.table_keys import FILE_KEYS, ReadOptions
from experiments.store.records import Record
from mlcore.errors import InputError


def keys_to_read_as_then(
    record: Record, config: dict[str, Any], cwd: Path, copies: Mapping[str, Path] | None
) -> dict[str, Any]:
    """The config updates that answer, as the run's release assumed, what we would now ask."""
    is_from_before = "skip_rows" in config and "header_rows" not in config
    if not is_from_before:
        return {}
    keys: dict[str, Any] = {}
    tables = [str(absolute(str(config[key]), cwd)) for key in FILE_KEYS if config.get(key)]
    if copies is not None:
        tables = [str(copies[table]) for table in tables if table in copies]
    if not all(_opens(table, config) for table in tables):
        keys["header_rows"] = 1
    if config.get("task") == "auto" and _had_a_mark_as_a_class(record):
        keys["task"] = "classification"
    return keys


def _opens(path: str, config: dict[str, Any]) -> bool:
    from experiments.tables.files import open_table  # pandas is slow to import

    try:
        with open_table(path, ReadOptions.among(config)):
            return True
    except InputError:
        return False


def _had_a_mark_as_a_class(record: Record) -> bool:
    from experiments.tables.target import marks_among_numbers  # pandas is slow to import

    labels = record.confusion.labels if record.confusion else []
    return bool(marks_among_numbers([str(label) for label in labels]))
