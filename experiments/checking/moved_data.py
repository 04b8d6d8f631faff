"""Pointing a stored config at data that has moved."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from experiments.config.paths import absolute
from mlcore.errors import InputError


def with_moved_data(stored: dict[str, Any], places: Sequence[str]) -> dict[str, Any]:
    """The stored config, with its file names changed to point at `places`, the values of --data.

    Each place is a file, or a folder that holds files under their old names.
    """
    if not places:
        return stored
    paths = [absolute(place, Path.cwd()) for place in places]
    config = stored
    for path in paths:
        config = _pointed_at(path, config)
    # An unchanged config is no mistake if it pointed at one of these places already.
    config_names_a_place = any(str(path) in str(config) for path in paths)
    if config == stored and not config_names_a_place:
        raise InputError(f"--data: the run's config names no file that is in {', '.join(places)}")
    return config


def _pointed_at(place: Path, config: dict[str, Any]) -> dict[str, Any]:
    if not place.exists():
        raise InputError(f"--data: there is no file or folder {place}")
    moved = _with_files_at(place, config)
    has_a_table = isinstance(config.get("data"), str)
    # If the config has no file of this name, assume that the file is the config's table, renamed.
    if moved == config and place.is_file() and has_a_table:
        return config | {"data": str(place)}
    return moved


def _with_files_at(place: Path, value: Any) -> Any:
    """The config value, with each path replaced if `place` is, or holds, a file of that name."""
    if isinstance(value, Mapping):
        return {key: _with_files_at(place, item) for key, item in value.items()}
    may_name_a_file = isinstance(value, str) and "." in value
    if not may_name_a_file:
        return value
    name = Path(value).name
    candidate = place / name if place.is_dir() else place
    if candidate.name == name and os.path.isfile(candidate):
        return str(candidate)
    return value
